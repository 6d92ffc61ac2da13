/* Takes a request from its first line to its handler, and frees it when its reply has been sent.
 * libmicrohttpd calls it, on the loop, and handlers read the request through it. */
#include "parts.h"

#include "clock.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum {
    MAX_MESSAGE_BYTES = 128
};

static void release(http_request *request) {
    if (request->closed)
        request->closed(request->data);
    if (request->watch)
        event_free(request->watch);
    if (request->body)
        evbuffer_free(request->body);
    if (request->unsent)
        evbuffer_free(request->unsent);
    oa_value_free(request->headers);
    oa_value_free(request->notes);
    free(request->path);
    free(request->id);
    free(request);
}

/* A proxy may send the whole URL. */
static char *path_of(const char *target) {
    const char *authority = *target == '/' ? NULL : strstr(target, "://");
    if (authority)
        target = strchrnul(authority + strlen("://"), '/');
    return strndup(target, strcspn(target, "?"));
}

void *http_on_request_line(void *server, const char *target, struct MHD_Connection *handle) {
    http_connection *connection =
        MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    http_request *request = connection ? malloc(sizeof *request) : NULL;
    if (!request)
        return NULL;
    *request = (http_request){.server = server,
                              .connection = connection,
                              .began_ms = cli_now_ms(),
                              .method = "-",
                              .path = path_of(target ? target : ""),
                              .body = evbuffer_new(),
                              .unsent = evbuffer_new()};
    if (!request->path || !request->body || !request->unsent) {
        release(request);
        return NULL;
    }
    connection->request = request;
    connection->has_unread = true;
    http_set_deadline(connection, request->server->options.header_timeout_s * 1000);
    return request;
}

void http_on_request_over(void *data, struct MHD_Connection *handle, void **context,
                          enum MHD_RequestTerminationCode why) {
    (void)why;
    http_server *server = data;
    http_request *request = *context;
    if (!request)
        return;
    *context = NULL;
    /* libmicrohttpd answers by itself what it cannot read. */
    const union MHD_ConnectionInfo *sent =
        MHD_get_connection_info(handle, MHD_CONNECTION_INFO_HTTP_STATUS);
    int status = sent ? (int)sent->http_status : request->dropped ? request->status : 0;
    http_record(server, request->connection->client, request, status ? status : HTTP_CLIENT_GONE);
    if (request->phase == HTTP_ANSWERING)
        TAILQ_REMOVE(&server->requests, request, link);
    server->held_bytes -= request->held;
    request->connection->request = NULL;
    MHD_set_connection_option(handle, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
    http_set_deadline(request->connection, HTTP_IDLE_TIMEOUT_S * 1000UL);
    release(request);
}

/* The headers. */

static void describe_too_large(const http_request *request, char out[MAX_MESSAGE_BYTES]) {
    (void)snprintf(out, MAX_MESSAGE_BYTES,
                   "the body is over the limit of %" PRIu64 " bytes; see --max-body-bytes",
                   request->server->options.max_body_bytes);
}

static enum MHD_Result find_nul(void *found, enum MHD_ValueKind kind, const char *name,
                                size_t name_length, const char *value, size_t value_length) {
    (void)kind;
    *(bool *)found |= strlen(name) != name_length || (value && strlen(value) != value_length);
    return MHD_YES;
}

static void check_target(http_request *request) {
    const http_options *options = &request->server->options;
    bool has_nul = false;
    MHD_get_connection_values_n(request->connection->handle, MHD_GET_ARGUMENT_KIND, find_nul,
                                &has_nul);
    if (!request->pattern) {
        options->refuse(request, HTTP_NOT_FOUND, "there is no such route");
    } else if (!request->route) {
        char methods[MAX_MESSAGE_BYTES / 2];
        char message[MAX_MESSAGE_BYTES];
        http_list_methods(request, methods, sizeof methods);
        (void)snprintf(message, sizeof message, "this route takes %s", methods);
        http_set_header(request, "Allow", methods);
        options->refuse(request, HTTP_METHOD_NOT_ALLOWED, message);
    } else if (has_nul) {
        options->refuse(request, HTTP_BAD_REQUEST, "the query holds a NUL");
    }
}

static enum MHD_Result take_headers(http_request *request, const char *method) {
    const http_options *options = &request->server->options;
    request->phase = HTTP_BODY_ARRIVING;
    http_find_route(request, method);
    http_check_browser(request);
    const char *length = http_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    if (length && strtoull(length, NULL, 10) > options->max_body_bytes) {
        char message[MAX_MESSAGE_BYTES];
        describe_too_large(request, message);
        options->refuse(request, HTTP_TOO_LARGE, message);
        request->ended = true;
        return http_queue_or_wait(request);
    }
    if (!request->status)
        options->admit(request);
    if (!request->status)
        check_target(request);
    return MHD_YES;
}

/* The body. */

static bool holds_too_much(const http_server *server) {
    return server->held_bytes > MAX(HTTP_MAX_HELD_BYTES, 4 * server->options.max_body_bytes);
}

static void extend_deadline(http_request *request) {
    uint64_t timeout_ms = request->server->options.header_timeout_s * 1000;
    uint64_t allowed_ms = timeout_ms + request->received / HTTP_MIN_BYTES_PER_S * 1000;
    uint64_t taken_ms = cli_now_ms() - request->began_ms;
    http_set_deadline(request->connection, MIN(allowed_ms - MIN(taken_ms, allowed_ms), timeout_ms));
}

static enum MHD_Result take_body(http_request *request, const char *bytes, size_t length) {
    http_server *server = request->server;
    request->received += length;
    extend_deadline(request);
    if (request->received > server->options.max_body_bytes) {
        char message[MAX_MESSAGE_BYTES];
        describe_too_large(request, message);
        http_reject(request, HTTP_TOO_LARGE, message);
    } else if (request->status) {
        return MHD_YES; /* it has been refused, and hears so once it has all come */
    } else if (request->received > HTTP_MAX_HEADER_BYTES && holds_too_much(server)) {
        http_reject(request, HTTP_TOO_MANY_REQUESTS, "too many large requests are in flight");
    } else if (evbuffer_add(request->body, bytes, length) != 0) {
        http_reject(request, HTTP_UNAVAILABLE, "out of memory");
    } else {
        request->held += length;
        server->held_bytes += length;
        return MHD_YES;
    }
    return MHD_NO;
}

/* The handler. */

static void handle(void *data) {
    http_request *request = data;
    request->server->options.handle(request);
}

static void after_handler(void *data) {
    http_request *request = data;
    if (request->then)
        request->then(request);
    else
        http_end(request);
}

static enum MHD_Result dispatch(http_request *request) {
    http_server *server = request->server;
    request->phase = HTTP_ANSWERING;
    request->connection->has_unread = false;
    event_del(request->connection->deadline);
    TAILQ_INSERT_TAIL(&server->requests, request, link);
    if (!server->listener)
        server->options.refuse(request, HTTP_UNAVAILABLE, "the server is stopping");
    if (!request->status && request->route->thread == HTTP_ON_WORKER) {
        enum MHD_Result result = http_queue_or_wait(request);
        request->job = (http_job){handle, after_handler, request};
        http_server_work(server, &request->job);
        return result;
    }
    if (!request->status)
        handle(request);
    after_handler(request);
    return http_queue_or_wait(request);
}

enum MHD_Result http_on_request(void *server, struct MHD_Connection *handle, const char *url,
                                const char *method, const char *version, const char *bytes,
                                size_t *length, void **context) {
    (void)server, (void)handle, (void)url, (void)version;
    http_request *request = *context;
    if (!request || request->dropped)
        return MHD_NO;
    if (request->phase == HTTP_HEADERS_ARRIVING)
        return take_headers(request, method);
    if (request->phase == HTTP_ANSWERING)
        return http_queue_or_wait(request);
    size_t taken = *length;
    *length = 0;
    return taken > 0 ? take_body(request, bytes, taken) : dispatch(request);
}

void http_defer(http_request *request, void (*then)(http_request *request)) {
    request->then = then;
}

/* Reading it. */

void *http_host_data(const http_request *request) {
    return request->server->options.data;
}

const http_route *http_route_of(const http_request *request) {
    return request->route;
}

const char *http_path(const http_request *request) {
    return request->path;
}

const char *http_id(const http_request *request) {
    return request->id;
}

const char *http_header(const http_request *request, const char *name) {
    return MHD_lookup_connection_value(request->connection->handle, MHD_HEADER_KIND, name);
}

typedef struct parameter {
    const char *wanted; /* NULL: any */
    size_t skip;
    const char *name, *value;
} parameter;

static enum MHD_Result consider(void *data, enum MHD_ValueKind kind, const char *name,
                                const char *value) {
    (void)kind;
    parameter *found = data;
    if ((found->wanted && strcmp(name, found->wanted) != 0) || found->skip-- > 0)
        return MHD_YES;
    found->name = name;
    found->value = value ? value : "";
    return MHD_NO;
}

static parameter find_parameter(const http_request *request, const char *name, size_t index) {
    parameter found = {name, index};
    MHD_get_connection_values(request->connection->handle, MHD_GET_ARGUMENT_KIND, consider, &found);
    return found;
}

const char *http_query(const http_request *request, const char *name, size_t index) {
    return find_parameter(request, name, index).value;
}

const char *http_query_name(const http_request *request, size_t index) {
    return find_parameter(request, NULL, index).name;
}

struct evbuffer *http_body(const http_request *request) {
    return request->body;
}

void http_set_data(http_request *request, void *data, oa_free_fn closed) {
    request->data = data;
    request->closed = closed;
}

void *http_data(const http_request *request) {
    return request->data;
}
