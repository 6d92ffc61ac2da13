/* `oa resume`: continues a stored run, with a signal if it waits for one. main.c calls it, and
 * invocation.c does the rest. The store must exist already. */
#include "commands/invocation.h"

static oa_status resume(const cli_arguments *arguments, int *exit_status, oa_error **err) {
    const char *id = cli_operand(arguments, 1);
    OA_AUTO(oa_value) signal = NULL;
    OA_AUTO(oa_pipeline) pipeline = NULL;
    OA_TRY(cli_read_object(arguments, "signal", &signal, err));
    OA_TRY(cli_load_for_stored_run(arguments, CLI_CONTINUE_RUN, &pipeline, err));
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
