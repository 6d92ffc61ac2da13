/* Handles the routes under /runs, which start, read, signal and cancel runs. routes.c calls the
 * handlers once a request is admitted. At the start, server.c has it continue the runs that were
 * cut off. */
#include "runs.h"

#include "body.h"
#include "failure.h"
#include "terminal/terminal.h"

#include <string.h>

/* Stored runs. */

static oa_status load_run(const serve_server *server, const char *id, oa_value **out,
                          oa_error **err) {
    if (server->store)
        OA_TRY(oa_store_load_run(server->store, id, out, err));
    const oa_value *name = oa_value_get(oa_graph_describe(server->graph), "name");
    if (oa_value_equal(oa_value_get(*out, "graph"), name))
        return OA_OK;
    return oa_fail(err, OA_ERR_NOT_FOUND, "there is no run \"%.200s\"%s", id,
                   server->store ? "" : ": this server's store is \"none\"");
}

static oa_status load_result(const serve_server *server, const char *id, oa_value **out,
                             oa_error **err) {
    OA_AUTO(oa_value) record = NULL;
    OA_TRY(load_run(server, id, &record, err));
    return oa_pipeline_stored_result(server->pipeline, record, out, err);
}

static void reply_with_run(serve_exchange *exchange, int status, const oa_value *run) {
    char location[sizeof "/runs/" + OA_STORE_MAX_KEY_BYTES];
    (void)snprintf(location, sizeof location, "/runs/%s", cli_text_at(run, "run_id"));
    if (status == SERVE_ACCEPTED)
        serve_set_header(exchange, "Location", location);
    serve_reply(exchange, status, "result", run);
}

static oa_status reply_from_store(serve_exchange *exchange, int status, const char *id,
                                  oa_error **err) {
    OA_AUTO(oa_value) run = NULL;
    OA_TRY(load_result(exchange->server, id, &run, err));
    reply_with_run(exchange, status, run);
    return OA_OK;
}

oa_status serve_get_run(serve_exchange *exchange, oa_error **err) {
    return reply_from_store(exchange, HTTP_OK, exchange->run_id, err);
}

oa_status serve_delete_run(serve_exchange *exchange, oa_error **err) {
    OA_AUTO(oa_value) record = NULL;
    OA_TRY(load_run(exchange->server, exchange->run_id, &record, err));
    const char *run_id = cli_text_at(record, "run_id");
    serve_stop_run(exchange->server, run_id);
    OA_TRY(oa_harness_cancel(exchange->server->sessioned, run_id, err));
    return reply_from_store(exchange, HTTP_OK, run_id, err);
}

/* Running. */

static void on_accepted(const char *run_id, const char *invocation_id, void *data) {
    serve_exchange *exchange = data;
    serve_on_accepted(run_id, invocation_id, exchange);
    if (exchange->waits)
        return;
    /* The run is safe in the store, so the client must hear so even if it cannot be read back. */
    if (reply_from_store(exchange, SERVE_ACCEPTED, run_id, NULL) != OA_OK) {
        OA_AUTO(oa_value) run = oa_value_pack("{s:s, s:s}", "status", "running", "run_id", run_id);
        serve_reply(exchange, SERVE_ACCEPTED, NULL, run);
    }
    serve_flush(exchange);
}

static void on_stream_accepted(const char *run_id, const char *invocation_id, void *exchange) {
    serve_on_accepted(run_id, invocation_id, exchange);
    serve_send_event(exchange, "accepted",
                     oa_value_pack("{s:s, s:s}", "run_id", run_id, "invocation_id", invocation_id));
}

static bool was_cut_off(const serve_turn *turn) {
    const serve_exchange *exchange = turn->exchange;
    return exchange->server->store && !exchange->abandoned &&
           oa_error_status(oa_turn_error(turn->result)) == OA_ERR_CANCELLED;
}

static oa_status describe_failure(const serve_turn *turn, oa_value **run, oa_error **err) {
    OA_AUTO(oa_value) error = serve_describe_error(turn->exchange, oa_turn_error(turn->result),
                                                   oa_turn_bucket(turn->result));
    OA_TRY(cli_made(error, err));
    OA_TRY(oa_value_extend(&error, oa_value_get(*run, "error"), err));
    return oa_value_set(run, "error", error, err);
}

/* To report our own failure would invite the client to start the run a second time. */
static oa_status answer_for_successor(serve_exchange *exchange, const char *id, oa_error **err) {
    OA_AUTO(oa_value) run = NULL;
    OA_TRY(load_result(exchange->server, id, &run, err));
    int status = strcmp(cli_text_at(run, "status"), "completed") ? SERVE_ACCEPTED : HTTP_OK;
    reply_with_run(exchange, oa_value_get(run, "error") ? SERVE_CONFLICT : status, run);
    return OA_OK;
}

static oa_status answer(const serve_turn *turn, oa_error **err) {
    serve_exchange *exchange = turn->exchange;
    const oa_outcome *outcome = oa_turn_outcome(turn->result);
    if (!outcome) {
        serve_report_turn(exchange, turn->result);
        return OA_OK;
    }
    if (turn->superseded)
        return answer_for_successor(exchange, oa_outcome_run_id(outcome), err);
    if (was_cut_off(turn)) {
        OA_TRY(
            oa_store_release_run(exchange->server->store, oa_outcome_invocation_id(outcome), err));
        cli_say("oa: run %s is saved, and the next server will continue it",
                oa_outcome_run_id(outcome));
        return reply_from_store(exchange, SERVE_ACCEPTED, oa_outcome_run_id(outcome), err);
    }
    OA_AUTO(oa_value) run = NULL;
    OA_TRY(oa_pipeline_result(exchange->server->pipeline, outcome, &run, err));
    int status = oa_outcome_ending(outcome) == OA_SUSPENDED ? SERVE_ACCEPTED : HTTP_OK;
    if (oa_outcome_ending(outcome) == OA_FAILED) {
        status = serve_failure_status(exchange, turn->result);
        OA_TRY(describe_failure(turn, &run, err));
    }
    reply_with_run(exchange, status, run);
    return OA_OK;
}

static oa_status dispatch(serve_turn *turn, oa_harness *harness, const oa_value *input,
                          oa_error **err) {
    serve_exchange *exchange = turn->exchange;
    bool streams = exchange->waits && exchange->accepts_events;
    if (!exchange->waits)
        OA_TRY(serve_require_store(exchange->server, "wait=false", err));
    if (streams)
        OA_TRY(serve_stream_events(turn, err));
    turn->options.labels = exchange->server->own_labels;
    turn->options.on_accepted = streams ? on_stream_accepted : on_accepted;
    OA_TRY(serve_turn_settle(turn, oa_harness_dispatch(harness, OA_PATH_UNKNOWN, input,
                                                       &turn->options, &turn->result, err)));
    return answer(turn, err);
}

static oa_status check_keys(const oa_value *body, oa_error **err) {
    OA_AUTO(oa_value) known = oa_value_pack("{s:n, s:n, s:n, s:n, s:n}", "input", "metadata",
                                            "session_id", "run_id", "correlation_id");
    OA_TRY(cli_made(known, err));
    for (size_t i = 0; i < oa_value_count(body); i++)
        if (!oa_value_find(known, oa_value_key_at(body, i)))
            return oa_fail(err, OA_ERR_INVALID,
                           "the body has the key \"%.80s\", and may have only input, metadata, "
                           "session_id, run_id and correlation_id; the pipeline's fields go "
                           "inside input",
                           oa_value_string(oa_value_key_at(body, i)));
    return OA_OK;
}

oa_status serve_post_run(serve_exchange *exchange, oa_error **err) {
    const serve_server *server = exchange->server;
    OA_AUTO(oa_value) body = NULL;
    const oa_value *input = NULL;
    const oa_value *metadata = NULL;
    OA_TRY(serve_read_body(exchange, &body, err));
    OA_TRY(check_keys(body, err));
    OA_TRY(serve_read_entry(body, "input", OA_KIND_MAP, &input, err));
    OA_TRY(oa_pipeline_check_input(server->pipeline, input, err));
    OA_TRY(serve_read_entry(body, "metadata", OA_KIND_MAP, &metadata, err));
    SERVE_TURN(turn, exchange);
    OA_TRY(serve_turn_prepare(&turn, metadata, err));
    oa_invoke_options *options = &turn.options;
    options->session_id = exchange->session_id;
    OA_TRY(serve_read_id(body, "session_id", &options->session_id, err));
    OA_TRY(serve_read_id(body, "run_id", &options->invocation_id, err));
    OA_TRY(serve_read_id(body, "correlation_id", &options->correlation_id, err));
    OA_TRY(serve_check_session(server, options->session_id, err));
    return dispatch(&turn, options->session_id ? server->sessioned : server->stateless, input, err);
}

oa_status serve_post_signal(serve_exchange *exchange, oa_error **err) {
    const serve_server *server = exchange->server;
    OA_AUTO(oa_value) signal = NULL;
    OA_TRY(serve_read_body(exchange, &signal, err));
    SERVE_TURN(turn, exchange);
    OA_TRY(serve_turn_prepare(&turn, NULL, err));
    turn.options.resume = exchange->run_id;
    turn.options.signal = signal;
    /* An approval names its signal itself, and one that is stale is a conflict like any other. */
    turn.options.signal_id =
        exchange->signal_id ? exchange->signal_id : cli_text_at(signal, "signal_id");
    return dispatch(&turn, server->store ? server->sessioned : server->stateless, NULL, err);
}

/* Continuing. */

oa_status serve_continue_run(serve_exchange *exchange, oa_error **err) {
    SERVE_TURN(turn, exchange);
    OA_TRY(serve_turn_prepare(&turn, NULL, err));
    turn.options.resume = exchange->run_id;
    turn.options.take_over = OA_ON;
    oa_status status = dispatch(&turn, exchange->server->sessioned, NULL, err);
    const oa_error *refusal =
        turn.result && !oa_turn_outcome(turn.result) ? oa_turn_error(turn.result) : NULL;
    /* A conflict means that someone else was quicker. */
    if (refusal && oa_error_status(refusal) != OA_ERR_CONFLICT)
        cli_say("oa: warning: run %s cannot be continued: %s", exchange->run_id,
                oa_error_summary(refusal));
    return status;
}
