/* Keeps the index of a list's items, for reducer_keyed.c. It is a table with linear probing that is
 * at most half full. It assumes a keyed hash, which no input can make collide. */
#include "base/thread.h"
#include "base/value/layout.h"

#define FIRST_CAPACITY 8
#define MAX_ENTRIES_PER_ITEM 4

typedef struct entry {
    uint32_t hash;
    uint32_t number; /* the position plus 1, or 0 if the entry is free */
} entry;

struct oa__item_index {
    oa__refs refs;
    uint64_t owner;
    pthread_mutex_t mutex; /* guards what follows */
    size_t count;
    size_t capacity; /* 0 or a power of two */
    entry *entries;
};

uint64_t oa__item_index_new_owner(void) {
    static _Atomic uint64_t owners;
    return ++owners;
}

oa__item_index *oa__item_index_new(uint64_t owner) {
    oa__item_index *index = oa__alloc(sizeof *index);
    if (index)
        *index = (oa__item_index){.refs = 1, .owner = owner, .mutex = PTHREAD_MUTEX_INITIALIZER};
    return index;
}

void oa__item_index_free(oa__item_index *index) {
    if (!index || !oa__release(&index->refs))
        return;
    pthread_mutex_destroy(&index->mutex);
    oa__free(index->entries);
    oa__free(index);
}

static entry *entry_at(const oa__item_index *index, size_t at) {
    return &index->entries[at & (index->capacity - 1)];
}

size_t oa__item_index_find(oa__item_index *index, uint64_t hash, size_t end) {
    OA__LOCKED(&index->mutex);
    size_t best = 0;
    for (size_t at = (uint32_t)hash; index->count && entry_at(index, at)->number; at++) {
        entry each = *entry_at(index, at);
        if (each.hash == (uint32_t)hash && each.number <= end && each.number > best)
            best = each.number;
    }
    return best ? best - 1 : OA__NOT_FOUND;
}

static void put(oa__item_index *index, entry added) {
    size_t at = added.hash;
    for (const entry *each; (each = entry_at(index, at))->number; at++)
        if (each->hash == added.hash && each->number == added.number)
            return;
    *entry_at(index, at) = added;
    index->count++;
}

static oa_status grow(oa__item_index *index, oa_error **err) {
    size_t old_capacity = index->capacity;
    size_t capacity = old_capacity ? 2 * old_capacity : FIRST_CAPACITY;
    entry *entries = oa__calloc(capacity, sizeof *entries);
    if (!entries)
        return oa__nomem(err);
    OA__AUTO(entry) old = index->entries;
    index->entries = entries;
    index->capacity = capacity;
    index->count = 0;
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i].number)
            put(index, old[i]);
    return OA_OK;
}

oa_status oa__item_index_add(oa__item_index *index, uint64_t hash, size_t position,
                             oa_error **err) {
    if (position >= UINT32_MAX)
        return oa__nomem(err);
    OA__LOCKED(&index->mutex);
    if (2 * index->count == index->capacity)
        OA_TRY(grow(index, err));
    put(index, (entry){(uint32_t)hash, (uint32_t)position + 1});
    return OA_OK;
}

oa__item_index *oa__item_index_of(const oa_value *list, uint64_t owner) {
    oa__item_index *index = oa__as_vector(list)->item_index;
    if (!index || index->owner != owner)
        return NULL;
    /* A list that is the input of many runs would otherwise keep the keys of them all. */
    OA__LOCKED(&index->mutex);
    if (index->count > MAX_ENTRIES_PER_ITEM * list->count)
        return NULL;
    oa__retain(&index->refs);
    return index;
}

oa_status oa__item_index_attach(oa_value **list, oa__item_index *index, oa_error **err) {
    if (oa__as_vector(*list)->item_index == index)
        return OA_OK;
    if (!oa__vector_unshare(list))
        return oa__nomem(err);
    oa__retain(&index->refs);
    oa__item_index_free(oa__as_vector(*list)->item_index);
    oa__as_vector(*list)->item_index = index;
    return OA_OK;
}
