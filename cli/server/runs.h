/* The routes under /runs. */
#ifndef CLI_SERVER_RUNS_H
#define CLI_SERVER_RUNS_H

#include "call.h"

#define SERVE_DEFAULT_PAGE_RUNS 50
#define SERVE_MAX_PAGE_RUNS 1000
/* A page ends with the run that takes it past this. */
#define SERVE_MAX_PAGE_BYTES ((size_t)4 << 20)

oa_status serve_post_run(http_request *request, oa_error **err);
oa_status serve_post_signal(http_request *request, oa_error **err);
oa_status serve_get_run(http_request *request, oa_error **err);
/* cancel.c */
oa_status serve_delete_run(http_request *request, oa_error **err);
/* listing.c */
oa_status serve_list_runs(http_request *request, oa_error **err);

/* events.c */

/* The kinds that a run's stream has, as in oa_async_options. */
uint64_t serve_streamed_events(void);
/* The event's name in a stream. */
const char *serve_event_name(const oa_event *event);
/* Its data. NULL if memory ran out. */
oa_value *serve_describe_event(const serve_server *server, const oa_event *event);

#endif
