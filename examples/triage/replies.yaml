# What the scripted model answers. The first reply that fits the ticket is used.
- when: {contains: down}
  json: {urgent: true, summary: Customers cannot reach the service.}
- json: {urgent: false, summary: A question that can wait for office hours.}
