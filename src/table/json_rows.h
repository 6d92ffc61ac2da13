/* The part of table.h that reads JSON Lines, and a JSON list of objects. */
#ifndef OA_TABLE_JSON_ROWS_H
#define OA_TABLE_JSON_ROWS_H

#include "table/table.h"

/* Reads every row, since the columns are the keys of them all. Starts from `first_row`. */
OA_CHECKED oa_status oa__json_rows_open(oa__table *file, oa_error **err);
OA_CHECKED oa_status oa__json_rows_next(oa__table *file, oa__table_row *row, oa_error **err);

#endif
