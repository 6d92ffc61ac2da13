# What the scripted model answers. The first reply that fits the last message is used.
- when: {role: user}
  tool_calls: [{name: find_order, arguments: {order: 1042}}]
- when: {contains: '"denied"'}
  text: I am sorry, but I cannot refund this order. A colleague will write to you.
- when: {contains: refund_id}
  text: Your refund is on its way.
- tool_calls: [{name: refund, arguments: {order: 1042, amount: 39.5}}]
