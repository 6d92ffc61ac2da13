/* Checks, joins and shortens URLs for everything that makes HTTP calls. It assumes that a URL may
 * hold credentials, so it never quotes one whole. */
#include "net/transfer.h"

#include <string.h>

static bool append_part(oa__buffer *out, CURLU *url, const char *before, CURLUPart part) {
    char *text = NULL;
    if (curl_url_get(url, part, &text, CURLU_NO_DEFAULT_PORT) != CURLUE_OK)
        return false;
    oa__buffer_format(out, "%s%s", before, text);
    curl_free(text);
    return true;
}

static bool has_scheme(CURLU *url, const char *expected) {
    char *scheme = NULL;
    bool same = curl_url_get(url, CURLUPART_SCHEME, &scheme, 0) == CURLUE_OK &&
                strcmp(scheme, expected) == 0;
    curl_free(scheme);
    return same;
}

bool oa__url_is_secure(CURLU *url) {
    return has_scheme(url, "https");
}

oa_status oa__url_parse(const char *text, CURLU **out, oa_error **err) {
    *out = NULL;
    if (!text || (strncasecmp(text, "http://", 7) != 0 && strncasecmp(text, "https://", 8) != 0))
        return oa_fail(err, OA_ERR_INVALID, "the URL must start with http:// or https://");
    OA_AUTO(CURLU) url = curl_url();
    OA_TRY(oa__made(url, err));
    CURLUcode code = curl_url_set(url, CURLUPART_URL, text, CURLU_PATH_AS_IS);
    if (code != CURLUE_OK)
        return oa_fail(err, OA_ERR_INVALID, "the URL is malformed: %s",
                       strchr(text, ' ') ? "it holds a space" : curl_url_strerror(code));
    *out = OA_MOVE(url);
    return OA_OK;
}

oa_status oa__http_check_url(const char *url, oa_error **err) {
    OA_AUTO(CURLU) parsed = NULL;
    return oa__url_parse(url, &parsed, err);
}

void oa__url_append_origin(oa__buffer *out, CURLU *url) {
    append_part(out, url, "", CURLUPART_SCHEME);
    append_part(out, url, "://", CURLUPART_HOST);
    append_part(out, url, ":", CURLUPART_PORT);
}

static void describe(oa__buffer *out, const char *url, bool with_path) {
    OA_AUTO(CURLU) parsed = NULL;
    if (oa__url_parse(url, &parsed, NULL) != OA_OK) {
        oa__buffer_append_string(out, "a malformed URL");
        return;
    }
    oa__url_append_origin(out, parsed);
    if (with_path)
        append_part(out, parsed, "", CURLUPART_PATH);
}

void oa__url_origin(oa__buffer *out, const char *url) {
    describe(out, url, false);
}

void oa__url_describe(oa__buffer *out, const char *url) {
    describe(out, url, true);
}

CURLU *oa__url_follow(CURLU *from, const char *location) {
    OA_AUTO(CURLU) to = curl_url_dup(from);
    if (!to || curl_url_set(to, CURLUPART_URL, location, 0) != CURLUE_OK)
        return NULL;
    OA__BUFFER(here);
    OA__BUFFER(there);
    append_part(&here, from, "", CURLUPART_HOST);
    append_part(&there, to, "", CURLUPART_HOST);
    bool custom_port = append_part(&here, from, ":", CURLUPART_PORT);
    append_part(&there, to, ":", CURLUPART_PORT);
    if (here.failed || there.failed ||
        strcasecmp(oa__buffer_text(&here), oa__buffer_text(&there)) != 0)
        return NULL;
    bool same_scheme = has_scheme(to, oa__url_is_secure(from) ? "https" : "http");
    return same_scheme || (oa__url_is_secure(to) && !custom_port) ? OA_MOVE(to) : NULL;
}

void oa__url_join(oa__buffer *out, const char *base, const char *path) {
    size_t end = strcspn(base, "?#");
    const char *query = base + end;
    while (end > 0 && base[end - 1] == '/')
        end--;
    oa__buffer_append(out, base, end);
    oa__buffer_append_byte(out, '/');
    oa__buffer_append_string(out, path + strspn(path, "/"));
    if (*query == '?') {
        oa__buffer_append_byte(out, strchr(path, '?') ? '&' : '?');
        oa__buffer_append(out, query + 1, strcspn(query + 1, "#"));
    }
}

/* To libcurl, a length of 0 stands for the whole string. */
static void append_escaped(oa__buffer *out, const char *text, size_t length) {
    char *escaped = curl_easy_escape(NULL, length ? text : "", (int)length);
    if (escaped)
        oa__buffer_append_string(out, escaped);
    else
        out->failed = true;
    curl_free(escaped);
}

void oa__url_escape(oa__buffer *out, const char *text) {
    append_escaped(out, text, strlen(text));
}

void oa__url_escape_segment(oa__buffer *out, const char *text) {
    while (*text) {
        size_t escaped = strcspn(text, ":@");
        size_t kept = strspn(text + escaped, ":@");
        append_escaped(out, text, escaped);
        oa__buffer_append(out, text + escaped, kept);
        text += escaped + kept;
    }
}
