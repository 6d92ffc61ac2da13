/* Describes a pipeline as an MCP tool, and makes the messages that tell a client of its run.
 * receive.c and hosts call it. A model reads all of this, so it has only the `output` fields, and
 * no field's default. */
#include "pipeline/mcp/offer.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/value/builders.h"
#include "graph/build/definition.h"
#include "graph/state/type.h"
#include "tool/mcp/protocol.h"

#include <openarmature/mcp_server.h>

#include <string.h>

/* MCP allows more, but clients hand the name on to models' APIs. */
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"
#define MAX_NAME_BYTES 64

oa_value *oa__mcp_tool_name(const oa_pipeline *pipeline) {
    char name[MAX_NAME_BYTES + 1];
    const char *own = oa_value_string(oa_value_get(oa_pipeline_describe(pipeline), "name"));
    (void)snprintf(name, sizeof name, "%s", *own ? own : "pipeline");
    for (char *at = name; *(at += strspn(at, NAME_CHARACTERS));)
        *at = '_';
    return oa_value_new_string(name);
}

static oa_value *input_schema(const oa_pipeline *pipeline) {
    const oa_value *names = oa_value_get(oa_pipeline_describe(pipeline), "input");
    const oa__fields *fields = &oa_pipeline_graph(pipeline)->fields;
    oa_value *properties = oa_value_new_map();
    oa_value *required = oa_value_new_list();
    for (size_t i = 0; i < oa_value_count(names); i++) {
        const oa_value *name = oa_value_at(names, i);
        size_t index = oa__fields_find(fields, name);
        oa__map_put(&properties, oa_value_string(name), oa__type_schema(fields->items[index].type));
        if (fields->items[index].required)
            oa__list_push(&required, oa_value_ref(name));
    }
    return oa_value_pack("{s:s, s:t, s:t, s:b}", "type", "object", "properties", properties,
                         "required", required, "additionalProperties", false);
}

oa_value *oa__mcp_offered_tool(const oa_pipeline *pipeline) {
    return oa_value_pack("{s:t, s:v?, s:t}", "name", oa__mcp_tool_name(pipeline), "description",
                         oa__field(oa_pipeline_describe(pipeline), "description"), "inputSchema",
                         input_schema(pipeline));
}

oa_value *oa__mcp_answer(const oa_value *id, bool stateless, oa_value *result) {
    OA_AUTO(oa_value) whole = result;
    if (stateless) {
        oa__map_put(&whole, "resultType", oa_value_new_string("complete"));
        oa__map_put(&whole, "_meta",
                    oa_value_pack("{s:t}", OA__MCP_META_SERVER, oa__mcp_implementation()));
    }
    return oa__mcp_result_reply(id, whole);
}

oa_status oa_mcp_server_progress(const oa_value *call, int64_t count, const char *text,
                                 oa_value **out, oa_error **err) {
    const oa_value *token = oa_value_get(call, "progress_token");
    *out = NULL;
    if (!token)
        return oa_fail(err, OA_ERR_INVALID, "the call did not ask for progress");
    *out = oa_value_pack("{s:s, s:s, s:{s:v, s:I, s:s?}}", "jsonrpc", "2.0", "method",
                         "notifications/progress", "params", "progressToken", token, "progress",
                         count, "message", text);
    return oa__made(*out, err);
}

static oa_value *text_block(const char *text) {
    return text ? oa_value_pack("{s:s, s:s}", "type", "text", "text", text) : NULL;
}

/* A model must not take a run that waits for one that has done its work. */
static oa_value *content_of(const oa_value *shown, const oa_value *json,
                            const char *how_to_answer) {
    bool waits = oa__field_is(shown, "status", "suspended");
    if (!waits && !oa__field_is(shown, "status", "running"))
        return oa_value_pack("[t]", text_block(oa_value_string(json)));
    OA__AUTO(char) note = oa__format(
        "The run is not finished: %s Calling this tool again would start a second run. %s",
        waits ? "it waits for a person's answer, which you must not give yourself."
              : "another process will go on with it.",
        waits && how_to_answer ? how_to_answer : "Tell the user its run_id.");
    return oa_value_pack("[t, t]", text_block(note), text_block(oa_value_string(json)));
}

oa_status oa_mcp_server_reply(const oa_value *call, const oa_value *result,
                              const char *how_to_answer, oa_value **out, oa_error **err) {
    static const char *const keys[] = {"status",  "run_id",   "state", "error",
                                       "signals", "scripted", NULL};
    *out = NULL;
    OA_AUTO(oa_value) shown = oa__map_pick(result, keys);
    OA_AUTO(oa_value) json = NULL;
    OA_TRY(oa__made(shown, err));
    OA_TRY(oa_value_to_json(shown, 0, &json, err));
    *out = oa__mcp_answer(oa_value_get(call, "id"), oa_value_bool(oa_value_get(call, "stateless")),
                          oa_value_pack("{s:t, s:v, s:b}", "content",
                                        content_of(shown, json, how_to_answer), "structuredContent",
                                        shown, "isError", oa__field(shown, "error") != NULL));
    return oa__made(*out, err);
}
