state:
  text: string
  weight: {type: float, default: 1}
  reply: {type: string, default: ""}
output: [reply]
models:
  m: {base_url: "${URL}", model: fake, retry: {max_attempts: 1}, price: {input: 50000, output: 100000}}
prompts: [{dir: ./prompts}]
entry: ask
nodes:
  ask: {llm: {model: m, prompt: {name: plain, variables: {text: "{{ text }}"}}, into: reply}}
