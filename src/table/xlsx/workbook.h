/* The part of table.h that reads an .xlsx workbook, and what its files share. */
#ifndef OA_TABLE_XLSX_WORKBOOK_H
#define OA_TABLE_XLSX_WORKBOOK_H

#include "base/format/zip.h"
#include "table/table.h"
#include "table/xlsx/number_formats.h"
#include "table/xlsx/shared_strings.h"

#define OA__SHEET_MAX_ROWS 1048576

/* Writes a sheet into the table's copy as a grid, and sets `sheet` and `other_sheets`. `name` may
 * be NULL. The source is a zip archive. */
OA_CHECKED oa_status oa__workbook_copy(oa__table *file, oa__table_source *source, const char *name,
                                       oa_error **err);

typedef struct oa__workbook {
    FILE *file;
    uint64_t size;
    oa__zip *zip;
    oa__shared_strings strings;
    oa__number_formats formats;
    bool awaits_calculation; /* so a formula's 0 only holds the place of its value */
} oa__workbook;

/* sheet.c */
OA_CHECKED oa_status oa__sheet_copy(oa__table *file, const oa__workbook *workbook, const char *part,
                                    oa_error **err);

/* Whether an attribute, which may be NULL, is XML's true. */
bool oa__xml_is_true(const char *attribute);

#endif
