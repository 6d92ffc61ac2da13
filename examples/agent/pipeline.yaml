# A support agent that looks up orders freely, and asks before it refunds one.
#
#   oa run pipeline.yaml --input '{"request": "Order 1042 arrived broken"}'
#
# On a terminal it asks on the spot. Elsewhere it pauses, and prints the command that approves.
# It answers from replies.yaml until OPENAI_BASE_URL names a server.
name: refunds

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
  find_order:
    description: Look up an order by its number.
    parameters:
      type: object
      properties: {order: {type: integer}}
      required: [order]
    command: [./shop.sh, find]
  refund:
    description: Pay money back for an order.
    parameters:
      type: object
      properties: {order: {type: integer}, amount: {type: number, exclusiveMinimum: 0}}
      required: [order, amount]
    command: [./shop.sh, refund]
    approval: true

entry: help
nodes:
  help:
    agent:
      model: main
      system: You help the customers of a shop. Look up an order before you refund it.
      messages: "{{ messages }}"
      user: "{{ request }}"
      tools: [find_order, refund]
      max_turns: 8
      into: reply
      messages_into: messages
