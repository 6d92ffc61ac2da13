# Proposal 0119: a text and its `_repeat` exclude each other. The runner must refuse both cases.
state: {fields: {unused: {type: int, default: 0}}}
entry: ask
edges: [{from: ask, to: END}]
cases:
  - name: content
    nodes:
      ask: {calls_llm: {messages: [{role: user, content: hi, content_repeat: {char: x, bytes: 2}}]}}
  - name: message
    nodes: {ask: {calls_llm: {messages: [{role: user, content: hi}]}}}
    mock_llm: [{status: 503, raises: {message: down, message_repeat: {char: x, bytes: 2}}}]
