/* A hash table from the keys of a list's items to their positions, for the reducers that compare
 * keys. It holds no key, so the caller confirms what it finds.
 *
 * A list can carry one, for whoever derives the next list from it. That caller takes it away, so an
 * index has one user at a time and changes in place. Any thread may take or leave one, though the
 * list is shared. A change to the list drops it. */
#ifndef OA_BASE_VALUE_ITEM_INDEX_H
#define OA_BASE_VALUE_ITEM_INDEX_H

#include <openarmature/value.h>

/* One block, for oa__free(). NULL is the empty one. */
typedef struct oa__item_index oa__item_index;

/* Each call gives another position that has this hash, and OA__NOT_FOUND after the last. `*cursor`
 * starts at 0. */
size_t oa__item_index_next(const oa__item_index *index, uint64_t hash, size_t *cursor);
OA_CHECKED oa_status oa__item_index_add(oa__item_index **index, uint64_t hash, size_t position,
                                        oa_error **err);

/* What an item's key is depends on who asks, so an index is left for an owner. This gives a number
 * that no other owner has had. */
uint64_t oa__item_index_new_owner(void);
/* NULL if the list carries none for this owner. */
oa__item_index *oa__item_index_take(const oa_value *list, uint64_t owner);
/* Hands the index over to the list. Neither may be empty. */
void oa__item_index_leave(const oa_value *list, oa__item_index *index, uint64_t owner);

#endif
