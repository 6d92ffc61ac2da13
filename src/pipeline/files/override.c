/* Applies the caller's overrides, each `KEY.PATH=VALUE`, to the pipeline's tree. documents.c calls
 * it before any key is read, so an override is checked as the file's own text is, and a mistake is
 * placed at the override. A message names an override's path, and never repeats its value. */
#include "pipeline/files/files.h"

#include "base/text.h"
#include "pipeline/pipeline.h"

#include <string.h>

typedef struct override {
    oa__loader *loader;
    const oa__yaml_source *source;
    oa__item *value;
} override;

static oa_status make_scalar(const override *self, const char *bytes, size_t length, bool is_typed,
                             oa__yaml_node **out, oa_error **err) {
    OA_AUTO(oa_value) text = oa_value_new_text(bytes, length);
    OA_AUTO(oa_value) typed = NULL;
    OA_TRY(oa__made(text, err));
    if (is_typed)
        OA_TRY(oa__locate_error_at(self->source, (oa__yaml_place){0},
                                   oa__yaml_resolve(text, &typed, err), err));
    return oa__yaml_new_node(self->loader->tree, self->source, text, is_typed ? typed : text, out,
                             err);
}

/* Only what begins as a list, a map or quoted text is read as YAML. So a prompt that has a colon, a
 * `#` or a template in it needs no quotes beyond the shell's. */
static bool is_yaml(const char *text) {
    bool is_template = *text == '{' && text[1] && strchr("{%#", text[1]);
    return *text && strchr("[{\"'", *text) && !is_template;
}

static oa_status read_value(override *self, oa__document *document, const char *text,
                            oa_error **err) {
    if (is_yaml(text)) {
        oa__buffer_append_string(&document->text, text);
        OA_TRY(oa__buffer_check(&document->text, err));
        OA_TRY(oa__parse_document(document, err));
        self->value = oa__yaml_root(document->yaml);
        return OA_OK;
    }
    oa__yaml_node *scalar = NULL;
    OA_TRY(make_scalar(self, text, strlen(text), true, &scalar, err));
    self->value = scalar;
    return OA_OK;
}

/* The length of the path's first key. One that the map has may hold dots. */
static size_t key_length(oa__item *map, const char *path) {
    for (size_t length = strlen(path); length > 0; length--)
        if ((!path[length] || path[length] == '.') &&
            oa__value_index_of(oa__value_of(map), path, length) != OA__NOT_FOUND)
            return length;
    return strcspn(path, ".");
}

/* What one entry is called, if this key holds things under names of the user's. */
static const char *kind_of_entries(oa__item *key) {
    static const char *const kinds[][2] = {{"models", "model"}, {"tools", "tool"},
                                           {"graphs", "graph"}, {"checks", "check"},
                                           {"nodes", "node"},   {"state", "field"}};
    for (size_t i = 0; key && i < OA__COUNT(kinds); i++)
        if (oa__value_is(key->text, kinds[i][0]))
            return kinds[i][1];
    return NULL;
}

static oa_status set_in(const override *self, oa__yaml_entry parent, const char *path,
                        oa__item **out, oa_error **err);

/* `rest` is what follows the entry's key in the path. */
static oa_status set_entry(const override *self, oa__yaml_entry *entry, const char *rest,
                           oa_error **err) {
    if (*rest)
        return set_in(self, *entry, rest + 1, &entry->node, err);
    entry->node = self->value;
    return OA_OK;
}

static oa_status set_in_list(const override *self, oa__item *list, oa__item *key, const char *rest,
                             oa__item **out, oa_error **err) {
    int64_t index = 0;
    if (!oa__text_parse_int(oa__text_of(key), oa_value_count(key->text), &index) || index < 0 ||
        (size_t)index >= list->count)
        return oa__refuse(self->loader, key, err,
                          "\"%.80s\" is no place in this list of %zu, which counts from 0",
                          oa__text_of(key), list->count);
    oa__yaml_node *copy = NULL;
    OA_TRY(
        oa__yaml_new_node(self->loader->tree, list->source, NULL, oa_value_new_list(), &copy, err));
    copy->place = list->place;
    for (size_t i = 0; i < list->count; i++) {
        oa__yaml_entry entry = list->entries[i];
        if (i == (size_t)index)
            OA_TRY(set_entry(self, &entry, rest, err));
        OA_TRY(oa__yaml_put(copy, entry, err));
    }
    *out = copy;
    return OA_OK;
}

/* Gives a copy of `parent.node`, which may be NULL, with the value at `path`. */
static oa_status set_in(const override *self, oa__yaml_entry parent, const char *path,
                        oa__item **out, oa_error **err) {
    oa__loader *loader = self->loader;
    oa__item *map = parent.node;
    size_t length = key_length(map, path);
    oa__yaml_node *key = NULL;
    OA_TRY(make_scalar(self, path, length, false, &key, err));
    if (length == 0)
        return oa__refuse(loader, key, err, "the path has an empty key");
    if (oa__is(map, OA_KIND_LIST))
        return set_in_list(self, map, key, path + length, out, err);
    bool is_absent = oa__is(map, OA_KIND_NULL);
    if (!is_absent && !oa__is(map, OA_KIND_MAP))
        return oa__refuse(loader, key, err,
                          "what stands before \"%.80s\" is a single value, not a map",
                          oa__text_of(key));
    /* A slip in a name would add a model that no node uses, and change nothing. */
    if (path[length] && kind_of_entries(parent.key))
        OA_TRY(oa__look_up(loader, key, kind_of_entries(parent.key), oa__value_of(map), NULL, err));
    oa__item *written = oa__yaml_key(map, oa__text_of(key));
    oa__yaml_entry entry = {written ? written : key, oa__yaml_get(map, oa__text_of(key))};
    OA_TRY(set_entry(self, &entry, path + length, err));
    oa__yaml_node *copy = NULL;
    OA_TRY(is_absent
               ? oa__yaml_new_node(loader->tree, self->source, NULL, oa_value_new_map(), &copy, err)
               : oa__yaml_copy(loader->tree, map, &copy, err));
    *out = copy;
    return oa__locate_error(loader, key, oa__yaml_put(copy, entry, err), err);
}

static oa_status apply(oa__loader *loader, const char *text, oa_error **err) {
    size_t length = strcspn(text, "=");
    if (!text[length] || length == 0 || length > OA__OVERRIDE_MAX_PATH_BYTES)
        return oa_fail(err, OA_ERR_INVALID,
                       "an override is KEY.PATH=VALUE, such as models.main.config.temperature=0");
    OA__AUTO(char) path = oa__strndup(text, length);
    OA_TRY(oa__made(path, err));
    oa__document *document = NULL;
    OA_TRY(oa__add_document(loader, oa__format("the override of %s", path), &document, err));
    override self = {loader, &document->source};
    OA_TRY(read_value(&self, document, text + length + 1, err));
    return set_in(&self, (oa__yaml_entry){NULL, loader->root}, path, &loader->root, err);
}

oa_status oa__apply_overrides(oa__loader *loader, bool of_include, oa_error **err) {
    const oa_value *overrides = loader->options.overrides;
    if (overrides && oa_value_kind(overrides) != OA_KIND_LIST)
        return oa_fail(err, OA_ERR_INVALID, "the overrides must be a list of strings");
    for (size_t i = 0; i < oa_value_count(overrides); i++) {
        const char *text = oa_value_string(oa_value_at(overrides, i));
        if (!text)
            return oa_fail(err, OA_ERR_INVALID, "the overrides must be a list of strings");
        size_t length = strcspn(text, ".=");
        if (of_include == (length == strlen("include") && !strncmp(text, "include", length)))
            OA_TRY(apply(loader, text, err));
    }
    return OA_OK;
}

static bool is_local_key(const char *key, size_t length) {
    static const char *const keys[] = {"command", "api_key_command", "env", "headers"};
    for (size_t i = 0; i < OA__COUNT(keys); i++)
        if (strlen(keys[i]) == length && !strncmp(keys[i], key, length))
            return true;
    return false;
}

/* `key` is the one that the value stands under, or NULL in a list. */
static bool must_stay_local(const char *key, size_t length, const oa_value *value) {
    if (key && is_local_key(key, length))
        return true;
    bool is_url = key && length >= 3 && !strncmp(key + length - 3, "url", 3);
    if (oa_value_string(value))
        return is_url && strpbrk(oa_value_string(value), "@?");
    for (size_t i = 0; i < oa_value_count(value); i++) {
        const oa_value *inner = oa_value_key_at(value, i);
        if (must_stay_local(oa_value_string(inner), oa_value_count(inner), oa_value_at(value, i)))
            return true;
    }
    return false;
}

static oa_status check_shared(const char *text, oa_error **err) {
    const char *end = text + strcspn(text, "=");
    const char *written = *end ? end + 1 : end;
    OA_AUTO(oa_value) value = NULL;
    if (is_yaml(written))
        OA_TRY(oa_value_parse_yaml(written, OA_TERMINATED, &value, err));
    else
        OA_TRY(oa__made(value = oa_value_new_string(written), err));
    for (const char *key = text; key < end; key += strcspn(key, ".=") + 1)
        if (must_stay_local(key, strcspn(key, ".="), value))
            return oa_fail(
                err, OA_ERR_INVALID,
                "the override of %.*s cannot go to workers, since it could hold a "
                "credential or a command; put it in their file, with ${VAR} for a secret",
                (int)(end - text), text);
    return OA_OK;
}

oa_status oa__check_shared_overrides(const oa_value *overrides, oa_error **err) {
    for (size_t i = 0; i < oa_value_count(overrides); i++)
        if (oa_value_string(oa_value_at(overrides, i)))
            OA_TRY(check_shared(oa_value_string(oa_value_at(overrides, i)), err));
    return OA_OK;
}
