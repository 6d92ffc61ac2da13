# What the scripted model answers. The first reply that fits the ticket is used.
- when: {contains: invoice}
  json: {team: billing, urgent: false}
- when: {contains: cannot}
  json: {team: engineering, urgent: true}
- json: {team: support, urgent: false}
