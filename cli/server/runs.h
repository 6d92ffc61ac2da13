/* The routes under /runs, and continuing the runs that were cut off. */
#ifndef CLI_SERVE_RUNS_H
#define CLI_SERVE_RUNS_H

#include "turn.h"

/* A run with this label is continued by any server, if it is interrupted. */
#define SERVE_LABEL "served_by"

oa_status serve_post_run(serve_exchange *exchange, oa_error **err);
oa_status serve_post_signal(serve_exchange *exchange, oa_error **err);
oa_status serve_get_run(serve_exchange *exchange, oa_error **err);
oa_status serve_delete_run(serve_exchange *exchange, oa_error **err);

/* The handler that continues an interrupted run, with no client (takeover.c). */
oa_status serve_continue_run(serve_exchange *exchange, oa_error **err);

/* events.c. Streams the turn's node events and tokens to its client. */
OA_CHECKED oa_status serve_stream_events(serve_turn *turn, oa_error **err);

#endif
