/* The form that a workbook's sheet, or a folder's list of files, has in the table's private copy.
 * Each row is one line, so a line's number is the sheet's own number for the row. */
#ifndef OA_TABLE_GRID_H
#define OA_TABLE_GRID_H

#include "base/buffer.h"
#include "table/table.h"

/* Two more kinds, which may follow a row's cells and set its `version` and its `problem`. */
#define OA__GRID_VERSION 'v'
#define OA__GRID_PROBLEM 'p'

/* Adds a cell to a line. `kind` is one of those or an oa__cell_kind. The text is valid UTF-8. */
void oa__grid_add_cell(oa__buffer *line, char kind, const char *text, size_t length);
/* Adds the line to the copy, and empties it. */
OA_CHECKED oa_status oa__grid_write(oa__table *file, oa__buffer *line, oa_error **err);
/* Replaces `*row` with the next, even an empty one. Until the header is known, each row is as wide
 * as the grid, as it would be in a sheet that was saved as CSV. */
OA_CHECKED oa_status oa__grid_read(oa__table *file, oa__table_row *row, oa_error **err);

#endif
