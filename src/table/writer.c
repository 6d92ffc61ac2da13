/* Writes rows as JSON, or as CSV or TSV, through zlib if asked, for batch/output.c. It
 * hands a workbook's rows on. Cells hold text from models and users, so one that a spreadsheet
 * would run as a formula gets an apostrophe before it. */
#include "table/writer.h"

#include "base/format/json.h"
#include "base/memory.h"
#include "table/cells.h"
#include "table/formula_guard.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum {
    FLUSH_BYTES = 65536
};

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
        oa__buffer_append_string(&writer->text, OA__BYTE_ORDER_MARK);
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

static oa_status flush(oa__table_writer *writer, oa_error **err) {
    oa__buffer *text = &writer->text;
    OA_TRY(oa__buffer_check(text, err));
    size_t count = writer->packed ? gzfwrite(text->bytes, 1, text->length, writer->packed)
                                  : fwrite(oa__buffer_text(text), 1, text->length, writer->file);
    int code = Z_ERRNO;
    if (count != text->length) {
        gzerror(writer->packed, &code);
        return packing_failed(code, err);
    }
    oa__buffer_truncate(text, 0);
    return OA_OK;
}

static oa_status flush_if_full(oa__table_writer *writer, oa_error **err) {
    return writer->text.length >= FLUSH_BYTES || writer->text.failed ? flush(writer, err) : OA_OK;
}

/* A TSV has quotes only where it needs them, so that `cut` and `awk` can read the rest. */
static void append_text(oa__table_writer *writer, const oa_value *text, bool is_guarded) {
    const char *bytes = oa_value_string(text);
    const char *end = bytes + oa_value_count(text);
    bool is_quoted =
        writer->format.syntax == OA__TABLE_CSV || bytes + strcspn(bytes, "\t\r\n\"") < end;
    char *out = oa__buffer_extend(&writer->text, 2 * (size_t)(end - bytes) + strlen("\"'\""));
    if (!out)
        return;
    if (is_quoted)
        *out++ = '"';
    if (is_guarded)
        *out++ = '\'';
    for (const char *quote; (quote = memchr(bytes, '"', (size_t)(end - bytes)));
         bytes = quote + 1) {
        out = mempcpy(out, bytes, (size_t)(quote + 1 - bytes));
        *out++ = '"';
    }
    out = mempcpy(out, bytes, (size_t)(end - bytes));
    if (is_quoted)
        *out++ = '"';
    oa__buffer_truncate(&writer->text, (size_t)(out - writer->text.bytes));
}

oa_status oa__table_writer_add_cell(oa__table_writer *writer, const oa_value *cell,
                                    oa__cell_kind kind, oa_error **err) {
    oa__table_syntax syntax = writer->format.syntax;
    if (syntax == OA__TABLE_XLSX) {
        oa__buffer_append_byte(&writer->kinds, (char)kind);
        OA_TRY(oa__buffer_check(&writer->kinds, err));
        return oa_value_append(&writer->cells, cell ? cell : oa_value_new_null(), err);
    }
    if (writer->cell_count++ > 0)
        oa__buffer_append_byte(&writer->text, syntax == OA__TABLE_CSV ? ',' : '\t');
    oa_kind value_kind = oa_value_kind(cell);
    if (value_kind == OA_KIND_STRING) {
        append_text(writer, cell, kind != OA__CELL_NUMBER && oa__needs_formula_guard(cell));
    } else if (value_kind != OA_KIND_NULL) {
        OA_AUTO(oa_value) json = NULL;
        OA_TRY(oa__cell_as_text(cell, &json, err));
        append_text(writer, json, false);
    }
    return OA_OK;
}

static oa_status end_cells(oa__table_writer *writer, oa_error **err) {
    if (writer->format.syntax != OA__TABLE_XLSX) {
        writer->cell_count = 0;
        oa__buffer_append_string(&writer->text,
                                 writer->format.syntax == OA__TABLE_CSV ? "\r\n" : "\n");
        return flush_if_full(writer, err);
    }
    OA_AUTO(oa_value) cells = OA_MOVE(writer->cells);
    OA_TRY(oa__workbook_writer_add(&writer->workbook, cells, oa__buffer_text(&writer->kinds), err));
    oa__buffer_truncate(&writer->kinds, 0);
    return OA_OK;
}

oa_status oa__table_writer_add(oa__table_writer *writer, const oa_value *row, oa_error **err) {
    oa__table_syntax syntax = writer->format.syntax;
    if (!oa__table_format_is_json(writer->format)) {
        for (size_t i = 0, count = oa_value_count(row); i < count; i++)
            OA_TRY(oa__table_writer_add_cell(writer, oa_value_at(row, i), OA__CELL_TEXT, err));
        return end_cells(writer, err);
    }
    if (syntax == OA__TABLE_JSON_LIST)
        oa__buffer_append_string(&writer->text, writer->rows++ ? ",\n" : "[\n");
    oa__json_write(&writer->text, row, 0);
    if (syntax == OA__TABLE_JSON_LINES)
        oa__buffer_append_byte(&writer->text, '\n');
    return flush_if_full(writer, err);
}

oa_status oa__table_writer_finish(oa__table_writer *writer, oa_error **err) {
    if (writer->format.syntax == OA__TABLE_XLSX)
        return oa__workbook_writer_finish(&writer->workbook, writer->file, err);
    if (writer->format.syntax == OA__TABLE_JSON_LIST)
        oa__buffer_append_string(&writer->text, writer->rows ? "\n]\n" : "[]\n");
    OA_TRY(flush(writer, err));
    int code = writer->packed ? gzclose(OA_MOVE(writer->packed)) : Z_OK;
    return code == Z_OK ? OA_OK : packing_failed(code, err);
}

void oa__table_writer_close(oa__table_writer *writer) {
    if (writer->packed)
        gzclose(writer->packed);
    oa__buffer_free(&writer->text);
    oa__buffer_free(&writer->kinds);
    oa_value_free(writer->cells);
    oa__workbook_writer_clear(&writer->workbook);
}
