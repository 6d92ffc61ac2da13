/* Carries MCP over streamable HTTP, for link.c. Each message is a POST, and a request's answer is
 * JSON or a stream of events. It opens no stream for messages that belong to no request. */
#include "base/format/json.h"
#include "base/value/builders.h"
#include "net/sse.h"
#include "tool/mcp/link.h"
#include "tool/mcp/protocol.h"

#include <stdio.h>

enum {
    RESUME_PAUSE_MS = 1000
};

typedef struct http_link {
    oa__mcp_link base;
    char *session; /* set by `initialize`, before any other thread has the link */
} http_link;

/* A request on its way to a reply. */
typedef struct errand {
    http_link *link;
    const oa_value *id;
    const oa_cancel *cancel;
    oa_value **reply;
    oa_value *last_event; /* the id from which a stream that breaks off can go on */
} errand;

static oa_status explain(const http_link *link, oa_status status, oa_error **err) {
    if (status == OA_ERR_LIMIT)
        return oa__mcp_fail_too_large(&link->base, err);
    if (status == OA_ERR_IO || status == OA_ERR_TIMEOUT)
        return oa__mcp_fail_unavailable(oa_error_summary(*err), NULL, err);
    return status;
}

/* `request` has what is particular to the message. */
static oa_status open_request(const http_link *link, oa__http_request request,
                              const oa_value *last_event, oa__http_response **out, oa_error **err) {
    const oa_mcp_options *options = link->base.options;
    oa__http_header headers[] = {{"Accept", "application/json, text/event-stream"},
                                 {"Content-Type", request.body ? "application/json" : NULL},
                                 {"Mcp-Session-Id", link->session},
                                 {OA__MCP_VERSION_HEADER, link->base.version},
                                 {"Last-Event-ID", oa_value_string(last_event)}};
    request.url = options->url;
    request.headers = headers;
    request.header_count = OA__COUNT(headers);
    if (!request.extra_headers)
        request.extra_headers = options->headers;
    request.max_response_bytes = options->max_output_bytes;
    return explain(link, oa__http_open(options->http, &request, out, err), err);
}

/* A body that refuses credentials may repeat them, so it is not read. The stateless version sends
 * its JSON-RPC errors under 400 and 404, and those are replies like any other. */
static oa_status read_refusal(errand *self, oa__http_response *response, oa_error **err) {
    int status = oa__http_status(response);
    char reason[sizeof "it answered HTTP -2147483648"];
    (void)snprintf(reason, sizeof reason, "it answered HTTP %d", status);
    OA_AUTO(oa_value) body = NULL;
    if (status != 401 && status != 403 && oa__http_read_all(response, NULL) == OA_OK)
        body = oa__json_or_null(oa__buffer_text(oa__http_body(response)),
                                oa__http_body(response)->length);
    if ((status == 400 || status == 404) && self->reply && oa__field(body, "jsonrpc") &&
        oa__field(body, "error")) {
        *self->reply = OA_MOVE(body);
        return OA_OK;
    }
    const oa_value *said = oa_value_get(oa_value_get(body, "error"), "message");
    return status == 429 || status >= 500 ? oa__mcp_fail_unavailable(reason, said, err)
                                          : oa__mcp_fail_protocol(reason, said, err);
}

static oa_status take_message(errand *self, const char *text, size_t length, oa_error **err) {
    oa__mcp_link *link = &self->link->base;
    OA_AUTO(oa_value) message = NULL;
    oa_status status = oa_value_parse_json(text, length, &message, err);
    if (status && status != OA_ERR_NOMEM)
        return oa__mcp_fail_protocol("it sent a message that cannot be read as JSON", NULL, err);
    OA_TRY(status);
    OA_AUTO(oa_value) replies = NULL;
    OA_AUTO(oa_value) answers = NULL;
    OA_TRY(oa__mcp_receive(link, message, &replies, &answers, err));
    for (size_t i = 0; i < oa_value_count(answers); i++) {
        status = link->exchange(link, oa_value_at(answers, i), NULL, self->cancel, NULL, err);
        /* The request that we wait on has been acted on, so it must not be sent again. */
        if (status == OA_ERR_CONFLICT)
            return oa__mcp_fail_unavailable("it ended the session during the call", NULL, err);
        OA_TRY(status);
    }
    for (size_t i = 0; i < oa_value_count(replies); i++)
        if (oa_value_equal(oa_value_get(oa_value_at(replies, i), "id"), self->id))
            oa__value_assign(self->reply, oa_value_at(replies, i));
    return OA_OK;
}

/* Succeeds without a reply if the stream ends, or breaks off where it can be resumed. */
static oa_status read_events(errand *self, oa__http_response *response, oa_error **err) {
    OA__SSE(sse);
    const oa__sse_event *event = NULL;
    oa_status status;
    while ((status = oa__sse_read(&sse, response, &event, err)) == OA_OK && event) {
        OA_TRY(take_message(self, event->data, event->length, err));
        if (*self->reply)
            return OA_OK;
    }
    if (*oa__sse_last_id(&sse) && !self->link->base.is_stateless) {
        oa_value_free(self->last_event);
        OA_TRY(oa__made(self->last_event = oa_value_new_string(oa__sse_last_id(&sse)), err));
    }
    return status == OA_ERR_IO && self->last_event ? OA_OK : explain(self->link, status, err);
}

static oa_status read_answer(errand *self, oa__http_response *response, oa_error **err) {
    if (oa__http_status(response) / 100 != 2)
        return read_refusal(self, response, err);
    if (!self->reply)
        return OA_OK;
    if (oa__http_has_type(response, "text/event-stream"))
        return read_events(self, response, err);
    OA_TRY(explain(self->link, oa__http_read_all(response, err), err));
    const oa__buffer *body = oa__http_body(response);
    return take_message(self, oa__buffer_text(body), body->length, err);
}

static oa_status resume(errand *self, oa_error **err) {
    if (!self->last_event)
        return oa__mcp_fail_unavailable("its answer ended without a reply", NULL, err);
    OA_TRY(oa_cancel_sleep(self->cancel, RESUME_PAUSE_MS, err));
    OA_AUTO(oa__http_response) response = NULL;
    oa__http_request request = {.timeout_ms = OA_UNLIMITED, .cancel = self->cancel};
    OA_TRY(open_request(self->link, request, self->last_event, &response, err));
    return read_answer(self, response, err);
}

/* The protocol says 404 for a session that the server has forgotten. Servers built from the SDK's
 * examples say 400. */
static oa_status follow_session(http_link *link, const oa__http_response *response,
                                oa_error **err) {
    int status = oa__http_status(response);
    if (link->session && (status == 404 || status == 400)) {
        link->base.broken = true;
        return oa_fail_with(err, OA_ERR_CONFLICT, &(oa_error_options){.type = "mcp_error"},
                            "it answered HTTP %d within the session", status);
    }
    const char *session = oa__http_header_get(response, "Mcp-Session-Id");
    if (!session || link->session || link->base.version || status / 100 != 2)
        return OA_OK;
    return oa__made(link->session = oa__strdup(session), err);
}

static oa_status post(errand *self, const oa_value *message, const oa_value *headers,
                      oa_error **err) {
    const oa_value *configured = self->link->base.options->headers;
    OA_AUTO(oa_value) all_headers = oa_value_ref(headers);
    if (configured)
        OA_TRY(oa_value_extend(&all_headers, configured, err));
    OA__BUFFER(json);
    oa__json_write(&json, message, 0);
    OA_TRY(oa__buffer_check(&json, err));
    OA_AUTO(oa__http_response) response = NULL;
    oa__http_request request = {.extra_headers = all_headers,
                                .body = json.bytes,
                                .body_length = json.length,
                                .timeout_ms = OA_UNLIMITED,
                                .cancel = self->cancel};
    OA_TRY(open_request(self->link, request, NULL, &response, err));
    OA_TRY(follow_session(self->link, response, err));
    return read_answer(self, response, err);
}

static oa_status exchange(oa__mcp_link *base, const oa_value *message, const oa_value *headers,
                          const oa_cancel *cancel, oa_value **reply, oa_error **err) {
    errand self = {(http_link *)base, oa_value_get(message, "id"), cancel, reply};
    oa_status status = post(&self, message, headers, err);
    while (status == OA_OK && reply && !*reply)
        status = resume(&self, err);
    oa_value_free(self.last_event);
    return status;
}

/* A server that is not told, or refuses, expires the session itself. */
static void close_link(oa__mcp_link *base) {
    http_link *link = (http_link *)base;
    if (link->session && !base->broken) {
        OA_AUTO(oa_error) ignored = NULL;
        OA_AUTO(oa__http_response) response = NULL;
        oa__http_request request = {.method = "DELETE", .timeout_ms = OA__MCP_GRACE_MS};
        (void)open_request(link, request, NULL, &response, &ignored);
    }
    oa__free_secret(link->session);
    oa__free(link);
}

oa_status oa__mcp_http_open(const oa_mcp_options *options, oa__mcp_link **out, oa_error **err) {
    http_link *link = OA__NEW(http_link);
    OA_TRY(oa__made(link, err));
    *link = (http_link){.base = {exchange, close_link, options, .refs = 1}};
    *out = &link->base;
    return OA_OK;
}
