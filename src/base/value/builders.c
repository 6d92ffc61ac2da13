/* Helpers that read and build the plain lists and maps of messages and wire bodies, mostly for the
 * providers and the agent. A builder that runs out of memory turns its variable to NULL, and the
 * caller checks once, at the end. */
#include "base/value/builders.h"

#include "base/format/json.h"

const oa_value *oa__present(const oa_value *value) {
    return oa_value_kind(value) == OA_KIND_NULL ? NULL : value;
}

const oa_value *oa__field(const oa_value *map, const char *key) {
    return oa__present(oa_value_get(map, key));
}

const oa_value *oa__field_text(const oa_value *map, const char *key) {
    const oa_value *text = oa_value_get(map, key);
    return oa_value_string(text) && oa_value_count(text) > 0 ? text : NULL;
}

bool oa__field_is(const oa_value *map, const char *key, const char *text) {
    return oa__value_is(oa_value_get(map, key), text);
}

bool oa__is_number(const oa_value *value) {
    return oa_value_kind(value) == OA_KIND_INT || oa_value_kind(value) == OA_KIND_FLOAT;
}

void oa__list_push(oa_value **list, oa_value *item) {
    bool skipped = item && !oa__present(item);
    if (*list && !skipped && oa_value_append_take(list, &item, NULL))
        oa__value_assign(list, NULL);
    oa_value_free(item);
}

void oa__map_put(oa_value **map, const char *key, oa_value *item) {
    if (*map && oa_value_set_take(map, key, &item, NULL))
        oa__value_assign(map, NULL);
    oa_value_free(item);
}

void oa__map_put_ref(oa_value **map, const char *key, const oa_value *item) {
    if (oa__present(item))
        oa__map_put(map, key, oa_value_ref(item));
}

void oa__map_drop(oa_value **map, const char *key) {
    if (oa_value_get(*map, key) && oa_value_remove(map, key, NULL))
        oa__value_assign(map, NULL);
}

oa_value *oa__map_pick(const oa_value *map, const char *const *keys) {
    oa_value *picked = oa_value_new_map();
    for (; *keys; keys++)
        oa__map_put(&picked, *keys, oa_value_pack("v", oa_value_get(map, *keys)));
    return picked;
}

void oa__list_push_each(oa_value **list, const oa_value *items, oa__convert_fn convert,
                        const void *context) {
    size_t count = oa_value_kind(items) == OA_KIND_LIST ? oa_value_count(items) : 0;
    for (size_t i = 0; *list && i < count; i++)
        oa__list_push(list, convert(oa_value_at(items, i), context));
}

oa_value *oa__list_convert(const oa_value *items, oa__convert_fn convert, const void *context) {
    oa_value *list = oa_value_new_list();
    oa__list_push_each(&list, items, convert, context);
    return list;
}

oa_value *oa__buffer_value(const oa__buffer *buffer) {
    return buffer->failed ? NULL : oa_value_new_text(oa__buffer_text(buffer), buffer->length);
}

oa_value *oa__json_text(const oa_value *value, unsigned flags) {
    OA__BUFFER(text);
    oa__json_write(&text, value, flags);
    return oa__buffer_value(&text);
}

oa_value *oa__json_or_null(const char *text, size_t length) {
    OA_AUTO(oa_value) value = NULL;
    oa_status status = oa_value_parse_json(text, length, &value, NULL);
    if (status == OA_ERR_NOMEM)
        return NULL;
    return status || oa__value_depth(value) > OA__MESSAGE_MAX_DEPTH ? oa_value_new_null()
                                                                    : OA_MOVE(value);
}

void oa__buffer_append_text(oa__buffer *buffer, const oa_value *text) {
    if (oa_value_string(text))
        oa__buffer_append(buffer, oa_value_string(text), oa_value_count(text));
}
