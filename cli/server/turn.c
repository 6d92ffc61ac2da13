/* Prepares the invocation's options for a request, and settles what its client is told afterwards.
 * runs.c and chat.c call it around each turn, on the request's worker thread. */
#include "turn.h"

#include "terminal/terminal.h"

#include <string.h>

enum {
    DRAIN_MS = 30000
};

void serve_turn_clear(serve_turn *turn) {
    oa_value_free(turn->metadata);
    oa_observer_free(turn->observer);
    oa_turn_free(turn->result);
}

/* 0 if the store cannot say. */
static int64_t stored_epoch(const serve_server *server, const char *run_id) {
    OA_AUTO(oa_value) record = NULL;
    if (!server->store || oa_store_load_run(server->store, run_id, &record, NULL) != OA_OK)
        return 0;
    return oa_value_int(oa_value_get(record, "epoch"));
}

void serve_on_accepted(const char *run_id, const char *invocation_id, void *data) {
    (void)invocation_id;
    serve_exchange *exchange = data;
    exchange->epoch = exchange->run_id ? stored_epoch(exchange->server, run_id) : 1;
    serve_note_accepted(exchange, run_id);
    serve_set_header(exchange, "X-Run-Id", run_id);
}

oa_status serve_turn_prepare(serve_turn *turn, const oa_value *metadata, oa_error **err) {
    serve_exchange *exchange = turn->exchange;
    const serve_server *server = exchange->server;
    turn->metadata = oa_value_ref(metadata);
    /* A stored run keeps the metadata that it began with, whichever server continues it. */
    if (server->settings.metadata && !exchange->run_id)
        OA_TRY(oa_value_extend(&turn->metadata, server->settings.metadata, err));
    turn->options = (oa_invoke_options){.metadata = turn->metadata,
                                        .traceparent = exchange->traceparent,
                                        .tracestate = exchange->tracestate,
                                        .cancel = exchange->cancel,
                                        .max_steps = server->settings.max_steps,
                                        .labels = server->labels,
                                        .on_accepted = serve_on_accepted,
                                        .data = exchange};
    return OA_OK;
}

oa_status serve_turn_stream(serve_turn *turn, oa_observer_fn function,
                            const oa_observer_options *options, oa_error **err) {
    OA_TRY(oa_observer_new(function, options, &turn->observer, err));
    turn->options.observers = &turn->observer;
    turn->options.observer_count = 1;
    serve_watch_client(turn->exchange);
    return OA_OK;
}

static bool is_superseded(const serve_turn *turn, const char *run_id) {
    const serve_exchange *exchange = turn->exchange;
    /* To fail a run that has paused, our own harness claims it again. */
    const char *category = oa_error_category(oa_turn_error(turn->result));
    if (category && !strcmp(category, "harness_signal_subscription_failed"))
        return false;
    return exchange->epoch > 0 && stored_epoch(exchange->server, run_id) > exchange->epoch;
}

oa_status serve_turn_settle(serve_turn *turn, oa_status status) {
    if (!turn->result)
        return status ? status : OA_ERR_NOMEM;
    const oa_outcome *outcome = oa_turn_outcome(turn->result);
    if (!outcome)
        return OA_OK;
    serve_exchange *exchange = turn->exchange;
    cli_warn_if_scripted(oa_outcome_usage(outcome));
    bool failed = oa_outcome_ending(outcome) == OA_FAILED;
    turn->superseded = failed && is_superseded(turn, oa_outcome_run_id(outcome));
    if (turn->superseded)
        cli_say("oa: run %s was taken over or cancelled by another process",
                oa_outcome_run_id(outcome));
    else if (failed && status != OA_ERR_CANCELLED)
        cli_say("oa: run %s failed: %s", oa_outcome_run_id(outcome),
                oa_error_summary(oa_turn_error(turn->result)));
    if (turn->observer && !exchange->abandoned &&
        oa_graph_drain_events_for(exchange->server->graph, oa_outcome_invocation_id(outcome),
                                  DRAIN_MS, NULL, NULL) != OA_OK)
        cli_say("oa: warning: the stream of run %s lacks its last events",
                oa_outcome_run_id(outcome));
    return OA_OK;
}

oa_status serve_require_store(const serve_server *server, const char *what, oa_error **err) {
    if (server->store)
        return OA_OK;
    return oa_fail(err, OA_ERR_INVALID, "%s needs a store, and this server's is \"none\"", what);
}

oa_status serve_check_session(const serve_server *server, const char *session_id, oa_error **err) {
    if (session_id && !*session_id)
        return oa_fail(err, OA_ERR_INVALID, "the session id is empty");
    return session_id ? serve_require_store(server, "a session", err) : OA_OK;
}
