/* Makes, reads and frees values, for hosts and every part of the library. A value is immutable once
 * it is shared, so any thread may read it. A string is made valid UTF-8 here, which all other code
 * relies on. */
#include "base/text.h"
#include "base/value/layout.h"

#include <math.h>
#include <string.h>

#define INT(n) \
    { .kind = OA_KIND_INT, .integer = (n) }
#define INTS_4(n) INT(n), INT((n) + 1), INT((n) + 2), INT((n) + 3)
#define INTS_16(n) INTS_4(n), INTS_4((n) + 4), INTS_4((n) + 8), INTS_4((n) + 12)
#define INTS_64(n) INTS_16(n), INTS_16((n) + 16), INTS_16((n) + 32), INTS_16((n) + 48)

static const oa_value small_ints[] = {INTS_64(0), INTS_64(64), INTS_64(128), INTS_64(192)};
static const oa_value null_value = {.kind = OA_KIND_NULL};
static const oa_value booleans[] = {{.kind = OA_KIND_BOOL}, {.kind = OA_KIND_BOOL, .integer = 1}};
static const oa__vector empty_list = {.head = {.kind = OA_KIND_LIST, .depth = 1}};
static const oa__vector empty_map = {.head = {.kind = OA_KIND_MAP, .depth = 1}};

oa_value *oa_value_new_null(void) {
    return (oa_value *)&null_value;
}

oa_value *oa_value_new_bool(bool boolean) {
    return (oa_value *)&booleans[boolean];
}

oa_value *oa_value_new_list(void) {
    return (oa_value *)&empty_list.head;
}

oa_value *oa_value_new_map(void) {
    return (oa_value *)&empty_map.head;
}

oa_value *oa_value_new_int(int64_t integer) {
    if ((uint64_t)integer < OA__COUNT(small_ints))
        return (oa_value *)&small_ints[integer];
    oa_value *value = oa__alloc(sizeof *value);
    if (value)
        *value = (oa_value){.refs = 1, .kind = OA_KIND_INT, .integer = integer};
    return value;
}

oa_value *oa_value_new_float(double number) {
    if (!isfinite(number))
        return oa_value_new_null();
    oa_value *value = oa__alloc(sizeof *value);
    if (value)
        *value = (oa_value){.refs = 1, .kind = OA_KIND_FLOAT, .number = number};
    return value;
}

static oa_value *new_valid_string(const char *bytes, size_t length) {
    oa__string *string = oa__alloc(sizeof *string + length + 1);
    if (!string)
        return NULL;
    string->head = (oa_value){.refs = 1, .kind = OA_KIND_STRING, .count = length};
    if (length)
        memcpy(string->bytes, bytes, length);
    string->bytes[length] = '\0';
    return &string->head;
}

oa_value *oa__value_new_bytes(const void *bytes, size_t length) {
    return new_valid_string(bytes, length);
}

oa_value *oa_value_new_text(const char *bytes, size_t length) {
    if (length == OA_TERMINATED)
        length = strlen(bytes);
    if (oa__utf8_valid_length(bytes, length) == length)
        return new_valid_string(bytes, length);
    OA__BUFFER(repaired);
    oa__utf8_repair(&repaired, bytes, length);
    return repaired.failed ? NULL : new_valid_string(repaired.bytes, repaired.length);
}

oa_value *oa_value_new_string(const char *text) {
    return text ? oa_value_new_text(text, OA_TERMINATED) : oa_value_new_null();
}

oa_value *oa_value_ref(const oa_value *value) {
    return oa__value_retain(value);
}

void oa__value_destroy(oa_value *value) {
    if (value->kind >= OA_KIND_LIST)
        oa__vector_release_parts(value);
    oa__free(value);
}

void oa_value_free(oa_value *value) {
    oa__value_release(value);
}

void oa__value_assign(oa_value **variable, const oa_value *value) {
    oa_value *old = *variable;
    *variable = oa__value_retain(value);
    oa__value_release(old);
}

oa_kind oa_value_kind(const oa_value *value) {
    return value ? (oa_kind)value->kind : OA_KIND_NULL;
}

const char *oa_kind_name(oa_kind kind) {
    static const char *const names[] = {"null", "bool", "int", "float", "string", "list", "dict"};
    return (size_t)kind < OA__COUNT(names) ? names[kind] : "unknown";
}

bool oa_value_bool(const oa_value *value) {
    return value == &booleans[true];
}

int64_t oa_value_int(const oa_value *value) {
    return value && value->kind == OA_KIND_INT ? value->integer : 0;
}

double oa_value_float(const oa_value *value) {
    return value && value->kind == OA_KIND_FLOAT ? value->number : (double)oa_value_int(value);
}

const char *oa_value_string(const oa_value *value) {
    return value && value->kind == OA_KIND_STRING ? oa__string_bytes(value) : NULL;
}

size_t oa_value_count(const oa_value *value) {
    return value && value->kind >= OA_KIND_STRING ? value->count : 0;
}

size_t oa__value_depth(const oa_value *value) {
    return value ? value->depth : 0;
}

const oa_value *oa_value_at(const oa_value *value, size_t index) {
    if (!value || value->kind < OA_KIND_LIST || index >= value->count)
        return NULL;
    return oa__vector_at(value, index);
}

static const oa_value *keys_of(const oa_value *map) {
    return map && map->kind == OA_KIND_MAP ? oa__as_vector(map)->keys : NULL;
}

const oa_value *oa_value_key_at(const oa_value *map, size_t index) {
    return oa_value_at(keys_of(map), index);
}

size_t oa__value_index_of(const oa_value *map, const char *key, size_t length) {
    if (!key)
        return OA__NOT_FOUND;
    return oa__keys_find(keys_of(map), key, length == OA_TERMINATED ? strlen(key) : length);
}

const oa_value *oa_value_get(const oa_value *map, const char *key) {
    return oa_value_at(map, oa__value_index_of(map, key, OA_TERMINATED));
}

const oa_value *oa_value_find(const oa_value *map, const oa_value *key) {
    return oa_value_at(map, oa__value_index_of(map, oa_value_string(key), oa_value_count(key)));
}

uint16_t oa__value_memo(const oa_value *value) {
    return value && value->kind == OA_KIND_MAP
               ? atomic_load_explicit(&value->memo, memory_order_relaxed)
               : 0;
}

void oa__value_set_memo(const oa_value *value, uint16_t memo) {
    if (oa_value_kind(value) == OA_KIND_MAP &&
        atomic_load_explicit(&value->refs, memory_order_relaxed))
        atomic_store_explicit(&((oa_value *)value)->memo, memo, memory_order_relaxed);
}

bool oa__value_is(const oa_value *value, const char *text) {
    const char *bytes = oa_value_string(value);
    return bytes && text && strlen(text) == value->count && memcmp(bytes, text, value->count) == 0;
}

size_t oa__value_next_difference(const oa_value *left, const oa_value *right, size_t start) {
    if (oa_value_kind(left) < OA_KIND_LIST || oa_value_kind(left) != oa_value_kind(right))
        return 0;
    size_t end = left->count < right->count ? left->count : right->count;
    end = oa__vector_next_difference(left, right, start, end);
    return oa__vector_next_difference(keys_of(left), keys_of(right), start, end);
}
