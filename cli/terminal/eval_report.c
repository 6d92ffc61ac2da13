/* Prints the report of `oa eval`: the scores first, then what to look at, and last the commands
 * that go further. It only lays out what oa_eval_run() gave. */
#include "terminal/eval_report.h"

#include "options/stores.h"
#include "terminal/batch_progress.h"
#include "terminal/eval_diff.h"
#include "terminal/eval_words.h"
#include "terminal/terminal.h"

#include <inttypes.h>
#include <string.h>

enum {
    MAX_SHOWN_CASES = 5,
    MAX_CONFUSED_LABELS = 20
};

static void print_heading(const oa_value *evaluation) {
    const oa_value *runs = oa_value_get(evaluation, "runs");
    int64_t cases = cli_int_at(evaluation, "cases");
    cli_put_brief("", oa_value_get(evaluation, "name"));
    printf(": %" PRId64 " case%s", cases, cli_plural((size_t)cases));
    if (cli_int_at(evaluation, "repeat") > 1)
        printf(", each run %" PRId64 " times", cli_int_at(evaluation, "repeat"));
    if (cli_int_at(runs, "failed") > 0)
        printf("; %" PRId64 " failed, which scores 0", cli_int_at(runs, "failed"));
    if (cli_int_at(runs, "suspended") > 0)
        printf("; %" PRId64 " suspended, scored as far as it got", cli_int_at(runs, "suspended"));
    puts("\n");
}

static oa_status print_checks(const oa_value *checks, oa_error **err) {
    if (oa_value_count(checks) == 0) {
        puts("The file has no `checks`, so nothing is scored.");
        return OA_OK;
    }
    CLI_TABLE(table);
    cli_table_add(&table, "CHECK");
    cli_table_add(&table, "MEAN (95 %% INTERVAL)");
    cli_table_end_row(&table);
    for (size_t i = 0; i < oa_value_count(checks); i++) {
        int64_t errors = cli_int_at(oa_value_at(checks, i), "errors");
        cli_table_add(&table, "%s", oa_value_string(oa_value_key_at(checks, i)));
        cli_table_add_estimate(&table, oa_value_at(checks, i));
        if (errors > 0)
            cli_table_add(&table, "%" PRId64 " error%s", errors, cli_plural((size_t)errors));
        cli_table_end_row(&table);
    }
    return cli_table_print(&table, "", err);
}

static void put_usage(const char *before, const oa_value *usage) {
    double cost = cli_number_at(usage, "cost");
    printf("%s%" PRId64 " tokens", before,
           cli_int_at(usage, "input_tokens") + cli_int_at(usage, "output_tokens"));
    if (oa_value_kind(oa_value_get(usage, "cost")) != OA_KIND_NULL)
        printf(", cost %.*f", cli_money_digits(cost), cost);
}

static void print_cost_and_time(const oa_value *evaluation) {
    const oa_value *paid = oa_value_get(evaluation, "usage");
    const oa_value *uncached = oa_value_get(evaluation, "uncached_usage");
    const oa_value *judges = oa_value_get(evaluation, "judges_usage");
    const oa_value *seconds = oa_value_get(evaluation, "seconds");
    put_usage("\nRuns: ", paid);
    if (cli_int_at(uncached, "input_tokens") != cli_int_at(paid, "input_tokens"))
        put_usage("; without the cache, ", uncached);
    if (cli_int_at(judges, "input_tokens") > 0)
        put_usage(". Judges: ", judges);
    printf(".\nTime of a run: median %.2f s, 95th percentile %.2f s.\n",
           cli_number_at(seconds, "median"), cli_number_at(seconds, "p95"));
}

/* The expected labels come first, so that the right answers lie on the diagonal. */
static oa_status list_labels(const oa_value *counts, oa_value **labels, oa_error **err) {
    *labels = oa_value_ref(counts);
    for (size_t i = 0; i < oa_value_count(counts); i++)
        OA_TRY(oa_value_extend(labels, oa_value_at(counts, i), err));
    return OA_OK;
}

static oa_status print_confusion(const oa_value *check, const oa_value *counts, oa_error **err) {
    OA_AUTO(oa_value) labels = NULL;
    OA_TRY(list_labels(counts, &labels, err));
    if (oa_value_count(labels) > MAX_CONFUSED_LABELS)
        return OA_OK;
    CLI_TABLE(table);
    cli_table_add(&table, "expected \\ got");
    for (size_t j = 0; j < oa_value_count(labels); j++)
        cli_table_add(&table, "%s", oa_value_string(oa_value_key_at(labels, j)));
    cli_table_end_row(&table);
    for (size_t i = 0; i < oa_value_count(counts); i++) {
        cli_table_add(&table, "%s", oa_value_string(oa_value_key_at(counts, i)));
        for (size_t j = 0; j < oa_value_count(labels); j++)
            cli_table_add(
                &table, "%" PRId64,
                oa_value_int(oa_value_find(oa_value_at(counts, i), oa_value_key_at(labels, j))));
        cli_table_end_row(&table);
    }
    cli_put_brief("\nConfusion in ", check);
    puts(":");
    return cli_table_print(&table, "  ", err);
}

static void add_check_names(cli_table *table, const oa_value *checks) {
    for (size_t i = 0; i < oa_value_count(checks); i++)
        cli_table_add(table, "%s", oa_value_string(oa_value_key_at(checks, i)));
}

static void add_estimates(cli_table *table, const oa_value *checks) {
    for (size_t i = 0; i < oa_value_count(checks); i++)
        cli_table_add_estimate(table, oa_value_at(checks, i));
}

static oa_status print_slices(const char *column, const oa_value *evaluation, oa_error **err) {
    const oa_value *slices = oa_value_get(evaluation, "slices");
    if (!slices)
        return OA_OK;
    CLI_TABLE(table);
    cli_table_add(&table, "%s", column);
    cli_table_add(&table, "cases");
    add_check_names(&table, oa_value_get(evaluation, "checks"));
    cli_table_end_row(&table);
    for (size_t i = 0; i < oa_value_count(slices); i++) {
        cli_table_add(&table, "%s", oa_value_string(oa_value_key_at(slices, i)));
        cli_table_add(&table, "%" PRId64, cli_int_at(oa_value_at(slices, i), "cases"));
        add_estimates(&table, oa_value_get(oa_value_at(slices, i), "checks"));
        cli_table_end_row(&table);
    }
    puts("\nSlices:");
    return cli_table_print(&table, "  ", err);
}

static void print_case_line(const oa_value *result) {
    cli_put_brief("  ", oa_value_get(result, "id"));
    cli_put_brief("  (run ", oa_value_get(result, "run_id"));
    puts(")");
}

static void print_worst(const oa_value *worst) {
    if (oa_value_count(worst) > 0)
        puts("\nWorst cases:");
    for (size_t i = 0; i < oa_value_count(worst) && i < MAX_SHOWN_CASES; i++) {
        const oa_value *result = oa_value_at(worst, i);
        const oa_value *checks = oa_value_get(result, "checks");
        print_case_line(result);
        cli_print_outcome("    ", result, NULL);
        for (size_t j = 0; !oa_value_get(result, "error") && j < oa_value_count(checks); j++)
            if (cli_number_at(oa_value_at(checks, j), "score") < 1)
                cli_print_score("    ", oa_value_key_at(checks, j), oa_value_at(checks, j));
    }
}

static void print_unsteady(const oa_value *unsteady) {
    if (oa_value_count(unsteady) > 0)
        puts("\nUnsteady cases, whose repeats scored differently:");
    for (size_t i = 0; i < oa_value_count(unsteady); i++) {
        cli_put_brief("  ", oa_value_key_at(unsteady, i));
        fputs(": ", stdout);
        cli_put_some(oa_value_at(unsteady, i));
        putchar('\n');
    }
}

static void print_changed(const oa_value *evaluation) {
    const oa_value *changed = oa_value_get(evaluation, "changed");
    const oa_value *results = oa_value_get(evaluation, "results");
    size_t count = oa_value_count(changed);
    if (oa_value_kind(changed) != OA_KIND_LIST)
        return;
    printf("\n%zu output%s changed since the recorded runs%s\n", count, cli_plural(count),
           count ? ":" : ".");
    size_t shown = 0;
    for (size_t i = 0; i < oa_value_count(results) && shown < MAX_SHOWN_CASES; i++) {
        const oa_value *result = oa_value_at(results, i);
        const oa_value *recorded = oa_value_get(oa_value_get(result, "case"), "recorded");
        if (!oa_value_bool(oa_value_get(result, "changed")) ||
            !oa_value_equal(oa_value_get(result, "id"), oa_value_at(changed, shown)))
            continue;
        shown++;
        print_case_line(result);
        cli_print_outcome("    before: ", recorded, oa_value_get(result, "output"));
        cli_print_outcome("    after:  ", result, oa_value_get(recorded, "output"));
    }
    if (count > shown)
        printf("  and %zu more, which --json lists.\n", count - shown);
}

static void print_hints(const cli_arguments *arguments, const oa_value *evaluation) {
    const oa_value *runs = oa_value_get(evaluation, "runs");
    const oa_value *worst = oa_value_at(oa_value_get(evaluation, "worst"), 0);
    if (!worst || cli_wants_no_store(arguments))
        return;
    cli_put_brief("\nTo see a run's steps and calls: oa show ", oa_value_get(worst, "run_id"));
    if (cli_value(arguments, "store")) {
        fputs(" --store ", stdout);
        cli_put_quoted(cli_without_secrets(cli_value(arguments, "store")), stdout);
    }
    putchar('\n');
    if (cli_int_at(runs, "failed") > 0)
        puts("To try the failed runs again, add --retry-failed.");
    if (cli_int_at(runs, "suspended") > 0)
        puts("A tool that needs approval runs only with --approve TOOL.");
}

oa_status cli_print_evaluation(const cli_arguments *arguments, const oa_value *evaluation,
                               oa_error **err) {
    const oa_value *checks = oa_value_get(evaluation, "checks");
    const oa_value *confusion = oa_value_get(evaluation, "confusion");
    print_heading(evaluation);
    OA_TRY(print_checks(checks, err));
    print_cost_and_time(evaluation);
    for (size_t i = 0; i < oa_value_count(confusion); i++) {
        const oa_value *name = oa_value_key_at(confusion, i);
        if (cli_number_at(oa_value_find(checks, name), "mean") < 1)
            OA_TRY(print_confusion(name, oa_value_at(confusion, i), err));
    }
    OA_TRY(print_slices(cli_value(arguments, "by"), evaluation, err));
    print_unsteady(oa_value_get(evaluation, "unsteady"));
    print_worst(oa_value_get(evaluation, "worst"));
    print_changed(evaluation);
    if (oa_value_get(evaluation, "diff")) {
        putchar('\n');
        OA_TRY(cli_print_diff(oa_value_get(evaluation, "diff"), err));
    }
    print_hints(arguments, evaluation);
    return OA_OK;
}

static void add_variant(cli_table *table, const oa_value *evaluation, const oa_value *overrides) {
    const oa_value *seconds = oa_value_get(evaluation, "seconds");
    cli_table_add(table, "%s", cli_text_at(evaluation, "name"));
    for (size_t i = 0; i < oa_value_count(overrides); i++)
        cli_table_add(table, "%s", strchr(oa_value_string(oa_value_at(overrides, i)), '=') + 1);
    add_estimates(table, oa_value_get(evaluation, "checks"));
    cli_table_add(table, "%" PRId64, cli_int_at(oa_value_get(evaluation, "runs"), "failed"));
    cli_table_add_cost(table, oa_value_get(evaluation, "uncached_usage"));
    cli_table_add(table, "%.2f s", cli_number_at(seconds, "median"));
    cli_table_add(table, "%.2f s", cli_number_at(seconds, "p95"));
    if (cli_text_at(evaluation, "beaten_by"))
        cli_table_add(table, "beaten by %s", cli_text_at(evaluation, "beaten_by"));
    cli_table_end_row(table);
}

oa_status cli_print_variants(const oa_value *evaluations, const oa_value *variants,
                             oa_error **err) {
    static const char *const figures[] = {"failed", "cost", "median", "p95"};
    CLI_TABLE(table);
    cli_table_add(&table, "name");
    for (size_t i = 0; i < oa_value_count(oa_value_at(variants, 0)); i++) {
        const char *override = oa_value_string(oa_value_at(oa_value_at(variants, 0), i));
        cli_table_add(&table, "%.*s", (int)strcspn(override, "="), override);
    }
    add_check_names(&table, oa_value_get(oa_value_at(evaluations, 0), "checks"));
    for (size_t i = 0; i < CLI_COUNT(figures); i++)
        cli_table_add(&table, "%s", figures[i]);
    cli_table_end_row(&table);
    for (size_t i = 0; i < oa_value_count(evaluations); i++)
        add_variant(&table, oa_value_at(evaluations, i), oa_value_at(variants, i));
    OA_TRY(cli_table_print(&table, "", err));
    puts("\nCost and time are as without the cache. To learn whether two differ by more than "
         "chance:\n  oa diff NAME NAME");
    return OA_OK;
}
