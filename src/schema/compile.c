/* Compiles a JSON Schema into subschemas and rules, and refuses one that is malformed. Tools,
 * structured output, signals and the pipeline loader call it. A schema may come from an MCP server,
 * so nothing about it is assumed. */
#include "schema/compiler.h"

#include "base/memory.h"

#include <string.h>

oa_status oa__schema_refuse(oa__schema_compiler *compiler, const char *problem) {
    OA_TRY(oa__buffer_check(&compiler->place, compiler->err));
    const char *place = oa__buffer_text(&compiler->place);
    OA_AUTO(oa_value) fields = oa_value_pack("{s:s}", "pointer", place);
    OA_TRY(oa__made(fields, compiler->err));
    return oa_fail_with(compiler->err, OA_ERR_INVALID, &(oa_error_options){.fields = fields},
                        "schema%s%s: %s", *place ? " at " : "", place, problem);
}

void oa__pointer_append(oa__buffer *pointer, const char *token, size_t length) {
    oa__buffer_append_byte(pointer, '/');
    for (size_t i = 0; i < length; i++) {
        if (token[i] == '~' || token[i] == '/')
            oa__buffer_append_string(pointer, token[i] == '~' ? "~0" : "~1");
        else
            oa__buffer_append_byte(pointer, token[i]);
    }
}

static bool is_string(const oa_value *value) {
    return oa_value_kind(value) == OA_KIND_STRING;
}

static bool is_all(const oa_value *value, oa_kind kind, bool (*test)(const oa_value *)) {
    if (oa_value_kind(value) != kind)
        return false;
    for (size_t i = 0; i < oa_value_count(value); i++)
        if (!test(oa_value_at(value, i)))
            return false;
    return true;
}

static bool is_names(const oa_value *value) {
    return is_all(value, OA_KIND_LIST, is_string);
}

/* 0 unless the argument is a type's name or a list of them. */
static unsigned read_types(const oa_value *argument) {
    if (oa_value_kind(argument) != OA_KIND_LIST)
        return oa__schema_type_kinds(argument);
    unsigned types = 0;
    for (size_t i = 0; i < oa_value_count(argument); i++) {
        unsigned type = oa__schema_type_kinds(oa_value_at(argument, i));
        if (!type)
            return 0;
        types |= type;
    }
    return types;
}

static const char *unless(bool holds, const char *problem) {
    return holds ? NULL : problem;
}

/* What is wrong with a keyword's argument, or NULL. */
static const char *argument_problem(oa__takes takes, const oa_value *argument) {
    oa_kind kind = oa_value_kind(argument);
    switch (takes) {
    case OA__TAKES_NOTHING: return "is not in JSON Schema 2020-12, and would not be checked";
    case OA__TAKES_DEPENDENCIES:
        return unless(kind == OA_KIND_MAP, "must map names to schemas or lists of names");
    case OA__TAKES_BOOL: return unless(kind == OA_KIND_BOOL, "must be true or false");
    case OA__TAKES_NUMBER: return unless(OA__KIND_BIT(kind) & OA__NUMBERS, "must be a number");
    case OA__TAKES_POSITIVE: return unless(oa_value_float(argument) > 0, "must be above 0");
    case OA__TAKES_COUNT:
        return unless(oa__schema_is_integer(argument) && oa_value_float(argument) >= 0,
                      "must be a whole number, 0 or more");
    case OA__TAKES_LIST: return unless(kind == OA_KIND_LIST, "must be a list");
    case OA__TAKES_TYPES:
        return unless(read_types(argument), "must be string, number, integer, boolean, object, "
                                            "array or \"null\" (in quotes), or a list of those");
    case OA__TAKES_NAMES: return unless(is_names(argument), "must be a list of property names");
    case OA__TAKES_NAMES_MAP:
        return unless(is_all(argument, OA_KIND_MAP, is_names), "must map names to lists of names");
    case OA__TAKES_PATTERN:
    case OA__TAKES_REFERENCE: return unless(kind == OA_KIND_STRING, "must be a string");
    case OA__TAKES_SCHEMA_LIST: return unless(kind == OA_KIND_LIST, "must be a list of schemas");
    case OA__TAKES_SCHEMA_MAP:
    case OA__TAKES_PATTERN_MAP: return unless(kind == OA_KIND_MAP, "must map names to schemas");
    default: return NULL;
    }
}

static bool is_schema(const oa_value *value) {
    return oa_value_kind(value) == OA_KIND_MAP || oa_value_kind(value) == OA_KIND_BOOL;
}

bool oa__keyword_accepts(const oa__keyword *keyword, const oa_value *argument) {
    return keyword->takes == OA__TAKES_SCHEMA ? is_schema(argument)
                                              : !argument_problem(keyword->takes, argument);
}

static oa_status add_pattern(oa__schema_compiler *compiler, const oa_value *text,
                             oa__pattern **out) {
    OA_AUTO(oa_error) error = NULL;
    oa_status status = oa__pattern_compile(text, out, &error);
    if (status == OA_ERR_INVALID)
        return oa__schema_refuse(compiler, oa_error_summary(error));
    return status == OA_OK ? OA_OK : oa__nomem(compiler->err);
}

static oa_status add_subschema(oa__schema_compiler *compiler, const oa_value *source,
                               oa__subschema *resource, oa__subschema **out) {
    oa__schema *schema = compiler->schema;
    if (schema->count == OA__SCHEMA_MAX_SUBSCHEMAS)
        return oa_fail(compiler->err, OA_ERR_LIMIT, "schema: more than %d subschemas",
                       OA__SCHEMA_MAX_SUBSCHEMAS);
    OA_TRY(oa__reserve((void *)&schema->subschemas, &schema->capacity, schema->count + 1,
                       sizeof(oa__subschema *), compiler->err));
    oa__subschema *subschema = OA__NEW(oa__subschema);
    OA_TRY(oa__made(subschema, compiler->err));
    *subschema = (oa__subschema){.source = source, .resource = resource};
    *out = schema->subschemas[schema->count++] = subschema;
    return OA_OK;
}

static oa_status add_rule(oa__schema_compiler *compiler, oa__subschema *subschema,
                          const oa__keyword *keyword, const oa_value *argument);

/* Under draft 7's `dependencies`, a list of names stands for a schema that requires them. */
static oa_status add_member(oa__schema_compiler *compiler, oa__rule *rule, size_t index,
                            oa__subschema *resource) {
    const oa_value *source = oa_value_at(rule->argument, index);
    if (rule->keyword->takes != OA__TAKES_DEPENDENCIES || oa_value_kind(source) != OA_KIND_LIST)
        return oa__schema_add(compiler, source, resource, &rule->children[index]);
    const oa__keyword *required = oa__schema_assertions;
    while (strcmp(required->name, "required") != 0)
        required++;
    OA_TRY(add_subschema(compiler, source, resource, &rule->children[index]));
    return add_rule(compiler, rule->children[index], required, source);
}

static oa_status add_members(oa__schema_compiler *compiler, oa__rule *rule,
                             oa__subschema *resource) {
    size_t length = compiler->place.length;
    for (size_t i = 0; i < rule->count; i++) {
        const oa_value *key = oa_value_key_at(rule->argument, i);
        if (key)
            oa__pointer_append(&compiler->place, oa_value_string(key), oa_value_count(key));
        else
            oa__buffer_format(&compiler->place, "/%zu", i);
        if (rule->patterns)
            OA_TRY(add_pattern(compiler, key, &rule->patterns[i]));
        OA_TRY(add_member(compiler, rule, i, resource));
        oa__buffer_truncate(&compiler->place, length);
    }
    return OA_OK;
}

static oa_status add_reference(oa__schema_compiler *compiler, oa__subschema *from) {
    OA_TRY(OA__RESERVE(compiler->references, compiler->reference_capacity,
                       compiler->reference_count + 1, compiler->err));
    oa__reference *reference = &compiler->references[compiler->reference_count++];
    *reference = (oa__reference){.from = from, .rule = from->rule_count - 1};
    return oa__buffer_to_value(&compiler->place, &reference->place, compiler->err);
}

static oa_status allocate_members(oa__rule *rule, oa_error **err) {
    oa__takes takes = rule->keyword->takes;
    size_t count = takes > OA__TAKES_SCHEMA ? oa_value_count(rule->argument) : 1;
    if (takes == OA__TAKES_PATTERN || takes == OA__TAKES_PATTERN_MAP) {
        rule->patterns = (oa__pattern **)oa__calloc(count, sizeof(oa__pattern *));
        OA_TRY(oa__made((void *)rule->patterns, err));
    }
    if (takes >= OA__TAKES_REFERENCE) {
        rule->children = (oa__subschema **)oa__calloc(count, sizeof(oa__subschema *));
        OA_TRY(oa__made((void *)rule->children, err));
    }
    rule->count = count;
    return OA_OK;
}

static oa_status add_rule(oa__schema_compiler *compiler, oa__subschema *subschema,
                          const oa__keyword *keyword, const oa_value *argument) {
    const char *problem = argument_problem(keyword->takes, argument);
    if (problem)
        return oa__schema_refuse(compiler, problem);
    OA_TRY(OA__RESERVE(subschema->rules, subschema->rule_capacity, subschema->rule_count + 1,
                       compiler->err));
    oa__rule *rule = &subschema->rules[subschema->rule_count++];
    *rule = (oa__rule){.keyword = keyword, .argument = argument};
    OA_TRY(allocate_members(rule, compiler->err));
    if (keyword->flags & OA__NEEDS_SEEN)
        subschema->needs_seen = true;
    switch (keyword->takes) {
    case OA__TAKES_TYPES: rule->types = read_types(argument); return OA_OK;
    case OA__TAKES_PATTERN: return add_pattern(compiler, argument, rule->patterns);
    case OA__TAKES_REFERENCE: return add_reference(compiler, subschema);
    case OA__TAKES_SCHEMA:
        return oa__schema_add(compiler, argument, subschema->resource, rule->children);
    default: return rule->children ? add_members(compiler, rule, subschema->resource) : OA_OK;
    }
}

/* The key under which a tuple of draft 7, such as zod's, gives a keyword. It has a list of `items`
 * and then `additionalItems`. */
static const char *tuple_spelling(const char *keyword) {
    if (strcmp(keyword, "prefixItems") == 0)
        return "items";
    return strcmp(keyword, "items") == 0 ? "additionalItems" : keyword;
}

static oa_status add_rules(oa__schema_compiler *compiler, oa__subschema *subschema,
                           const oa__keyword *table) {
    size_t length = compiler->place.length;
    bool is_tuple = oa_value_kind(oa_value_get(subschema->source, "items")) == OA_KIND_LIST;
    for (const oa__keyword *keyword = table; keyword->name; keyword++) {
        const char *key = is_tuple ? tuple_spelling(keyword->name) : keyword->name;
        const oa_value *argument = oa_value_get(subschema->source, key);
        if (!argument)
            continue;
        oa__pointer_append(&compiler->place, key, strlen(key));
        OA_TRY(add_rule(compiler, subschema, keyword, argument));
        oa__buffer_truncate(&compiler->place, length);
    }
    return OA_OK;
}

oa_status oa__schema_add(oa__schema_compiler *compiler, const oa_value *source,
                         oa__subschema *resource, oa__subschema **out) {
    if (!is_schema(source))
        return oa__schema_refuse(compiler, "must be a schema, such as {\"type\": \"string\"}");
    if (oa_value_get(source, "prefixItems") && oa_value_get(source, "additionalItems") &&
        !oa_value_get(source, "items"))
        return oa__schema_refuse(compiler, "beside prefixItems, write items for additionalItems");
    OA_TRY(add_subschema(compiler, source, resource, out));
    oa__subschema *added = compiler->schema->subschemas[compiler->schema->count - 1];
    OA_TRY(oa__schema_name_last(compiler));
    OA_TRY(add_rules(compiler, added, oa__schema_assertions));
    return add_rules(compiler, added, oa__schema_applicators);
}

static void compiler_free(oa__schema_compiler *compiler) {
    for (size_t i = 0; i < compiler->reference_count; i++)
        oa_value_free(compiler->references[i].place);
    oa__free(compiler->references);
    oa_value_free(compiler->names);
    oa__buffer_free(&compiler->place);
}

oa_status oa__schema_compile(const oa_value *document, oa__schema **out, oa_error **err) {
    *out = NULL;
    OA_AUTO(oa__schema) schema = OA__NEW(oa__schema);
    OA_TRY(oa__made(schema, err));
    schema->document = oa_value_ref(document);
    __attribute__((cleanup(compiler_free)))
    oa__schema_compiler compiler = {.schema = schema, .err = err};
    oa__subschema *root = NULL;
    OA_TRY(oa__schema_add(&compiler, document, NULL, &root));
    OA_TRY(oa__schema_link(&compiler));
    *out = OA_MOVE(schema);
    return OA_OK;
}

static void subschema_free(oa__subschema *subschema) {
    for (size_t i = 0; i < subschema->rule_count; i++) {
        oa__rule *rule = &subschema->rules[i];
        for (size_t k = 0; rule->patterns && k < rule->count; k++)
            oa__pattern_free(rule->patterns[k]);
        oa__free((void *)rule->patterns);
        oa__free((void *)rule->children);
        oa_value_free(rule->dynamic_anchor);
    }
    oa__free(subschema->rules);
    oa_value_free(subschema->uri);
    oa_value_free(subschema->dynamic_anchors);
    oa__free(subschema);
}

void oa__schema_free(oa__schema *schema) {
    if (!schema)
        return;
    for (size_t i = 0; i < schema->count; i++)
        subschema_free(schema->subschemas[i]);
    oa__free((void *)schema->subschemas);
    oa_value_free(schema->document);
    oa__free(schema);
}

const oa__rule *oa__subschema_rule(const oa__subschema *subschema, const char *keyword) {
    for (size_t i = 0; i < subschema->rule_count; i++)
        if (strcmp(subschema->rules[i].keyword->name, keyword) == 0)
            return &subschema->rules[i];
    return NULL;
}
