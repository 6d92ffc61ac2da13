#include "batch/batch.h"
#include "batch/spend.h"
#include "inputs.h"
#include "queue/cluster.h"
#include "signals.h"
#include "stores.h"
#include "terminal/terminal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static void batch_clear(batch_state *batch) {
    batch_tally_clear(&batch->before);
    draft_close(&batch->draft);
    roster_close(&batch->roster);
    table_close(&batch->table);
    oa_value_free(batch->ledger.entry);
    oa_pipeline_free(batch->pipeline);
    oa_value_free(batch->metadata);
    oa_value_free(batch->where);
}

static oa_status read_budget(const char *text, double *out, oa_error **err) {
    char *end = NULL;
    *out = text ? strtod(text, &end) : -1;
    if (text &&
        (*end || text[strspn(text, "0123456789.eE-")] || *out < 0 || *out > SPEND_MAX_BUDGET))
        return oa_fail(
            err, OA_ERR_INVALID,
            "--budget must be an amount such as 12.50, with no currency, of at most %.0f",
            SPEND_MAX_BUDGET);
    return OA_OK;
}

static oa_status check_output(const cli_arguments *arguments, oa_error **err) {
    static const char *const operands[] = {"pipeline", "rows"};
    struct stat output;
    if (stat(cli_value(arguments, "output"), &output) != 0)
        return OA_OK;
    for (size_t i = 0; i < CLI_COUNT(operands); i++) {
        struct stat input;
        if (stat(cli_operand(arguments, i), &input) == 0 && input.st_dev == output.st_dev &&
            input.st_ino == output.st_ino)
            return oa_fail(err, OA_ERR_INVALID,
                           "--output would replace %s, which holds the %s: choose another name",
                           cli_operand(arguments, i), operands[i]);
    }
    return OA_OK;
}

static oa_status read_options(batch_state *batch, oa_error **err) {
    const cli_arguments *arguments = batch->arguments;
    batch->limit = OA_UNLIMITED;
    batch->retries_failed = cli_value(arguments, "retry-failed") != NULL;
    OA_TRY(check_output(arguments, err));
    OA_TRY(cli_read_metadata(arguments, &batch->metadata, err));
    OA_TRY(cli_read_pairs(arguments, "where", &batch->where, err));
    OA_TRY(runner_read_concurrency(arguments, &batch->concurrency, err));
    OA_TRY(cli_read_count(arguments, "limit", &batch->limit, err));
    return read_budget(cli_value(arguments, "budget"), &batch->budget, err);
}

/* Where there is to be no store, one in memory holds the results until they are written. */
static oa_status load_pipeline(batch_state *batch, oa_budget *budget, oa_error **err) {
    const cli_arguments *arguments = batch->arguments;
    oa_pipeline_options options = {.budget = budget};
    if (!cli_wants_no_store(arguments) && !cli_value(arguments, "dry-run"))
        return cli_load_pipeline(arguments, options, &batch->pipeline, err);
    OA_AUTO(oa_store) store = NULL;
    oa_status status =
        cli_wants_no_store(arguments) ? OA_OK : cli_open_existing_store(arguments, &store, err);
    if (status != OA_OK && status != OA_ERR_NOT_FOUND)
        return status;
    if (!store)
        OA_TRY(oa_store_open(OA_STORE_MEMORY, NULL, &store, err));
    options.store = store;
    return oa_pipeline_load(cli_operand(arguments, 0), &options, &batch->pipeline, err);
}

static const oa_value *fingerprint_of(const batch_state *batch) {
    return oa_value_get(oa_pipeline_describe(batch->pipeline), "fingerprint");
}

static oa_status check_changes(const batch_state *batch, oa_error **err) {
    const oa_value *fingerprint = oa_value_get(batch->ledger.entry, "fingerprint");
    const row_roster *roster = &batch->roster;
    if (cli_value(batch->arguments, "allow-changes"))
        return OA_OK;
    if (fingerprint && !oa_value_equal(fingerprint, fingerprint_of(batch)))
        return oa_fail(
            err, OA_ERR_CONFLICT,
            "the pipeline %s has changed since this batch began: add --allow-changes to "
            "use it for the rows that are left, or choose another --output to start again",
            cli_operand(batch->arguments, 0));
    if (roster->first_change)
        return oa_fail(err, OA_ERR_CONFLICT,
                       "%s, or which of its columns are used, has changed since this batch began, "
                       "first in row %" PRId64 ": with --allow-changes, %" PRId64 " of its %" PRId64
                       " rows will start afresh",
                       batch->table.path, roster->first_change, roster->fresh, roster->rows);
    return OA_OK;
}

static oa_status print_problem(batch_state *batch, const batch_row *row, oa_error **err) {
    (void)batch, (void)err;
    if (row->content.raw.problem)
        cli_say("Row %" PRId64 " cannot run: %s", row->number,
                oa_error_summary(row->content.raw.problem));
    return OA_OK;
}

/* Learns how the batch stands, and changes nothing in the store. */
static oa_status examine(batch_state *batch, oa_error **err) {
    const cli_arguments *arguments = batch->arguments;
    const oa_graph *graph = oa_pipeline_graph(batch->pipeline);
    bool is_dry = cli_value(arguments, "dry-run") != NULL;
    output_draft *draft = &batch->draft;
    OA_TRY(table_open(&batch->table, arguments, graph, err));
    OA_TRY(cli_catch_signals(&batch->cancel, err));
    OA_TRY(draft_locate(draft, cli_value(arguments, "output"), cli_store_file(arguments), err));
    if (!is_dry)
        OA_TRY(draft_take(draft, err));
    OA_TRY(draft_inspect(draft, err));
    OA_TRY(ledger_find(&batch->ledger, oa_graph_checkpointer(graph), draft->target,
                       draft->from_store, draft->digest, err));
    OA_TRY(roster_draw_up(&batch->roster, &batch->table, &batch->ledger, batch->cancel, err));
    OA_TRY(check_changes(batch, err));
    table_print_mapping(&batch->table);
    OA_TRY(batch_survey(batch, is_dry ? print_problem : NULL, &batch->before, err));
    if (batch->where && batch->before.due == 0)
        cli_say("oa: warning: --where selects no row that is %s",
                batch->retries_failed ? "failed or pending" : "pending; see --retry-failed");
    const oa_value *last_budget = oa_value_get(batch->ledger.entry, "budget");
    if (batch->budget < 0 && batch->before.due > 0 && oa_value_kind(last_budget) == OA_KIND_FLOAT)
        cli_say(
            "oa: warning: this batch last had --budget %g; without one, nothing limits its cost",
            oa_value_float(last_budget));
    return spend_so_far(&batch->ledger, batch->before.cost + batch->roster.dropped_cost,
                        &batch->spent_before, err);
}

/* Workers may still be running what an earlier sitting gave them, and take a moment to notice. */
static oa_status recall_workers(const batch_ledger *ledger, oa_error **err) {
    OA_AUTO(oa_value) offer = NULL;
    OA_TRY(oa_store_get(ledger->store, LEDGER_OFFERS, ledger->id, &offer, err));
    if (!offer)
        return OA_OK;
    OA_TRY(spend_close(ledger, oa_value_int(oa_value_get(offer, "sitting")), err));
    return ledger_put(ledger->store, LEDGER_OFFERS, ledger->id, NULL, err);
}

static oa_status begin(batch_state *batch, oa_error **err) {
    batch_ledger *ledger = &batch->ledger;
    OA_AUTO(oa_value) pins = NULL;
    OA_TRY(oa_pipeline_pin_prompts(batch->pipeline, oa_value_get(ledger->entry, "prompts"),
                                   batch->cancel, &pins, err));
    OA_TRY(spend_carry_over(ledger, batch->spent_before, err));
    oa_value *budget = batch->budget < 0 ? oa_value_new_null() : oa_value_new_float(batch->budget);
    oa_value *changes =
        oa_value_pack("{s:s, s:s, s:v, s:v, s:t, s:b}", "output", batch->draft.target, "from_store",
                      batch->draft.from_store, "fingerprint", fingerprint_of(batch), "prompts",
                      pins, "budget", budget, "finished", false);
    OA_TRY(ledger_update(ledger, changes, err));
    OA_TRY(recall_workers(ledger, err));
    return roster_save(&batch->roster, ledger, err);
}

/* Whatever stops the rows, those that are done are written if they can be. */
static oa_status work(batch_state *batch, batch_cluster *cluster, int *exit_status,
                      oa_error **err) {
    oa_status status = OA_OK;
    if (cluster)
        status = cluster_run(cluster, batch, err);
    else if (batch->before.due > 0)
        status = batch_run_here(batch, err);
    if (status != OA_OK)
        cli_report(*err);
    __attribute__((cleanup(batch_tally_clear))) batch_tally tally = {0};
    *exit_status = CLI_EXIT_FAILED;
    oa_status written = batch_write_output(batch, &tally, err);
    if (written == OA_ERR_IO && !cli_wants_no_store(batch->arguments))
        cli_say("The finished rows stay in the store, and repeating the command writes them.");
    OA_TRY(written);
    int summed_up = batch_print_summary(batch, &tally);
    *exit_status = status == OA_OK ? summed_up : CLI_EXIT_FAILED;
    return OA_OK;
}

static oa_status run_batch(batch_state *batch, int *exit_status, oa_error **err) {
    batch_spend *spend = NULL;
    OA_AUTO(oa_budget) budget = NULL;
    OA_AUTO(batch_cluster) cluster = NULL;
    OA_TRY(read_options(batch, err));
    if (cli_value(batch->arguments, "queue") && !cli_value(batch->arguments, "dry-run"))
        OA_TRY(cluster_open(batch->arguments, &cluster, err));
    if (batch->budget >= 0)
        OA_TRY(spend_new(batch->budget, &spend, &budget, err));
    OA_TRY(load_pipeline(batch, budget, err));
    OA_TRY(examine(batch, err));
    if (cli_value(batch->arguments, "dry-run")) {
        batch_print_estimate(batch);
        return OA_OK;
    }
    OA_TRY(begin(batch, err));
    if (spend)
        spend_attach(spend, &batch->ledger, batch->cancel);
    return work(batch, cluster, exit_status, err);
}

static oa_status run(const cli_arguments *arguments, int *exit_status, oa_error **err) {
    __attribute__((cleanup(batch_clear))) batch_state batch = {.arguments = arguments};
    oa_status status = run_batch(&batch, exit_status, err);
    if (status == OA_ERR_CANCELLED)
        *exit_status = cli_signal_exit_status();
    return status;
}

static const cli_option options[] = {
    {"output", "OUT", "JSON Lines, or CSV if the name ends in .csv", CLI_REQUIRED},
    {"column", "COLUMN=FIELD", "Fill a field from a column of another name", CLI_REPEATED},
    {"meta-column", "COLUMN[=KEY]", "Give each row metadata from a column", CLI_REPEATED},
    CLI_META_OPTIONS,
    {"encoding", "NAME", "That of ROWS, such as windows-1252 (default: UTF-8)"},
    RUNNER_CONCURRENCY_OPTION,
    {"budget", "AMOUNT", "Pause before the whole batch has cost more than this"},
    {"limit", "N", "Run at most this many rows, and leave the rest pending"},
    {"dry-run", NULL, "Call nothing; print the mapping, the bad rows and an estimate"},
    {"retry-failed", NULL, "Also continue the failed rows, from their checkpoints"},
    CLI_WHERE_OPTION,
    {"allow-changes", NULL, "Continue although the pipeline or the rows have changed"},
    {"queue", "URL", "Have `oa worker`s run the rows, through this nats:// server"},
    {"lease", "SECONDS", "How long a silent worker keeps its rows (default: 30)"},
    CLI_STORE_OPTION,
    {0},
};

const cli_command cli_batch_command = {
    .name = "batch",
    .operands = "FILE ROWS",
    .summary = "Run a pipeline for each row of a CSV, TSV or JSON Lines file",
    .example = "oa batch tickets.yaml tickets.csv --output sorted.csv --meta-column tenant "
               "--budget 5",
    .options = options,
    .run = run,
};
