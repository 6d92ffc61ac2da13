/* The reducers `dedupe_append` and `merge_by_key`, which reducer.c calls. Each leaves an index of
 * the keys on the list that it gives, so only the first write passes over the field. It assumes
 * that a key function gives the same key for the same item. */
#include "graph/state/reducer.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/value/item_index.h"
#include "base/value/value.h"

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

/* Gives the position at which the index has the item's key. If it has none, it gives `unknown`, and
 * notes the key as being there. */
static oa_status place(const oa__reduction *how, const oa_value *field, oa__item_index *index,
                       const oa_value *item, size_t unknown, size_t *out, oa_error **err) {
    OA_AUTO(oa_value) key = NULL;
    OA_TRY(key_of(how, item, &key, err));
    uint64_t hash = oa__value_hash(key);
    for (*out = oa_value_count(field);
         (*out = oa__item_index_find(index, hash, *out)) != OA__NOT_FOUND;) {
        OA_AUTO(oa_value) other = NULL;
        OA_TRY(key_of(how, oa_value_at(field, *out), &other, err));
        if (oa_value_equal(key, other))
            return OA_OK;
    }
    *out = unknown;
    return oa__item_index_add(index, hash, unknown, err);
}

/* It goes backwards, since of several items with one key it is the last that a write replaces. */
static oa_status index_field(const oa__reduction *how, const oa_value *field, oa__item_index **out,
                             oa_error **err) {
    OA_TRY(oa__made(*out = oa__item_index_new(how->index_owner), err));
    size_t position = 0;
    for (size_t i = oa_value_count(field); i-- > 0;)
        OA_TRY(place(how, field, *out, oa_value_at(field, i), i, &position, err));
    return OA_OK;
}

static oa_status reduce(const oa__reduction *how, oa_value **value, const oa_value *update,
                        bool replaces, oa_error **err) {
    if (oa_value_count(update) == 0)
        return OA_OK;
    OA_AUTO(oa__item_index) index = oa__item_index_of(*value, how->index_owner);
    if (!index)
        OA_TRY(index_field(how, *value, &index, err));
    for (size_t i = 0; i < oa_value_count(update); i++) {
        const oa_value *item = oa_value_at(update, i);
        size_t end = oa_value_count(*value);
        size_t position = 0;
        OA_TRY(place(how, *value, index, item, end, &position, err));
        if (position == end)
            OA_TRY(oa_value_append(value, item, err));
        else if (replaces)
            OA_TRY(oa_value_set_at(value, position, item, err));
    }
    return oa__item_index_attach(value, index, err);
}

oa_status oa__reduce_dedupe_append(const oa__reduction *how, oa_value **value,
                                   const oa_value *update, oa_error **err) {
    return reduce(how, value, update, false, err);
}

oa_status oa__reduce_merge_by_key(const oa__reduction *how, oa_value **value,
                                  const oa_value *update, oa_error **err) {
    return reduce(how, value, update, true, err);
}
