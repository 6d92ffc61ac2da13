/* An ordered map from strings to items, as a skip list. Zero is an empty one.
 *
 * A slot that holds NULL counts as absent. So a caller can first make every slot that it needs,
 * which may fail, and then fill them, which cannot. */
#ifndef OA_STORE_INDEX_H
#define OA_STORE_INDEX_H

#include <openarmature/error.h>

#define OA__INDEX_LEVELS 12

typedef struct oa__index_entry {
    const char *key;
    void *item;
    struct oa__index_entry *next[];
} oa__index_entry;

typedef struct oa__index {
    oa__index_entry *first[OA__INDEX_LEVELS];
} oa__index;

void oa__index_clear(oa__index *index, oa_free_fn free_item);
/* NULL if absent. */
void *oa__index_get(oa__index *index, const char *key);
/* Finds or makes the key's entry. NULL if memory ran out. */
oa__index_entry *oa__index_slot(oa__index *index, const char *key);
/* Removes the key, and gives its item or NULL. */
void *oa__index_take(oa__index *index, const char *key);

/* The first entry at or after the key, the one that follows an entry, and the last before a key.
 * NULL if there is none. */
oa__index_entry *oa__index_from(oa__index *index, const char *key);
oa__index_entry *oa__index_next(const oa__index_entry *entry);
oa__index_entry *oa__index_before(oa__index *index, const char *key);

#endif
