/* The part of an MCP connection that both transports share: agreeing on a version, requests and the
 * server's own messages. server.c and the transports call it, from any number of threads. */
#include "tool/mcp/link.h"

#include "base/cancel.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/format/json.h"
#include "base/value/builders.h"
#include "tool/mcp/protocol.h"

#include <inttypes.h>

/* For a server that asks to be called again. The official client does the same. */
enum {
    MAX_ROUNDS = 10,
    ROUND_PAUSE_MS = 250
};

oa_status oa__mcp_fail_unavailable(const char *reason, const oa_value *said, oa_error **err) {
    oa_error_options options = {
        .type = "mcp_unavailable", .message = oa_value_string(said), .transient = OA_ON};
    return oa_fail_with(err, OA_ERR_IO, &options, "%s", reason);
}

oa_status oa__mcp_fail_protocol(const char *reason, const oa_value *said, oa_error **err) {
    oa_error_options options = {.type = "mcp_error", .message = oa_value_string(said)};
    return oa_fail_with(err, OA_ERR_FAILED, &options, "%s", reason);
}

oa_status oa__mcp_fail_too_large(const oa__mcp_link *link, oa_error **err) {
    return oa_fail_with(err, OA_ERR_LIMIT, &(oa_error_options){.type = "mcp_output_too_large"},
                        "it sent a message of more than %" PRIu64 " bytes",
                        link->options->max_output_bytes);
}

/* We declare no capability, so all that a server may ask of us is a ping. */
static oa_value *answer_to(const oa_value *request) {
    const oa_value *id = oa_value_get(request, "id");
    if (!oa__field_is(request, "method", "ping"))
        return oa__mcp_error_reply(id, OA__MCP_METHOD_NOT_FOUND, "Method not found");
    OA_AUTO(oa_value) nothing = oa_value_new_map();
    return oa__mcp_result_reply(id, nothing);
}

oa_status oa__mcp_receive(oa__mcp_link *link, const oa_value *message, oa_value **replies,
                          oa_value **answers, oa_error **err) {
    for (size_t i = 0; oa_value_kind(message) == OA_KIND_LIST && i < oa_value_count(message); i++)
        OA_TRY(oa__mcp_receive(link, oa_value_at(message, i), replies, answers, err));
    if (oa__field_is(message, "method", "notifications/tools/list_changed"))
        link->tools_changed = true;
    if (!oa__field(message, "id") || !oa__field(message, "jsonrpc"))
        return OA_OK;
    if (oa__field(message, "method"))
        return oa_value_append_take(answers, OA_TEMP(answer_to(message)), err);
    return oa_value_append(replies, message, err);
}

static oa_status notify(oa__mcp_link *link, const char *method, const oa_value *params,
                        const oa_cancel *cancel, oa_error **err) {
    OA_AUTO(oa_value) message =
        oa_value_pack("{s:s, s:s, s:v?}", "jsonrpc", "2.0", "method", method, "params", params);
    OA_TRY(oa__made(message, err));
    return link->exchange(link, message, NULL, cancel, NULL, err);
}

/* Harmless if it fails: the server then finishes work that nobody waits for. */
static void call_off(oa__mcp_link *link, int64_t id) {
    OA_AUTO(oa_error) ignored = NULL;
    OA_AUTO(oa_value) params = oa_value_pack("{s:I}", "requestId", id);
    oa_cancel grace;
    oa__cancel_init(&grace, NULL, oa__deadline_after(OA__MCP_GRACE_MS));
    if (params)
        (void)notify(link, "notifications/cancelled", params, &grace, &ignored);
}

static int64_t error_code(const oa_value *reply) {
    return oa_value_int(oa_value_get(oa_value_get(reply, "error"), "code"));
}

static oa_status fail_refused(const oa_value *reply, const char *method, oa_error **err) {
    const oa_value *said = oa_value_get(oa_value_get(reply, "error"), "message");
    return oa_error_wrap(err, oa__mcp_fail_protocol("it refused", said, err), "%s: error %" PRId64,
                         method, error_code(reply));
}

static oa_status read_reply(const oa_value *reply, const char *method, oa_value **out,
                            oa_error **err) {
    if (oa__field(reply, "error"))
        return fail_refused(reply, method, err);
    if (oa_value_kind(oa_value_get(reply, "result")) != OA_KIND_MAP)
        return oa__mcp_fail_protocol("its reply has neither a result nor an error", NULL, err);
    *out = oa_value_ref(oa_value_get(reply, "result"));
    return OA_OK;
}

/* What `initialize` would have said once goes with each stateless request. */
static oa_status add_meta(oa_value **params, oa_error **err) {
    OA_AUTO(oa_value) meta =
        oa_value_pack("{s:s, s:{}, s:t}", OA__MCP_META_VERSION, OA__MCP_STATELESS_VERSION,
                      OA__MCP_META_CAPABILITIES, OA__MCP_META_CLIENT, oa__mcp_implementation());
    OA_TRY(oa__made(meta, err));
    if (oa_value_get(*params, "_meta"))
        OA_TRY(oa_value_extend(&meta, oa_value_get(*params, "_meta"), err));
    return oa_value_set(params, "_meta", meta, err);
}

/* Gives the whole reply, which may hold an error. */
static oa_status send_request(oa__mcp_link *link, oa__mcp_ask ask, oa_value **reply,
                              oa_error **err) {
    OA_AUTO(oa_value) params = oa_value_ref(ask.params);
    OA_TRY(oa__made(params, err));
    if (link->is_stateless)
        OA_TRY(add_meta(&params, err));
    int64_t id = ++link->last_id;
    OA_AUTO(oa_value) message = oa_value_pack("{s:s, s:I, s:s, s:v}", "jsonrpc", "2.0", "id", id,
                                              "method", ask.method, "params", params);
    OA_TRY(oa__made(message, err));
    OA_AUTO(oa_value) headers = NULL;
    if (oa__mcp_is_stateless_http(link))
        OA_TRY(oa__mcp_request_headers(message, ask.parameters, &headers, err));
    oa_status status = link->exchange(link, message, headers, ask.cancel, reply, err);
    /* The protocol forbids cancelling `initialize`. */
    if (status && link->version && !oa__mcp_is_stateless_http(link) &&
        oa_cancel_check(ask.cancel, NULL) != OA_OK)
        call_off(link, id);
    return status;
}

/* A result that is not final has a state to send back, or questions for a person or a model. */
static oa_status prepare_round(const oa_value *result, oa_value **params, oa_error **err) {
    if (!oa__field_is(result, "resultType", "input_required"))
        return oa__mcp_fail_protocol("its result is of a type that we do not know",
                                     oa_value_get(result, "resultType"), err);
    const oa_value *state = oa__field(result, "requestState");
    if (!state || oa_value_count(oa_value_get(result, "inputRequests")) > 0)
        return oa__mcp_fail_protocol("it asks for input that this client cannot give", NULL, err);
    return oa_value_set(params, "requestState", state, err);
}

oa_status oa__mcp_request(oa__mcp_link *link, oa__mcp_ask ask, oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) params = oa_value_ref(ask.params);
    for (int round = 0; round < MAX_ROUNDS; round++) {
        if (round > 0)
            OA_TRY(oa_cancel_sleep(ask.cancel, ROUND_PAUSE_MS, err));
        OA_AUTO(oa_value) reply = NULL;
        OA_AUTO(oa_value) result = NULL;
        ask.params = params;
        OA_TRY(send_request(link, ask, &reply, err));
        if (round == 0 && oa__mcp_is_stateless_http(link) &&
            error_code(reply) == OA__MCP_HEADER_MISMATCH) {
            link->tools_changed = true; /* the schema that we hold may lack a new mark */
            return oa_fail_with(err, OA_ERR_CONFLICT, &(oa_error_options){.type = "mcp_error"},
                                "%s: it says that a header is missing or wrong", ask.method);
        }
        OA_TRY(read_reply(reply, ask.method, &result, err));
        if (!link->is_stateless || !oa__field(result, "resultType") ||
            oa__field_is(result, "resultType", "complete")) {
            *out = OA_MOVE(result);
            return OA_OK;
        }
        OA_TRY(prepare_round(result, &params, err));
    }
    return oa__mcp_fail_protocol("it keeps asking to be called again", NULL, err);
}

static oa_status fail_version(const oa_value *theirs, oa_error **err) {
    OA__BUFFER(text);
    oa__json_write(&text, theirs ? theirs : oa_value_new_null(), 0);
    OA_AUTO(oa_value) said = oa__buffer_value(&text);
    return oa__mcp_fail_protocol("it speaks a version of the protocol that we do not",
                                 oa_value_string(theirs) ? theirs : said, err);
}

/* The ways in which a stateless server may refuse `initialize`. */
static bool means_stateless(int64_t code) {
    return code == OA__MCP_UNSUPPORTED_VERSION || code == OA__MCP_METHOD_NOT_FOUND ||
           code == OA__MCP_HEADER_MISMATCH || code == OA__MCP_INVALID_PARAMS;
}

/* A server that has refused `initialize` may be stateless. If not, that refusal is the failure. */
static oa_status discover(oa__mcp_link *link, const oa_value *refusal, const oa_cancel *cancel,
                          oa_error **err) {
    link->version = OA__MCP_STATELESS_VERSION;
    link->is_stateless = true;
    OA_AUTO(oa_value) params = oa_value_new_map();
    OA_AUTO(oa_value) reply = NULL;
    OA_TRY(send_request(link, (oa__mcp_ask){"server/discover", params, NULL, cancel}, &reply, err));
    const oa_value *versions = oa_value_get(oa_value_get(reply, "result"), "supportedVersions");
    for (size_t i = 0; i < oa_value_count(versions); i++)
        if (oa__value_is(oa_value_at(versions, i), link->version))
            return OA_OK;
    if (error_code(reply) == OA__MCP_UNSUPPORTED_VERSION)
        versions = oa_value_get(oa_value_get(oa_value_get(reply, "error"), "data"), "supported");
    return versions ? fail_version(versions, err) : fail_refused(refusal, "initialize", err);
}

/* `initialize` goes first. Every stateless server answers it, if only to refuse, while an older one
 * may exit or stay silent at `server/discover`. */
static oa_status agree_on_version(oa__mcp_link *link, const oa_cancel *cancel, oa_error **err) {
    OA_AUTO(oa_value) reply = NULL;
    OA_AUTO(oa_value) result = NULL;
    OA_AUTO(oa_value) params =
        oa_value_pack("{s:s, s:{}, s:t}", "protocolVersion", OA__MCP_HANDSHAKE_VERSION,
                      "capabilities", "clientInfo", oa__mcp_implementation());
    OA_TRY(send_request(link, (oa__mcp_ask){"initialize", params, NULL, cancel}, &reply, err));
    if (means_stateless(error_code(reply)))
        return discover(link, reply, cancel, err);
    OA_TRY(read_reply(reply, "initialize", &result, err));
    link->version = oa__mcp_handshake_version(oa_value_get(result, "protocolVersion"));
    if (!link->version)
        return fail_version(oa_value_get(result, "protocolVersion"), err);
    return notify(link, "notifications/initialized", NULL, cancel, err);
}

oa_status oa__mcp_connect(const oa_mcp_options *options, const oa_cancel *cancel,
                          oa__mcp_link **out, oa_error **err) {
    OA_AUTO(oa__mcp_link) link = NULL;
    OA_TRY((options->url ? oa__mcp_http_open : oa__mcp_stdio_open)(options, &link, err));
    OA_TRY(agree_on_version(link, cancel, err));
    *out = OA_MOVE(link);
    return OA_OK;
}

void oa__mcp_link_free(oa__mcp_link *link) {
    if (link && oa__release(&link->refs))
        link->close(link);
}
