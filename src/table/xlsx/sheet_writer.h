/* Writes one worksheet's XML into a temporary file. */
#ifndef OA_TABLE_XLSX_SHEET_WRITER_H
#define OA_TABLE_XLSX_SHEET_WRITER_H

#include "base/buffer.h"
#include "table/table.h"

#define OA__XLSX_DECLARATION "<?xml version=\"1.0\" encoding=\"UTF-8\" standalone=\"yes\"?>\n"
#define OA__XLSX_SCHEMAS "http://schemas.openxmlformats.org/"

/* The part whose styles the cells refer to. */
extern const char oa__xlsx_styles[];

typedef struct oa__sheet_writer {
    FILE *file;
    int64_t rows;   /* that have ended. The first is the header */
    size_t columns; /* so far in the row at hand */
    oa__buffer xml; /* of those */
} oa__sheet_writer;

OA_CHECKED oa_status oa__sheet_writer_open(oa__sheet_writer *sheet, size_t width, oa_error **err);
/* Adds a cell, whose text fits in one. A kind that the text cannot keep as it is becomes text. */
void oa__sheet_writer_add(oa__sheet_writer *sheet, oa__cell_kind kind, const char *text,
                          size_t length);
OA_CHECKED oa_status oa__sheet_writer_end_row(oa__sheet_writer *sheet, oa_error **err);
OA_CHECKED oa_status oa__sheet_writer_finish(oa__sheet_writer *sheet, oa_error **err);
void oa__sheet_writer_clear(oa__sheet_writer *sheet);
/* Appends the place of the next cell, such as "AB12". */
void oa__sheet_writer_name_cell(const oa__sheet_writer *sheet, oa__buffer *out);

#endif
