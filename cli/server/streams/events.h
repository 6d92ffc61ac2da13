/* The events of a run's stream. Each is a map {name, data, closes?}, whether it was heard from the
 * run or read from its record. `closes` says that no event of that step can follow. They hold no
 * state, arguments or results, since a client may see only the `output` fields. Threads: any. */
#ifndef CLI_SERVER_STREAMS_EVENTS_H
#define CLI_SERVER_STREAMS_EVENTS_H

#include "server/server.h"

/* The kinds that they are made from, as in oa_async_options. */
#define SERVE_STREAMED_EVENTS                                                      \
    (OA_EVENT_BIT(OA_EVENT_NODE_STARTED) | OA_EVENT_BIT(OA_EVENT_NODE_COMPLETED) | \
     OA_EVENT_BIT(OA_EVENT_NODE_SUSPENDED) | OA_EVENT_BIT(OA_EVENT_LLM_TOKEN) |    \
     OA_EVENT_BIT(OA_EVENT_SCOPE_OPENED) | OA_EVENT_BIT(OA_EVENT_TOOL_CALL) |      \
     OA_EVENT_BIT(OA_EVENT_TOOL_CALL_FAILED))

/* @param[out] out NULL if a stream does not show it. */
OA_CHECKED oa_status serve_live_event(const serve_server *server, const oa_event *event,
                                      oa_value **out, oa_error **err);
/* The `node_started` of the attempt that an event is part of. NULL if memory ran out. */
oa_value *serve_start_of(const oa_value *event);

/* stored_events.c. Lists the events of what oa_history_load() gave, but for the `result`. */
OA_CHECKED oa_status serve_stored_events(const serve_server *server, const oa_value *history,
                                         oa_value **out, oa_error **err);

#endif
