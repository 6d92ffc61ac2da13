#include "span_tree.h"

#include "span_log.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    MAX_TEXT_BYTES = 256
};

typedef struct branch {
    const oa_value *id, *span;
    struct branch *first_child, *next_sibling;
    int64_t start_ns;
    int64_t latest_ns, input_tokens, output_tokens; /* these and the cost include descendants' */
    double cost;
} branch;

static const oa_value *attribute(const branch *at, const char *key) {
    return oa_value_get(oa_value_get(at->span, "attributes"), key);
}

static bool has_ended(const branch *at) {
    return oa_value_get(at->span, "end_ns") != NULL;
}

static branch branch_of(const oa_value *id, const oa_value *span) {
    branch made = {id, span, .start_ns = oa_value_int(oa_value_get(span, "start_ns"))};
    made.latest_ns = has_ended(&made) ? oa_value_int(oa_value_get(span, "end_ns")) : made.start_ns;
    made.input_tokens = oa_value_int(attribute(&made, "gen_ai.usage.input_tokens"));
    made.output_tokens = oa_value_int(attribute(&made, "gen_ai.usage.output_tokens"));
    made.cost = oa_value_float(attribute(&made, "openarmature.cost"));
    return made;
}

static int by_start(const void *left, const void *right) {
    int64_t first = ((const branch *)left)->start_ns;
    int64_t second = ((const branch *)right)->start_ns;
    return (first > second) - (first < second);
}

/* `branches` are in order of their start, and so are the children that each gets. */
static oa_status link_branches(branch *branches, size_t count, branch *top, oa_error **err) {
    OA_AUTO(oa_value) indexes = NULL;
    for (size_t i = 0; i < count; i++)
        OA_TRY(oa_value_set_take(&indexes, oa_value_string(branches[i].id),
                                 OA_TEMP(oa_value_new_int((int64_t)i)), err));
    for (size_t i = count; i-- > 0;) {
        const char *id = cli_text_at(branches[i].span, "parent");
        const oa_value *index = id ? oa_value_get(indexes, id) : NULL;
        branch *parent = index ? &branches[oa_value_int(index)] : top;
        branches[i].next_sibling = parent->first_child;
        parent->first_child = &branches[i];
    }
    return OA_OK;
}

static void sum_descendants(branch *at, size_t depth) {
    for (branch *child = at->first_child; child && depth < CLI_MAX_TREE_DEPTH;
         child = child->next_sibling) {
        sum_descendants(child, depth + 1);
        at->input_tokens += child->input_tokens;
        at->output_tokens += child->output_tokens;
        at->cost += child->cost;
        if (child->latest_ns > at->latest_ns)
            at->latest_ns = child->latest_ns;
    }
}

static oa_value *label_of(const branch *at) {
    const char *name = cli_text_at(at->span, "name");
    const oa_value *index = oa_value_get(at->span, "index");
    char label[MAX_TEXT_BYTES];
    (void)snprintf(label, sizeof label, "%.200s[%" PRId64 "]", name ? name : "",
                   oa_value_int(index));
    return oa_value_new_string(index || !name ? label : name);
}

static oa_value *notes_of(const branch *at) {
    int64_t retries = oa_value_int(attribute(at, "openarmature.llm.attempt_index")) +
                      oa_value_int(attribute(at, "openarmature.node.attempt_index"));
    const char *trace_id = cli_text_at(at->span, "trace_id");
    char attempt[MAX_TEXT_BYTES];
    char detached[MAX_TEXT_BYTES];
    (void)snprintf(attempt, sizeof attempt, "attempt %" PRId64, retries + 1);
    (void)snprintf(detached, sizeof detached, "detached trace %s", trace_id ? trace_id : "");
    return oa_value_pack("[s?, s?, v?, s?]", retries > 0 ? attempt : NULL,
                         trace_id && oa_value_get(at->span, "parent") ? detached : NULL,
                         attribute(at, "openarmature.outcome"),
                         has_ended(at) ? NULL : "unfinished");
}

static oa_status describe_root(const branch *root, oa_value **row, oa_error **err) {
    char text[MAX_TEXT_BYTES];
    time_t seconds = root->start_ns / 1000000000;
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
                   CLI_MAX_LOGGED_SPANS);
    return oa_value_set_take(row, "warning", OA_TEMP(oa_value_new_string(text)), err);
}

static oa_status add_rows(const branch *at, const branch *root, int depth, oa_value **rows,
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
    OA_TRY(cli_made(row, err));
    if (at == root)
        OA_TRY(describe_root(root, &row, err));
    OA_TRY(oa_value_append(rows, row, err));
    for (const branch *child = at->first_child; child && depth + 1 < CLI_MAX_TREE_DEPTH;
         child = child->next_sibling)
        OA_TRY(add_rows(child, root, depth + 1, rows, err));
    return OA_OK;
}

static oa_status arrange(const oa_value *spans, branch *branches, oa_value **out, oa_error **err) {
    size_t count = oa_value_count(spans);
    for (size_t i = 0; i < count; i++)
        branches[i] = branch_of(oa_value_key_at(spans, i), oa_value_at(spans, i));
    qsort(branches, count, sizeof *branches, by_start);
    branch top = {0};
    OA_TRY(link_branches(branches, count, &top, err));
    sum_descendants(&top, 0);
    OA_AUTO(oa_value) rows = oa_value_new_list();
    for (const branch *root = top.first_child; root; root = root->next_sibling)
        OA_TRY(add_rows(root, root, 0, &rows, err));
    *out = OA_MOVE(rows);
    return OA_OK;
}

oa_status cli_read_span_tree(oa_store *store, const char *run_id, oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) spans = NULL;
    OA_TRY(cli_span_log_read(store, run_id, &spans, err));
    branch *branches = calloc(oa_value_count(spans) + 1, sizeof *branches);
    OA_TRY(cli_made(branches, err));
    oa_status status = arrange(spans, branches, out, err);
    free(branches);
    return status;
}
