/* Reads a table one row at a time: CSV, TSV, JSON Lines or a JSON list, any of those under gzip, a
 * sheet of a workbook, or a folder's files. Threads: one at a time. */
#ifndef OA_TABLE_TABLE_H
#define OA_TABLE_TABLE_H

#include "table/text_copy.h"

#define OA__TABLE_MAX_COLUMNS 16384

/* What a cell was in its workbook. The cell itself is always a string. */
typedef enum oa__cell_kind {
    OA__CELL_TEXT = 't',
    OA__CELL_NUMBER = 'n',  /* with a decimal point, and no thousands separators */
    OA__CELL_BOOL = 'b',    /* "true" or "false" */
    OA__CELL_DATE = 'd',    /* a date, a time or both, as in ISO 8601 */
    OA__CELL_ERROR = 'e',   /* such as "#N/A" */
    OA__CELL_FORMULA = 'f', /* one whose value was never computed, such as "=A1" */
} oa__cell_kind;

typedef struct oa__table_row {
    int64_t line;       /* where it begins */
    oa_value *cells;    /* a list of strings, or a JSON object; NULL after the last row */
    oa_error *problem;  /* why this one row cannot be used */
    oa_value *numerals; /* of a JSON object: a map from the key of each float to its text */
    oa_value *kinds;    /* of a sheet's row: a string with each cell's oa__cell_kind */
    oa_value *version;  /* of a folder's row: a digest of the file */
    /* Its quotes join lines, or break one, that would be whole rows if the quotes were text. */
    bool has_doubtful_quotes;
} oa__table_row;

typedef struct oa__table {
    oa__text_copy text;
    bool is_json, is_json_list; /* the second is one of the first */
    bool is_grid, is_folder;    /* likewise: see grid.h */
    size_t grid_width;
    oa_value *sheet,
        *other_sheets; /* of a workbook: a name, and a list of those that are visible */
    char delimiter;
    bool is_padded;      /* with spaces around its delimiters */
    oa_value *columns;   /* a list of their names */
    oa_value *spellings; /* a map from each other spelling of a JSON key to its column's name */
    int64_t header_line; /* 0 for JSON and for a folder */
    oa__text_place first_row;
    bool has_plain_quotes;   /* which are text like any other */
    bool has_formula_guards; /* since a batch wrote it: see formula_guard.h */
    bool has_warned_of_quotes;

    /* For last_row.c. */
    size_t narrowest; /* the fewest cells of any row so far, the header included */
    bool has_sought_total;
    const oa_value *total_column; /* the name of the one that the last row adds up, or NULL */
} oa__table;

typedef struct oa__table_options {
    const char *encoding; /* of text, as iconv names it; NULL: UTF-8 */
    const char *sheet;    /* of a workbook; NULL: the first that is visible */
    const char *output;   /* a file that is no row if it lies in the folder, or NULL */
} oa__table_options;

/* Takes a private copy of the table. `path` may be "-". Close it even if this fails. */
OA_CHECKED oa_status oa__table_load(oa__table *file, const char *path,
                                    const oa__table_options *options, oa_error **err);
/* Call it once, before reading rows. `names` maps each column to expect to whether it is needed. By
 * them, a header is told from a title above it. */
OA_CHECKED oa_status oa__table_find_columns(oa__table *file, const char *path,
                                            const oa_value *names, oa_error **err);
void oa__table_close(oa__table *file);
OA_CHECKED oa_status oa__table_rewind(oa__table *file, oa_error **err);
/* Replaces `*row` with the next one that is not empty. */
OA_CHECKED oa_status oa__table_next(oa__table *file, oa__table_row *row, oa_error **err);
void oa__table_row_clear(oa__table_row *row);
/* NULL if the row does not have it. */
const oa_value *oa__table_cell(const oa__table *file, const oa__table_row *row, size_t column);
/* The same, but a JSON float is the string that it was written as. */
const oa_value *oa__table_cell_as_written(const oa__table *file, const oa__table_row *row,
                                          size_t column);
/* A JSON float is a number, and any other cell outside a workbook is text. */
oa__cell_kind oa__table_cell_kind(const oa__table *file, const oa__table_row *row, size_t column);
/* Gives the row a problem. Fails only if memory runs out. */
OA_CHECKED oa_status oa__table_row_refuse(oa__table_row *row, oa_error **err, const char *format,
                                          ...) OA_PRINTF(3, 4);

/* Whether two names are the same but for case, spaces, hyphens and underscores. */
bool oa__table_same_name(const char *left, const char *right);
/* What all the names have in common that oa__table_same_name() takes for this one. */
OA_CHECKED oa_status oa__table_bare_name(const char *name, oa_value **out, oa_error **err);
/* "rows.csv.gz" has both ".csv" and ".gz". */
bool oa__table_has_extension(const char *path, const char *extension);
/* A cell without the spaces around it. */
const char *oa__cell_trim(const oa_value *cell, size_t *length);

#endif
