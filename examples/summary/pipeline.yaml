# Summarises a long text: each part at once (map), and then the summaries together (reduce).
#
#   oa run pipeline.yaml --input @report.json --trace
#
# Each finished part is saved, so a run that is stopped resumes with the others.
# It answers from replies.yaml until OPENAI_BASE_URL names a server.
name: summary

state:
  text: string
  part_size: {type: int, default: 8000}
  parts: {type: list<string>, default: []}
  notes: {type: list<string>, default: [], reducer: append}
  summary: {type: string, default: ""}
output: [notes, summary]

models:
  main:
    base_url: ${OPENAI_BASE_URL:-}
    model: ${MODEL:-gpt-4o-mini}
    api_key_env: OPENAI_API_KEY
    replies: replies.yaml

graphs:
  one_part:
    state:
      part: string
      note: {type: string, default: ""}
    entry: summarise
    nodes:
      summarise:
        llm:
          model: main
          system: Summarise this part of a longer text in one sentence.
          user: "{{ part }}"
          into: note

entry: split
nodes:
  split:
    set: {parts: "{{ text | chunks(part_size) }}"}
    next: map

  map:
    fan_out:
      graph: one_part
      items_field: parts
      item_field: part
      collect_field: note
      target_field: notes
      concurrency: 8
    next: reduce

  reduce:
    llm:
      model: main
      system: Combine these notes on a text into one short summary.
      user: "{% for note in notes %}- {{ note }}\n{% endfor %}"
      into: summary
