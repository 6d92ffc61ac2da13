/* Checks, repairs, walks and cuts UTF-8, for every part that takes or shows text. utf8proc decodes
 * and encodes. Only oa__utf8_valid_length() and oa__utf8_repair() may be given arbitrary bytes. */
#include "base/text.h"

#include <string.h>
#include <utf8proc.h>

#define REPLACEMENT_CHARACTER 0xFFFD
#define MAX_CHARACTER_BYTES 4

static bool is_continuation(char byte) {
    return ((unsigned char)byte & 0xC0) == 0x80;
}

/* The length of the character at the start, or 0 if there is no valid one. */
static size_t character_length(const char *bytes, size_t length) {
    utf8proc_ssize_t found = utf8proc_iterate((const utf8proc_uint8_t *)bytes,
                                              (utf8proc_ssize_t)length, &(utf8proc_int32_t){0});
    return found < 0 ? 0 : (size_t)found;
}

/* How many invalid bytes one U+FFFD stands for: as many as could have begun a character. */
static size_t invalid_length(const char *bytes, size_t length) {
    char completed[MAX_CHARACTER_BYTES] = {bytes[0], '\x80', '\x80', '\x80'};
    size_t count = 1;
    for (; count < length && count < sizeof completed; count++) {
        completed[count] = bytes[count];
        if (!character_length(completed, sizeof completed))
            break;
    }
    return count;
}

static inline bool are_ascii(const char *bytes, size_t words) {
    uint64_t all = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < words; i++) {
        uint64_t word = 0;
        memcpy(&word, bytes + i * sizeof word, sizeof word);
        all |= word;
    }
    return (all & UINT64_C(0x8080808080808080)) == 0;
}

/* How many bytes from the start are ASCII. */
static inline size_t ascii_length(const char *bytes, size_t length) {
    size_t at = 0;
    while (length - at >= 64 && are_ascii(bytes + at, 8))
        at += 64;
    while (length - at >= 8 && are_ascii(bytes + at, 1))
        at += 8;
    if (length - at < 8 && length >= 8 && are_ascii(bytes + length - 8, 1))
        return length;
    while (at < length && (unsigned char)bytes[at] < 0x80)
        at++;
    return at;
}

size_t oa__utf8_valid_length(const char *bytes, size_t length) {
    size_t at = ascii_length(bytes, length);
    for (size_t width; at < length && (width = character_length(bytes + at, length - at));) {
        at += width;
        if (at < length && (unsigned char)bytes[at] < 0x80)
            at += ascii_length(bytes + at, length - at);
    }
    return at;
}

void oa__utf8_repair(oa__buffer *out, const char *bytes, size_t length) {
    for (size_t at = 0; at < length;) {
        size_t valid = oa__utf8_valid_length(bytes + at, length - at);
        oa__buffer_append(out, bytes + at, valid);
        at += valid;
        if (at < length) {
            at += invalid_length(bytes + at, length - at);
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
    utf8proc_int32_t code_point = 0;
    *offset += (size_t)utf8proc_iterate((const utf8proc_uint8_t *)text + *offset,
                                        MAX_CHARACTER_BYTES, &code_point);
    return (uint32_t)code_point;
}

size_t oa__utf8_count(const char *text, size_t length) {
    size_t count = 0;
    for (size_t i = 0; i < length; i++)
        count += !is_continuation(text[i]);
    return count;
}

void oa__utf8_append(oa__buffer *out, uint32_t code_point) {
    utf8proc_int32_t character = (utf8proc_int32_t)code_point;
    if (!utf8proc_codepoint_valid(character))
        character = REPLACEMENT_CHARACTER;
    utf8proc_uint8_t bytes[MAX_CHARACTER_BYTES];
    oa__buffer_append(out, bytes, (size_t)utf8proc_encode_char(character, bytes));
}

void oa__text_flatten(char *text, size_t length) {
    for (size_t at = 0; at < length;) {
        size_t start = at;
        uint32_t code_point = oa__utf8_next(text, &at);
        if (code_point < 0x20 || (code_point >= 0x7F && code_point < 0xA0))
            memset(text + start, ' ', at - start);
    }
}
