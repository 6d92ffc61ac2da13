/* A cell as a value of a state field's type. */
#ifndef CLI_BATCH_CELLS_H
#define CLI_BATCH_CELLS_H

#include "command.h"

/* A `type` is spelled as in a pipeline file. */
bool cell_is_numeric(const char *type);
bool cell_is_textual(const char *type);
/* What the cell shows of its file's decimal mark: see numerals.h. */
unsigned cell_decimal_mark(const oa_value *cell);

/* `marks` joins the decimal marks of the file's numbers. A failure says what was expected, and does
 * not quote the cell. What is inside a list or a map is left for the graph to check. */
OA_CHECKED oa_status cell_convert(const oa_value *cell, const char *type, unsigned marks,
                                  oa_value **out, oa_error **err);
/* A string as it is, and anything else as JSON. */
OA_CHECKED oa_status cell_as_text(const oa_value *cell, oa_value **out, oa_error **err);

#endif
