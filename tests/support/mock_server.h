/* An HTTP server for tests, on loopback and a thread of its own. It records every request, and
 * answers from a queue of replies or through a handler.
 *
 *     OA_AUTO(mock_server) server = mock_server_new(NULL);
 *     mock_server_queue(server, &(mock_reply){.status = 429, .headers = "Retry-After: 1"});
 *     mock_server_queue(server, &(mock_reply){.body = "{}"});
 *     ... call mock_server_url(server) ...
 *     assert_string_equal(mock_server_request(server, 1)->target, "/v1/chat/completions");
 *
 * It uses none of the library's memory, so it is not touched by leak checks or failed allocations,
 * and it aborts if it cannot work. Threads: synchronised. */
#ifndef OA_TESTS_MOCK_SERVER_H
#define OA_TESTS_MOCK_SERVER_H

#include <openarmature/common.h>

typedef struct mock_server mock_server;
typedef struct mock_call mock_call;
struct bufferevent;
struct event_base;

typedef struct mock_request {
    const char *method;
    const char *target; /* the path and query as they were sent */
    const char *body;   /* never NULL; a NUL follows it */
    size_t body_length;
    const char *const *headers; /* name, value, name, value, ..., NULL */
    size_t index;               /* 0 for the server's first request */
    uint64_t arrived_ms;        /* on the monotonic clock */
    unsigned peer_port;         /* the same for requests that shared a connection */
} mock_request;

typedef enum mock_ending {
    MOCK_FINISH = 0,
    MOCK_STALL,   /* sends the body, then neither ends the response nor closes */
    MOCK_CUT_OFF, /* sends the body, then closes without ending the response */
    MOCK_SILENCE, /* sends nothing and stays connected */
    MOCK_HANG_UP  /* sends nothing and closes */
} mock_ending;

typedef struct mock_reply {
    int status;          /* 0: 200 */
    unsigned delay_ms;   /* before the status line */
    const char *headers; /* "Name: value" lines. Content-Type defaults to application/json. */
    const char *body;
    size_t body_length;    /* 0: up to the NUL */
    size_t after_requests; /* held back until the server has had this many requests */
    size_t piece_bytes;    /* sends the body in chunks of this size, each written on its own */
    unsigned piece_delay_ms;
    mock_ending ending;
} mock_reply;

#define MOCK_EVENT_STREAM "Content-Type: text/event-stream"

/* Must call mock_call_reply() once before it returns. It runs on the server's thread, one call at
 * a time, so it must not block or use cmocka's assertions. */
typedef void (*mock_handler_fn)(mock_call *call, const mock_request *request, void *data);

typedef struct mock_server_options {
    mock_handler_fn handler; /* answers when the queue is empty; without one that is a 501 */
    void *data;
    bool forget_requests; /* only counts them */
    /* Makes each connection's bufferevent. With one, the server's URL is https. */
    struct bufferevent *(*tls)(struct event_base *base, void *data);
} mock_server_options;

/* `options` may be NULL. */
mock_server *mock_server_new(const mock_server_options *options);
/* Closes every connection. */
void mock_server_free(mock_server *server);
OA_DEFINE_AUTO(mock_server);

/* Such as "http://127.0.0.1:41234". */
const char *mock_server_url(const mock_server *server);
/* Both copy the reply. */
void mock_server_queue(mock_server *server, const mock_reply *reply);
void mock_call_reply(mock_call *call, const mock_reply *reply);

size_t mock_server_count(mock_server *server);
/* Waits until that many requests have arrived. False if they have not after a minute. */
bool mock_server_wait(mock_server *server, size_t count);
/* Lasts as long as the server. NULL if there is no such request. */
const mock_request *mock_server_request(mock_server *server, size_t index);
/* The first header of that name in any case, or NULL. */
const char *mock_request_header(const mock_request *request, const char *name);

/* A loopback URL that refuses connections for as long as the process lives. */
const char *mock_refusing_url(void);

#endif
