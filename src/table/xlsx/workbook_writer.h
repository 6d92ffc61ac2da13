/* The part of writer.h that writes an .xlsx workbook. What passes one of Excel's limits goes on in
 * another sheet. */
#ifndef OA_TABLE_XLSX_WORKBOOK_WRITER_H
#define OA_TABLE_XLSX_WORKBOOK_WRITER_H

#include "table/xlsx/sheet_writer.h"

#define OA__SHEET_MAX_CELL_UNITS 32767 /* of UTF-16 */
#define OA__LONG_TEXTS_SHEET "Long texts"

/* It starts zeroed. */
typedef struct oa__workbook_writer {
    oa_value *header;
    oa__sheet_writer *sheets; /* of rows */
    size_t sheet_count, sheet_capacity;
    oa__sheet_writer long_texts;
    int64_t long_text_count;
} oa__workbook_writer;

OA_CHECKED oa_status oa__workbook_check_width(size_t columns, oa_error **err);
/* As oa__table_writer_add(), but `kinds` is not NULL. */
OA_CHECKED oa_status oa__workbook_writer_add(oa__workbook_writer *workbook, const oa_value *cells,
                                             const char *kinds, oa_error **err);
OA_CHECKED oa_status oa__workbook_writer_finish(oa__workbook_writer *workbook, FILE *file,
                                                oa_error **err);
void oa__workbook_writer_clear(oa__workbook_writer *workbook);

#endif
