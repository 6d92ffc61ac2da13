/* Writes rows as JSON, or as CSV or TSV with libcsv, through zlib if asked, for batch/output.c. It
 * hands a workbook's rows on. Cells hold text from models and users, so one that a spreadsheet
 * would run as a formula gets an apostrophe before it. */
#include "table/writer.h"

#include "base/format/json.h"
#include "base/memory.h"
#include "table/cells.h"
#include "table/formula_guard.h"

#include <csv.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

oa_status oa__table_format_of(const char *path, oa__table_format *out, oa_error **err) {
    static const char *const written[] = {[OA__TABLE_JSON_LINES] = ".jsonl",
                                          [OA__TABLE_JSON_LIST] = ".json",
                                          [OA__TABLE_CSV] = ".csv",
                                          [OA__TABLE_TSV] = ".tsv",
                                          [OA__TABLE_XLSX] = ".xlsx"};
    static const char *const others[] = {
        ".xls",  ".xlsm", ".xlsb", ".ods",    ".numbers", ".parquet", ".arrow", ".feather",
        ".avro", ".orc",  ".db",   ".sqlite", ".sqlite3", ".duckdb",  ".sql",   ".xml",
        ".html", ".htm",  ".md",   ".yaml",   ".yml",     ".pdf",     ".docx",  ".zip",
        ".tar",  ".tgz",  ".bz2",  ".xz",     ".zst",     ".7z"};
    *out = (oa__table_format){.is_gzip = oa__table_has_extension(path, ".gz")};
    for (size_t i = 0; i < OA__COUNT(written); i++)
        if (oa__table_has_extension(path, written[i]))
            out->syntax = (oa__table_syntax)i;
    const char *refused = out->is_gzip && out->syntax == OA__TABLE_XLSX ? ".xlsx.gz" : NULL;
    for (size_t i = 0; i < OA__COUNT(others); i++)
        if (oa__table_has_extension(path, others[i]))
            refused = others[i];
    if (!refused)
        return OA_OK;
    return oa_fail(err, OA_ERR_INVALID,
                   "%s cannot be written: end the name in .xlsx, or in .csv, .tsv, .json or .jsonl "
                   "with or without .gz",
                   refused);
}

static oa_status cannot_write(oa_error **err) {
    return oa_fail(err, OA_ERR_IO, "%s", strerror(errno));
}

static oa_status packing_failed(int code, oa_error **err) {
    return code == Z_MEM_ERROR ? oa__nomem(err) : cannot_write(err);
}

oa_status oa__table_writer_open(oa__table_writer *writer, FILE *file, oa__table_format format,
                                oa_error **err) {
    *writer = (oa__table_writer){format, file};
    if (format.has_bom && (format.syntax == OA__TABLE_CSV || format.syntax == OA__TABLE_TSV))
        oa__buffer_append_string(&writer->line, OA__BYTE_ORDER_MARK);
    if (!format.is_gzip)
        return OA_OK;
    int descriptor = fcntl(fileno(file), F_DUPFD_CLOEXEC, 0);
    if (descriptor < 0)
        return cannot_write(err);
    writer->packed = gzdopen(descriptor, "w");
    if (!writer->packed)
        close(descriptor);
    return oa__made(writer->packed, err);
}

static oa_status flush_line(oa__table_writer *writer, oa_error **err) {
    oa__buffer *line = &writer->line;
    OA_TRY(oa__buffer_check(line, err));
    size_t count = writer->packed ? gzfwrite(line->bytes, 1, line->length, writer->packed)
                                  : fwrite(oa__buffer_text(line), 1, line->length, writer->file);
    int code = Z_ERRNO;
    if (count != line->length) {
        gzerror(writer->packed, &code);
        return packing_failed(code, err);
    }
    oa__buffer_truncate(line, 0);
    return OA_OK;
}

/* A TSV has quotes only where it needs them, so that `cut` and `awk` can read the rest. */
static oa_status add_cell(oa__table_writer *writer, const oa_value *cell, bool is_number,
                          oa_error **err) {
    if (oa_value_kind(cell) == OA_KIND_NULL)
        return OA_OK;
    OA_AUTO(oa_value) text = NULL;
    OA_TRY(oa__cell_as_text(cell, &text, err));
    OA__BUFFER(marked);
    if (oa_value_string(cell) && !is_number && oa__needs_formula_guard(cell))
        oa__buffer_append_byte(&marked, '\'');
    oa__buffer_append(&marked, oa_value_string(text), oa_value_count(text));
    OA_TRY(oa__buffer_check(&marked, err));
    const char *bytes = oa__buffer_text(&marked);
    if (writer->format.syntax == OA__TABLE_TSV && strcspn(bytes, "\t\r\n\"") == marked.length) {
        oa__buffer_append(&writer->line, bytes, marked.length);
        return OA_OK;
    }
    size_t length = csv_write(NULL, 0, bytes, marked.length);
    char *room = oa__buffer_extend(&writer->line, length);
    if (room)
        csv_write(room, length, bytes, marked.length);
    return OA_OK;
}

static oa_status add_record(oa__table_writer *writer, const oa_value *cells, const char *kinds,
                            oa_error **err) {
    bool is_csv = writer->format.syntax == OA__TABLE_CSV;
    for (size_t i = 0; i < oa_value_count(cells); i++) {
        if (i > 0)
            oa__buffer_append_byte(&writer->line, is_csv ? ',' : '\t');
        OA_TRY(add_cell(writer, oa_value_at(cells, i), *kinds == OA__CELL_NUMBER, err));
        kinds += *kinds != '\0';
    }
    oa__buffer_append_string(&writer->line, is_csv ? "\r\n" : "\n");
    return flush_line(writer, err);
}

oa_status oa__table_writer_add(oa__table_writer *writer, const oa_value *row, const char *kinds,
                               oa_error **err) {
    oa__table_syntax syntax = writer->format.syntax;
    if (syntax == OA__TABLE_XLSX)
        return oa__workbook_writer_add(&writer->workbook, row, kinds ? kinds : "", err);
    if (!oa__table_format_is_json(writer->format))
        return add_record(writer, row, kinds ? kinds : "", err);
    if (syntax == OA__TABLE_JSON_LIST)
        oa__buffer_append_string(&writer->line, writer->rows++ ? ",\n" : "[\n");
    oa__json_write(&writer->line, row, 0);
    if (syntax == OA__TABLE_JSON_LINES)
        oa__buffer_append_byte(&writer->line, '\n');
    return flush_line(writer, err);
}

oa_status oa__table_writer_finish(oa__table_writer *writer, oa_error **err) {
    if (writer->format.syntax == OA__TABLE_XLSX)
        return oa__workbook_writer_finish(&writer->workbook, writer->file, err);
    if (writer->format.syntax == OA__TABLE_JSON_LIST)
        oa__buffer_append_string(&writer->line, writer->rows ? "\n]\n" : "[]\n");
    OA_TRY(flush_line(writer, err));
    int code = writer->packed ? gzclose(OA_MOVE(writer->packed)) : Z_OK;
    return code == Z_OK ? OA_OK : packing_failed(code, err);
}

void oa__table_writer_close(oa__table_writer *writer) {
    if (writer->packed)
        gzclose(writer->packed);
    oa__buffer_free(&writer->line);
    oa__workbook_writer_clear(&writer->workbook);
}
