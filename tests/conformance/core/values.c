/* Small queries over values, whose results last until the case ends. */
#include "runner.h"

#include <fnmatch.h>
#include <stdlib.h>

const oa_value *boolean(bool truth) {
    return keep(oa_value_new_bool(truth));
}

const oa_value *integer(int64_t number) {
    return keep(oa_value_new_int(number));
}

const oa_value *count_of(const oa_value *value) {
    return integer((int64_t)oa_value_count(value));
}

const oa_value *string(const char *text) {
    return keep(oa_value_new_string(text));
}

const char *json_of(const oa_value *value) {
    oa_value *json = NULL;
    if (!value)
        return "nothing";
    MUST(oa_value_to_json(value, 0, &json, WHY));
    return oa_value_string(keep(json));
}

const oa_value *from_json(const char *text) {
    oa_value *value = NULL;
    return text && oa_value_parse_json(text, OA_TERMINATED, &value, NULL) == OA_OK ? keep(value)
                                                                                   : NULL;
}

void push(const oa_value **list, const oa_value *item) {
    oa_value *longer = oa_value_ref(*list);
    MUST(oa_value_append(&longer, item ? item : string(NULL), WHY));
    *list = keep(longer);
}

void put(const oa_value **map, const char *key, const oa_value *item) {
    oa_value *longer = oa_value_ref(*map);
    MUST(oa_value_set(&longer, key, item ? item : string(NULL), WHY));
    *map = keep(longer);
}

const oa_value *dig(const oa_value *value, const char *path) {
    while (value && *path) {
        int length = (int)strcspn(path, "/");
        value = oa_value_kind(value) == OA_KIND_LIST
                    ? oa_value_at(value, strtoul(path, NULL, 10))
                    : oa_value_get(value, path[length] ? text_of("%.*s", length, path) : path);
        path += length + (path[length] == '/');
    }
    return value;
}

bool is_null(const oa_value *value) {
    return oa_value_kind(value) == OA_KIND_NULL;
}

const oa_value *where(const oa_value *list, const char *path, const oa_value *wanted) {
    const oa_value *found = PACK("[]");
    EACH (item, list) {
        const oa_value *value = dig(item, path);
        if (is_null(wanted) ? is_null(value) : oa_value_equal(value, wanted))
            push(&found, item);
    }
    return found;
}

const oa_value *pluck(const oa_value *list, const char *path) {
    const oa_value *found = PACK("[]");
    EACH (item, list)
        push(&found, dig(item, path));
    return found;
}

bool contains(const oa_value *list, const oa_value *item) {
    return oa_value_count(where(list, "", item)) > 0;
}

const oa_value *distinct(const oa_value *list) {
    const oa_value *found = PACK("[]");
    EACH (item, list)
        if (!contains(found, item))
            push(&found, item);
    return found;
}

const oa_value *last_of(const oa_value *list) {
    return oa_value_at(list, oa_value_count(list) - 1);
}

bool is_uuid(const char *text) {
    return text && strspn(text, "0123456789abcdef-") == strlen(text) &&
           fnmatch("????????"
                   "-????"
                   "-4???"
                   "-[89ab]???"
                   "-????????????",
                   text, 0) == 0;
}

bool same(const char *left, const char *right) {
    return left && right && strcmp(left, right) == 0;
}

const char *fill_in(const char *text, const char *placeholder, const oa_value *string) {
    const char *at = strstr(text, placeholder);
    if (!at || !oa_value_string(string))
        return text;
    return text_of("%.*s%s%s", (int)(at - text), text, oa_value_string(string),
                   at + strlen(placeholder));
}
