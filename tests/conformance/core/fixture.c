/* The case as a tree that remembers which of its places were read. */
#include "core.h"

#include <stdatomic.h>

struct fx {
    const oa_value *value;
    const char *key;
    fx *parent;
    fx *children;
    size_t count;
    atomic_bool *read; /* a pointer, since reading is what marks a const place */
};

static fx root;

static bool is_container(const oa_value *value) {
    return oa_value_kind(value) == OA_KIND_LIST || oa_value_kind(value) == OA_KIND_MAP;
}

static void grow(fx *place, fx *parent, const char *key, const oa_value *value) {
    size_t count = is_container(value) ? oa_value_count(value) : 0;
    *place =
        (fx){value, key, parent, scratch(count * sizeof(fx)), count, scratch(sizeof(atomic_bool))};
    for (size_t i = 0; i < count; i++) {
        const char *name = oa_value_string(oa_value_key_at(value, i));
        grow(&place->children[i], place, name ? name : text_of("%zu", i), oa_value_at(value, i));
    }
}

void fx_open(const oa_value *spec) {
    grow(&root, NULL, "", spec);
}

const fx *fx_case(void) {
    return &root;
}

/* A null or an empty container has no value to take: finding it is all the reading it can get. */
static const fx *visit(const fx *place) {
    if (place->count == 0 && (is_container(place->value) || is_null(place->value)))
        *place->read = true;
    return place;
}

const fx *fx_get(const fx *map, const char *key) {
    for (size_t i = 0; fx_kind(map) == OA_KIND_MAP && i < map->count; i++)
        if (same(map->children[i].key, key))
            return visit(&map->children[i]);
    return NULL;
}

const fx *fx_search(const fx *from, const char *key) {
    const fx *found = from && same(from->key, key) ? from : NULL;
    for (size_t i = 0; !found && i < fx_count(from); i++)
        found = fx_search(fx_at(from, i), key);
    return found;
}

size_t fx_count(const fx *place) {
    return place ? place->count : 0;
}

const fx *fx_at(const fx *place, size_t index) {
    return place && index < place->count ? &place->children[index] : NULL;
}

const fx *fx_next(const fx *place) {
    if (!place || !place->parent)
        return NULL;
    return fx_at(place->parent, (size_t)(place - place->parent->children) + 1);
}

const fx *fx_parent(const fx *place) {
    return place ? place->parent : NULL;
}

const char *fx_key(const fx *place) {
    return place ? place->key : NULL;
}

const char *fx_path(const fx *place) {
    if (!place || place == &root)
        return "the case";
    return place->parent == &root ? place->key
                                  : text_of("%s/%s", fx_path(place->parent), place->key);
}

const oa_value *fx_peek(const fx *place) {
    return place ? place->value : NULL;
}

oa_kind fx_kind(const fx *place) {
    return oa_value_kind(fx_peek(place));
}

const oa_value *fx_value(const fx *place) {
    if (place)
        *place->read = true;
    FX_EACH (child, place)
        fx_value(child);
    return fx_peek(place);
}

static const oa_value *take(const fx *place, oa_kind kind) {
    if (fx_kind(place) != kind && fx_kind(place) != OA_KIND_NULL)
        complain(place, "must be of the kind %s", oa_kind_name(kind));
    return fx_value(place);
}

const char *fx_string(const fx *place) {
    return oa_value_string(take(place, OA_KIND_STRING));
}

bool fx_bool(const fx *place) {
    return oa_value_bool(take(place, OA_KIND_BOOL));
}

int64_t fx_int(const fx *place) {
    return oa_value_int(take(place, OA_KIND_INT));
}

double fx_float(const fx *place) {
    return oa_value_float(take(place, fx_kind(place) == OA_KIND_INT ? OA_KIND_INT : OA_KIND_FLOAT));
}

bool fx_is(const fx *place, const char *text) {
    return same(oa_value_string(fx_peek(place)), text) && fx_value(place);
}

int fx_choice(const fx *place, const char *choices) {
    if (!fx_string(place))
        return 0;
    const char *choice = choices;
    for (int index = 0; *choice; index++) {
        int length = (int)strcspn(choice, "|");
        if (fx_is(place, text_of("%.*s", length, choice)))
            return index;
        choice += length + (choice[length] == '|');
    }
    give_up(place, "must be one of %s", choices);
}

oa_switch fx_switch(const fx *place) {
    if (!place)
        return OA_DEFAULT;
    return fx_bool(place) ? OA_ON : OA_OFF;
}

bool fx_was_read(const fx *place) {
    bool read = place && *place->read;
    for (size_t i = 0; !read && i < fx_count(place); i++)
        read = fx_was_read(fx_at(place, i));
    return read;
}

void fx_complain_of_unread(const fx *place) {
    FX_EACH (child, place) {
        if (fx_was_read(child))
            fx_complain_of_unread(child);
        else
            complain(child, "nothing read this key");
    }
}
