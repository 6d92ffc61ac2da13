/* Replaces `${VAR}` and `${VAR:-default}` from the environment, and resolves paths against the
 * file's folder. The loader's files call it while the file loads, so it never sees a run's data. */
#include "pipeline/loader.h"

#include "graph/calls/replaying.h"

#include <stdlib.h>
#include <string.h>

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

enum {
    MAX_NESTED_DEFAULTS = 16
};

typedef struct expansion {
    bool in_template;
    oa_value **values; /* a list that gets each variable's value, or NULL */
    bool may_be_unset;
} expansion;

/* The `}` that closes the reference whose content begins at `at`, or NULL. */
static const char *closing_brace(const char *at, const char *end) {
    for (size_t open = 1; at < end; at++) {
        open += *at == '{';
        if (*at == '}' && --open == 0)
            return at;
    }
    return NULL;
}

static oa_status expand_text(const expansion *how, oa__buffer *out, const char *at, const char *end,
                             size_t depth, oa_error **err);

static oa_status append_value(const expansion *how, oa__buffer *out, const char *value,
                              oa_error **err) {
    for (const char *at = value; *at; at++) {
        if (*at == '{' && how->in_template)
            oa__buffer_append_string(out, "{{ '{' }}");
        else
            oa__buffer_append_byte(out, *at);
    }
    return how->values ? oa_value_append_take(how->values, OA_TEMP(oa_value_new_string(value)), err)
                       : OA_OK;
}

/* `at` to `end` is what stands between the braces. A variable's own value is never expanded. */
static oa_status expand_reference(const expansion *how, oa__buffer *out, const char *at,
                                  const char *end, size_t depth, oa_error **err) {
    size_t length = strspn(at, NAME_CHARACTERS);
    bool has_default = !strncmp(at + length, ":-", 2);
    if (!end || length == 0 || (at + length != end && !has_default))
        return oa_fail(err, OA_ERR_INVALID,
                       "write ${VAR} or ${VAR:-default}, or $${ for a plain ${");
    if (depth > MAX_NESTED_DEFAULTS)
        return oa_fail(err, OA_ERR_LIMIT, "defaults are nested more than %d deep",
                       MAX_NESTED_DEFAULTS);
    OA__AUTO(char) name = oa__strndup(at, length);
    OA_TRY(oa__made(name, err));
    const char *value = getenv(name);
    if (has_default && (!value || !*value))
        return expand_text(how, out, at + length + 2, end, depth + 1, err);
    if (!value && how->may_be_unset) /* a digit can stand anywhere in a URL but at its start */
        value = out->length ? "1" : "http://" OA__NO_HOST;
    if (!value)
        return oa_fail(err, OA_ERR_INVALID,
                       "the variable %s is not set; set it, or write ${%s:-default}", name, name);
    return append_value(how, out, value, err);
}

static oa_status expand_text(const expansion *how, oa__buffer *out, const char *at, const char *end,
                             size_t depth, oa_error **err) {
    while (at < end) {
        if (!strncmp(at, "$${", 3)) {
            oa__buffer_append_string(out, "${");
            at += 3;
        } else if (!strncmp(at, "${", 2)) {
            const char *close = closing_brace(at + 2, end);
            OA_TRY(expand_reference(how, out, at + 2, close, depth, err));
            at = close + 1;
        } else {
            oa__buffer_append_byte(out, *at++);
        }
    }
    return OA_OK;
}

static oa_status expand(const expansion *how, const oa__loader *loader, oa__item *item,
                        oa_value **out, oa_error **err) {
    *out = NULL;
    const char *text = oa_value_string(item->value);
    if (text && strstr(text, "${")) {
        OA__BUFFER(expanded);
        const char *end = text + oa_value_count(item->value);
        OA_TRY(oa__locate_error(loader, item, expand_text(how, &expanded, text, end, 0, err), err));
        return oa__buffer_to_value(&expanded, out, err);
    }
    OA_AUTO(oa_value) whole = oa_value_ref(item->value);
    for (size_t i = 0; i < item->count; i++) {
        OA_AUTO(oa_value) inner = NULL;
        OA_TRY(expand(how, loader, item->entries[i].node, &inner, err));
        if (inner != item->entries[i].node->value)
            OA_TRY(oa_value_set_at(&whole, i, inner, err));
    }
    *out = OA_MOVE(whole);
    return OA_OK;
}

oa_status oa__expand(const oa__loader *loader, oa__item *item, oa_value **out, oa_error **err) {
    return expand(&(expansion){0}, loader, item, out, err);
}

oa_status oa__expand_in_templates(const oa__loader *loader, oa__item *item, oa_value **out,
                                  oa_value **values, oa_error **err) {
    expansion how = {true, values, values && oa__recording_replays(loader->options.recording)};
    return expand(&how, loader, item, out, err);
}

char *oa__resolve_path(oa__item *item, const char *path) {
    return *path == '/' ? oa__strdup(path) : oa__format("%s/%s", item->source->directory, path);
}
