/* Pipelines behind HTTP. http/ has the sockets, call.h a request and who makes it, and live_run.h
 * a run in flight, which depends on no request.
 *
 * Threads: the loop's. What is above `http` in a serve_server never changes, so any may read it. */
#ifndef CLI_SERVER_SERVER_H
#define CLI_SERVER_SERVER_H

#include "http/histogram.h"
#include "http/http.h"
#include "notify/notify.h"

#define SERVE_DEFAULT_MAX_RUNS 1024
#define SERVE_DEFAULT_MAX_BODY_BYTES ((uint64_t)8 << 20)
#define SERVE_DEFAULT_HEADER_TIMEOUT_S 10
#define SERVE_DEFAULT_SHUTDOWN_TIMEOUT_S 15
/* Beyond one for each run. */
#define SERVE_SPARE_CONNECTIONS 8192
/* No new run begins while more events than this wait for the observers. */
#define SERVE_MAX_EVENT_BACKLOG 100000

typedef struct serve_settings {
    const char *host;
    const char *port;
    const http_route *const *tables; /* as in http_options */
    const char *token;               /* one that may do anything, or NULL */
    const char *tokens_path;         /* or NULL */
    serve_notifier *notifier;        /* not yet started, and for one pipeline; or NULL */
    const oa_value *origins;
    const oa_value *metadata;
    uint64_t max_runs;
    uint64_t max_steps;
    uint64_t max_body_bytes;
    uint64_t header_timeout_s;
    uint64_t shutdown_timeout_s;
    bool reveal_error_message;
    /* It serves `oa ui`: only to its own page on this machine, with no access log, and it continues
     * no run unasked. */
    bool serves_page;
} serve_settings;

typedef struct serve_pipeline {
    const oa_pipeline *pipeline;
    const char *name;
    oa_graph *graph;
    oa_telemetry *telemetry;
    oa_harness *stateless;
    oa_harness *sessioned; /* NULL without a store */
} serve_pipeline;

typedef struct serve_tokens serve_tokens;
typedef struct serve_run serve_run;

/* What the runs that have ended add up to. */
typedef struct serve_totals {
    http_histogram completed, suspended, failed;
    double input_tokens, output_tokens, cost;
} serve_totals;

typedef struct serve_server {
    serve_settings settings;
    oa_store *store; /* NULL for "none" */
    serve_pipeline *pipelines;
    size_t pipeline_count;
    int64_t started_at;

    http_server *http;
    serve_tokens *tokens;
    TAILQ_HEAD(, serve_run) runs;
    size_t run_count;
    LIST_HEAD(, serve_call) limited_calls; /* those of the tokens that have `max_runs` */
    bool stopping;
    serve_totals totals;
} serve_server;

/* Serves until `stop` is cancelled, and then finishes or saves the runs.
 * @param store That of all the pipelines, or NULL. */
OA_CHECKED oa_status serve_pipelines(const oa_pipeline *const *pipelines, size_t count,
                                     oa_store *store, const serve_settings *settings,
                                     const oa_cancel *stop, oa_error **err);

/* The pipeline with this name, or NULL. Threads: any. */
const serve_pipeline *serve_find_pipeline(const serve_server *server, const char *name);

/* `run` is a record, a summary, a result or a history, or NULL. Threads: any. */
bool serve_has_status(const oa_value *run, const char *wanted);

#endif
