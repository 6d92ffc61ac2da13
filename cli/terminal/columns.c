/* Collects the cells of a table and prints them in columns, with control characters escaped. The
 * reports of evaluations call it, on the main thread. It takes each character to be one cell wide.
 */
#include "terminal/columns.h"

#include "terminal/terminal.h"

#include <stdarg.h>
#include <stdlib.h>

enum {
    MAX_CELL_BYTES = 256
};

void cli_table_clear(cli_table *table) {
    oa_value_free(table->rows);
    oa_value_free(table->row);
}

void cli_table_add(cli_table *table, const char *format, ...) {
    char text[MAX_CELL_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    table->failed |=
        oa_value_append_take(&table->row, OA_TEMP(oa_value_new_string(text)), NULL) != OA_OK;
}

void cli_table_end_row(cli_table *table) {
    table->failed |= oa_value_append_take(&table->rows, &table->row, NULL) != OA_OK;
}

oa_status cli_table_print(const cli_table *table, const char *indent, oa_error **err) {
    size_t count = oa_value_count(oa_value_at(table->rows, 0));
    size_t *widths = table->failed ? NULL : calloc(count + 1, sizeof *widths);
    OA_TRY(cli_made(widths, err));
    for (size_t i = 0; i < oa_value_count(table->rows); i++) {
        for (size_t j = 0; j < count; j++) {
            size_t width =
                cli_safe_width(oa_value_string(oa_value_at(oa_value_at(table->rows, i), j)));
            widths[j] = width > widths[j] ? width : widths[j];
        }
    }
    for (size_t i = 0; i < oa_value_count(table->rows); i++) {
        const oa_value *row = oa_value_at(table->rows, i);
        fputs(indent, stdout);
        for (size_t j = 0; j < oa_value_count(row); j++) {
            fputs(j > 0 ? "  " : "", stdout);
            cli_put_padded(oa_value_string(oa_value_at(row, j)),
                           j < count && j + 1 < oa_value_count(row) ? widths[j] : 0, stdout);
        }
        putchar('\n');
    }
    free(widths);
    return OA_OK;
}
