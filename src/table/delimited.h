/* The part of table.h that reads CSV, TSV and a workbook's sheet. */
#ifndef OA_TABLE_DELIMITED_H
#define OA_TABLE_DELIMITED_H

#include "table/table.h"

/* The delimiter of a file of one column, whose commas are text. */
#define OA__NO_DELIMITER '\x1f'

/* Replaces `*row` with the next record, even an empty one. */
OA_CHECKED oa_status oa__delimited_read(oa__table *file, oa__table_row *row, oa_error **err);
/* The same for the next that is a row of data. The header must be known. */
OA_CHECKED oa_status oa__delimited_next(oa__table *file, oa__table_row *row, oa_error **err);
/* Spreadsheets quote the cells of a TSV file, while databases and scripts write them as they are.
 * This reads the file, and sets `has_plain_quotes` if quoting would join or break whole rows. */
OA_CHECKED oa_status oa__delimited_detect_plain_quotes(oa__table *file, oa_error **err);

OA_CHECKED oa_status oa__delimited_too_wide(const oa__table_row *row, oa_error **err);
/* The number of cells up to the last that is not empty. */
size_t oa__filled_width(const oa_value *cells);

#endif
