/** @file
 *  Embedding and rerank models (retrieval-provider). Requests and responses are plain values in the
 *  specification's shapes.
 *
 *      OA_AUTO(oa_embedder) embedder = NULL;
 *      oa_provider_options server = {.api = "tei", .base_url = url, .model = "bge-small"};
 *      OA_TRY(oa_embedder_open(&server, &embedder, err));
 *      OA_AUTO(oa_value) texts = oa_value_pack("[s, s]", "a cat", "a dog");
 *      OA_AUTO(oa_value) response = NULL;
 *      OA_TRY(oa_embedder_embed(embedder, &(oa_embed_request){.input = texts}, &response, err));
 *      const oa_value *cat = oa_value_at(oa_value_get(response, "vectors"), 0);
 *
 *  A list that is too long for one request is sent in chunks, one after another. However many
 *  requests a call makes, observers see one OA_SCOPE_EMBEDDING or OA_SCOPE_RERANK, and then one
 *  typed event. Both have the fields of graph-engine §6, and `cost`.
 *
 *  Threads: synchronised. Calls on one model run side by side.
 */
#ifndef OPENARMATURE_RETRIEVAL_H
#define OPENARMATURE_RETRIEVAL_H

#include <openarmature/middleware.h>
#include <openarmature/provider.h>

OA_BEGIN_DECLS

typedef struct oa_embedder oa_embedder;

OA_API OA_CHECKED oa_status oa_embedder_open_sized(const oa_provider_options *options, size_t size,
                                                   oa_embedder **out, oa_error **err);
/** Opens a model whose `api` is "openai", "tei", "jina", "cohere" or "scripted", which needs no
 *  server. It sends nothing. For a provider of your own, see sys/retrieval_provider.h. */
static inline OA_CHECKED oa_status oa_embedder_open(const oa_provider_options *options,
                                                    oa_embedder **out, oa_error **err) {
    return oa_embedder_open_sized(options, sizeof *options, out, err);
}

OA_API OA_CHECKED oa_status oa_embedder_limit_sized(oa_embedder *inner,
                                                    const oa_limit_options *options, size_t size,
                                                    oa_embedder **out, oa_error **err);
/** Wraps a model, which it references, in limits that every caller of the result shares. Each chunk
 *  counts as a request. */
static inline OA_CHECKED oa_status oa_embedder_limit(oa_embedder *inner,
                                                     const oa_limit_options *options,
                                                     oa_embedder **out, oa_error **err) {
    return oa_embedder_limit_sized(inner, options, sizeof *options, out, err);
}

/** As oa_llm_fallback(). The vectors of different models cannot be compared, so all must have the
 *  same `model`, each on its own server. */
OA_API OA_CHECKED oa_status oa_embedder_fallback(oa_embedder *const *models, size_t count,
                                                 oa_embedder **out, oa_error **err);

OA_API oa_embedder *oa_embedder_ref(oa_embedder *embedder);
OA_API void oa_embedder_free(oa_embedder *embedder);
OA_DEFINE_AUTO(oa_embedder);

/** Tries the model on one word, which a hosted service bills. @param cancel May be NULL. */
OA_API OA_CHECKED oa_status oa_embedder_ready(oa_embedder *embedder, const oa_cancel *cancel,
                                              oa_error **err);

/** Every value is borrowed for the call, and a null one counts as absent. */
typedef struct oa_embed_request {
    const oa_value *input; /**< Required: a list of one or more strings. */
    /** {dimensions, input_type}. Any other key, and each entry of the map `extras`, goes to the
     *  server as it is. */
    const oa_value *config;
    /** NULL: one attempt. As in oa_llm_request, but each chunk is retried on its own, so those that
     *  succeeded are not paid for twice. */
    const oa_retry_options *retry;
    oa_step *step;           /**< The run to report to. NULL: oa_step_current(), if any. */
    const oa_cancel *cancel; /**< NULL: the step's. */
    /** The rendered prompt (prompt.h) that the text came from, for observers to name. */
    const oa_value *prompt;
} oa_embed_request;

OA_API OA_CHECKED oa_status oa_embedder_embed_sized(oa_embedder *embedder,
                                                    const oa_embed_request *request, size_t size,
                                                    size_t retry_size, oa_value **out,
                                                    oa_error **err);
/** Gives a vector for each string, in their order.
 *  @param[out] out {vectors, dimensions, model, usage: {input_tokens}, response_id, raw, cost?}.
 *      `usage` and `response_id` are null unless the server reported them soundly. `raw` is its
 *      answer, or the list of its answers if there were several chunks.
 *  @return A failure has a category of retrieval-provider §7, or `budget_exceeded`. */
static inline OA_CHECKED oa_status oa_embedder_embed(oa_embedder *embedder,
                                                     const oa_embed_request *request,
                                                     oa_value **out, oa_error **err) {
    return oa_embedder_embed_sized(embedder, request, sizeof *request, sizeof(oa_retry_options),
                                   out, err);
}

/** Its functions are as those of an embedder, except where they say otherwise. */
typedef struct oa_reranker oa_reranker;

OA_API OA_CHECKED oa_status oa_reranker_open_sized(const oa_provider_options *options, size_t size,
                                                   oa_reranker **out, oa_error **err);
/** The `api` is "tei", "jina" (which llama-server speaks too), "cohere" or "scripted". */
static inline OA_CHECKED oa_status oa_reranker_open(const oa_provider_options *options,
                                                    oa_reranker **out, oa_error **err) {
    return oa_reranker_open_sized(options, sizeof *options, out, err);
}

OA_API OA_CHECKED oa_status oa_reranker_limit_sized(oa_reranker *inner,
                                                    const oa_limit_options *options, size_t size,
                                                    oa_reranker **out, oa_error **err);
static inline OA_CHECKED oa_status oa_reranker_limit(oa_reranker *inner,
                                                     const oa_limit_options *options,
                                                     oa_reranker **out, oa_error **err) {
    return oa_reranker_limit_sized(inner, options, sizeof *options, out, err);
}

/** As oa_llm_fallback(). All of a call's scores come from one model. */
OA_API OA_CHECKED oa_status oa_reranker_fallback(oa_reranker *const *models, size_t count,
                                                 oa_reranker **out, oa_error **err);

OA_API oa_reranker *oa_reranker_ref(oa_reranker *reranker);
OA_API void oa_reranker_free(oa_reranker *reranker);
OA_DEFINE_AUTO(oa_reranker);

OA_API OA_CHECKED oa_status oa_reranker_ready(oa_reranker *reranker, const oa_cancel *cancel,
                                              oa_error **err);

typedef struct oa_rerank_request {
    const oa_value *query;     /**< Required: a string that is not empty. */
    const oa_value *documents; /**< Required: a list of one or more strings. */
    int64_t top_k;             /**< The most results to give. 0: all. */
    const oa_value *config;    /**< {return_documents}, and extras. */
    const oa_retry_options *retry;
    oa_step *step;
    const oa_cancel *cancel;
    const oa_value *prompt;
} oa_rerank_request;

OA_API OA_CHECKED oa_status oa_reranker_rerank_sized(oa_reranker *reranker,
                                                     const oa_rerank_request *request, size_t size,
                                                     size_t retry_size, oa_value **out,
                                                     oa_error **err);
/** Scores the documents against the query.
 *  @param[out] out {results: [{index, relevance_score, document}], model, usage: {search_units,
 *      input_tokens}, response_id, raw, cost?}. The best result is first, and equal ones are in the
 *      order of `documents`. `document` is null unless the server echoed it. */
static inline OA_CHECKED oa_status oa_reranker_rerank(oa_reranker *reranker,
                                                      const oa_rerank_request *request,
                                                      oa_value **out, oa_error **err) {
    return oa_reranker_rerank_sized(reranker, request, sizeof *request, sizeof(oa_retry_options),
                                    out, err);
}

OA_END_DECLS

#endif
