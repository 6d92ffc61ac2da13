/* Error replies. They carry a category and a safe summary, and by default no provider's text. */
#ifndef CLI_SERVER_FAILURE_H
#define CLI_SERVER_FAILURE_H

#include "live_run.h"

/* The status for a run whose turn failed. It also sets the headers that say when to try again. */
int serve_failure_status(http_request *request, const serve_run *run);

/* All that a client may learn of an error. NULL if memory ran out. */
oa_value *serve_describe_error(const serve_server *server, const oa_error *error, oa_bucket bucket);

void serve_refuse(http_request *request, int status, const char *message);
void serve_report_error(http_request *request, const oa_error *error);
/* For a run that has ended with an `error`, or whose turn failed. */
void serve_report_run(http_request *request, const serve_run *run);

/* For a repeat whose run had failed. `run` is its record or its result. */
int serve_stored_failure_status(const oa_value *run);
void serve_report_stored(http_request *request, const oa_value *run);

#endif
