/* Spreads nested maps over columns, for batch/layout.c. Columns come in the order in which their
 * keys were first met, and those of one map stay together. A list is never spread. */
#include "table/flatten.h"

#include "base/memory.h"

#include <string.h>

static bool is_map(const oa_value *value) {
    return oa_value_kind(value) == OA_KIND_MAP;
}

static oa_status add_key(oa__shape *shape, const oa_value *key, oa_error **err) {
    size_t count = oa_value_count(shape->keys);
    OA_TRY(OA__RESERVE(shape->parts, shape->capacity, count + 1, err));
    shape->parts[count] = (oa__shape){0};
    OA_AUTO(oa_value) index = oa_value_new_int((int64_t)count);
    return oa_value_put(&shape->keys, key, index, err);
}

oa_status oa__shape_widen(oa__shape *shape, const oa_value *value, size_t *growth, oa_error **err) {
    if (!is_map(value) && oa_value_kind(value) != OA_KIND_NULL && !shape->has_plain_value) {
        shape->has_plain_value = true;
        *growth += shape->keys != NULL;
    }
    for (size_t i = 0; is_map(value) && i < oa_value_count(value); i++) {
        const oa_value *key = oa_value_key_at(value, i);
        if (!oa_value_find(shape->keys, key)) {
            OA_TRY(add_key(shape, key, err));
            ++*growth;
        }
        oa__shape *part = &shape->parts[oa_value_int(oa_value_find(shape->keys, key))];
        OA_TRY(oa__shape_widen(part, oa_value_at(value, i), growth, err));
    }
    return OA_OK;
}

static bool has_own_column(const oa__shape *shape) {
    return shape->has_plain_value || !shape->keys;
}

oa_status oa__shape_add_names(const oa__shape *shape, const char *name, oa_value **names,
                              oa_error **err) {
    if (has_own_column(shape))
        OA_TRY(oa_value_append_take(names, OA_TEMP(oa_value_new_string(name)), err));
    for (size_t i = 0; i < oa_value_count(shape->keys); i++) {
        OA__AUTO(char) path =
            oa__format("%s.%s", name, oa_value_string(oa_value_key_at(shape->keys, i)));
        OA_TRY(oa__made(path, err));
        OA_TRY(oa__shape_add_names(&shape->parts[i], path, names, err));
    }
    return OA_OK;
}

oa_status oa__shape_add_cells(const oa__shape *shape, const oa_value *value, oa_value **cells,
                              oa_error **err) {
    bool is_spread = shape->keys && is_map(value);
    if (has_own_column(shape))
        OA_TRY(oa_value_append(cells, is_spread || !value ? oa_value_new_null() : value, err));
    for (size_t i = 0; i < oa_value_count(shape->keys); i++)
        OA_TRY(oa__shape_add_cells(
            &shape->parts[i], oa_value_find(value, oa_value_key_at(shape->keys, i)), cells, err));
    return OA_OK;
}

void oa__shape_clear(oa__shape *shape) {
    for (size_t i = 0; i < oa_value_count(shape->keys); i++)
        oa__shape_clear(&shape->parts[i]);
    oa_value_free(shape->keys);
    oa__free(shape->parts);
    *shape = (oa__shape){0};
}

static bool can_spread(const oa_value *value) {
    for (size_t i = 0; is_map(value) && i < oa_value_count(value); i++) {
        const oa_value *key = oa_value_key_at(value, i);
        if (strcspn(oa_value_string(key), ".") < oa_value_count(key))
            return false;
    }
    return is_map(value) && oa_value_count(value) > 0;
}

static oa_status spread(const oa_value *map, const char *prefix, oa_value **out, oa_error **err) {
    for (size_t i = 0; i < oa_value_count(map); i++) {
        const oa_value *value = oa_value_at(map, i);
        bool is_spread = can_spread(value);
        OA__AUTO(char) name = oa__format("%s%s%s", prefix, oa_value_string(oa_value_key_at(map, i)),
                                         is_spread ? "." : "");
        OA_TRY(oa__made(name, err));
        OA_TRY(is_spread ? spread(value, name, out, err) : oa_value_set(out, name, value, err));
    }
    return OA_OK;
}

oa_status oa__flatten_map(const oa_value *map, oa_value **out, oa_error **err) {
    OA_TRY(oa__made(*out = oa_value_new_map(), err));
    return spread(map, "", out, err);
}
