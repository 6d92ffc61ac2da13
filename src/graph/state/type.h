/* The types of state fields, as oa_builder_add_field() spells them. */
#ifndef OA_GRAPH_STATE_TYPE_H
#define OA_GRAPH_STATE_TYPE_H

#include "document/files.h"

#define OA__TYPE_MAX_DEPTH 32

typedef struct oa__type oa__type;

OA_CHECKED oa_status oa__type_parse(const char *text, oa__type **out, oa_error **err);
void oa__type_free(oa__type *type);
OA_DEFINE_AUTO(oa__type);

void oa__type_allow_null(oa__type *type);
/* Whether the type is declared to be of this kind. `any` is of none. */
bool oa__type_is(const oa__type *type, oa_kind kind);
/* Whether a value of this kind may fit the type. */
bool oa__type_admits(const oa__type *type, oa_kind kind);
/* Whether it is declared to hold items of this kind. */
bool oa__type_holds(const oa__type *type, oa_kind kind);
bool oa__type_equal(const oa__type *left, const oa__type *right);
/* The JSON Schema of the values that fit. NULL if memory ran out. */
oa_value *oa__type_schema(const oa__type *type);

/* `known` is a value that has passed this check, or NULL. What the two share is not looked at
 * again, which keeps the cost of a step apart from the size of the state. */
OA_CHECKED oa_status oa__type_check(const oa__type *type, const oa_value *value,
                                    const oa_value *known, oa_error **err);
/* Wherever the type has an int and the value has a float such as 1200.0, makes that an int. */
OA_CHECKED oa_status oa__type_make_whole(const oa__type *type, oa_value **value, oa_error **err);

/* Whether the type is `file`, or has it inside. */
bool oa__type_holds_file(const oa__type *type);
/* Calls `change` for whatever but null stands where the type has a file. */
OA_CHECKED oa_status oa__type_change_files(const oa__type *type, oa_value **value,
                                           oa__given_file_fn change, void *data, oa_error **err);

#endif
