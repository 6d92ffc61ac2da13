/* Derives one list or map from another: the public calls that append, set, remove and slice. A
 * value that nothing else references is changed in place. The item is always referenced before
 * anything changes, so it may be the container itself or lie inside it. */
#include "base/value/items.h"
#include "base/value/layout.h"

static oa_status expect_kind(const oa_value *value, oa_kind kind, oa_error **err) {
    if (!value || value->kind == kind)
        return OA_OK;
    return oa_fail(err, OA_ERR_INVALID, "expected a %s, but the value is of kind %s",
                   oa_kind_name(kind), oa_kind_name(oa_value_kind(value)));
}

static oa_status expect_storable(const oa_value *item, oa_error **err) {
    if (!item)
        return oa__nomem(err);
    if (item->depth < OA_VALUE_MAX_DEPTH)
        return OA_OK;
    return oa_fail(err, OA_ERR_LIMIT, "a value may be nested at most %d deep", OA_VALUE_MAX_DEPTH);
}

oa_status oa_value_append_take(oa_value **list, oa_value **item, oa_error **err) {
    OA_AUTO(oa_value) taken = OA_MOVE(*item);
    OA_TRY(expect_storable(taken, err));
    OA_TRY(expect_kind(*list, OA_KIND_LIST, err));
    oa_value *longer = *list ? *list : oa_value_new_list();
    if (!oa__vector_reserve(&longer))
        return oa__nomem(err);
    oa__vector_push(longer, OA_MOVE(taken));
    *list = longer;
    return OA_OK;
}

oa_status oa_value_append(oa_value **list, const oa_value *item, oa_error **err) {
    return oa_value_append_take(list, OA_TEMP(oa__value_retain(item)), err);
}

static oa_status replace_item(oa_value **value, size_t index, oa_value **item, oa_error **err) {
    if (!oa__vector_replace(value, index, *item))
        return oa__nomem(err);
    *item = NULL;
    return OA_OK;
}

oa_status oa_value_set_at(oa_value **value, size_t index, const oa_value *item, oa_error **err) {
    OA_TRY(expect_storable(item, err));
    if (!*value || (*value)->kind < OA_KIND_LIST || index >= (*value)->count)
        return oa_fail(err, OA_ERR_INVALID, "the value has no item %zu", index);
    OA_AUTO(oa_value) taken = oa__value_retain(item);
    return replace_item(value, index, &taken, err);
}

/* Takes the key and the item, if it succeeds. The map itself is the last thing that may move, so a
 * failure leaves the variable alone. */
static oa_status add_entry(oa_value **map, oa_value **key, oa_value **item, oa_error **err) {
    oa_value *old = *map ? *map : oa_value_new_map();
    bool in_place = oa__value_is_unshared(old);
    oa_value *longer = in_place ? old : oa__vector_copy(old, 1);
    if (!longer || !oa__keys_reserve(&oa__as_vector(longer)->keys, *key) ||
        !oa__vector_reserve(&longer)) {
        oa__value_release(in_place ? NULL : longer);
        return oa__nomem(err);
    }
    oa__keys_push(oa__as_vector(longer)->keys, OA_MOVE(*key));
    oa__vector_push(longer, OA_MOVE(*item));
    oa__value_release(in_place ? NULL : old);
    *map = longer;
    return OA_OK;
}

oa_status oa__value_put_take(oa_value **map, oa_value **key, oa_value **item, oa_error **err) {
    OA_AUTO(oa_value) name = OA_MOVE(*key);
    OA_AUTO(oa_value) taken = OA_MOVE(*item);
    OA_TRY(oa__made(name, err));
    OA_TRY(expect_storable(taken, err));
    OA_TRY(expect_kind(name, OA_KIND_STRING, err));
    OA_TRY(expect_kind(*map, OA_KIND_MAP, err));
    size_t index = oa__value_index_of(*map, oa__string_bytes(name), name->count);
    return index == OA__NOT_FOUND ? add_entry(map, &name, &taken, err)
                                  : replace_item(map, index, &taken, err);
}

oa_status oa_value_put(oa_value **map, const oa_value *key, const oa_value *item, oa_error **err) {
    return oa__value_put_take(map, OA_TEMP(oa__value_retain(key)), OA_TEMP(oa__value_retain(item)),
                              err);
}

oa_status oa_value_set_take(oa_value **map, const char *key, oa_value **item, oa_error **err) {
    OA_AUTO(oa_value) taken = OA_MOVE(*item);
    OA_TRY(expect_storable(taken, err));
    size_t index = oa__value_index_of(*map, key, OA_TERMINATED);
    if (index != OA__NOT_FOUND)
        return replace_item(map, index, &taken, err);
    /* Repairing the key's UTF-8 may yet make it one that the map has. */
    return oa__value_put_take(map, OA_TEMP(oa_value_new_string(key)), &taken, err);
}

oa_status oa_value_set(oa_value **map, const char *key, const oa_value *item, oa_error **err) {
    return oa_value_set_take(map, key, OA_TEMP(oa__value_retain(item)), err);
}

/* Appends some items of a list, or sets some entries of a map. */
static oa_status add_range(oa_value **value, const oa_value *source, size_t start, size_t end,
                           oa_error **err) {
    for (size_t i = start; source->kind == OA_KIND_MAP && i < end; i++)
        OA_TRY(oa_value_put(value, oa_value_key_at(source, i), oa__vector_at(source, i), err));
    for (size_t i = start; source->kind == OA_KIND_LIST && i < end;) {
        if (!oa__vector_reserve(value))
            return oa__nomem(err);
        const oa_value *const *items = NULL;
        size_t count = oa__list_items(source, i, &items);
        i += oa__vector_fill(*value, items, count < end - i ? count : end - i);
    }
    return OA_OK;
}

oa_status oa_value_extend(oa_value **value, const oa_value *more, oa_error **err) {
    if (!more)
        return OA_OK;
    if (more->kind < OA_KIND_LIST)
        return oa_fail(err, OA_ERR_INVALID,
                       "expected a list or a dict, but the value is of kind %s",
                       oa_kind_name(oa_value_kind(more)));
    OA_TRY(expect_kind(*value, oa_value_kind(more), err));
    if (oa_value_count(*value) == 0) {
        oa__value_assign(value, more);
        return OA_OK;
    }
    if (more->count == 1 && more->kind == OA_KIND_LIST)
        return oa_value_append(value, oa__vector_at(more, 0), err);
    if (more->count <= 1)
        return add_range(value, more, 0, more->count, err);
    /* Several changes must succeed or fail together, so they are made to a copy. */
    OA_AUTO(oa_value) extended = oa__value_retain(*value);
    OA_TRY(add_range(&extended, more, 0, more->count, err));
    oa__value_assign(value, extended);
    return OA_OK;
}

oa_status oa_value_remove(oa_value **map, const char *key, oa_error **err) {
    OA_TRY(expect_kind(*map, OA_KIND_MAP, err));
    size_t index = oa__value_index_of(*map, key, OA_TERMINATED);
    if (!*map || index == OA__NOT_FOUND)
        return OA_OK;
    OA_AUTO(oa_value) rest = oa_value_new_map();
    for (size_t i = 0; i < (*map)->count; i++) {
        if (i == index)
            continue;
        OA_AUTO(oa_value) item = oa__value_retain(oa__vector_at(*map, i));
        OA_AUTO(oa_value) name = oa__value_retain(oa_value_key_at(*map, i));
        OA_TRY(add_entry(&rest, &name, &item, err));
    }
    oa__value_assign(map, rest);
    return OA_OK;
}

oa_status oa_value_slice(oa_value **list, size_t start, size_t end, oa_error **err) {
    OA_TRY(expect_kind(*list, OA_KIND_LIST, err));
    if (*list && start == 0 && end >= (*list)->count)
        return OA_OK;
    OA_AUTO(oa_value) kept = oa_value_new_list();
    if (*list)
        OA_TRY(add_range(&kept, *list, start, end < (*list)->count ? end : (*list)->count, err));
    oa__value_assign(list, kept);
    return OA_OK;
}
