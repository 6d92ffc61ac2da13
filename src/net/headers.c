/* Checks and builds the headers of a request, and reads those of a response. The rest of src/net
 * and its callers use it. It assumes that any header may hold a credential, so no error quotes a
 * value. */
#include "base/clock.h"
#include "net/transfer.h"

#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define TOKEN DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&'*+-.^_`|~"

static oa_status check_name(const char *name, size_t length, oa_error **err) {
    if (length == 0 || strspn(name, TOKEN) != length)
        return oa_fail(err, OA_ERR_INVALID,
                       "a header's name is empty, or holds a space, a colon or the like");
    return OA_OK;
}

static oa_status check_value(const char *name, const char *value, size_t length, oa_error **err) {
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)value[i];
        if ((byte < ' ' && byte != '\t') || byte == 0x7f)
            return oa_fail(err, OA_ERR_INVALID, "the value of header %s holds a %s at byte %zu",
                           name, byte == '\n' || byte == '\r' ? "line break" : "control character",
                           i + 1);
    }
    return OA_OK;
}

oa_status oa__http_check_header(const char *name, const char *value, oa_error **err) {
    OA_TRY(check_name(name, strlen(name), err));
    return value ? check_value(name, value, strlen(value), err) : OA_OK;
}

oa_status oa__http_check_headers(const oa_value *headers, oa_error **err) {
    if (oa_value_kind(headers) != OA_KIND_MAP && oa_value_kind(headers) != OA_KIND_NULL)
        return oa_fail(err, OA_ERR_INVALID, "headers must be a map of strings");
    for (size_t i = 0; i < oa_value_count(headers); i++) {
        const oa_value *key = oa_value_key_at(headers, i);
        const oa_value *value = oa_value_at(headers, i);
        const char *name = oa_value_string(key);
        OA_TRY(check_name(name, oa_value_count(key), err));
        if (oa_value_kind(value) != OA_KIND_STRING)
            return oa_fail(err, OA_ERR_INVALID, "the value of header %s must be a string", name);
        OA_TRY(check_value(name, oa_value_string(value), oa_value_count(value), err));
    }
    return OA_OK;
}

/* The list is made here, not by libcurl, so that the credentials in it are wiped. */
static oa_status add_line(struct curl_slist ***tail, char *line, oa_error **err) {
    struct curl_slist *item = line ? OA__NEW(struct curl_slist) : NULL;
    if (!item) {
        oa__free_secret(line);
        return oa__nomem(err);
    }
    item->data = line;
    **tail = item;
    *tail = &item->next;
    return OA_OK;
}

/* To libcurl, "Name:" removes a header and "Name;" sends an empty one. */
static char *header_line(const char *name, const char *value) {
    bool is_blank = !value[strspn(value, " \t")];
    char *line = oa__alloc(strlen(name) + sizeof ": " + strlen(value));
    if (line)
        stpcpy(stpcpy(stpcpy(line, name), is_blank ? ";" : ": "), is_blank ? "" : value);
    return line;
}

static bool is_replaced(const oa_value *extra, const char *name) {
    for (size_t i = 0; i < oa_value_count(extra); i++)
        if (strcasecmp(oa_value_string(oa_value_key_at(extra, i)), name) == 0)
            return true;
    return false;
}

oa_status oa__headers_build(const oa__http_request *request, struct curl_slist **out,
                            oa_error **err) {
    const oa_value *extra = request->extra_headers;
    OA_TRY(oa__http_check_headers(extra, err));
    for (size_t i = 0; i < request->header_count; i++) {
        const oa__http_header *header = &request->headers[i];
        if (!header->value || is_replaced(extra, header->name))
            continue;
        OA_TRY(oa__http_check_header(header->name, header->value, err));
        OA_TRY(add_line(&out, header_line(header->name, header->value), err));
    }
    for (size_t i = 0; i < oa_value_count(extra); i++) {
        const char *name = oa_value_string(oa_value_key_at(extra, i));
        OA_TRY(add_line(&out, header_line(name, oa_value_string(oa_value_at(extra, i))), err));
    }
    /* Without this, a large body waits a second for servers that never say "100 Continue". */
    return add_line(&out, oa__strdup("Expect:"), err);
}

void oa__headers_free(struct curl_slist *list) {
    for (struct curl_slist *next; list; list = next) {
        next = list->next;
        oa__free_secret(list->data);
        oa__free(list);
    }
}

void oa__headers_add_line(oa__buffer *headers, const char *line, size_t length) {
    const char *colon = memchr(line, ':', length);
    const char *end = line + length;
    if (!colon || memchr(line, '\0', length))
        return;
    const char *value = colon + 1;
    while (value < end && strchr(" \t", *value))
        value++;
    while (end > value && strchr(" \t\r\n", end[-1]))
        end--;
    oa__buffer_append(headers, line, (size_t)(colon - line));
    oa__buffer_append_byte(headers, '\0');
    oa__buffer_append(headers, value, (size_t)(end - value));
    oa__buffer_append_byte(headers, '\0');
}

const char *oa__http_header_get(const oa__http_response *response, const char *name) {
    const char *entry = oa__buffer_text(&response->headers);
    for (const char *end = entry + response->headers.length; entry < end;) {
        const char *value = entry + strlen(entry) + 1;
        if (strcasecmp(entry, name) == 0)
            return value;
        entry = value + strlen(value) + 1;
    }
    return NULL;
}

bool oa__http_has_type(const oa__http_response *response, const char *media_type) {
    const char *type = oa__http_header_get(response, "Content-Type");
    size_t length = strlen(media_type);
    return type && strcspn(type, "; \t") == length && strncasecmp(type, media_type, length) == 0;
}

/* Some model servers send a fraction, which the standard does not allow. */
static bool parse_seconds(const char *text, uint64_t *ms) {
    enum {
        MAX_DIGITS = 9
    };
    size_t whole = strspn(text, DIGITS);
    const char *fraction = text + whole + (text[whole] == '.');
    if (whole == 0 || fraction[strspn(fraction, DIGITS)] != '\0')
        return false;
    *ms = (whole > MAX_DIGITS ? UINT32_MAX : strtoull(text, NULL, 10)) * UINT64_C(1000);
    for (uint64_t unit = 100; *fraction && unit > 0; unit /= 10)
        *ms += (uint64_t)(*fraction++ - '0') * unit;
    return true;
}

bool oa__http_retry_after_ms(const oa__http_response *response, uint64_t *out) {
    const char *text = oa__http_header_get(response, "Retry-After");
    if (!text)
        return false;
    if (parse_seconds(text, out))
        return true;
    time_t date = curl_getdate(text, NULL);
    if (date < 0)
        return false;
    uint64_t then_ms = (uint64_t)date * 1000;
    uint64_t now_ms = oa__wall_clock_ns() / OA__NS_PER_MS;
    *out = then_ms > now_ms ? then_ms - now_ms : 0;
    return true;
}
