/* UTF-8, numbers and the small encodings. Nothing here depends on the locale. */
#ifndef OA_BASE_TEXT_H
#define OA_BASE_TEXT_H

#include "base/buffer.h"

#include <locale.h>

/* How many bytes from the start are valid UTF-8. */
size_t oa__utf8_valid_length(const char *bytes, size_t length);
/* Appends the bytes, with U+FFFD in place of whatever is not UTF-8. */
void oa__utf8_repair(oa__buffer *out, const char *bytes, size_t length);
/* In valid text, the last code point boundary at or before `limit`. */
size_t oa__utf8_floor(const char *text, size_t length, size_t limit);
/* In valid text, reads the code point at `*offset` and moves past it. */
uint32_t oa__utf8_next(const char *text, size_t *offset);
size_t oa__utf8_count(const char *text, size_t length);
void oa__utf8_append(oa__buffer *out, uint32_t code_point);

/* Makes valid text one harmless line: each byte of a control character becomes a space. */
void oa__text_flatten(char *text, size_t length);

/* An integer's digits, such as for a map's key. */
typedef struct oa__decimal {
    char text[sizeof "-9223372036854775808"];
} oa__decimal;
oa__decimal oa__decimal_of(int64_t integer);

void oa__text_append_int(oa__buffer *out, int64_t integer);
/* The shortest text that reads back the same, always with a point or an exponent. */
void oa__text_append_float(oa__buffer *out, double number);
/* For uselocale() around a "%f", which would otherwise follow the host's locale. */
locale_t oa__c_locale(void);
/* Whether all of the text is such a number, and in range. */
bool oa__text_parse_int(const char *text, size_t length, int64_t *out);
bool oa__text_parse_float(const char *text, size_t length, double *out);

/* Writes 2 * `count` lower-case digits and a NUL. */
void oa__hex_encode(const uint8_t *bytes, size_t count, char *out);
/* Reads 2 * `count` lower-case digits. */
bool oa__hex_decode(const char *text, size_t count, uint8_t *out);
void oa__base64_append(oa__buffer *out, const void *bytes, size_t length);
/* Appends what padded base64 stands for. False if the text is anything else. */
bool oa__base64_decode(oa__buffer *out, const char *text, size_t length);

#define OA__SHA256_BYTES 32
void oa__sha256(const void *bytes, size_t length, uint8_t out[OA__SHA256_BYTES]);
/* The same for the rest of a file. False, with errno set, if it cannot be read. */
bool oa__sha256_file(FILE *file, uint8_t out[OA__SHA256_BYTES]);

#endif
