# Canned replies, for running without a model. The first that fits the request is used.
# An answer is known only if its passage was found.
- when: {contains: refund, system: within 30 days}
  text: You can get a refund within 30 days of delivery.
- when: {contains: warranty, system: five years}
  text: The frame has a warranty of five years.
- The passages do not say.
