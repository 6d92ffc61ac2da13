/* A table as a pipeline's inputs: which columns fill which fields and which metadata. */
#ifndef OA_BATCH_INPUT_H
#define OA_BATCH_INPUT_H

#include "table/table.h"

#include <openarmature/batch.h>

typedef struct oa__batch_input {
    char *path;
    const oa_graph *graph;
    oa__table file;
    oa_value *fields; /* a map from each field that is filled to its column's index */
    oa_value *keys;   /* the same for keys of metadata */
    oa_value *kept;   /* the same for the names in `keep`; NULL if there are none */
    unsigned marks;   /* the decimal marks that its numbers show */
    /* In place of a file: a list of {input, metadata, labels}, and the index of the next. */
    oa_value *given;
    size_t next_given;
    bool is_from_host; /* see host_rows.h */
} oa__batch_input;

typedef struct oa__input_row {
    oa__table_row raw; /* its problem may also be one of conversion */
    oa_value *input;
    oa_value *metadata;
    const oa_value *labels; /* for its run; NULL for a row of a file */
} oa__input_row;

/* Copies the table. Reads `encoding` and `sheet` from the options. `output` may be NULL, and is no
 * row of a folder. */
OA_CHECKED oa_status oa__batch_input_load(oa__batch_input *table, const char *path,
                                          const oa_batch_options *options, const char *output,
                                          oa_error **err);
/* Then matches its columns. Reads `columns`, `metadata_columns` and `keep`, which hold strings. */
OA_CHECKED oa_status oa__batch_input_bind(oa__batch_input *table, const oa_batch_options *options,
                                          const oa_graph *graph, oa_error **err);
void oa__batch_input_close(oa__batch_input *table);
/* Gives the facts of OA_BATCH_COLUMNS. */
OA_CHECKED oa_status oa__batch_input_describe(const oa__batch_input *table, oa_value **out,
                                              oa_error **err);

/* Gives a value that differs if the table's text does, or the use of its columns. It rewinds. */
OA_CHECKED oa_status oa__batch_input_identify(oa__batch_input *table, oa_value **out,
                                              oa_error **err);

OA_CHECKED oa_status oa__batch_input_rewind(oa__batch_input *table, oa_error **err);
/* Replaces `*row` with the next. After the last, `raw.cells` is NULL. */
OA_CHECKED oa_status oa__batch_input_next(oa__batch_input *table, oa__input_row *row,
                                          oa_error **err);
/* The two halves of that: the first reads the cells, and the second gives the row its input and its
 * metadata, or a problem. */
OA_CHECKED oa_status oa__batch_input_read(oa__batch_input *table, oa__input_row *row,
                                          oa_error **err);
OA_CHECKED oa_status oa__batch_input_convert(const oa__batch_input *table, oa__input_row *row,
                                             oa_error **err);
/* Adds to a map the metadata that a row's columns give, up to the first cell that has no value. */
OA_CHECKED oa_status oa__batch_input_add_metadata(const oa__batch_input *table,
                                                  const oa__table_row *row, oa_value **metadata,
                                                  oa_error **err);
void oa__input_row_clear(oa__input_row *row);

#endif
