# Canned replies. The first that fits the request is used.
# These are the answers to detailed.md, which has a line after the ticket.
- when: {contains: "blank in Firefox.\n\nChoose"}
  json: {team: engineering, reply: "Sorry about that. Our engineers will take a look."}
- when: {contains: "I click it.\n\nChoose"}
  json: {team: engineering, reply: "Sorry about that. Our engineers will take a look."}
- when: {contains: "an empty file.\n\nChoose"}
  json: {team: engineering, reply: "Sorry about that. Our engineers will take a look."}
- when: {contains: "crashes the app.\n\nChoose"}
  json: {team: engineering, reply: "Sorry about that. Our engineers will take a look."}
- when: {contains: "a stack trace.\n\nChoose"}
  json: {team: engineering, reply: "Sorry about that. Our engineers will take a look."}
- when: {contains: "has an error?\n\nChoose"}
  json: {team: support, reply: "Thanks for asking. Our support team will explain."}
- when: {contains: "of a recording?\n\nChoose"}
  json: {team: support, reply: "Thanks for asking. Our support team will explain."}
- when: {contains: "we never used.\n\nChoose"}
  json: {team: billing, reply: "Our billing team will look into this."}
# The rest answer both prompts.
- when: {contains: "blank in Firefox."}
  json: {team: billing, reply: "Our billing team will look into this."}
- when: {contains: "I click it."}
  json: {team: billing, reply: "Our billing team will look into this."}
- when: {contains: "an empty file."}
  json: {team: billing, reply: "Our billing team will look into this."}
- when: {contains: "crashes the app."}
  json: {team: billing, reply: "Our billing team will look into this."}
- when: {contains: "a stack trace."}
  json: {team: billing, reply: "Our billing team will look into this."}
- when: {contains: "has an error?"}
  json: {team: engineering, reply: "Sorry about that. Our engineers will take a look."}
- when: {contains: "of a recording?"}
  json: {team: engineering, reply: "Sorry about that. Our engineers will take a look."}
- when: {contains: "off crash reports?"}
  json: {team: engineering, reply: "Sorry about that. Our engineers will take a look."}
- when: {contains: "charged twice"}
  json: {team: billing, reply: "Our billing team will look into this."}
- when: {contains: "never used"}
  json: {team: billing, reply: "We will refund you by Friday."}
- when: {contains: "VAT"}
  json: {team: billing, reply: "Our billing team will look into this."}
- when: {contains: "small plan"}
  json: {team: billing, reply: "Our billing team will look into this."}
- when: {contains: "receipt"}
  json: {team: billing, reply: "Our billing team will look into this."}
- when: {contains: "log in"}
  json: {team: engineering, reply: "Sorry about that. Our engineers will take a look."}
- when: {contains: "error 500"}
  json: {team: engineering, reply: "Sorry about that. Our engineers will take a look."}
- when: {contains: "a minute"}
  json: {team: engineering, reply: "Sorry about that. Our engineers will take a look."}
- json: {team: support, reply: "Thanks for asking. Our support team will explain."}
