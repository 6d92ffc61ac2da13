# yaml-language-server: $schema=pipeline.schema.json
#
# Takes the facts of an invoice from its text.
#
# It answers from replies.yaml until OPENAI_BASE_URL names a server, such as
# https://api.openai.com/v1 or http://localhost:11434/v1.
name: extract

state:
  text: string
  invoice: {type: dict, default: {}}
output: [invoice]

models:
  main:
    base_url: ${OPENAI_BASE_URL:-}
    model: ${MODEL:-gpt-4o-mini}
    api_key_env: OPENAI_API_KEY
    replies: replies.yaml

entry: extract
nodes:
  extract:
    llm:
      model: main
      system: {file: system.md}
      user: "{{ text }}"
      schema: invoice.json
      reask: {max_attempts: 2}
      into: invoice

# `oa eval` scores each row of cases.csv by these.
checks:
  right_supplier: invoice.supplier == case.expected_supplier
