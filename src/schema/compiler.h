/* Compiling has two passes. The first builds every subschema and notes the names and references
 * that it meets. The second links each reference to its target. */
#ifndef OA_SCHEMA_COMPILER_H
#define OA_SCHEMA_COMPILER_H

#include "schema/subschema.h"

typedef struct oa__reference {
    oa__subschema *from;
    size_t rule;
    oa_value *place; /* the JSON Pointer of the keyword */
} oa__reference;

typedef struct oa__schema_compiler {
    oa__schema *schema;
    oa__buffer place; /* the JSON Pointer of what is being compiled */
    oa_value *names;  /* each resource's and anchor's URI to the index of its subschema */
    oa__reference *references;
    size_t reference_count;
    size_t reference_capacity;
    oa_error **err;
} oa__schema_compiler;

/* Refuses the schema for what stands at the compiler's place. */
OA_CHECKED oa_status oa__schema_refuse(oa__schema_compiler *compiler, const char *problem);

/* Compiles `source` and all that it holds. `resource` is NULL for the root. */
OA_CHECKED oa_status oa__schema_add(oa__schema_compiler *compiler, const oa_value *source,
                                    oa__subschema *resource, oa__subschema **out);

/* Notes the $id and anchors of the subschema that was added last. */
OA_CHECKED oa_status oa__schema_name_last(oa__schema_compiler *compiler);
OA_CHECKED oa_status oa__schema_link(oa__schema_compiler *compiler);

#endif
