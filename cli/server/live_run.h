/* A run that this server has in flight. It belongs to no request: any number of listeners hear its
 * events and its end, on the loop, and it goes on when they leave.
 *
 * Threads: its maker's until it is started, and then the loop's. Its turn runs on a thread of the
 * library's (async.h), which writes only the fields that say so. */
#ifndef CLI_SERVER_LIVE_RUN_H
#define CLI_SERVER_LIVE_RUN_H

#include "tokens.h"

#include <stdatomic.h>

/* Any server continues a run with this label if its wait expires and, unless the label is false, if
 * it is interrupted. */
#define SERVE_LABEL "served_by"

typedef struct serve_listener {
    /* Hears OA_EVENT_RUN_ACCEPTED and its `events`. May be NULL, and may leave. */
    void (*on_event)(void *data, const serve_run *run, const oa_event *event);
    /* By now it has left. */
    void (*on_end)(void *data, const serve_run *run);
    void *data;
    uint64_t events; /* 0: the run's. With a store, any of SERVE_STREAMED_EVENTS can be heard */
    bool owns_run;   /* if it leaves before the end, the run is cancelled */

    serve_run *run; /* NULL unless it is listening */
    LIST_ENTRY(serve_listener) link;
} serve_listener;

struct serve_run {
    serve_server *server;
    const serve_pipeline *pipeline;
    serve_tokens *tokens;
    const serve_token *payer; /* the token that began it, if that has a name and still exists */

    /* For its maker to fill in. What they point at must be kept with serve_run_keep(). */
    oa_invoke_options options;
    const oa_value *input;
    uint64_t events; /* as in oa_async_options */
    bool is_chat;
    bool has_key;          /* its request had an Idempotency-Key */
    bool wants_acceptance; /* fills in `acceptance` */

    /* The turn's, to be read from OA_EVENT_RUN_ACCEPTED on. */
    _Atomic(oa_value *) id, invocation_id;
    int64_t epoch;        /* at which the turn claimed the run, or 0 if that is not known */
    int64_t first_step;   /* the number of the first step that it takes */
    oa_value *acceptance; /* the run's result as it was stored then, or NULL */
    serve_notice *notice; /* the turn's alone */
    /* The turn's, to be read at the end. Without `error`, there is a `turn`. */
    oa_error *error; /* the server's own failure */
    oa_turn *turn;
    bool superseded;    /* another process has claimed the run, so `turn` is not how it ended */
    bool forbids_retry; /* it failed, and to send its request again would do no good, or harm */
    oa_value *stored;   /* the run's result, if it was superseded or is left for the next server */

    atomic_bool abandoned; /* it was cancelled for good, and not by the server's stopping */
    atomic_bool cut_off;   /* the server's stopping has cancelled it */
    oa_value *kept, *labels, *earlier_usage;
    uint64_t began_ms;
    oa_async *async;
    struct event *readable;
    LIST_HEAD(, serve_listener) listeners;
    TAILQ_ENTRY(serve_run) link;
};

/* Whether a server continues the run if it is cut off. Nobody could ask for the reply to a chat
 * turn that has no key. */
static inline bool serve_run_outlasts_server(const serve_run *run) {
    return !run->is_chat || run->has_key;
}

/* Making one, on any thread. */

/* @param stored The record or the summary of the run to continue. NULL for a new run. */
OA_CHECKED oa_status serve_run_new(serve_server *server, const serve_pipeline *pipeline,
                                   serve_tokens *tokens, const oa_value *stored, serve_run **out,
                                   oa_error **err);
/* Only for one that was never started. */
void serve_run_free(serve_run *run);
OA_DEFINE_AUTO(serve_run);
/* Both keep something for as long as the run, and take NULL for nothing. */
OA_CHECKED oa_status serve_run_keep(serve_run *run, const oa_value *value, oa_error **err);
OA_CHECKED oa_status serve_run_keep_text(serve_run *run, const char *text, const char **out,
                                         oa_error **err);
/* Counts a new run against the token's limits, now and whenever it is continued. */
OA_CHECKED oa_status serve_run_set_payer(serve_run *run, const serve_token *token, oa_error **err);

/* On the loop. */

/* Why the run may not begin now, or NULL. */
const char *serve_why_no_room(const serve_run *run);
/* Takes the run, which is freed after its end, or at once on failure. */
OA_CHECKED oa_status serve_run_start(serve_run *run, oa_error **err);
/* NULL until it is accepted. */
const char *serve_run_id(const serve_run *run);
/* The run in flight with this id, or NULL. */
serve_run *serve_find_run(const serve_server *server, const char *id);
void serve_run_listen(serve_run *run, serve_listener *listener);
/* Does nothing unless it is listening. */
void serve_run_leave(serve_listener *listener);
/* Cancels it for good. */
void serve_run_abandon(serve_run *run);
/* Cancels every run, for the next server to continue. */
void serve_cut_off_runs(serve_server *server);

/* turn.c. Has a run that is cut off saved for the next server. Threads: any. */
void serve_release_run(const serve_run *run);
/* The work of a run's handle. */
oa_status serve_take_turn(const oa_cancel *cancel, oa_observer *observer, void *data,
                          oa_error **err);

#endif
