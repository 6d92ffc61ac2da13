/* Writes and reads the lines of a grid. xlsx/sheet.c and folder.c write them, and delimited.c reads
 * them in place of CSV records. A cell is its kind, its text and an end mark. The marks are bytes
 * that UTF-8 never has, so nothing needs quotes. */
#include "table/grid.h"

#include "base/memory.h"

#include <string.h>

#define CELL_END '\xFF'
#define HIDDEN_NEWLINE '\xFE'

/* Every line ending becomes "\n", as in a text file's copy. */
void oa__grid_add_cell(oa__buffer *line, char kind, const char *text, size_t length) {
    oa__buffer_append_byte(line, kind);
    size_t start = 0;
    for (size_t i = 0; i < length; i++) {
        if (text[i] != '\n' && text[i] != '\r')
            continue;
        oa__buffer_append(line, text + start, i - start);
        if (text[i] == '\r' || i == 0 || text[i - 1] != '\r')
            oa__buffer_append_byte(line, HIDDEN_NEWLINE);
        start = i + 1;
    }
    oa__buffer_append(line, text + start, length - start);
    oa__buffer_append_byte(line, CELL_END);
}

oa_status oa__grid_write(oa__table *file, oa__buffer *line, oa_error **err) {
    OA_TRY(oa__buffer_check(line, err));
    OA_TRY(oa__text_copy_write_line(&file->text, oa__buffer_text(line), line->length, err));
    oa__buffer_truncate(line, 0);
    return OA_OK;
}

static oa_status add_cell(oa__table_row *row, oa__buffer *kinds, char kind, char *text,
                          size_t length, oa_error **err) {
    for (size_t i = 0; i < length; i++)
        if (text[i] == HIDDEN_NEWLINE)
            text[i] = '\n';
    if (kind == OA__GRID_PROBLEM)
        return oa__table_row_refuse(row, err, "%.*s", (int)length, text);
    if (kind == OA__GRID_VERSION)
        return oa__made(row->version = oa_value_new_text(text, length), err);
    oa__buffer_append_byte(kinds, kind);
    return oa_value_append_take(&row->cells, OA_TEMP(oa_value_new_text(text, length)), err);
}

oa_status oa__grid_read(oa__table *file, oa__table_row *row, oa_error **err) {
    oa__text_copy *text = &file->text;
    oa__table_row_clear(row);
    OA_TRY(oa__text_copy_read_line(text, err));
    if (text->length == 0)
        return OA_OK;
    row->line = text->place.line;
    OA_TRY(oa__made(row->cells = oa_value_new_list(), err));
    OA__BUFFER(kinds);
    const char *last = text->line + text->length;
    for (char *cell = text->line, *end; (end = memchr(cell, CELL_END, (size_t)(last - cell)));
         cell = end + 1)
        OA_TRY(add_cell(row, &kinds, *cell, cell + 1, (size_t)(end - cell - 1), err));
    while (!file->columns && oa_value_count(row->cells) < file->grid_width)
        OA_TRY(add_cell(row, &kinds, OA__CELL_TEXT, text->line, 0, err));
    return oa__buffer_to_value(&kinds, &row->kinds, err);
}
