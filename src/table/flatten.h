/* Gives the keys of nested maps names of their own, such as `ticket.team`. */
#ifndef OA_TABLE_FLATTEN_H
#define OA_TABLE_FLATTEN_H

#include <openarmature/value.h>

/* The columns that some values need: a tree of all the keys that they have. It starts zeroed, which
 * is one column. */
typedef struct oa__shape {
    oa_value *keys; /* from each key to its index in `parts` */
    struct oa__shape *parts;
    size_t capacity;
    bool has_plain_value; /* one that is no map, and so needs a column beside those of the keys */
} oa__shape;

/* Makes room for the value, and adds to `*growth` for each column that this may add. */
OA_CHECKED oa_status oa__shape_widen(oa__shape *shape, const oa_value *value, size_t *growth,
                                     oa_error **err);
/* Appends the name of each column to the list. */
OA_CHECKED oa_status oa__shape_add_names(const oa__shape *shape, const char *name, oa_value **names,
                                         oa_error **err);
/* Appends the value's cell for each column. A map for which the shape has no keys is one cell. */
OA_CHECKED oa_status oa__shape_add_cells(const oa__shape *shape, const oa_value *value,
                                         oa_value **cells, oa_error **err);
void oa__shape_clear(oa__shape *shape);

/* For JSON, where each row may have keys of its own. A map with a dot in a key stays whole, since
 * two names could then be the same. */
OA_CHECKED oa_status oa__flatten_map(const oa_value *map, oa_value **out, oa_error **err);

#endif
