# Canned replies, for running without a model. The first that fits the request is used.
- when: {role: tool, contains: shipped}
  text: Your teapot is on its way.
- when: {role: tool}
  text: I cannot find that order.
- when: {contains: "1042"}
  tool_calls: [{name: find_order, arguments: {order: 1042}}]
- when: {contains: "9999"}
  tool_calls: [{name: find_order, arguments: {order: 9999}}]
- What is your order number?
