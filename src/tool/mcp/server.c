/* The public MCP server object: its settings, and the connection and the list of tools that its
 * callers share. Users, toolbox.c and the server's own tools call it, from any thread. It connects
 * when it is first needed. */
#include "tool/mcp/server.h"

#include "base/cancel.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/options.h"
#include "base/process.h"
#include "base/value/builders.h"
#include "base/wait_queue.h"
#include "graph/calls/recording.h"
#include "net/http.h"
#include "schema/schema.h"
#include "tool/mcp/link.h"
#include "tool/mcp/protocol.h"

#include <inttypes.h>
#include <string.h>

/* A stateless server says how long its list of tools holds, and often says 0. One call of a tool
 * reads the list several times, so it is kept at least this long. */
enum {
    MIN_LIST_TTL_MS = 1000
};

struct oa_mcp {
    oa__refs refs;
    oa_mcp_options options; /* points into `settings` */
    oa_value *settings;
    oa__wait_queue wait_queue; /* guards the rest: a lock whose wait can be cancelled */
    oa__mcp_link *link;
    oa_value *tools;
    uint64_t tools_expire_ns;
};

/* One caller's use of the server. */
typedef struct visit {
    oa_mcp *server;
    const oa_cancel *cancel; /* the caller's */
    oa_cancel deadline;      /* that, and the server's timeout */
    oa__mcp_link *link;
    oa_value *tools;
    oa_error *failure;
} visit;

#define VISIT(name) __attribute__((cleanup(visit_clear))) visit name

static void visit_clear(visit *self) {
    oa__mcp_link_free(self->link);
    oa_value_free(self->tools);
    oa_error_free(self->failure);
}

static const char *own_name(const oa_mcp *server, const char *name) {
    return name + strlen(server->options.name) + 1;
}

bool oa__mcp_needs_approval(const oa_mcp *server, const char *name) {
    const oa_value *guarded = server->options.approval_for;
    for (size_t i = 0; i < oa_value_count(guarded); i++)
        if (!name || oa__value_is(oa_value_at(guarded, i), own_name(server, name)))
            return true;
    return oa__switch_is_on(server->options.approval, false);
}

/* Arguments are always an object, so a schema that is absent or names no type is one of that. */
static oa_status read_parameters(const oa_mcp *server, const oa_value *given, oa_value **out,
                                 oa_error **err) {
    const oa_value *written = oa__field(given, "inputSchema");
    *out = oa_value_ref(written);
    if (!written || (oa_value_kind(written) == OA_KIND_MAP && !oa__field(written, "type")))
        OA_TRY(oa_value_set_take(out, "type", OA_TEMP(oa_value_new_string("object")), err));
    if (!oa__field_is(*out, "type", "object"))
        return oa_fail(err, OA_ERR_INVALID, "it is not the schema of an object");
    OA_AUTO(oa__schema) schema = NULL;
    OA_TRY(oa__schema_compile(*out, &schema, err));
    return oa__mcp_is_stateless_http(server->link) ? oa__mcp_check_header_marks(*out, err) : OA_OK;
}

/* One tool that cannot be used should not cost the others. */
static oa_status add_tool(const oa_mcp *server, const oa_value *given, oa_value **tools,
                          oa_error **err) {
    const char *own = oa_value_string(oa__field_text(given, "name"));
    if (oa__field_is(oa_value_get(given, "execution"), "taskSupport", "required"))
        return OA_OK;
    OA_AUTO(oa_value) parameters = NULL;
    OA_AUTO(oa_error) problem = NULL;
    oa_status status = own ? read_parameters(server, given, &parameters, &problem)
                           : oa_fail(&problem, OA_ERR_INVALID, "the tool has no name");
    if (status == OA_ERR_NOMEM)
        return oa__nomem(err);
    if (status) {
        oa__log(OA_LOG_WARNING,
                "MCP server \"%s\": left out \"%.200s\": its inputSchema is unusable: %.300s",
                server->options.name, own ? own : "", oa_error_summary(problem));
        return OA_OK;
    }
    OA__AUTO(char) name = oa__format("%s.%s", server->options.name, own);
    OA_TRY(oa__made(name, err));
    const char *description = oa_value_string(oa_value_get(given, "description"));
    oa_value *tool = oa_value_pack("{s:s, s:s, s:v}", "name", name, "description",
                                   description ? description : "", "parameters", parameters);
    return oa_value_append_take(tools, &tool, err);
}

/* An older server's list holds until it announces a change. */
static void note_expiry(oa_mcp *server, const oa_value *page) {
    int64_t ttl_ms = oa_value_int(oa_value_get(page, "ttlMs"));
    uint64_t expiry_ns =
        oa__deadline_after(ttl_ms > MIN_LIST_TTL_MS ? (uint64_t)ttl_ms : MIN_LIST_TTL_MS);
    if (server->link->is_stateless && expiry_ns < server->tools_expire_ns)
        server->tools_expire_ns = expiry_ns;
}

static oa_status fetch_tools(visit *self, oa_value **tools, oa_error **err) {
    OA_AUTO(oa_value) cursor = NULL;
    self->server->tools_expire_ns = OA__NO_DEADLINE;
    for (size_t pages = 1;; pages++) {
        OA_AUTO(oa_value) params = oa_value_pack("{s:v?}", "cursor", cursor);
        OA_AUTO(oa_value) page = NULL;
        oa__mcp_ask ask = {"tools/list", params, NULL, &self->deadline};
        OA_TRY(oa__mcp_request(self->server->link, ask, &page, err));
        note_expiry(self->server, page);
        const oa_value *given = oa_value_get(page, "tools");
        if (oa_value_kind(given) != OA_KIND_LIST)
            return oa__mcp_fail_protocol("its list of tools is not a list", NULL, err);
        if (pages > OA__MCP_MAX_TOOLS ||
            oa_value_count(*tools) + oa_value_count(given) > OA__MCP_MAX_TOOLS)
            return oa_fail(err, OA_ERR_LIMIT, "it lists more than %d tools or pages",
                           OA__MCP_MAX_TOOLS);
        for (size_t i = 0; i < oa_value_count(given); i++)
            OA_TRY(add_tool(self->server, oa_value_at(given, i), tools, err));
        oa__value_assign(&cursor, oa__field_text(page, "nextCursor"));
        if (!cursor)
            return OA_OK;
    }
}

/* Finds a tool by the server's own name for it. NULL if it is not listed. */
static const oa_value *listed(const oa_mcp *server, const oa_value *tools, const char *own) {
    for (size_t i = 0; i < oa_value_count(tools); i++) {
        const char *name = oa_value_string(oa_value_get(oa_value_at(tools, i), "name"));
        if (strcmp(own_name(server, name), own) == 0)
            return oa_value_at(tools, i);
    }
    return NULL;
}

static oa_status check_guarded(const oa_mcp *server, const oa_value *tools, const char *guarded,
                               oa_error **err) {
    if (listed(server, tools, guarded))
        return OA_OK;
    return oa_fail(err, OA_ERR_NOT_FOUND, "\"%s\" is to need approval, but is not one of its tools",
                   guarded);
}

static oa_status refresh(visit *self, oa_error **err) {
    oa_mcp *server = self->server;
    if (server->link && server->link->broken)
        oa__mcp_link_free(OA_MOVE(server->link));
    if (!server->link || atomic_exchange(&server->link->tools_changed, false) ||
        oa__monotonic_ns() >= server->tools_expire_ns)
        oa_value_free(OA_MOVE(server->tools));
    if (!server->link)
        OA_TRY(oa__mcp_connect(&server->options, &self->deadline, &server->link, err));
    if (server->tools)
        return OA_OK;
    OA_AUTO(oa_value) tools = oa_value_new_list();
    OA_TRY(fetch_tools(self, &tools, err));
    const oa_value *guarded = server->options.approval_for;
    for (size_t i = 0; i < oa_value_count(guarded); i++)
        OA_TRY(check_guarded(server, tools, oa_value_string(oa_value_at(guarded, i)), err));
    server->tools = OA_MOVE(tools);
    return OA_OK;
}

static oa_status admit(void *data, uint64_t *again_ns, oa_error **err) {
    visit *self = data;
    *again_ns = 0;
    OA_TRY(refresh(self, err));
    self->link = self->server->link;
    oa__retain(&self->link->refs);
    oa__value_assign(&self->tools, self->server->tools);
    return OA_OK;
}

static oa_status attempt(visit *self, const oa_value *call, oa_value **result) {
    oa__mcp_link_free(OA_MOVE(self->link));
    OA_TRY(oa__wait_queue_pass(&self->server->wait_queue, admit, self, &self->deadline,
                               &self->failure));
    if (!call)
        return OA_OK;
    const oa_value *tool =
        listed(self->server, self->tools, oa_value_string(oa_value_get(call, "name")));
    oa__mcp_ask ask = {"tools/call", call, oa_value_get(tool, "parameters"), &self->deadline};
    return oa__mcp_request(self->link, ask, result, &self->failure);
}

/* Connects if need be, and makes the call if there is one. */
static oa_status pay_visit(visit *self, const oa_value *call, oa_value **result, oa_error **err) {
    const oa_mcp_options *options = &self->server->options;
    oa__cancel_init(&self->deadline, self->cancel, oa__deadline_after(options->timeout_ms));
    oa_status status = attempt(self, call, result);
    if (status == OA_ERR_CONFLICT)
        status = attempt(self, call, result);
    if (status == OA_OK)
        return OA_OK;
    OA_TRY(oa_cancel_check(self->cancel, err));
    if (oa_cancel_check(&self->deadline, NULL) != OA_OK)
        return oa_fail_with(err, OA_ERR_TIMEOUT,
                            (&(oa_error_options){.type = "mcp_timeout", .transient = OA_ON}),
                            "MCP server \"%s\" did not answer within %" PRIu64 " ms", options->name,
                            options->timeout_ms);
    return oa_error_wrap(err, oa__fail_again(err, self->failure), "MCP server \"%s\"",
                         options->name);
}

oa_status oa_mcp_list_tools(oa_mcp *server, const oa_cancel *cancel, oa_value **out,
                            oa_error **err) {
    *out = NULL;
    OA_TRY(oa__replay_tools(oa_step_current(), server->options.name, out, err));
    if (*out)
        return OA_OK;
    VISIT(self) = {.server = server, .cancel = cancel};
    OA_TRY(pay_visit(&self, NULL, NULL, err));
    OA_TRY(oa__recording_add_tools(oa_step_current(), server->options.name, self.tools, err));
    *out = OA_MOVE(self.tools);
    return OA_OK;
}

oa_status oa__mcp_call(oa_mcp *server, const char *name, const oa_tool_request *request,
                       oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) call =
        oa_value_pack("{s:s, s:v, s:{s:s, s:s?}}", "name", own_name(server, name), "arguments",
                      request->arguments, "_meta", "openarmature/call_id", request->call_id,
                      "traceparent", *request->traceparent ? request->traceparent : NULL);
    OA_TRY(oa__made(call, err));
    VISIT(self) = {.server = server, .cancel = request->cancel};
    return pay_visit(&self, call, out, err);
}

static bool is_list_of_text(const oa_value *list) {
    for (size_t i = 0; i < oa_value_count(list); i++)
        if (!oa_value_string(oa_value_at(list, i)))
            return false;
    return oa_value_kind(list) == OA_KIND_LIST;
}

static oa_status check_options(const oa_mcp_options *options, oa_error **err) {
    if (!options->name || !*options->name)
        return oa_fail(err, OA_ERR_INVALID, "an MCP server needs a name");
    if (!options->command == !options->url)
        return oa_fail(err, OA_ERR_INVALID, "an MCP server needs either \"command\" or \"url\"");
    if (options->url ? options->env : options->headers)
        return oa_fail(err, OA_ERR_INVALID,
                       "\"env\" goes with \"command\", and \"headers\" with \"url\"");
    if (options->approval_for && !is_list_of_text(options->approval_for))
        return oa_fail(err, OA_ERR_INVALID, "the tools that need approval must be a list of names");
    if (options->command)
        return oa__process_check(options->command, options->env, err);
    OA_TRY(oa__http_check_url(options->url, err));
    return oa__http_check_headers(options->headers, err);
}

static oa_status keep_options(oa_mcp *server, const oa_mcp_options *given, oa_error **err) {
    oa_mcp_options *kept = &server->options;
    server->settings =
        oa_value_pack("[sss vvvv]", given->name, given->directory, given->url, given->command,
                      given->env, given->headers, given->approval_for);
    OA_TRY(oa__made(server->settings, err));
    *kept = *given;
    kept->name = oa_value_string(oa_value_at(server->settings, 0));
    kept->directory = oa_value_string(oa_value_at(server->settings, 1));
    kept->url = oa_value_string(oa_value_at(server->settings, 2));
    kept->http = NULL;
    if (!kept->timeout_ms)
        kept->timeout_ms = OA__TOOL_DEFAULT_TIMEOUT_MS;
    if (!kept->max_output_bytes)
        kept->max_output_bytes = OA__TOOL_DEFAULT_MAX_OUTPUT_BYTES;
    return kept->url ? oa__http_or_default(given->http, &kept->http, err) : OA_OK;
}

oa_status oa_mcp_open_sized(const oa_mcp_options *options, size_t size, oa_mcp **out,
                            oa_error **err) {
    *out = NULL;
    oa_mcp_options known;
    OA_TRY(OA__READ_OPTIONS(known, options, size, err));
    OA_TRY(check_options(&known, err));
    OA_AUTO(oa_mcp) server = OA__NEW(oa_mcp);
    OA_TRY(oa__made(server, err));
    atomic_init(&server->refs, 1);
    oa__wait_queue_init(&server->wait_queue);
    OA_TRY(keep_options(server, &known, err));
    *out = OA_MOVE(server);
    return OA_OK;
}

oa_mcp *oa_mcp_ref(oa_mcp *server) {
    if (server)
        oa__retain(&server->refs);
    return server;
}

void oa_mcp_free(oa_mcp *server) {
    if (!server || !oa__release(&server->refs))
        return;
    oa__mcp_link_free(server->link);
    oa_http_free(server->options.http);
    oa_value_free(server->tools);
    oa_value_free(server->settings);
    oa__wait_queue_destroy(&server->wait_queue);
    oa__free(server);
}
