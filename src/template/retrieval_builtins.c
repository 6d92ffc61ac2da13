/* The two filters that Jinja lacks: `chunks` splits text, and `nearest` ranks vectors. builtin.c
 * calls them, with their subject and arguments prepared. */
#include "template/builtin.h"

#include "base/memory.h"
#include "document/files.h"

#include <math.h>
#include <stdlib.h>

enum {
    NUMBERS_PER_STEP = 64
};

static oa_status chunk_text(oa__rendering *r, oa__substring text, size_t size, size_t stride,
                            oa_value **out) {
    for (size_t start = 0, end = 0; end < text.length;) {
        end = oa__substring_skip(text, start, size);
        OA_TRY(oa__jinja_append_text(r, out, (oa__substring){text.bytes + start, end - start}));
        start = oa__substring_skip(text, start, stride);
    }
    return OA_OK;
}

static oa_status chunk_list(oa__rendering *r, const oa_value *list, size_t size, size_t stride,
                            oa_value **out) {
    for (size_t start = 0, end = 0; end < oa_value_count(list); start += stride) {
        end = start + size;
        OA_AUTO(oa_value) chunk = oa_value_ref(list);
        OA_TRY(oa_value_slice(&chunk, start, end, r->err));
        OA_TRY(oa__jinja_spend_on(r, chunk));
        OA_TRY(oa_value_append(out, chunk, r->err));
    }
    return OA_OK;
}

static oa_status chunks(const oa__builtin_call *call, const oa_value *subject, oa_value **out) {
    int64_t size = oa__builtin_int(call, 0, 0);
    int64_t overlap = oa__builtin_int(call, 1, 0);
    if (overlap < 0 || overlap >= size)
        return oa__jinja_fail(call->r, "`chunks` needs an overlap from 0 to just below its size");
    size_t stride = (size_t)(size - overlap);
    if (oa__is_file(subject))
        return oa__jinja_chunk_file(call->r, subject, (size_t)size, (size_t)overlap,
                                    oa__builtin_flag(call, 2), out);
    *out = oa_value_new_list();
    if (oa_value_kind(subject) == OA_KIND_STRING)
        return chunk_text(call->r, oa__substring_of(subject), (size_t)size, stride, out);
    if (oa_value_kind(subject) == OA_KIND_LIST)
        return chunk_list(call->r, subject, (size_t)size, stride, out);
    return oa__jinja_fail(call->r, "`chunks` cannot take %s", oa__jinja_type(subject));
}

typedef struct candidate {
    double score;
    size_t index;
} candidate;

static int best_first(const void *left, const void *right) {
    const candidate *a = left;
    const candidate *b = right;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

/* Cosine similarity, less the query's own length, which changes no ranking. */
static oa_status score(oa__rendering *r, const oa_value *query, const oa_value *vector,
                       candidate *out) {
    size_t count = oa_value_count(query);
    if (oa_value_kind(vector) != OA_KIND_LIST || oa_value_count(vector) != count)
        return oa__jinja_fail(r, "item %zu is not a vector of %zu numbers, as the query is",
                              out->index, count);
    double product = 0;
    double square = 0;
    for (size_t i = 0; i < count; i++) {
        const oa_value *wanted = oa_value_at(query, i);
        const oa_value *number = oa_value_at(vector, i);
        if (!oa__jinja_is_number(wanted) || !oa__jinja_is_number(number))
            return oa__jinja_fail(r, "the query or item %zu holds more than numbers", out->index);
        product += oa_value_float(wanted) * oa_value_float(number);
        square += oa_value_float(number) * oa_value_float(number);
    }
    double similarity = square > 0 ? product / sqrt(square) : 0;
    out->score = isfinite(similarity) ? similarity : 0;
    return oa__jinja_spend(r, count / NUMBERS_PER_STEP);
}

static oa_status nearest(const oa__builtin_call *call, const oa_value *subject, oa_value **out) {
    oa__rendering *r = call->r;
    size_t count = oa_value_count(subject);
    int64_t wanted = oa__builtin_int(call, 1, 0);
    const oa_value *items = oa__builtin_argument(call, 2);
    if (wanted < 0)
        return oa__jinja_fail(r, "`nearest` takes a `k` of 0 or more");
    if (items && oa_value_count(items) != count)
        return oa__jinja_fail(r, "`nearest` has %zu vectors but %zu items", count,
                              oa_value_count(items));
    const oa_value *query = call->arguments[0];
    if (oa_value_count(query) == 1 && oa_value_kind(oa_value_at(query, 0)) == OA_KIND_LIST)
        query = oa_value_at(query, 0); /* as embedding one text gives it */
    OA__AUTO(candidate) ranked = oa__calloc(count, sizeof *ranked);
    OA_TRY(oa__made(ranked, r->err));
    for (size_t i = 0; i < count; i++) {
        ranked[i].index = i;
        OA_TRY(score(r, query, oa_value_at(subject, i), &ranked[i]));
    }
    qsort(ranked, count, sizeof *ranked, best_first);
    *out = oa_value_new_list();
    for (size_t i = 0; i < count && i < (size_t)wanted; i++) {
        oa_value *found = items ? oa_value_ref(oa_value_at(items, ranked[i].index))
                                : oa_value_new_int((int64_t)ranked[i].index);
        OA_TRY(oa_value_append_take(out, &found, r->err));
    }
    return OA_OK;
}

const oa__builtin oa__jinja_retrieval_builtins[] = {
    {"chunks",
     OA__BUILTIN_FILTER,
     OA__SUBJECT_ANY,
     chunks,
     "Iia",
     {"size", "overlap", "skip_scans"}},
    {"nearest",
     OA__BUILTIN_FILTER,
     OA__SUBJECT_ITEMS,
     nearest,
     "LIl",
     {"query_vector", "k", "items"}},
    {0},
};
