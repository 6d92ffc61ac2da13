/* Matches a table's columns to a graph's fields, and turns each row into the input and the metadata
 * of a run. open.c opens it, and rows.c and row_index.c read it. A row that cannot be converted
 * carries its problem, and does not fail the batch. */
#include "batch/input.h"

#include "base/memory.h"
#include "batch/digest.h"
#include "batch/host_rows.h"
#include "graph/build/definition.h"
#include "table/cells.h"
#include "table/numerals.h"

#include <inttypes.h>
#include <string.h>

enum {
    MAX_LISTED_NAMES = 20,
    LIST_BYTES = 1024
};

static const oa_value *declared_fields(const oa__batch_input *table) {
    return oa_value_get(oa_graph_describe(table->graph), "fields");
}

static const char *column_name(const oa__batch_input *table, const oa_value *index) {
    return oa_value_string(oa_value_at(table->file.columns, (size_t)oa_value_int(index)));
}

static const oa_value *cell_at(const oa__batch_input *table, const oa__table_row *row,
                               const oa_value *index) {
    return oa__table_cell(&table->file, row, (size_t)oa_value_int(index));
}

static const oa_value *text_at(const oa__batch_input *table, const oa__table_row *row,
                               const oa_value *index) {
    return oa__table_cell_as_written(&table->file, row, (size_t)oa_value_int(index));
}

static oa__cell_kind kind_at(const oa__batch_input *table, const oa__table_row *row,
                             const oa_value *index) {
    return oa__table_cell_kind(&table->file, row, (size_t)oa_value_int(index));
}

/* Writes the first of a list's items or of a map's keys. */
static const char *list_names(const oa_value *names, char list[LIST_BYTES]) {
    size_t length = 0;
    *list = '\0';
    for (size_t i = 0; i < oa_value_count(names) && i <= MAX_LISTED_NAMES; i++) {
        const oa_value *name = oa_value_key_at(names, i);
        length += (size_t)snprintf(list + length, LIST_BYTES - length,
                                   i < MAX_LISTED_NAMES ? "%s\"%.40s\"" : "%s...", i ? ", " : "",
                                   oa_value_string(name ? name : oa_value_at(names, i)));
    }
    return list;
}

static bool is_used(const oa_value *targets, size_t column) {
    for (size_t i = 0; i < oa_value_count(targets); i++)
        if ((size_t)oa_value_int(oa_value_at(targets, i)) == column)
            return true;
    return false;
}

static bool is_exactly(const char *left, const char *right) {
    return !strcmp(left, right);
}

/* Counts the columns of a name, apart from those in `taken`, and gives the last. */
static size_t find_columns(const oa__batch_input *table, const char *name,
                           bool (*same)(const char *, const char *), const oa_value *taken,
                           size_t *index) {
    size_t count = 0;
    for (size_t i = 0; i < oa_value_count(table->file.columns); i++) {
        if (same(name, oa_value_string(oa_value_at(table->file.columns, i))) &&
            !is_used(taken, i)) {
            *index = i;
            count++;
        }
    }
    return count;
}

static oa_status bind_column(oa_value **targets, const oa_value *target, size_t column,
                             oa_error **err) {
    OA_AUTO(oa_value) index = oa_value_new_int((int64_t)column);
    return oa_value_put(targets, target, index, err);
}

static oa_status bind_choices(const oa__batch_input *table, const oa_value *choices,
                              oa_value **targets, oa_error **err) {
    for (size_t i = 0; i < oa_value_count(choices); i++) {
        const char *name = oa_value_string(oa_value_at(choices, i));
        size_t column = 0;
        size_t count = find_columns(table, name, is_exactly, NULL, &column);
        if (count == 0)
            count = find_columns(table, name, oa__table_same_name, NULL, &column);
        char list[LIST_BYTES];
        if (count != 1)
            return oa_fail(err, OA_ERR_INVALID, "it has %s column \"%.80s\": its columns are %s",
                           count ? "more than one" : "no", name,
                           list_names(table->file.columns, list));
        OA_TRY(bind_column(targets, oa_value_key_at(choices, i), column, err));
    }
    return OA_OK;
}

static oa_status match_by_name(oa__batch_input *table, oa_error **err) {
    const oa_value *declared = declared_fields(table);
    OA_AUTO(oa_value) chosen = oa_value_ref(table->fields);
    char list[LIST_BYTES];
    for (size_t i = 0; i < oa_value_count(declared); i++) {
        const oa_value *field = oa_value_key_at(declared, i);
        const char *name = oa_value_string(field);
        if (oa_value_find(chosen, field))
            continue;
        size_t column = 0;
        size_t count = find_columns(table, name, oa__table_same_name, chosen, &column);
        if (count == 1)
            OA_TRY(bind_column(&table->fields, field, column, err));
        else if (count > 1 || !oa_value_get(oa_value_at(declared, i), "default"))
            return oa_fail(err, OA_ERR_INVALID,
                           "%s column fills the field \"%s\": its columns are %s; choose one with "
                           "--column COLUMN=%s",
                           count ? "more than one" : "no", name,
                           list_names(table->file.columns, list), name);
    }
    if (table->fields)
        return OA_OK;
    return oa_fail(err, OA_ERR_INVALID,
                   "no column fills any field: its columns are %s; use --column COLUMN=FIELD",
                   list_names(table->file.columns, list));
}

static oa_status check_fields(const oa__batch_input *table, const oa_value *choices,
                              oa_error **err) {
    char list[LIST_BYTES];
    for (size_t i = 0; i < oa_value_count(choices); i++)
        if (!oa_value_find(declared_fields(table), oa_value_key_at(choices, i)))
            return oa_fail(err, OA_ERR_INVALID,
                           "--column: the pipeline has no field \"%.80s\": its fields are %s",
                           oa_value_string(oa_value_key_at(choices, i)),
                           list_names(declared_fields(table), list));
    return OA_OK;
}

static oa_status list_expected(const oa__batch_input *table, const oa_value *fields,
                               const oa_value *keys, oa_value **names, oa_error **err) {
    const oa_value *declared = declared_fields(table);
    for (size_t i = 0; i < oa_value_count(declared); i++) {
        const oa_value *field = oa_value_key_at(declared, i);
        const oa_value *chosen = oa_value_find(fields, field);
        bool is_needed = chosen || !oa_value_get(oa_value_at(declared, i), "default");
        OA_TRY(oa_value_put(names, chosen ? chosen : field, oa_value_new_bool(is_needed), err));
    }
    for (size_t i = 0; i < oa_value_count(keys); i++)
        OA_TRY(oa_value_put(names, oa_value_at(keys, i), oa_value_new_bool(true), err));
    return OA_OK;
}

/* Whether 1,234 is more or less than 2 shows only in the file's other numbers. */
static oa_status find_decimal_marks(oa__batch_input *table, oa_error **err) {
    OA_AUTO(oa_value) numeric = NULL;
    for (size_t i = 0; i < oa_value_count(table->fields); i++) {
        const oa_value *field =
            oa_value_find(declared_fields(table), oa_value_key_at(table->fields, i));
        if (oa__cell_is_numeric(oa_value_string(oa_value_get(field, "type"))))
            OA_TRY(oa_value_append(&numeric, oa_value_at(table->fields, i), err));
    }
    if (!numeric)
        return OA_OK;
    __attribute__((cleanup(oa__table_row_clear))) oa__table_row row = {0};
    OA_TRY(oa__table_rewind(&table->file, err));
    do {
        OA_TRY(oa__table_next(&table->file, &row, err));
        for (size_t i = 0; !row.problem && i < oa_value_count(numeric); i++)
            if (kind_at(table, &row, oa_value_at(numeric, i)) == OA__CELL_TEXT)
                table->marks |=
                    oa__cell_decimal_mark(cell_at(table, &row, oa_value_at(numeric, i)));
    } while (row.cells);
    return OA_OK;
}

static oa_status map_columns(oa__batch_input *table, const oa_batch_options *options,
                             oa_error **err) {
    OA_AUTO(oa_value) names = NULL;
    OA_AUTO(oa_value) kept = NULL;
    for (size_t i = 0; i < oa_value_count(options->keep); i++)
        OA_TRY(
            oa_value_put(&kept, oa_value_at(options->keep, i), oa_value_at(options->keep, i), err));
    OA_TRY(list_expected(table, options->columns, options->metadata_columns, &names, err));
    OA_TRY(oa__table_find_columns(&table->file, table->path, names, err));
    OA_TRY(bind_choices(table, options->columns, &table->fields, err));
    OA_TRY(bind_choices(table, options->metadata_columns, &table->keys, err));
    OA_TRY(match_by_name(table, err));
    OA_TRY(bind_choices(table, kept, &table->kept, err));
    return find_decimal_marks(table, err);
}

/* What is wrong with a workbook's first sheet is often that another was meant. */
static oa_status name_table(const oa__batch_input *table, oa_status status, oa_error **err) {
    const oa__table *file = &table->file;
    char list[LIST_BYTES];
    if (status == OA_OK)
        return OA_OK;
    if (!file->sheet)
        return oa_error_wrap(err, status, "%s", table->path);
    return oa_error_wrap(err, status, "%s, sheet \"%.40s\"%s%s%s", table->path,
                         oa_value_string(file->sheet),
                         file->other_sheets ? " (--sheet can name " : "",
                         list_names(file->other_sheets, list), file->other_sheets ? ")" : "");
}

oa_status oa__batch_input_load(oa__batch_input *table, const char *path,
                               const oa_batch_options *options, const char *output,
                               oa_error **err) {
    if (!path == !options->next_row)
        return oa_fail(err, OA_ERR_INVALID, "give either the path of the rows or `next_row`");
    OA_TRY(oa__made(table->path = oa__strdup(path ? path : OA__HOST_ROWS), err));
    table->is_from_host = !path;
    if (!path)
        return name_table(table, oa__host_rows_load(&table->file, options, err), err);
    oa__table_options loading = {options->encoding, options->sheet, output};
    return name_table(table, oa__table_load(&table->file, path, &loading, err), err);
}

oa_status oa__batch_input_bind(oa__batch_input *table, const oa_batch_options *options,
                               const oa_graph *graph, oa_error **err) {
    table->graph = graph;
    OA_TRY(check_fields(table, options->columns, err));
    OA_TRY(oa_metadata_check(options->metadata_columns, err));
    if (options->next_row && table->file.text.size == 0)
        return OA_OK; /* a host that has no rows names no columns either */
    return name_table(table, map_columns(table, options, err), err);
}

void oa__batch_input_close(oa__batch_input *table) {
    oa__table_close(&table->file);
    oa_value_free(table->fields);
    oa_value_free(table->keys);
    oa_value_free(table->kept);
    oa_value_free(table->given);
    oa__free(table->path);
}

static oa_status name_columns(const oa__batch_input *table, const oa_value *targets,
                              oa_value **names, oa_error **err) {
    for (size_t i = 0; i < oa_value_count(targets); i++) {
        size_t column = (size_t)oa_value_int(oa_value_at(targets, i));
        OA_TRY(oa_value_put(names, oa_value_key_at(targets, i),
                            oa_value_at(table->file.columns, column), err));
    }
    return OA_OK;
}

oa_status oa__batch_input_describe(const oa__batch_input *table, oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) fields = oa_value_new_map();
    OA_AUTO(oa_value) keys = oa_value_new_map();
    OA_AUTO(oa_value) ignored = oa_value_new_list();
    OA_TRY(name_columns(table, table->fields, &fields, err));
    OA_TRY(name_columns(table, table->keys, &keys, err));
    for (size_t i = 0; i < oa_value_count(table->file.columns); i++) {
        const oa_value *name = oa_value_at(table->file.columns, i);
        if (oa_value_count(name) > 0 && !is_used(table->fields, i) && !is_used(table->keys, i) &&
            !is_used(table->kept, i))
            OA_TRY(oa_value_append(&ignored, name, err));
    }
    *out = oa_value_pack("{s:I, s:v, s:v, s:v, s:v?, s:v?}", "header_line", table->file.header_line,
                         "fields", fields, "metadata", keys, "ignored", ignored, "sheet",
                         table->file.sheet, "other_sheets", table->file.other_sheets);
    return oa__made(*out, err);
}

oa_status oa__batch_input_identify(oa__batch_input *table, oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) text = NULL;
    OA_TRY(oa__digest_file(table->file.text.file, &text, err));
    OA_TRY(oa__batch_input_rewind(table, err));
    *out = oa_value_pack("[v, I, v, v, v, v]", text, table->file.header_line, table->file.columns,
                         table->fields, table->keys, table->kept);
    return oa__made(*out, err);
}

/* Rows. */

void oa__input_row_clear(oa__input_row *row) {
    oa__table_row_clear(&row->raw);
    oa_value_free(OA_MOVE(row->input));
    oa_value_free(OA_MOVE(row->metadata));
}

/* Such a cell has text to show in the output, but none that a run should be given. */
static oa_status check_has_value(const oa__batch_input *table, const oa__table_row *row,
                                 const oa_value *index, oa_error **err) {
    oa__cell_kind kind = kind_at(table, row, index);
    const oa_value *cell = cell_at(table, row, index);
    const char *why = oa_value_string(oa_value_get(cell, OA__HOST_CELL_ERROR));
    if (table->is_from_host && why && oa_value_count(cell) == 1)
        return oa_fail(err, OA_ERR_INVALID, "column \"%.80s\": %.200s", column_name(table, index),
                       why);
    if (kind == OA__CELL_ERROR)
        return oa_fail(err, OA_ERR_INVALID,
                       "column \"%.80s\": the sheet shows the error %.20s there",
                       column_name(table, index), oa_value_string(cell));
    if (kind == OA__CELL_FORMULA)
        return oa_fail(err, OA_ERR_INVALID,
                       "column \"%.80s\": its formula was never computed: open the workbook in a "
                       "spreadsheet program, and save it",
                       column_name(table, index));
    return OA_OK;
}

oa_status oa__batch_input_add_metadata(const oa__batch_input *table, const oa__table_row *row,
                                       oa_value **metadata, oa_error **err) {
    for (size_t i = 0; i < oa_value_count(table->keys); i++) {
        OA_TRY(check_has_value(table, row, oa_value_at(table->keys, i), err));
        const oa_value *cell = text_at(table, row, oa_value_at(table->keys, i));
        OA_AUTO(oa_value) text = NULL;
        if (oa_value_kind(cell) != OA_KIND_NULL)
            OA_TRY(oa__cell_as_text(cell, &text, err));
        size_t length = 0;
        const char *start = oa__cell_trim(text, &length);
        OA_AUTO(oa_value) trimmed = oa_value_new_text(start, length);
        if (length > 0)
            OA_TRY(oa_value_put(metadata, oa_value_key_at(table->keys, i), trimmed, err));
    }
    return OA_OK;
}

/* JSON can tell an empty string from a missing one, and a table cannot. */
static bool is_empty(const oa__batch_input *table, const oa_value *cell, const char *type) {
    if (!oa_value_string(cell))
        return oa_value_kind(cell) == OA_KIND_NULL;
    size_t length = 0;
    oa__cell_trim(cell, &length);
    return length == 0 && !(table->file.is_json && oa__cell_is_textual(type));
}

static oa_status fill_field(const oa__batch_input *table, const oa_value *name,
                            const oa_value *index, oa__input_row *row, oa_error **err) {
    const oa_value *field = oa_value_find(declared_fields(table), name);
    const char *type = oa_value_string(oa_value_get(field, "type"));
    const oa_value *cell = (oa__cell_is_string(type) ? text_at : cell_at)(table, &row->raw, index);
    bool is_number = kind_at(table, &row->raw, index) == OA__CELL_NUMBER;
    OA_AUTO(oa_value) value = NULL;
    if (!is_empty(table, cell, type))
        OA_TRY(oa__cell_convert(cell, type, is_number ? OA__DECIMAL_POINT : table->marks, &value,
                                err));
    else if (oa_value_get(field, "default"))
        return OA_OK;
    else if (type[strlen(type) - 1] == '?')
        value = oa_value_new_null();
    else
        return oa_fail(err, OA_ERR_INVALID, "it is empty, and the field has no default");
    return oa_value_put(&row->input, name, value, err);
}

static oa_status convert(const oa__batch_input *table, oa__input_row *row, oa_error **err) {
    OA_TRY(oa__batch_input_add_metadata(table, &row->raw, &row->metadata, err));
    OA_TRY(oa_metadata_check(row->metadata, err));
    for (size_t i = 0; i < oa_value_count(table->fields); i++) {
        const oa_value *index = oa_value_at(table->fields, i);
        OA_TRY(check_has_value(table, &row->raw, index, err));
        oa_status status = fill_field(table, oa_value_key_at(table->fields, i), index, row, err);
        if (status != OA_OK)
            return oa_error_wrap(err, status, "column \"%.80s\"", column_name(table, index));
    }
    OA_TRY(oa__state_change_files(&table->graph->fields, &row->input, oa__file_check_given, NULL,
                                  err));
    return oa_graph_check_input(table->graph, row->input, err);
}

oa_status oa__batch_input_rewind(oa__batch_input *table, oa_error **err) {
    table->next_given = 0;
    return table->given ? OA_OK : oa__table_rewind(&table->file, err);
}

static oa_status take_given(oa__batch_input *table, oa__input_row *row) {
    const oa_value *given = oa_value_at(table->given, table->next_given++);
    row->raw.cells = oa_value_ref(given);
    row->input = oa_value_ref(oa_value_get(given, "input"));
    row->metadata = oa_value_ref(oa_value_get(given, "metadata"));
    row->labels = oa_value_get(given, "labels");
    return OA_OK;
}

oa_status oa__batch_input_read(oa__batch_input *table, oa__input_row *row, oa_error **err) {
    oa__input_row_clear(row);
    if (table->given)
        return take_given(table, row);
    oa_status status = oa__table_next(&table->file, &row->raw, err);
    return name_table(table, status, err);
}

oa_status oa__batch_input_convert(const oa__batch_input *table, oa__input_row *row,
                                  oa_error **err) {
    if (table->given || !row->raw.cells)
        return OA_OK;
    row->input = oa_value_new_map();
    row->metadata = oa_value_new_map();
    oa_error **problem = &row->raw.problem;
    oa_status status = *problem ? OA_ERR_INVALID : convert(table, row, problem);
    if (status != OA_OK)
        status = oa_error_wrap(problem, status, "line %" PRId64, row->raw.line);
    return status == OA_ERR_NOMEM ? oa__made(NULL, err) : OA_OK;
}

oa_status oa__batch_input_next(oa__batch_input *table, oa__input_row *row, oa_error **err) {
    OA_TRY(oa__batch_input_read(table, row, err));
    return oa__batch_input_convert(table, row, err);
}
