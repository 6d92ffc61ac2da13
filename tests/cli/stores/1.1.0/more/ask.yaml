# Is cached, forked, evaluated and served.
name: ask
state: {text: string, reply: {type: string, default: ""}}
output: [reply]
models:
  m: {base_url: "http://chat.test/v1", model: fake, price: {input: 50000, output: 100000}}
entry: trim
nodes:
  trim: {set: {text: "{{ text | trim }}"}, next: ask}
  ask: {llm: {model: m, user: "{{ text }}", into: reply}}
checks:
  right: reply == case.wanted
