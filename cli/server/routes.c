/* Lists each route with its handler, its thread and what a caller needs for it. access.c enforces
 * the last column before the handler runs. */
#include "routes.h"

#include "chat.h"
#include "mcp/mcp.h"
#include "metrics.h"
#include "runs.h"
#include "streams/stream.h"

static oa_status report_health(http_request *request, oa_error **err) {
    (void)err;
    OA_AUTO(oa_value) health = oa_value_pack("{s:s}", "status", "ok");
    http_reply(request, HTTP_OK, NULL, health);
    return OA_OK;
}

const http_route serve_run_routes[] = {
    {"GET", "/runs", serve_list_runs, HTTP_ON_WORKER, SERVE_READ},
    {"POST", "/runs", serve_post_run, HTTP_ON_WORKER, SERVE_RUN},
    {"GET", "/runs/{id}", serve_get_run, HTTP_ON_WORKER, SERVE_READ | SERVE_NAMES_RUN},
    {"DELETE", "/runs/{id}", serve_delete_run, HTTP_ON_WORKER, SERVE_RUN | SERVE_NAMES_RUN},
    {"GET", "/runs/{id}/events", serve_get_events, HTTP_ON_WORKER, SERVE_READ | SERVE_NAMES_RUN},
    {"POST", "/runs/{id}/resume", serve_post_resume, HTTP_ON_WORKER, SERVE_RUN | SERVE_NAMES_RUN},
    {"POST", "/runs/{id}/signals", serve_post_signals, HTTP_ON_WORKER,
     SERVE_APPROVE | SERVE_NAMES_RUN},
    {"POST", "/runs/{id}/signal", serve_post_signal, HTTP_ON_WORKER,
     SERVE_APPROVE | SERVE_NAMES_RUN},
    {0}};

const http_route serve_other_routes[] = {
    {"POST", "/v1/chat/completions", serve_post_chat, HTTP_ON_WORKER, SERVE_RUN},
    {"POST", "/mcp", serve_post_mcp, HTTP_ON_WORKER, SERVE_RUN},
    {"GET", "/v1/models", serve_get_models, HTTP_ON_LOOP, 0},
    {"GET", "/metrics", serve_get_metrics, HTTP_ON_LOOP, SERVE_ALL_RUNS},
    {"GET", "/healthz", report_health, HTTP_ON_LOOP, SERVE_NO_TOKEN},
    {0}};
