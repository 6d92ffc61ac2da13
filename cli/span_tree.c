#include "span_tree.h"

#include "terminal.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    NAME_WIDTH = 40,
    BAR_WIDTH = 20,
    MAX_DEPTH = 512,
    MAX_LABEL_BYTES = 256
};

typedef struct branch {
    const oa_value *span;
    int64_t start_ns, end_ns;
    struct branch *first_child, *next_sibling;
    int64_t input_tokens, output_tokens; /* these three include its descendants' once summed */
    double cost;
} branch;

typedef struct printer {
    FILE *stream;
    const branch *root;
    bool continues[MAX_DEPTH]; /* whether the ancestor at each depth has a later sibling */
} printer;

static const oa_value *attribute(const branch *at, const char *key) {
    return oa_value_get(oa_value_get(at->span, "attributes"), key);
}

static branch branch_of(const oa_value *span) {
    branch made = {span, oa_value_int(oa_value_get(span, "start_time_ns")),
                   oa_value_int(oa_value_get(span, "end_time_ns"))};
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
    for (size_t i = 0; i < count; i++) {
        const char *id = cli_text_at(branches[i].span, "span_id");
        OA_TRY(
            oa_value_set_take(&indexes, id ? id : "", OA_TEMP(oa_value_new_int((int64_t)i)), err));
    }
    for (size_t i = count; i-- > 0;) {
        const char *id = cli_text_at(branches[i].span, "parent_span_id");
        const oa_value *index = id ? oa_value_get(indexes, id) : NULL;
        branch *parent = index ? &branches[oa_value_int(index)] : top;
        branches[i].next_sibling = parent->first_child;
        parent->first_child = &branches[i];
    }
    return OA_OK;
}

static void sum_usage(branch *at, size_t depth) {
    for (branch *child = at->first_child; child && depth < MAX_DEPTH; child = child->next_sibling) {
        sum_usage(child, depth + 1);
        at->input_tokens += child->input_tokens;
        at->output_tokens += child->output_tokens;
        at->cost += child->cost;
    }
}

/* Calls and invocations share their span names, so these are shown with what tells them apart. */
static void write_label(const branch *at, char label[MAX_LABEL_BYTES]) {
    static const char *const details[] = {"openarmature.tool.name", "gen_ai.request.model",
                                          "openarmature.graph.name"};
    const char *name = cli_text_at(at->span, "name");
    const char *detail = NULL;
    for (size_t i = 0; !detail && i < CLI_COUNT(details); i++)
        detail = oa_value_string(attribute(at, details[i]));
    if (detail && name && !strncmp(name, "openarmature.", strlen("openarmature.")))
        name += strlen("openarmature.");
    char index[32] = "";
    if (attribute(at, "openarmature.fan_out.parent_node_name"))
        (void)snprintf(index, sizeof index, "[%" PRId64 "]",
                       oa_value_int(attribute(at, "openarmature.node.fan_out_index")));
    (void)snprintf(label, MAX_LABEL_BYTES, "%s%s%s%s", name ? name : "", index, detail ? " " : "",
                   detail ? detail : "");
}

static void print_time(const printer *out, const branch *at) {
    double whole_ns = fmax((double)out->root->end_ns - (double)out->root->start_ns, 1);
    double from = ((double)at->start_ns - (double)out->root->start_ns) / whole_ns * BAR_WIDTH;
    double ms = ((double)at->end_ns - (double)at->start_ns) / 1e6;
    double to = from + ms * 1e6 / whole_ns * BAR_WIDTH;
    from = fmin(floor(from), BAR_WIDTH - 1);
    fputc(' ', out->stream);
    for (int cell = 0; cell < BAR_WIDTH; cell++)
        fputs(cell >= from && cell < fmax(to, from + 1) ? "█" : "·", out->stream);
    if (ms < 1000)
        fprintf(out->stream, " %6.1f ms", ms);
    else
        fprintf(out->stream, " %6.2f s ", ms / 1000);
}

static void print_notes(FILE *stream, const branch *at) {
    int64_t attempt = oa_value_int(attribute(at, "openarmature.llm.attempt_index")) +
                      oa_value_int(attribute(at, "openarmature.node.attempt_index"));
    if (at->input_tokens || at->output_tokens)
        fprintf(stream, "  %" PRId64 " in, %" PRId64 " out", at->input_tokens, at->output_tokens);
    if (at->cost > 0)
        fprintf(stream, "  cost %.6f", at->cost);
    if (attempt > 0)
        fprintf(stream, "  attempt %" PRId64, attempt + 1);
    const char *status = cli_text_at(at->span, "status");
    if (status && !strcmp(status, "ERROR")) {
        const char *category = cli_text_at(at->span, "status_message");
        fputs("  ERROR ", stream);
        cli_put_safe(category ? category : oa_value_string(attribute(at, "error.type")), stream);
    }
}

static void print_branch(printer *out, const branch *at, size_t depth) {
    char label[MAX_LABEL_BYTES];
    write_label(at, label);
    out->continues[depth] = at->next_sibling != NULL;
    for (size_t level = 1; level < depth; level++)
        fputs(out->continues[level] ? "│ " : "  ", out->stream);
    if (depth > 0)
        fputs(at->next_sibling ? "├ " : "└ ", out->stream);
    cli_put_padded(label, 2 * depth < NAME_WIDTH ? NAME_WIDTH - 2 * depth : 0, out->stream);
    print_time(out, at);
    print_notes(out->stream, at);
    fputc('\n', out->stream);
    for (const branch *child = at->first_child; child && depth + 1 < MAX_DEPTH;
         child = child->next_sibling)
        print_branch(out, child, depth + 1);
}

oa_status cli_print_span_tree(const oa_value *spans, FILE *stream, oa_error **err) {
    size_t count = oa_value_count(spans);
    branch *branches = calloc(count + 1, sizeof *branches);
    OA_TRY(cli_made(branches, err));
    for (size_t i = 0; i < count; i++)
        branches[i] = branch_of(oa_value_at(spans, i));
    qsort(branches, count, sizeof *branches, by_start);
    branch top = {0};
    oa_status status = link_branches(branches, count, &top, err);
    sum_usage(&top, 0);
    for (const branch *root = top.first_child; root; root = root->next_sibling)
        print_branch(&(printer){stream, root}, root, 0);
    free(branches);
    return status;
}
