/* The part of an MCP connection that both transports share: the handshake, requests and the
 * server's own messages. server.c and the transports call it, from any number of threads. */
#include "tool/mcp/link.h"

#include "base/cancel.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/value/builders.h"

#include <inttypes.h>

enum {
    METHOD_NOT_FOUND = -32601
};

/* Newest first. They do not differ in anything that a client of tools relies on. */
static const char *const versions[] = {"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"};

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
    if (oa__field_is(request, "method", "ping"))
        return oa_value_pack("{s:s, s:v, s:{}}", "jsonrpc", "2.0", "id", id, "result");
    return oa_value_pack("{s:s, s:v, s:{s:i, s:s}}", "jsonrpc", "2.0", "id", id, "error", "code",
                         METHOD_NOT_FOUND, "message", "Method not found");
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
    return link->exchange(link, message, cancel, NULL, err);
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

static oa_status read_reply(const oa_value *reply, const char *method, oa_value **out,
                            oa_error **err) {
    const oa_value *error = oa__field(reply, "error");
    if (error)
        return oa_error_wrap(
            err, oa__mcp_fail_protocol("it refused", oa_value_get(error, "message"), err),
            "%s: error %" PRId64, method, oa_value_int(oa_value_get(error, "code")));
    if (oa_value_kind(oa_value_get(reply, "result")) != OA_KIND_MAP)
        return oa__mcp_fail_protocol("its reply has neither a result nor an error", NULL, err);
    *out = oa_value_ref(oa_value_get(reply, "result"));
    return OA_OK;
}

oa_status oa__mcp_request(oa__mcp_link *link, const char *method, const oa_value *params,
                          const oa_cancel *cancel, oa_value **out, oa_error **err) {
    int64_t id = ++link->last_id;
    OA_AUTO(oa_value) reply = NULL;
    OA_AUTO(oa_value) message = oa_value_pack("{s:s, s:I, s:s, s:v}", "jsonrpc", "2.0", "id", id,
                                              "method", method, "params", params);
    if (!message || !params)
        return oa__nomem(err);
    oa_status status = link->exchange(link, message, cancel, &reply, err);
    /* The protocol forbids cancelling `initialize`. */
    if (status && link->version && oa_cancel_check(cancel, NULL) != OA_OK)
        call_off(link, id);
    return status ? status : read_reply(reply, method, out, err);
}

static oa_status initialise(oa__mcp_link *link, const oa_cancel *cancel, oa_error **err) {
    OA_AUTO(oa_value) result = NULL;
    OA_AUTO(oa_value) params =
        oa_value_pack("{s:s, s:{}, s:{s:s, s:s}}", "protocolVersion", versions[0], "capabilities",
                      "clientInfo", "name", "openarmature-c", "version", OA_VERSION);
    OA_TRY(oa__mcp_request(link, "initialize", params, cancel, &result, err));
    for (size_t i = 0; i < OA__COUNT(versions); i++)
        if (oa__field_is(result, "protocolVersion", versions[i]))
            link->version = versions[i];
    if (!link->version)
        return oa__mcp_fail_protocol("it speaks a version of the protocol that we do not",
                                     oa_value_get(result, "protocolVersion"), err);
    return notify(link, "notifications/initialized", NULL, cancel, err);
}

oa_status oa__mcp_connect(const oa_mcp_options *options, const oa_cancel *cancel,
                          oa__mcp_link **out, oa_error **err) {
    OA_AUTO(oa__mcp_link) link = NULL;
    OA_TRY((options->url ? oa__mcp_http_open : oa__mcp_stdio_open)(options, &link, err));
    OA_TRY(initialise(link, cancel, err));
    *out = OA_MOVE(link);
    return OA_OK;
}

void oa__mcp_link_free(oa__mcp_link *link) {
    if (link && oa__release(&link->refs))
        link->close(link);
}
