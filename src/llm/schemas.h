/* Copies of a JSON Schema that suit a vendor. A reply is always validated against the original.
 * Each function that gives a value gives NULL if memory ran out. */
#ifndef OA_LLM_SCHEMAS_H
#define OA_LLM_SCHEMAS_H

#include <openarmature/value.h>

/* Whether `type` is this name, or a list that has it. */
bool oa__schema_has_type(const oa_value *schema, const char *type);
/* Whether the root has "type": "object", itself or through its `$ref`. */
bool oa__schema_is_of_object(const oa_value *document);
/* The document, with what a `$ref` at its root names written out there. */
oa_value *oa__schema_inline_root(const oa_value *document);

/* May replace `*schema`, with NULL if memory ran out. */
typedef void (*oa__schema_edit_fn)(oa_value **schema, void *data);
/* Edits the schema, and then each subschema that the edit left in it. */
oa_value *oa__schema_rewrite(const oa_value *schema, oa__schema_edit_fn edit, void *data);
/* An edit that gives `enum` or `const` the `type` of its values, if it has none. */
void oa__schema_infer_type(oa_value **schema, void *unused);

#endif
