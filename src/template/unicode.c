#include "template/unicode.h"

#include "base/text.h"

#include <pthread.h>
#include <string.h>
#include <wctype.h>

enum {
    SHARP_S = 0xDF
};

static locale_t unicode;

static void open_locale(void) {
    unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    if (!unicode) /* which then knows only ASCII */
        unicode = newlocale(LC_CTYPE_MASK, "C", (locale_t)0);
}

locale_t oa__unicode_locale(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_locale);
    return unicode;
}

bool oa__unicode_is_space(uint32_t character) {
    if (character < 0x80)
        return (character >= '\t' && character <= '\r') || (character >= 0x1C && character <= ' ');
    /* The C library leaves out the next-line character and the spaces that do not break. */
    return character == 0x85 || character == 0xA0 || character == 0x2007 || character == 0x202F ||
           iswspace_l(character, oa__unicode_locale());
}

bool oa__unicode_is_word(uint32_t character) {
    return character == '_' || iswalnum_l(character, oa__unicode_locale());
}

void oa__unicode_append_upper(oa__buffer *out, uint32_t character) {
    if (character == SHARP_S)
        oa__buffer_append_string(out, "SS");
    else
        oa__utf8_append(out, towupper_l(character, oa__unicode_locale()));
}

void oa__unicode_append_lower(oa__buffer *out, uint32_t character) {
    oa__utf8_append(out, towlower_l(character, oa__unicode_locale()));
}

oa__substring oa__substring_of(const oa_value *string) {
    return (oa__substring){oa_value_string(string), oa_value_count(string)};
}

size_t oa__substring_skip(oa__substring text, size_t offset, size_t count) {
    for (; count > 0 && offset < text.length; count--)
        oa__utf8_next(text.bytes, &offset);
    return offset;
}

/* The length of the character at `at` if it is one to strip, or else 0. */
static size_t strippable(const char *at, const oa_value *characters) {
    size_t length = 0;
    uint32_t character = oa__utf8_next(at, &length);
    if (!characters)
        return oa__unicode_is_space(character) ? length : 0;
    return memmem(oa_value_string(characters), oa_value_count(characters), at, length) ? length : 0;
}

oa__substring oa__substring_strip(oa__substring text, unsigned sides, const oa_value *characters) {
    while ((sides & OA__STRIP_LEFT) && text.length) {
        size_t length = strippable(text.bytes, characters);
        if (!length)
            break;
        text = (oa__substring){text.bytes + length, text.length - length};
    }
    while ((sides & OA__STRIP_RIGHT) && text.length) {
        size_t last = oa__utf8_floor(text.bytes, text.length, text.length - 1);
        if (!strippable(text.bytes + last, characters))
            break;
        text.length = last;
    }
    return text;
}
