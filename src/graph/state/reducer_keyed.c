/* The reducers `dedupe_append` and `merge_by_key`, which reducer.c calls. Both index the keys of
 * the write, assuming that it is short, and pass over the field once. */
#include "graph/state/reducer.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/value/value.h"

typedef struct slot {
    oa_value *key;
    size_t position; /* of the last item in the field with this key, or OA__NOT_FOUND */
} slot;

typedef struct key_index {
    slot *slots;
    size_t capacity; /* a power of two */
    size_t *slot_of; /* for each item of the write */
} key_index;

static void key_index_free(key_index *index) {
    for (size_t i = 0; index->slots && i < index->capacity; i++)
        oa_value_free(index->slots[i].key);
    oa__free(index->slots);
    oa__free(index->slot_of);
}

static oa_status key_of(const oa__reduction *how, const oa_value *item, oa_value **out,
                        oa_error **err) {
    if (how->key_fn) {
        OA_TRY(oa__error_settle(err, how->key_fn(item, how->data, out, err)));
        OA_TRY(oa__made(*out, err));
    } else {
        *out = oa_value_ref(how->key ? oa_value_find(item, how->key) : item);
        if (!*out)
            return oa_fail(err, OA_ERR_INVALID, "an item has no entry \"%s\"",
                           oa_value_string(how->key));
    }
    oa_kind kind = oa_value_kind(*out);
    if (kind == OA_KIND_LIST || kind == OA_KIND_MAP)
        return oa_fail(err, OA_ERR_INVALID, "a %s cannot be a key", oa_kind_name(kind));
    return OA_OK;
}

/* The slot that holds the key, or else the empty one where it belongs. */
static slot *probe(const key_index *index, const oa_value *key) {
    size_t mask = index->capacity - 1;
    size_t at = oa__value_hash(key) & mask;
    while (index->slots[at].key && !oa_value_equal(index->slots[at].key, key))
        at = (at + 1) & mask;
    return &index->slots[at];
}

static oa_status index_write(const oa__reduction *how, const oa_value *update, key_index *index,
                             oa_error **err) {
    size_t count = oa_value_count(update);
    for (index->capacity = 4; index->capacity < 2 * count;)
        index->capacity *= 2;
    index->slots = oa__calloc(index->capacity, sizeof *index->slots);
    index->slot_of = oa__calloc(count, sizeof *index->slot_of);
    if (!index->slots || !index->slot_of)
        return oa__nomem(err);
    for (size_t i = 0; i < count; i++) {
        OA_AUTO(oa_value) key = NULL;
        OA_TRY(key_of(how, oa_value_at(update, i), &key, err));
        slot *found = probe(index, key);
        if (!found->key)
            *found = (slot){OA_MOVE(key), OA__NOT_FOUND};
        index->slot_of[i] = (size_t)(found - index->slots);
    }
    return OA_OK;
}

static oa_status locate_in_field(const oa__reduction *how, const oa_value *field, key_index *index,
                                 oa_error **err) {
    for (size_t i = 0; i < oa_value_count(field); i++) {
        OA_AUTO(oa_value) key = NULL;
        OA_TRY(key_of(how, oa_value_at(field, i), &key, err));
        probe(index, key)->position = i;
    }
    return OA_OK;
}

static oa_status reduce(const oa__reduction *how, oa_value **value, const oa_value *update,
                        bool replaces, oa_error **err) {
    if (oa_value_count(update) == 0)
        return OA_OK;
    __attribute__((cleanup(key_index_free))) key_index index = {0};
    OA_TRY(index_write(how, update, &index, err));
    OA_TRY(locate_in_field(how, *value, &index, err));
    for (size_t i = 0; i < oa_value_count(update); i++) {
        slot *found = &index.slots[index.slot_of[i]];
        if (found->position == OA__NOT_FOUND) {
            found->position = oa_value_count(*value);
            OA_TRY(oa_value_append(value, oa_value_at(update, i), err));
        } else if (replaces) {
            OA_TRY(oa_value_set_at(value, found->position, oa_value_at(update, i), err));
        }
    }
    return OA_OK;
}

oa_status oa__reduce_dedupe_append(const oa__reduction *how, oa_value **value,
                                   const oa_value *update, oa_error **err) {
    return reduce(how, value, update, false, err);
}

oa_status oa__reduce_merge_by_key(const oa__reduction *how, oa_value **value,
                                  const oa_value *update, oa_error **err) {
    return reduce(how, value, update, true, err);
}
