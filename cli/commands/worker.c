/* `oa worker`: checks the pipeline file, connects, and serves batches until a signal arrives. */
#include "options/calls.h"
#include "options/inputs.h"
#include "options/stores.h"
#include "signals.h"
#include "terminal/batch_progress.h"
#include "terminal/terminal.h"

static oa_status run(const cli_arguments *arguments, int *exit_status, oa_error **err) {
    cli_batch_display display = {0};
    oa_worker_options options = {.on_event = cli_show_batch_event, .data = &display};
    OA_TRY(cli_read_concurrency(arguments, &options.concurrency, err));
    if (cli_wants_no_store(arguments))
        return oa_fail(err, OA_ERR_INVALID, "a worker needs the store of its batches");
    OA_AUTO(oa_cluster) cluster = NULL;
    OA_AUTO(oa_pipeline) checked = NULL;
    OA_TRY(oa_cluster_open(cli_value(arguments, "queue"), NULL, &cluster, err));
    oa_pipeline_options loading = {0};
    OA_TRY(cli_read_call_options(arguments, &loading, err));
    OA_TRY(cli_load_pipeline(arguments, loading, &checked, err));
    OA_AUTO(oa_store) store = oa_store_ref(oa_graph_checkpointer(oa_pipeline_graph(checked)));
    oa_pipeline_free(OA_MOVE(checked));
    loading.store = store;
    options.pipeline = &loading;
    OA_TRY(cli_catch_signals(&options.cancel, err));
    cli_say("Waiting for batches of %s in %s.", cli_operand(arguments, 0),
            cli_store_name(arguments));
    oa_status status = oa_cluster_serve(cluster, cli_operand(arguments, 0), &options, err);
    *exit_status = status == OA_OK ? cli_signal_exit_status() : CLI_EXIT_FAILED;
    return status;
}

static const cli_option options[] = {
    {"queue", "URL", "The nats:// server that `oa batch --queue` publishes to", CLI_REQUIRED},
    CLI_CONCURRENCY_OPTION,
    CLI_CALL_OPTIONS,
    CLI_STORE_OPTION,
    {0},
};

const cli_command cli_worker_command = {
    .name = "worker",
    .operands = "FILE",
    .summary = "Run the rows of batches that other machines publish",
    .example = "oa worker tickets.yaml --queue nats://queue:4222 --store postgresql://oa@db/oa",
    .options = options,
    .run = run,
};
