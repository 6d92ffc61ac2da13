/* Writes embedding and rerank requests for Jina and reads its answers (retrieval-provider §8.2).
 * wire.c calls it through the vendor's table, with one chunk of a validated request, and call.c
 * checks the reply. */
#include "retrieval/wire.h"

static oa_status encode_embed(const oa_value *settings, const oa_value *request, oa_value **body,
                              oa_error **err) {
    static const char *const tasks[] = {"query", "retrieval.query", "document", "retrieval.passage",
                                        NULL};
    const char *task = NULL;
    OA_TRY(oa__route_input_type(request, tasks, &task, err));
    *body = oa_value_pack("{s:v, s:v, s:s?, s:v?, s:b}", "model", oa_value_get(settings, "model"),
                          "input", oa_value_get(request, "input"), "task", task, "dimensions",
                          oa__route_setting(request, "dimensions"), "truncate", false);
    return oa__route_add_extras(body, request, NULL, err);
}

static oa_status decode_embed(const oa_value *raw, oa_value **reply, oa_error **err) {
    return oa__route_decode_data(raw, "total_tokens", reply, err);
}

static oa_status encode_rerank(const oa_value *settings, const oa_value *request, oa_value **body,
                               oa_error **err) {
    *body = oa_value_pack(
        "{s:v, s:v, s:v, s:v?, s:b, s:b}", "model", oa_value_get(settings, "model"), "query",
        oa_value_get(request, "query"), "documents", oa_value_get(request, "documents"), "top_n",
        oa_value_get(request, "top_k"), "return_documents",
        oa_value_bool(oa__route_setting(request, "return_documents")), "truncation", false);
    return oa__route_add_extras(body, request, NULL, err);
}

static oa_status decode_rerank(const oa_value *raw, oa_value **reply, oa_error **err) {
    *reply =
        oa_value_pack("{s:v, s:v, s:v, s:{s:v}}", "results", oa_value_get(raw, "results"), "model",
                      oa_value_get(raw, "model"), "response_id", oa_value_get(raw, "id"), "usage",
                      "input_tokens", oa_value_get(oa_value_get(raw, "usage"), "total_tokens"));
    return oa__made(*reply, err);
}

const oa__retrieval_wire oa__jina_retrieval = {
    .api = "jina",
    .vendor = {.default_url = "https://api.jina.ai", .version = "v1"},
    .routes[OA__EMBEDDER] = {"embeddings", encode_embed, decode_embed},
    .routes[OA__RERANKER] = {"rerank", encode_rerank, decode_rerank},
};
