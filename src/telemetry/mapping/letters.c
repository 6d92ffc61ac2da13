/* Finds the next letter or digit of a text, and undoes the escapes of JSON, Python, C, Rust, URLs
 * and HTML on the way. mask.c calls it on an error and on what that may quote alike, so something
 * that only looks like an escape is misread in the same way in both. */
#include "telemetry/mapping/letters.h"

#include "base/text.h"

#include <string.h>
#include <utf8proc.h>

enum {
    LAST_CODE_POINT = 0x10ffff,
    HIGH_SURROGATE = 0xd800,
    LOW_SURROGATE = 0xdc00,
    SURROGATE_BITS = 10,
    FIRST_PAIRED = 0x10000,
    MAX_UTF8_BYTES = 4,
    MAX_DIGITS = 8,
    MAX_ENTITY_LETTERS = 6,
};

/* Each reader gives the byte after what it read, or NULL if the text is something else. */

static const char *read_number(const char *at, uint32_t base, size_t least, size_t most,
                               uint32_t *out) {
    static const char digits[] = "0123456789abcdef";
    size_t count = 0;
    for (*out = 0; count < most && at[count] >= '0'; count++) {
        const char *digit = memchr(digits, at[count] | ' ', base);
        if (!digit)
            break;
        *out = *out * base + (uint32_t)(digit - digits);
    }
    return count >= least ? at + count : NULL;
}

/* Each round of escaping doubles the backslashes, so any number of them count as one. */
static const char *past_backslashes(const char *at) {
    return at + strspn(at, "\\");
}

/* %e9, \xe9 or \351 */
static const char *read_byte(const char *at, uint32_t *out) {
    if (*at == '%')
        return read_number(at + 1, 16, 2, 2, out);
    if (*at != '\\')
        return NULL;
    at = past_backslashes(at);
    return *at == 'x' ? read_number(at + 1, 16, 2, 2, out) : read_number(at, 8, 3, 3, out);
}

/* Escaped bytes are UTF-8 if they can be, and otherwise a code point each. */
static const char *read_bytes(const char *at, uint32_t *out) {
    const char *first_end = read_byte(at, out);
    uint8_t bytes[MAX_UTF8_BYTES];
    uint32_t byte = 0;
    for (int count = 1; count <= MAX_UTF8_BYTES && (at = read_byte(at, &byte)); count++) {
        bytes[count - 1] = (uint8_t)byte;
        utf8proc_int32_t decoded = 0;
        if (utf8proc_iterate(bytes, count, &decoded) > 0) {
            *out = (uint32_t)decoded;
            return at;
        }
    }
    return first_end;
}

/* \u00e9, \U000000e9 or \u{e9} */
static const char *read_code_unit(const char *at, uint32_t *out) {
    if (*at != '\\')
        return NULL;
    at = past_backslashes(at);
    if (*at == 'U')
        return read_number(at + 1, 16, MAX_DIGITS, MAX_DIGITS, out);
    if (*at != 'u')
        return NULL;
    if (at[1] != '{')
        return read_number(at + 1, 16, 4, 4, out);
    at = read_number(at + 2, 16, 1, MAX_DIGITS, out);
    return at && *at == '}' ? at + 1 : NULL;
}

static const char *read_code_point(const char *at, uint32_t *out) {
    at = read_code_unit(at, out);
    if (!at || *out >> SURROGATE_BITS != HIGH_SURROGATE >> SURROGATE_BITS)
        return at;
    uint32_t low = 0;
    const char *end = read_code_unit(at, &low);
    if (!end || low >> SURROGATE_BITS != LOW_SURROGATE >> SURROGATE_BITS)
        return at;
    *out = FIRST_PAIRED + ((*out - HIGH_SURROGATE) << SURROGATE_BITS) + (low - LOW_SURROGATE);
    return end;
}

/* &#233;, &#xe9; or a name, which is taken for punctuation. */
static const char *read_entity(const char *at, uint32_t *out) {
    if (at[1] == '#') {
        bool hex = at[2] == 'x';
        at = read_number(at + 2 + hex, hex ? 16 : 10, 1, MAX_DIGITS, out);
        return at && *at == ';' ? at + 1 : NULL;
    }
    size_t letters = strspn(at + 1, "abcdefghijklmnopqrstuvwxyz");
    *out = strncmp(at, "&quot;", strlen("&quot;")) == 0 ? '"' : '&';
    return letters > 0 && letters <= MAX_ENTITY_LETTERS && at[letters + 1] == ';' ? at + letters + 2
                                                                                  : NULL;
}

static const char *read_escape(const char *at, uint32_t *out) {
    if (*at == '&')
        return read_entity(at, out);
    if (*at != '%' && *at != '\\')
        return NULL;
    const char *end = read_code_point(at, out);
    if (!end)
        end = read_bytes(at, out);
    if (end || *at == '%')
        return end;
    end = past_backslashes(at);
    bool is_control = *end && strchr("nrtbf", *end);
    *out = is_control ? ' ' : '\\';
    return end + is_control;
}

static uint32_t read_character(const char *text, size_t *offset) {
    uint32_t escaped = 0;
    const char *end = read_escape(text + *offset, &escaped);
    if (!end)
        return oa__utf8_next(text, offset);
    *offset = (size_t)(end - text);
    return escaped <= LAST_CODE_POINT ? escaped : ' ';
}

/* Marks and emoji count too. */
static bool is_letter(const utf8proc_property_t *property, uint32_t code_point) {
    return (property->category >= UTF8PROC_CATEGORY_LU &&
            property->category <= UTF8PROC_CATEGORY_NO) ||
           (property->category == UTF8PROC_CATEGORY_SO && code_point != U'\uFFFD');
}

static bool is_quotation_mark(const utf8proc_property_t *property, uint32_t code_point) {
    return code_point == '"' || code_point == '\'' || code_point == '`' || code_point == U'「' ||
           code_point == U'」' || property->category == UTF8PROC_CATEGORY_PI ||
           property->category == UTF8PROC_CATEGORY_PF;
}

oa__letter oa__letter_next(const char *text, size_t length, const oa__letter *previous) {
    oa__letter letter = {.end = previous ? previous->end : 0};
    oa__gap *gap = &letter.before;
    size_t skipped = 0;
    size_t dots = 0;
    bool spaced = false;
    for (; (letter.start = letter.end) < length; skipped++) {
        uint32_t character = read_character(text, &letter.end);
        const utf8proc_property_t *property = utf8proc_get_property((utf8proc_int32_t)character);
        if (is_letter(property, character)) {
            letter.code_point = (uint32_t)utf8proc_tolower((utf8proc_int32_t)character);
            letter.is_ideograph = property->charwidth == 2;
            break;
        }
        dots = character == '.' ? dots + 1 : 0;
        gap->ellipsis |= dots == strlen("...") || character == U'…';
        gap->at_sign |= character == '@';
        if (character <= ' ') {
            spaced = true;
            gap->opens_quote = false;
        } else if (is_quotation_mark(property, character)) {
            gap->opens_quote = true;
            gap->closes_quote |= !spaced;
        }
    }
    bool parted_anyway =
        !previous || !letter.code_point || previous->is_ideograph || letter.is_ideograph;
    gap->splits_words = parted_anyway || skipped > 0;
    if (skipped == 1 && !parted_anyway) /* an apostrophe */
        gap->opens_quote = gap->closes_quote = false;
    return letter;
}
