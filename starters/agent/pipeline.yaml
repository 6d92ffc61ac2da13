# yaml-language-server: $schema=pipeline.schema.json
#
# Answers a customer, and looks up orders with a tool.
#
# It answers from replies.yaml until OPENAI_BASE_URL names a server, such as
# https://api.openai.com/v1 or http://localhost:11434/v1.
name: agent

state:
  request: string
  reply: {type: string, default: ""}
  messages: {type: list, default: [], reducer: append}
output: [reply]

models:
  main:
    base_url: ${OPENAI_BASE_URL:-}
    model: ${MODEL:-gpt-4o-mini}
    api_key_env: OPENAI_API_KEY
    replies: replies.yaml

tools:
  # Any program can be a tool. With `approval: true`, each call would wait for a person.
  find_order:
    description: Look up an order by its number.
    parameters:
      type: object
      properties: {order: {type: integer}}
      required: [order]
    command: [sh, find_order.sh]

entry: help
nodes:
  help:
    agent:
      model: main
      system: {file: system.md}
      messages: "{{ messages }}" # the earlier turns, with `oa run --session ID`
      user: "{{ request }}"
      tools: [find_order]
      max_turns: 8
      into: reply
      messages_into: messages

# `oa eval` scores each row of cases.csv by these.
checks:
  right_reply: case.expected_words in reply
  looks_up_numbers: (request is matches('[0-9]')) == ('find_order' in run.tools)
