/* How values lie in memory. Only the files that implement them include this.
 *
 * A list is a *vector*: its last 32 items or fewer are in its own `slots`, and those before them
 * are in a 32-way tree. The tree's nodes are vectors too, so one routine copies or frees any of
 * them. A map is the vector of its values, and points at the list of its keys.
 *
 * A change goes ahead in place where the reference count is 1, and copies the node elsewhere. */
#ifndef OA_BASE_VALUE_LAYOUT_H
#define OA_BASE_VALUE_LAYOUT_H

#include "base/memory.h"
#include "base/value/item_index.h"
#include "base/value/value.h"

#include <sys/single_threaded.h>

/* The kind of the list of a map's keys, which no caller ever gets. */
#define OA__KIND_KEYS (OA_KIND_MAP + 1)

struct oa_value {
    oa__refs refs; /* 0 in a static value, which is never written */
    uint8_t kind;
    uint8_t shift;    /* of a branch, the index bits that each child covers; otherwise 0 */
    uint8_t used;     /* slots of a vector */
    uint8_t capacity; /* likewise */
    uint16_t depth;
    _Atomic uint16_t memo; /* see oa__value_memo() */
    union {
        int64_t integer; /* or a boolean */
        double number;
        size_t count;
    };
};

typedef struct oa__string {
    oa_value head;
    char bytes[];
} oa__string;

typedef struct oa__key_index oa__key_index;

typedef struct oa__vector {
    oa_value head;
    oa_value *tree;
    union {
        oa_value *keys;             /* of a map */
        oa__key_index *index;       /* of a long list of keys */
        oa__item_index *item_index; /* of any other list; a copy does not get it */
    };
    oa_value *slots[];
} oa__vector;

static inline oa__vector *oa__as_vector(const oa_value *value) {
    return (oa__vector *)value;
}

static inline const char *oa__string_bytes(const oa_value *value) {
    return ((const oa__string *)value)->bytes;
}

static inline bool oa__value_is_unshared(const oa_value *value) {
    return atomic_load_explicit(&value->refs, memory_order_acquire) == 1;
}

/* Counting references is most of what a step costs, so a process with one thread is spared the
 * locked instructions. */
static inline oa_value *oa__value_retain(const oa_value *value) {
    oa_value *shared = (oa_value *)value;
    size_t refs = shared ? atomic_load_explicit(&shared->refs, memory_order_relaxed) : 0;
    if (refs && __libc_single_threaded)
        atomic_store_explicit(&shared->refs, refs + 1, memory_order_relaxed);
    else if (refs)
        oa__retain(&shared->refs);
    return shared;
}

void oa__value_destroy(oa_value *value);

static inline void oa__value_release(oa_value *value) {
    size_t refs = value ? atomic_load_explicit(&value->refs, memory_order_relaxed) : 0;
    if (refs > 1 && __libc_single_threaded)
        atomic_store_explicit(&value->refs, refs - 1, memory_order_relaxed);
    else if (refs && oa__release(&value->refs))
        oa__value_destroy(value);
}

/* vector.c. Where these return false, memory ran out and the items are as they were. */

/* An unshared copy with room for `room` more items, where they fit in the slots. */
oa_value *oa__vector_copy(const oa_value *vector, size_t room);
void oa__vector_release_parts(oa_value *vector);
const oa_value *oa__vector_at(const oa_value *vector, size_t index);
bool oa__vector_unshare(oa_value **vector);
/* Makes the vector unshared, with room for one oa__vector_push(). On failure it has not moved. */
bool oa__vector_reserve(oa_value **vector);
/* These two take the item, if they succeed. */
void oa__vector_push(oa_value *vector, oa_value *item);
bool oa__vector_replace(oa_value **vector, size_t index, oa_value *item);
/* Adds to an unshared list as many of the items as it has room for, and says how many. */
size_t oa__vector_fill(oa_value *vector, const oa_value *const *items, size_t count);
/* The first index from `start` at which the items are not the very same, or else `end`. */
size_t oa__vector_next_difference(const oa_value *left, const oa_value *right, size_t start,
                                  size_t end);

/* keys.c: the list of a map's keys. NULL is the empty one. */

size_t oa__keys_find(const oa_value *keys, const char *key, size_t length);
/* Prepares for one oa__keys_push() of this key, without changing what the list holds. */
bool oa__keys_reserve(oa_value **keys, const oa_value *key);
/* Takes the key. */
void oa__keys_push(oa_value *keys, oa_value *key);
oa__key_index *oa__key_index_ref(oa__key_index *index);
void oa__key_index_free(oa__key_index *index);

#endif
