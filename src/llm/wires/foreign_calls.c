/* Makes the tool calls of another agent, or another vendor's model, fit a server that has refused
 * them. wire.c calls it on a checked request, with the remedies of refusals.h. */
#include "llm/wires/refusals.h"

#include "base/text.h"
#include "base/value/builders.h"

enum {
    SHORT_ID_LENGTH = 9 /* Mistral takes no other */
};

/* Each of these gives NULL if memory ran out. */

/* The same id always gives the same, so a result finds its call and a prompt's prefix stays. */
static oa_value *short_id(const oa_value *id) {
    uint8_t digest[OA__SHA256_BYTES];
    char hex[2 * OA__SHA256_BYTES + 1];
    oa__sha256(oa_value_string(id), oa_value_count(id), digest);
    oa__hex_encode(digest, sizeof digest, hex);
    return oa_value_new_text(hex, SHORT_ID_LENGTH);
}

static oa_value *with_short_id(const oa_value *record, const void *key) {
    oa_value *changed = oa_value_ref(record);
    if (oa__field_text(record, key))
        oa__map_put(&changed, key, short_id(oa_value_get(record, key)));
    return changed;
}

static oa_value *with_short_ids(const oa_value *message, const void *unused) {
    (void)unused;
    const oa_value *calls = oa__field(message, "tool_calls");
    oa_value *changed = with_short_id(message, "tool_call_id");
    if (calls)
        oa__map_put(&changed, "tool_calls", oa__list_convert(calls, with_short_id, "id"));
    return changed;
}

static oa_value *declaration(const oa_value *name) {
    return oa_value_pack("{s:v, s:s, s:{s:s, s:{}}}", "name", name, "description",
                         "No longer available.", "parameters", "type", "object", "properties");
}

static oa_value *past_tools(const oa_value *messages) {
    OA_AUTO(oa_value) names = oa_value_new_map();
    for (size_t i = 0; i < oa_value_count(messages); i++) {
        const oa_value *calls = oa_value_get(oa_value_at(messages, i), "tool_calls");
        for (size_t k = 0; k < oa_value_count(calls); k++) {
            const oa_value *name = oa_value_get(oa_value_at(calls, k), "name");
            oa__map_put_ref(&names, oa_value_string(name), name);
        }
    }
    oa_value *tools = names ? oa_value_new_list() : NULL;
    for (size_t i = 0; i < oa_value_count(names); i++)
        oa__list_push(&tools, declaration(oa_value_at(names, i)));
    return tools;
}

void oa__refusals_fit_calls(unsigned remedies, oa_value **request) {
    if (remedies & OA__SHORT_CALL_IDS)
        oa__map_put(request, "messages",
                    oa__list_convert(oa_value_get(*request, "messages"), with_short_ids, NULL));
    if (!(remedies & OA__DECLARE_PAST_TOOLS) || oa_value_count(oa_value_get(*request, "tools")))
        return;
    OA_AUTO(oa_value) tools = past_tools(oa_value_get(*request, "messages"));
    if (tools && oa_value_count(tools) == 0)
        return;
    oa__map_put(request, "tools", OA_MOVE(tools));
    oa__map_put(request, "tool_choice", oa_value_new_string("none"));
}
