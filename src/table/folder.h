/* The part of table.h that reads a folder as a table. */
#ifndef OA_TABLE_FOLDER_H
#define OA_TABLE_FOLDER_H

#include "table/table.h"

/* Writes a row into the table's copy for each file in or below the folder, and sets the columns.
 * `output` is as in oa__table_options. */
OA_CHECKED oa_status oa__folder_copy(oa__table *file, const char *path, const char *output,
                                     oa_error **err);

/* What a file manager hides, and what Office leaves beside a file that is open. */
bool oa__folder_hides(const char *name);

#endif
