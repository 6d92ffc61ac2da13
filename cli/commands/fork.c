/* `oa fork`: starts a new run from just before a node of a stored one. main.c calls it, and
 * invocation.c does the rest. The store must exist already. */
#include "commands/invocation.h"

static oa_status dry_run(const cli_arguments *arguments, const oa_value *changes,
                         oa_invoke_options options, oa_error **err) {
    OA_AUTO(oa_store) store = NULL;
    OA_AUTO(oa_value) overrides = NULL;
    OA_TRY(cli_open_store_of_run(arguments, &store, err));
    OA_TRY(cli_read_overrides(arguments, &overrides, err));
    return cli_dry_run(arguments, &(oa_pipeline_options){.store = store, .overrides = overrides},
                       changes, options, err);
}

static oa_status fork_run(const cli_arguments *arguments, int *exit_status, oa_error **err) {
    OA_AUTO(oa_value) changes = NULL;
    OA_AUTO(oa_pipeline) pipeline = NULL;
    OA_TRY(cli_read_object(arguments, "set", &changes, err));
    oa_invoke_options options = {.fork = cli_operand(arguments, 1),
                                 .fork_from = cli_value(arguments, "from"),
                                 .invocation_id = cli_value(arguments, "id"),
                                 .correlation_id = cli_value(arguments, "correlation-id"),
                                 .session_id = cli_value(arguments, "session")};
    if (cli_value(arguments, "dry-run"))
        return dry_run(arguments, changes, options, err);
    OA_TRY(cli_load_for_stored_run(arguments, CLI_COPY_RUN, &pipeline, err));
    options.labels = oa_value_get(oa_pipeline_describe(pipeline), "labels");
    return cli_invoke(arguments, pipeline, changes, options, exit_status, err);
}

static const cli_option options[] = {
    {"from", "NODE", "The first node to run: its name, or a path such as review/check",
     CLI_REQUIRED},
    {"set", "JSON|@PATH|-", "An object of the fields to change first"},
    {"id", "NEW", "The new run's id (default: a UUID)"},
    {"correlation-id", "ID", "Ties the run to a request of yours (default: a UUID)"},
    {"session", "ID", "Begin a new session with it (default: it has none)"},
    CLI_DRY_RUN_OPTION,
    CLI_INVOCATION_OPTIONS,
    {0},
};

const cli_command cli_fork_command = {
    .name = "fork",
    .operands = "FILE ID",
    .summary = "Start a new run from just before a node of a stored one",
    .example = "oa fork triage.yaml ticket-7 --from draft --set '{\"tone\": \"formal\"}'",
    .options = options,
    .run = fork_run,
};
