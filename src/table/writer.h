/* Writes a table one row at a time, in the format that a file's name asks for. Nothing in it is a
 * formula to a spreadsheet. Threads: one at a time. */
#ifndef OA_TABLE_WRITER_H
#define OA_TABLE_WRITER_H

#include "table/table.h"
#include "table/xlsx/workbook_writer.h"

typedef enum oa__table_syntax {
    OA__TABLE_JSON_LINES,
    OA__TABLE_JSON_LIST,
    OA__TABLE_CSV,
    OA__TABLE_TSV,
    OA__TABLE_XLSX
} oa__table_syntax;

typedef struct oa__table_format {
    oa__table_syntax syntax;
    bool is_gzip, has_bom;
} oa__table_format;

/* JSON Lines, unless the name says otherwise. Refuses one that promises what is not written here.
 */
OA_CHECKED oa_status oa__table_format_of(const char *path, oa__table_format *out, oa_error **err);
static inline bool oa__table_format_is_json(oa__table_format format) {
    return format.syntax == OA__TABLE_JSON_LINES || format.syntax == OA__TABLE_JSON_LIST;
}

typedef struct oa__table_writer {
    oa__table_format format;
    FILE *file;
    gzFile packed;
    oa__buffer text; /* that is not yet in the file */
    int64_t rows;
    size_t cell_count; /* in the row that has been begun */
    oa_value *cells;   /* of that row, for a workbook */
    oa__buffer kinds;  /* likewise */
    oa__workbook_writer workbook;
} oa__table_writer;

/* The file is empty and seekable, and stays yours. Close the writer even if this fails. */
OA_CHECKED oa_status oa__table_writer_open(oa__table_writer *writer, FILE *file,
                                           oa__table_format format, oa_error **err);
/* For JSON, a row is any value. Otherwise it is a list of cells, and the first is the header. Null
 * is then an empty cell, and a list or a map is JSON. */
OA_CHECKED oa_status oa__table_writer_add(oa__table_writer *writer, const oa_value *row,
                                          oa_error **err);
/* Adds a cell before those of the next row. By its kind, a string that was read as a number stays
 * one. */
OA_CHECKED oa_status oa__table_writer_add_cell(oa__table_writer *writer, const oa_value *cell,
                                               oa__cell_kind kind, oa_error **err);
OA_CHECKED oa_status oa__table_writer_finish(oa__table_writer *writer, oa_error **err);
void oa__table_writer_close(oa__table_writer *writer);

#endif
