# Keeps a conversation in a session, and asks before it calls its tool.
state:
  text: string
  messages: {type: list, default: [], reducer: append}
  reply: {type: string, default: ""}
models:
  m: {base_url: "${URL}", model: fake, retry: {max_attempts: 1}, price: {input: 50000, output: 100000}}
tools:
  echo: {description: Repeat the arguments., parameters: {type: object}, command: [cat], approval: true}
entry: talk
nodes:
  talk:
    agent: {model: m, messages: "{{ messages }}", user: "{{ text }}", tools: [echo], into: reply, messages_into: messages}
