/* The part of table.h that finds the delimiter and the header of CSV, TSV or a sheet. */
#ifndef OA_TABLE_HEADER_H
#define OA_TABLE_HEADER_H

#include "table/table.h"

#define OA__TABLE_MAX_TITLE_ROWS 100

/* Starts from the file's `first_row`, and moves that to below the header. `names` is as for
 * oa__table_find_columns(). */
OA_CHECKED oa_status oa__header_find(oa__table *file, const oa_value *names, oa_error **err);

#endif
