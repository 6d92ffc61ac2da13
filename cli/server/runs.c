/* Handles the routes that start, signal, resume and read a run, and answers their clients as the
 * run goes. A handler runs on a worker, once access.c has admitted its request, and a listener on
 * the loop.
 */
#include "runs.h"

#include "body.h"
#include "failure.h"
#include "streams/stream.h"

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

/* Starting. */

static oa_status start(serve_call *call, oa_error **err) {
    const char *wait = http_query(call->request, "wait", 0);
    const char *accept = http_header(call->request, "Accept");
    if (wait && strcasecmp(wait, "true") != 0 && strcasecmp(wait, "false") != 0)
        return oa_fail(err, OA_ERR_INVALID, "the parameter wait must be true or false");
    const char *leaving = http_query(call->request, "on_disconnect", 0);
    if (leaving && strcmp(leaving, "continue") != 0)
        return oa_fail(err, OA_ERR_INVALID, "the parameter on_disconnect can only be continue");
    bool waits = !wait || !strcasecmp(wait, "true");
    bool streams = waits && accept && strcasestr(accept, "text/event-stream");
    if (!waits)
        OA_TRY(serve_require_store(call->server, "wait=false", err));
    call->unstarted->wants_acceptance = !waits;
    call->listener.on_event = !waits ? answer_at_once : streams ? serve_stream_event : NULL;
    call->listener.on_end = on_end;
    serve_start(call, streams ? SERVE_STREAMED_EVENTS : 0);
    if (leaving && !strcmp(leaving, "continue"))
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
    OA_AUTO(oa_value) own_id = NULL;
    if (run_id)
        OA_TRY(serve_own_id(call, run_id, &own_id, err));
    options->invocation_id = oa_value_string(own_id);
    return serve_run_keep(run, own_id, err);
}

oa_status serve_post_run(http_request *request, oa_error **err) {
    serve_call *call = serve_call_of(request);
    OA_AUTO(oa_value) body = NULL;
    const oa_value *metadata = NULL;
    OA_TRY(serve_read_body(request, &body, err));
    OA_TRY(check_keys(body, err));
    OA_TRY(serve_read_entry(body, "metadata", OA_KIND_MAP, &metadata, err));
    OA_TRY(serve_prepare(call, metadata, err));
    serve_run *run = call->unstarted;
    OA_TRY(serve_run_keep(run, body, err));
    OA_TRY(serve_read_entry(body, "input", OA_KIND_MAP, &run->input, err));
    OA_TRY(oa_pipeline_check_input(call->pipeline->pipeline, run->input, err));
    OA_TRY(read_ids(call, body, err));
    return start(call, err);
}

/* The run keeps the body. Who answers is the token's to say, and never the request's. */
static oa_status prepare_answer(serve_call *call, const oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) body = NULL;
    OA_TRY(serve_read_body(call->request, &body, err));
    OA_TRY(serve_prepare(call, NULL, err));
    call->unstarted->options.answered_by = call->token->name;
    *out = body;
    return serve_run_keep(call->unstarted, body, err);
}

oa_status serve_post_signals(http_request *request, oa_error **err) {
    serve_call *call = serve_call_of(request);
    const oa_value *signals = NULL;
    OA_TRY(prepare_answer(call, &signals, err));
    for (size_t i = 0; i < oa_value_count(signals); i++)
        if (oa_value_kind(oa_value_at(signals, i)) != OA_KIND_MAP)
            return oa_fail(err, OA_ERR_INVALID,
                           "the body must map ids of waits to their answers, and \"%.80s\" has no "
                           "object",
                           oa_value_string(oa_value_key_at(signals, i)));
    call->unstarted->options.signals = signals;
    return start(call, err);
}

oa_status serve_post_signal(http_request *request, oa_error **err) {
    serve_call *call = serve_call_of(request);
    const oa_value *signal = NULL;
    OA_TRY(prepare_answer(call, &signal, err));
    serve_run *run = call->unstarted;
    run->options.signal = signal;
    /* An approval names its signal itself, and one that is stale is a conflict like any other. */
    run->options.signal_id = cli_text_at(signal, "signal_id");
    OA_TRY(serve_run_keep_text(run, http_query(request, "signal_id", 0), &run->options.signal_id,
                               err));
    return start(call, err);
}

/* The engine would give such a run's outcome again, as if something had been done. */
static oa_status check_resumable(const oa_value *record, oa_error **err) {
    const char *status = cli_text_at(record, "status");
    const char *id = cli_text_at(record, "run_id");
    if (status && !strcmp(status, "completed"))
        return oa_fail(err, OA_ERR_CONFLICT, "run \"%.200s\" has already completed", id);
    if (status && !strcmp(status, "suspended"))
        return oa_fail(err, OA_ERR_CONFLICT,
                       "run \"%.200s\" waits for a signal: POST it to /runs/ID/signal", id);
    return OA_OK;
}

oa_status serve_post_resume(http_request *request, oa_error **err) {
    serve_call *call = serve_call_of(request);
    OA_AUTO(oa_value) body = NULL;
    if (evbuffer_get_length(http_body(request)) > 0)
        OA_TRY(serve_read_body(request, &body, err));
    if (oa_value_count(body) > 0)
        return oa_fail(err, OA_ERR_INVALID,
                       "a run is resumed as it was saved, so the body must be empty or {}");
    OA_TRY(check_resumable(call->record, err));
    OA_TRY(serve_prepare(call, NULL, err));
    return start(call, err);
}
