/* Opens a table, decides which format it has, and hands each row to that format's reader.
 * batch/input.c calls it. Spaces and case are those of ASCII, whatever the locale. */
#include "table/table.h"

#include "base/buffer.h"
#include "base/log.h"
#include "base/memory.h"
#include "table/delimited.h"
#include "table/folder.h"
#include "table/formula_guard.h"
#include "table/grid.h"
#include "table/header.h"
#include "table/json_rows.h"
#include "table/last_row.h"
#include "table/xlsx/workbook.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#define NO_BREAK_SPACE "\xC2\xA0"

/* The bytes of the space that the text begins with, or 0. */
static size_t space_length(const char *text) {
    if (text[0] == NO_BREAK_SPACE[0] && text[1] == NO_BREAK_SPACE[1])
        return 2;
    return *text == ' ' || (*text >= '\t' && *text <= '\r') ? 1 : 0;
}

static char lower(char letter) {
    return (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
}

const char *oa__cell_trim(const oa_value *cell, size_t *length) {
    const char *text = oa_value_string(cell);
    const char *start = text ? text : "";
    const char *end = start + (text ? oa_value_count(cell) : 0);
    while (space_length(start))
        start += space_length(start);
    while (end > start &&
           (space_length(end - 1) || (end - start > 1 && space_length(end - 2) == 2)))
        end -= space_length(end - 1) ? 1 : 2;
    *length = (size_t)(end - start);
    return start;
}

static const char *skip_separators(const char *name) {
    while (*name == '-' || *name == '_' || space_length(name))
        name += space_length(name) ? space_length(name) : 1;
    return name;
}

bool oa__table_same_name(const char *left, const char *right) {
    for (;; left++, right++) {
        left = skip_separators(left);
        right = skip_separators(right);
        if (lower(*left) != lower(*right))
            return false;
        if (!*left)
            return true;
    }
}

oa_status oa__table_bare_name(const char *name, oa_value **out, oa_error **err) {
    OA__BUFFER(bare);
    for (name = skip_separators(name); *name; name = skip_separators(name + 1))
        oa__buffer_append_byte(&bare, lower(*name));
    return oa__buffer_to_value(&bare, out, err);
}

bool oa__table_has_extension(const char *path, const char *extension) {
    size_t length = strlen(path);
    if (length > strlen(".gz") && !strcasecmp(path + length - strlen(".gz"), ".gz") &&
        strcmp(extension, ".gz") != 0)
        length -= strlen(".gz");
    size_t count = strlen(extension);
    return length >= count && !strncasecmp(path + length - count, extension, count);
}

void oa__table_row_clear(oa__table_row *row) {
    oa_value_free(row->cells);
    oa_value_free(row->numerals);
    oa_value_free(row->kinds);
    oa_value_free(row->version);
    oa_error_free(row->problem);
    *row = (oa__table_row){0};
}

oa_status oa__table_row_refuse(oa__table_row *row, oa_error **err, const char *format, ...) {
    OA__BUFFER(text);
    va_list arguments;
    va_start(arguments, format);
    oa__buffer_vformat(&text, format, arguments);
    va_end(arguments);
    OA_TRY(oa__buffer_check(&text, err));
    oa_status status = oa_fail(&row->problem, OA_ERR_INVALID, "%s", oa__buffer_text(&text));
    return status == OA_ERR_NOMEM ? oa__nomem(err) : OA_OK;
}

static bool is_json(const char *path, char first) {
    if (oa__table_has_extension(path, ".csv") || oa__table_has_extension(path, ".tsv"))
        return false;
    return first == '{' || oa__table_has_extension(path, ".jsonl") ||
           oa__table_has_extension(path, ".ndjson") || oa__table_has_extension(path, ".json");
}

static bool is_fence(const oa__text_copy *text) {
    const char *start = text->length ? text->line + strspn(text->line, " ") : "";
    return !strncmp(start, "```", 3) || !strncmp(start, "~~~", 3);
}

/* Whether the line is a sentence or a heading, which no header is. A quote that it leaves open may
 * begin a cell with a fence of its own. */
static bool is_prose(const oa__text_copy *text) {
    size_t quotes = 0;
    for (size_t i = 0; i < text->length; i++)
        quotes += text->line[i] == '"';
    return text->length > 1 && quotes % 2 == 0 &&
           (strchr(":.!?*", text->line[text->length - 2]) || !strncmp(text->line, "# ", 2) ||
            !strncmp(text->line, "##", 2));
}

/* A table that was pasted from a chat comes in a Markdown code fence, perhaps after some
 * prose. This narrows the text to what is inside. */
static oa_status enter_fence(oa__table *file, oa_error **err) {
    oa__text_copy *text = &file->text;
    char first = '\0';
    do
        OA_TRY(oa__text_copy_read_filled_line(text, &first, err));
    while (is_prose(text) && text->place.line <= OA__TABLE_MAX_TITLE_ROWS);
    if (!is_fence(text))
        return oa__table_rewind(file, err);
    file->first_row = text->place;
    oa__text_place end = {.offset = text->end};
    int64_t last_line = 0;
    while (text->length > 0) {
        oa__text_place place = text->place;
        OA_TRY(oa__text_copy_read_filled_line(text, &first, err));
        if (is_fence(text))
            end = place;
        last_line = is_fence(text) ? 0 : text->length ? text->place.line : last_line;
    }
    if (end.line && last_line)
        oa__log(OA_LOG_WARNING,
                "the text after the table's code fence, up to line %" PRId64 ", is left out",
                last_line);
    text->end = end.offset;
    return oa__table_rewind(file, err);
}

static bool has_column(const oa__table *file, const char *name) {
    for (size_t i = 0; i < oa_value_count(file->columns); i++)
        if (!strcmp(oa_value_string(oa_value_at(file->columns, i)), name))
            return true;
    return false;
}

static oa_status delimited_open(oa__table *file, const char *path, const oa_value *names,
                                oa_error **err) {
    OA_TRY(oa__header_find(file, names, err));
    file->narrowest = oa_value_count(file->columns);
    file->has_formula_guards = has_column(file, "status") && has_column(file, "error");
    bool is_tsv = file->delimiter == '\t' ||
                  (file->delimiter == OA__NO_DELIMITER && oa__table_has_extension(path, ".tsv"));
    return is_tsv && file->text.has_quotes ? oa__delimited_detect_plain_quotes(file, err) : OA_OK;
}

static oa_status text_open(oa__table *file, const char *path, const oa_value *names,
                           oa_error **err) {
    oa__text_copy *text = &file->text;
    char first = '\0';
    if (!text->is_json_list)
        OA_TRY(enter_fence(file, err));
    OA_TRY(oa__text_copy_read_filled_line(text, &first, err));
    if (text->length == 0)
        return oa_fail(err, OA_ERR_INVALID, "it is empty");
    file->is_json_list =
        oa__starts_json_list(text->line, text->length) || (first == '[' && is_json(path, first));
    file->is_json = file->is_json_list || is_json(path, first);
    OA_TRY(oa__table_rewind(file, err));
    return file->is_json ? oa__json_rows_open(file, err) : delimited_open(file, path, names, err);
}

static oa_status refuse_other_formats(const oa__table_source *source, const char *path,
                                      oa_error **err) {
    if (oa__table_source_starts_with(source, "\xD0\xCF\x11\xE0", 4))
        return oa_fail(err, OA_ERR_INVALID,
                       "it is an .xls workbook, or one with a password, and neither can be read: "
                       "save it as .xlsx with no password");
    if (oa__table_source_starts_with(source, "PAR1\x15", 5) ||
        oa__table_has_extension(path, ".parquet"))
        return oa_fail(
            err, OA_ERR_INVALID,
            "it is a Parquet file, which cannot be read: convert it to CSV or JSON Lines");
    return OA_OK;
}

static oa_status copy_file(oa__table *file, const char *path, const oa__table_options *options,
                           oa_error **err) {
    __attribute__((cleanup(oa__table_source_close))) oa__table_source source = {0};
    OA_TRY(oa__table_source_open(&source, path, err));
    OA_TRY(refuse_other_formats(&source, path, err));
    file->is_grid = oa__table_source_starts_with(&source, "PK\3\4", 4);
    if (file->is_grid)
        return oa__workbook_copy(file, &source, options->sheet, err);
    return oa__text_copy_fill(&file->text, &source, options->encoding, err);
}

oa_status oa__table_load(oa__table *file, const char *path, const oa__table_options *options,
                         oa_error **err) {
    struct stat facts;
    file->is_folder = strcmp(path, "-") != 0 && stat(path, &facts) == 0 && S_ISDIR(facts.st_mode);
    file->is_grid = file->is_folder;
    OA_TRY(oa__text_copy_open(&file->text, err));
    OA_TRY(file->is_folder ? oa__folder_copy(file, path, options->output, err)
                           : copy_file(file, path, options, err));
    if (options->sheet && !file->sheet)
        return oa_fail(err, OA_ERR_INVALID, "it is not an .xlsx workbook, so leave out --sheet");
    return oa__text_copy_finish(&file->text, err);
}

oa_status oa__table_find_columns(oa__table *file, const char *path, const oa_value *names,
                                 oa_error **err) {
    OA_TRY(oa__table_rewind(file, err));
    if (file->is_folder)
        return OA_OK;
    return file->is_grid ? oa__header_find(file, names, err) : text_open(file, path, names, err);
}

void oa__table_close(oa__table *file) {
    oa__text_copy_close(&file->text);
    oa_value_free(file->columns);
    oa_value_free(file->spellings);
    oa_value_free(file->sheet);
    oa_value_free(file->other_sheets);
}

oa_status oa__table_rewind(oa__table *file, oa_error **err) {
    return oa__text_copy_seek(&file->text, file->first_row, err);
}

oa_status oa__table_next(oa__table *file, oa__table_row *row, oa_error **err) {
    if (file->is_json)
        return oa__json_rows_next(file, row, err);
    if (file->is_folder)
        return oa__grid_read(file, row, err);
    OA_TRY(oa__delimited_next(file, row, err));
    OA_TRY(oa__last_row_check(file, row, err));
    return file->has_formula_guards ? oa__remove_formula_guards(&row->cells, err) : OA_OK;
}

const oa_value *oa__table_cell(const oa__table *file, const oa__table_row *row, size_t column) {
    return file->is_json ? oa_value_find(row->cells, oa_value_at(file->columns, column))
                         : oa_value_at(row->cells, column);
}

const oa_value *oa__table_cell_as_written(const oa__table *file, const oa__table_row *row,
                                          size_t column) {
    const oa_value *cell = oa__table_cell(file, row, column);
    return file->is_json && oa_value_kind(cell) == OA_KIND_FLOAT
               ? oa_value_find(row->numerals, oa_value_at(file->columns, column))
               : cell;
}

oa__cell_kind oa__table_cell_kind(const oa__table *file, const oa__table_row *row, size_t column) {
    if (column < oa_value_count(row->kinds))
        return (oa__cell_kind)oa_value_string(row->kinds)[column];
    bool is_float =
        file->is_json && oa_value_kind(oa__table_cell(file, row, column)) == OA_KIND_FLOAT;
    return is_float ? OA__CELL_NUMBER : OA__CELL_TEXT;
}
