/* Finds and adds the keys of a map, for the other files of this folder. A few keys are searched in
 * turn. More get an index from hash to position: a persistent trie, whose leaves are small buckets
 * that split when they fill. The caller makes sure that a key to add is new. */
#include "base/hash.h"
#include "base/value/layout.h"

#include <string.h>

/* Comparing the lengths of this many costs less than a hash. With one more, they still fit in one
 * bucket, and in the slots of one vector. */
#define UNINDEXED_KEYS 31
#define BUCKET_ENTRIES 32
#define BRANCH_BITS 3
#define BRANCH_WIDTH (1U << BRANCH_BITS)
#define HASH_BITS 32

typedef struct entry {
    uint32_t hash;
    uint32_t position;
} entry;

struct oa__key_index {
    oa__refs refs;
    bool is_branch;
    uint32_t count;
    union {
        entry entries[BUCKET_ENTRIES];
        oa__key_index *children[BRANCH_WIDTH];
    };
};

oa__key_index *oa__key_index_ref(oa__key_index *index) {
    if (index)
        oa__retain(&index->refs);
    return index;
}

void oa__key_index_free(oa__key_index *index) {
    if (!index || !oa__release(&index->refs))
        return;
    for (size_t i = 0; index->is_branch && i < BRANCH_WIDTH; i++)
        oa__key_index_free(index->children[i]);
    oa__free(index);
}

static oa__key_index *new_node(void) {
    oa__key_index *node = OA__NEW(oa__key_index);
    if (node)
        atomic_init(&node->refs, 1);
    return node;
}

static uint32_t hash_of(const oa_value *key) {
    return (uint32_t)oa__hash_bytes(oa__string_bytes(key), key->count);
}

static oa__key_index *bucket_for(oa__key_index *node, uint32_t hash) {
    for (; node->is_branch; hash >>= BRANCH_BITS)
        node = node->children[hash % BRANCH_WIDTH];
    return node;
}

static bool matches(const oa_value *candidate, const char *key, size_t length) {
    const char *bytes = oa__string_bytes(candidate);
    return candidate->count == length &&
           (length == 0 || (bytes[0] == key[0] && memcmp(bytes, key, length) == 0));
}

static size_t find_indexed(const oa_value *keys, const char *key, size_t length) {
    uint32_t hash = (uint32_t)oa__hash_bytes(key, length);
    const oa__key_index *bucket = bucket_for(oa__as_vector(keys)->index, hash);
    for (const entry *each = bucket->entries; each < bucket->entries + bucket->count; each++)
        if (each->hash == hash && matches(oa__vector_at(keys, each->position), key, length))
            return each->position;
    return OA__NOT_FOUND;
}

size_t oa__keys_find(const oa_value *keys, const char *key, size_t length) {
    if (!keys)
        return OA__NOT_FOUND;
    const oa__vector *list = oa__as_vector(keys);
    if (list->index)
        return find_indexed(keys, key, length);
    for (size_t i = 0; i < keys->count; i++)
        if (matches(list->slots[i], key, length))
            return i;
    return OA__NOT_FOUND;
}

static oa__key_index *copy_node(const oa__key_index *node) {
    oa__key_index *copy = new_node();
    if (!copy)
        return NULL;
    copy->is_branch = node->is_branch;
    copy->count = node->count;
    memcpy(copy->entries, node->entries, sizeof copy->entries);
    for (size_t i = 0; node->is_branch && i < BRANCH_WIDTH; i++)
        oa__key_index_ref(copy->children[i]);
    return copy;
}

/* A branch that holds the bucket's entries, sorted by the hash bits from `shift`. */
static oa__key_index *split_bucket(const oa__key_index *bucket, unsigned shift) {
    oa__key_index *branch = new_node();
    if (!branch)
        return NULL;
    branch->is_branch = true;
    for (size_t i = 0; i < BRANCH_WIDTH; i++) {
        branch->children[i] = new_node();
        if (!branch->children[i]) {
            oa__key_index_free(branch);
            return NULL;
        }
    }
    for (size_t i = 0; i < bucket->count; i++) {
        oa__key_index *child = branch->children[(bucket->entries[i].hash >> shift) % BRANCH_WIDTH];
        child->entries[child->count++] = bucket->entries[i];
    }
    return branch;
}

/* Makes the path to the hash's bucket unshared, and leaves room in the bucket. The hash is keyed,
 * so nobody can arrange the 33 equal ones that would exhaust its bits. */
static bool reserve_entry(oa__key_index **link, uint32_t hash) {
    for (unsigned shift = 0; shift < HASH_BITS; shift += BRANCH_BITS) {
        oa__key_index *node = *link;
        bool is_full = node->count == BUCKET_ENTRIES;
        if (is_full || atomic_load_explicit(&node->refs, memory_order_acquire) != 1) {
            node = is_full ? split_bucket(node, shift) : copy_node(node);
            if (!node)
                return false;
            oa__key_index_free(*link);
            *link = node;
        }
        if (!node->is_branch)
            return true;
        link = &node->children[(hash >> shift) % BRANCH_WIDTH];
    }
    return false;
}

static void add_entry(oa__key_index *index, const oa_value *key, size_t position) {
    uint32_t hash = hash_of(key);
    oa__key_index *bucket = bucket_for(index, hash);
    bucket->entries[bucket->count++] = (entry){hash, (uint32_t)position};
}

bool oa__keys_reserve(oa_value **keys, const oa_value *key) {
    static const oa__vector none = {.head = {.kind = OA__KIND_KEYS, .depth = 1}};
    if (!*keys)
        *keys = (oa_value *)&none.head;
    if ((*keys)->count == UINT32_MAX || !oa__vector_reserve(keys))
        return false;
    oa__vector *list = oa__as_vector(*keys);
    if (list->index)
        return reserve_entry(&list->index, hash_of(key));
    if (list->head.count < UNINDEXED_KEYS)
        return true;
    list->index = new_node();
    for (size_t i = 0; list->index && i < list->head.count; i++)
        add_entry(list->index, list->slots[i], i);
    return list->index != NULL;
}

void oa__keys_push(oa_value *keys, oa_value *key) {
    if (oa__as_vector(keys)->index)
        add_entry(oa__as_vector(keys)->index, key, keys->count);
    oa__vector_push(keys, key);
}
