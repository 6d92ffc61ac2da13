/* Gives a model its response schema through the wire's own field, a forced tool or the system
 * message. wire.c calls it for a validated request that has a schema. */
#include "llm/wires/structured.h"

#include "base/error.h"
#include "base/format/json.h"
#include "base/memory.h"
#include "base/options.h"
#include "llm/schemas.h"

#define FORCED_TOOL "structured_output"

static void ask_in_prompt(const oa__wire_call *call, const oa_value *schema, oa_value **request) {
    const oa_value *given = oa_value_get(*request, "messages");
    const oa_value *system = oa__messages_system(given);
    OA__BUFFER(text);
    oa__buffer_append_text(&text, system);
    oa__buffer_format(&text, "%sReply with only a JSON object that conforms to this JSON Schema:\n",
                      system ? "\n\n" : "");
    oa__json_write(&text, schema, oa__wire_json_flags(call));
    oa_value *messages =
        oa_value_pack("[{s:s, s:t}]", "role", "system", "content", oa__buffer_value(&text));
    for (size_t i = system ? 1 : 0; i < oa_value_count(given); i++)
        oa__list_push(&messages, oa_value_ref(oa_value_at(given, i)));
    oa__map_put(request, "messages", messages);
}

/* The model is made to call the only tool there is, and the arguments become its answer. */
static void ask_through_tool(const oa_value *schema, oa_value **request) {
    oa__map_put(request, "tools",
                oa_value_pack("[{s:s, s:s, s:v}]", "name", FORCED_TOOL, "description",
                              "Gives the answer.", "parameters", schema));
    oa__map_put(request, "tool_choice",
                oa_value_pack("{s:s, s:s}", "type", "tool", "name", FORCED_TOOL));
}

static bool tries_native(const oa__wire *wire, const oa__wire_call *call, oa_switch native,
                         bool has_tools) {
    bool risky = call->lenient && has_tools && wire->schema_may_silence_tools;
    return oa__switch_is_on(native, !risky && !(call->remedies & OA__NO_NATIVE_SCHEMA));
}

oa_status oa__structured_route(const oa__wire *wire, const oa__wire_call *call, oa_switch native,
                               oa_value **request, oa__output_path *path, oa_error **err) {
    OA_AUTO(oa_value) schema = oa__schema_inline_root(oa_value_get(*request, "response_schema"));
    OA_TRY(oa__made(schema, err));
    bool has_tools = oa_value_get(*request, "tools");
    bool may_force =
        wire->falls_back_on_tool && !has_tools && !(call->remedies & OA__NO_FORCED_TOOL);
    if (tries_native(wire, call, native, has_tools)) {
        OA_AUTO(oa_value) fitted =
            call->lenient && wire->fit_schema ? wire->fit_schema(schema) : oa_value_ref(schema);
        OA_TRY(oa__made(fitted, err));
        const oa_value *sent = oa__present(fitted) ? fitted : native == OA_ON ? schema : NULL;
        if (sent) {
            *path = !wire->enforces || wire->enforces(sent) ? OA__PATH_NATIVE
                                                            : OA__PATH_NATIVE_UNENFORCED;
            return oa_value_set(request, "response_schema", sent, err);
        }
        may_force = false;
    }
    *path = may_force ? OA__PATH_TOOL_COERCION : OA__PATH_PROMPT_AUGMENTATION;
    if (may_force)
        ask_through_tool(schema, request);
    else
        ask_in_prompt(call, schema, request);
    oa__map_drop(request, "response_schema");
    return oa__made(*request, err);
}

oa_status oa__structured_unwrap(oa_value **reply, oa_error **err) {
    const oa_value *answer =
        oa_value_at(oa_value_get(oa_value_get(*reply, "message"), "tool_calls"), 0);
    if (answer)
        oa__map_put(reply, "message",
                    oa_value_pack("{s:s, s:t}", "role", "assistant", "content",
                                  oa__json_text(oa_value_get(answer, "arguments"), 0)));
    if (oa__field_is(*reply, "finish_reason", "tool_calls"))
        oa__map_put(reply, "finish_reason", oa_value_new_string("stop"));
    return oa__made(*reply, err);
}
