/* What OpenAI asks of a response schema. Both of its wires call it, with
 * a schema that compiles. */
#include "base/memory.h"
#include "llm/schemas.h"
#include "llm/wires/vendors.h"

static bool all_strict(const oa_value *schemas) {
    for (size_t i = 0; i < oa_value_count(schemas); i++)
        if (!oa__openai_is_strict(oa_value_at(schemas, i)))
            return false;
    return true;
}

static bool is_closed_object(const oa_value *schema) {
    const oa_value *others = oa_value_get(schema, "additionalProperties");
    const oa_value *properties = oa_value_get(schema, "properties");
    const oa_value *required = oa_value_get(schema, "required");
    for (size_t i = 0; i < oa_value_count(required); i++)
        if (!oa_value_find(properties, oa_value_at(required, i)))
            return false;
    return oa_value_kind(others) == OA_KIND_BOOL && !oa_value_bool(others) &&
           oa_value_count(required) == oa_value_count(properties) && all_strict(properties);
}

/* Strict mode takes a subset of JSON Schema: everything typed, every object closed and every
 * property required. Outside it the schema is only a guide, and our own validation decides. */
bool oa__openai_is_strict(const oa_value *schema) {
    static const char *const refused[] = {"allOf",
                                          "oneOf",
                                          "not",
                                          "if",
                                          "dependentRequired",
                                          "dependentSchemas",
                                          "patternProperties",
                                          "prefixItems",
                                          "uniqueItems",
                                          "contains",
                                          "propertyNames"};
    for (size_t i = 0; i < OA__COUNT(refused); i++)
        if (oa_value_get(schema, refused[i]))
            return false;
    const oa_value *items = oa_value_get(schema, "items");
    const oa_value *options = oa_value_get(schema, "anyOf");
    bool object = oa__schema_has_type(schema, "object") || oa_value_get(schema, "properties");
    return (options || oa_value_get(schema, "type") || oa_value_get(schema, "$ref")) &&
           (!object || is_closed_object(schema)) &&
           (items ? oa__openai_is_strict(items) : !oa__schema_has_type(schema, "array")) &&
           all_strict(options) && all_strict(oa_value_get(schema, "$defs")) &&
           all_strict(oa_value_get(schema, "definitions"));
}

oa_value *oa__openai_fit_schema(const oa_value *schema) {
    return oa__schema_rewrite(schema, oa__schema_infer_type, NULL);
}
