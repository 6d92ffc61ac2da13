/* oa_embedder_embed(), for users and for `embed` nodes (retrieval-provider §3 and §4). It tells
 * call.c how to check, join and describe vectors, and assumes nothing about a provider's reply. */
#include "base/error.h"
#include "base/options.h"
#include "base/value/builders.h"
#include "retrieval/call.h"

static oa_status check(const oa_value *request, oa_error **err) {
    const oa_value *dimensions = oa_value_get(oa_value_get(request, "config"), "dimensions");
    if (dimensions && oa_value_int(dimensions) <= 0)
        return OA__BAD_REQUEST(err, "config: dimensions must be 1 or more");
    return OA_OK;
}

static oa__permit estimate(const oa_value *request) {
    return (oa__permit){.input_tokens = oa__estimate_tokens(oa_value_get(request, "input"))};
}

static bool is_vector(const oa_value *vector) {
    size_t count = oa_value_kind(vector) == OA_KIND_LIST ? oa_value_count(vector) : 0;
    for (size_t i = 0; i < count; i++)
        if (!oa__is_number(oa_value_at(vector, i)))
            return false;
    return count > 0;
}

static oa_status gather(const oa_value *reply, size_t start, size_t count, oa_value **items,
                        oa_error **err) {
    const oa_value *vectors = oa_value_get(reply, "vectors");
    if (oa_value_kind(vectors) != OA_KIND_LIST)
        return OA__BAD_ANSWER(err, "has no list of vectors");
    if (oa_value_count(vectors) != count)
        return OA__BAD_ANSWER(err, "has %zu vectors for %zu texts", oa_value_count(vectors), count);
    size_t dimensions = oa_value_count(oa_value_at(*items ? *items : vectors, 0));
    for (size_t i = 0; i < count; i++) {
        const oa_value *vector = oa_value_at(vectors, i);
        if (!is_vector(vector))
            return OA__BAD_ANSWER(err, "for input[%zu] is not a list of finite numbers", start + i);
        if (oa_value_count(vector) != dimensions)
            return OA__BAD_ANSWER(err, "has %zu dimensions for input[%zu], but %zu for input[0]",
                                  oa_value_count(vector), start + i, dimensions);
    }
    return oa_value_extend(items, vectors, err);
}

static oa_value *assemble(const oa_value *request, const oa_value *vectors) {
    (void)request;
    return oa_value_pack("{s:v, s:I}", "vectors", vectors, "dimensions",
                         (int64_t)oa_value_count(oa_value_at(vectors, 0)));
}

static oa_value *describe(const oa_value *request, const oa_value *response) {
    const oa_value *input = oa_value_get(request, "input");
    return oa_value_pack("{s:v, s:I, s:v?, s:v?}", "input_strings", input, "input_count",
                         (int64_t)oa_value_count(input), "dimensions",
                         oa_value_get(response, "dimensions"), "output_vectors",
                         oa_value_get(response, "vectors"));
}

static const oa__config_field config[] = {
    {"dimensions", OA_KIND_INT}, {"input_type", OA_KIND_STRING}, {NULL}};

static const oa__operation embedding = {.scope = OA_SCOPE_EMBEDDING,
                                        .succeeded = OA_EVENT_EMBEDDING,
                                        .failed = OA_EVENT_EMBEDDING_FAILED,
                                        .texts = "input",
                                        .figures = {"input_tokens"},
                                        .config = config,
                                        .check = check,
                                        .estimate = estimate,
                                        .gather = gather,
                                        .assemble = assemble,
                                        .describe = describe};

oa_status oa_embedder_embed_sized(oa_embedder *embedder, const oa_embed_request *request,
                                  size_t size, size_t retry_size, oa_value **out, oa_error **err) {
    *out = NULL;
    oa_embed_request known;
    OA_TRY(OA__READ_OPTIONS(known, request, size, err));
    OA_AUTO(oa_value) arguments = oa_value_pack("{s:v}", "input", known.input);
    oa__retrieval_call call = {&embedding,   OA__LAYER(embedder), arguments,
                               known.config, known.retry,         retry_size,
                               known.step,   known.cancel,        known.prompt};
    return oa__retrieval_run(&call, out, err);
}

oa_status oa__embed_off_record(oa_embedder *embedder, const oa_embed_request *request,
                               oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) arguments = oa_value_pack("{s:v}", "input", request->input);
    oa__retrieval_call call = {&embedding,      OA__LAYER(embedder), arguments,
                               request->config, request->retry,      sizeof *request->retry,
                               request->step,   request->cancel,     .off_record = true};
    return oa__retrieval_run(&call, out, err);
}

oa_status oa_embedder_ready(oa_embedder *embedder, const oa_cancel *cancel, oa_error **err) {
    OA_AUTO(oa_value) word = oa_value_pack("{s:[s]}", "input", "ready");
    return oa__retrieval_ready(
        &(oa__retrieval_call){&embedding, OA__LAYER(embedder), word, .cancel = cancel}, err);
}
