# What the scripted model answers. The first reply that fits the system text and the last message is used.
- when: {system: You write the summary}
  text: Orders 1042 and 1043 arrived broken.

- when: {system: You greet, contains: broken}
  tool_calls: [{name: transfer_to_billing}]
- when: {system: You greet}
  text: Hello! What can I do for you?

- when: {system: You research, role: user}
  tool_calls:
    - {name: read_handbook, arguments: {chapter: returns}}
    - {name: read_handbook, arguments: {chapter: shipping}}
- when: {system: You research}
  text: Goods that break on the way are refunded in full.

- when: {contains: now with billing}
  tool_calls:
    - {name: find_order, arguments: {order: 1042}}
    - {name: find_order, arguments: {order: 1043}}
    - {name: researcher, arguments: {question: Do we refund goods that arrive broken?}}
- when: {contains: refunded in full}
  tool_calls:
    - {name: refund, arguments: {order: 1042, amount: 39.5}}
    - {name: refund, arguments: {order: 1043, amount: 120}}
- when: {contains: '"denied"'}
  text: I have refunded the teapot. A colleague will write to you about the tea set.
- when: {contains: refund_id}
  text: I have refunded both orders.
- Refunds take three days. Is there anything else about your bill?
