/* Handles the routes that start, signal, resume and read a run, and answers their clients as the
 * run goes. A handler runs on a worker, once access.c has admitted its request, and a listener on
 * the loop.
 */
#include "runs.h"

#include "body.h"
#include "failure.h"
#include "repeats/repeats.h"
#include "streams/stream.h"
#include "terminal/approval.h"

#include <string.h>
#include <strings.h>

oa_status serve_get_run(http_request *request, oa_error **err) {
    const serve_call *call = serve_call_of(request);
    OA_AUTO(oa_value) result = NULL;
    OA_TRY(oa_pipeline_stored_result(call->pipeline->pipeline, call->record, &result, err));
    http_reply(request, HTTP_OK, NULL, result);
    return OA_OK;
}

/* Answering. */

static void reply_with_run(http_request *request, int status, const oa_value *result) {
    char location[sizeof "/runs/" + OA_STORE_MAX_KEY_BYTES];
    if (status == HTTP_ACCEPTED && result) {
        (void)snprintf(location, sizeof location, "/runs/%s", cli_text_at(result, "run_id"));
        http_set_header(request, "Location", location);
    }
    http_reply(request, status, "result", result);
}

static oa_status describe_failure(const serve_run *run, oa_value **result, oa_error **err) {
    OA_AUTO(oa_value) error =
        serve_describe_error(run->server, oa_turn_error(run->turn), oa_turn_bucket(run->turn));
    OA_TRY(cli_made(error, err));
    OA_TRY(oa_value_extend(&error, oa_value_get(*result, "error"), err));
    return oa_value_set(result, "error", error, err);
}

/* To report our own failure would invite the client to start the run a second time. */
static int status_of_stored(const oa_value *result) {
    if (oa_value_get(result, "error"))
        return HTTP_CONFLICT;
    return strcmp(cli_text_at(result, "status"), "completed") ? HTTP_ACCEPTED : HTTP_OK;
}

static oa_status answer(http_request *request, const serve_run *run, oa_error **err) {
    const oa_outcome *outcome = run->error ? NULL : oa_turn_outcome(run->turn);
    if (!outcome) {
        serve_report_run(request, run);
        return OA_OK;
    }
    if (run->stored) {
        reply_with_run(request, status_of_stored(run->stored), run->stored);
        return OA_OK;
    }
    OA_AUTO(oa_value) result = NULL;
    OA_TRY(oa_pipeline_result(run->pipeline->pipeline, outcome, &result, err));
    int status = oa_outcome_ending(outcome) == OA_SUSPENDED ? HTTP_ACCEPTED : HTTP_OK;
    if (oa_outcome_ending(outcome) == OA_FAILED) {
        status = serve_failure_status(request, run);
        OA_TRY(describe_failure(run, &result, err));
    }
    reply_with_run(request, status, result);
    return OA_OK;
}

static void on_end(void *data, const serve_run *run) {
    serve_call *call = data;
    OA_AUTO(oa_error) error = NULL;
    if (serve_follow_twin(call, run))
        return;
    serve_name_run(call, run);
    serve_stream_end(call, run);
    if (answer(call->request, run, &error) != OA_OK)
        serve_report_error(call->request, error);
    http_end(call->request);
}

static void answer_at_once(void *data, const serve_run *run, const oa_event *accepted) {
    (void)accepted;
    serve_call *call = data;
    serve_name_run(call, run);
    reply_with_run(call->request, HTTP_ACCEPTED, run->acceptance);
    serve_run_leave(&call->listener);
    http_end(call->request);
}

static bool waits_for_end(const http_request *request) {
    const char *wait = http_query(request, "wait", 0);
    return !wait || !strcasecmp(wait, "true");
}

static bool wants_stream(const http_request *request) {
    const char *accept = http_header(request, "Accept");
    return waits_for_end(request) && accept && strcasestr(accept, "text/event-stream");
}

/* A stream gets the first event and the last. The rest are at /runs/ID/events. */
static oa_status answer_repeat(const serve_call *call, const oa_value *record, oa_error **err) {
    http_request *request = call->request;
    OA_AUTO(oa_value) result = NULL;
    OA_TRY(oa_pipeline_stored_result(call->pipeline->pipeline, record, &result, err));
    OA_AUTO(oa_value) accepted =
        oa_value_pack("{s:v, s:v}", "run_id", oa_value_get(record, "run_id"), "invocation_id",
                      oa_value_get(record, "invocation_id"));
    if (wants_stream(request))
        http_send_event(request, "accepted", accepted);
    int status = oa_value_get(result, "error") ? serve_stored_failure_status(result)
                                               : status_of_stored(result);
    reply_with_run(request, waits_for_end(request) ? status : HTTP_ACCEPTED, result);
    return OA_OK;
}

/* Starting. */

static oa_status check_query(const http_request *request, oa_error **err) {
    const char *wait = http_query(request, "wait", 0);
    const char *leaving = http_query(request, "on_disconnect", 0);
    if (wait && strcasecmp(wait, "true") != 0 && strcasecmp(wait, "false") != 0)
        return oa_fail(err, OA_ERR_INVALID, "the parameter wait must be true or false");
    if (leaving && strcmp(leaving, "continue") != 0)
        return oa_fail(err, OA_ERR_INVALID, "the parameter on_disconnect can only be continue");
    return OA_OK;
}

static oa_status start(serve_call *call, const oa_value *body, serve_prepare_fn prepare,
                       oa_error **err) {
    bool waits = waits_for_end(call->request);
    bool streams = wants_stream(call->request);
    bool is_repeat = false;
    OA_TRY(check_query(call->request, err));
    OA_TRY(serve_check_repeat(call, body, (serve_replay){answer_repeat, waits, streams}, &is_repeat,
                              err));
    if (is_repeat)
        return OA_OK;
    OA_TRY(prepare(call, body, err));
    OA_TRY(serve_run_keep(call->unstarted, body, err));
    if (!waits)
        OA_TRY(serve_require_store(call->server, "wait=false", err));
    call->unstarted->wants_acceptance = !waits;
    call->listener.on_event = !waits ? answer_at_once : streams ? serve_stream_event : NULL;
    call->listener.on_end = on_end;
    serve_start(call, streams ? SERVE_STREAMED_EVENTS : 0);
    if (http_query(call->request, "on_disconnect", 0))
        call->listener.owns_run = false;
    return OA_OK;
}

static oa_status check_keys(const oa_value *body, oa_error **err) {
    static const char *const known[] = {"input", "metadata", "session_id", "run_id",
                                        "correlation_id"};
    const char *stray = serve_stray_key(body, known, CLI_COUNT(known));
    if (!stray)
        return OA_OK;
    return oa_fail(err, OA_ERR_INVALID,
                   "the body has the key \"%.80s\", and may have only input, metadata, session_id, "
                   "run_id and correlation_id; the pipeline's fields go inside input",
                   stray);
}

static oa_status read_ids(const serve_call *call, const oa_value *body, oa_error **err) {
    serve_run *run = call->unstarted;
    oa_invoke_options *options = &run->options;
    const char *session_id = http_header(call->request, "X-Session-Id");
    const char *run_id = NULL;
    OA_TRY(serve_read_id(body, "session_id", &session_id, err));
    OA_TRY(serve_read_id(body, "run_id", &run_id, err));
    OA_TRY(serve_read_id(body, "correlation_id", &options->correlation_id, err));
    OA_TRY(serve_set_session(run, session_id, err));
    if (!run_id)
        return OA_OK;
    OA_AUTO(oa_value) own_id = NULL;
    OA_TRY(serve_own_id(call, run_id, &own_id, err));
    options->invocation_id = oa_value_string(own_id);
    return serve_run_keep(run, own_id, err);
}

oa_status serve_read_and_start(http_request *request, serve_prepare_fn prepare, oa_error **err) {
    OA_AUTO(oa_value) body = NULL;
    OA_TRY(serve_read_body(request, &body, err));
    return start(serve_call_of(request), body, prepare, err);
}

static oa_status prepare_run(serve_call *call, const oa_value *body, oa_error **err) {
    const oa_value *metadata = NULL;
    OA_TRY(check_keys(body, err));
    OA_TRY(serve_read_entry(body, "metadata", OA_KIND_MAP, &metadata, err));
    OA_TRY(serve_prepare(call, metadata, err));
    serve_run *run = call->unstarted;
    OA_TRY(serve_read_entry(body, "input", OA_KIND_MAP, &run->input, err));
    OA_TRY(oa_pipeline_check_input(call->pipeline->pipeline, run->input, err));
    return read_ids(call, body, err);
}

oa_status serve_post_run(http_request *request, oa_error **err) {
    return serve_read_and_start(request, prepare_run, err);
}

/* Who answers is the token's to say, and never the request's. */
static oa_status prepare_answer(serve_call *call, oa_error **err) {
    OA_TRY(serve_prepare(call, NULL, err));
    call->unstarted->options.answered_by = call->token->name;
    /* Nobody has been told of a wait that the invocation under way may open. */
    const char *status = cli_text_at(call->record, "status");
    if (status && !strcmp(status, "running"))
        call->unstarted->options.seen_epoch--;
    return OA_OK;
}

static oa_status prepare_signals(serve_call *call, const oa_value *signals, oa_error **err) {
    for (size_t i = 0; i < oa_value_count(signals); i++)
        if (oa_value_kind(oa_value_at(signals, i)) != OA_KIND_MAP)
            return oa_fail(err, OA_ERR_INVALID,
                           "the body must map ids of waits to objects, unlike its key \"%.80s\"",
                           oa_value_string(oa_value_key_at(signals, i)));
    OA_TRY(prepare_answer(call, err));
    call->unstarted->options.signals = signals;
    return OA_OK;
}

oa_status serve_post_signals(http_request *request, oa_error **err) {
    return serve_read_and_start(request, prepare_signals, err);
}

static oa_status prepare_signal(serve_call *call, const oa_value *signal, oa_error **err) {
    OA_TRY(prepare_answer(call, err));
    serve_run *run = call->unstarted;
    run->options.signal = signal;
    /* An approval names its signal itself, and one that is stale is a conflict like any other. */
    run->options.signal_id = cli_text_at(signal, "signal_id");
    return serve_run_keep_text(run, http_query(call->request, "signal_id", 0),
                               &run->options.signal_id, err);
}

oa_status serve_post_signal(http_request *request, oa_error **err) {
    return serve_read_and_start(request, prepare_signal, err);
}

/* The engine would give such a run's outcome again, as if something had been done. */
static oa_status check_resumable(const oa_value *record, oa_error **err) {
    const char *status = cli_text_at(record, "status");
    const char *id = cli_text_at(record, "run_id");
    if (status && !strcmp(status, "completed"))
        return oa_fail(err, OA_ERR_CONFLICT, "run \"%.200s\" has already completed", id);
    if (status && !strcmp(status, "suspended") &&
        !cli_has_expired(oa_value_get(record, "suspension")))
        return oa_fail(err, OA_ERR_CONFLICT,
                       "run \"%.200s\" waits for a signal: POST it to /runs/ID/signal", id);
    return OA_OK;
}

/* By cancelling and resuming, a caller could have an approved tool called any number of times. A
 * run that is still running counts, since it may be cancelled before this request claims it. */
static oa_status check_answers(const serve_call *call, oa_error **err) {
    const char *status = cli_text_at(call->record, "status");
    const char *id = cli_text_at(call->record, "run_id");
    if ((call->token->rights & SERVE_APPROVE) || !status ||
        (strcmp(status, "cancelled") != 0 && strcmp(status, "running") != 0))
        return OA_OK;
    OA_AUTO(oa_value) history = NULL;
    OA_TRY(oa_history_load(call->server->store, id, &history, err));
    const oa_value *steps = oa_value_get(history, "steps");
    for (size_t i = 0; i < oa_value_count(steps); i++) {
        const oa_value *step = oa_value_at(steps, i);
        if (!strcmp(cli_text_at(step, "kind"), "signal") &&
            !oa_value_get(oa_value_get(step, "signal"), "expired"))
            return oa_fail_with(
                err, OA_ERR_INVALID, &(oa_error_options){.category = http_category(HTTP_FORBIDDEN)},
                "run \"%.200s\" has been answered, and to resume it could repeat what "
                "was approved once; this token lacks the right \"approve\"",
                id);
    }
    return OA_OK;
}

static oa_status prepare_resume(serve_call *call, const oa_value *body, oa_error **err) {
    (void)body;
    OA_TRY(check_resumable(call->record, err));
    OA_TRY(check_answers(call, err));
    return serve_prepare(call, NULL, err);
}

oa_status serve_post_resume(http_request *request, oa_error **err) {
    serve_call *call = serve_call_of(request);
    OA_AUTO(oa_value) body = NULL;
    if (evbuffer_get_length(http_body(request)) > 0)
        OA_TRY(serve_read_body(request, &body, err));
    if (oa_value_count(body) > 0)
        return oa_fail(err, OA_ERR_INVALID,
                       "a run is resumed as it was saved, so the body must be empty or {}");
    return start(call, NULL, prepare_resume, err);
}
