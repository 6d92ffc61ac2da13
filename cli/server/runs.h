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
oa_status serve_post_resume(http_request *request, oa_error **err);
oa_status serve_post_signals(http_request *request, oa_error **err);
oa_status serve_get_run(http_request *request, oa_error **err);
/* Makes `call->unstarted`, which will keep the body. */
typedef oa_status (*serve_prepare_fn)(serve_call *call, const oa_value *body, oa_error **err);
/* Reads the body, starts the run that `prepare` makes of it, and replies as the request asks. */
OA_CHECKED oa_status serve_read_and_start(http_request *request, serve_prepare_fn prepare,
                                          oa_error **err);
/* cancel.c */
oa_status serve_delete_run(http_request *request, oa_error **err);
/* listing.c */
oa_status serve_list_runs(http_request *request, oa_error **err);
/* Reads each parameter `where` into a map from a metadata key to its text. */
OA_CHECKED oa_status serve_read_conditions(const http_request *request, oa_value **where,
                                           oa_error **err);

#endif
