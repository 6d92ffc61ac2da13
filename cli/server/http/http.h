/* An HTTP server that knows nothing of pipelines: tables of routes, requests, replies and event
 * streams, on libmicrohttpd.
 *
 * One thread, the loop, owns every socket and never blocks. A route that may block is handled by a
 * worker, which has the request to itself until the handler returns. So no request needs a lock.
 *
 * Threads: the loop's, except that a handler may use its own request wherever it runs. */
#ifndef CLI_SERVER_HTTP_H
#define CLI_SERVER_HTTP_H

#include "command.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <sys/queue.h>

/* libmicrohttpd's memory for one connection, which its request's headers must fit in. */
#define HTTP_MAX_HEADER_BYTES 65536
/* After the header timeout, a request gets one more second for each this many bytes that came. */
#define HTTP_MIN_BYTES_PER_S 16384
#define HTTP_IDLE_TIMEOUT_S 75
#define HTTP_WRITE_TIMEOUT_S 60
#define HTTP_HEARTBEAT_S 15
/* Of all bodies together, or four of the largest if that is more. A small one always gets in. */
#define HTTP_MAX_HELD_BYTES ((uint64_t)512 << 20)
/* Of one stream. */
#define HTTP_MAX_UNSENT_BYTES ((size_t)4 << 20)
#define HTTP_MAX_WORKERS 16

enum {
    HTTP_OK = 200,
    HTTP_ACCEPTED = 202,
    HTTP_NO_CONTENT = 204,
    HTTP_BAD_REQUEST = 400,
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_METHOD_NOT_ALLOWED = 405,
    HTTP_REQUEST_TIMEOUT = 408,
    HTTP_CONFLICT = 409,
    HTTP_TOO_LARGE = 413,
    HTTP_UNSUPPORTED_MEDIA_TYPE = 415,
    HTTP_UNPROCESSABLE = 422,
    HTTP_TOO_MANY_REQUESTS = 429,
    HTTP_CLIENT_GONE = 499, /* only in the log and the metrics */
    HTTP_INTERNAL = 500,
    HTTP_UNAVAILABLE = 503
};

typedef struct http_server http_server;
typedef struct http_request http_request;

/* The reply is sent when it returns, unless it has called http_defer(). */
typedef oa_status (*http_handler_fn)(http_request *request, oa_error **err);

typedef enum http_thread {
    HTTP_ON_LOOP,
    HTTP_ON_WORKER
} http_thread;

typedef struct http_route {
    const char *method; /* a GET route also answers HEAD */
    const char *path;   /* one of its segments may be {id} */
    http_handler_fn handler;
    http_thread thread;
    unsigned needs; /* the host's own flags, for its hooks */
} http_route;

typedef struct http_options {
    const char *host;
    const char *port;
    /* NULL ends the list, and a route without a path ends a table. */
    const http_route *const *tables;
    /* Nothing else keeps strangers out, so it listens on loopback only, and refuses what a page of
     * another site could send. The text tells a user how to lift that. NULL: no such checks. */
    const char *local_only;
    bool own_origin_only;    /* refuses a request from any page that it did not serve itself */
    bool is_quiet;           /* writes no access log */
    const oa_value *origins; /* a list of those whose pages may call it, or of "*" */
    uint64_t max_body_bytes;
    uint64_t max_connections; /* and at most half of the descriptors that the process may open */
    uint64_t header_timeout_s;

    void *data;
    /* Hears each request once its headers have come, even one that has no route. If it replies, the
     * body is dropped and no handler runs. */
    void (*admit)(http_request *request);
    /* Runs in each handler's place, and calls it. */
    void (*handle)(http_request *request);
    /* Writes the reply to a request that this layer refuses. */
    void (*refuse)(http_request *request, int status, const char *message);
} http_options;

/* The server. */

OA_CHECKED oa_status http_server_listen(const http_options *options, http_server **out,
                                        oa_error **err);
/* Finishes the jobs, and closes every connection. */
void http_server_free(http_server *server);
/* Such as "http://127.0.0.1:8080". */
const char *http_server_url(const http_server *server);
/* For the host's own descriptors and timers. */
struct event_base *http_server_loop(const http_server *server);
/* Runs the loop once, for 50 ms at most. */
void http_server_step(http_server *server);
/* From now on, a request on a connection that is still open gets 503. */
void http_server_stop_listening(http_server *server);
/* Whether a reply has yet to be made or sent. */
bool http_server_is_busy(const http_server *server);
/* Fails unless this is "*" or an origin as a browser sends it. */
OA_CHECKED oa_status http_check_origin(const char *origin, oa_error **err);

/* Work that may block. It must stay where it is until `done` is called. */
typedef struct http_job {
    void (*work)(void *data); /* on a worker */
    void (*done)(void *data); /* afterwards, on the loop */
    void *data;
    STAILQ_ENTRY(http_job) link;
} http_job;

void http_server_work(http_server *server, http_job *job);

/* Requests. Each text is NULL if it was not given, and lasts until the reply is sent. */

/* The options' `data`. */
void *http_host_data(const http_request *request);
/* NULL if the request has none, or is for another method of the path. */
const http_route *http_route_of(const http_request *request);
/* As it was sent, with its escapes. */
const char *http_path(const http_request *request);
/* The route's {id}, decoded. */
const char *http_id(const http_request *request);
const char *http_header(const http_request *request, const char *name);
/* A parameter's value each time that it was given. One without "=" has the value "". */
const char *http_query(const http_request *request, const char *name, size_t index);
/* The name of each parameter, in order. */
const char *http_query_name(const http_request *request, size_t index);
struct evbuffer *http_body(const http_request *request);
/* Whether it comes from a page of one of the options' `origins`. */
bool http_is_from_listed_origin(const http_request *request);

/* `closed` is called when the request is freed: after its reply, or when the client of a stream
 * has gone or is too slow. That never happens inside a function of this header. */
void http_set_data(http_request *request, void *data, oa_free_fn closed);
void *http_data(const http_request *request);
/* Adds `key=value` to the request's line in the access log. */
void http_note(http_request *request, const char *key, const char *value);

/* Replies. The first one stands. */

/* Once a stream has begun, this does nothing. */
void http_set_header(http_request *request, const char *name, const char *value);
void http_reply_bytes(http_request *request, int status, const char *type, const void *bytes,
                      size_t length);
/* Replies with JSON. If a stream has begun, it is sent as an event of this name instead. A NULL
 * document means that memory ran out. */
void http_reply(http_request *request, int status, const char *event, const oa_value *document);
/* After the handler, calls `then` on the loop. The reply is not sent until http_end(). */
void http_defer(http_request *request, void (*then)(http_request *request));
void http_end(http_request *request);

/* Event streams, for a request that was deferred. */

/* Notices from now on if the client goes, and sends it a comment after each silence. */
void http_watch_client(http_request *request);
/* In its place, for a reply that is no stream: it sends nothing. */
void http_notice_leaving(http_request *request);
/* Both begin the stream if need be. `event` may be NULL. A NULL `data` means that memory ran out,
 * and closes the connection, since a stream with a hole in it would be taken for whole. */
void http_send_event(http_request *request, const char *event, const oa_value *data);
void http_send_text(http_request *request, const char *text);
/* What the client has yet to take, for a sender that can wait. */
size_t http_unsent_bytes(const http_request *request);

/* The category of an error with this status that has none of its own. */
const char *http_category(int status);
bool http_invites_retry(int status);

/* Writes the requests' figures in Prometheus's text format. */
void http_write_metrics(const http_request *request, FILE *out);

#endif
