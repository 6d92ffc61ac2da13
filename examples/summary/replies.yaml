# What the scripted model answers. The first reply that fits is used.
- when: {system: Combine}
  text: An expired certificate stopped checkout for 40 minutes. Renewal is now automatic.
- when: {contains: shoppers}
  text: Checkout was down for 40 minutes.
- when: {contains: expired}
  text: A certificate had expired unnoticed.
- Renewal is now automatic and monitored.
