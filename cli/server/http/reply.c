/* Builds a request's reply, a document or an event stream, and hands it to libmicrohttpd. Handlers
 * call it. While there is nothing to send, the connection is suspended and costs the loop nothing.
 */
#include "parts.h"

#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define OUT_OF_MEMORY "{\"error\":{\"category\":\"unavailable\",\"message\":\"out of memory\"}}"

const char *http_category(int status) {
    switch (status) {
    case HTTP_BAD_REQUEST: return "invalid_request";
    case HTTP_UNAUTHORIZED: return "unauthorized";
    case HTTP_FORBIDDEN: return "forbidden";
    case HTTP_NOT_FOUND: return "not_found";
    case HTTP_METHOD_NOT_ALLOWED: return "method_not_allowed";
    case HTTP_REQUEST_TIMEOUT: return "request_timeout";
    case HTTP_CONFLICT: return "conflict";
    case HTTP_TOO_LARGE: return "body_too_large";
    case HTTP_UNSUPPORTED_MEDIA_TYPE: return "unsupported_media_type";
    case HTTP_UNPROCESSABLE: return "run_failed";
    case HTTP_TOO_MANY_REQUESTS: return "overloaded";
    case HTTP_UNAVAILABLE: return "unavailable";
    default: return "internal_error";
    }
}

bool http_invites_retry(int status) {
    return status == HTTP_TOO_MANY_REQUESTS || status == HTTP_UNAVAILABLE;
}

static void suspend(http_request *request) {
    request->suspended = true;
    MHD_suspend_connection(request->connection->handle);
}

/* Resuming does not make the daemon's descriptor ready, so the reply would wait for a tick. */
static void wake(http_request *request) {
    if (!request->suspended)
        return;
    request->suspended = false;
    MHD_resume_connection(request->connection->handle);
    event_active(request->server->daemon_ready, EV_READ, 0);
}

void http_drop(http_request *request) {
    request->dropped = true;
    shutdown(request->connection->fd, SHUT_RDWR);
    wake(request);
}

/* Handing it over. */

/* The buffer that we are given to fill is most of the connection's memory, which libmicrohttpd has
 * touched by zeroing it. A stream may be open for minutes, and needs only the first page. */
static void give_back(char *buffer, size_t size) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t skipped = page - (uintptr_t)buffer % page;
    if (size > skipped)
        madvise(buffer + skipped, (size - skipped) / page * page, MADV_DONTNEED);
}

static ssize_t read_unsent(void *data, uint64_t position, char *out, size_t size) {
    (void)position;
    http_request *request = data;
    if (request->dropped)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    if (evbuffer_get_length(request->unsent) > 0)
        return evbuffer_remove(request->unsent, out, size);
    if (request->ended)
        return MHD_CONTENT_READER_END_OF_STREAM;
    if (!request->has_waited)
        give_back(out, size);
    request->has_waited = true;
    suspend(request);
    return 0;
}

/* The bytes are the request's, which outlives the response. */
static struct MHD_Response *make_response(http_request *request) {
    if (request->streams)
        return MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BUFSIZ, read_unsent, request,
                                                 NULL);
    return MHD_create_response_from_buffer(evbuffer_get_length(request->unsent),
                                           evbuffer_pullup(request->unsent, -1),
                                           MHD_RESPMEM_PERSISTENT);
}

static void add_headers(const http_request *request, struct MHD_Response *response) {
    const oa_value *headers = request->headers;
    for (size_t i = 0; i < oa_value_count(headers); i++)
        MHD_add_response_header(response, oa_value_string(oa_value_key_at(headers, i)),
                                oa_value_string(oa_value_at(headers, i)));
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    if (!oa_value_get(headers, "Cache-Control"))
        MHD_add_response_header(response, "Cache-Control", "no-store");
    if (http_invites_retry(request->status) && !oa_value_get(headers, "Retry-After"))
        MHD_add_response_header(response, "Retry-After", "1");
    /* Without this, OpenAI's clients repeat a 409 or a 500, and with it whatever the first did. */
    if (request->status >= HTTP_BAD_REQUEST && request->status != HTTP_REQUEST_TIMEOUT &&
        !http_invites_retry(request->status) && !oa_value_get(headers, "X-Should-Retry"))
        MHD_add_response_header(response, "X-Should-Retry", "false");
    if (!request->server->listener)
        MHD_add_response_header(response, "Connection", "close");
}

enum MHD_Result http_queue_or_wait(http_request *request) {
    if (!request->ended && !request->streams) {
        suspend(request);
        return MHD_YES;
    }
    struct MHD_Response *response = make_response(request);
    if (!response)
        return MHD_NO;
    struct MHD_Connection *handle = request->connection->handle;
    add_headers(request, response);
    event_del(request->connection->deadline);
    MHD_set_connection_option(handle, MHD_CONNECTION_OPTION_TIMEOUT,
                              (unsigned)HTTP_WRITE_TIMEOUT_S);
    enum MHD_Result result = MHD_queue_response(handle, (unsigned)request->status, response);
    MHD_destroy_response(response);
    return result;
}

/* Documents. */

void http_set_header(http_request *request, const char *name, const char *value) {
    oa_status ignored =
        oa_value_set_take(&request->headers, name, OA_TEMP(oa_value_new_string(value)), NULL);
    (void)ignored;
}

void http_reply_bytes(http_request *request, int status, const char *type, const void *bytes,
                      size_t length) {
    if (request->status)
        return;
    request->status = status;
    if (type)
        http_set_header(request, "Content-Type", type);
    /* With room for one byte more, so that a document's line break does not move it. */
    if (evbuffer_expand(request->unsent, length + 1) != 0 ||
        evbuffer_add(request->unsent, bytes, length) != 0)
        request->dropped = true;
}

static oa_value *json_of(const oa_value *document) {
    oa_value *text = NULL;
    return document && oa_value_to_json(document, 0, &text, NULL) == OA_OK ? text : NULL;
}

void http_reply(http_request *request, int status, const char *event, const oa_value *document) {
    if (request->streams && document)
        http_send_event(request, event, document);
    else if (request->streams)
        http_send_text(request, "event: error\ndata: " OUT_OF_MEMORY "\n\n");
    if (request->status)
        return;
    OA_AUTO(oa_value) json = json_of(document);
    const char *text = json ? oa_value_string(json) : OUT_OF_MEMORY;
    http_reply_bytes(request, json ? status : HTTP_UNAVAILABLE, "application/json", text,
                     strlen(text));
    evbuffer_add(request->unsent, "\n", 1);
}

void http_end(http_request *request) {
    if (!request->status)
        http_reply(request, HTTP_INTERNAL, NULL, NULL);
    request->ended = true;
    if (request->watch)
        event_del(request->watch);
    wake(request);
}

/* Streams. */

static const struct timeval heartbeat = {.tv_sec = HTTP_HEARTBEAT_S};

static void on_watch(evutil_socket_t fd, short what, void *request) {
    if (what & EV_TIMEOUT)
        http_send_text(request, ": still running\n\n");
    else if (poll(&(struct pollfd){.fd = fd, .events = POLLRDHUP}, 1, 0) > 0)
        http_drop(request);
}

/* libmicrohttpd does not look at a suspended connection. The watch is edge-triggered, since it
 * leaves a request that is sent ahead unread. */
static void watch(http_request *request, const struct timeval *silence) {
    request->watch = event_new(request->server->base, request->connection->fd,
                               EV_READ | EV_ET | EV_PERSIST, on_watch, request);
    if (!request->watch || event_add(request->watch, silence) != 0)
        http_drop(request);
}

void http_watch_client(http_request *request) {
    watch(request, &heartbeat);
}

void http_notice_leaving(http_request *request) {
    watch(request, NULL);
}

/* Whether more may be added to the stream. */
static bool open_stream(http_request *request) {
    if (request->ended || request->dropped || (request->status && !request->streams))
        return false;
    if (evbuffer_get_length(request->unsent) > HTTP_MAX_UNSENT_BYTES) {
        http_drop(request);
        return false;
    }
    if (!request->streams) {
        request->status = HTTP_OK;
        request->streams = true;
        http_set_header(request, "Content-Type", "text/event-stream");
        http_set_header(request, "X-Accel-Buffering", "no");
    }
    if (request->watch)
        event_add(request->watch, &heartbeat);
    wake(request);
    return true;
}

void http_send_event(http_request *request, const char *event, const oa_value *data) {
    if (!open_stream(request))
        return;
    OA_AUTO(oa_value) json = json_of(data);
    if (!json || (event && evbuffer_add_printf(request->unsent, "event: %s\n", event) < 0) ||
        evbuffer_add_printf(request->unsent, "data: %s\n\n", oa_value_string(json)) < 0)
        http_drop(request);
}

void http_send_text(http_request *request, const char *text) {
    if (open_stream(request) && evbuffer_add(request->unsent, text, strlen(text)) != 0)
        http_drop(request);
}

size_t http_unsent_bytes(const http_request *request) {
    return evbuffer_get_length(request->unsent);
}
