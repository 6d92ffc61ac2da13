/* `oa resume`: continues a stored run, with answers if it waits for any. main.c calls it, and
 * invocation.c does the rest. The store must exist already. */
#include "commands/invocation.h"

#include "terminal/approval.h"

/* Gives the signal under the id of each wait that the run has now. */
static oa_status answer_all(const oa_pipeline *pipeline, const char *id, const oa_value *signal,
                            oa_value **signals, oa_error **err) {
    OA_AUTO(oa_value) record = NULL;
    OA_AUTO(oa_value) result = NULL;
    OA_TRY(oa_store_load_run(oa_graph_checkpointer(oa_pipeline_graph(pipeline)), id, &record, err));
    if (record)
        OA_TRY(oa_pipeline_stored_result(pipeline, record, &result, err));
    const oa_value *waits = oa_value_get(result, "signals");
    for (size_t i = 0; i < oa_value_count(waits); i++) {
        const oa_value *wait = oa_value_at(waits, i);
        if (!cli_has_expired(wait))
            OA_TRY(oa_value_set(signals, cli_text_at(wait, "signal_id"), signal, err));
    }
    return OA_OK;
}

static oa_status resume(const cli_arguments *arguments, int *exit_status, oa_error **err) {
    const char *id = cli_operand(arguments, 1);
    OA_AUTO(oa_value) signal = NULL;
    OA_AUTO(oa_value) signals = NULL;
    OA_AUTO(oa_pipeline) pipeline = NULL;
    OA_TRY(cli_read_object(arguments, "signal", &signal, err));
    OA_TRY(cli_read_object(arguments, "signals", &signals, err));
    const char *signal_id = cli_value(arguments, "signal-id");
    bool all = cli_value(arguments, "all") != NULL;
    if ((signal_id || all) && !signal)
        return oa_fail(err, OA_ERR_INVALID, "--%s needs --signal", all ? "all" : "signal-id");
    if ((signal_id && all) || (signal && signals))
        return oa_fail(err, OA_ERR_INVALID, "give %s, not both",
                       signals ? "--signal or --signals" : "--signal-id or --all");
    OA_TRY(cli_load_for_stored_run(arguments, CLI_CONTINUE_RUN, &pipeline, err));
    if (all)
        OA_TRY(answer_all(pipeline, id, signal, &signals, err));
    /* If --all found no open wait, the library says why the signal has no taker. */
    oa_invoke_options options = {.resume = id,
                                 .signal = signals ? NULL : signal,
                                 .signal_id = signal_id,
                                 .signals = signals,
                                 .answered_by = cli_value(arguments, "by")};
    return cli_invoke(arguments, pipeline, NULL, options, exit_status, err);
}

static const cli_option options[] = {
    {"signal", "JSON|@PATH|-", "The answer that a suspended run waits for"},
    {"signal-id", "ID", "The wait that it answers; it is refused unless that is open"},
    {"all", NULL, "Give the signal to every open wait"},
    {"signals", "JSON|@PATH|-", "Several answers at once, under the ids of their waits"},
    {"by", "NAME", "Who answers, for the run's history"},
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
