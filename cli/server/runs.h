/* The routes under /runs, and continuing the runs that were cut off. */
#ifndef CLI_SERVE_RUNS_H
#define CLI_SERVE_RUNS_H

#include "turn.h"

/* A stored run that has the server's name under this label, and is `running`, is due to go on. */
#define SERVE_OWNER_LABEL "served_by"

oa_status serve_post_run(serve_exchange *exchange, oa_error **err);
oa_status serve_post_signal(serve_exchange *exchange, oa_error **err);
oa_status serve_get_run(serve_exchange *exchange, oa_error **err);
oa_status serve_delete_run(serve_exchange *exchange, oa_error **err);

/* Starts a worker for each run that is due. */
OA_CHECKED oa_status serve_continue_runs(serve_server *server, oa_error **err);

/* events.c. Streams the turn's node events and tokens to its client. */
OA_CHECKED oa_status serve_stream_events(serve_turn *turn, oa_error **err);

#endif
