/* The part of table.h that tells a last row which is no data: a cut-off one, or a total. */
#ifndef OA_TABLE_LAST_ROW_H
#define OA_TABLE_LAST_ROW_H

#include "table/table.h"

/* Call it on each row of CSV, TSV or a sheet, in order. It gives such a row a `problem`. */
OA_CHECKED oa_status oa__last_row_check(oa__table *file, oa__table_row *row, oa_error **err);

#endif
