# Answers a question from a folder of documents. `oa index` embeds them once, and each run searches
# them by keywords and by meaning, reranks what it finds, and gives the best to a chat model.
#
#   oa index pipeline.yaml handbook handbook/
#   oa run pipeline.yaml --input @question.json --trace
#
# It runs offline until the variables under `models` name real ones: see docs/retrieval.md.
name: rag

state:
  question: string
  sources: {type: list<dict>, default: []}
  answer: {type: string, default: ""}
input: [question]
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

indexes:
  handbook:
    model: embedder
    rerank: reranker
    chunk: {size: 250, overlap: 0} # small, as these documents are

entry: find
nodes:
  find:
    search: {index: handbook, query: "{{ question }}", top_k: 2, into: sources}
    next: answer

  answer:
    llm:
      model: writer
      system: |
        Answer from these passages only. If they do not say, say so.
        {% for passage in sources %}
        [{{ passage.source }}] {{ passage.text }}
        {% endfor %}
      user: "{{ question }}"
      into: answer
