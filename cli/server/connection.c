/* Enforces each connection's deadlines and size limits, and writes its replies. server.c and
 * routes.c call it, on the loop's thread only.
 *
 * libevent 2.1 tells a server nothing about a request until all of it has come, times only silence,
 * and answers in HTML what it cannot parse. So we give it each connection's buffers, and watch
 * them. */
#include "connection.h"

#include "clock.h"
#include "failure.h"
#include "reject.h"

#include <event2/bufferevent.h>
#include <event2/event.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

struct serve_connection {
    serve_server *server;
    struct evhttp_connection *http;
    struct bufferevent *socket;
    evutil_socket_t fd;
    struct event *review; /* a timer, which the buffers' callbacks also set off */

    uint64_t began_ms; /* when the wait for a request began, and then when the request did */
    uint64_t heard_ms;
    uint64_t received; /* of this request, up to the most that is kept */
    bool reused;

    bool answering;
    bool streaming;
    struct evhttp_request *request; /* until its reply is all with libevent */
    serve_exchange *exchange;       /* likewise */
};

static void review_in(serve_connection *connection, uint64_t delay_ms) {
    event_add(connection->review, &(struct timeval){.tv_sec = (time_t)(delay_ms / 1000),
                                                    .tv_usec = (long)(delay_ms % 1000) * 1000});
}

static uint64_t max_request_bytes(const serve_server *server) {
    return server->settings.max_body_bytes + SERVE_MAX_HEADER_BYTES;
}

static void set_received(serve_connection *connection, uint64_t bytes) {
    serve_server *server = connection->server;
    server->held_bytes -= connection->received;
    connection->received = MIN(bytes, max_request_bytes(server));
    server->held_bytes += connection->received;
}

static void set_answering(serve_connection *connection, bool answering) {
    connection->server->unfinished_replies += answering;
    connection->server->unfinished_replies -= connection->answering;
    connection->answering = answering;
}

/* Parts from the exchange. One that was still to be answered has lost its client. */
static void detach(serve_connection *connection) {
    serve_exchange *exchange = OA_MOVE(connection->exchange);
    connection->request = NULL;
    connection->streaming = false;
    if (!exchange)
        return;
    pthread_mutex_lock(&exchange->mutex);
    exchange->connection = NULL;
    if (exchange->outbox.watched && !exchange->outbox.complete)
        serve_abandon(exchange);
    pthread_mutex_unlock(&exchange->mutex);
    serve_exchange_free(exchange);
}

/* Requests that have not arrived. */

/* The status of the page that libevent is about to send by itself, or 0. */
static long own_page_status(const serve_connection *connection) {
    char line[32] = "";
    evbuffer_copyout(bufferevent_get_output(connection->socket), line, sizeof line - 1);
    return strchr(line, ' ') ? strtol(strchr(line, ' '), NULL, 10) : 0;
}

static uint64_t deadline_ms(const serve_connection *connection) {
    uint64_t timeout_ms = connection->server->settings.header_timeout_s * 1000;
    if (connection->received == 0)
        return connection->began_ms +
               (connection->reused ? SERVE_IDLE_TIMEOUT_S * 1000UL : timeout_ms);
    uint64_t earned_ms = connection->received / SERVE_MIN_BYTES_PER_S * 1000;
    return MIN(connection->began_ms + earned_ms, connection->heard_ms) + timeout_ms;
}

static bool holds_too_much(const serve_server *server) {
    return server->held_bytes > MAX(SERVE_MAX_HELD_BYTES, 4 * max_request_bytes(server));
}

static void review_arrival(serve_connection *connection) {
    long page = own_page_status(connection);
    uint64_t now = cli_now_ms();
    if (page == HTTP_ENTITYTOOLARGE) {
        serve_reject_connection(connection->server, connection->http, HTTP_ENTITYTOOLARGE,
                                "the body is over the limit of %" PRIu64
                                " bytes; see --max-body-bytes",
                                connection->server->settings.max_body_bytes);
    } else if (page >= HTTP_BADREQUEST) {
        serve_reject_connection(
            connection->server, connection->http, HTTP_BADREQUEST,
            "the request is not HTTP that this server can read, or its headers are over %d bytes",
            SERVE_MAX_HEADER_BYTES);
    } else if (connection->received > SERVE_MAX_HEADER_BYTES &&
               holds_too_much(connection->server)) {
        serve_reject_connection(connection->server, connection->http, SERVE_TOO_MANY_REQUESTS,
                                "too many large requests are in flight");
    } else if (now < deadline_ms(connection)) {
        review_in(connection, deadline_ms(connection) - now);
    } else if (connection->received > 0) {
        serve_reject_connection(connection->server, connection->http, SERVE_REQUEST_TIMEOUT,
                                "the request came too slowly");
    } else {
        evhttp_connection_free(connection->http);
    }
}

static bool sends_too_far_ahead(const serve_connection *connection) {
    return evbuffer_get_length(bufferevent_get_input(connection->socket)) > SERVE_MAX_HEADER_BYTES;
}

static void review(evutil_socket_t fd, short what, void *data) {
    (void)fd, (void)what;
    serve_connection *connection = data;
    if (!connection->answering)
        review_arrival(connection);
    else if (sends_too_far_ahead(connection))
        evhttp_connection_free(connection->http);
    else if (connection->exchange)
        serve_send_text(connection->exchange, ": still running\n\n");
}

/* A buffer's callback may not free it, so these two leave that to the review, which runs before the
 * loop next reads or writes. */
static void on_input(struct evbuffer *buffer, const struct evbuffer_cb_info *change, void *data) {
    (void)buffer;
    serve_connection *connection = data;
    if (change->n_added == 0)
        return;
    if (connection->answering) {
        if (sends_too_far_ahead(connection))
            event_active(connection->review, EV_TIMEOUT, 0);
        return;
    }
    connection->heard_ms = cli_now_ms();
    if (connection->received == 0)
        connection->began_ms = connection->heard_ms;
    set_received(connection, connection->received + change->n_added);
    event_active(connection->review, EV_TIMEOUT, 0);
}

static void on_output(struct evbuffer *buffer, const struct evbuffer_cb_info *change, void *data) {
    (void)buffer;
    serve_connection *connection = data;
    if (change->n_added > 0 && !connection->answering)
        event_active(connection->review, EV_TIMEOUT, 0);
}

/* Opening and closing. */

static void on_close(struct evhttp_connection *http, void *data) {
    (void)http;
    serve_connection *connection = data;
    /* libevent frees the request too, unless it has already parted it from the connection. */
    if (connection->request && !evhttp_request_get_connection(connection->request))
        evhttp_request_free(connection->request);
    detach(connection);
    set_answering(connection, false);
    set_received(connection, 0);
    evbuffer_remove_cb(bufferevent_get_input(connection->socket), on_input, connection);
    evbuffer_remove_cb(bufferevent_get_output(connection->socket), on_output, connection);
    connection->server->connections[connection->fd] = NULL;
    connection->server->connection_count--;
    event_free(connection->review);
    free(connection);
}

static bool make_slot(serve_server *server, size_t fd) {
    if (fd < server->connection_slots)
        return true;
    size_t slots = 2 * fd + 1;
    void *grown = reallocarray((void *)server->connections, slots, sizeof(serve_connection *));
    if (!grown)
        return false;
    server->connections = (serve_connection **)grown;
    while (server->connection_slots < slots)
        server->connections[server->connection_slots++] = NULL;
    return true;
}

static bool adopt(serve_server *server, struct evhttp_connection *http) {
    struct bufferevent *socket = evhttp_connection_get_bufferevent(http);
    evutil_socket_t fd = bufferevent_getfd(socket);
    serve_connection *connection =
        make_slot(server, (size_t)fd) ? malloc(sizeof *connection) : NULL;
    struct event *timer = connection ? event_new(server->base, -1, 0, review, connection) : NULL;
    if (!timer) {
        free(connection);
        return false;
    }
    *connection = (serve_connection){server, http, socket, fd, timer, .began_ms = cli_now_ms()};
    server->connections[fd] = connection;
    server->connection_count++;
    evhttp_connection_set_closecb(http, on_close, connection);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    bufferevent_set_timeouts(socket, NULL, &(struct timeval){.tv_sec = SERVE_WRITE_TIMEOUT_S});
    review_arrival(connection);
    return evbuffer_add_cb(bufferevent_get_input(socket), on_input, connection) &&
           evbuffer_add_cb(bufferevent_get_output(socket), on_output, connection);
}

typedef struct accepted_socket {
    serve_server *server;
    struct bufferevent *socket;
} accepted_socket;

static void start_watching(evutil_socket_t fd, short what, void *data) {
    (void)fd, (void)what;
    accepted_socket arrived = *(accepted_socket *)data;
    free(data);
    void *http = NULL; /* libevent has made the connection its callbacks' argument by now */
    bufferevent_getcb(arrived.socket, NULL, NULL, NULL, &http);
    bool full = arrived.server->connection_count >= arrived.server->max_connections;
    if (http && (full || !adopt(arrived.server, http)))
        serve_reject_connection(arrived.server, http, SERVE_TOO_MANY_REQUESTS,
                                "the server has too many connections");
    bufferevent_decref(arrived.socket);
}

static struct bufferevent *on_accept(struct event_base *base, void *server) {
    struct bufferevent *socket = bufferevent_socket_new(base, -1, 0);
    accepted_socket *arrived = socket ? malloc(sizeof *arrived) : NULL;
    if (!arrived || event_base_once(base, -1, EV_TIMEOUT, start_watching, arrived, NULL) != 0) {
        free(arrived);
        return socket;
    }
    *arrived = (accepted_socket){server, socket};
    bufferevent_incref(socket);
    return socket;
}

void serve_watch_connections(serve_server *server) {
    struct rlimit files = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &files);
    server->max_connections =
        MIN(server->settings.max_runs + SERVE_SPARE_CONNECTIONS, files.rlim_cur / 2);
    evhttp_set_bevcb(server->http, on_accept, server);
    evhttp_set_allowed_methods(server->http, UINT16_MAX);
    evhttp_set_max_headers_size(server->http, SERVE_MAX_HEADER_BYTES);
    evhttp_set_max_body_size(server->http, (ev_ssize_t)server->settings.max_body_bytes);
}

/* Answering. */

static void on_reply_sent(struct evhttp_request *request, void *data) {
    (void)request;
    serve_connection *connection = data;
    set_answering(connection, false);
    set_received(connection, evbuffer_get_length(bufferevent_get_input(connection->socket)));
    connection->reused = true;
    connection->began_ms = connection->heard_ms = cli_now_ms();
    event_active(connection->review, EV_TIMEOUT, 0);
}

bool serve_attach(serve_server *server, struct evhttp_request *request, serve_exchange *exchange) {
    struct evhttp_connection *http = evhttp_request_get_connection(request);
    size_t fd = (size_t)bufferevent_getfd(evhttp_connection_get_bufferevent(http));
    serve_connection *connection = fd < server->connection_slots ? server->connections[fd] : NULL;
    if (!connection || !exchange) {
        serve_reject_connection(server, http, HTTP_SERVUNAVAIL, "out of memory");
        return false;
    }
    set_answering(connection, true);
    event_del(connection->review);
    connection->request = request;
    connection->exchange = serve_exchange_ref(exchange);
    exchange->connection = connection;
    evhttp_request_set_on_complete_cb(request, on_reply_sent, connection);
    return true;
}

/* Reads only to learn that the client has gone, as libevent does once a reply has begun. */
static void watch_for_close(serve_connection *connection) {
    bufferevent_data_cb on_write = NULL;
    bufferevent_event_cb on_event = NULL;
    bufferevent_getcb(connection->socket, NULL, &on_write, &on_event, NULL);
    bufferevent_setcb(connection->socket, NULL, on_write, on_event, connection->http);
    bufferevent_enable(connection->socket, EV_READ);
    review_in(connection, SERVE_HEARTBEAT_S * 1000UL);
}

static void add_headers(const serve_connection *connection, const serve_outbox *outbox) {
    struct evkeyvalq *headers = evhttp_request_get_output_headers(connection->request);
    for (size_t i = 0; i < oa_value_count(outbox->headers); i++)
        evhttp_add_header(headers, oa_value_string(oa_value_key_at(outbox->headers, i)),
                          oa_value_string(oa_value_at(outbox->headers, i)));
    evhttp_add_header(headers, "Content-Type",
                      outbox->streams ? "text/event-stream" : "application/json");
    evhttp_add_header(headers, "Cache-Control", "no-store");
    evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
    if (outbox->streams)
        evhttp_add_header(headers, "X-Accel-Buffering", "no");
    if (serve_invites_retry(outbox->status))
        evhttp_add_header(headers, "Retry-After", "1");
    if (!connection->server->listener)
        evhttp_add_header(headers, "Connection", "close");
}

/* Needs the exchange's mutex. Nothing here can close the connection. */
static void hand_over(serve_connection *connection, serve_outbox *outbox) {
    struct evhttp_request *request = connection->request;
    const char *phrase = serve_reason_phrase(outbox->status);
    if (outbox->watched && !outbox->complete)
        watch_for_close(connection);
    if (outbox->streams && !connection->streaming) {
        add_headers(connection, outbox);
        evhttp_send_reply_start(request, outbox->status, phrase);
        connection->streaming = true;
    }
    if (outbox->streams) {
        evhttp_send_reply_chunk(request, outbox->bytes);
    } else if (outbox->complete) {
        add_headers(connection, outbox);
        bool bare = evhttp_request_get_command(request) == EVHTTP_REQ_HEAD;
        evhttp_send_reply(request, outbox->status, phrase, bare ? NULL : outbox->bytes);
    }
}

static bool is_too_slow(const serve_connection *connection, const serve_outbox *outbox) {
    return evbuffer_get_length(outbox->bytes) > 0 &&
           evbuffer_get_length(bufferevent_get_output(connection->socket)) > SERVE_MAX_UNSENT_BYTES;
}

static void deliver(serve_connection *connection, serve_exchange *exchange) {
    pthread_mutex_lock(&exchange->mutex);
    bool complete = exchange->outbox.complete;
    bool too_slow = is_too_slow(connection, &exchange->outbox);
    if (!too_slow)
        hand_over(connection, &exchange->outbox);
    pthread_mutex_unlock(&exchange->mutex);
    if (too_slow) {
        evhttp_connection_free(connection->http);
    } else if (complete) {
        struct evhttp_request *stream = connection->streaming ? connection->request : NULL;
        detach(connection);
        if (stream)
            evhttp_send_reply_end(stream);
    }
}

void serve_deliver(serve_server *server) {
    for (serve_exchange *exchange; (exchange = serve_take_ready(server));) {
        if (exchange->connection)
            deliver(exchange->connection, exchange);
        serve_exchange_free(exchange);
    }
}
