/* Makes an oa_tool of one tool of an MCP server, and turns its results into values. server.c calls
 * it for each tool that a server lists. It assumes nothing about what the server returns. */
#include "base/memory.h"
#include "base/value/builders.h"
#include "tool/mcp/server.h"

typedef struct remote_tool {
    oa_mcp *server;
    oa_value *name;
} remote_tool;

/* A tool message holds only text, so anything else is named and not sent. */
static void write_block(oa__buffer *text, const oa_value *block) {
    const oa_value *inner = oa__field(block, "resource") ? oa__field(block, "resource") : block;
    if (oa_value_string(oa_value_get(inner, "text"))) {
        oa__buffer_append_text(text, oa_value_get(inner, "text"));
        return;
    }
    const oa_value *facts[] = {oa__field_text(block, "type"), oa__field_text(inner, "mimeType"),
                               oa__field_text(inner, "uri")};
    for (size_t i = 0; i < OA__COUNT(facts); i++)
        if (facts[i] || i == 0)
            oa__buffer_format(text, "%c%s", i ? ' ' : '[',
                              facts[i] ? oa_value_string(facts[i]) : "");
    oa__buffer_append_byte(text, ']');
}

static oa_value *text_of(const oa_value *blocks) {
    OA__BUFFER(text);
    for (size_t i = 0; i < oa_value_count(blocks); i++) {
        if (i > 0)
            oa__buffer_append_byte(&text, '\n');
        write_block(&text, oa_value_at(blocks, i));
    }
    return oa__buffer_value(&text);
}

/* The SDKs wrap a plain result in an object of one entry, since structured content must be one. */
static bool says_more(const oa_value *structured, const oa_value *blocks, const oa_value *text) {
    const oa_value *only = oa_value_count(structured) == 1 ? oa_value_at(structured, 0) : NULL;
    return structured && !oa_value_equal(only, text) && !(only && oa_value_equal(only, blocks));
}

static oa_status run(const oa_tool_request *request, oa_value **out, oa_error **err) {
    const remote_tool *tool = request->data;
    OA_AUTO(oa_value) result = NULL;
    OA_TRY(oa__mcp_call(tool->server, oa_value_string(tool->name), request, &result, err));
    const oa_value *blocks = oa_value_get(result, "content");
    const oa_value *structured = oa__field(result, "structuredContent");
    OA_AUTO(oa_value) text = text_of(oa_value_kind(blocks) == OA_KIND_LIST ? blocks : NULL);
    OA_TRY(oa__made(text, err));
    if (oa_value_bool(oa_value_get(result, "isError"))) {
        oa_error_options options = {.type = "mcp_tool_failed",
                                    .message = oa_value_string(text),
                                    .message_length = oa_value_count(text)};
        return oa_fail_with(err, OA_ERR_FAILED, &options, "the server says that it failed");
    }
    *out = oa_value_ref(says_more(structured, blocks, text) ? structured : text);
    return OA_OK;
}

static void free_remote_tool(void *data) {
    remote_tool *tool = data;
    oa_mcp_free(tool->server);
    oa_value_free(tool->name);
    oa__free(tool);
}

static oa_status make_tool(oa_mcp *server, const oa_value *description, oa_tool **out,
                           oa_error **err) {
    remote_tool *tool = OA__NEW(remote_tool);
    OA_TRY(oa__made(tool, err));
    *tool = (remote_tool){oa_mcp_ref(server), oa_value_ref(oa_value_get(description, "name"))};
    const char *name = oa_value_string(tool->name);
    oa_tool_options options = {.name = name,
                               .description =
                                   oa_value_string(oa_value_get(description, "description")),
                               .parameters = oa_value_get(description, "parameters"),
                               .data = tool,
                               .free_data = free_remote_tool,
                               .approval = oa__mcp_needs_approval(server, name) ? OA_ON : OA_OFF};
    return oa_tool_new(run, &options, out, err);
}

static oa_status fail_unknown(const char *name, const oa_value *tools, oa_error **err) {
    OA__BUFFER(known);
    oa__buffer_append_string(&known, "Its tools are:");
    for (size_t i = 0; i < oa_value_count(tools); i++)
        oa__buffer_format(&known, " %s",
                          oa_value_string(oa_value_get(oa_value_at(tools, i), "name")));
    OA_TRY(oa__buffer_check(&known, err));
    return oa_fail_with(err, OA_ERR_NOT_FOUND, &(oa_error_options){.message = known.bytes},
                        "the MCP server has no tool \"%.200s\"", name);
}

oa_status oa_mcp_find_tool(oa_mcp *server, const char *name, const oa_cancel *cancel, oa_tool **out,
                           oa_error **err) {
    *out = NULL;
    OA_AUTO(oa_value) tools = NULL;
    OA_TRY(oa_mcp_list_tools(server, cancel, &tools, err));
    for (size_t i = 0; i < oa_value_count(tools); i++)
        if (oa__field_is(oa_value_at(tools, i), "name", name))
            return make_tool(server, oa_value_at(tools, i), out, err);
    return fail_unknown(name, tools, err);
}
