/* A table for a person, on standard output, with each column as wide as its longest cell.
 *
 *     CLI_TABLE(table);
 *     cli_table_add(&table, "%d", count);
 *     cli_table_end_row(&table);
 *     OA_TRY(cli_table_print(&table, "  ", err));
 */
#ifndef CLI_COLUMNS_H
#define CLI_COLUMNS_H

#include "command.h"

typedef struct cli_table {
    oa_value *rows, *row;
    bool failed; /* memory ran out, which printing reports */
} cli_table;

#define CLI_TABLE(name) __attribute__((cleanup(cli_table_clear))) cli_table name = {0}
void cli_table_clear(cli_table *table);

/* Adds a cell, which may hold anyone's text. A very long one is cut. */
void cli_table_add(cli_table *table, const char *format, ...) OA_PRINTF(2, 3);
void cli_table_end_row(cli_table *table);
OA_CHECKED oa_status cli_table_print(const cli_table *table, const char *indent, oa_error **err);

#endif
