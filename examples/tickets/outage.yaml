# A scripted model on a bad day, which gives failures to look into and retry.
- when: {contains: export}
  error: {status: 503, message: The model is overloaded.}
- when: {contains: invoice}
  json: {team: billing, urgent: false}
- when: {contains: cannot}
  json: {team: engineering, urgent: true}
- json: {team: support, urgent: false}
