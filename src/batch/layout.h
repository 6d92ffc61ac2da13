/* How a row's result becomes lines of the output: which columns it keeps, which list it explodes,
 * and whether maps are flattened. */
#ifndef OA_BATCH_LAYOUT_H
#define OA_BATCH_LAYOUT_H

#include "batch/input.h"
#include "table/flatten.h"
#include "table/writer.h"

typedef struct oa__output_layout {
    oa_value *settings; /* all that it was told, from which `format` and the like are read */
    oa__table_format format;
    const oa__batch_input *table;
    const oa_value *fields; /* the names of the pipeline's outputs */
    oa_value *exploded;     /* the keys that lead from the state to the list, or NULL */
    bool flattens, has_scripted_column;
    oa__shape *shapes;               /* one for each field */
    size_t growth, growth_at_header; /* of those, since they were reset */
    /* The result that was written last, and its cells. Pending rows all have the same. */
    oa_value *last_result, *last_cells;
} oa__output_layout;

/* Takes `settings`, which is {syntax, gzip, bom, flatten, explode}, and checks them. They are its
 * only options, so that a digest of them shows whether an earlier output is laid out the same. */
OA_CHECKED oa_status oa__output_layout_open(oa__output_layout *layout, const oa__batch_input *table,
                                            const oa_pipeline *pipeline, oa_value *settings,
                                            oa_error **err);
void oa__output_layout_close(oa__output_layout *layout);
/* Forgets the columns that flattening has found. */
void oa__output_layout_reset(oa__output_layout *layout);

/* Writes the header, if the format has one. */
OA_CHECKED oa_status oa__output_layout_begin(oa__output_layout *layout, oa__table_writer *writer,
                                             oa_error **err);
/* Writes a row, whose `result` begins with its number and goes on as `oa run` prints it. If that
 * leaves the layout outgrown, the header lacks a column, and the output must be begun again. */
OA_CHECKED oa_status oa__output_layout_write(oa__output_layout *layout, const oa__table_row *row,
                                             const oa_value *result, oa__table_writer *writer,
                                             oa_error **err);
static inline bool oa__output_layout_is_outgrown(const oa__output_layout *layout) {
    return layout->growth > layout->growth_at_header;
}

#endif
