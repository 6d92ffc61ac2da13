/* GET /metrics. No figure or label tells of a token, a run or any metadata. */
#ifndef CLI_SERVER_METRICS_H
#define CLI_SERVER_METRICS_H

#include "server.h"

oa_status serve_get_metrics(http_request *request, oa_error **err);
/* Adds a run that has ended to the server's totals. */
void serve_count_run(const serve_run *run, uint64_t duration_ms);

#endif
