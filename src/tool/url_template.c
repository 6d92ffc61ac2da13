/* Checks and fills in the URL of an HTTP tool, for http.c. It assumes that a model chose the
 * values, and that the server may decode a path before it resolves the dots in it. */
#include "tool/url_template.h"

#include "base/format/json.h"
#include "base/memory.h"
#include "base/value/builders.h"
#include "net/http.h"

#include <ctype.h>
#include <string.h>

/* The length of a separator of segments at `at`, as any server may see one. 0 if there is none. */
static size_t separator_length(const char *at) {
    static const char *const separators[] = {"/", "\\", ";", "%2F", "%5C", "%3B"};
    for (size_t i = 0; i < OA__COUNT(separators); i++)
        if (strncasecmp(at, separators[i], strlen(separators[i])) == 0)
            return strlen(separators[i]);
    return 0;
}

/* Whether a segment of the path is `.` or `..`. */
static bool has_dot_segment(const char *url) {
    const char *end = url + strcspn(url, "?#");
    for (const char *at = url; at < end; at++) {
        const char *segment = at + separator_length(at);
        size_t dots = segment > at ? strspn(segment, ".") : 0;
        if (dots > 0 && dots <= 2 && (segment + dots == end || separator_length(segment + dots)))
            return true;
    }
    return false;
}

oa_status oa__url_template_check(const char *url, oa_error **err) {
    size_t fixed = strcspn(url, "{");
    OA__AUTO(char) start = oa__strndup(url, fixed);
    OA_TRY(oa__made(start, err));
    const char *authority = strstr(start, "://");
    for (const char *brace = strchr(url, '{'); brace; brace = strchr(brace + 1, '{')) {
        if (isalpha((unsigned char)brace[1]) && (brace == url || brace[-1] != '{'))
            return oa_fail(err, OA_ERR_INVALID,
                           "a value in the URL takes double braces: {{ name }}");
    }
    if (url[fixed] && (!authority || !strpbrk(authority + strlen("://"), "/?")))
        return oa_fail(err, OA_ERR_INVALID,
                       "a value cannot choose the scheme, host or port; write those out, and a / "
                       "after them");
    if (has_dot_segment(url))
        return oa_fail(err, OA_ERR_INVALID, "the path cannot have a segment \".\" or \"..\"");
    return oa__http_check_url(start, err);
}

static oa_status append_encoded(oa__buffer *out, const oa_value *value, oa_error **err) {
    OA_AUTO(oa_value) text = oa_value_string(value) ? oa_value_ref(value) : oa__json_text(value, 0);
    OA_TRY(oa__made(text, err));
    if (strlen(oa_value_string(text)) != oa_value_count(text))
        return oa_fail(err, OA_ERR_INVALID, "a value in a URL cannot hold NUL");
    oa__url_escape(out, oa_value_string(text));
    return OA_OK;
}

/* An empty segment would name the whole collection in place of one member. */
static oa_status encode(const oa__buffer *before, const oa_value *value, oa_value **out,
                        oa_error **err) {
    bool is_empty = oa_value_string(value) && oa_value_count(value) == 0;
    if (!oa__present(value) || (is_empty && !strchr(oa__buffer_text(before), '?')))
        return oa_fail(err, OA_ERR_INVALID, "a value in the URL is empty");
    OA__BUFFER(encoded);
    OA_TRY(append_encoded(&encoded, value, err));
    return oa__buffer_to_value(&encoded, out, err);
}

static oa_status append_pair(oa__buffer *url, const oa_value *key, const oa_value *value,
                             oa_error **err) {
    if (!oa__present(value))
        return OA_OK;
    oa__buffer_append_byte(url, strchr(oa__buffer_text(url), '?') ? '&' : '?');
    OA_TRY(append_encoded(url, key, err));
    oa__buffer_append_byte(url, '=');
    return append_encoded(url, value, err);
}

oa_status oa__url_template_render(const oa__value_template *url, const oa__template_names *names,
                                  const oa_value *query, oa__buffer *out, oa_error **err) {
    OA_AUTO(oa_value) filled = NULL;
    OA_TRY(oa__value_template_render(url, names, encode, &filled, err));
    const char *text = oa_value_string(filled);
    if (has_dot_segment(text))
        return oa_fail(err, OA_ERR_INVALID, "a value in the URL's path cannot be \".\" or \"..\"");
    oa__buffer_append(out, text, strcspn(text, "#"));
    for (size_t i = 0; i < oa_value_count(query); i++) {
        const oa_value *value = oa_value_at(query, i);
        bool repeats = oa_value_kind(value) == OA_KIND_LIST;
        for (size_t k = 0; k < (repeats ? oa_value_count(value) : 1); k++)
            OA_TRY(append_pair(out, oa_value_key_at(query, i),
                               repeats ? oa_value_at(value, k) : value, err));
    }
    return oa__buffer_check(out, err);
}
