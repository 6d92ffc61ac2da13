/* Makes a run for a request, and starts it with the request as its first listener. The handlers of
 * runs.c and chat.c call it on their worker, and the run then starts on the loop. */
#include "call.h"

#include "failure.h"
#include "repeats/repeats.h"
#include "spend.h"

static oa_status set_owner(const serve_call *call, serve_run *run, const oa_value *given,
                           oa_error **err) {
    OA_AUTO(oa_value) metadata = oa_value_ref(given);
    if (call->server->settings.metadata)
        OA_TRY(oa_value_extend(&metadata, call->server->settings.metadata, err));
    if (call->token->metadata)
        OA_TRY(oa_value_extend(&metadata, call->token->metadata, err));
    run->options.metadata = metadata;
    OA_TRY(serve_run_keep(run, metadata, err));
    return serve_run_set_payer(run, call->token, err);
}

oa_status serve_prepare(serve_call *call, const oa_value *metadata, oa_error **err) {
    if (!call->pipeline)
        return oa_fail(err, OA_ERR_INVALID, "name the pipeline to run, as ?pipeline=NAME");
    /* A stored run keeps the metadata that it began with, whoever continues it. */
    OA_TRY(serve_run_new(call->server, call->pipeline, call->tokens, call->record, &call->unstarted,
                         err));
    serve_run *run = call->unstarted;
    OA_TRY(serve_mark_run(call, err));
    run->options.seen_epoch = cli_int_at(call->record, "epoch");
    if (!call->record)
        OA_TRY(set_owner(call, run, metadata, err));
    OA_TRY(serve_run_keep_text(run, http_header(call->request, "traceparent"),
                               &run->options.traceparent, err));
    OA_TRY(serve_run_keep_text(run, http_header(call->request, "tracestate"),
                               &run->options.tracestate, err));
    return serve_check_budget(call->server, run->payer, err);
}

static void start(http_request *request) {
    serve_call *call = serve_call_of(request);
    serve_run *run = call->unstarted;
    const char *why = serve_why_no_room(run);
    if (call->server->stopping) {
        serve_refuse(request, HTTP_UNAVAILABLE, "the server is stopping");
    } else if (why) {
        serve_refuse(request, HTTP_TOO_MANY_REQUESTS, why);
    } else if (serve_run_start(OA_MOVE(call->unstarted), NULL) != OA_OK) {
        serve_refuse(request, HTTP_TOO_MANY_REQUESTS, "the server has no thread or file to spare");
    } else {
        serve_run_listen(run, &call->listener);
        if (run->events)
            http_watch_client(request);
        else
            serve_watch_repeatable(call);
        return;
    }
    http_end(request);
}

void serve_start(serve_call *call, uint64_t events) {
    call->unstarted->events = events;
    /* Whoever gives a signal may go: the run is somebody else's. Whoever gives a key can come
     * back for it. */
    call->listener.owns_run = events && !call->record && !call->unstarted->has_key;
    http_defer(call->request, start);
}

void serve_name_run(const serve_call *call, const serve_run *run) {
    if (!serve_run_id(run))
        return;
    http_set_header(call->request, "X-Run-Id", serve_run_id(run));
    http_note(call->request, "run", serve_run_id(run));
}
