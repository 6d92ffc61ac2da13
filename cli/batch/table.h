/* A row file as a pipeline's inputs: which columns fill which fields and which metadata. */
#ifndef CLI_BATCH_TABLE_H
#define CLI_BATCH_TABLE_H

#include "arguments.h"
#include "rows.h"

typedef struct row_table {
    const char *path;
    const oa_graph *graph;
    row_file file;
    oa_value *fields; /* a map from each field that is filled to its column's index */
    oa_value *keys;   /* the same for keys of metadata */
    unsigned marks;   /* the decimal marks that its numbers show */
} row_table;

typedef struct table_row {
    raw_row raw; /* its problem may also be one of conversion */
    oa_value *input;
    oa_value *metadata;
} table_row;

/* Opens the second operand under --encoding, --column and --meta-column. */
OA_CHECKED oa_status table_open(row_table *table, const cli_arguments *arguments,
                                const oa_graph *graph, oa_error **err);
void table_close(row_table *table);
void table_print_mapping(const row_table *table);

/* Replaces `*row` with the next. After the last, `raw.cells` is NULL. */
OA_CHECKED oa_status table_next(row_table *table, table_row *row, oa_error **err);
void table_row_clear(table_row *row);

#endif
