/* What `oa batch` tells a person at the end, and what it would cost. */
#include "batch.h"
#include "signals.h"
#include "spend.h"
#include "stores.h"
#include "terminal/terminal.h"

#include <inttypes.h>
#include <string.h>

/* For an estimate before any row has run. */
enum {
    BYTES_PER_TOKEN = 4,
    GUESSED_PROMPT_TOKENS = 200,
    GUESSED_REPLY_TOKENS = 200
};

static const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

static void print_guess(const batch_state *batch) {
    const oa_value *models = oa_value_get(oa_pipeline_describe(batch->pipeline), "models");
    double rows = (double)batch->before.due;
    double input = batch->before.due_bytes / BYTES_PER_TOKEN + rows * GUESSED_PROMPT_TOKENS;
    double output = rows * GUESSED_REPLY_TOKENS;
    for (size_t i = 0; i < oa_value_count(models); i++) {
        const char *name = oa_value_string(oa_value_key_at(models, i));
        const oa_value *price = oa_value_get(oa_value_at(models, i), "price");
        double cost = (input * oa_value_float(oa_value_get(price, "input")) +
                       output * oa_value_float(oa_value_get(price, "output"))) /
                      1e6;
        if (oa_value_count(price) > 0)
            cli_say("Estimate for model \"%s\": %.0f tokens in and %.0f out, which cost %.*f.",
                    name, input, output, money_digits(cost), cost);
        else
            cli_say("Estimate for model \"%s\": %.0f tokens in and %.0f out. It has no price.",
                    name, input, output);
    }
    if (oa_value_count(models) == 0)
        cli_say("Estimate: no cost, since the pipeline calls no model.");
    else
        cli_say("That guesses one call a row, with %d tokens of prompt around it and %d of reply. "
                "After a run with --limit, the estimate is measured.",
                GUESSED_PROMPT_TOKENS, GUESSED_REPLY_TOKENS);
}

void batch_print_estimate(const batch_state *batch) {
    const batch_tally *tally = &batch->before;
    cli_say("%" PRId64 " row%s: %" PRId64 " would run, %" PRId64 " cannot, and %" PRId64
            " completed earlier.",
            batch->roster.rows, plural(batch->roster.rows), tally->due, tally->invalid,
            tally->rows[ROW_COMPLETED]);
    if (tally->completed_cost <= 0) {
        print_guess(batch);
        return;
    }
    double cost = tally->completed_cost / (double)tally->rows[ROW_COMPLETED] * (double)tally->due;
    cli_say("Estimate: %.*f more, at the mean cost of the completed rows.", money_digits(cost),
            cost);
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
    static const char *const omitted[] = {"limit", "where", "retry-failed", "allow-changes"};
    fputs("  oa batch", stderr);
    put_path(cli_operand(arguments, 0));
    put_path(cli_operand(arguments, 1));
    for (const cli_option *option = arguments->command->options; option->name; option++) {
        bool is_kept = true;
        for (size_t i = 0; i < CLI_COUNT(omitted); i++)
            is_kept = is_kept && strcmp(option->name, omitted[i]) != 0;
        for (size_t i = 0; is_kept && cli_value_at(arguments, option->name, i); i++)
            put_option(option->name, cli_value_at(arguments, option->name, i));
    }
    fprintf(stderr, "%s\n", more);
}

static void print_counts(const batch_state *batch, const batch_tally *tally) {
    static const char *const names[] = {
        [ROW_FAILED] = "failed", [ROW_SUSPENDED] = "suspended", [ROW_PENDING] = "pending"};
    static const row_status order[] = {ROW_FAILED, ROW_SUSPENDED, ROW_PENDING};
    fprintf(stderr, "%" PRId64 " row%s: %" PRId64 " completed", batch->roster.rows,
            plural(batch->roster.rows), tally->rows[ROW_COMPLETED]);
    for (size_t i = 0; i < CLI_COUNT(order); i++)
        if (tally->rows[order[i]] > 0)
            fprintf(stderr, ", %" PRId64 " %s", tally->rows[order[i]], names[order[i]]);
    batch_ledger next = batch->ledger;
    next.sitting++;
    double spent = tally->cost;
    if (spend_so_far(&next, tally->cost, &spent, NULL) == OA_OK && spent > 0)
        fprintf(stderr, ". Spent %.*f", money_digits(spent), spent);
    if (spent > 0 && batch->budget >= 0)
        fprintf(stderr, " of %.*f", money_digits(batch->budget), batch->budget);
    cli_say(". Results are in %s.", cli_value(batch->arguments, "output"));
}

static void print_failures(const oa_value *failures) {
    for (size_t i = 0; i < oa_value_count(failures); i++) {
        const oa_value *group = oa_value_at(failures, i);
        const char *run_id = cli_text_at(group, "run_id");
        cli_say("%7" PRId64 " %s, first in row %" PRId64 "%s%s%s: %s",
                oa_value_int(oa_value_get(group, "count")),
                oa_value_string(oa_value_key_at(failures, i)),
                oa_value_int(oa_value_get(group, "row")), run_id ? " (run " : "",
                run_id ? run_id : "", run_id ? ")" : "", cli_text_at(group, "message"));
    }
}

static void print_next_steps(const batch_state *batch, const batch_tally *tally) {
    static const char *const reasons[] = {
        [OA_STOP_NONE] = "To continue:",
        [OA_STOP_CREDENTIALS] = "Paused: the credentials were refused. Put them right, then:",
        [OA_STOP_QUOTA] = "Paused: the account's quota has run out. Add credit, then:",
        [OA_STOP_BUDGET] = "Paused: the budget has run out. Give a larger --budget in:"};
    const cli_arguments *arguments = batch->arguments;
    if (tally->invalid > 0)
        cli_say("Correct the invalid rows, which --dry-run lists, and add --allow-changes.");
    if (tally->rows[ROW_FAILED] > tally->invalid) {
        fputs("To list the failed rows, whose ids `oa trace` takes:\n  oa runs --status failed",
              stderr);
        put_store(arguments);
        fputs("\nTo retry them:\n", stderr);
        print_command(arguments, " --retry-failed");
    }
    if (tally->suspended) {
        cli_say("Answer each row that `oa runs --status suspended` lists, then repeat the batch. "
                "For the first:");
        fputs("  oa resume", stderr);
        put_path(cli_operand(arguments, 0));
        put_path(oa_value_string(tally->suspended));
        put_store(arguments);
        fputc('\n', stderr);
    }
    if (tally->rows[ROW_PENDING] > 0) {
        cli_say("%s", reasons[batch->stop_reason]);
        print_command(arguments, "");
    }
}

int batch_print_summary(const batch_state *batch, const batch_tally *tally) {
    print_counts(batch, tally);
    print_failures(tally->failures);
    if (!cli_wants_no_store(batch->arguments))
        print_next_steps(batch, tally);
    if (cli_signal_exit_status())
        return cli_signal_exit_status();
    if (tally->rows[ROW_PENDING] + tally->rows[ROW_SUSPENDED] > 0)
        return CLI_EXIT_PAUSED;
    return tally->rows[ROW_FAILED] > 0 ? CLI_EXIT_FAILED : CLI_EXIT_OK;
}
