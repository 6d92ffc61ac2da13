/* Arranges a run's stored spans as a tree, and sums tokens, cost and time up it. `oa trace` and
 * hosts call it. It assumes little of what span_log.c stored: after a crash, a span may lack its
 * end or its parent. */
#include "base/clock.h"
#include "base/memory.h"
#include "telemetry/span_log.h"

#include <openarmature/trace.h>

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

enum {
    MAX_TEXT_BYTES = 256
};

typedef struct tree_span {
    const oa_value *id, *span;
    struct tree_span *first_child, *next_sibling;
    int64_t start_ns;
    int64_t latest_ns, input_tokens, output_tokens; /* these and the cost include descendants' */
    double cost;
} tree_span;

static const oa_value *attribute(const tree_span *at, const char *key) {
    return oa_value_get(oa_value_get(at->span, "attributes"), key);
}

static bool has_ended(const tree_span *at) {
    return oa_value_get(at->span, "end_ns") != NULL;
}

static tree_span tree_span_of(const oa_value *id, const oa_value *span) {
    tree_span made = {id, span, .start_ns = oa_value_int(oa_value_get(span, "start_ns"))};
    made.latest_ns = has_ended(&made) ? oa_value_int(oa_value_get(span, "end_ns")) : made.start_ns;
    made.input_tokens = oa_value_int(attribute(&made, "gen_ai.usage.input_tokens"));
    made.output_tokens = oa_value_int(attribute(&made, "gen_ai.usage.output_tokens"));
    made.cost = oa_value_float(attribute(&made, "openarmature.cost"));
    return made;
}

static int by_start(const void *left, const void *right) {
    int64_t first = ((const tree_span *)left)->start_ns;
    int64_t second = ((const tree_span *)right)->start_ns;
    return (first > second) - (first < second);
}

/* The spans are in order of their start, and so are the children that each gets. */
static oa_status link_children(tree_span *tree, size_t count, tree_span *top, oa_error **err) {
    OA_AUTO(oa_value) indexes = NULL;
    for (size_t i = 0; i < count; i++)
        OA_TRY(oa_value_set_take(&indexes, oa_value_string(tree[i].id),
                                 OA_TEMP(oa_value_new_int((int64_t)i)), err));
    for (size_t i = count; i-- > 0;) {
        const char *id = oa_value_string(oa_value_get(tree[i].span, "parent"));
        const oa_value *index = id ? oa_value_get(indexes, id) : NULL;
        tree_span *parent = index ? &tree[oa_value_int(index)] : top;
        tree[i].next_sibling = parent->first_child;
        parent->first_child = &tree[i];
    }
    return OA_OK;
}

static void sum_descendants(tree_span *at, size_t depth) {
    for (tree_span *child = at->first_child; child && depth < OA_TRACE_MAX_DEPTH;
         child = child->next_sibling) {
        sum_descendants(child, depth + 1);
        at->input_tokens += child->input_tokens;
        at->output_tokens += child->output_tokens;
        at->cost += child->cost;
        if (child->latest_ns > at->latest_ns)
            at->latest_ns = child->latest_ns;
    }
}

static oa_value *label_of(const tree_span *at) {
    const char *name = oa_value_string(oa_value_get(at->span, "name"));
    const oa_value *index = oa_value_get(at->span, "index");
    char label[MAX_TEXT_BYTES];
    (void)snprintf(label, sizeof label, "%.200s[%" PRId64 "]", name ? name : "",
                   oa_value_int(index));
    return oa_value_new_string(index || !name ? label : name);
}

static oa_value *notes_of(const tree_span *at) {
    int64_t retries = oa_value_int(attribute(at, "openarmature.llm.attempt_index")) +
                      oa_value_int(attribute(at, "openarmature.node.attempt_index"));
    const char *trace_id = oa_value_string(oa_value_get(at->span, "trace_id"));
    char attempt[MAX_TEXT_BYTES];
    char detached[MAX_TEXT_BYTES];
    (void)snprintf(attempt, sizeof attempt, "attempt %" PRId64, retries + 1);
    (void)snprintf(detached, sizeof detached, "detached trace %s", trace_id ? trace_id : "");
    return oa_value_pack("[s?, v?, s?, s?, v?, s?]", retries > 0 ? attempt : NULL,
                         attribute(at, "openarmature.reused_from"),
                         attribute(at, "openarmature.llm.batched") ? "batched" : NULL,
                         trace_id && oa_value_get(at->span, "parent") ? detached : NULL,
                         attribute(at, "openarmature.outcome"),
                         has_ended(at) ? NULL : "unfinished");
}

static oa_status describe_root(const tree_span *root, oa_value **row, oa_error **err) {
    char text[MAX_TEXT_BYTES];
    time_t seconds = root->start_ns / (int64_t)OA__NS_PER_S;
    struct tm parts;
    if (gmtime_r(&seconds, &parts) && strftime(text, sizeof text, "%FT%TZ", &parts))
        OA_TRY(oa_value_set_take(row, "started", OA_TEMP(oa_value_new_string(text)), err));
    int64_t left_out = oa_value_int(oa_value_get(root->span, "left_out"));
    if (left_out == 0)
        return OA_OK;
    (void)snprintf(text, sizeof text,
                   "... and %s%" PRId64 " more span%s, which these figures leave out: only the "
                   "first %d are kept, and later failures",
                   has_ended(root) ? "" : "at least ", left_out, left_out == 1 ? "" : "s",
                   OA__MAX_LOGGED_SPANS);
    return oa_value_set_take(row, "warning", OA_TEMP(oa_value_new_string(text)), err);
}

static oa_status add_rows(const tree_span *at, const tree_span *root, int depth, oa_value **rows,
                          oa_error **err) {
    int64_t end_ns = has_ended(at) ? at->latest_ns : root->latest_ns;
    OA_AUTO(oa_value) row = oa_value_pack(
        "{s:v, s:i, s:b, s:v, s:t, s:v?, s:f, s:f, s:I, s:I, s:f, s:t, s:v?, s:v?}", "id", at->id,
        "depth", depth, "last", !at->next_sibling, "kind", oa_value_get(at->span, "kind"), "label",
        label_of(at), "trace_id", oa_value_get(at->span, "trace_id"), "start_ms",
        (double)(at->start_ns - root->start_ns) / 1e6, "ms", (double)(end_ns - at->start_ns) / 1e6,
        "input_tokens", at->input_tokens, "output_tokens", at->output_tokens, "cost", at->cost,
        "notes", notes_of(at), "error", oa_value_get(at->span, "error"), "attributes",
        oa_value_get(at->span, "attributes"));
    OA_TRY(oa__made(row, err));
    if (at == root)
        OA_TRY(describe_root(root, &row, err));
    OA_TRY(oa_value_append(rows, row, err));
    for (const tree_span *child = at->first_child; child && depth + 1 < OA_TRACE_MAX_DEPTH;
         child = child->next_sibling)
        OA_TRY(add_rows(child, root, depth + 1, rows, err));
    return OA_OK;
}

static oa_status arrange(const oa_value *spans, tree_span *tree, oa_value **out, oa_error **err) {
    size_t count = oa_value_count(spans);
    for (size_t i = 0; i < count; i++)
        tree[i] = tree_span_of(oa_value_key_at(spans, i), oa_value_at(spans, i));
    qsort(tree, count, sizeof *tree, by_start);
    tree_span top = {0};
    OA_TRY(link_children(tree, count, &top, err));
    sum_descendants(&top, 0);
    OA_AUTO(oa_value) rows = oa_value_new_list();
    OA_TRY(oa__made(rows, err));
    for (const tree_span *root = top.first_child; root; root = root->next_sibling)
        OA_TRY(add_rows(root, root, 0, &rows, err));
    *out = OA_MOVE(rows);
    return OA_OK;
}

oa_status oa_trace_load(oa_store *store, const char *run_id, oa_value **out, oa_error **err) {
    *out = NULL;
    if (!store || !run_id)
        return oa_fail(err, OA_ERR_INVALID, "a trace needs a store and a run's id");
    OA_AUTO(oa_value) spans = NULL;
    OA_TRY(oa__span_log_read(store, run_id, &spans, err));
    OA__AUTO(tree_span) tree = oa__calloc(oa_value_count(spans), sizeof *tree);
    OA_TRY(oa__made(tree, err));
    return arrange(spans, tree, out, err);
}
