#include "mock_server.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <time.h>
#include <unistd.h>

enum {
    BACKLOG = 16384,
    PATIENCE_S = 60
};

/* A reply that waits in the queue, or that is being sent. */
struct mock_call {
    mock_server *server;
    mock_reply reply;
    struct evhttp_request *request;
    struct evhttp_connection *connection;
    struct event *timer;
    size_t sent;
    bool held, begun;
    TAILQ_ENTRY(mock_call) link;
};
TAILQ_HEAD(call_list, mock_call);

struct mock_server {
    mock_server_options options;
    char url[32];
    struct event_base *base;
    struct evhttp *http;
    struct event *stop;
    int stop_fd;
    pthread_t thread;
    struct call_list held, active;

    pthread_mutex_t mutex; /* guards what follows */
    pthread_cond_t arrived;
    struct call_list queue;
    mock_request **requests;
    size_t count, capacity;
};

static void require(bool condition) {
    if (!condition) {
        perror("mock server");
        abort();
    }
}

static void *made(void *pointer) {
    require(pointer != NULL);
    return pointer;
}

static char *copy(const char *bytes, size_t length) {
    char *text = made(calloc(1, length + 1));
    return length > 0 ? memcpy(text, bytes, length) : text;
}

/* Requests */

static const char *method_name(enum evhttp_cmd_type method) {
    switch (method) {
    case EVHTTP_REQ_GET: return "GET";
    case EVHTTP_REQ_POST: return "POST";
    case EVHTTP_REQ_HEAD: return "HEAD";
    case EVHTTP_REQ_PUT: return "PUT";
    case EVHTTP_REQ_DELETE: return "DELETE";
    case EVHTTP_REQ_CONNECT: return "CONNECT";
    default: return "OTHER";
    }
}

static const char *const *copy_headers(const struct evkeyvalq *headers) {
    size_t count = 0;
    for (const struct evkeyval *each = TAILQ_FIRST(headers); each; each = TAILQ_NEXT(each, next))
        count++;
    const char **pairs = made(calloc(2 * count + 1, sizeof *pairs));
    const char **pair = pairs;
    for (const struct evkeyval *each = TAILQ_FIRST(headers); each; each = TAILQ_NEXT(each, next)) {
        *pair++ = made(strdup(each->key));
        *pair++ = made(strdup(each->value));
    }
    return pairs;
}

static mock_request *request_new(struct evhttp_request *source) {
    struct evbuffer *body = evhttp_request_get_input_buffer(source);
    size_t length = evbuffer_get_length(body);
    char *address = NULL;
    ev_uint16_t port = 0;
    evhttp_connection_get_peer(evhttp_request_get_connection(source), &address, &port);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    mock_request *request = made(malloc(sizeof *request));
    *request =
        (mock_request){.method = method_name(evhttp_request_get_command(source)),
                       .target = made(strdup(evhttp_request_get_uri(source))),
                       .body = copy((const char *)evbuffer_pullup(body, -1), length),
                       .body_length = length,
                       .headers = copy_headers(evhttp_request_get_input_headers(source)),
                       .arrived_ms = (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000,
                       .peer_port = port};
    return request;
}

static void request_free(mock_request *request) {
    for (const char *const *text = request->headers; *text; text++)
        free((void *)*text);
    free((void *)request->headers);
    free((void *)request->target);
    free((void *)request->body);
    free(request);
}

const char *mock_request_header(const mock_request *request, const char *name) {
    for (const char *const *pair = request->headers; *pair; pair += 2)
        if (strcasecmp(pair[0], name) == 0)
            return pair[1];
    return NULL;
}

/* Replies */

void mock_call_reply(mock_call *call, const mock_reply *reply) {
    const char *body = reply->body ? reply->body : "";
    call->reply = *reply;
    call->reply.status = reply->status ? reply->status : 200;
    call->reply.body_length = reply->body_length ? reply->body_length : strlen(body);
    call->reply.body = copy(body, call->reply.body_length);
    call->reply.headers = made(strdup(reply->headers ? reply->headers : ""));
}

static void call_free(mock_call *call) {
    if (call->timer)
        event_free(call->timer);
    free((void *)call->reply.body);
    free((void *)call->reply.headers);
    free(call);
}

static void call_end(mock_call *call) {
    evhttp_connection_set_closecb(call->connection, NULL, NULL);
    TAILQ_REMOVE(call->held ? &call->server->held : &call->server->active, call, link);
    call_free(call);
}

/* When a client leaves, libevent leaves its request to whoever is answering it. */
static void on_close(struct evhttp_connection *connection, void *data) {
    (void)connection;
    mock_call *call = data;
    if (!evhttp_request_get_connection(call->request))
        evhttp_request_free(call->request);
    call_end(call);
}

static void continue_after(mock_call *call, unsigned ms) {
    event_add(call->timer, &(struct timeval){ms / 1000, ms % 1000 * 1000L});
}

static void on_written(struct evhttp_connection *connection, void *data) {
    (void)connection;
    mock_call *call = data;
    continue_after(call, call->reply.piece_delay_ms);
}

static void add_headers(mock_call *call) {
    struct evkeyvalq *headers = evhttp_request_get_output_headers(call->request);
    char *rest = (char *)call->reply.headers;
    for (char *line; (line = strtok_r(rest, "\r\n", &rest));) {
        char *value = made(strchr(line, ':'));
        *value++ = '\0';
        evhttp_add_header(headers, line, value + strspn(value, " "));
    }
}

static void send_whole(mock_call *call) {
    struct evhttp_request *request = call->request;
    int status = call->reply.status;
    evbuffer_add(evhttp_request_get_output_buffer(request), call->reply.body,
                 call->reply.body_length);
    call_end(call);
    evhttp_send_reply(request, status, NULL, NULL);
}

static void send_piece(mock_call *call) {
    size_t length = call->reply.body_length - call->sent;
    if (call->reply.piece_bytes > 0 && call->reply.piece_bytes < length)
        length = call->reply.piece_bytes;
    struct evbuffer *piece = made(evbuffer_new());
    evbuffer_add(piece, call->reply.body + call->sent, length);
    call->sent += length;
    evhttp_send_reply_chunk_with_cb(call->request, piece, on_written, call);
    evbuffer_free(piece);
}

static void send_ending(mock_call *call) {
    struct evhttp_request *request = call->request;
    if (call->reply.ending == MOCK_FINISH) {
        call_end(call);
        evhttp_send_reply_end(request);
    } else if (call->reply.ending == MOCK_CUT_OFF || call->reply.ending == MOCK_HANG_UP) {
        evhttp_connection_free(call->connection);
    }
}

static void send_head(mock_call *call) {
    call->begun = true;
    add_headers(call);
    if (call->reply.ending == MOCK_FINISH && call->reply.piece_bytes == 0) {
        send_whole(call);
        return;
    }
    evhttp_send_reply_start(call->request, call->reply.status, NULL);
    if (call->reply.body_length > 0)
        send_piece(call);
    else
        continue_after(call, 1); /* after the head has been written */
}

static void on_timer(evutil_socket_t fd, short events, void *data) {
    (void)fd, (void)events;
    mock_call *call = data;
    bool answers = call->reply.ending != MOCK_SILENCE && call->reply.ending != MOCK_HANG_UP;
    if (answers && !call->begun)
        send_head(call);
    else if (answers && call->sent < call->reply.body_length)
        send_piece(call);
    else
        send_ending(call);
}

/* The held calls are in order of what they wait for. */
static void hold(mock_server *server, mock_call *call) {
    mock_call *before = TAILQ_LAST(&server->held, call_list);
    while (before && before->reply.after_requests > call->reply.after_requests)
        before = TAILQ_PREV(before, call_list, link);
    if (before)
        TAILQ_INSERT_AFTER(&server->held, before, call, link);
    else
        TAILQ_INSERT_HEAD(&server->held, call, link);
    call->held = true;
}

static void release_due(mock_server *server, size_t count) {
    for (mock_call *call;
         (call = TAILQ_FIRST(&server->held)) && call->reply.after_requests <= count;) {
        TAILQ_REMOVE(&server->held, call, link);
        TAILQ_INSERT_TAIL(&server->active, call, link);
        call->held = false;
        continue_after(call, call->reply.delay_ms);
    }
}

/* The server */

/* Gives the queued reply, if there is one. */
static mock_call *record(mock_server *server, mock_request *request) {
    pthread_mutex_lock(&server->mutex);
    request->index = server->count++;
    if (!server->options.forget_requests) {
        if (server->count > server->capacity) {
            server->capacity = 2 * server->count;
            server->requests =
                made(reallocarray(server->requests, server->capacity, sizeof(mock_request *)));
        }
        server->requests[request->index] = request;
    }
    mock_call *call = TAILQ_FIRST(&server->queue);
    if (call)
        TAILQ_REMOVE(&server->queue, call, link);
    pthread_cond_broadcast(&server->arrived);
    pthread_mutex_unlock(&server->mutex);
    return call;
}

static mock_call *ask_handler(const mock_server *server, const mock_request *request) {
    mock_call *call = made(calloc(1, sizeof *call));
    if (server->options.handler)
        server->options.handler(call, request, server->options.data);
    if (!call->reply.body)
        mock_call_reply(call, &(mock_reply){.status = 501, .body = "{\"error\":\"no reply\"}"});
    return call;
}

static void on_request(struct evhttp_request *source, void *data) {
    mock_server *server = data;
    mock_request *request = request_new(source);
    mock_call *call = record(server, request);
    if (!call)
        call = ask_handler(server, request);
    call->server = server;
    call->request = source;
    call->connection = evhttp_request_get_connection(source);
    call->timer = made(evtimer_new(server->base, on_timer, call));
    evhttp_connection_set_closecb(call->connection, on_close, call);
    hold(server, call);
    release_due(server, request->index + 1);
    if (server->options.forget_requests)
        request_free(request);
}

static void on_stop(evutil_socket_t fd, short events, void *base) {
    (void)fd, (void)events;
    event_base_loopbreak(base);
}

static void *serve(void *data) {
    mock_server *server = data;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    event_base_dispatch(server->base);
    evhttp_free(server->http);
    event_base_loop(server->base, EVLOOP_NONBLOCK); /* closing TLS is deferred to the loop */
    return NULL;
}

static int bind_loopback(const char *scheme, char url[32]) {
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    require(fd >= 0 && bind(fd, (struct sockaddr *)&address, size) == 0 &&
            getsockname(fd, (struct sockaddr *)&address, &size) == 0);
    (void)snprintf(url, 32, "%s://127.0.0.1:%u", scheme, ntohs(address.sin_port));
    return fd;
}

static void start_listening(mock_server *server) {
    int fd = bind_loopback(server->options.tls ? "https" : "http", server->url);
    require(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0);
    require(listen(fd, BACKLOG) == 0);
    server->http = made(evhttp_new(server->base));
    evhttp_set_allowed_methods(server->http, UINT16_MAX);
    evhttp_set_default_content_type(server->http, "application/json");
    evhttp_set_timeout(server->http, 10 * PATIENCE_S);
    evhttp_set_gencb(server->http, on_request, server);
    evhttp_set_bevcb(server->http, server->options.tls, server->options.data);
    require(evhttp_accept_socket(server->http, fd) == 0);
}

mock_server *mock_server_new(const mock_server_options *options) {
    mock_server *server = made(calloc(1, sizeof *server));
    if (options)
        server->options = *options;
    TAILQ_INIT(&server->held);
    TAILQ_INIT(&server->active);
    TAILQ_INIT(&server->queue);
    pthread_mutex_init(&server->mutex, NULL);
    pthread_cond_init(&server->arrived, NULL);
    struct event_config *config = made(event_config_new());
    event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER); /* a delay is never short */
    server->base = made(event_base_new_with_config(config));
    event_config_free(config);
    int stop = eventfd(0, EFD_CLOEXEC);
    server->stop = made(event_new(server->base, stop, EV_READ, on_stop, server->base));
    require(stop >= 0 && event_add(server->stop, NULL) == 0);
    server->stop_fd = stop;
    start_listening(server);
    require(pthread_create(&server->thread, NULL, serve, server) == 0);
    return server;
}

void mock_server_free(mock_server *server) {
    if (!server)
        return;
    eventfd_write(server->stop_fd, 1);
    pthread_join(server->thread, NULL);
    event_free(server->stop);
    close(server->stop_fd);
    event_base_free(server->base);
    for (mock_call *call = TAILQ_FIRST(&server->queue), *next; call; call = next) {
        next = TAILQ_NEXT(call, link);
        call_free(call);
    }
    for (size_t i = 0; server->requests && i < server->count; i++)
        request_free(server->requests[i]);
    free(server->requests);
    pthread_cond_destroy(&server->arrived);
    pthread_mutex_destroy(&server->mutex);
    free(server);
}

const char *mock_server_url(const mock_server *server) {
    return server->url;
}

void mock_server_queue(mock_server *server, const mock_reply *reply) {
    mock_call *call = made(calloc(1, sizeof *call));
    mock_call_reply(call, reply);
    pthread_mutex_lock(&server->mutex);
    TAILQ_INSERT_TAIL(&server->queue, call, link);
    pthread_mutex_unlock(&server->mutex);
}

size_t mock_server_count(mock_server *server) {
    pthread_mutex_lock(&server->mutex);
    size_t count = server->count;
    pthread_mutex_unlock(&server->mutex);
    return count;
}

bool mock_server_wait(mock_server *server, size_t count) {
    struct timespec deadline = {.tv_sec = time(NULL) + PATIENCE_S};
    pthread_mutex_lock(&server->mutex);
    int late = 0;
    while (server->count < count && !late)
        late = pthread_cond_timedwait(&server->arrived, &server->mutex, &deadline);
    pthread_mutex_unlock(&server->mutex);
    return !late;
}

const mock_request *mock_server_request(mock_server *server, size_t index) {
    pthread_mutex_lock(&server->mutex);
    const mock_request *request =
        server->requests && index < server->count ? server->requests[index] : NULL;
    pthread_mutex_unlock(&server->mutex);
    return request;
}

static char refusing_url[32];

/* A port that is bound and never listens. */
static void bind_refusing_port(void) {
    bind_loopback("http", refusing_url);
}

const char *mock_refusing_url(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, bind_refusing_port);
    return refusing_url;
}
