/* Rows that a host gives one at a time, in place of a file. */
#ifndef OA_BATCH_HOST_ROWS_H
#define OA_BATCH_HOST_ROWS_H

#include "table/table.h"

#include <openarmature/batch.h>

/* What messages call them, where they would name the file. */
#define OA__HOST_ROWS "the table"
/* A host gives a cell that it has no value for as a map of this key alone, whose text says why. */
#define OA__HOST_CELL_ERROR "$error"

/* Takes every row from the options' `next_row`, and loads them as oa__table_load() would JSON
 * Lines. So a row's line is its number. */
OA_CHECKED oa_status oa__host_rows_load(oa__table *table, const oa_batch_options *options,
                                        oa_error **err);

#endif
