/* Reduces a response schema to the subset that Claude's structured output takes. What it cannot
 * enforce moves to the description, where the model still reads it. structured.c calls it through
 * the vendor's table, with a schema that compiles. */
#include "base/format/json.h"
#include "base/memory.h"
#include "llm/schemas.h"
#include "llm/wires/vendors.h"

static bool is_among(const oa_value *word, const char *const *words) {
    while (*words && !oa__value_is(word, *words))
        words++;
    return *words;
}

static bool is_supported(const oa_value *key, const oa_value *value) {
    static const char *const keywords[] = {"type",        "properties", "required",    "items",
                                           "anyOf",       "allOf",      "$ref",        "$defs",
                                           "definitions", "title",      "description", NULL};
    static const char *const formats[] = {"date-time", "date",     "time", "duration",
                                          "email",     "hostname", "uri",  "ipv4",
                                          "ipv6",      "uuid",     NULL};
    if (oa__value_is(key, "enum"))
        return oa__value_depth(value) <= 1;
    if (oa__value_is(key, "const"))
        return oa__value_depth(value) == 0;
    if (oa__value_is(key, "minItems"))
        return oa_value_float(value) <= 1;
    return oa__value_is(key, "format") ? is_among(value, formats) : is_among(key, keywords);
}

static bool is_object(const oa_value *schema) {
    return oa__schema_has_type(schema, "object") || oa_value_get(schema, "properties");
}

/* Whether, once closed, the object could no longer hold what the schema is there to ask for. */
static bool needs_other_keys(const oa_value *schema) {
    static const char *const sources[] = {"patternProperties", "anyOf", "oneOf", "allOf", "$ref"};
    const oa_value *others = oa_value_get(schema, "additionalProperties");
    const oa_value *properties = oa_value_get(schema, "properties");
    const oa_value *required = oa_value_get(schema, "required");
    for (size_t i = 0; i < OA__COUNT(sources); i++)
        if (oa_value_get(schema, sources[i]))
            return true;
    for (size_t i = 0; i < oa_value_count(required); i++)
        if (!oa_value_find(properties, oa_value_at(required, i)))
            return true;
    bool closed = oa_value_kind(others) == OA_KIND_BOOL && !oa_value_bool(others);
    return !closed && (oa_value_count(properties) == 0 || oa_value_count(others) > 0);
}

/* Two closed objects would each forbid the other's properties. */
static bool joins_objects(const oa_value *members) {
    size_t objects = 0;
    for (size_t i = 0; i < oa_value_count(members); i++)
        objects +=
            is_object(oa_value_at(members, i)) || oa_value_get(oa_value_at(members, i), "$ref");
    return objects > 1;
}

static bool can_be_reduced(const oa_value *schema) {
    static const char *const shapes[] = {"type", "anyOf", "oneOf", "allOf", "$ref"};
    bool has_shape = false;
    for (size_t i = 0; i < OA__COUNT(shapes); i++)
        has_shape = has_shape || oa_value_get(schema, shapes[i]);
    return has_shape && !(is_object(schema) && needs_other_keys(schema)) &&
           !joins_objects(oa_value_get(schema, "allOf")) && !oa_value_get(schema, "prefixItems");
}

static void describe(oa_value **schema, const oa_value *moved) {
    OA__BUFFER(text);
    oa__buffer_append_text(&text, oa_value_get(*schema, "description"));
    oa__buffer_append_string(&text, text.length ? "\n\n" : "");
    oa__json_write(&text, moved, OA_JSON_SORTED);
    oa__map_put(schema, "description", moved ? oa__buffer_value(&text) : NULL);
}

static void reduce(oa_value **schema, void *data) {
    static const char *const unsaid[] = {"additionalProperties", "$schema", "$comment", NULL};
    bool *possible = data;
    oa__schema_infer_type(schema, NULL);
    *possible = *possible && can_be_reduced(*schema);
    if (!*possible)
        return;
    OA_AUTO(oa_value) given = OA_MOVE(*schema);
    OA_AUTO(oa_value) moved = oa_value_new_map();
    *schema = oa_value_new_map();
    for (size_t i = 0; i < oa_value_count(given); i++) {
        const oa_value *key = oa_value_key_at(given, i);
        const oa_value *value = oa_value_at(given, i);
        if (oa__value_is(key, "oneOf") && !oa_value_get(given, "anyOf"))
            oa__map_put_ref(schema, "anyOf", value);
        else if (!is_among(key, unsaid))
            oa__map_put(is_supported(key, value) ? schema : &moved, oa_value_string(key),
                        oa_value_ref(value));
    }
    if (is_object(given))
        oa__map_put(schema, "additionalProperties", oa_value_new_bool(false));
    if (!moved || oa_value_count(moved) > 0)
        describe(schema, moved);
}

oa_value *oa__anthropic_fit_schema(const oa_value *schema) {
    bool possible = true;
    OA_AUTO(oa_value) reduced = oa__schema_rewrite(schema, reduce, &possible);
    return possible || !reduced ? OA_MOVE(reduced) : oa_value_new_null();
}
