/* The half of rows.h that reads CSV and TSV. */
#ifndef CLI_BATCH_DELIMITED_H
#define CLI_BATCH_DELIMITED_H

#include "rows.h"

#define ROWS_MAX_TITLE_ROWS 100

/* Finds the delimiter, the columns and the first row. */
OA_CHECKED oa_status delimited_open(row_file *file, const oa_value *names, oa_error **err);
OA_CHECKED oa_status delimited_next(row_file *file, raw_row *row, oa_error **err);

#endif
