name: cluster
state:
  n: int
  answer: {type: string, default: ""}
models:
  slow: {base_url: "${URL}", model: slow, price: {input: 1, output: 1}}
entry: ask
nodes:
  ask: {llm: {model: slow, user: "ping {{ n }}", into: answer}}
