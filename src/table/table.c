/* Opens a table, decides which format it has, and reads JSON Lines; delimited.c reads the other
 * formats. batch/input.c calls it. Spaces and case are those of ASCII, whatever the locale. */
#include "table/table.h"

#include "base/buffer.h"
#include "base/format/json.h"
#include "base/log.h"
#include "base/memory.h"
#include "table/delimited.h"
#include "table/formula_guard.h"
#include "table/header.h"
#include "table/last_row.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#define NO_BREAK_SPACE "\xC2\xA0"

/* The bytes of the space that the text begins with, or 0. */
static size_t space_length(const char *text) {
    if (!strncmp(text, NO_BREAK_SPACE, 2))
        return 2;
    return *text && strchr(" \t\n\v\f\r", *text) ? 1 : 0;
}

static char lower(char letter) {
    return (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
}

const char *oa__cell_trim(const oa_value *cell, size_t *length) {
    const char *start = oa_value_string(cell) ? oa_value_string(cell) : "";
    const char *end = start + (oa_value_string(cell) ? oa_value_count(cell) : 0);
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

/* What all the names have in common that oa__table_same_name() takes for this one. */
static oa_status bare_name(const char *name, oa_value **out, oa_error **err) {
    OA__BUFFER(bare);
    for (name = skip_separators(name); *name; name = skip_separators(name + 1))
        oa__buffer_append_byte(&bare, lower(*name));
    return oa__buffer_to_value(&bare, out, err);
}

bool oa__table_has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && !strcasecmp(dot, extension);
}

void oa__table_row_clear(oa__table_row *row) {
    oa_value_free(row->cells);
    oa_value_free(row->numerals);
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

/* Gives the first character of the next line that is not blank, or NUL at the end. */
static oa_status read_filled_line(oa__text_copy *text, char *first, oa_error **err) {
    size_t indent = 0;
    do {
        OA_TRY(oa__text_copy_read_line(text, err));
        indent = text->length ? strspn(text->line, " \t\n") : 0;
    } while (text->length > 0 && indent == text->length);
    *first = *(text->length ? text->line + indent : "");
    return OA_OK;
}

static oa_status parse_object(const oa__text_copy *text, oa__table_row *row, oa_error **err) {
    OA_AUTO(oa_value) value = NULL;
    OA_AUTO(oa_error) mistake = NULL;
    oa_status status =
        oa__json_read_row(text->line, text->length - 1, &value, &row->numerals, &mistake);
    int64_t column = oa_value_int(oa_value_get(oa_error_fields(mistake), "column"));
    if (status != OA_OK) {
        const char *cause = strstr(oa_error_summary(mistake), ": "); /* after its own place */
        return oa_fail(err, status, "it cannot be read as JSON at character %" PRId64 "%s", column,
                       cause ? cause : "");
    }
    if (oa_value_kind(value) != OA_KIND_MAP)
        return oa_fail(err, OA_ERR_INVALID, "it is not a JSON object");
    row->cells = OA_MOVE(value);
    return OA_OK;
}

static oa_status respell(const oa__table *file, oa_value **map, oa_error **err) {
    OA_AUTO(oa_value) spelled = OA_MOVE(*map);
    *map = oa_value_new_map();
    for (size_t i = 0; i < oa_value_count(spelled); i++) {
        const oa_value *key = oa_value_key_at(spelled, i);
        const oa_value *column = oa_value_find(file->spellings, key);
        OA_TRY(oa_value_put(map, column ? column : key, oa_value_at(spelled, i), err));
    }
    return OA_OK;
}

static oa_status json_next(oa__table *file, oa__table_row *row, oa_error **err) {
    oa__table_row_clear(row);
    char first = '\0';
    OA_TRY(read_filled_line(&file->text, &first, err));
    if (file->text.length == 0)
        return OA_OK;
    row->line = file->text.place.line;
    oa_status status = parse_object(&file->text, row, &row->problem);
    if (status != OA_OK) {
        row->cells = oa_value_new_map();
        return status == OA_ERR_NOMEM ? oa__nomem(err) : OA_OK;
    }
    if (!file->spellings)
        return OA_OK;
    OA_TRY(respell(file, &row->cells, err));
    return respell(file, &row->numerals, err);
}

/* `seen` maps each key to its bare name. `shared` gets those that two keys of one row have. */
static oa_status note_keys(const oa_value *cells, oa_value **seen, oa_value **shared,
                           oa_error **err) {
    OA_AUTO(oa_value) here = NULL;
    for (size_t i = 0; i < oa_value_count(cells); i++) {
        const oa_value *key = oa_value_key_at(cells, i);
        OA_AUTO(oa_value) bare = oa_value_ref(oa_value_find(*seen, key));
        if (!bare) {
            OA_TRY(bare_name(oa_value_string(key), &bare, err));
            OA_TRY(oa_value_put(seen, key, bare, err));
        }
        OA_TRY(oa_value_put(oa_value_find(here, bare) ? shared : &here, bare, key, err));
    }
    return OA_OK;
}

/* Spellings of one name are one column, unless some row tells them apart by having two. */
static oa_status name_columns(oa__table *file, const oa_value *seen, const oa_value *shared,
                              oa_error **err) {
    OA_AUTO(oa_value) firsts = NULL;
    for (size_t i = 0; i < oa_value_count(seen); i++) {
        const oa_value *key = oa_value_key_at(seen, i);
        const oa_value *bare = oa_value_at(seen, i);
        const oa_value *first = oa_value_find(firsts, bare);
        if (first && !oa_value_find(shared, bare)) {
            OA_TRY(oa_value_put(&file->spellings, key, first, err));
        } else {
            OA_TRY(oa_value_put(&firsts, bare, key, err));
            OA_TRY(oa_value_append(&file->columns, key, err));
        }
    }
    return OA_OK;
}

/* The columns are the keys of all the rows. */
static oa_status json_open(oa__table *file, oa_error **err) {
    __attribute__((cleanup(oa__table_row_clear))) oa__table_row row = {0};
    OA_AUTO(oa_value) seen = NULL;
    OA_AUTO(oa_value) shared = NULL;
    do {
        OA_TRY(json_next(file, &row, err));
        OA_TRY(note_keys(row.cells, &seen, &shared, err));
        if (oa_value_count(seen) > OA__TABLE_MAX_COLUMNS)
            return oa_fail(err, OA_ERR_LIMIT, "by line %" PRId64 " it has more than %d keys",
                           row.line, OA__TABLE_MAX_COLUMNS);
    } while (row.cells);
    if (!seen)
        return oa_fail(err, OA_ERR_INVALID,
                       "it is not JSON Lines, which has one whole object on each line; "
                       "`jq -c '.[]'` makes that from a JSON list");
    return name_columns(file, seen, shared, err);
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
        OA_TRY(read_filled_line(text, &first, err));
    while (is_prose(text) && text->place.line <= OA__TABLE_MAX_TITLE_ROWS);
    if (!is_fence(text))
        return oa__table_rewind(file, err);
    file->first_row = text->place;
    oa__text_place end = {.offset = text->end};
    int64_t last_line = 0;
    while (text->length > 0) {
        oa__text_place place = text->place;
        OA_TRY(read_filled_line(text, &first, err));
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

oa_status oa__table_open(oa__table *file, const char *path, const char *encoding,
                         const oa_value *names, oa_error **err) {
    char first = '\0';
    OA_TRY(oa__text_copy_open(&file->text, path, encoding, err));
    OA_TRY(enter_fence(file, err));
    OA_TRY(read_filled_line(&file->text, &first, err));
    if (file->text.length == 0)
        return oa_fail(err, OA_ERR_INVALID, "it is empty");
    file->is_json = is_json(path, first);
    if (file->is_json && first == '[')
        return oa_fail(err, OA_ERR_INVALID,
                       "it is a JSON list, and `jq -c '.[]'` turns that into JSON Lines");
    OA_TRY(oa__table_rewind(file, err));
    return file->is_json ? json_open(file, err) : delimited_open(file, path, names, err);
}

void oa__table_close(oa__table *file) {
    oa__text_copy_close(&file->text);
    oa_value_free(file->columns);
    oa_value_free(file->spellings);
}

oa_status oa__table_rewind(oa__table *file, oa_error **err) {
    return oa__text_copy_seek(&file->text, file->first_row, err);
}

oa_status oa__table_next(oa__table *file, oa__table_row *row, oa_error **err) {
    if (file->is_json)
        return json_next(file, row, err);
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
    return oa_value_kind(cell) == OA_KIND_FLOAT
               ? oa_value_find(row->numerals, oa_value_at(file->columns, column))
               : cell;
}
