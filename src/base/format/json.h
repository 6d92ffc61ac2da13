/* Values as JSON. */
#ifndef OA_BASE_FORMAT_JSON_H
#define OA_BASE_FORMAT_JSON_H

#include "base/buffer.h"

/* Reads what a server or a command answered, where bytes that are not UTF-8 become U+FFFD, since
 * nobody can be asked to save it again. `*out` is NULL, with OA_OK, if it is not JSON. */
OA_CHECKED oa_status oa__json_read_answer(const char *text, size_t length, oa_value **out,
                                          oa_error **err);

/* Reads a row of a table. An integer beyond 64 bits is most likely an id, so it is kept whole, as
 * the string of its digits. The field's type then decides what it becomes, as for a cell of CSV.
 * Each float of an outermost map also goes into the map `*numerals` as it was written: "1.10". */
OA_CHECKED oa_status oa__json_read_row(const char *text, size_t length, oa_value **out,
                                       oa_value **numerals, oa_error **err);

/* With OA_JSON_SORTED: a map under the key "properties" keeps its order, as a schema needs. */
#define OA__JSON_PROPERTIES_IN_ORDER (1U << 8)

/* `flags` are that and those of oa_value_to_json(). */
void oa__json_write(oa__buffer *out, const oa_value *value, unsigned flags);
/* Writes valid UTF-8 as a quoted JSON string. */
void oa__json_write_string(oa__buffer *out, const char *text, size_t length);

#endif
