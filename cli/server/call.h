/* A request, with who makes it and what that caller may see.
 *
 * Every request passes through serve_admit() and serve_handle(). Before a handler runs, they have
 * checked the token and the route's rights, and have loaded the run that the path names if
 * serve_may_see() allows it. So a route cannot forget a check. Threads: as the request. */
#ifndef CLI_SERVER_CALL_H
#define CLI_SERVER_CALL_H

#include "live_run.h"
#include "streams/position.h"

/* For a route's `needs`, beside the rights of tokens.h. */
enum {
    SERVE_NO_TOKEN = 8,   /* anyone may ask, and the call has no token */
    SERVE_NAMES_RUN = 16, /* its {id} is a run's, and it is handled on a worker */
    SERVE_ALL_RUNS = 32   /* it tells of every run, so a token with metadata may not ask */
};

typedef struct serve_repeatable serve_repeatable;

typedef struct serve_call {
    serve_server *server;
    http_request *request;
    serve_tokens *tokens;
    const serve_token *token;

    /* With SERVE_NAMES_RUN, that run as it is stored, and its pipeline. Otherwise the pipeline is
     * the one that the parameter `pipeline` names, or the only one, or NULL. */
    oa_value *record;
    const serve_pipeline *pipeline;

    serve_repeatable *repeatable; /* if a repeat of the request could be told (repeats.h) */
    serve_run *unstarted;         /* a run that the handler has made, until serve_start() */
    serve_listener listener;
    serve_position position; /* if the reply is a run's stream */
    void *data;              /* the handler's own */
    oa_free_fn free_data;
    bool is_limited; /* it is among the server's `limited_calls` */
    LIST_ENTRY(serve_call) link;
} serve_call;

/* The hooks of http_options. */
void serve_admit(http_request *request);
void serve_handle(http_request *request);

static inline serve_call *serve_call_of(const http_request *request) {
    return http_data(request);
}

/* Whether a run exists for this caller. `run` is a record or a summary, or NULL. */
bool serve_may_see(const serve_call *call, const oa_value *run);
/* Loads a run by any of its ids. One that the caller may not see fails as an unknown one does. */
OA_CHECKED oa_status serve_load_run(const serve_call *call, const char *id, oa_value **out,
                                    oa_error **err);
/* The id under which a run is stored if this caller chooses `id` for it. Tenants share the store's
 * ids, so one could otherwise learn from a conflict that another has the run. */
OA_CHECKED oa_status serve_own_id(const serve_call *call, const char *id, oa_value **out,
                                  oa_error **err);

/* Makes `call->unstarted`: a new run with the request's metadata, which may be NULL, under the
 * server's and the token's, or else the continuation of `call->record`. */
OA_CHECKED oa_status serve_prepare(serve_call *call, const oa_value *metadata, oa_error **err);
/* Starts that run once the handler has returned, and `call->listener` hears it. With `events`, the
 * reply is a stream. If there is no room for the run, the request is refused. */
void serve_start(serve_call *call, uint64_t events);
/* For a listener: names the run in the reply's headers and in the log, if it was accepted. */
void serve_name_run(const serve_call *call, const serve_run *run);

#endif
