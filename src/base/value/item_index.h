/* A hash table from the keys of a list's items to their positions, for the reducers that compare
 * keys. A list carries one until something else changes it.
 *
 * The lists that a reducer derives from one another share a table, which only grows, and which any
 * thread may use. So it has every key of each of them, and the caller confirms what it finds. */
#ifndef OA_BASE_VALUE_ITEM_INDEX_H
#define OA_BASE_VALUE_ITEM_INDEX_H

#include <openarmature/value.h>

typedef struct oa__item_index oa__item_index;

/* What an item's key is depends on who asks, so an index has an owner. This gives a number that no
 * other owner has had. */
uint64_t oa__item_index_new_owner(void);
/* NULL if memory ran out. */
oa__item_index *oa__item_index_new(uint64_t owner);
void oa__item_index_free(oa__item_index *index);
OA_DEFINE_AUTO(oa__item_index);

/* The last position before `end` that has this hash, or OA__NOT_FOUND. */
size_t oa__item_index_find(oa__item_index *index, uint64_t hash, size_t end);
OA_CHECKED oa_status oa__item_index_add(oa__item_index *index, uint64_t hash, size_t position,
                                        oa_error **err);

/* A reference to the list's index. NULL if it has none of this owner's, or one that is mostly
 * filled by other lists. */
oa__item_index *oa__item_index_of(const oa_value *list, uint64_t owner);
OA_CHECKED oa_status oa__item_index_attach(oa_value **list, oa__item_index *index, oa_error **err);

#endif
