/* Masks the passages of a text that quote other texts, its sources. docs/privacy.md has the rule.
 *
 *     OA__MASK(mask);
 *     oa__mask_begin(&mask, text, length);
 *     oa__mask_add_source(&mask, prompt, prompt_length);
 *     oa__mask_write(&mask, &out);
 *
 * Every text is valid UTF-8 with a NUL after it. Time is linear in the length of them all, and
 * memory in that of the first alone. */
#ifndef OA_TELEMETRY_MAPPING_MASK_H
#define OA_TELEMETRY_MAPPING_MASK_H

#include "base/buffer.h"

typedef struct oa__mask {
    const char *text; /* borrowed */
    size_t length;
    uint64_t seed;
    uint64_t *passages; /* a hash table of those in the text, and how each stands in the sources */
    size_t count;
    size_t capacity;
    bool *is_masked; /* for each byte of the text */
    bool failed;     /* memory ran out */
} oa__mask;

#define OA__MASK(name) __attribute__((cleanup(oa__mask_clear))) oa__mask name = {0}

void oa__mask_clear(oa__mask *mask);
void oa__mask_begin(oa__mask *mask, const char *text, size_t length);
void oa__mask_add_source(oa__mask *mask, const char *source, size_t length);
/* Appends the masked text. If the mask has failed, so does `out`. */
void oa__mask_write(oa__mask *mask, oa__buffer *out);

#endif
