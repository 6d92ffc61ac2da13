/* What the files of the HTTP layer share. Only the loop uses it, but for the workers' queues. */
#ifndef CLI_SERVER_HTTP_PARTS_H
#define CLI_SERVER_HTTP_PARTS_H

#include "histogram.h"
#include "http.h"

#include <microhttpd.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdlib.h>

typedef struct http_workers http_workers;
typedef struct http_tally http_tally;
typedef struct http_lingerer http_lingerer;

struct http_server {
    http_options options;
    char url[NI_MAXHOST + NI_MAXSERV + sizeof "http://[]:"];
    struct event_base *base;
    struct evconnlistener *listener; /* NULL once the server is stopping */
    struct MHD_Daemon *daemon;
    struct event *daemon_ready, *tick;
    http_workers *workers;

    TAILQ_HEAD(, http_request) requests; /* those that have arrived whole */
    TAILQ_HEAD(, http_lingerer) lingerers;
    size_t connection_count, lingerer_count;
    uint64_t held_bytes; /* of the bodies that are arriving or being answered */

    SLIST_HEAD(, http_tally) tallies;
    uint64_t dropped_lines;
};

typedef struct http_connection {
    http_server *server;
    struct MHD_Connection *handle;
    int fd;
    char client[INET6_ADDRSTRLEN];
    struct event *deadline; /* for the next request, or for the rest of this one */
    http_request *request;
    bool has_unread; /* its client may still be sending */
} http_connection;

typedef enum http_phase {
    HTTP_HEADERS_ARRIVING,
    HTTP_BODY_ARRIVING,
    HTTP_ANSWERING
} http_phase;

struct http_request {
    http_server *server;
    http_connection *connection;
    TAILQ_ENTRY(http_request) link;
    http_phase phase;
    uint64_t began_ms;
    uint64_t received; /* of the body, even if it is dropped */
    uint64_t held;     /* what it adds to the server's `held_bytes` */

    const char *method; /* one of our own constants */
    char *path;
    char *id;
    const http_route *route;
    const char *pattern; /* the path of a route, also if the method is wrong */
    struct evbuffer *body;

    void *data;
    oa_free_fn closed;
    oa_value *notes;
    http_job job;
    void (*then)(http_request *request);

    int status; /* 0 until the reply has begun */
    oa_value *headers;
    struct evbuffer *unsent;
    struct event *watch; /* on a stream's socket, with the heartbeat as its timeout */
    bool streams;
    bool has_waited; /* for more of the stream */
    bool ended;      /* nothing more will be added */
    bool dropped;    /* the connection is to be closed */
    bool suspended;  /* libmicrohttpd leaves the connection alone until there is news */
};

/* connection.c */

void http_accept(struct evconnlistener *listener, int fd, struct sockaddr *address, int length,
                 void *data);
void http_on_connection(void *data, struct MHD_Connection *handle, void **context,
                        enum MHD_ConnectionNotificationCode what);
void http_set_deadline(http_connection *connection, uint64_t in_ms);
/* Answers a request that is still arriving. The connection must then be closed. */
void http_reject(http_request *request, int status, const char *message);
void http_stop_lingering(http_server *server);

/* request.c: libmicrohttpd's callbacks. */

void *http_on_request_line(void *server, const char *target, struct MHD_Connection *handle);
enum MHD_Result http_on_request(void *server, struct MHD_Connection *handle, const char *url,
                                const char *method, const char *version, const char *bytes,
                                size_t *length, void **context);
void http_on_request_over(void *data, struct MHD_Connection *handle, void **context,
                          enum MHD_RequestTerminationCode why);

/* routes.c */

/* Sets the request's method, pattern, route and id. */
void http_find_route(http_request *request, const char *method);
/* Writes the methods that the request's path takes, such as "GET, DELETE". */
void http_list_methods(const http_request *request, char *out, size_t size);

/* reply.c */

/* Hands the reply to libmicrohttpd if it has begun, and otherwise suspends the connection. */
enum MHD_Result http_queue_or_wait(http_request *request);
void http_drop(http_request *request);

/* browser.c */

bool http_is_loopback(const struct sockaddr *address);
/* Adds the headers of CORS. It replies to a preflight, and to a request that it refuses. */
void http_check_browser(http_request *request);

/* log.c */

/* `request` is NULL for a connection that was refused before it sent one. */
void http_record(http_server *server, const char *client, const http_request *request, int status);
void http_free_tallies(http_server *server);

/* workers.c */

OA_CHECKED oa_status http_workers_start(http_server *server, oa_error **err);
void http_workers_stop(http_server *server);

#endif
