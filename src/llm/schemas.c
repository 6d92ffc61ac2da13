/* Reads and rewrites JSON Schemas for the wires, since each vendor takes its own subset. It assumes
 * that a schema's depth has been checked, and follows no reference but one at the root. */
#include "llm/schemas.h"

#include "base/memory.h"
#include "base/value/builders.h"

#include <string.h>

#define MAX_ROOT_REFERENCES 16

bool oa__schema_has_type(const oa_value *schema, const char *type) {
    const oa_value *given = oa_value_get(schema, "type");
    for (size_t i = 0; oa_value_at(given, i); i++)
        if (oa__value_is(oa_value_at(given, i), type))
            return true;
    return oa__value_is(given, type);
}

/* What a reference such as "#/$defs/Node" names, or NULL. */
static const oa_value *referred_to(const oa_value *document, const oa_value *schema) {
    const char *at = oa_value_string(oa_value_get(schema, "$ref"));
    if (!at || strncmp(at, "#/", 2) != 0)
        return NULL;
    for (at++; document && *at == '/'; at += strcspn(at, "/")) {
        at++;
        size_t index = oa_value_kind(document) == OA_KIND_MAP
                           ? oa__value_index_of(document, at, strcspn(at, "/"))
                           : OA__NOT_FOUND;
        document = oa_value_at(document, index);
    }
    return document;
}

/* The first schema from the root, along references, that says more than where to look. */
static const oa_value *true_root(const oa_value *document) {
    const oa_value *schema = document;
    for (size_t i = 0; i < MAX_ROOT_REFERENCES && !oa_value_get(schema, "properties"); i++) {
        const oa_value *next = referred_to(document, schema);
        if (oa_value_kind(next) != OA_KIND_MAP)
            break;
        schema = next;
    }
    return schema;
}

bool oa__schema_is_of_object(const oa_value *document) {
    return oa__field_is(document, "type", "object") ||
           oa__field_is(true_root(document), "type", "object");
}

oa_value *oa__schema_inline_root(const oa_value *document) {
    const oa_value *root = true_root(document);
    oa_value *inlined = oa_value_ref(root);
    for (size_t i = 0; root != document && i < oa_value_count(document); i++)
        if (!oa__value_is(oa_value_key_at(document, i), "$ref"))
            oa__map_put_ref(&inlined, oa_value_string(oa_value_key_at(document, i)),
                            oa_value_at(document, i));
    return inlined;
}

static oa_value *rewrite_each(const oa_value *schemas, oa__schema_edit_fn edit, void *data) {
    OA_AUTO(oa_value) rewritten = oa_value_ref(schemas);
    for (size_t i = 0; oa_value_at(schemas, i); i++) {
        OA_AUTO(oa_value) one = oa__schema_rewrite(oa_value_at(schemas, i), edit, data);
        if (!one || oa_value_set_at(&rewritten, i, one, NULL) != OA_OK)
            return NULL;
    }
    return OA_MOVE(rewritten);
}

oa_value *oa__schema_rewrite(const oa_value *schema, oa__schema_edit_fn edit, void *data) {
    static const char *const collections[] = {"properties", "$defs", "definitions", "anyOf",
                                              "oneOf",      "allOf", "prefixItems"};
    oa_value *edited = oa_value_ref(schema);
    edit(&edited, data);
    for (size_t i = 0; i < OA__COUNT(collections); i++) {
        const oa_value *schemas = oa_value_get(edited, collections[i]);
        if (schemas)
            oa__map_put(&edited, collections[i], rewrite_each(schemas, edit, data));
    }
    const oa_value *items = oa_value_get(edited, "items");
    if (items)
        oa__map_put(&edited, "items", oa__schema_rewrite(items, edit, data));
    return edited;
}

void oa__schema_infer_type(oa_value **schema, void *unused) {
    static const char *const names[] = {[OA_KIND_NULL] = "null",
                                        [OA_KIND_BOOL] = "boolean",
                                        [OA_KIND_INT] = "integer",
                                        [OA_KIND_FLOAT] = "number",
                                        [OA_KIND_STRING] = "string"};
    (void)unused;
    const oa_value *constant = oa_value_get(*schema, "const");
    const oa_value *options = oa_value_get(*schema, "enum");
    unsigned kinds = constant ? 1U << oa_value_kind(constant) : 0;
    for (size_t i = 0; oa_value_at(options, i); i++)
        kinds |= 1U << oa_value_kind(oa_value_at(options, i));
    if (!kinds || kinds >> OA__COUNT(names) || oa_value_get(*schema, "type"))
        return;
    if (kinds & (1U << OA_KIND_FLOAT))
        kinds &= ~(1U << OA_KIND_INT);
    OA_AUTO(oa_value) types = oa_value_new_list();
    for (size_t kind = OA__COUNT(names); kind-- > 0;)
        if (kinds & (1U << kind))
            oa__list_push(&types, oa_value_new_string(names[kind]));
    oa__map_put(schema, "type",
                oa_value_ref(oa_value_count(types) == 1 ? oa_value_at(types, 0) : types));
}
