/** @file
 *  An embedding or rerank provider of your own. It answers for one chunk of texts. The library does
 *  the validation, chunking, sorting, retries, limits and telemetry around it.
 *
 *      static oa_status embed(const oa_value *request, const oa_cancel *cancel, void *data,
 *                             oa_value **out, oa_error **err) {
 *          *out = oa_value_pack("{s:t}", "vectors", my_vectors(oa_value_get(request, "input")));
 *          return *out ? OA_OK : OA_ERR_NOMEM;
 *      }
 *      oa_retrieval_provider provider = {.system = "mine", .model = "tiny-1", .answer = embed};
 *      OA_TRY(oa_embedder_new(&provider, &embedder, err));
 *
 *  `answer` may call another model of its own kind and return that response. The inner call is then
 *  part of the outer one: observers see one call, and its usage counts once.
 */
#ifndef OPENARMATURE_SYS_RETRIEVAL_PROVIDER_H
#define OPENARMATURE_SYS_RETRIEVAL_PROVIDER_H

#include <openarmature/retrieval.h>

OA_BEGIN_DECLS

/** `err` is never NULL. Threads: the functions run on the callers', and calls overlap. */
typedef struct oa_retrieval_provider {
    const char *system; /**< Required: what telemetry calls the provider. */
    const char *model;  /**< Required. */
    /** Required. Fail with a category of retrieval-provider §7, and the fields of provider.h if you
     *  have them.
     *  @param request  {input} or {query, documents, top_k?}, with {config, extras, headers}, all
     *      validated. `config` has the declared fields that are set, and `extras` the rest.
     *      `headers` put the request in the run's trace: {traceparent?, tracestate?}.
     *  @param cancel   End every wait when this says so. May be NULL.
     *  @param[out] out {vectors} or {results: [{index, relevance_score, document?}]}, with {model?,
     *      usage?, response_id?, raw?}. Results may be in any order, and more than `top_k`. */
    oa_status (*answer)(const oa_value *request, const oa_cancel *cancel, void *data,
                        oa_value **out, oa_error **err);
    /** NULL: the model is ready if it answers for one word. */
    oa_status (*ready)(const oa_cancel *cancel, void *data, oa_error **err);
    void *data;
    oa_free_fn free_data; /**< Releases `data` with the model, or at once on failure. */
    uint64_t chunk_size;  /**< The most texts for one `answer`. 0: any number. */
} oa_retrieval_provider;

OA_API OA_CHECKED oa_status oa_embedder_new_sized(const oa_retrieval_provider *provider,
                                                  size_t size, oa_embedder **out, oa_error **err);
static inline OA_CHECKED oa_status oa_embedder_new(const oa_retrieval_provider *provider,
                                                   oa_embedder **out, oa_error **err) {
    return oa_embedder_new_sized(provider, sizeof *provider, out, err);
}

OA_API OA_CHECKED oa_status oa_reranker_new_sized(const oa_retrieval_provider *provider,
                                                  size_t size, oa_reranker **out, oa_error **err);
static inline OA_CHECKED oa_status oa_reranker_new(const oa_retrieval_provider *provider,
                                                   oa_reranker **out, oa_error **err) {
    return oa_reranker_new_sized(provider, sizeof *provider, out, err);
}

OA_END_DECLS

#endif
