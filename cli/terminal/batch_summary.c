/* Prints what `oa batch` tells a person at the end. The commands that it suggests are rebuilt from
 * the arguments, quoted for a shell and without passwords. */
#include "terminal/batch_summary.h"

#include "options/stores.h"
#include "terminal/batch_progress.h"
#include "terminal/terminal.h"

#include <inttypes.h>
#include <string.h>

static const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

static void print_guess(const oa_value *estimate) {
    const oa_value *models = oa_value_get(estimate, "models");
    for (size_t i = 0; i < oa_value_count(models); i++) {
        const char *name = oa_value_string(oa_value_key_at(models, i));
        const oa_value *model = oa_value_at(models, i);
        double input = oa_value_float(oa_value_get(model, "input_tokens"));
        double output = oa_value_float(oa_value_get(model, "output_tokens"));
        const oa_value *cost = oa_value_get(model, "cost");
        if (oa_value_kind(cost) != OA_KIND_NULL)
            cli_say("Estimate for model \"%s\": %.0f tokens in and %.0f out, which cost %.*f.",
                    name, input, output, cli_money_digits(oa_value_float(cost)),
                    oa_value_float(cost));
        else
            cli_say("Estimate for model \"%s\": %.0f tokens in and %.0f out. It has no price.",
                    name, input, output);
    }
    if (oa_value_count(models) == 0)
        cli_say("Estimate: no cost, since the pipeline calls no model.");
    else
        cli_say("That guesses one call a row, with %" PRId64
                " tokens of prompt around it and %" PRId64
                " of reply. After a run with --limit on a real model, the estimate is measured.",
                cli_int_at(estimate, "prompt_tokens"), cli_int_at(estimate, "reply_tokens"));
}

void cli_print_batch_estimate(const oa_value *summary) {
    const oa_value *estimate = oa_value_get(summary, "estimate");
    int64_t rows = cli_int_at(summary, "rows");
    cli_say("%" PRId64 " row%s: %" PRId64 " would run, %" PRId64 " cannot, and %" PRId64
            " completed earlier.",
            rows, plural(rows), cli_int_at(estimate, "rows"), cli_int_at(summary, "invalid"),
            cli_int_at(summary, "completed"));
    double cost = oa_value_float(oa_value_get(estimate, "cost"));
    if (oa_value_get(estimate, "models"))
        print_guess(estimate);
    else
        cli_say("Estimate: %.*f more, at the mean cost of the completed rows.",
                cli_money_digits(cost), cost);
}

static void put_option(const char *name, const char *value) {
    fprintf(stderr, " --%s", name);
    if (!*value)
        return;
    fputc(strncmp(value, "--", 2) ? ' ' : '=', stderr);
    bool is_location = !strcmp(name, "store") || !strcmp(name, "queue");
    cli_put_quoted(is_location ? cli_without_secrets(value) : value, stderr);
}

static void put_path(const char *path) {
    fputs(*path == '-' && path[1] ? " ./" : " ", stderr);
    cli_put_quoted(path, stderr);
}

static void put_store(const cli_arguments *arguments) {
    if (cli_value(arguments, "store"))
        put_option("store", cli_value(arguments, "store"));
}

/* The command as it was given, less the options that were for that one time. */
static void print_command(const cli_arguments *arguments, const char *more) {
    static const char *const omitted[] = {"limit",        "where",         "rerun-from",
                                          "retry-failed", "allow-changes", "override"};
    fprintf(stderr, "  oa %s", arguments->command->name);
    put_path(cli_operand(arguments, 0));
    put_path(cli_operand(arguments, 1));
    for (const cli_option *option = arguments->command->options; option->name; option++) {
        bool is_kept = true;
        for (size_t i = 0; i < CLI_COUNT(omitted); i++)
            is_kept = is_kept && strcmp(option->name, omitted[i]) != 0;
        for (size_t i = 0; is_kept && cli_value_at(arguments, option->name, i); i++)
            put_option(option->name, cli_value_at(arguments, option->name, i));
    }
    cli_put_overrides(arguments, stderr);
    fprintf(stderr, "%s\n", more);
}

static void print_counts(const oa_value *summary, const char *output) {
    static const char *const others[] = {"failed", "suspended", "pending"};
    int64_t rows = cli_int_at(summary, "rows");
    fprintf(stderr, "%" PRId64 " row%s: %" PRId64 " completed", rows, plural(rows),
            cli_int_at(summary, "completed"));
    for (size_t i = 0; i < CLI_COUNT(others); i++)
        if (cli_int_at(summary, others[i]) > 0)
            fprintf(stderr, ", %" PRId64 " %s", cli_int_at(summary, others[i]), others[i]);
    double spent = oa_value_float(oa_value_get(summary, "spent"));
    const oa_value *budget = oa_value_get(summary, "budget");
    if (spent > 0)
        fprintf(stderr, ". Spent %.*f", cli_money_digits(spent), spent);
    if (spent > 0 && oa_value_kind(budget) != OA_KIND_NULL)
        fprintf(stderr, " of %.*f", cli_money_digits(oa_value_float(budget)),
                oa_value_float(budget));
    cli_say(strcmp(output, "-") ? ". Results are in %s." : ".", output);
}

static void print_failures(const oa_value *failures) {
    for (size_t i = 0; i < oa_value_count(failures); i++) {
        const oa_value *group = oa_value_at(failures, i);
        const char *run_id = cli_text_at(group, "run_id");
        cli_say("%7" PRId64 " %s, first in row %" PRId64 "%s%s%s: %s", cli_int_at(group, "count"),
                oa_value_string(oa_value_key_at(failures, i)), cli_int_at(group, "row"),
                run_id ? " (run " : "", run_id ? run_id : "", run_id ? ")" : "",
                cli_text_at(group, "message"));
    }
}

void cli_print_batch_pause(const cli_arguments *arguments, const oa_value *summary) {
    static const char *const reasons[][2] = {
        {"credentials", "Paused: the credentials were refused. Put them right, then:"},
        {"quota", "Paused: the account's quota has run out. Add credit, then:"},
        {"budget", "Paused: the budget has run out. Give a larger --budget, or --budget none, in:"},
        {"failing",
         "Paused: row after row failed, so those stay pending. Put the cause right (with "
         "--allow-changes if that changes the pipeline), or raise --max-failures, in:"},
        {"max_failures", "Paused: --max-failures rows have failed. To continue:"},
        {"store", "Paused: the store does not answer. It has the finished rows, and the rest are "
                  "pending. Once it is back:"},
        {"vendor", "Paused: the vendor's batch API keeps failing. What was submitted is kept. "
                   "To try again:"},
        {"resources", "Paused: the system has too few threads or open files for even one row. "
                      "Raise `ulimit -u` or `ulimit -n`, then:"}};
    const char *paused = cli_text_at(summary, "paused");
    const char *words = oa_value_get(summary, "submitted") ? "To collect them:" : "To continue:";
    for (size_t i = 0; paused && i < CLI_COUNT(reasons); i++)
        if (!strcmp(paused, reasons[i][0]))
            words = reasons[i][1];
    cli_say("%s", words);
    print_command(arguments, "");
}

static void print_submitted(const oa_value *submitted) {
    int64_t calls = cli_int_at(submitted, "calls");
    double estimate = oa_value_float(oa_value_get(submitted, "estimate"));
    fprintf(stderr, "With the vendor: %" PRId64 " call%s", calls, plural(calls));
    if (estimate > 0)
        fprintf(stderr, ", estimated at %.*f", cli_money_digits(estimate), estimate);
    fputs(".\n", stderr);
}

static void print_origins(const oa_value *summary) {
    if (cli_int_at(summary, "scripted") > 0)
        cli_say("oa: note: %" PRId64 " row%s used canned replies (\"scripted\"), and not a model",
                cli_int_at(summary, "scripted"), plural(cli_int_at(summary, "scripted")));
    if (cli_int_at(summary, "outdated") > 0)
        cli_say("oa: note: %" PRId64 " row%s completed before these changed: %s",
                cli_int_at(summary, "outdated"), plural(cli_int_at(summary, "outdated")),
                cli_text_at(summary, "change"));
}

static void print_show_command(const cli_arguments *arguments, const oa_value *failures) {
    const char *run_id = NULL;
    for (size_t i = 0; !run_id && i < oa_value_count(failures); i++)
        run_id = cli_text_at(oa_value_at(failures, i), "run_id");
    if (!run_id)
        return;
    fputs("To see why the first failed:\n  oa show", stderr);
    put_path(run_id);
    put_store(arguments);
    fputc('\n', stderr);
}

static void print_next_steps(const cli_arguments *arguments, const oa_value *summary) {
    if (cli_int_at(summary, "invalid") > 0)
        cli_say("Correct the invalid rows, which --dry-run lists, and add --allow-changes.");
    if (cli_int_at(summary, "failed") > cli_int_at(summary, "invalid")) {
        print_show_command(arguments, oa_value_get(summary, "failures"));
        fputs("To list the failed rows:\n  oa runs --status failed", stderr);
        put_store(arguments);
        fputs("\nTo retry them:\n", stderr);
        print_command(arguments, " --retry-failed");
    }
    if (cli_text_at(summary, "first_suspended")) {
        cli_say("Answer each row that `oa runs --status suspended` lists, then repeat the batch. "
                "For the first:");
        fputs("  oa resume", stderr);
        put_path(cli_operand(arguments, 0));
        put_path(cli_text_at(summary, "first_suspended"));
        put_store(arguments);
        cli_put_overrides(arguments, stderr);
        fputc('\n', stderr);
    }
    if (oa_value_get(summary, "submitted"))
        print_submitted(oa_value_get(summary, "submitted"));
    if (cli_int_at(summary, "pending") > 0 || oa_value_get(summary, "submitted"))
        cli_print_batch_pause(arguments, summary);
}

void cli_print_batch_summary(const cli_arguments *arguments, const oa_value *summary) {
    print_counts(summary, cli_value(arguments, "output"));
    print_failures(oa_value_get(summary, "failures"));
    print_origins(summary);
    if (!cli_wants_no_store(arguments))
        print_next_steps(arguments, summary);
}
