/* Replaces `${VAR}` and `${VAR:-default}` from the environment, and resolves paths against the
 * file's folder. The loader's files call it while the file loads, so it never sees a run's data. */
#include "pipeline/loader.h"

#include <stdlib.h>
#include <string.h>

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

enum {
    MAX_NESTED_DEFAULTS = 16
};

/* The `}` that closes the reference whose content begins at `at`, or NULL. */
static const char *closing_brace(const char *at, const char *end) {
    for (size_t open = 1; at < end; at++) {
        open += *at == '{';
        if (*at == '}' && --open == 0)
            return at;
    }
    return NULL;
}

static oa_status expand_text(oa__buffer *out, const char *at, const char *end, size_t depth,
                             oa_error **err);

/* `at` to `end` is what stands between the braces. A variable's own value is never expanded. */
static oa_status expand_reference(oa__buffer *out, const char *at, const char *end, size_t depth,
                                  oa_error **err) {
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
        return expand_text(out, at + length + 2, end, depth + 1, err);
    if (!value)
        return oa_fail(err, OA_ERR_INVALID,
                       "the variable %s is not set; set it, or write ${%s:-default}", name, name);
    oa__buffer_append_string(out, value);
    return OA_OK;
}

static oa_status expand_text(oa__buffer *out, const char *at, const char *end, size_t depth,
                             oa_error **err) {
    while (at < end) {
        if (!strncmp(at, "$${", 3)) {
            oa__buffer_append_string(out, "${");
            at += 3;
        } else if (!strncmp(at, "${", 2)) {
            const char *close = closing_brace(at + 2, end);
            OA_TRY(expand_reference(out, at + 2, close, depth, err));
            at = close + 1;
        } else {
            oa__buffer_append_byte(out, *at++);
        }
    }
    return OA_OK;
}

oa_status oa__expand(const oa__loader *loader, oa__item *item, oa_value **out, oa_error **err) {
    *out = NULL;
    const char *text = oa_value_string(item->value);
    if (text && strstr(text, "${")) {
        OA__BUFFER(expanded);
        const char *end = text + oa_value_count(item->value);
        OA_TRY(oa__locate_error(loader, item, expand_text(&expanded, text, end, 0, err), err));
        return oa__buffer_to_value(&expanded, out, err);
    }
    OA_AUTO(oa_value) whole = oa_value_ref(item->value);
    for (size_t i = 0; i < item->count; i++) {
        OA_AUTO(oa_value) inner = NULL;
        OA_TRY(oa__expand(loader, item->entries[i].node, &inner, err));
        if (inner != item->entries[i].node->value)
            OA_TRY(oa_value_set_at(&whole, i, inner, err));
    }
    *out = OA_MOVE(whole);
    return OA_OK;
}

char *oa__resolve_path(oa__item *item, const char *path) {
    return *path == '/' ? oa__strdup(path) : oa__format("%s/%s", item->source->directory, path);
}
