/* Sends a run's events to a client, each with the id after which the client can rejoin. runs.c and
 * follow.c call it on the loop. Without a store there is nothing to rejoin, so there are no ids. */
#include "stream.h"

#include <string.h>

static void send_with_id(const serve_call *call, const oa_value *event) {
    if (call->server->store)
        serve_position_send_id(&call->position, call->request);
    http_send_event(call->request, cli_text_at(event, "name"), oa_value_get(event, "data"));
}

oa_status serve_stream_send(serve_call *call, const oa_value *event, oa_error **err) {
    const char *name = cli_text_at(event, "name");
    const oa_value *data = oa_value_get(event, "data");
    if (!strcmp(name, "token")) {
        http_send_event(call->request, name, data);
        return OA_OK;
    }
    if (!strcmp(name, "accepted")) {
        serve_position_enter(&call->position, cli_text_at(data, "invocation_id"));
    } else if (call->server->store) {
        OA_TRY(serve_position_add(&call->position, event, err));
    }
    send_with_id(call, event);
    return OA_OK;
}

/* The stream of a run that is continued begins after the steps that the run has taken. */
static oa_status accept_run(serve_call *call, const serve_run *run, const oa_value *event,
                            oa_error **err) {
    serve_name_run(call, run);
    serve_position_enter(&call->position,
                         cli_text_at(oa_value_get(event, "data"), "invocation_id"));
    OA_TRY(serve_position_close(&call->position, 0, run->first_step, err));
    send_with_id(call, event);
    return OA_OK;
}

static oa_status hear(serve_call *call, const serve_run *run, const oa_event *heard,
                      oa_error **err) {
    OA_AUTO(oa_value) event = NULL;
    OA_TRY(serve_live_event(call->server, heard, &event, err));
    if (oa_event_get_kind(heard) == OA_EVENT_RUN_ACCEPTED)
        return accept_run(call, run, event, err);
    return event ? serve_stream_send(call, event, err) : OA_OK;
}

void serve_stream_event(void *call, const serve_run *run, const oa_event *event) {
    if (hear(call, run, event, NULL) != OA_OK)
        http_send_event(((serve_call *)call)->request, NULL, NULL);
}

void serve_stream_end(serve_call *call, const serve_run *run) {
    if (!call->position.invocation || !call->server->store || run->error || run->stored ||
        !oa_turn_outcome(run->turn))
        return;
    call->position.ended = run->epoch;
    serve_position_send_id(&call->position, call->request);
}
