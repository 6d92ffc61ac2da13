state: {text: string, reply: {type: string, default: ""}}
output: [reply]
models:
  m: {base_url: "${URL:-}", model: fake, replies: [canned]}
entry: ask
nodes:
  ask: {llm: {model: m, user: "{{ text }}", into: reply}}
