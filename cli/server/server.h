/* The HTTP server of `oa serve`.
 *
 * One thread, the loop, owns every socket and never blocks. Each request that needs the graph or
 * the store gets a thread of its own, a worker, and the two meet only in an exchange (exchange.h).
 */
#ifndef CLI_SERVE_SERVER_H
#define CLI_SERVE_SERVER_H

#include "command.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#define SERVE_DEFAULT_MAX_RUNS 1024
#define SERVE_DEFAULT_MAX_BODY_BYTES ((uint64_t)8 << 20)
#define SERVE_DEFAULT_HEADER_TIMEOUT_S 10
#define SERVE_DEFAULT_SHUTDOWN_TIMEOUT_S 15

typedef struct serve_settings {
    const char *host;
    const char *port;
    const char *token; /* NULL if none is asked for */
    const oa_value *metadata;
    uint64_t max_runs;
    uint64_t max_steps;
    uint64_t max_body_bytes;
    uint64_t header_timeout_s;
    uint64_t shutdown_timeout_s;
    bool reveal_error_message;
} serve_settings;

typedef struct serve_exchange serve_exchange;
typedef struct serve_connection serve_connection;
typedef struct serve_lingerer serve_lingerer;

typedef struct serve_server {
    serve_settings settings;
    const oa_pipeline *pipeline;
    oa_telemetry *telemetry;
    oa_graph *graph;
    oa_store *store; /* NULL for "none" */
    oa_harness *stateless;
    oa_harness *sessioned; /* NULL without a store */
    oa_value *labels;      /* for every run */
    oa_value *own_labels;  /* for one that any server should continue if this one does not */
    int wake_fd;           /* an eventfd that the loop reads */
    int64_t started_at;

    pthread_mutex_t mutex; /* for these four, and never held while taking an exchange's */
    pthread_cond_t worker_ended;
    TAILQ_HEAD(, serve_exchange) working;
    TAILQ_HEAD(, serve_exchange) ready; /* those with news for the loop */
    size_t runs;

    /* The loop's own. */
    struct event_base *base;
    struct evhttp *http;
    struct evhttp_bound_socket *listener; /* NULL once the server is stopping */
    serve_connection **connections;       /* by descriptor */
    size_t connection_slots;
    size_t connection_count;
    size_t max_connections;
    TAILQ_HEAD(, serve_lingerer) lingerers;
    size_t lingerer_count;
    size_t unfinished_replies;
    uint64_t held_bytes; /* of the requests that are arriving or being answered */
} serve_server;

/* Serves until `stop` is cancelled, and then finishes or saves the runs. */
OA_CHECKED oa_status serve_pipeline(const oa_pipeline *pipeline, const serve_settings *settings,
                                    const oa_cancel *stop, oa_error **err);

#endif
