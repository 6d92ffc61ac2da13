/* A cell as a value of a state field's type. */
#ifndef CLI_BATCH_CELLS_H
#define CLI_BATCH_CELLS_H

#include "command.h"

/* `type` is spelled as in a pipeline file. A failure says what was expected, and does not quote
 * the cell. What is inside a list or a map is left for the graph to check. */
OA_CHECKED oa_status cell_convert(const oa_value *cell, const char *type, oa_value **out,
                                  oa_error **err);
/* A string as it is, and anything else as JSON. */
OA_CHECKED oa_status cell_as_text(const oa_value *cell, oa_value **out, oa_error **err);

#endif
