/* Row files: CSV, TSV and JSON Lines, read one row at a time. Threads: one at a time. */
#ifndef CLI_BATCH_ROWS_H
#define CLI_BATCH_ROWS_H

#include "text.h"

#define ROWS_MAX_COLUMNS 16384

typedef struct raw_row {
    int64_t line;      /* where it begins */
    oa_value *cells;   /* a list of strings, or a JSON object; NULL after the last row */
    oa_error *problem; /* why this one row cannot be used */
} raw_row;

typedef struct row_file {
    row_text text;
    bool is_json;
    char delimiter;
    bool is_padded;      /* with spaces around its delimiters */
    oa_value *columns;   /* a list of their names */
    oa_value *spellings; /* a map from each other spelling of a JSON key to its column's name */
    int64_t header_line; /* 0 for JSON Lines */
    text_place first_row;
} row_file;

/* `names` maps each column to expect to whether it is needed. By them, a header is told from a
 * title above it. */
OA_CHECKED oa_status rows_open(row_file *file, const char *path, const char *encoding,
                               const oa_value *names, oa_error **err);
void rows_close(row_file *file);
OA_CHECKED oa_status rows_rewind(row_file *file, oa_error **err);
/* Replaces `*row` with the next one that is not empty. */
OA_CHECKED oa_status rows_next(row_file *file, raw_row *row, oa_error **err);
void raw_row_clear(raw_row *row);
/* NULL if the row does not have it. */
const oa_value *rows_cell(const row_file *file, const raw_row *row, size_t column);

/* Whether two names are the same but for case, spaces, hyphens and underscores. */
bool rows_same_name(const char *left, const char *right);
bool rows_has_extension(const char *path, const char *extension);
/* A cell without the spaces around it. */
const char *rows_trim(const oa_value *cell, size_t *length);

#endif
