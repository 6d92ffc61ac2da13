# A support chat, for any OpenAI client.
#
#   oa serve pipeline.yaml
#   curl localhost:8080/v1/chat/completions --json '{"messages": [{"role": "user", "content": "Hi"}]}'
#
# It answers from replies.yaml until OPENAI_BASE_URL names a server.
name: support

state:
  messages: {type: list, default: [], reducer: append}
  reply: {type: string, default: ""}
  approved: {type: bool, default: false}
output: [messages]

models:
  main:
    base_url: ${OPENAI_BASE_URL:-}
    model: ${MODEL:-gpt-4o-mini}
    api_key_env: OPENAI_API_KEY
    replies: replies.yaml

entry: answer
nodes:
  answer:
    llm:
      model: main
      system: >-
        You answer a shop's customers, briefly. If one wants a refund, say only
        "I will ask a colleague."
      messages: "{{ messages }}"
      stream: true
      into: reply
      messages_into: messages
    next:
      - {if: "'ask a colleague' in reply", to: review}
      - {to: END}

  # The conversation waits here for POST /runs/ID/signal, with {"approved": true} or false.
  review:
    suspend: {signal_id: refund, accept: [approved]}
    next: tell

  tell:
    set:
      messages:
        - role: assistant
          content: "Your refund is {{ 'on its way' if approved else 'declined' }}."
