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
    static const char *const kinds[][2] = {
        {"models", "model"}, {"tools", "tool"},  {"graphs", "graph"}, {"checks", "check"},
        {"nodes", "node"},   {"state", "field"}, {"indexes", "index"}};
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

/* What workers take from the store, which others may be able to write. */

/* A config's other keys go to the vendor, and some make it call out or keep what it is sent. */
static bool is_plain_setting(const char *key) {
    static const char *const names[] = {
        "temperature=",       "max_tokens=",       "top_p=",           "top_k=", "seed=",
        "frequency_penalty=", "presence_penalty=", "reasoning_effort="};
    for (size_t i = 0; i < OA__COUNT(names); i++)
        if (!strncmp(key, names[i], strlen(names[i])))
            return true;
    return false;
}

/* Whether the path, which ends at `=`, has the pattern's keys. A `*` stands for any one key, and a
 * last `#` for a plain setting. */
static bool has_keys(const char *path, const char *pattern) {
    for (; *pattern; pattern++) {
        if (*pattern == '#')
            return is_plain_setting(path);
        if (*pattern == '*')
            path += strcspn(path, ".=");
        else if (*path++ != *pattern)
            return false;
    }
    return *path == '=';
}

/* None of these names a server, a credential, a command, a file or a setting of telemetry. */
static bool is_shared_path(const char *path) {
    static const char *const patterns[] = {"models.*.model",      "models.*.config.#",
                                           "nodes.*.llm.model",   "nodes.*.llm.system",
                                           "nodes.*.llm.user",    "nodes.*.llm.config.#",
                                           "nodes.*.agent.model", "nodes.*.agent.system",
                                           "nodes.*.agent.user",  "nodes.*.agent.config.#"};
    while (!strncmp(path, "graphs.", strlen("graphs."))) {
        path += strlen("graphs.");
        path += strcspn(path, ".=");
        path += *path == '.';
    }
    for (size_t i = 0; i < OA__COUNT(patterns); i++)
        if (has_keys(path, patterns[i]))
            return true;
    return false;
}

static bool holds(const oa_value *value, const char *part) {
    return oa_value_string(value) &&
           memmem(oa_value_string(value), oa_value_count(value), part, strlen(part));
}

/* Why the override may not go to workers, or NULL. */
static const char *objection_to(const char *text, const oa_value *value) {
    if (!is_shared_path(text))
        return "they take only a model's name, a setting such as temperature, or a prompt's text";
    if (oa_value_kind(value) == OA_KIND_LIST || oa_value_kind(value) == OA_KIND_MAP)
        return "they take only a single value, not a list or a map";
    if (holds(value, "${") && !strncmp(text, "models.", strlen("models.")))
        return "it would read their environment";
    if (holds(value, "{%") && holds(value, "include"))
        return "it could include one of their files";
    return NULL;
}

static oa_status check_shared(const char *text, oa_error **err) {
    size_t length = strcspn(text, "=");
    const char *written = text + length + (text[length] != '\0');
    OA_AUTO(oa_value) value = NULL;
    if (is_yaml(written))
        OA_TRY(oa_value_parse_yaml(written, OA_TERMINATED, &value, err));
    else
        OA_TRY(oa__made(value = oa_value_new_string(written), err));
    const char *objection = objection_to(text, value);
    if (!objection)
        return OA_OK;
    return oa_fail(err, OA_ERR_INVALID,
                   "the override of %.*s cannot go to workers, since %s; put it in their file",
                   (int)length, text, objection);
}

oa_status oa__check_shared_overrides(const oa_value *overrides, oa_error **err) {
    for (size_t i = 0; i < oa_value_count(overrides); i++)
        if (oa_value_string(oa_value_at(overrides, i)))
            OA_TRY(check_shared(oa_value_string(oa_value_at(overrides, i)), err));
    return OA_OK;
}
