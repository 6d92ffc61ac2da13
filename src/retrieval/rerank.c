/* oa_reranker_rerank(), for users and for `rerank` nodes (retrieval-provider §5 and §6). It tells
 * call.c how to check, sort and describe results, and assumes that scores from different chunks can
 * be compared. */
#include "base/error.h"
#include "base/options.h"
#include "base/value/builders.h"
#include "retrieval/call.h"

#include <stdlib.h>

static oa_status check(const oa_value *request, oa_error **err) {
    if (!oa__field_text(request, "query"))
        return OA__BAD_REQUEST(err, "query: expected a string that is not empty");
    if (oa_value_int(oa_value_get(request, "top_k")) < 0)
        return OA__BAD_REQUEST(err, "top_k cannot be negative");
    return OA_OK;
}

/* A reranker reads the query again with each document. */
static oa__permit estimate(const oa_value *request) {
    const oa_value *documents = oa_value_get(request, "documents");
    return (oa__permit){.input_tokens = oa__estimate_tokens(documents) +
                                        oa__estimate_tokens(oa_value_get(request, "query")) *
                                            (int64_t)oa_value_count(documents)};
}

/* An object that holds no text, such as an image, is a sound echo that only `raw` shows. */
static oa_status read_echo(const oa_value *echo, const oa_value **text, oa_error **err) {
    if (oa__present(echo) && !oa_value_string(echo) && oa_value_kind(echo) != OA_KIND_MAP)
        return OA__BAD_ANSWER(err, "echoes a document as %s", oa_kind_name(oa_value_kind(echo)));
    if (oa_value_kind(echo) == OA_KIND_MAP)
        echo = oa_value_get(echo, "text");
    *text = oa_value_string(echo) ? echo : NULL;
    return OA_OK;
}

static oa_status gather(const oa_value *reply, size_t start, size_t count, oa_value **items,
                        oa_error **err) {
    const oa_value *results = oa_value_get(reply, "results");
    if (oa_value_kind(results) != OA_KIND_LIST)
        return OA__BAD_ANSWER(err, "has no list of results");
    OA__AUTO(const oa_value *) placed = NULL;
    OA_TRY(oa__retrieval_place(results, count, &placed, err));
    for (size_t i = 0; i < count; i++) {
        if (!placed[i])
            continue;
        const oa_value *score = oa_value_get(placed[i], "relevance_score");
        const oa_value *text = NULL;
        if (!oa__is_number(score))
            return OA__BAD_ANSWER(err, "has no score for documents[%zu]", start + i);
        OA_TRY(read_echo(oa_value_get(placed[i], "document"), &text, err));
        oa_value *result =
            oa_value_pack("{s:I, s:f, s:v}", "index", (int64_t)(start + i), "relevance_score",
                          oa_value_float(score), "document", text);
        OA_TRY(oa_value_append_take(items, &result, err));
    }
    return OA_OK;
}

typedef struct ranking {
    double score;
    size_t position;
} ranking;

static int best_first(const void *left, const void *right) {
    const ranking *a = left;
    const ranking *b = right;
    int order = (a->score < b->score) - (a->score > b->score);
    return order ? order : (a->position > b->position) - (a->position < b->position);
}

static oa_value *assemble(const oa_value *request, const oa_value *items) {
    size_t count = oa_value_count(items);
    OA__AUTO(ranking) order = oa__calloc(count, sizeof *order);
    if (!order)
        return NULL;
    for (size_t i = 0; i < count; i++)
        order[i] =
            (ranking){oa_value_float(oa_value_get(oa_value_at(items, i), "relevance_score")), i};
    qsort(order, count, sizeof *order, best_first);
    uint64_t top_k = (uint64_t)oa_value_int(oa_value_get(request, "top_k"));
    oa_value *results = oa_value_new_list();
    for (size_t i = 0; i < count && (top_k == 0 || i < top_k); i++)
        oa__list_push(&results, oa_value_ref(oa_value_at(items, order[i].position)));
    return oa_value_pack("{s:t}", "results", results);
}

static oa_value *without_null_echo(const oa_value *result, const void *unused) {
    (void)unused;
    oa_value *shown = oa_value_ref(result);
    if (!oa__field(result, "document"))
        oa__map_drop(&shown, "document");
    return shown;
}

static oa_value *describe(const oa_value *request, const oa_value *response) {
    const oa_value *documents = oa_value_get(request, "documents");
    const oa_value *results = oa_value_get(response, "results");
    oa_value *fields =
        oa_value_pack("{s:v, s:v, s:I, s:v}", "query", oa_value_get(request, "query"), "documents",
                      documents, "document_count", (int64_t)oa_value_count(documents), "top_k",
                      oa_value_get(request, "top_k"));
    if (results) {
        oa__map_put(&fields, "result_count", oa_value_new_int((int64_t)oa_value_count(results)));
        oa__map_put(&fields, "output_results", oa__list_convert(results, without_null_echo, NULL));
    }
    return fields;
}

static const oa__config_field config[] = {{"return_documents", OA_KIND_BOOL}, {NULL}};

static const oa__operation reranking = {.scope = OA_SCOPE_RERANK,
                                        .succeeded = OA_EVENT_RERANK,
                                        .failed = OA_EVENT_RERANK_FAILED,
                                        .texts = "documents",
                                        .figures = {"search_units", "input_tokens"},
                                        .config = config,
                                        .check = check,
                                        .estimate = estimate,
                                        .gather = gather,
                                        .assemble = assemble,
                                        .describe = describe};

oa_status oa_reranker_rerank_sized(oa_reranker *reranker, const oa_rerank_request *request,
                                   size_t size, size_t retry_size, oa_value **out, oa_error **err) {
    *out = NULL;
    oa_rerank_request known;
    OA_TRY(OA__READ_OPTIONS(known, request, size, err));
    OA_AUTO(oa_value) arguments =
        oa_value_pack("{s:v, s:v}", "query", known.query, "documents", known.documents);
    if (known.top_k)
        oa__map_put(&arguments, "top_k", oa_value_new_int(known.top_k));
    oa__retrieval_call call = {&reranking,   OA__LAYER(reranker), arguments,
                               known.config, known.retry,         retry_size,
                               known.step,   known.cancel,        known.prompt};
    return oa__retrieval_run(&call, out, err);
}

oa_status oa_reranker_ready(oa_reranker *reranker, const oa_cancel *cancel, oa_error **err) {
    OA_AUTO(oa_value) word = oa_value_pack("{s:s, s:[s]}", "query", "ready", "documents", "ready");
    return oa__retrieval_ready(
        &(oa__retrieval_call){&reranking, OA__LAYER(reranker), word, .cancel = cancel}, err);
}
