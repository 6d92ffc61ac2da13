/* `oa resume`: continues a stored run, with a signal if it waits for one. main.c calls it, and
 * invocation.c does the rest. The store must exist already. */
#include "commands/invocation.h"

static oa_status resume(const cli_arguments *arguments, int *exit_status, oa_error **err) {
    const char *id = cli_operand(arguments, 1);
    OA_AUTO(oa_value) signal = NULL;
    OA_AUTO(oa_store) store = NULL;
    OA_AUTO(oa_pipeline) pipeline = NULL;
    OA_TRY(cli_read_object(arguments, "signal", &signal, err));
    OA_TRY(cli_open_existing_store(arguments, &store, err));
    if (!store)
        return oa_fail(err, OA_ERR_NOT_FOUND,
                       "there is no run \"%.200s\": this folder has no store; see --store", id);
    OA_AUTO(oa_value) overrides = NULL;
    OA_TRY(cli_read_overrides(arguments, &overrides, err));
    OA_TRY(oa_pipeline_load(cli_operand(arguments, 0),
                            &(oa_pipeline_options){.store = store, .overrides = overrides},
                            &pipeline, err));
    oa_invoke_options options = {
        .resume = id, .signal = signal, .signal_id = cli_value(arguments, "signal-id")};
    if (options.signal_id && !signal)
        return oa_fail(err, OA_ERR_INVALID, "--signal-id needs --signal");
    return cli_invoke(arguments, pipeline, NULL, options, exit_status, err);
}

static const cli_option options[] = {
    {"signal", "JSON|@PATH|-", "The answer that a suspended run waits for"},
    {"signal-id", "ID", "Refuse the signal unless the run waits for this one"},
    CLI_INVOCATION_OPTIONS,
    {0},
};

const cli_command cli_resume_command = {
    .name = "resume",
    .operands = "FILE ID",
    .summary = "Continue a run that was suspended, stopped or failed",
    .example = "oa resume refund.yaml order-1042 --signal '{\"approved\": true}'",
    .options = options,
    .run = resume,
};
