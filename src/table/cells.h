/* Converts a table's cell to a value of a state field's type. */
#ifndef OA_TABLE_CELLS_H
#define OA_TABLE_CELLS_H

#include <openarmature/value.h>

/* A `type` is spelled as in a pipeline file. */
bool oa__cell_is_numeric(const char *type);
bool oa__cell_is_string(const char *type);
bool oa__cell_is_textual(const char *type);
/* Whether the type is `any`, or is the container that is named: "list" or "dict". */
bool oa__cell_may_hold(const char *type, const char *container);
/* What the cell shows of its file's decimal mark: see numerals.h. */
unsigned oa__cell_decimal_mark(const oa_value *cell);

/* `marks` joins the decimal marks of the file's numbers. A failure says what was expected, and does
 * not quote the cell. What is inside a list or a map is left for the graph to check. */
OA_CHECKED oa_status oa__cell_convert(const oa_value *cell, const char *type, unsigned marks,
                                      oa_value **out, oa_error **err);
/* A string as it is, and anything else as JSON. */
OA_CHECKED oa_status oa__cell_as_text(const oa_value *cell, oa_value **out, oa_error **err);

#endif
