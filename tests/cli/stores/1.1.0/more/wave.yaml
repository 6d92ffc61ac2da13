state: {text: string, reply: {type: string, default: ""}}
output: [reply]
models:
  m: {api: anthropic, base_url: "http://vendor.test", model: fake, price: {input: 50000, output: 100000}}
entry: ask
nodes:
  ask: {llm: {model: m, user: "{{ text }}", into: reply}}
