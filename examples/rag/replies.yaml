# What the scripted writer answers. It knows an answer only if retrieval put the passage before it.
- when: {contains: refund, system: within 30 days}
  text: You can get a refund within 30 days of delivery.
- when: {contains: warranty, system: five years}
  text: The frame has a warranty of five years.
- The passages do not say.
