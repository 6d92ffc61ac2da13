# Sorts a spreadsheet of support tickets by team and urgency.
#
#   oa batch pipeline.yaml tickets.csv --output sorted.csv --meta-column tenant --budget 1
#
# It answers from replies.yaml until OPENAI_BASE_URL names a server. With REPLIES=outage.yaml, three
# rows fail.
name: tickets

state:
  subject: string
  body: {type: string, default: ""}
  answer: {type: any, default: null}
  team: {type: string, default: ""}
  urgent: {type: bool, default: false}
output: [team, urgent]

models:
  main:
    base_url: ${OPENAI_BASE_URL:-}
    model: ${MODEL:-gpt-4o-mini}
    api_key_env: OPENAI_API_KEY
    replies: ${REPLIES:-replies.yaml}
    limits: {requests_per_minute: 500, tokens_per_minute: 200000}
    price: {input: 0.15, output: 0.60}

entry: classify
nodes:
  classify:
    llm:
      model: main
      system: >-
        You sort support tickets. Choose the team that should answer.
        A ticket is urgent if the customer cannot use the product.
      user: "{{ subject }}\n\n{{ body }}"
      schema:
        type: object
        properties:
          team: {enum: [billing, engineering, support]}
          urgent: {type: boolean}
        required: [team, urgent]
        additionalProperties: false
      into: answer
    next: unpack

  # Each output field becomes a column of the result.
  unpack:
    set: {team: "{{ answer.team }}", urgent: "{{ answer.urgent }}"}
