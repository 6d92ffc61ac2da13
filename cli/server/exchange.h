/* One request and its reply, as a worker sees them. Whoever has something to say leaves it here and
 * wakes the loop, so no run ever waits for a socket.
 *
 * Threads: the request is immutable once its worker has started. The functions are synchronised. */
#ifndef CLI_SERVE_EXCHANGE_H
#define CLI_SERVE_EXCHANGE_H

#include "server.h"

#include <event2/buffer.h>
#include <event2/http.h>
#include <stdlib.h>

/* A failure that it returns becomes the reply. */
typedef oa_status (*serve_handler_fn)(serve_exchange *exchange, oa_error **err);

/* What the loop has yet to send. */
typedef struct serve_outbox {
    int status; /* 0 until the reply has begun */
    oa_value *headers;
    struct evbuffer *bytes;
    bool streams;  /* the reply is an event stream, and not one document */
    bool watched;  /* the run is only for this client, and ends if it goes */
    bool complete; /* nothing more will come */
} serve_outbox;

struct serve_exchange {
    atomic_int references;
    serve_server *server;
    serve_handler_fn handler;
    bool reveals_error_message; /* a copy, for an observer that outlives the server */
    bool is_run;                /* it counts towards `max_runs` */

    /* The request. Each text is NULL if it was not given. */
    char *run_id;
    char *signal_id;
    char *session_id;
    char *traceparent;
    char *tracestate;
    struct evbuffer *body;
    bool waits;
    bool accepts_events;
    bool from_openai_client;

    int64_t epoch; /* at which its worker claimed the run, or 0 if that is not known */
    oa_cancel *cancel;
    atomic_bool abandoned; /* it was cancelled for good, and not by the server's stopping */

    pthread_mutex_t mutex; /* for these two */
    serve_outbox outbox;
    serve_connection *connection; /* NULL if there is none to send to. Only the loop changes it. */

    /* Under the server's mutex. */
    TAILQ_ENTRY(serve_exchange) in_working, in_ready;
    bool is_ready;
    oa_value *accepted_id; /* of the run that its worker is running */
};

/* NULL if memory ran out. */
serve_exchange *serve_exchange_new(serve_server *server);
serve_exchange *serve_exchange_ref(serve_exchange *exchange);
void serve_exchange_free(serve_exchange *exchange);
OA_DEFINE_AUTO(serve_exchange);

/* Runs the handler on this thread, or on a worker. The reply goes out when it has returned. */
void serve_handle_now(serve_exchange *exchange);
void serve_handle_later(serve_exchange *exchange);
/* Lets serve_stop_run() find the worker. */
void serve_note_accepted(serve_exchange *exchange, const char *run_id);
/* Cancels the run if a worker has it, and waits for that worker to end. */
void serve_stop_run(serve_server *server, const char *run_id);
/* Cancels its run for good. */
void serve_abandon(serve_exchange *exchange);
/* Cancels every run, for the next start to continue. */
void serve_cut_off_runs(serve_server *server);

/* Once the reply has begun, this does nothing. */
void serve_set_header(serve_exchange *exchange, const char *name, const char *value);
/* Replies with a document. If a stream has begun, it is sent as an event of this name instead, and
 * if a reply has been given, it is dropped. A NULL document means that memory ran out. */
void serve_reply(serve_exchange *exchange, int status, const char *event, const oa_value *document);
/* Sends the reply now, while the handler goes on. */
void serve_flush(serve_exchange *exchange);

/* Ties the run to its client, which is about to get a stream. */
void serve_watch_client(serve_exchange *exchange);
/* Both begin the stream if need be. `event` may be NULL, and `data` is taken. */
void serve_send_event(serve_exchange *exchange, const char *event, oa_value *data);
void serve_send_text(serve_exchange *exchange, const char *text);

/* For the loop: the next exchange with news, which is then yours to free, or NULL. */
serve_exchange *serve_take_ready(serve_server *server);

#endif
