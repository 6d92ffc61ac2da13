/* Makes an oa_tool of one tool of an MCP server, and turns its results into values. server.c calls
 * it for each tool that a server lists. It assumes nothing about what the server returns. */
#include "tool/tool.h"
#include "base/format/json.h"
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

/* The SDKs wrap a plain result in an object of one entry, since older versions allow no other. */
static bool holds_only(const oa_value *structured, const oa_value *plain) {
    bool is_wrapper = oa_value_kind(structured) == OA_KIND_MAP && oa_value_count(structured) == 1;
    return plain && (oa_value_equal(structured, plain) ||
                     (is_wrapper && oa_value_equal(oa_value_at(structured, 0), plain)));
}

/* Whether a member of the structured content is encoded media: that of one of the result's blocks,
 * or of a block that it holds itself. */
static bool is_media(const oa_value *holder, const oa_value *member, const oa_value *media) {
    if (!oa_value_string(member) || oa_value_count(member) == 0)
        return false;
    bool is_block = oa__field_is(holder, "type", "image") || oa__field_is(holder, "type", "audio");
    if ((is_block && member == oa_value_get(holder, "data")) ||
        (oa__field(holder, "uri") && member == oa_value_get(holder, "blob")))
        return true;
    return oa_value_find(media, member) != NULL;
}

/* `media` has the encoded content of the result's blocks as its keys. */
static oa_status leave_out_media(oa_value **value, const oa_value *media, oa_error **err) {
    for (size_t i = 0; !oa_value_string(*value) && i < oa_value_count(*value); i++) {
        const oa_value *given = oa_value_at(*value, i);
        OA_AUTO(oa_value) member = is_media(*value, given, media)
                                       ? oa_value_new_string("[binary data]")
                                       : oa_value_ref(given);
        OA_TRY(oa__made(member, err));
        OA_TRY(leave_out_media(&member, media, err));
        if (member != given)
            OA_TRY(oa_value_set_at(value, i, member, err));
    }
    return OA_OK;
}

static oa_status list_media(const oa_value *blocks, oa_value **media, oa_error **err) {
    for (size_t i = 0; i < oa_value_count(blocks); i++) {
        const oa_value *block = oa_value_at(blocks, i);
        const oa_value *data = oa__field(block, "resource")
                                   ? oa__field_text(oa__field(block, "resource"), "blob")
                                   : oa__field_text(block, "data");
        if (data)
            OA_TRY(oa_value_put(media, data, oa_value_new_null(), err));
    }
    return OA_OK;
}

/* A model gets the text as well, unless that only spells the structured content out. */
static oa_status join_for_model(const oa_value *text, const oa_value *structured,
                                const oa_value *blocks, oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) media = NULL;
    OA_AUTO(oa_value) shown = oa_value_ref(structured);
    OA_TRY(list_media(blocks, &media, err));
    OA_TRY(leave_out_media(&shown, media, err));
    OA_AUTO(oa_value) spelled = oa__json_or_null(oa_value_string(text), oa_value_count(text));
    if (oa_value_count(text) == 0 || holds_only(structured, spelled)) {
        *out = OA_MOVE(shown);
        return OA_OK;
    }
    OA__BUFFER(both);
    oa__buffer_append_text(&both, text);
    oa__buffer_append_byte(&both, '\n');
    oa__json_write(&both, shown, 0);
    return oa__buffer_to_value(&both, out, err);
}

static oa_status fail_as_told(const oa_value *told, oa_error **err) {
    OA__BUFFER(text);
    if (oa_value_string(told))
        oa__buffer_append_text(&text, told);
    else
        oa__json_write(&text, told, 0);
    OA_TRY(oa__buffer_check(&text, err));
    oa_error_options options = {.type = "mcp_tool_failed",
                                .message = oa__buffer_text(&text),
                                .message_length = text.length};
    return oa_fail_with(err, OA_ERR_FAILED, &options, "the server says that it failed");
}

static oa_status run(const oa_tool_request *request, oa_value **out, oa_error **err) {
    const remote_tool *tool = request->data;
    OA_AUTO(oa_value) result = NULL;
    OA_TRY(oa__mcp_call(tool->server, oa_value_string(tool->name), request, &result, err));
    const oa_value *blocks = oa_value_get(result, "content");
    const oa_value *structured = oa__field(result, "structuredContent");
    OA_AUTO(oa_value) text = text_of(oa_value_kind(blocks) == OA_KIND_LIST ? blocks : NULL);
    OA_TRY(oa__made(text, err));
    bool failed = oa_value_bool(oa_value_get(result, "isError"));
    OA_AUTO(oa_value) told = NULL;
    if (!structured || holds_only(structured, text) || holds_only(structured, blocks))
        told = oa_value_ref(text);
    else if (request->tool_call_id || failed)
        OA_TRY(join_for_model(text, structured, blocks, &told, err));
    else
        told = oa_value_ref(structured);
    if (failed)
        return fail_as_told(told, err);
    *out = OA_MOVE(told);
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
    OA_TRY(oa_tool_new(run, &options, out, err));
    (*out)->is_remote = true;
    return OA_OK;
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
