/* Classifies characters, changes their case and strips them from text, for the template lexer and
 * the text filters. The tables are utf8proc's, so no locale matters. All text is valid UTF-8. */
#include "template/unicode.h"

#include "base/text.h"

#include <string.h>
#include <utf8proc.h>

enum {
    SHARP_S = 0xDF
};

/* Python's definition of str.isspace(). */
bool oa__unicode_is_space(uint32_t character) {
    const utf8proc_property_t *about = utf8proc_get_property((utf8proc_int32_t)character);
    return about->category == UTF8PROC_CATEGORY_ZS || about->bidi_class == UTF8PROC_BIDI_CLASS_WS ||
           about->bidi_class == UTF8PROC_BIDI_CLASS_B || about->bidi_class == UTF8PROC_BIDI_CLASS_S;
}

bool oa__unicode_is_word(uint32_t character) {
    const char *category = utf8proc_category_string((utf8proc_int32_t)character);
    return character == '_' || category[0] == 'L' || category[0] == 'N' || category[0] == 'M';
}

void oa__unicode_append_upper(oa__buffer *out, uint32_t character) {
    if (character == SHARP_S)
        oa__buffer_append_string(out, "SS");
    else
        oa__utf8_append(out, (uint32_t)utf8proc_toupper((utf8proc_int32_t)character));
}

void oa__unicode_append_lower(oa__buffer *out, uint32_t character) {
    oa__utf8_append(out, (uint32_t)utf8proc_tolower((utf8proc_int32_t)character));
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
