/* Copies a worksheet into a table's grid, a row at a time, for workbook.c. A cell that is merged
 * down gives its value to each of its rows. A sheet lists its merges after its cells, so one that
 * has such a merge is read twice. */
#include "table/xlsx/workbook.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "table/grid.h"
#include "table/temp_file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LETTERS = 26
};

typedef struct merge {
    int32_t first_row, last_row;
    size_t column;
} merge;

typedef struct column {
    oa__cell_kind kind;
    size_t start, length; /* of its text in this row's `texts` */
    oa__buffer merged;    /* a cell of the grid, for the rows down to `merged_until` */
    int64_t merged_until;
} column;

typedef struct reading {
    oa__table *table;
    const oa__workbook *workbook;
    bool is_in_rows, knows_merges;
    merge *merges;
    size_t merge_count, merge_capacity, next_merge;
    int64_t hidden_rows, uncomputed_cells;

    int64_t row;
    bool is_hidden;
    column *columns;
    size_t column_count, column_capacity;
    size_t width, merged_width; /* up to the last that has a value, or may have a merged one */
    oa__buffer texts, line;

    size_t next_column, style;
    char type[sizeof "inlineStr"];
    oa__rich_text value, formula;
    bool is_in_cell, has_formula, has_value;
} reading;

static void reading_clear(reading *self) {
    for (size_t i = 0; i < self->column_count; i++)
        oa__buffer_free(&self->columns[i].merged);
    oa__free(self->columns);
    oa__free(self->merges);
    oa__buffer_free(&self->texts);
    oa__buffer_free(&self->line);
    oa__buffer_free(&self->value.text);
    oa__buffer_free(&self->formula.text);
}

static oa_status damaged(const reading *self, const char *problem, oa_error **err) {
    return oa_fail(err, OA_ERR_INVALID, "it is damaged (row %" PRId64 " %s)", self->row, problem);
}

/* Reads a place such as "AB12", in which the first column is 1. Gives what follows it. */
static const char *read_reference(const char *text, size_t *column_number, long *row) {
    for (*column_number = 0; *text >= 'A' && *text <= 'Z'; text++)
        if (*column_number <= OA__TABLE_MAX_COLUMNS)
            *column_number = *column_number * LETTERS + (size_t)(*text - 'A' + 1);
    char *end = NULL;
    *row = strtol(text, &end, 10);
    return end;
}

static oa_status add_merge(reading *self, const char *range, oa_error **err) {
    size_t first_column = 0;
    size_t last_column = 0;
    long first = 0;
    long last = 0;
    range = read_reference(range, &first_column, &first);
    if (*range == ':')
        read_reference(range + 1, &last_column, &last);
    if (first_column == 0 || first < 1 || last <= first || last > OA__SHEET_MAX_ROWS)
        return OA_OK;
    OA_TRY(OA__RESERVE(self->merges, self->merge_capacity, self->merge_count + 1, err));
    self->merges[self->merge_count++] = (merge){(int32_t)first, (int32_t)last, first_column - 1};
    return OA_OK;
}

/* Rows. */

static oa_status start_row(reading *self, const char **attributes, oa_error **err) {
    const char *number = oa__xml_attribute(attributes, "r");
    int64_t row = number ? strtol(number, NULL, 10) : self->row + 1;
    if (row <= self->row || row > OA__SHEET_MAX_ROWS)
        return damaged(self, "is followed by one that is out of order or past the last", err);
    self->row = row;
    self->is_hidden = oa__xml_is_true(oa__xml_attribute(attributes, "hidden"));
    self->next_column = 0;
    return OA_OK;
}

static void add_own_cell(const reading *self, const column *cell, oa__buffer *out) {
    oa__grid_add_cell(out, (char)(cell->length ? cell->kind : OA__CELL_TEXT),
                      oa__buffer_text(&self->texts) + (cell->length ? cell->start : 0),
                      cell->length);
}

static oa_status start_merges(reading *self, oa_error **err) {
    for (; self->knows_merges && self->next_merge < self->merge_count; self->next_merge++) {
        const merge *next = &self->merges[self->next_merge];
        if (next->first_row > self->row)
            break;
        if (next->first_row < self->row || next->column >= self->width)
            continue;
        column *cell = &self->columns[next->column];
        oa__buffer_truncate(&cell->merged, 0);
        add_own_cell(self, cell, &cell->merged);
        OA_TRY(oa__buffer_check(&cell->merged, err));
        cell->merged_until = next->last_row;
        if (next->column >= self->merged_width)
            self->merged_width = next->column + 1;
    }
    return OA_OK;
}

/* A row with no value of its own stays empty, since it is only the lower part of the one above. */
static oa_status end_row(reading *self, oa_error **err) {
    oa__table *table = self->table;
    if (self->width == 0)
        return OA_OK;
    while (table->text.place.line < self->row - 1)
        OA_TRY(oa__grid_write(table, &self->line, err));
    OA_TRY(start_merges(self, err));
    while (self->merged_width > 0 && self->columns[self->merged_width - 1].merged_until < self->row)
        self->merged_width--;
    for (size_t i = 0; i < self->width || i < self->merged_width; i++) {
        column *cell = &self->columns[i];
        if (cell->length == 0 && cell->merged_until >= self->row)
            oa__buffer_append(&self->line, cell->merged.bytes, cell->merged.length);
        else
            add_own_cell(self, cell, &self->line);
        cell->length = 0;
    }
    self->hidden_rows += self->is_hidden;
    self->width = 0;
    oa__buffer_truncate(&self->texts, 0);
    OA_TRY(oa__grid_write(table, &self->line, err));
    /* A few bytes of the sheet can stand for a long shared string, or for many empty cells. */
    return oa__unpacked_size_check(self->workbook->size, (uint64_t)table->text.place.offset, err);
}

/* Cells. */

static oa_status start_cell(reading *self, const char **attributes, oa_error **err) {
    const char *reference = oa__xml_attribute(attributes, "r");
    const char *style = oa__xml_attribute(attributes, "s");
    const char *type = oa__xml_attribute(attributes, "t");
    long row = 0;
    self->next_column++;
    if (reference)
        read_reference(reference, &self->next_column, &row);
    if (self->next_column == 0 || self->next_column > OA__TABLE_MAX_COLUMNS)
        return damaged(self, "has a cell in no column", err);
    self->style = style ? strtoul(style, NULL, 10) : 0;
    (void)snprintf(self->type, sizeof self->type, "%s", type ? type : "n");
    oa__buffer_truncate(&self->value.text, 0);
    oa__buffer_truncate(&self->formula.text, 0);
    self->has_formula = self->has_value = false;
    self->is_in_cell = true;
    return OA_OK;
}

/* Only a formula that gives text can have an empty value. */
static bool is_uncomputed(const reading *self) {
    const char *value = oa__buffer_text(&self->value.text);
    if (self->workbook->awaits_calculation && !strcmp(self->type, "n") && !strcmp(value, "0"))
        return self->has_formula;
    return self->has_formula && !*value && !(self->has_value && !strcmp(self->type, "str"));
}

static oa_status append_shared(reading *self, const char *value, oa_error **err) {
    const oa__shared_strings *strings = &self->workbook->strings;
    int64_t index = 0;
    if (!oa__text_parse_int(value, strlen(value), &index) || (uint64_t)index >= strings->count)
        return damaged(self, "refers to a text that the workbook lacks", err);
    return oa__shared_strings_get(strings, (uint64_t)index, &self->texts, err);
}

static oa_status append_value(reading *self, oa__cell_kind *kind, oa_error **err) {
    const char *value = oa__buffer_text(&self->value.text);
    const char *type = self->type;
    *kind = !strcmp(type, "e")   ? OA__CELL_ERROR
            : !strcmp(type, "d") ? OA__CELL_DATE
                                 : OA__CELL_TEXT;
    if (is_uncomputed(self)) {
        *kind = OA__CELL_FORMULA;
        self->uncomputed_cells++;
        oa__buffer_format(&self->texts, "=%s", oa__buffer_text(&self->formula.text));
    } else if (!*value) {
        return OA_OK;
    } else if (!strcmp(type, "s")) {
        return append_shared(self, value, err);
    } else if (!strcmp(type, "n")) {
        *kind = oa__number_formats_apply(&self->workbook->formats, self->style, value,
                                         self->has_formula, &self->texts);
    } else if (!strcmp(type, "b")) {
        *kind = OA__CELL_BOOL;
        oa__buffer_append_string(&self->texts, oa__xml_is_true(value) ? "true" : "false");
    } else {
        oa__xlsx_unescape(&self->texts, value);
    }
    return oa__buffer_check(&self->texts, err);
}

static oa_status end_cell(reading *self, oa_error **err) {
    size_t start = self->texts.length;
    oa__cell_kind kind = OA__CELL_TEXT;
    self->is_in_cell = false;
    OA_TRY(append_value(self, &kind, err));
    if (self->texts.length == start)
        return OA_OK;
    if (self->texts.length > OA__TABLE_MAX_ROW_BYTES)
        return oa_fail(err, OA_ERR_LIMIT, "row %" PRId64 " is longer than %zu MiB", self->row,
                       OA__TABLE_MAX_ROW_BYTES >> 20);
    OA_TRY(OA__RESERVE(self->columns, self->column_capacity, self->next_column, err));
    while (self->column_count < self->next_column)
        self->columns[self->column_count++] = (column){0};
    column *cell = &self->columns[self->next_column - 1];
    cell->kind = kind;
    cell->start = start;
    cell->length = self->texts.length - start;
    if (self->next_column > self->width)
        self->width = self->next_column;
    return OA_OK;
}

static void note_in_cell(reading *self, const char *name, bool is_open) {
    /* Some programs give a text in both forms. */
    if (is_open && (!strcmp(name, "v") || !strcmp(name, "is")))
        oa__buffer_truncate(&self->value.text, 0);
    if (!strcmp(name, "v")) {
        self->value.is_in_text = is_open;
        self->has_value = true;
    } else if (!strcmp(name, "f")) {
        self->formula.is_in_text = is_open;
        self->has_formula = true;
    } else {
        oa__rich_text_note(&self->value, name, is_open);
    }
}

/* The XML. */

static oa_status on_start(void *data, const char *name, const char **attributes, oa_error **err) {
    reading *self = data;
    if (self->is_in_cell)
        note_in_cell(self, name, true);
    else if (self->is_in_rows && !strcmp(name, "c"))
        return start_cell(self, attributes, err);
    else if (self->is_in_rows && !strcmp(name, "row"))
        return start_row(self, attributes, err);
    else if (!strcmp(name, "sheetData"))
        self->is_in_rows = true;
    else if (!self->knows_merges && !strcmp(name, "mergeCell") &&
             oa__xml_attribute(attributes, "ref"))
        return add_merge(self, oa__xml_attribute(attributes, "ref"), err);
    return OA_OK;
}

static oa_status on_end(void *data, const char *name, oa_error **err) {
    reading *self = data;
    if (self->is_in_cell && !strcmp(name, "c"))
        return end_cell(self, err);
    if (self->is_in_cell)
        note_in_cell(self, name, false);
    else if (self->is_in_rows && !strcmp(name, "row"))
        return end_row(self, err);
    else if (!strcmp(name, "sheetData"))
        self->is_in_rows = false;
    return OA_OK;
}

static oa_status on_text(void *data, const char *text, size_t length, oa_error **err) {
    reading *self = data;
    return oa__rich_text_add(self->formula.is_in_text ? &self->formula : &self->value, text, length,
                             err);
}

static oa_status read_sheet(reading *self, const char *part, oa_error **err) {
    static const oa__xml_handlers handlers = {on_start, on_end, on_text};
    oa__text_copy *text = &self->table->text;
    OA_TRY(oa__text_copy_seek(text, (oa__text_place){0}, err));
    if (ftruncate(fileno(text->file), 0) != 0)
        return oa__temp_file_failed(err);
    self->row = self->hidden_rows = self->uncomputed_cells = 0;
    return oa__zip_read_xml(self->workbook->zip, part, &handlers, self, err);
}

static int by_first_row(const void *left, const void *right) {
    return ((const merge *)left)->first_row - ((const merge *)right)->first_row;
}

oa_status oa__sheet_copy(oa__table *file, const oa__workbook *workbook, const char *part,
                         oa_error **err) {
    __attribute__((cleanup(reading_clear))) reading self = {file, workbook};
    OA_TRY(read_sheet(&self, part, err));
    if (self.merge_count > 0) {
        qsort(self.merges, self.merge_count, sizeof *self.merges, by_first_row);
        self.knows_merges = true;
        OA_TRY(read_sheet(&self, part, err));
    }
    file->grid_width = self.column_count;
    if (file->text.place.line == 0)
        return oa_fail(err, OA_ERR_INVALID, "it is empty");
    if (self.hidden_rows > 0)
        oa__log(OA_LOG_WARNING, "rows that the sheet hides or filters out are read too: %" PRId64,
                self.hidden_rows);
    if (self.uncomputed_cells > 0)
        oa__log(
            OA_LOG_WARNING,
            "formulas that have no value until a spreadsheet program saves the workbook: %" PRId64,
            self.uncomputed_cells);
    return OA_OK;
}
