/* Resolves a URI reference against a base, for reference.c. The URIs are only names, and nothing is
 * fetched from one. */
#include "schema/uri.h"

#include "base/text.h"

#include <string.h>

/* With its colon; 0 if there is none. */
static size_t scheme_length(const char *uri) {
    size_t length = strcspn(uri, ":/?#");
    return uri[length] == ':' ? length + 1 : 0;
}

static size_t path_start(const char *uri) {
    size_t at = scheme_length(uri);
    return strncmp(uri + at, "//", 2) == 0 ? at + 2 + strcspn(uri + at + 2, "/?#") : at;
}

/* Cuts `out` back to just after its last slash, but not before `root`. */
static void drop_segment(oa__buffer *out, size_t root) {
    size_t length = out->length;
    while (length > root && out->bytes[length - 1] != '/')
        length--;
    oa__buffer_truncate(out, length);
}

/* Appends a path without its dot segments, then its query. */
static void append_path(oa__buffer *out, size_t root, const char *path) {
    while (!strchr("?#", *path)) {
        size_t length = strcspn(path, "/?#");
        size_t with_slash = length + (path[length] == '/');
        if (length == 2 && strncmp(path, "..", 2) == 0) {
            if (out->length > root + 1) {
                oa__buffer_truncate(out, out->length - 1);
                drop_segment(out, root);
            }
        } else if (length != 1 || *path != '.') {
            oa__buffer_append(out, path, with_slash);
        }
        path += with_slash;
    }
    oa__buffer_append(out, path, strcspn(path, "#"));
}

static void append_decoded(oa__buffer *out, const char *text) {
    for (; *text; text++) {
        uint8_t byte = (uint8_t)*text;
        if (byte == '%' && text[1] && text[2]) {
            char lower[] = {(char)(text[1] | 0x20), (char)(text[2] | 0x20), 0};
            uint8_t decoded = 0;
            if (oa__hex_decode(lower, 1, &decoded)) {
                byte = decoded;
                text += 2;
            }
        }
        oa__buffer_append_byte(out, (char)byte);
    }
}

size_t oa__uri_resolve(oa__buffer *out, const char *base, const char *reference) {
    size_t own = path_start(reference);
    size_t root = path_start(base);
    if (own) {
        oa__buffer_append(out, base, scheme_length(reference) ? 0 : scheme_length(base));
        oa__buffer_append(out, reference, own);
        root = out->length;
    } else if (*reference == '/') {
        oa__buffer_append(out, base, root);
    } else if (strchr("?#", *reference)) {
        oa__buffer_append(out, base, strcspn(base, *reference == '?' ? "?" : ""));
    } else {
        oa__buffer_append(out, base, strcspn(base, "?"));
        drop_segment(out, root);
        if (out->length == root && root > scheme_length(base))
            oa__buffer_append_byte(out, '/');
    }
    append_path(out, root, reference + own);
    size_t length = out->length;
    const char *fragment = strchr(reference, '#');
    if (fragment && fragment[1])
        append_decoded(out, fragment);
    return length;
}
