/* Prints spans as a tree with bars, times, tokens and cost, for `oa trace` and `oa run --trace`. It
 * assumes the order that oa_trace_load() gives. */
#include "terminal/waterfall.h"

#include "terminal/terminal.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    MAX_NAME_WIDTH = 48,
    BAR_WIDTH = 24
};

typedef struct printer {
    FILE *stream;
    size_t name_width;
    const oa_value *root;
    bool continues[OA_TRACE_MAX_DEPTH]; /* whether the ancestor at each depth has a later sibling */
} printer;

static double number_at(const oa_value *row, const char *key) {
    return oa_value_float(oa_value_get(row, key));
}

static size_t depth_of(const oa_value *row) {
    return (size_t)oa_value_int(oa_value_get(row, "depth"));
}

/* The tree shows what the other kinds are. NULL for those. */
static const char *kind_to_show(const oa_value *row) {
    static const char *const shown[] = {"invocation", "llm", "embedding", "rerank", "tool"};
    const char *kind = cli_text_at(row, "kind");
    for (size_t i = 0; kind && i < CLI_COUNT(shown); i++)
        if (!strcmp(kind, shown[i]))
            return kind;
    return NULL;
}

static size_t width_before_label(const oa_value *row) {
    return 2 * depth_of(row) + (kind_to_show(row) ? strlen(kind_to_show(row)) + 1 : 0);
}

static size_t widest_name(const oa_value *rows) {
    size_t widest = 0;
    for (size_t i = 0; i < oa_value_count(rows); i++) {
        const oa_value *row = oa_value_at(rows, i);
        size_t width = width_before_label(row) + oa_value_count(oa_value_get(row, "label"));
        widest = width > widest ? width : widest;
    }
    return widest < MAX_NAME_WIDTH ? widest : MAX_NAME_WIDTH;
}

static void print_name(printer *out, const oa_value *row) {
    size_t depth = depth_of(row);
    out->continues[depth] = !oa_value_bool(oa_value_get(row, "last"));
    for (size_t level = 1; level < depth; level++)
        fputs(out->continues[level] ? "│ " : "  ", out->stream);
    if (depth > 0)
        fputs(out->continues[depth] ? "├ " : "└ ", out->stream);
    if (kind_to_show(row))
        fprintf(out->stream, "%s ", kind_to_show(row));
    size_t used = width_before_label(row);
    cli_put_padded(cli_text_at(row, "label"), used < out->name_width ? out->name_width - used : 0,
                   out->stream);
}

static void print_time(const printer *out, const oa_value *row) {
    double cell_ms = fmax(number_at(out->root, "ms"), 1e-6) / BAR_WIDTH;
    double ms = number_at(row, "ms");
    double from = fmin(round(number_at(row, "start_ms") / cell_ms), BAR_WIDTH - 1);
    double to = fmax(round((number_at(row, "start_ms") + ms) / cell_ms), from + 1);
    fputs("  ", out->stream);
    for (int cell = 0; cell < BAR_WIDTH; cell++)
        fputs(cell >= from && cell < to ? "█" : "·", out->stream);
    if (ms < 1000)
        fprintf(out->stream, " %6.1f ms", ms);
    else
        fprintf(out->stream, " %7.2f s", ms / 1000);
}

static void print_notes(const oa_value *row, FILE *stream) {
    int64_t input = oa_value_int(oa_value_get(row, "input_tokens"));
    int64_t output = oa_value_int(oa_value_get(row, "output_tokens"));
    if (input || output)
        fprintf(stream, "  %" PRId64 " in, %" PRId64 " out", input, output);
    if (number_at(row, "cost") > 0)
        fprintf(stream, "  cost %.6f", number_at(row, "cost"));
    const oa_value *notes = oa_value_get(row, "notes");
    for (size_t i = 0; i < oa_value_count(notes); i++) {
        fputs("  ", stream);
        cli_put_safe(oa_value_string(oa_value_at(notes, i)), stream);
    }
    if (cli_text_at(row, "error")) {
        fputs("  ERROR ", stream);
        cli_put_safe(cli_text_at(row, "error"), stream);
    }
}

void cli_print_waterfall(const oa_value *rows, FILE *stream) {
    printer out = {stream, widest_name(rows)};
    for (size_t i = 0; i < oa_value_count(rows); i++) {
        const oa_value *row = oa_value_at(rows, i);
        if (depth_of(row) == 0) {
            out.root = row;
            fputs(i > 0 ? "\n" : "", stream);
        }
        print_name(&out, row);
        print_time(&out, row);
        print_notes(row, stream);
        fputc('\n', stream);
        if (depth_of(oa_value_at(rows, i + 1)) == 0 && cli_text_at(out.root, "warning"))
            fprintf(stream, "%s\n", cli_text_at(out.root, "warning"));
    }
}
