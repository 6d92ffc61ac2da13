/* oa_mcp_server_receive(): checks a client's message, and answers all but a call of the tool. Hosts
 * call it for any transport. It assumes nothing of the message. A request that names its version in
 * `_meta` is of the stateless revision, and any other of an older one, so no connection has state.
 */
#include "base/memory.h"
#include "base/value/builders.h"
#include "pipeline/mcp/offer.h"
#include "tool/mcp/protocol.h"

#include <openarmature/mcp_server.h>

#include <string.h>

enum {
    HTTP_OK = 200,
    HTTP_BAD_REQUEST = 400,
    HTTP_NOT_FOUND = 404
};

typedef struct request {
    const oa_pipeline *pipeline;
    const oa_value *message, *id, *method, *params, *meta;
    const oa_value *version; /* NULL unless it is stateless */
    oa_mcp_header_fn header;
    void *data;
} request;

/* All that give a value give what oa_mcp_server_receive() does, or NULL if memory ran out. */

static oa_value *refuse(const request *self, int http_status, int code, const char *message) {
    return oa_value_pack("{s:t, s:i}", "reply", oa__mcp_error_reply(self->id, code, message),
                         "http_status", http_status);
}

static oa_value *refuse_version(const request *self, const char *requested) {
    return oa_value_pack("{s:{s:s, s:v, s:{s:i, s:s, s:{s:[s], s:s}}}, s:i}", "reply", "jsonrpc",
                         "2.0", "id", self->id, "error", "code", OA__MCP_UNSUPPORTED_VERSION,
                         "message", "this version of the protocol is not supported", "data",
                         "supported", OA__MCP_STATELESS_VERSION, "requested", requested,
                         "http_status", HTTP_BAD_REQUEST);
}

/* `result` is taken. */
static oa_value *answer(const request *self, oa_value *result) {
    return oa_value_pack("{s:t, s:i}", "reply", oa__mcp_answer(self->id, self->version, result),
                         "http_status", HTTP_OK);
}

static oa_value *answer_uncached(const request *self, oa_value *result) {
    if (self->version) {
        oa__map_put(&result, "ttlMs", oa_value_new_int(0));
        oa__map_put(&result, "cacheScope", oa_value_new_string("private"));
    }
    return answer(self, result);
}

/* Methods. */

static oa_value *initialize(const request *self) {
    const char *shared = oa__mcp_handshake_version(oa_value_get(self->params, "protocolVersion"));
    oa_value *asked =
        answer(self, oa_value_pack("{s:s, s:{s:{}}, s:t}", "protocolVersion",
                                   shared ? shared : OA__MCP_HANDSHAKE_VERSION, "capabilities",
                                   "tools", "serverInfo", oa__mcp_implementation()));
    oa__map_put(&asked, "opens", oa_value_new_bool(true));
    return asked;
}

/* As a result and not an error of the protocol, so that the model sees it and can try again. */
static oa_value *refuse_input(const oa_value *call, const oa_error *error) {
    OA_AUTO(oa_value) result = oa_value_pack("{s:{s:s, s:s}}", "error", "category",
                                             "invalid_request", "message", oa_error_summary(error));
    oa_value *reply = NULL;
    if (!result || oa_error_status(error) == OA_ERR_NOMEM ||
        oa_mcp_server_reply(call, result, NULL, &reply, NULL) != OA_OK)
        return NULL;
    return oa_value_pack("{s:t, s:i}", "reply", reply, "http_status", HTTP_OK);
}

static const oa_value *if_id(const oa_value *value) {
    return oa_value_string(value) || oa_value_kind(value) == OA_KIND_INT ? value : NULL;
}

static oa_value *call_tool(const request *self) {
    OA_AUTO(oa_value) name = oa__mcp_tool_name(self->pipeline);
    const oa_value *input = oa__field(self->params, "arguments");
    if (!name)
        return NULL;
    if (!oa_value_equal(name, oa_value_get(self->params, "name")))
        return refuse(self, HTTP_OK, OA__MCP_INVALID_PARAMS,
                      "there is no such tool; see tools/list");
    if (input && oa_value_kind(input) != OA_KIND_MAP)
        return refuse(self, HTTP_OK, OA__MCP_INVALID_PARAMS, "the arguments must be an object");
    OA_AUTO(oa_value) call = oa_value_pack(
        "{s:v, s:t, s:b, s:v?, s:v?, s:v?}", "id", self->id, "input",
        input ? oa_value_ref(input) : oa_value_new_map(), "stateless", self->version != NULL,
        "progress_token", if_id(oa_value_get(self->meta, "progressToken")), "traceparent",
        oa__field_text(self->meta, "traceparent"), "tracestate",
        oa__field_text(self->meta, "tracestate"));
    OA_AUTO(oa_error) error = NULL;
    if (!call)
        return NULL;
    if (oa_pipeline_check_input(self->pipeline, input, &error) != OA_OK)
        return refuse_input(call, error);
    return oa_value_pack("{s:v}", "call", call);
}

static oa_value *dispatch(const request *self) {
    if (oa__value_is(self->method, "tools/call"))
        return call_tool(self);
    if (oa__value_is(self->method, "tools/list"))
        return answer_uncached(
            self, oa_value_pack("{s:[t]}", "tools", oa__mcp_offered_tool(self->pipeline)));
    if (self->version && oa__value_is(self->method, "server/discover"))
        return answer_uncached(self,
                               oa_value_pack("{s:[s], s:{s:{}}}", "supportedVersions",
                                             OA__MCP_STATELESS_VERSION, "capabilities", "tools"));
    if (!self->version && oa__value_is(self->method, "initialize"))
        return initialize(self);
    if (!self->version && oa__value_is(self->method, "ping"))
        return answer(self, oa_value_new_map());
    /* To an older client, 404 would mean that its session has ended. */
    return refuse(self, self->version ? HTTP_NOT_FOUND : HTTP_OK, OA__MCP_METHOD_NOT_FOUND,
                  "there is no such method");
}

/* The two revisions' own checks. */

static const char *header_of(const request *self, const char *name) {
    return self->header ? self->header(name, self->data) : NULL;
}

static bool has_header(const request *self, const char *name, const oa_value *wanted) {
    const char *given = header_of(self, name);
    return given && oa__value_is(wanted, given);
}

static oa_value *receive_stateless(const request *self) {
    if (!oa_value_string(self->version) ||
        oa_value_kind(oa_value_get(self->meta, OA__MCP_META_CAPABILITIES)) != OA_KIND_MAP)
        return refuse(self, HTTP_BAD_REQUEST, OA__MCP_INVALID_PARAMS,
                      "_meta needs the protocol's version as a string, and the client's "
                      "capabilities as an object");
    OA_AUTO(oa_value) headers = NULL;
    if (self->header && (oa__mcp_request_headers(self->message, NULL, &headers, NULL) ||
                         oa_value_set(&headers, OA__MCP_VERSION_HEADER, self->version, NULL)))
        return NULL;
    for (size_t i = 0; i < oa_value_count(headers); i++) {
        const char *name = oa_value_string(oa_value_key_at(headers, i));
        char message[80];
        (void)snprintf(message, sizeof message, "the header %s must repeat the body", name);
        if (!has_header(self, name, oa_value_at(headers, i)))
            return refuse(self, HTTP_BAD_REQUEST, OA__MCP_HEADER_MISMATCH, message);
    }
    if (!oa__value_is(self->version, OA__MCP_STATELESS_VERSION))
        return refuse_version(self, oa_value_string(self->version));
    return dispatch(self);
}

static oa_value *receive_older(const request *self) {
    const char *named = header_of(self, OA__MCP_VERSION_HEADER);
    if (!named || oa__value_is(self->method, "initialize"))
        return dispatch(self);
    if (!strcmp(named, OA__MCP_STATELESS_VERSION))
        return refuse(self, HTTP_BAD_REQUEST, OA__MCP_INVALID_PARAMS,
                      "in this revision, _meta must name the protocol's version");
    OA_AUTO(oa_value) version = oa_value_new_string(named);
    if (!version)
        return NULL;
    return oa__mcp_handshake_version(version) ? dispatch(self) : refuse_version(self, named);
}

static oa_value *receive(const request *self) {
    const oa_value *message = self->message;
    if (!message)
        return refuse(self, HTTP_BAD_REQUEST, OA__MCP_PARSE_ERROR,
                      "the message is not a JSON object, or is too large");
    bool is_reply =
        !self->method && (oa_value_get(message, "result") || oa_value_get(message, "error"));
    if (is_reply)
        return oa_value_new_map();
    if (!oa__field_is(message, "jsonrpc", "2.0") || !oa_value_string(self->method) ||
        (oa_value_get(message, "id") && !self->id))
        return refuse(self, HTTP_BAD_REQUEST, OA__MCP_INVALID_REQUEST,
                      "the message must be one request or notification of JSON-RPC 2.0");
    if (self->id)
        return self->version ? receive_stateless(self) : receive_older(self);
    bool cancels = oa__value_is(self->method, "notifications/cancelled");
    return oa_value_pack("{s:v?}", "cancel",
                         cancels ? if_id(oa_value_get(self->params, "requestId")) : NULL);
}

oa_status oa_mcp_server_receive(const oa_pipeline *pipeline, const oa_value *message,
                                oa_mcp_header_fn header, void *data, oa_value **out,
                                oa_error **err) {
    *out = NULL;
    if (!pipeline)
        return oa_fail(err, OA_ERR_INVALID, "there is no pipeline to offer");
    const oa_value *params = oa_value_get(message, "params");
    const oa_value *meta = oa_value_get(params, "_meta");
    *out = receive(&(request){.pipeline = pipeline,
                              .message = message,
                              .id = if_id(oa_value_get(message, "id")),
                              .method = oa_value_get(message, "method"),
                              .params = params,
                              .meta = meta,
                              .version = oa_value_get(meta, OA__MCP_META_VERSION),
                              .header = header,
                              .data = data});
    return oa__made(*out, err);
}
