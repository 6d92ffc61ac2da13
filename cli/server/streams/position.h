/* How much of a run's stream a client has had, and the event id that says so.
 *
 * Steps that overlap end in one order for a listener and may be stored in another, so a count of
 * events would not do. A position names what the record names: an invocation, and for each of its
 * step numbers how far that step was told. Earlier invocations were told whole. Steps with equal
 * progress form a range, so an id is as long as the number of steps in flight:
 *
 *     9c1d3f2a.5-x.6-1.5~0b7e11aa    steps 0 to 4 are over, 5 has begun and has had one tool event
 *
 * Threads: one at a time. */
#ifndef CLI_SERVER_STREAMS_POSITION_H
#define CLI_SERVER_STREAMS_POSITION_H

#include "server/http/http.h"

/* Of an id. An event whose id would have more goes without one. */
#define SERVE_MAX_ID_PARTS 512

typedef struct serve_position {
    uint32_t invocation; /* a hash of its id, or 0 before the first event */
    int64_t ended;       /* the run's epoch, if the last event was its `result` */
    struct serve_step_range *ranges;
    size_t range_count;
    struct serve_tool_mark *marks;
    size_t mark_count;
} serve_position;

void serve_position_clear(serve_position *position);
/* Fails with OA_ERR_INVALID unless serve_position_send_id() could have written the text. */
OA_CHECKED oa_status serve_position_read(const char *id, serve_position *out, oa_error **err);
/* Makes it the id of the stream's next event. */
void serve_position_send_id(const serve_position *position, http_request *request);

bool serve_position_is_in(const serve_position *position, const char *invocation_id);
/* Moves to the start of an invocation. */
void serve_position_enter(serve_position *position, const char *invocation_id);

/* These take an event of a step of that invocation, as events.h describes it. */
bool serve_position_has(const serve_position *position, const oa_value *event);
OA_CHECKED oa_status serve_position_add(serve_position *position, const oa_value *event,
                                        oa_error **err);
/* Counts the steps from `first` to before `end` as told whole. */
OA_CHECKED oa_status serve_position_close(serve_position *position, int64_t first, int64_t end,
                                          oa_error **err);

#endif
