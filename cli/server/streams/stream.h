/* A run's stream to one client. Threads: as the request. */
#ifndef CLI_SERVER_STREAMS_STREAM_H
#define CLI_SERVER_STREAMS_STREAM_H

#include "events.h"
#include "server/call.h"

/* For the request that starts or continues the run, which hears every event as it happens. Both
 * keep the client's position in `call->position`. */
void serve_stream_event(void *call, const serve_run *run, const oa_event *event);
/* Gives an id to the `result` that is about to be sent, if that is how the run has ended. */
void serve_stream_end(serve_call *call, const serve_run *run);

/* Sends an event, with an id unless it is a token, and moves the position past it. */
OA_CHECKED oa_status serve_stream_send(serve_call *call, const oa_value *event, oa_error **err);

/* follow.c: GET /runs/ID/events. */
oa_status serve_get_events(http_request *request, oa_error **err);

#endif
