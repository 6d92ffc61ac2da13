/* Writes embedding and rerank requests for Cohere and reads its answers (retrieval-provider §8.4).
 * wire.c calls it through the vendor's table, with one chunk of a validated request, and call.c
 * checks the reply. */
#include "retrieval/wire.h"

#define MAX_TEXTS 96

static oa_status encode_embed(const oa_value *settings, const oa_value *request, oa_value **body,
                              oa_error **err) {
    static const char *const types[] = {"query",           "search_query",   "document",
                                        "search_document", "classification", "classification",
                                        "clustering",      "clustering",     NULL};
    const char *type = NULL;
    OA_TRY(oa__route_input_type(request, types, &type, err));
    *body = oa_value_pack(
        "{s:v, s:s, s:v, s:[s], s:s, s:v?}", "model", oa_value_get(settings, "model"), "input_type",
        type ? type : "search_document", "texts", oa_value_get(request, "input"), "embedding_types",
        "float", "truncate", "NONE", "output_dimension", oa__route_setting(request, "dimensions"));
    return oa__route_add_extras(body, request, "embedding_types", err);
}

static oa_status encode_rerank(const oa_value *settings, const oa_value *request, oa_value **body,
                               oa_error **err) {
    *body =
        oa_value_pack("{s:v, s:v, s:v, s:v?}", "model", oa_value_get(settings, "model"), "query",
                      oa_value_get(request, "query"), "documents",
                      oa_value_get(request, "documents"), "top_n", oa_value_get(request, "top_k"));
    return oa__route_add_extras(body, request, NULL, err);
}

/* Both answers have the same envelope. */
static oa_status decode(const oa_value *raw, oa_value **reply, oa_error **err) {
    *reply = oa_value_pack("{s:v?, s:v?, s:v, s:v, s:v}", "vectors",
                           oa_value_get(oa_value_get(raw, "embeddings"), "float"), "results",
                           oa_value_get(raw, "results"), "model", oa_value_get(raw, "model"),
                           "response_id", oa_value_get(raw, "id"), "usage",
                           oa_value_get(oa_value_get(raw, "meta"), "billed_units"));
    return oa__made(*reply, err);
}

const oa__retrieval_wire oa__cohere_retrieval = {
    .api = "cohere",
    .vendor = {.default_url = "https://api.cohere.com", .version = "v2"},
    .routes[OA__EMBEDDER] = {"embed", encode_embed, decode, MAX_TEXTS},
    .routes[OA__RERANKER] = {"rerank", encode_rerank, decode},
};
