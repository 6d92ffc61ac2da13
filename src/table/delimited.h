/* The part of table.h that reads CSV and TSV. */
#ifndef OA_TABLE_DELIMITED_H
#define OA_TABLE_DELIMITED_H

#include "table/table.h"

#define OA__TABLE_MAX_TITLE_ROWS 100

/* Finds the delimiter, the columns and the first row. */
OA_CHECKED oa_status oa__delimited_open(oa__table *file, const oa_value *names, oa_error **err);
OA_CHECKED oa_status oa__delimited_next(oa__table *file, oa__table_row *row, oa_error **err);

#endif
