# Answers a question from a document. It cuts the document into passages, embeds them, selects those
# nearest to the question, reranks these, and gives the best to a chat model.
#
#   oa run pipeline.yaml --input @question.json --trace
#
# It runs offline until the variables under `models` name real ones: see docs/retrieval.md.
name: rag

state:
  document: string
  question: string
  passages: {type: list<string>, default: []}
  vectors: {type: list, default: []}
  question_vector: {type: list, default: []}
  shortlist: {type: list<string>, default: []}
  sources: {type: list<dict>, default: []}
  answer: {type: string, default: ""}
output: [answer, sources]

models:
  embedder:
    api: ${EMBED_API:-scripted}
    base_url: ${EMBED_URL:-}
    model: ${EMBED_MODEL:-}
    api_key_env: EMBED_API_KEY
  reranker:
    api: ${RERANK_API:-scripted}
    base_url: ${RERANK_URL:-}
    model: ${RERANK_MODEL:-}
    api_key_env: RERANK_API_KEY
  writer:
    base_url: ${OPENAI_BASE_URL:-}
    model: ${MODEL:-gpt-4o-mini}
    api_key_env: OPENAI_API_KEY
    config: {max_tokens: 300}
    replies: replies.yaml

entry: chunk
nodes:
  chunk:
    set: {passages: "{{ document | chunks(200, 50) }}"}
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
    set: {shortlist: "{{ vectors | nearest(question_vector, 4, passages) }}"}
    next: rerank

  rerank:
    rerank:
      model: reranker
      query: "{{ question }}"
      documents: "{{ shortlist }}"
      top_k: 2
      into: sources
    next: answer

  answer:
    llm:
      model: writer
      system: |
        Answer from these passages only. If they do not say, say so.
        {% for source in sources %}
        [{{ loop.index }}] {{ source.document }}
        {% endfor %}
      user: "{{ question }}"
      into: answer
