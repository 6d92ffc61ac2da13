/* Writes embedding and rerank requests for Text Embeddings Inference and reads its answers
 * (retrieval-provider §8.1). wire.c calls it through the vendor's table, with one chunk of a
 * validated request, and call.c checks the reply. */
#include "retrieval/wire.h"

/* The default of the server's --max-client-batch-size. */
#define CLIENT_BATCH_SIZE 32

static oa_status encode_embed(const oa_value *settings, const oa_value *request, oa_value **body,
                              oa_error **err) {
    const oa_value *name = oa_value_find(oa_value_get(settings, "prompt_names"),
                                         oa__route_setting(request, "input_type"));
    *body = oa_value_pack("{s:t, s:v?, s:v?, s:b}", "inputs",
                          name ? oa_value_ref(oa_value_get(request, "input"))
                               : oa__route_prefixed_input(settings, request),
                          "prompt_name", name, "dimensions",
                          oa__route_setting(request, "dimensions"), "truncate", false);
    OA_TRY(oa__route_add_extras(body, request, NULL, err));
    /* No extra may switch it on, but the body leaves it to the server's default. */
    return oa_value_remove(body, "truncate", err);
}

static oa_status decode_embed(const oa_value *raw, oa_value **reply, oa_error **err) {
    return oa_value_set(reply, "vectors", raw, err);
}

static oa_status encode_rerank(const oa_value *settings, const oa_value *request, oa_value **body,
                               oa_error **err) {
    (void)settings;
    *body = oa_value_pack("{s:v, s:v, s:b, s:b}", "query", oa_value_get(request, "query"), "texts",
                          oa_value_get(request, "documents"), "truncate", false, "return_text",
                          oa_value_bool(oa__route_setting(request, "return_documents")));
    return oa__route_add_extras(body, request, NULL, err);
}

static oa_value *read_rank(const oa_value *rank, const void *unused) {
    (void)unused;
    return oa_value_pack("{s:v, s:v, s:v}", "index", oa_value_get(rank, "index"), "relevance_score",
                         oa_value_get(rank, "score"), "document", oa_value_get(rank, "text"));
}

static oa_status decode_rerank(const oa_value *raw, oa_value **reply, oa_error **err) {
    if (oa_value_kind(raw) != OA_KIND_LIST)
        return OA__BAD_ANSWER(err, "is not a list of results");
    return oa_value_set_take(reply, "results", OA_TEMP(oa__list_convert(raw, read_rank, NULL)),
                             err);
}

const oa__retrieval_wire oa__tei_retrieval = {
    .api = "tei",
    .routes[OA__EMBEDDER] = {"embed", encode_embed, decode_embed, CLIENT_BATCH_SIZE,
                             .chunk_size_may_rise = true, .takes_prefixes = true,
                             .takes_prompt_names = true},
    .routes[OA__RERANKER] = {"rerank", encode_rerank, decode_rerank, CLIENT_BATCH_SIZE,
                             .chunk_size_may_rise = true},
};
