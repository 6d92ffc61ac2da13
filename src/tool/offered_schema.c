/* Rewrites the valid schemas that vendors refuse, since one such tool fails the whole request.
 * toolbox.c calls it for each tool that it offers. It assumes that the schema has been compiled,
 * and that the tool checks its arguments against the original. */
#include "tool/offered_schema.h"

#include "base/format/json.h"
#include "base/memory.h"
#include "base/value/builders.h"

static oa_status complete(oa_value **schema, oa_error **err);

static oa_status complete_members(oa_value **members, oa_error **err) {
    for (size_t i = 0; i < oa_value_count(*members); i++) {
        OA_AUTO(oa_value) member = oa_value_ref(oa_value_at(*members, i));
        OA_TRY(complete(&member, err));
        if (member != oa_value_at(*members, i))
            OA_TRY(oa_value_set_at(members, i, member, err));
    }
    return OA_OK;
}

static oa_status complete_under(oa_value **schema, const char *key,
                                oa_status (*change)(oa_value **, oa_error **), oa_error **err) {
    OA_AUTO(oa_value) inner = oa_value_ref(oa_value_get(*schema, key));
    OA_TRY(change(&inner, err));
    return inner == oa_value_get(*schema, key) ? OA_OK : oa_value_set(schema, key, inner, err);
}

/* OpenAI wants `items` in every array. */
static oa_status complete(oa_value **schema, oa_error **err) {
    static const char *const groups[] = {"properties", "anyOf", "oneOf",
                                         "allOf",      "$defs", "definitions"};
    if (oa_value_kind(*schema) != OA_KIND_MAP)
        return OA_OK;
    for (size_t i = 0; i < OA__COUNT(groups); i++)
        OA_TRY(complete_under(schema, groups[i], complete_members, err));
    if (oa__field_is(*schema, "type", "array") && !oa_value_get(*schema, "items"))
        return oa_value_set_take(schema, "items", OA_TEMP(oa_value_new_map()), err);
    return complete_under(schema, "items", complete, err);
}

/* OpenAI and Anthropic take none of these at the root, so the model reads them as text. */
static oa_status describe_composites(oa_value **schema, oa_error **err) {
    static const char *const keywords[] = {"anyOf", "oneOf", "allOf", "not", "enum"};
    OA_AUTO(oa_value) moved = NULL;
    for (size_t i = 0; i < OA__COUNT(keywords); i++) {
        if (!oa_value_get(*schema, keywords[i]))
            continue;
        OA_TRY(oa_value_set(&moved, keywords[i], oa_value_get(*schema, keywords[i]), err));
        OA_TRY(oa_value_remove(schema, keywords[i], err));
    }
    if (!moved)
        return OA_OK;
    OA_TRY(oa_value_remove(schema, "unevaluatedProperties", err));
    OA__BUFFER(text);
    if (oa__field_text(*schema, "description"))
        oa__buffer_format(&text, "%s\n", oa_value_string(oa_value_get(*schema, "description")));
    oa__buffer_append_string(&text, "The arguments must also fit this JSON Schema: ");
    oa__json_write(&text, moved, 0);
    return oa_value_set_take(schema, "description", OA_TEMP(oa__buffer_value(&text)), err);
}

oa_status oa__offered_schema(const oa_value *parameters, oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) schema = oa_value_ref(parameters);
    OA_TRY(describe_composites(&schema, err));
    OA_TRY(complete(&schema, err));
    if (!oa_value_get(schema, "properties"))
        OA_TRY(oa_value_set_take(&schema, "properties", OA_TEMP(oa_value_new_map()), err));
    *out = OA_MOVE(schema);
    return OA_OK;
}
