/** @file
 *  Reducers merge a node's write into a field's value (graph-engine §2).
 *
 *      oa_builder_add_field(builder, "recent", "list<string>",
 *          &(oa_field_options){.default_json = "[]", .reducer = oa_reducer_bounded_append(),
 *                              .max_len = 3});
 *
 *  A write costs as much as its own size, or as `max_len`, however long the field has grown.
 *
 *  Threads: immutable. The eight built-in reducers are static, and need no freeing.
 */
#ifndef OPENARMATURE_REDUCER_H
#define OPENARMATURE_REDUCER_H

#include <openarmature/value.h>

OA_BEGIN_DECLS

typedef struct oa_reducer oa_reducer;

/** The write replaces the value. This is the default. */
OA_API const oa_reducer *oa_reducer_last_write_wins(void);
/** A list's items are added to the list. */
OA_API const oa_reducer *oa_reducer_append(void);
/** A map's entries are set in the map. */
OA_API const oa_reducer *oa_reducer_merge(void);
/** Appends each list of a list of lists. */
OA_API const oa_reducer *oa_reducer_concat_flatten(void);
/** Merges each map of a list of maps. */
OA_API const oa_reducer *oa_reducer_merge_all(void);
/** Appends, then keeps the last `max_len` items. */
OA_API const oa_reducer *oa_reducer_bounded_append(void);
/** Appends the items whose key is new. Without `key` or `key_fn`, an item is its own key. */
OA_API const oa_reducer *oa_reducer_dedupe_append(void);
/** Replaces the items whose `key` or `key_fn` matches, and appends the others. */
OA_API const oa_reducer *oa_reducer_merge_by_key(void);
/** One of the above by the specification's name, such as "append". NULL for any other name. */
OA_API const oa_reducer *oa_reducer_find(const char *name);

/** A reducer of your own, which must be pure. Change `*value`, the field's value so far, with the
 *  deriving functions of value.h, or free it and put another in its place.
 *  Threads: as oa_step_fn. */
typedef oa_status (*oa_reduce_fn)(oa_value **value, const oa_value *update, void *data,
                                  oa_error **err);
/** Gives an item's key: always the same one, and no list or map. Threads: as oa_step_fn. */
typedef oa_status (*oa_key_fn)(const oa_value *item, void *data, oa_value **out, oa_error **err);

OA_END_DECLS

#endif
