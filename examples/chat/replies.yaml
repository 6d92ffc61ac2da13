# What the scripted model answers. The first reply that fits the conversation is used.
- when: {contains: refund}
  text: I will ask a colleague.
- when: {turn: 1}
  text: Hello! How can I help?
- Is there anything else?
