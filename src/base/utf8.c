#include "base/text.h"

#include <string.h>

#define REPLACEMENT_CHARACTER 0xFFFD

static bool is_continuation(char byte) {
    return ((unsigned char)byte & 0xC0) == 0x80;
}

/* How many bytes at the start could begin a character, at least 1, and whether they complete it.
 * The second byte's range excludes overlong forms, surrogates and all above U+10FFFF. */
static size_t measure(const unsigned char *bytes, size_t length, bool *complete) {
    unsigned lead = bytes[0];
    *complete = lead < 0x80;
    if (lead < 0xC2 || lead > 0xF4)
        return 1;
    size_t needed = 2U + (lead >= 0xE0) + (lead >= 0xF0);
    unsigned low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    unsigned high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    size_t found = 1;
    while (found < needed && found < length && bytes[found] >= low && bytes[found] <= high) {
        found++;
        low = 0x80;
        high = 0xBF;
    }
    *complete = found == needed;
    return found;
}

static bool are_ascii(const char *bytes, size_t words) {
    uint64_t all = 0;
    for (size_t i = 0; i < words; i++) {
        uint64_t word = 0;
        memcpy(&word, bytes + i * sizeof word, sizeof word);
        all |= word;
    }
    return (all & UINT64_C(0x8080808080808080)) == 0;
}

size_t oa__utf8_valid_length(const char *bytes, size_t length) {
    size_t at = 0;
    while (length - at >= 64 && are_ascii(bytes + at, 8))
        at += 64;
    while (at < length) {
        if (length - at >= 8 && are_ascii(bytes + at, 1)) {
            at += 8;
            continue;
        }
        bool complete = false;
        size_t width = measure((const unsigned char *)bytes + at, length - at, &complete);
        if (!complete)
            break;
        at += width;
    }
    return at;
}

void oa__utf8_repair(oa__buffer *out, const char *bytes, size_t length) {
    for (size_t at = 0; at < length;) {
        size_t valid = oa__utf8_valid_length(bytes + at, length - at);
        oa__buffer_append(out, bytes + at, valid);
        at += valid;
        if (at < length) {
            bool complete = false;
            at += measure((const unsigned char *)bytes + at, length - at, &complete);
            oa__utf8_append(out, REPLACEMENT_CHARACTER);
        }
    }
}

size_t oa__utf8_floor(const char *text, size_t length, size_t limit) {
    if (limit >= length)
        return length;
    while (limit > 0 && is_continuation(text[limit]))
        limit--;
    return limit;
}

uint32_t oa__utf8_next(const char *text, size_t *offset) {
    uint32_t lead = (unsigned char)text[(*offset)++];
    if (lead < 0x80)
        return lead;
    unsigned following = 1U + (lead >= 0xE0) + (lead >= 0xF0);
    uint32_t code_point = lead & (0x3FU >> following);
    while (following--)
        code_point = (code_point << 6) | ((unsigned char)text[(*offset)++] & 0x3FU);
    return code_point;
}

size_t oa__utf8_count(const char *text, size_t length) {
    size_t count = 0;
    for (size_t i = 0; i < length; i++)
        count += !is_continuation(text[i]);
    return count;
}

void oa__utf8_append(oa__buffer *out, uint32_t code_point) {
    static const unsigned char leads[] = {0x00, 0xC0, 0xE0, 0xF0};
    if (code_point > 0x10FFFF || (code_point >= 0xD800 && code_point <= 0xDFFF))
        code_point = REPLACEMENT_CHARACTER;
    size_t following =
        (size_t)(code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    unsigned char bytes[4];
    for (size_t i = following; i > 0; i--, code_point >>= 6)
        bytes[i] = (unsigned char)(0x80 | (code_point & 0x3F));
    bytes[0] = (unsigned char)(leads[following] | code_point);
    oa__buffer_append(out, bytes, following + 1);
}

void oa__text_flatten(char *text, size_t length) {
    for (size_t at = 0; at < length;) {
        size_t start = at;
        uint32_t code_point = oa__utf8_next(text, &at);
        if (code_point < 0x20 || (code_point >= 0x7F && code_point < 0xA0))
            memset(text + start, ' ', at - start);
    }
}
