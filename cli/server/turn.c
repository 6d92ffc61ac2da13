/* Takes a run's turn in the harness, and settles with the store how it ended. It is the work of the
 * handle that live_run.c starts, so it may block, and touches nothing of the loop's. */
#include "live_run.h"

#include "repeats/repeats.h"
#include "terminal/terminal.h"

#include <string.h>

static oa_status load_result(const serve_run *run, const char *id, oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) record = NULL;
    OA_TRY(oa_store_load_run(run->server->store, id, &record, err));
    if (!record)
        return oa_fail(err, OA_ERR_NOT_FOUND, "run \"%s\" is no longer in the store", id);
    return oa_pipeline_stored_result(run->pipeline->pipeline, record, out, err);
}

/* NULL if the store cannot say. */
static oa_value *stored_record(const serve_server *server, const char *run_id) {
    oa_value *record = NULL;
    return server->store && oa_store_load_run(server->store, run_id, &record, NULL) == OA_OK
               ? record
               : NULL;
}

static bool is_for_next_server(const serve_run *run) {
    return run->cut_off && !run->abandoned && run->invocation_id && run->server->store &&
           serve_run_outlasts_server(run);
}

/* A run may be cut off before it is accepted or after, so both call this. */
void serve_release_run(const serve_run *run) {
    if (!is_for_next_server(run))
        return;
    oa_status has_ended =
        oa_store_release_run(run->server->store, oa_value_string(run->invocation_id), NULL);
    (void)has_ended;
}

static void on_accepted(const char *run_id, const char *invocation_id, void *data) {
    serve_run *run = data;
    run->invocation_id = oa_value_new_string(invocation_id);
    serve_release_run(run);
    run->id = oa_value_new_string(run_id);
    OA_AUTO(oa_value) record = run->options.resume ? stored_record(run->server, run_id) : NULL;
    run->epoch = run->options.resume ? cli_int_at(record, "epoch") : 1;
    run->first_step = cli_int_at(record, "step");
    run->notice =
        serve_promise_ending(run->server->settings.notifier, run_id, invocation_id, run->epoch);
    /* The run is safe in the store, so the client must hear so even if it cannot be read back. */
    if (run->wants_acceptance && load_result(run, run_id, &run->acceptance, NULL) != OA_OK)
        run->acceptance = oa_value_pack("{s:s, s:s}", "status", "running", "run_id", run_id);
}

static bool is_superseded(const serve_run *run, const char *run_id) {
    /* To fail a run that has paused, our own harness claims it again. */
    const char *category = oa_error_category(oa_turn_error(run->turn));
    if (category && !strcmp(category, "harness_signal_subscription_failed"))
        return false;
    OA_AUTO(oa_value) record = stored_record(run->server, run_id);
    return run->epoch > 0 && cli_int_at(record, "epoch") > run->epoch;
}

static oa_status settle_failure(serve_run *run, const oa_outcome *outcome, oa_error **err) {
    const char *id = oa_outcome_run_id(outcome);
    const oa_error *error = oa_turn_error(run->turn);
    run->superseded = is_superseded(run, id);
    if (run->superseded) {
        cli_say("oa: run %s was taken over or cancelled by another process", id);
        return load_result(run, id, &run->stored, err);
    }
    if (oa_error_status(error) != OA_ERR_CANCELLED) {
        cli_say("oa: run %s failed: %s", id, oa_error_summary(error));
        return OA_OK;
    }
    if (!is_for_next_server(run))
        return OA_OK;
    cli_say("oa: run %s is saved, and the next server will continue it", id);
    return load_result(run, id, &run->stored, err);
}

static oa_status dispatch(serve_run *run, const oa_invoke_options *options, oa_error **err) {
    const serve_pipeline *served = run->pipeline;
    if (run->is_chat && options->session_id)
        return oa_harness_send(served->sessioned, options->session_id,
                               oa_value_at(oa_value_get(run->input, "messages"), 0), options,
                               &run->turn, err);
    bool may_have_session = served->sessioned && (options->session_id || options->resume);
    return oa_harness_dispatch(may_have_session ? served->sessioned : served->stateless,
                               OA_PATH_UNKNOWN, run->input, options, &run->turn, err);
}

static oa_status take_turn(serve_run *run, const oa_cancel *cancel, oa_observer *observer,
                           oa_error **err) {
    oa_invoke_options options = run->options;
    options.cancel = cancel;
    options.observers = &observer;
    options.observer_count = 1;
    options.on_accepted = on_accepted;
    options.data = run;
    /* A batch's row keeps to the batch's budget, whoever continues it. */
    OA_AUTO(oa_budget) of_batch = NULL;
    if (options.resume && !options.budget && run->server->store) {
        OA_TRY(oa_batch_find_budget(run->server->store, options.resume, cancel, &of_batch, err));
        options.budget = of_batch;
    }
    /* The turn holds its own failure, and there is none only if memory ran out. */
    oa_status ignored = dispatch(run, &options, NULL);
    (void)ignored;
    OA_TRY(cli_made(run->turn, err));
    const oa_outcome *outcome = oa_turn_outcome(run->turn);
    const oa_error *error = oa_turn_error(run->turn);
    /* A conflict means that another server was quicker. */
    if (!outcome && options.take_over == OA_ON && oa_error_status(error) != OA_ERR_CONFLICT)
        cli_say("oa: warning: run %s cannot be continued: %s", options.resume,
                oa_error_summary(error));
    if (!outcome)
        return OA_OK;
    cli_warn_if_scripted(oa_outcome_usage(outcome));
    if (oa_outcome_ending(outcome) != OA_FAILED)
        return OA_OK;
    OA_TRY(settle_failure(run, outcome, err));
    run->forbids_retry = !run->stored && (run->has_key || options.resume ||
                                          serve_may_have_called_tool(run->server, run->pipeline,
                                                                     oa_outcome_run_id(outcome)));
    return OA_OK;
}

oa_status serve_take_turn(const oa_cancel *cancel, oa_observer *observer, void *data,
                          oa_error **err) {
    serve_run *run = data;
    serve_notifier *notifier = run->server->settings.notifier;
    oa_status status = take_turn(run, cancel, observer, err);
    /* One that another process has, or will continue, is that one's to tell of. */
    if (status == OA_OK && !run->stored)
        serve_notice_send(notifier, OA_MOVE(run->notice), oa_turn_ending(run->turn));
    else
        serve_notice_leave(notifier, OA_MOVE(run->notice));
    return status;
}
