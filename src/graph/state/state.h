/* A graph's fields, and the states that fit them. A state is a map whose entries stand in the order
 * of the fields, so a field's index finds it in both. Every way to change one checks the change. */
#ifndef OA_GRAPH_STATE_STATE_H
#define OA_GRAPH_STATE_STATE_H

#include "graph/state/reducer.h"
#include "graph/state/type.h"

/* How deep a field's value may nest. The rest of a value's depth is for the records around it. */
#define OA__STATE_MAX_DEPTH 500

typedef struct oa__state_field {
    oa_value *spelling; /* of the type */
    oa__type *type;
    oa__reduction reduction;
    bool required;
} oa__state_field;

typedef struct oa__fields {
    oa__state_field *items;
    size_t count;
    size_t capacity;
    oa_value *defaults; /* a state, with null for each required field */
} oa__fields;

void oa__field_clear(oa__state_field *field);
void oa__fields_clear(oa__fields *fields);
/* The index of the field that a string value names, or OA__NOT_FOUND. */
size_t oa__fields_find(const oa__fields *fields, const oa_value *name);
const oa_value *oa__fields_name(const oa__fields *fields, size_t field);

/* These fail with `state_validation_error`. */

OA_CHECKED oa_status oa__state_set(const oa__fields *fields, oa_value **state, size_t field,
                                   const oa_value *value, oa_error **err);
/* Sets each entry of a map, which may be NULL, without the reducers. */
OA_CHECKED oa_status oa__state_overlay(const oa__fields *fields, oa_value **state,
                                       const oa_value *entries, oa_error **err);
/* The defaults with `entries` laid over them, which must hold every required field. */
OA_CHECKED oa_status oa__state_new(const oa__fields *fields, const oa_value *entries,
                                   oa_value **out, oa_error **err);
/* Merges a write through its field's reducer. It may also fail with `reducer_error`. */
OA_CHECKED oa_status oa__state_reduce(const oa__fields *fields, oa_value **state, size_t field,
                                      const oa_value *update, oa_error **err);
/* Calls `change` for each file that a map of entries, which may be anything, gives these fields. */
OA_CHECKED oa_status oa__state_change_files(const oa__fields *fields, oa_value **entries,
                                            oa__given_file_fn change, void *data, oa_error **err);
OA_CHECKED oa_status oa__state_undeclared(const oa_value *name, oa_error **err);

#endif
