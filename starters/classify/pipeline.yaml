# yaml-language-server: $schema=pipeline.schema.json
#
# Sorts a support ticket by team and urgency.
#
# It answers from replies.yaml until OPENAI_BASE_URL names a server, such as
# https://api.openai.com/v1 or http://localhost:11434/v1.
name: classify

state:
  text: string
  ticket: {type: dict, default: {}}
output: [ticket]

models:
  main:
    base_url: ${OPENAI_BASE_URL:-}
    model: ${MODEL:-gpt-4o-mini}
    api_key_env: OPENAI_API_KEY
    replies: replies.yaml

entry: classify
nodes:
  classify:
    llm:
      model: main
      system: {file: system.md}
      user: "{{ text }}"
      schema:
        type: object
        properties:
          team: {enum: [billing, engineering, support]}
          urgent: {type: boolean}
        required: [team, urgent]
        additionalProperties: false
      reask: {max_attempts: 2}
      into: ticket

# `oa eval` scores each row of cases.csv by these.
checks:
  right_team: ticket.team == case.expected_team
