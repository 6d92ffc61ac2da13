/* Finds the slips in a JSON Schema that leave it valid, and checking less than its author meant.
 * oa__check_schema() calls it for a schema that compiles. JSON Schema ignores unknown keywords, so
 * one is refused only if it is nearly a known one and has the kind of value which that one takes.
 */
#include "pipeline/checks/checks.h"

#include "base/value/builders.h"
#include "schema/subschema.h"

#include <string.h>

enum {
    MIN_COMPARED_BYTES = 4, /* shorter names, such as `id` and `if`, are near by chance */
    LONG_NAME_BYTES = 10    /* from here, two slips are still near */
};

static const oa__keyword *const tables[] = {oa__schema_assertions, oa__schema_applicators};

static bool is_near(const char *name, const char *other) {
    size_t length = strlen(name);
    return length >= MIN_COMPARED_BYTES &&
           oa__edit_distance(name, other) <= (length >= LONG_NAME_BYTES ? 2U : 1U);
}

static const oa__keyword *keyword_named(const char *name) {
    for (size_t i = 0; i < OA__COUNT(tables); i++)
        for (const oa__keyword *keyword = tables[i]; keyword->name; keyword++)
            if (strcmp(keyword->name, name) == 0)
                return keyword;
    return NULL;
}

/* Whether other schema languages have this name for the keyword, on a value of these kinds. */
static bool is_foreign_name(const char *name, const oa__keyword *keyword, unsigned kinds) {
    static const char *const pairs[][2] = {
        {"min", "minimum"},       {"min", "minLength"}, {"min", "minItems"},  {"max", "maximum"},
        {"max", "maxLength"},     {"max", "maxItems"},  {"regex", "pattern"}, {"choices", "enum"},
        {"fields", "properties"}, {"ref", "$ref"}};
    for (size_t i = 0; i < OA__COUNT(pairs); i++)
        if (strcmp(pairs[i][0], name) == 0 && strcmp(pairs[i][1], keyword->name) == 0)
            return !kinds || (kinds & keyword->kinds);
    return false;
}

static bool is_misspelt(oa__item *schema, oa__yaml_entry entry, const oa__keyword *keyword) {
    const char *name = oa__text_of(entry.key);
    /* `const` takes any value, so its value is no evidence that `cost` is a slip. */
    if (keyword->takes == OA__TAKES_ANYTHING && strlen(name) < strlen(keyword->name))
        return false;
    unsigned kinds = oa__schema_type_kinds(oa_value_get(schema->value, "type"));
    return (is_near(name, keyword->name) || is_foreign_name(name, keyword, kinds)) &&
           !oa__yaml_get(schema, keyword->name) && oa__keyword_accepts(keyword, entry.node->value);
}

static oa_status check_unknown(const oa__loader *loader, oa__item *schema, oa__yaml_entry entry,
                               oa_error **err) {
    static const char *const annotations[] = {"default",       "example",         "examples",
                                              "contentSchema", "additionalItems", "discriminator"};
    const char *name = oa__text_of(entry.key);
    for (size_t i = 0; i < OA__COUNT(annotations); i++)
        if (strcmp(name, annotations[i]) == 0)
            return OA_OK;
    if (strncmp(name, "x-", 2) == 0)
        return OA_OK;
    for (size_t i = 0; i < OA__COUNT(tables); i++)
        for (const oa__keyword *keyword = tables[i]; keyword->name; keyword++)
            if (is_misspelt(schema, entry, keyword))
                return oa__refuse(loader, entry.key, err,
                                  "unknown keyword \"%.80s\" checks nothing; did you mean \"%s\"?",
                                  name, keyword->name);
    if (oa__field_is(schema->value, "type", "object") &&
        oa__schema_type_kinds(oa_value_get(entry.node->value, "type")))
        return oa__refuse(loader, entry.key, err,
                          "unknown keyword \"%.80s\" checks nothing; if it is a property, put it "
                          "under \"properties\"",
                          name);
    return OA_OK;
}

static bool is_required(oa__item *required, const oa_value *name) {
    for (size_t i = 0; i < required->count; i++)
        if (oa_value_equal(required->entries[i].node->value, name))
            return true;
    return false;
}

/* A name may be required without being described, unless it is nearly one that is left optional. */
static oa_status check_required(const oa__loader *loader, oa__item *schema, oa_error **err) {
    oa__item *required = oa__given(schema, "required");
    const oa_value *properties = oa__value_of(oa__given(schema, "properties"));
    for (size_t i = 0; i < oa__count_of(required); i++) {
        oa__item *name = required->entries[i].node;
        for (size_t k = 0;
             !oa_value_find(properties, name->value) && k < oa_value_count(properties); k++) {
            const oa_value *property = oa_value_key_at(properties, k);
            if (is_near(oa__text_of(name), oa_value_string(property)) &&
                !is_required(required, property))
                return oa__refuse(loader, name, err,
                                  "unknown property \"%.80s\"; did you mean \"%.80s\"?",
                                  oa__text_of(name), oa_value_string(property));
        }
    }
    return OA_OK;
}

oa_status oa__check_schema_spelling(const oa__loader *loader, oa__item *schema, oa_error **err) {
    if (!oa__is(schema, OA_KIND_MAP))
        return OA_OK;
    for (size_t i = 0; i < schema->count; i++) {
        oa__yaml_entry entry = schema->entries[i];
        const oa__keyword *keyword = keyword_named(oa__text_of(entry.key));
        if (!keyword)
            OA_TRY(check_unknown(loader, schema, entry, err));
        else if (keyword->takes == OA__TAKES_SCHEMA && !oa__is(entry.node, OA_KIND_LIST))
            OA_TRY(oa__check_schema_spelling(loader, entry.node, err));
        else
            for (size_t k = 0; keyword->takes >= OA__TAKES_SCHEMA && k < entry.node->count; k++)
                OA_TRY(oa__check_schema_spelling(loader, entry.node->entries[k].node, err));
    }
    return check_required(loader, schema, err);
}
