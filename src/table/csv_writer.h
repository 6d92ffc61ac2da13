/* Writes CSV that is safe to open in a spreadsheet. */
#ifndef OA_TABLE_CSV_WRITER_H
#define OA_TABLE_CSV_WRITER_H

#include <openarmature/value.h>

/* Writes a list as one record. Null is an empty cell, and whatever is not a string is JSON. The
 * caller checks the file for errors, with ferror(). */
OA_CHECKED oa_status oa__csv_write_row(const oa_value *cells, FILE *file, oa_error **err);

#endif
