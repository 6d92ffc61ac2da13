/* Reads a text as its letters and digits alone, so that a quotation reads like its source however
 * it was escaped, wrapped or capitalised. What lies between two letters is reduced to a few facts.
 */
#ifndef OA_TELEMETRY_MAPPING_LETTERS_H
#define OA_TELEMETRY_MAPPING_LETTERS_H

#include <openarmature/common.h>

/* What lies between two letters, or between a letter and an end of the text. */
typedef struct oa__gap {
    bool splits_words;
    bool opens_quote;  /* a quotation mark, with no space between it and the next letter */
    bool closes_quote; /* the same for the letter before */
    bool ellipsis;
    bool at_sign;
} oa__gap;

typedef struct oa__letter {
    uint32_t code_point; /* in lower case; 0 past the end of the text */
    size_t start, end;   /* its bytes, with any escape */
    oa__gap before;
    bool is_ideograph; /* or another wide character, which is a word by itself */
} oa__letter;

/* The letter after `previous`, or the first if that is NULL. The text is valid UTF-8, and a NUL
 * follows it. */
oa__letter oa__letter_next(const char *text, size_t length, const oa__letter *previous);

#endif
