state:
  texts: list<string>
  replies: {type: list<string>, default: [], reducer: append}
output: [replies]
models:
  m: {base_url: "${URL}", model: fake, retry: {max_attempts: 1}, price: {input: 50000, output: 100000}}
graphs:
  one:
    state: {text: string, reply: {type: string, default: ""}}
    entry: ask
    nodes:
      ask: {llm: {model: m, user: "{{ text }}", into: reply}}
entry: each
nodes:
  each:
    fan_out: {graph: one, items_field: texts, item_field: text, collect_field: reply, target_field: replies, concurrency: 1}
