/* Reads the rows of JSON Lines or of a JSON list, for table.c. Each row is parsed alone, so a bad
 * one spoils no other, and a list is never whole in memory. */
#include "table/json_rows.h"

#include "base/format/json.h"
#include "base/memory.h"

#include <inttypes.h>
#include <string.h>

static oa_status parse_object(const char *text, size_t length, oa__table_row *row, oa_error **err) {
    OA_AUTO(oa_value) value = NULL;
    OA_AUTO(oa_error) mistake = NULL;
    oa_status status = oa__json_read_row(text, length, &value, &row->numerals, &mistake);
    int64_t line = oa_value_int(oa_value_get(oa_error_fields(mistake), "line"));
    int64_t column = oa_value_int(oa_value_get(oa_error_fields(mistake), "column"));
    if (status != OA_OK) {
        const char *cause = strstr(oa_error_summary(mistake), ": "); /* after its own place */
        row->line += line > 1 ? line - 1 : 0;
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

static oa_status parse_row(const oa__table *file, const char *text, size_t length,
                           oa__table_row *row, oa_error **err) {
    oa_status status = parse_object(text, length, row, &row->problem);
    if (status != OA_OK) {
        row->cells = oa_value_new_map();
        return status == OA_ERR_NOMEM ? oa__nomem(err) : OA_OK;
    }
    if (!file->spellings)
        return OA_OK;
    OA_TRY(respell(file, &row->cells, err));
    return respell(file, &row->numerals, err);
}

static int read_past_spaces(oa__text_copy *text) {
    int byte = ' ';
    while (byte == ' ' || byte == '\t' || byte == '\n')
        byte = oa__text_copy_read_byte(text);
    return byte;
}

/* Reads from `byte` up to the comma or the bracket that ends an item, and gives that, or else EOF.
 * Only quotes and brackets matter here, since the parser judges the rest. */
static int read_item(oa__text_copy *text, int byte, oa__buffer *item) {
    size_t depth = 0;
    for (bool is_quoted = false, is_escaped = false; byte != EOF && !item->failed;
         byte = oa__text_copy_read_byte(text)) {
        if (!is_quoted && depth == 0 && (byte == ',' || byte == ']'))
            return byte;
        oa__buffer_append_byte(item, (char)byte);
        if (!is_quoted && (byte == '{' || byte == '['))
            depth++;
        else if (!is_quoted && depth > 0 && (byte == '}' || byte == ']'))
            depth--;
        else if (!is_escaped && byte == '"')
            is_quoted = !is_quoted;
        is_escaped = is_quoted && !is_escaped && byte == '\\';
    }
    return EOF;
}

/* Leaves the closing bracket unread, so that each later call finds the end again. */
static oa_status check_list_end(oa__text_copy *text, oa_error **err) {
    oa__text_place bracket = {text->place.offset - 1, text->place.line};
    if (read_past_spaces(text) != EOF)
        return oa_fail(err, OA_ERR_INVALID,
                       "its JSON list ends on line %" PRId64 ", and more text follows",
                       bracket.line + 1);
    return oa__text_copy_seek(text, bracket, err);
}

static oa_status next_item(oa__table *file, oa__table_row *row, oa_error **err) {
    oa__text_copy *text = &file->text;
    OA__BUFFER(item);
    item.max_bytes = OA__TABLE_MAX_ROW_BYTES;
    int end = ',';
    while (end == ',' && item.length == 0) {
        int first = read_past_spaces(text);
        row->line = text->place.line + (first != EOF);
        end = read_item(text, first, &item);
    }
    if (item.is_full)
        return oa_fail(err, OA_ERR_LIMIT, "the item on line %" PRId64 " is longer than %zu MiB",
                       row->line, OA__TABLE_MAX_ROW_BYTES >> 20);
    OA_TRY(oa__buffer_check(&item, err));
    if (end == EOF)
        return oa_fail(err, OA_ERR_INVALID,
                       "its JSON list does not end: it is cut off, or the item on line %" PRId64
                       " leaves a quote or a bracket open",
                       row->line);
    if (end == ']')
        OA_TRY(check_list_end(text, err));
    return item.length ? parse_row(file, item.bytes, item.length, row, err) : OA_OK;
}

oa_status oa__json_rows_next(oa__table *file, oa__table_row *row, oa_error **err) {
    oa__table_row_clear(row);
    if (file->is_json_list)
        return next_item(file, row, err);
    oa__text_copy *text = &file->text;
    char first = '\0';
    OA_TRY(oa__text_copy_read_filled_line(text, &first, err));
    if (text->length == 0)
        return OA_OK;
    row->line = text->place.line;
    return parse_row(file, text->line, text->length - 1, row, err);
}

/* `seen` maps each key to its bare name. `shared` gets those that two keys of one row have. */
static oa_status note_keys(const oa_value *cells, oa_value **seen, oa_value **shared,
                           oa_error **err) {
    OA_AUTO(oa_value) here = NULL;
    for (size_t i = 0; i < oa_value_count(cells); i++) {
        const oa_value *key = oa_value_key_at(cells, i);
        OA_AUTO(oa_value) bare = oa_value_ref(oa_value_find(*seen, key));
        if (!bare) {
            OA_TRY(oa__table_bare_name(oa_value_string(key), &bare, err));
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

static void enter_list(oa__table *file) {
    int byte = 0;
    while (byte != '[' && byte != EOF)
        byte = oa__text_copy_read_byte(&file->text);
    file->first_row = file->text.place;
}

oa_status oa__json_rows_open(oa__table *file, oa_error **err) {
    __attribute__((cleanup(oa__table_row_clear))) oa__table_row row = {0};
    OA_AUTO(oa_value) seen = NULL;
    OA_AUTO(oa_value) shared = NULL;
    bool has_object = false;
    if (file->is_json_list)
        enter_list(file);
    do {
        OA_TRY(oa__json_rows_next(file, &row, err));
        has_object |= row.cells && !row.problem;
        OA_TRY(note_keys(row.cells, &seen, &shared, err));
        if (oa_value_count(seen) > OA__TABLE_MAX_COLUMNS)
            return oa_fail(err, OA_ERR_LIMIT, "by line %" PRId64 " it has more than %d keys",
                           row.line, OA__TABLE_MAX_COLUMNS);
    } while (row.cells);
    if (seen)
        return name_columns(file, seen, shared, err);
    if (has_object)
        return oa_fail(err, OA_ERR_INVALID, "its objects are all empty, so no key fills a field");
    if (file->is_json_list)
        return oa_fail(err, OA_ERR_INVALID, "its JSON list has no objects, such as {\"text\": 1}");
    return oa_fail(err, OA_ERR_INVALID,
                   "it is not JSON Lines, which has one whole object on each line, nor a list of "
                   "objects; `jq .KEY` takes a list out of an object");
}
