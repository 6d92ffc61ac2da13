/* Spreads a table's rows over a workbook's sheets, and packs those with the parts that name them.
 * writer.c calls it. Rows past a sheet's last go to the next sheet. A text that is too long for a
 * cell ends with a pointer to the sheet of long texts, where it stands whole, a piece in each cell.
 */
#include "table/xlsx/workbook_writer.h"

#include "base/memory.h"
#include "base/text.h"
#include "table/cells.h"
#include "table/xlsx/workbook.h"
#include "table/xlsx/zip_writer.h"

#include <inttypes.h>
#include <string.h>

#define RELATIONSHIPS OA__XLSX_SCHEMAS "officeDocument/2006/relationships"
#define RELATIONSHIPS_START                                                         \
    OA__XLSX_DECLARATION "<Relationships xmlns=\"" OA__XLSX_SCHEMAS "package/2006/" \
                         "relationships\">"
#define CONTENT_TYPE "ContentType=\"application/vnd.openxmlformats-"
#define SHEET_CONTENT_TYPE CONTENT_TYPE "officedocument.spreadsheetml."

enum {
    POINTER_UNITS = 67 /* room for the pointer to a long text */
};

oa_status oa__workbook_check_width(size_t columns, oa_error **err) {
    if (columns <= OA__TABLE_MAX_COLUMNS)
        return OA_OK;
    return oa_fail(err, OA_ERR_LIMIT,
                   "it would have %zu columns, and a sheet holds %d: choose some with --keep",
                   columns, OA__TABLE_MAX_COLUMNS);
}

/* The bytes of the most characters that take no more than this many units of UTF-16. */
static size_t fitting_length(const char *text, size_t length, size_t units) {
    if (length <= units)
        return length;
    size_t end = 0;
    for (size_t next = 0, used = 0; next < length; end = next)
        if ((used += oa__utf8_next(text, &next) > 0xFFFF ? 2 : 1) > units)
            break;
    return end;
}

static void add_string(oa__sheet_writer *sheet, const char *text) {
    oa__sheet_writer_add(sheet, OA__CELL_TEXT, text, strlen(text));
}

static void append_sheet_name(oa__buffer *out, size_t number) {
    oa__buffer_append_string(out, "Results");
    if (number > 1)
        oa__buffer_format(out, " %zu", number);
}

static oa_status open_long_texts(oa__sheet_writer *sheet, oa_error **err) {
    OA_TRY(oa__sheet_writer_open(sheet, 3, err));
    add_string(sheet, "sheet");
    add_string(sheet, "cell");
    add_string(sheet, "text, which goes on to the right");
    return oa__sheet_writer_end_row(sheet, err);
}

static oa_status keep_long_text(oa__workbook_writer *self, const oa__sheet_writer *from,
                                const char *text, size_t length, oa_error **err) {
    oa__sheet_writer *sheet = &self->long_texts;
    if (!sheet->file)
        OA_TRY(open_long_texts(sheet, err));
    OA__BUFFER(name);
    append_sheet_name(&name, self->sheet_count);
    add_string(sheet, oa__buffer_text(&name));
    oa__buffer_truncate(&name, 0);
    oa__sheet_writer_name_cell(from, &name);
    add_string(sheet, oa__buffer_text(&name));
    OA_TRY(oa__buffer_check(&name, err));
    for (size_t piece = 0; length > 0; text += piece, length -= piece) {
        piece = fitting_length(text, length, OA__SHEET_MAX_CELL_UNITS);
        oa__sheet_writer_add(sheet, OA__CELL_TEXT, text, piece);
    }
    if (sheet->columns > OA__TABLE_MAX_COLUMNS || sheet->rows == OA__SHEET_MAX_ROWS)
        return oa_fail(err, OA_ERR_LIMIT, "its long texts do not fit in a sheet");
    self->long_text_count++;
    return oa__sheet_writer_end_row(sheet, err);
}

static oa_status add_cell(oa__workbook_writer *self, oa__sheet_writer *sheet, const oa_value *cell,
                          oa__cell_kind kind, oa_error **err) {
    oa_kind own = oa_value_kind(cell);
    if (own == OA_KIND_NULL) {
        add_string(sheet, "");
        return OA_OK;
    }
    if (own == OA_KIND_INT || own == OA_KIND_FLOAT || own == OA_KIND_BOOL)
        kind = own == OA_KIND_BOOL ? OA__CELL_BOOL : OA__CELL_NUMBER;
    OA_AUTO(oa_value) whole = NULL;
    OA_TRY(oa__cell_as_text(cell, &whole, err));
    const char *text = oa_value_string(whole);
    size_t length = oa_value_count(whole);
    if (fitting_length(text, length, OA__SHEET_MAX_CELL_UNITS) == length) {
        oa__sheet_writer_add(sheet, kind, text, length);
        return OA_OK;
    }
    OA_TRY(keep_long_text(self, sheet, text, length, err));
    OA__BUFFER(start);
    oa__buffer_append(&start, text,
                      fitting_length(text, length, OA__SHEET_MAX_CELL_UNITS - POINTER_UNITS));
    oa__buffer_format(&start, " [cut: all of it is in row %" PRId64 " of the sheet \"%s\"]",
                      self->long_texts.rows, OA__LONG_TEXTS_SHEET);
    OA_TRY(oa__buffer_check(&start, err));
    oa__sheet_writer_add(sheet, OA__CELL_TEXT, start.bytes, start.length);
    return OA_OK;
}

static oa_status add_row(oa__workbook_writer *self, const oa_value *cells, const char *kinds,
                         oa_error **err) {
    oa__sheet_writer *sheet = &self->sheets[self->sheet_count - 1];
    for (size_t i = 0; i < oa_value_count(cells); i++) {
        oa__cell_kind kind = *kinds ? (oa__cell_kind)*kinds++ : OA__CELL_TEXT;
        OA_TRY(add_cell(self, sheet, oa_value_at(cells, i), kind, err));
    }
    return oa__sheet_writer_end_row(sheet, err);
}

static oa_status add_sheet(oa__workbook_writer *self, oa_error **err) {
    OA_TRY(oa__workbook_check_width(oa_value_count(self->header), err));
    OA_TRY(OA__RESERVE(self->sheets, self->sheet_capacity, self->sheet_count + 1, err));
    oa__sheet_writer *sheet = &self->sheets[self->sheet_count++];
    *sheet = (oa__sheet_writer){0};
    OA_TRY(oa__sheet_writer_open(sheet, oa_value_count(self->header), err));
    return add_row(self, self->header, "", err);
}

oa_status oa__workbook_writer_add(oa__workbook_writer *workbook, const oa_value *cells,
                                  const char *kinds, oa_error **err) {
    if (!workbook->header) {
        workbook->header = oa_value_ref(cells);
        return add_sheet(workbook, err);
    }
    if (workbook->sheets[workbook->sheet_count - 1].rows == OA__SHEET_MAX_ROWS)
        OA_TRY(add_sheet(workbook, err));
    return add_row(workbook, cells, kinds, err);
}

/* The parts that list the sheets. */

static void list_types(oa__buffer *out, size_t count) {
    oa__buffer_append_string(
        out, OA__XLSX_DECLARATION
        "<Types xmlns=\"" OA__XLSX_SCHEMAS "package/2006/content-types\">"
        "<Default Extension=\"rels\" " CONTENT_TYPE "package.relationships+xml\"/>"
        "<Default Extension=\"xml\" ContentType=\"application/xml\"/>"
        "<Override PartName=\"/xl/workbook.xml\" " SHEET_CONTENT_TYPE "sheet.main+xml\"/>"
        "<Override PartName=\"/xl/styles.xml\" " SHEET_CONTENT_TYPE "styles+xml\"/>");
    for (size_t i = 1; i <= count; i++)
        oa__buffer_format(out,
                          "<Override PartName=\"/xl/worksheets/sheet%zu.xml\" " SHEET_CONTENT_TYPE
                          "worksheet+xml\"/>",
                          i);
    oa__buffer_append_string(out, "</Types>");
}

static void list_relationships(oa__buffer *out, size_t count) {
    oa__buffer_append_string(out, RELATIONSHIPS_START);
    for (size_t i = 1; i <= count; i++)
        oa__buffer_format(out,
                          "<Relationship Id=\"rId%zu\" Type=\"" RELATIONSHIPS
                          "/worksheet\" Target=\"worksheets/sheet%zu.xml\"/>",
                          i, i);
    oa__buffer_format(out,
                      "<Relationship Id=\"rId%zu\" Type=\"" RELATIONSHIPS
                      "/styles\" Target=\"styles.xml\"/></Relationships>",
                      count + 1);
}

static void list_names(oa__buffer *out, size_t count, size_t result_count) {
    oa__buffer_append_string(out, OA__XLSX_DECLARATION
                             "<workbook xmlns=\"" OA__XLSX_SCHEMAS "spreadsheetml/2006/main\" "
                             "xmlns:r=\"" RELATIONSHIPS "\">"
                             "<bookViews><workbookView/></bookViews><sheets>");
    for (size_t i = 1; i <= count; i++) {
        oa__buffer_format(out, "<sheet sheetId=\"%zu\" r:id=\"rId%zu\" name=\"", i, i);
        if (i <= result_count)
            append_sheet_name(out, i);
        else
            oa__buffer_append_string(out, OA__LONG_TEXTS_SHEET);
        oa__buffer_append_string(out, "\"/>");
    }
    oa__buffer_append_string(out, "</sheets></workbook>");
}

static oa_status pack_sheet(oa__zip_writer *zip, oa__sheet_writer *sheet, size_t number,
                            oa_error **err) {
    char name[sizeof "xl/worksheets/sheet18446744073709551615.xml"];
    (void)snprintf(name, sizeof name, "xl/worksheets/sheet%zu.xml", number);
    OA_TRY(oa__sheet_writer_finish(sheet, err));
    return oa__zip_writer_take_file(zip, name, &sheet->file, err);
}

oa_status oa__workbook_writer_finish(oa__workbook_writer *workbook, FILE *file, oa_error **err) {
    size_t count = workbook->sheet_count + (workbook->long_texts.file != NULL);
    OA__BUFFER(types);
    OA__BUFFER(links);
    OA__BUFFER(names);
    list_types(&types, count);
    list_relationships(&links, count);
    list_names(&names, count, workbook->sheet_count);
    if (types.failed || links.failed || names.failed)
        return oa__nomem(err);
    const char *const parts[][2] = {
        {"[Content_Types].xml", types.bytes},
        {"_rels/.rels",
         RELATIONSHIPS_START "<Relationship Id=\"rId1\" Type=\"" RELATIONSHIPS
                             "/officeDocument\" Target=\"xl/workbook.xml\"/></Relationships>"},
        {"xl/workbook.xml", names.bytes},
        {"xl/_rels/workbook.xml.rels", links.bytes},
        {"xl/styles.xml", oa__xlsx_styles}};
    __attribute__((cleanup(oa__zip_writer_clear))) oa__zip_writer zip = {0};
    OA_TRY(oa__zip_writer_open(&zip, file, err));
    for (size_t i = 0; i < OA__COUNT(parts); i++)
        OA_TRY(oa__zip_writer_add_text(&zip, parts[i][0], parts[i][1], err));
    for (size_t i = 0; i < count; i++)
        OA_TRY(pack_sheet(&zip,
                          i < workbook->sheet_count ? &workbook->sheets[i] : &workbook->long_texts,
                          i + 1, err));
    return oa__zip_writer_finish(&zip, err);
}

void oa__workbook_writer_clear(oa__workbook_writer *workbook) {
    for (size_t i = 0; i < workbook->sheet_count; i++)
        oa__sheet_writer_clear(&workbook->sheets[i]);
    oa__sheet_writer_clear(&workbook->long_texts);
    oa__free(workbook->sheets);
    oa_value_free(workbook->header);
}
