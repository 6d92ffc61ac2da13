/* Compares values as JSON does, and gives the hash that agrees with that, for reducers, schemas and
 * the hash tables that are keyed by a value. It recurses, which the limit on a value's depth makes
 * safe. */
#include "base/hash.h"
#include "base/value/layout.h"

#include <string.h>

/* Whether the value is an integer, or a float that is exactly one. */
static bool as_integer(const oa_value *value, int64_t *out) {
    if (value->kind == OA_KIND_INT) {
        *out = value->integer;
        return true;
    }
    if (value->kind != OA_KIND_FLOAT || value->number < -0x1p63 || value->number >= 0x1p63)
        return false;
    *out = (int64_t)value->number;
    return (double)*out == value->number;
}

static bool items_equal(const oa_value *left, const oa_value *right) {
    if (left->count != right->count || left->depth != right->depth)
        return false;
    for (size_t i = 0; (i = oa__value_next_difference(left, right, i)) < left->count; i++) {
        const oa_value *counterpart = left->kind == OA_KIND_MAP
                                          ? oa_value_find(right, oa_value_key_at(left, i))
                                          : oa__vector_at(right, i);
        if (!oa_value_equal(oa__vector_at(left, i), counterpart))
            return false;
    }
    return true;
}

bool oa_value_equal(const oa_value *left, const oa_value *right) {
    if (left == right || !left || !right)
        return left == right;
    int64_t one = 0;
    int64_t other = 0;
    if (as_integer(left, &one))
        return as_integer(right, &other) && one == other;
    if (left->kind != right->kind)
        return false;
    switch (oa_value_kind(left)) {
    case OA_KIND_FLOAT: return left->number == right->number;
    case OA_KIND_STRING:
        return left->count == right->count &&
               memcmp(oa__string_bytes(left), oa__string_bytes(right), left->count) == 0;
    case OA_KIND_LIST:
    case OA_KIND_MAP: return items_equal(left, right);
    default: return false; /* there is only one null, one true and one false */
    }
}

static uint64_t hash_pair(uint64_t first, uint64_t second) {
    return oa__hash_bytes((uint64_t[]){first, second}, 2 * sizeof first);
}

/* A sum, so that the order of a map's entries does not count. A list's keys are its positions. */
static uint64_t hash_items(const oa_value *value) {
    uint64_t sum = 0;
    for (size_t i = 0; i < value->count; i++) {
        uint64_t key = value->kind == OA_KIND_MAP ? oa__value_hash(oa_value_key_at(value, i)) : i;
        sum += hash_pair(key, oa__value_hash(oa__vector_at(value, i)));
    }
    return hash_pair(value->kind, sum);
}

uint64_t oa__value_hash(const oa_value *value) {
    if (!value)
        return 0;
    int64_t integer = 0;
    if (as_integer(value, &integer))
        return hash_pair(OA_KIND_INT, (uint64_t)integer);
    if (value->kind == OA_KIND_STRING)
        return oa__hash_bytes(oa__string_bytes(value), value->count);
    if (value->kind >= OA_KIND_LIST)
        return hash_items(value);
    return hash_pair(value->kind, (uint64_t)value->integer); /* for a float, its bits */
}
