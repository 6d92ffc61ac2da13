# yaml-language-server: $schema=pipeline.schema.json
#
# Answers a question from the passages of handbook.md that are nearest to it.
#
# It answers from replies.yaml until OPENAI_BASE_URL names a server, such as
# https://api.openai.com/v1 or http://localhost:11434/v1.
# For real embeddings, set EMBED_API=openai, EMBED_URL and EMBED_MODEL.
name: rag

state:
  question: string
  handbook: {type: string, default: ""}
  passages: {type: list<string>, default: []}
  vectors: {type: list, default: []}
  question_vector: {type: list, default: []}
  sources: {type: list<string>, default: []}
  answer: {type: string, default: ""}
input: [question]
output: [answer, sources]

models:
  embedder:
    api: ${EMBED_API:-scripted}
    base_url: ${EMBED_URL:-}
    model: ${EMBED_MODEL:-}
    api_key_env: OPENAI_API_KEY
  main:
    base_url: ${OPENAI_BASE_URL:-}
    model: ${MODEL:-gpt-4o-mini}
    api_key_env: OPENAI_API_KEY
    replies: replies.yaml

entry: read
nodes:
  read: # as a template, so put any {{ }} of its own between {% raw %} and {% endraw %}
    set: {handbook: "{% include 'handbook.md' %}"}
    next: cut

  cut:
    set: {passages: "{{ handbook | chunks(160, 40) }}"}
    next: embed_passages

  embed_passages:
    embed: {model: embedder, input: "{{ passages }}", config: {input_type: document}, into: vectors}
    next: embed_question

  embed_question:
    embed:
      model: embedder
      input: ["{{ question }}"]
      config: {input_type: query}
      into: question_vector
    next: select

  select:
    set: {sources: "{{ vectors | nearest(question_vector, 2, passages) }}"}
    next: answer

  answer:
    llm:
      model: main
      system: {file: system.md}
      user: "{{ question }}"
      into: answer

# `oa eval` scores each row of cases.csv by these.
checks:
  right_answer: case.expected_words in answer
