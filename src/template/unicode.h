/* Characters as Python's strings treat them, whatever the process's locale. All text is valid. */
#ifndef OA_TEMPLATE_UNICODE_H
#define OA_TEMPLATE_UNICODE_H

#include "base/buffer.h"

typedef struct oa__substring {
    const char *bytes;
    size_t length;
} oa__substring;

enum {
    OA__STRIP_LEFT = 1,
    OA__STRIP_RIGHT = 2,
    OA__STRIP_BOTH = 3
};

/* The text of a string value. */
oa__substring oa__substring_of(const oa_value *string);
/* The offset `count` characters on from `offset`, or the length if there are not that many. */
size_t oa__substring_skip(oa__substring text, size_t offset, size_t count);
/* Strips white space or, if `characters` is not NULL, any character of that string. */
oa__substring oa__substring_strip(oa__substring text, unsigned sides, const oa_value *characters);

bool oa__unicode_is_space(uint32_t character);
/* A letter, a digit, `_`, or a mark that belongs to the letter before it. */
bool oa__unicode_is_word(uint32_t character);
void oa__unicode_append_upper(oa__buffer *out, uint32_t character);
void oa__unicode_append_lower(oa__buffer *out, uint32_t character);

#endif
