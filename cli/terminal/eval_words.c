/* Prints values, lists of ids and runs' outcomes briefly, for the reports of evaluations. It is for
 * the eye only: `--json` has everything whole. */
#include "terminal/eval_words.h"

#include "terminal/batch_progress.h"
#include "terminal/terminal.h"

enum {
    BRIEF_BYTES = 200,
    CONTEXT_BYTES = 40, /* that are shown before the first difference */
    MAX_LISTED = 10
};

static size_t character_start(const char *text, size_t offset) {
    while (offset > 0 && (text[offset] & 0xC0) == 0x80)
        offset--;
    return offset;
}

/* NULL if memory ran out, and then nothing is shown. */
static oa_value *as_text(const oa_value *value) {
    oa_value *text = NULL;
    if (oa_value_string(value) && oa_value_count(value) > 0)
        return oa_value_ref(value);
    return oa_value_to_json(value, 0, &text, NULL) == OA_OK ? text : NULL;
}

static void put_from(const oa_value *text, size_t start) {
    const char *bytes = oa_value_string(text);
    size_t length = oa_value_count(text);
    if (!bytes)
        return;
    start = character_start(bytes, start);
    size_t end =
        length - start > BRIEF_BYTES ? character_start(bytes, start + BRIEF_BYTES) : length;
    fputs(start > 0 ? "..." : "", stdout);
    cli_put_safe_bytes(bytes + start, end - start, stdout);
    fputs(end < length ? "..." : "", stdout);
}

void cli_put_brief(const char *before, const oa_value *value) {
    OA_AUTO(oa_value) text = as_text(value);
    fputs(before, stdout);
    put_from(text, 0);
}

void cli_put_some(const oa_value *list) {
    size_t count = oa_value_count(list);
    for (size_t i = 0; i < count && i < MAX_LISTED; i++)
        cli_put_brief(i ? ", " : "", oa_value_at(list, i));
    if (count > MAX_LISTED)
        printf(" and %zu more", count - MAX_LISTED);
}

/* Two long texts that begin alike would otherwise look the same. */
static void put_field(const oa_value *value, const oa_value *other) {
    OA_AUTO(oa_value) text = NULL;
    OA_AUTO(oa_value) other_text = NULL;
    if (oa_value_to_json(value, 0, &text, NULL) || oa_value_to_json(other, 0, &other_text, NULL))
        return;
    const char *left = oa_value_string(text);
    const char *right = oa_value_string(other_text);
    size_t same = 0;
    while (other && left[same] && left[same] == right[same])
        same++;
    put_from(text, same + CONTEXT_BYTES > BRIEF_BYTES ? same - CONTEXT_BYTES : 0);
}

static void put_output(const oa_value *output, const oa_value *other) {
    other = oa_value_equal(output, other) ? NULL : other;
    const char *separator = "";
    for (size_t i = 0; oa_value_key_at(output, i); i++) {
        const oa_value *theirs = oa_value_find(other, oa_value_key_at(output, i));
        if (oa_value_equal(oa_value_at(output, i), theirs))
            continue;
        cli_put_brief(separator, oa_value_key_at(output, i));
        fputs(" = ", stdout);
        put_field(oa_value_at(output, i), theirs);
        separator = ", ";
    }
}

void cli_print_outcome(const char *before, const oa_value *result, const oa_value *other) {
    const oa_value *error = oa_value_get(result, "error");
    const oa_value *signal = oa_value_get(result, "signal");
    const oa_value *about = oa_value_get(signal, "metadata");
    fputs(before, stdout);
    if (error) {
        cli_put_brief("failed: ", oa_value_get(error, "message"));
    } else if (oa_value_get(about, "tool")) {
        cli_put_brief("waits for approval to call ", oa_value_get(about, "tool"));
        cli_put_brief(" ", oa_value_get(about, "arguments"));
    } else if (signal) {
        cli_put_brief("waits for ", oa_value_get(signal, "signal_id"));
    } else {
        put_output(oa_value_get(result, "output"), other);
    }
    putchar('\n');
}

void cli_table_add_estimate(cli_table *table, const oa_value *check) {
    if (check)
        cli_table_add(table, "%.3f (%.2f to %.2f)", cli_number_at(check, "mean"),
                      cli_number_at(check, "low"), cli_number_at(check, "high"));
    else
        cli_table_add(table, "-");
}

void cli_table_add_cost(cli_table *table, const oa_value *usage) {
    double cost = cli_number_at(usage, "cost");
    if (oa_value_kind(oa_value_get(usage, "cost")) == OA_KIND_NULL)
        cli_table_add(table, "-");
    else
        cli_table_add(table, "%.*f", cli_money_digits(cost), cost);
}

void cli_print_score(const char *before, const oa_value *check, const oa_value *entry) {
    cli_put_brief(before, check);
    if (oa_value_get(entry, "error")) {
        fputs(" has an error: ", stdout);
        cli_put_safe(cli_text_at(entry, "error"), stdout);
    } else {
        printf(" scores %.3g", cli_number_at(entry, "score"));
    }
    if (oa_value_get(entry, "expected")) {
        cli_put_brief(": expected ", oa_value_get(entry, "expected"));
        cli_put_brief(", got ", oa_value_get(entry, "actual"));
    }
    if (oa_value_get(entry, "reason"))
        cli_put_brief(": ", oa_value_get(entry, "reason"));
    putchar('\n');
}
