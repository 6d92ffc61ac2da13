/* `oa mcp`: loads the file, starts its telemetry, and offers it as a tool to the MCP client that
 * started us. main.c calls it, and stdio.c does the rest. The caller is a model, so a file in its
 * input is never a path. */
#include "commands/mcp/stdio.h"
#include "options/inputs.h"
#include "options/stores.h"
#include "signals.h"

static oa_status serve(const cli_arguments *arguments, int *exit_status, oa_error **err) {
    OA_AUTO(oa_value) metadata = NULL;
    OA_AUTO(oa_pipeline) pipeline = NULL;
    OA_AUTO(oa_telemetry) telemetry = NULL;
    oa_invoke_options invoking = {0};
    OA_TRY(cli_read_metadata(arguments, &metadata, err));
    OA_TRY(cli_read_count(arguments, "max-steps", &invoking.max_steps, err));
    OA_TRY(cli_load_pipeline(arguments, (oa_pipeline_options){0}, &pipeline, err));
    OA_TRY(cli_catch_signals(&invoking.cancel, err));
    invoking.metadata = metadata;
    invoking.labels = oa_value_get(oa_pipeline_describe(pipeline), "labels");
    OA_TRY(oa_telemetry_start(pipeline, NULL, &telemetry, err));
    oa_status status = cli_mcp_serve(arguments, pipeline, &invoking, err);
    oa_telemetry_finish(telemetry, NULL);
    *exit_status = status ? CLI_EXIT_FAILED : cli_signal_exit_status();
    return status;
}

static const cli_option options[] = {
    {"max-steps", "N", "Fail a run after this many steps in any one graph (default: 10000)"},
    CLI_META_OPTIONS,
    CLI_STORE_OPTION,
    {0},
};

const cli_command cli_mcp_command = {
    .name = "mcp",
    .operands = "FILE",
    .summary = "Offer a pipeline as a tool to an MCP client, over stdio",
    .example = "oa mcp triage.yaml --meta tenant=acme",
    .options = options,
    .run = serve,
};
