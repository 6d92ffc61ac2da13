/* Requests that are sent again. A repeat starts nothing, and gets the run of the first.
 *
 * A request is known by its Idempotency-Key. One of an official client that has none is known only
 * by its content, which is enough to refuse a retry but never to answer it. Either way the run
 * keeps a digest among its labels, which are saved with the claim that accepts the request. So the
 * two cannot be parted by a crash, and go together when the run is removed.
 *
 * Threads: as the request. */
#ifndef CLI_SERVER_REPEATS_H
#define CLI_SERVER_REPEATS_H

#include "server/call.h"

#define SERVE_MAX_KEY_BYTES 255
#define SERVE_KEY_REUSED_CATEGORY "idempotency_key_reused"

/* How a route answers a repeat. */
typedef struct serve_replay {
    /* On the loop. The run is still `running` only if that was not waited for, or cannot be. */
    oa_status (*reply)(const serve_call *call, const oa_value *record, oa_error **err);
    bool waits; /* for the run to end or pause */
    bool streams;
} serve_replay;

/* For a handler, before serve_prepare(). If this is a repeat, it sets `*is_repeat` and sees to the
 * reply, and the handler has nothing more to do. */
OA_CHECKED oa_status serve_check_repeat(serve_call *call, const oa_value *body, serve_replay replay,
                                        bool *is_repeat, oa_error **err);
/* For a listener's `on_end`. A run may have been refused because the same request got there first.
 * If so this returns true, and sees to the reply. */
bool serve_follow_twin(serve_call *call, const serve_run *run);

/* For start.c: marks `call->unstarted`, so that a repeat finds it. */
OA_CHECKED oa_status serve_mark_run(const serve_call *call, oa_error **err);
/* For start.c, once the call listens to its run. */
void serve_watch_repeatable(const serve_call *call);
/* For access.c, when the request is over and before its listener leaves. */
void serve_end_repeatable(serve_call *call);

/* Whether to run this run's request again might call a tool a second time.
 * Threads: any that may block. */
bool serve_may_have_called_tool(const serve_server *server, const serve_pipeline *served,
                                const char *run_id);

#endif
