# Canned replies, for running without a model. The first that fits the request is used.
- when: {contains: invoice}
  json: {team: billing, urgent: false}
- when: {contains: cannot}
  json: {team: engineering, urgent: true}
- json: {team: support, urgent: false}
