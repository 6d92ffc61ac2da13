# Sorts a support ticket, and pages the engineer on call if it is urgent.
#
#   oa run pipeline.yaml --input '{"text": "Checkout is down"}' --meta tenant=acme --trace
#
# It answers from replies.yaml until OPENAI_BASE_URL names a server.
name: triage

state:
  text: string
  ticket: {type: any, default: null}
  notes: {type: list<string>, default: [], reducer: append}
output: [ticket, notes]

models:
  main:
    base_url: ${OPENAI_BASE_URL:-}
    model: ${MODEL:-gpt-4o-mini}
    api_key_env: OPENAI_API_KEY
    replies: replies.yaml
    price: {input: 0.15, output: 0.60}

tools:
  page:
    description: Page the engineer on call.
    parameters:
      type: object
      properties: {summary: {type: string}}
      required: [summary]
    command: [./page.sh]

entry: classify
nodes:
  classify:
    llm:
      model: main
      system: >-
        You sort support tickets. A ticket is urgent if customers cannot use the product.
        Summarise it in one short sentence.
      user: "{{ text }}"
      schema:
        type: object
        properties:
          urgent: {type: boolean}
          summary: {type: string, maxLength: 120}
        required: [urgent, summary]
        additionalProperties: false
      reask: {max_attempts: 3}
      into: ticket
    next:
      - {if: ticket.urgent, to: escalate}
      - {to: END}

  escalate:
    metadata: {escalated: true}
    tool: {name: page, arguments: {summary: "{{ ticket.summary }}"}}
    next: note

  note:
    set: {notes: ["paged: {{ ticket.summary }}"]}
