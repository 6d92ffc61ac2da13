# Sorts a support ticket and drafts a first reply, with checks for `oa eval` (docs/evaluation.md).
#
# short.md and detailed.md are two prompts to compare. The tickets in cases.csv were written by a
# model, and their labels are model-labelled: no person has checked them.
#
# It answers from canned replies until OPENAI_BASE_URL names a server. Those are written to show
# the reports, and say nothing of how a real model does with either prompt.
name: support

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
  grader:
    base_url: ${OPENAI_BASE_URL:-}
    model: ${GRADER:-gpt-4o-mini}
    api_key_env: OPENAI_API_KEY
    replies: verdicts.yaml

entry: sort
nodes:
  sort:
    llm:
      model: main
      user: {file: short.md}
      schema:
        type: object
        properties:
          team: {enum: [billing, engineering, support]}
          reply: {type: string}
        required: [team, reply]
        additionalProperties: false
      into: ticket

checks:
  right_team: ticket.team == case.team
  no_promise:
    judge:
      model: grader
      input: "{{ ticket.reply }}"
      rubric: The reply is polite, and promises neither money nor a date.
