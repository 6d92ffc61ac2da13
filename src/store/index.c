/* A skip list from strings to items, in which the stores keep what they hold in memory. The caller
 * locks. */
#include "store/index.h"

#include "base/memory.h"
#include "base/random.h"

#include <string.h>

/* Where a key is or would go: at each level, the link to the first entry that is not before it. */
typedef struct place {
    oa__index_entry **links[OA__INDEX_LEVELS];
    oa__index_entry *before;
    oa__index_entry *match;
} place;

static place locate(oa__index *index, const char *key) {
    place found = {0};
    oa__index_entry **links = index->first;
    for (size_t level = OA__INDEX_LEVELS; level-- > 0;) {
        while (links[level] && strcmp(links[level]->key, key) < 0) {
            found.before = links[level];
            links = found.before->next;
        }
        found.links[level] = &links[level];
    }
    if (links[0] && strcmp(links[0]->key, key) == 0)
        found.match = links[0];
    return found;
}

void oa__index_clear(oa__index *index, oa_free_fn free_item) {
    for (oa__index_entry *entry = index->first[0], *next; entry; entry = next) {
        next = entry->next[0];
        if (entry->item)
            free_item(entry->item);
        oa__free(entry);
    }
    *index = (oa__index){0};
}

void *oa__index_get(oa__index *index, const char *key) {
    oa__index_entry *entry = locate(index, key).match;
    return entry ? entry->item : NULL;
}

oa__index_entry *oa__index_slot(oa__index *index, const char *key) {
    place found = locate(index, key);
    if (found.match)
        return found.match;
    size_t levels = 1;
    while (levels < OA__INDEX_LEVELS && oa__random_below(4) == 0)
        levels++;
    size_t key_size = strlen(key) + 1;
    oa__index_entry *entry = oa__alloc(sizeof *entry + levels * sizeof(void *) + key_size);
    if (!entry)
        return NULL;
    entry->key = memcpy((void *)&entry->next[levels], key, key_size);
    entry->item = NULL;
    for (size_t level = 0; level < levels; level++) {
        entry->next[level] = *found.links[level];
        *found.links[level] = entry;
    }
    return entry;
}

void *oa__index_take(oa__index *index, const char *key) {
    place found = locate(index, key);
    if (!found.match)
        return NULL;
    for (size_t level = 0; level < OA__INDEX_LEVELS && *found.links[level] == found.match; level++)
        *found.links[level] = found.match->next[level];
    void *item = found.match->item;
    oa__free(found.match);
    return item;
}

static oa__index_entry *skip_empty(oa__index_entry *entry) {
    while (entry && !entry->item)
        entry = entry->next[0];
    return entry;
}

oa__index_entry *oa__index_from(oa__index *index, const char *key) {
    return skip_empty(*locate(index, key).links[0]);
}

oa__index_entry *oa__index_next(const oa__index_entry *entry) {
    return skip_empty(entry->next[0]);
}

oa__index_entry *oa__index_before(oa__index *index, const char *key) {
    oa__index_entry *entry = locate(index, key).before;
    while (entry && !entry->item)
        entry = locate(index, entry->key).before;
    return entry;
}
