/* Prints a comparison of two evaluations: how they differ in cases and checks, each check's verdict
 * in words, and the cases that moved, with both outputs. `oa diff` and `oa eval --against` call it.
 */
#include "terminal/eval_diff.h"

#include "terminal/eval_words.h"

#include <inttypes.h>
#include <string.h>

enum {
    MAX_SHOWN_CASES = 10
};

static void print_mismatch(const oa_value *diff, const char *what, const char *heading) {
    static const char *const sides[][2] = {{"only_before", "before"}, {"only_after", "after"}};
    const oa_value *mismatch = oa_value_get(oa_value_get(diff, "mismatch"), what);
    for (size_t i = 0; i < CLI_COUNT(sides); i++) {
        if (oa_value_count(oa_value_get(mismatch, sides[i][0])) == 0)
            continue;
        printf("The %s differ. ", what);
        cli_put_brief("Left out, as only in ", oa_value_get(diff, sides[i][1]));
        fputs(": ", stdout);
        cli_put_some(oa_value_get(mismatch, sides[i][0]));
        putchar('\n');
    }
    if (oa_value_count(oa_value_get(mismatch, "edited")) == 0)
        return;
    printf("%s that were edited between the two, and are compared all the same: ", heading);
    cli_put_some(oa_value_get(mismatch, "edited"));
    putchar('\n');
}

static const char *verdict_in_words(const oa_value *check) {
    static const char *const words[][2] = {{"better", "better, by more than chance"},
                                           {"worse", "WORSE, by more than chance"},
                                           {"unclear", "no clear difference: it may be chance"},
                                           {"same", "the same in every case"}};
    for (size_t i = 0; i < CLI_COUNT(words); i++)
        if (!strcmp(cli_text_at(check, "verdict"), words[i][0]))
            return words[i][1];
    return "too few cases changed to tell; it takes 6";
}

static oa_status print_verdicts(const oa_value *checks, oa_error **err) {
    static const char *const headings[] = {"CHECK", "BEFORE", "AFTER",  "BETTER",
                                           "WORSE", "P",      "VERDICT"};
    CLI_TABLE(table);
    for (size_t i = 0; i < CLI_COUNT(headings); i++)
        cli_table_add(&table, "%s", headings[i]);
    cli_table_end_row(&table);
    for (size_t i = 0; i < oa_value_count(checks); i++) {
        const oa_value *check = oa_value_at(checks, i);
        bool has_cases = cli_int_at(check, "cases") > 0;
        cli_table_add(&table, "%s", oa_value_string(oa_value_key_at(checks, i)));
        cli_table_add(&table, has_cases ? "%.3f" : "-", cli_number_at(check, "before"));
        cli_table_add(&table, has_cases ? "%.3f" : "-", cli_number_at(check, "after"));
        cli_table_add(&table, "%zu", oa_value_count(oa_value_get(check, "better")));
        cli_table_add(&table, "%zu", oa_value_count(oa_value_get(check, "worse")));
        cli_table_add(&table, "%.2g", cli_number_at(check, "adjusted_p"));
        cli_table_add(&table, "%s", has_cases ? verdict_in_words(check) : "no case to compare");
        cli_table_end_row(&table);
    }
    putchar('\n');
    return cli_table_print(&table, "", err);
}

/* An id may be a number, and a key is its text. */
static const oa_value *outputs_of(const oa_value *diff, const oa_value *id) {
    OA_AUTO(oa_value) key = oa_value_string(id) ? oa_value_ref(id) : NULL;
    if (!key && oa_value_to_json(id, 0, &key, NULL) != OA_OK)
        return NULL;
    return oa_value_find(oa_value_get(diff, "outputs"), key);
}

/* `check` may be NULL. */
static void print_cases(const oa_value *diff, const oa_value *ids, const oa_value *check) {
    size_t count = oa_value_count(ids);
    for (size_t i = 0; i < count && i < MAX_SHOWN_CASES; i++) {
        const oa_value *both = outputs_of(diff, oa_value_at(ids, i));
        const oa_value *before = oa_value_get(both, "before");
        const oa_value *after = oa_value_get(both, "after");
        const oa_value *entry = check ? oa_value_find(oa_value_get(after, "checks"), check) : NULL;
        cli_put_brief("  ", oa_value_at(ids, i));
        cli_put_brief("  (runs ", oa_value_get(before, "run_id"));
        cli_put_brief(" and ", oa_value_get(after, "run_id"));
        puts(")");
        cli_print_outcome("    before: ", before, oa_value_get(after, "output"));
        cli_print_outcome("    after:  ", after, oa_value_get(before, "output"));
        if (entry && cli_number_at(entry, "score") < 1)
            cli_print_score("    now ", check, entry);
    }
    if (count > MAX_SHOWN_CASES)
        printf("  and %zu more, which --json lists.\n", count - MAX_SHOWN_CASES);
}

static void print_moves(const oa_value *diff, const char *direction, const char *heading) {
    const oa_value *checks = oa_value_get(diff, "checks");
    for (size_t i = 0; i < oa_value_count(checks); i++) {
        const oa_value *ids = oa_value_get(oa_value_at(checks, i), direction);
        if (oa_value_count(ids) == 0)
            continue;
        cli_put_brief(heading, oa_value_key_at(checks, i));
        puts(":");
        print_cases(diff, ids, oa_value_key_at(checks, i));
    }
}

static void print_errors_left_out(const oa_value *diff) {
    const oa_value *checks = oa_value_get(diff, "checks");
    for (size_t i = 0; i < oa_value_count(checks); i++) {
        int64_t count = cli_int_at(diff, "cases") - cli_int_at(oa_value_at(checks, i), "cases");
        if (count == 0)
            continue;
        cli_put_brief("", oa_value_key_at(checks, i));
        printf(" has errors in %" PRId64 " case%s, left out.\n", count, cli_plural((size_t)count));
    }
}

oa_status cli_print_diff(const oa_value *diff, oa_error **err) {
    const oa_value *checks = oa_value_get(diff, "checks");
    const oa_value *changed = oa_value_get(diff, "changed");
    int64_t cases = cli_int_at(diff, "cases");
    cli_put_brief("From ", oa_value_get(diff, "before"));
    cli_put_brief(" to ", oa_value_get(diff, "after"));
    printf(": %" PRId64 " case%s in both, and the output changed in %zu.\n", cases,
           cli_plural((size_t)cases), oa_value_count(changed));
    print_mismatch(diff, "cases", "Cases");
    print_mismatch(diff, "checks", "Checks");
    print_errors_left_out(diff);
    if (oa_value_count(checks) == 0) {
        print_cases(diff, changed, NULL);
        return OA_OK;
    }
    OA_TRY(print_verdicts(checks, err));
    print_moves(diff, "worse", "\nWorse in ");
    print_moves(diff, "better", "\nBetter in ");
    return OA_OK;
}
