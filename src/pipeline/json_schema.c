/* Makes the JSON Schema of pipeline files from the loader's tables of keys, for editors. Hosts and
 * `oa` call it. It is draft 7, which every editor knows. It assumes that no map contains itself. */
#include "base/error.h"
#include "pipeline/keys.h"

#define TEXT "type: [string, number, boolean]"
#define FILE_REFERENCE \
    "required: [file], additionalProperties: false, properties: {file: {type: string}}"
#define VARIABLE "pattern: '\\$\\{'"

/* The keywords of each shape, and those for a key under which `${VAR}` may stand in its place. */
static const struct {
    const char *plain, *expanded;
} shapes[] = {
    [OA__ANY] = {"{}"},
    [OA__TEXT] = {"{" TEXT "}"},
    [OA__FIELD] = {"{type: string}"},
    [OA__TEMPLATE] = {"{type: [string, number, boolean, object], " FILE_REFERENCE "}"},
    [OA__MESSAGE] = {"{type: [string, array, object], " FILE_REFERENCE "}"},
    [OA__SCHEMA] = {"{type: [object, string]}"},
    [OA__BOOL] = {"{type: boolean}", "{type: [boolean, string], " VARIABLE "}"},
    [OA__COUNTING] = {"{type: integer, minimum: 1}", "{type: [integer, string], " VARIABLE "}"},
    [OA__POSITIVE] = {"{type: number, exclusiveMinimum: 0}",
                      "{type: [number, string], " VARIABLE "}"},
    [OA__AMOUNT] = {"{type: number, minimum: 0}", "{type: [number, string], " VARIABLE "}"},
    [OA__MAP] = {"{type: object}"},
    [OA__LIST] = {"{type: array}"},
    [OA__TEXT_MAP] = {"{type: object, additionalProperties: {" TEXT "}}"},
    [OA__TEXT_LIST] = {"{type: array, items: {" TEXT "}}"},
};

/* Lays keywords, a YAML map or NULL, over a schema. */
static oa_status add_keywords(oa_value **schema, const char *keywords, oa_error **err) {
    OA_AUTO(oa_value) parsed = NULL;
    if (!keywords)
        return OA_OK;
    OA_TRY(oa_value_parse_yaml(keywords, OA_TERMINATED, &parsed, err));
    return oa_value_extend(schema, parsed, err);
}

static oa_status describe_map(const oa__key_map *map, oa_value **definitions, oa_value **out,
                              oa_error **err);

/* Gives a reference to the map's definition, which it adds if need be, or an unnamed map itself. */
static oa_status refer_to(const oa__key_map *map, oa_value **definitions, oa_value **out,
                          oa_error **err) {
    if (!map->name)
        return describe_map(map, definitions, out, err);
    if (!oa_value_get(*definitions, map->name)) {
        OA_AUTO(oa_value) definition = NULL;
        OA_TRY(describe_map(map, definitions, &definition, err));
        OA_TRY(oa_value_set(definitions, map->name, definition, err));
    }
    OA__AUTO(char) pointer = oa__format("#/definitions/%s", map->name);
    OA_TRY(oa__made(pointer, err));
    return oa_value_set_take(out, "$ref", OA_TEMP(oa_value_new_string(pointer)), err);
}

/* With a `map`, a choice may also be the one key of a map, over its settings. */
static oa_status describe_choice(const oa__key_rule *rule, oa_value **definitions, oa_value **out,
                                 oa_error **err) {
    OA_AUTO(oa_value) words = NULL;
    OA_AUTO(oa_value) other = NULL;
    OA_TRY(oa__list_words(rule->choices, &words, err));
    if (rule->map) {
        OA_AUTO(oa_value) settings = NULL;
        OA_TRY(refer_to(rule->map, definitions, &settings, err));
        other = oa_value_pack("{s:s, s:i, s:i, s:{s:v}, s:v}", "type", "object", "minProperties", 1,
                              "maxProperties", 1, "propertyNames", "enum", words,
                              "additionalProperties", settings);
        OA_TRY(oa__made(other, err));
    } else if (rule->flags & OA__EXPANDED) {
        OA_TRY(add_keywords(&other, "{type: string, " VARIABLE "}", err));
    } else {
        return oa_value_set(out, "enum", words, err);
    }
    return oa_value_set_take(out, "anyOf",
                             OA_TEMP(oa_value_pack("[{s:v}, v]", "enum", words, other)), err);
}

static oa_status describe_key(const oa__key_rule *rule, oa_value **definitions, oa_value **out,
                              oa_error **err) {
    if (rule->help)
        OA_TRY(
            oa_value_set_take(out, "description", OA_TEMP(oa_value_new_string(rule->help)), err));
    if (rule->choices)
        return describe_choice(rule, definitions, out, err);
    if (rule->map)
        return refer_to(rule->map, definitions, out, err);
    OA_TRY(add_keywords(out, shapes[rule->shape].plain, err));
    if (rule->flags & OA__EXPANDED)
        OA_TRY(add_keywords(out, shapes[rule->shape].expanded, err));
    if (rule->items) {
        OA_AUTO(oa_value) items = NULL;
        OA_TRY(refer_to(rule->items, definitions, &items, err));
        OA_TRY(oa_value_set(out, "items", items, err));
    }
    return add_keywords(out, rule->keywords, err);
}

/* Takes `item`. */
static oa_status append_under(oa_value **schema, const char *keyword, oa_value *item,
                              oa_error **err) {
    OA_AUTO(oa_value) taken = item;
    OA_AUTO(oa_value) list = oa_value_ref(oa_value_get(*schema, keyword));
    OA_TRY(oa_value_append_take(&list, &taken, err));
    return oa_value_set(schema, keyword, list, err);
}

static oa_status add_keys(const oa__key_rule *rule, oa_value **definitions, oa_value **schema,
                          oa_error **err) {
    for (; rule && rule->name; rule++) {
        OA_AUTO(oa_value) key = NULL;
        OA_AUTO(oa_value) properties = oa_value_ref(oa_value_get(*schema, "properties"));
        OA_TRY(describe_key(rule, definitions, &key, err));
        OA_TRY(oa_value_set(&properties, rule->name, key, err));
        OA_TRY(oa_value_set(schema, "properties", properties, err));
        if (rule->flags & OA__REQUIRED)
            OA_TRY(append_under(schema, "required", oa_value_new_string(rule->name), err));
        if (rule->add_node)
            OA_TRY(append_under(schema, "oneOf", oa_value_pack("{s:[s]}", "required", rule->name),
                                err));
    }
    return OA_OK;
}

static oa_status describe_map(const oa__key_map *map, oa_value **definitions, oa_value **out,
                              oa_error **err) {
    OA_AUTO(oa_value) others = NULL;
    if (map->others)
        OA_TRY(refer_to(map->others, definitions, &others, err));
    OA_AUTO(oa_value) schema = oa_value_pack("{s:s, s:v}", "type", "object", "additionalProperties",
                                             others ? others : oa_value_new_bool(false));
    OA_TRY(oa__made(schema, err));
    OA_TRY(add_keys(map->rules, definitions, &schema, err));
    OA_TRY(add_keys(map->more, definitions, &schema, err));
    OA_TRY(add_keywords(&schema, map->keywords, err));
    if (!map->otherwise)
        return oa_value_extend(out, schema, err);
    OA_AUTO(oa_value) otherwise = NULL;
    OA_TRY(refer_to(map->otherwise, definitions, &otherwise, err));
    OA_AUTO(oa_value) either = oa_value_pack("{s:{s:[s]}, s:v, s:v}", "if", "required",
                                             map->rules->name, "then", schema, "else", otherwise);
    OA_TRY(oa__made(either, err));
    return oa_value_extend(out, either, err);
}

oa_status oa_pipeline_schema(oa_value **out, oa_error **err) {
    *out = NULL;
    OA_AUTO(oa_value) definitions = NULL;
    OA_AUTO(oa_value) schema =
        oa_value_pack("{s:s, s:s}", "$schema", "http://json-schema.org/draft-07/schema#", "title",
                      "OpenArmature pipeline file");
    OA_TRY(oa__made(schema, err));
    OA_TRY(describe_map(&oa__file_map, &definitions, &schema, err));
    OA_TRY(oa_value_set(&schema, "definitions", definitions, err));
    *out = OA_MOVE(schema);
    return OA_OK;
}
