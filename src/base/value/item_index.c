/* Keeps the index of a list's items, for reducer_keyed.c. It is a table with linear probing that is
 * at most half full. It assumes a keyed hash, which no input can make collide. */
#include "base/value/layout.h"

#define FIRST_CAPACITY 8

typedef struct entry {
    uint32_t hash;
    uint32_t number; /* the position plus 1, or 0 if the entry is free */
} entry;

struct oa__item_index {
    uint64_t owner;
    size_t count;
    size_t capacity; /* a power of two */
    entry entries[];
};

size_t oa__item_index_next(const oa__item_index *index, uint64_t hash, size_t *cursor) {
    while (index) {
        entry found = index->entries[((uint32_t)hash + (*cursor)++) & (index->capacity - 1)];
        if (!found.number)
            break;
        if (found.hash == (uint32_t)hash)
            return found.number - 1;
    }
    return OA__NOT_FOUND;
}

static void put(oa__item_index *index, entry added) {
    size_t at = added.hash & (index->capacity - 1);
    while (index->entries[at].number)
        at = (at + 1) & (index->capacity - 1);
    index->entries[at] = added;
    index->count++;
}

static oa_status grow(oa__item_index **index, oa_error **err) {
    size_t capacity = *index ? 2 * (*index)->capacity : FIRST_CAPACITY;
    oa__item_index *larger = oa__calloc(1, sizeof *larger + capacity * sizeof(entry));
    if (!larger)
        return oa__nomem(err);
    larger->capacity = capacity;
    for (size_t i = 0; *index && i < (*index)->capacity; i++)
        if ((*index)->entries[i].number)
            put(larger, (*index)->entries[i]);
    oa__free(*index);
    *index = larger;
    return OA_OK;
}

oa_status oa__item_index_add(oa__item_index **index, uint64_t hash, size_t position,
                             oa_error **err) {
    if (position >= UINT32_MAX)
        return oa__nomem(err);
    if (!*index || 2 * (*index)->count == (*index)->capacity)
        OA_TRY(grow(index, err));
    put(*index, (entry){(uint32_t)hash, (uint32_t)position + 1});
    return OA_OK;
}

uint64_t oa__item_index_new_owner(void) {
    static _Atomic uint64_t owners;
    return ++owners;
}

oa__item_index *oa__item_index_take(const oa_value *list, uint64_t owner) {
    /* It looks first, since the empty list is static and must not be written. */
    if (oa_value_kind(list) != OA_KIND_LIST || !oa__as_vector(list)->item_index)
        return NULL;
    OA__AUTO(oa__item_index) index = atomic_exchange(&oa__as_vector(list)->item_index, NULL);
    return index && index->owner == owner ? OA_MOVE(index) : NULL;
}

void oa__item_index_leave(const oa_value *list, oa__item_index *index, uint64_t owner) {
    index->owner = owner;
    oa__free(atomic_exchange(&oa__as_vector(list)->item_index, index));
}
