/* Turns cells into a worksheet's XML, for workbook_writer.c. Text is written in its cell, so that
 * no table of strings grows in memory, and nothing is ever written as a formula. */
#include "table/xlsx/sheet_writer.h"

#include "base/text.h"
#include "table/temp_file.h"
#include "table/xlsx/number_formats.h"
#include "table/xlsx/shared_strings.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

#define NAMESPACE "xmlns=\"" OA__XLSX_SCHEMAS "spreadsheetml/2006/main\""

enum {
    LETTERS = 26,
    COLUMN_WIDTH = 20,
    MAX_EXACT_DIGITS = 15,
    FIRST_TRUE_DAY = 61 /* programs disagree about the days before March 1900 */
};

/* In the order of `<cellXfs>`. A quoted cell stays text even after someone edits it. */
typedef enum style {
    PLAIN,
    HEADER,
    QUOTED,
    DATE,
    DATE_AND_TIME,
    TIME
} style;

const char oa__xlsx_styles[] = OA__XLSX_DECLARATION
    "<styleSheet " NAMESPACE "><numFmts count=\"2\">"
    "<numFmt numFmtId=\"164\" formatCode=\"yyyy\\-mm\\-dd\"/>"
    "<numFmt numFmtId=\"165\" formatCode=\"yyyy\\-mm\\-dd\\ hh:mm:ss\"/></numFmts>"
    "<fonts count=\"2\"><font><sz val=\"11\"/><name val=\"Calibri\"/></font>"
    "<font><b/><sz val=\"11\"/><name val=\"Calibri\"/></font></fonts>"
    "<fills count=\"2\"><fill><patternFill patternType=\"none\"/></fill>"
    "<fill><patternFill patternType=\"gray125\"/></fill></fills>"
    "<borders count=\"1\"><border><left/><right/><top/><bottom/><diagonal/></border></borders>"
    "<cellStyleXfs count=\"1\"><xf numFmtId=\"0\" fontId=\"0\" fillId=\"0\" borderId=\"0\"/>"
    "</cellStyleXfs><cellXfs count=\"6\">"
#define STYLE(number_format, font, more)                        \
    "<xf numFmtId=\"" #number_format "\" fontId=\"" #font "\" " \
    "fillId=\"0\" borderId=\"0\" xfId=\"0\" " more "/>"
    /* clang-format off */
    STYLE(0, 0, "")
    STYLE(0, 1, "applyFont=\"1\" quotePrefix=\"1\"")
    STYLE(0, 0, "quotePrefix=\"1\"")
    STYLE(164, 0, "applyNumberFormat=\"1\"")
    STYLE(165, 0, "applyNumberFormat=\"1\"")
    STYLE(21, 0, "applyNumberFormat=\"1\"")
    "</cellXfs><cellStyles count=\"1\"><cellStyle name=\"Normal\" xfId=\"0\" builtinId=\"0\"/>"
    "</cellStyles></styleSheet>";
/* clang-format on */

oa_status oa__sheet_writer_open(oa__sheet_writer *sheet, size_t width, oa_error **err) {
    OA_TRY(oa__temp_file_open(&sheet->file, err));
    fprintf(sheet->file,
            OA__XLSX_DECLARATION
            "<worksheet " NAMESPACE "><sheetViews><sheetView workbookViewId=\"0\">"
            "<pane ySplit=\"1\" topLeftCell=\"A2\" activePane=\"bottomLeft\" state=\"frozen\"/>"
            "</sheetView></sheetViews>"
            "<cols><col min=\"1\" max=\"%zu\" width=\"%d\" customWidth=\"1\"/></cols><sheetData>",
            width, COLUMN_WIDTH);
    return OA_OK;
}

static void append_letters(oa__buffer *out, size_t column) {
    if (column >= LETTERS)
        append_letters(out, column / LETTERS - 1);
    oa__buffer_append_byte(out, (char)('A' + column % LETTERS));
}

void oa__sheet_writer_name_cell(const oa__sheet_writer *sheet, oa__buffer *out) {
    append_letters(out, sheet->columns);
    oa__text_append_int(out, sheet->rows + 1);
}

static void open_cell(oa__sheet_writer *sheet, style look, const char *type) {
    oa__buffer_append_string(&sheet->xml, "<c r=\"");
    oa__sheet_writer_name_cell(sheet, &sheet->xml);
    oa__buffer_format(&sheet->xml, "\" s=\"%d\" t=\"%s\">", look, type);
}

/* XML cannot hold most control codes, so a workbook has escapes for them, and for its escapes. */
static void append_escaped(oa__buffer *out, const char *text, size_t length) {
    for (size_t offset = 0; offset < length;) {
        size_t start = offset;
        uint32_t code = oa__utf8_next(text, &offset);
        uint32_t unit = 0;
        if (code == '&' || code == '<' || code == '>' || code == '\r')
            oa__buffer_format(out, "&#%" PRIu32 ";", code);
        else if ((code < ' ' && code != '\t' && code != '\n') || code == 0xFFFE || code == 0xFFFF ||
                 oa__xlsx_read_escape(text + start, &unit))
            oa__buffer_format(out, "_x%04" PRIX32 "_", code);
        else
            oa__buffer_append(out, text + start, offset - start);
    }
}

static void add_text(oa__sheet_writer *sheet, const char *text, size_t length) {
    open_cell(sheet,
              sheet->rows == 0        ? HEADER
              : strchr("=+-@", *text) ? QUOTED
                                      : PLAIN,
              "inlineStr");
    oa__buffer_append_string(&sheet->xml, "<is><t xml:space=\"preserve\">");
    append_escaped(&sheet->xml, text, length);
    oa__buffer_append_string(&sheet->xml, "</t></is></c>");
}

/* A spreadsheet would round a longer integer, which is most likely an id. */
static bool fits_number(const char *text, size_t length) {
    double number = 0;
    return oa__text_parse_float(text, length, &number) &&
           (strpbrk(text, ".eE") || length - (*text == '-') <= MAX_EXACT_DIGITS);
}

/* Gives PLAIN for what is not in one of the three forms, such as a time with a fraction. */
static style read_date(const char *text, double *days) {
    static const char *const forms[] = {
        [DATE] = "%Y-%m-%d", [DATE_AND_TIME] = "%Y-%m-%dT%H:%M:%S", [TIME] = "%H:%M:%S"};
    for (style look = DATE; look <= TIME; look++) {
        struct tm date = {.tm_year = 70, .tm_mday = 1};
        const char *end = strptime(text, forms[look], &date);
        if (!end || *end)
            continue;
        *days =
            (double)timegm(&date) / OA__SECONDS_PER_DAY + (look == TIME ? 0 : OA__XLSX_UNIX_DAY);
        return look == TIME || *days >= FIRST_TRUE_DAY ? look : PLAIN;
    }
    return PLAIN;
}

void oa__sheet_writer_add(oa__sheet_writer *sheet, oa__cell_kind kind, const char *text,
                          size_t length) {
    double days = 0;
    style look = kind == OA__CELL_DATE ? read_date(text, &days) : PLAIN;
    if (look != PLAIN) {
        open_cell(sheet, look, "n");
        oa__buffer_append_string(&sheet->xml, "<v>");
        oa__text_append_float(&sheet->xml, days);
        oa__buffer_append_string(&sheet->xml, "</v></c>");
    } else if (kind == OA__CELL_NUMBER && fits_number(text, length)) {
        open_cell(sheet, PLAIN, "n");
        oa__buffer_format(&sheet->xml, "<v>%s</v></c>", text);
    } else if (kind == OA__CELL_BOOL) {
        open_cell(sheet, PLAIN, "b");
        oa__buffer_format(&sheet->xml, "<v>%d</v></c>", *text == 't');
    } else if (length > 0) {
        add_text(sheet, text, length);
    }
    sheet->columns++;
}

oa_status oa__sheet_writer_end_row(oa__sheet_writer *sheet, oa_error **err) {
    OA_TRY(oa__buffer_check(&sheet->xml, err));
    fprintf(sheet->file, "<row r=\"%" PRId64 "\">%s</row>", ++sheet->rows,
            oa__buffer_text(&sheet->xml));
    oa__buffer_truncate(&sheet->xml, 0);
    sheet->columns = 0;
    return ferror(sheet->file) ? oa__temp_file_failed(err) : OA_OK;
}

oa_status oa__sheet_writer_finish(oa__sheet_writer *sheet, oa_error **err) {
    fputs("</sheetData></worksheet>", sheet->file);
    if (fflush(sheet->file) || ferror(sheet->file) || fseeko(sheet->file, 0, SEEK_SET))
        return oa__temp_file_failed(err);
    return OA_OK;
}

void oa__sheet_writer_clear(oa__sheet_writer *sheet) {
    if (sheet->file)
        fclose(sheet->file);
    oa__buffer_free(&sheet->xml);
}
