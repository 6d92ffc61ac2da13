/* `oa batch`: turns its arguments into the options of batch.h, runs the batch here or on a cluster,
 * and chooses the exit status from the summary. */
#include "options/batches.h"
#include "options/calls.h"
#include "options/inputs.h"
#include "options/stores.h"
#include "signals.h"
#include "terminal/batch_progress.h"
#include "terminal/batch_summary.h"
#include "terminal/terminal.h"

/* A dry run makes no store. Nor does a file that is refused, as one without prices is under a
 * budget. */
static oa_status open_store(const cli_arguments *arguments, bool has_budget,
                            oa_pipeline_options loading, oa_store **out, oa_error **err) {
    if (cli_value(arguments, "dry-run") && !cli_wants_no_store(arguments)) {
        oa_status status = cli_open_existing_store(arguments, out, err);
        return status == OA_ERR_NOT_FOUND ? OA_OK : status;
    }
    OA_AUTO(oa_budget) budget = NULL;
    if (has_budget)
        OA_TRY(oa_budget_new(NULL, &budget, err));
    loading.budget = budget;
    return cli_open_pipeline_store(arguments, loading, out, err);
}

static oa_status open_batch(const cli_arguments *arguments, cli_batch_display *display,
                            oa_batch **batch, oa_cluster **cluster, oa_error **err) {
    OA_AUTO(oa_value) metadata = NULL;
    OA_AUTO(oa_value) where = NULL;
    OA_AUTO(oa_value) columns = NULL;
    OA_AUTO(oa_value) metadata_columns = NULL;
    OA_AUTO(oa_value) keep = NULL;
    OA_TRY(cli_read_list(arguments, "keep", &keep, err));
    OA_TRY(cli_read_metadata(arguments, &metadata, err));
    OA_TRY(cli_read_pairs(arguments, "where", &where, err));
    OA_TRY(cli_read_columns(arguments, "column", &columns, err));
    OA_TRY(cli_read_columns(arguments, "meta-column", &metadata_columns, err));
    oa_batch_options options = {.encoding = cli_value(arguments, "encoding"),
                                .sheet = cli_value(arguments, "sheet"),
                                .keep = keep,
                                .explode = cli_value(arguments, "explode"),
                                .flatten = cli_read_switch(arguments, "flatten"),
                                .columns = columns,
                                .metadata_columns = metadata_columns,
                                .metadata = metadata,
                                .where = where,
                                .rerun_from = cli_value(arguments, "rerun-from"),
                                .on_event = cli_show_batch_event,
                                .data = display,
                                .retry_failed = cli_read_switch(arguments, "retry-failed"),
                                .allow_changes = cli_read_switch(arguments, "allow-changes"),
                                .provider_batch = cli_read_switch(arguments, "provider-batch"),
                                .no_wait = cli_read_switch(arguments, "no-wait"),
                                .no_bom = cli_read_switch(arguments, "no-bom"),
                                .dry_run = cli_read_switch(arguments, "dry-run")};
    OA_TRY(cli_read_concurrency(arguments, &options.concurrency, err));
    OA_TRY(cli_read_count(arguments, "limit", &options.limit, err));
    OA_TRY(cli_read_budget(arguments, &options, err));
    OA_TRY(cli_read_count(arguments, "max-failures", &options.max_failures, err));
    OA_TRY(cli_stop_token(&options.cancel, err));
    if (cli_value(arguments, "queue") && options.dry_run != OA_ON)
        OA_TRY(cli_open_cluster(arguments, cluster, err));
    OA_AUTO(oa_store) store = NULL;
    OA_AUTO(oa_value) overrides = NULL;
    OA_TRY(cli_read_overrides(arguments, &overrides, err));
    oa_pipeline_options loading = {.overrides = overrides};
    OA_TRY(cli_read_call_options(arguments, &loading, err));
    OA_TRY(open_store(arguments, options.has_budget == OA_ON, loading, &store, err));
    loading.store = store;
    options.pipeline = &loading;
    return oa_batch_open(cli_operand(arguments, 0), cli_operand(arguments, 1),
                         cli_value(arguments, "output"), &options, batch, err);
}

static int exit_status_of(const oa_value *summary) {
    if (cli_signal_exit_status())
        return cli_signal_exit_status();
    if (cli_int_at(summary, "pending") + cli_int_at(summary, "suspended") > 0 ||
        oa_value_get(summary, "submitted"))
        return CLI_EXIT_PAUSED;
    return cli_int_at(summary, "failed") > 0 ? CLI_EXIT_FAILED : CLI_EXIT_OK;
}

static oa_status run(const cli_arguments *arguments, int *exit_status, oa_error **err) {
    cli_batch_display display = {.rows_path = cli_operand(arguments, 1)};
    OA_AUTO(oa_cluster) cluster = NULL;
    OA_AUTO(oa_batch) batch = NULL;
    OA_AUTO(oa_value) summary = NULL;
    const oa_cancel *cancel = NULL;
    OA_TRY(open_batch(arguments, &display, &batch, &cluster, err));
    /* Only now, so that Ctrl-C ends a wait for rows on standard input. */
    OA_TRY(cli_catch_signals(&cancel, err));
    oa_status status = cluster ? oa_cluster_run_batch(cluster, batch, &summary, err)
                               : oa_batch_run(batch, &summary, err);
    if (oa_value_get(summary, "estimate")) {
        cli_print_batch_estimate(summary);
        return OA_OK;
    }
    if (oa_value_bool(oa_value_get(summary, "written"))) {
        if (status != OA_OK)
            cli_report(*err);
        cli_print_batch_summary(arguments, summary);
        *exit_status = status == OA_OK ? exit_status_of(summary) : CLI_EXIT_FAILED;
        return OA_OK;
    }
    if (cli_text_at(summary, "paused")) {
        cli_report(*err);
        cli_print_batch_pause(arguments, summary);
        *exit_status = cli_signal_exit_status() ? cli_signal_exit_status() : CLI_EXIT_PAUSED;
        return OA_OK;
    }
    if (summary && status == OA_ERR_IO && !cli_wants_no_store(arguments))
        cli_say("The finished rows stay in the store, and repeating the command writes them.");
    if (status == OA_ERR_CANCELLED)
        *exit_status = cli_signal_exit_status();
    else if (summary)
        *exit_status = CLI_EXIT_FAILED;
    return status;
}

static const cli_option options[] = {
    {"output", "OUT", "A .jsonl, .json, .csv, .tsv or .xlsx file, maybe .gz; or -", CLI_REQUIRED},
    {"keep", "COLUMN", "Copy this column of ROWS to the output", CLI_REPEATED},
    {"explode", "FIELD", "Write a line for each item of this list"},
    {"flatten", NULL, "Give each key of a dict its own column, as ticket.team"},
    {"no-bom", NULL, "Start CSV or TSV without the byte order mark that Excel needs"},
    CLI_COLUMN_OPTIONS,
    CLI_META_OPTIONS,
    CLI_OVERRIDE_OPTION,
    {"encoding", "NAME", "That of ROWS, such as windows-1252 (default: UTF-8)"},
    CLI_CONCURRENCY_OPTION,
    {"budget", "AMOUNT", "Pause before the batch costs more; it is kept until `none`"},
    {"provider-batch", NULL, "Use the vendor's batch API: half the price, up to a day a step"},
    {"no-wait", NULL, "With that, exit once calls are submitted; a repeat collects"},
    {"max-failures", "N", "Pause once N rows have failed (default: 20 in a row)"},
    {"limit", "N", "Run at most this many rows, and leave the rest pending"},
    {"dry-run", NULL, "Call nothing; print the mapping, the bad rows and an estimate"},
    {"retry-failed", NULL, "Also continue the failed rows, from their checkpoints"},
    {"rerun-from", "NODE", "Run the rows again from this node, under FILE as it is now"},
    CLI_WHERE_OPTION,
    {"allow-changes", NULL, "Continue although the pipeline or the rows have changed"},
    CLI_QUEUE_OPTIONS,
    CLI_CALL_OPTIONS,
    CLI_STORE_OPTION,
    {0},
};

const cli_command cli_batch_command = {
    .name = "batch",
    .operands = "FILE ROWS",
    .summary = "Run a pipeline for each row of a table, or each file of a folder",
    .example = "oa batch tickets.yaml tickets.csv --output sorted.csv --meta-column tenant "
               "--budget 5",
    .options = options,
    .run = run,
};
