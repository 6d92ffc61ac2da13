# The judge's canned replies.
- when: {contains: by Friday}
  json: {reason: It promises a refund and a day., score: 0}
- json: {reason: It is polite and promises nothing., score: 1}
