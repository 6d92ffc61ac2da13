/* Writing values as JSON. */
#ifndef OA_BASE_JSON_H
#define OA_BASE_JSON_H

#include "base/buffer.h"

/* `flags` are those of oa_value_to_json(). */
void oa__json_write(oa__buffer *out, const oa_value *value, unsigned flags);
/* Writes valid UTF-8 as a quoted JSON string. */
void oa__json_write_string(oa__buffer *out, const char *text, size_t length);
/* How many bytes from the start stand for themselves in a JSON string. */
size_t oa__json_plain_length(const char *text, size_t length);

#endif
