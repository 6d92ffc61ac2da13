/* The update that a step makes: its writes, in order. Zero is empty, and the struct may be moved.
 */
#ifndef OA_GRAPH_STATE_WRITES_H
#define OA_GRAPH_STATE_WRITES_H

#include "graph/state/state.h"

typedef struct oa__write {
    size_t field;
    oa_value *value;
} oa__write;

typedef struct oa__writes {
    size_t count;
    size_t capacity; /* of `spilled` */
    oa__write *spilled;
    oa_value *undeclared; /* the first name that is no field's, which fails the merge */
    oa__write first[2];   /* enough for most steps, which then allocate nothing */
} oa__writes;

#define OA__WRITES(name) __attribute__((cleanup(oa__writes_clear))) oa__writes name = {0}

void oa__writes_clear(oa__writes *writes);
/* Takes `value`, even on failure. A NULL one is a lack of memory. */
OA_CHECKED oa_status oa__writes_add(oa__writes *writes, size_t field, oa_value *value,
                                    oa_error **err);
/* Adds all of `more`. */
OA_CHECKED oa_status oa__writes_extend(oa__writes *writes, const oa__writes *more, oa_error **err);
const oa__write *oa__writes_at(const oa__writes *writes, size_t index);
void oa__writes_discard(oa__writes *writes, size_t field);
const oa_value *oa__writes_last(const oa__writes *writes, size_t field);
/* A map of each field's last write. */
OA_CHECKED oa_status oa__writes_to_map(const oa__writes *writes, const oa__fields *fields,
                                       oa_value **out, oa_error **err);
/* Sends each write through its field's reducer. */
OA_CHECKED oa_status oa__writes_merge(const oa__writes *writes, const oa__fields *fields,
                                      oa_value **state, oa_error **err);

#endif
