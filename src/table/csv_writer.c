/* Writes CSV records with libcsv, for batch/output.c. Cells hold text from models and users, so one
 * that a spreadsheet would run as a formula gets an apostrophe before it. */
#include "table/csv_writer.h"

#include "base/buffer.h"
#include "table/cells.h"
#include "table/formula_guard.h"

#include <csv.h>

static oa_status write_cell(const oa_value *cell, FILE *file, oa_error **err) {
    if (oa_value_kind(cell) == OA_KIND_NULL)
        return OA_OK;
    OA_AUTO(oa_value) text = NULL;
    OA_TRY(oa__cell_as_text(cell, &text, err));
    OA__BUFFER(marked);
    if (oa_value_string(cell) && oa__needs_formula_guard(cell))
        oa__buffer_append_byte(&marked, '\'');
    oa__buffer_append(&marked, oa_value_string(text), oa_value_count(text));
    OA_TRY(oa__buffer_check(&marked, err));
    (void)csv_fwrite(file, oa__buffer_text(&marked), marked.length);
    return OA_OK;
}

oa_status oa__csv_write_row(const oa_value *cells, FILE *file, oa_error **err) {
    for (size_t i = 0; i < oa_value_count(cells); i++) {
        OA_TRY(write_cell(oa_value_at(cells, i), file, err));
        fputs(i + 1 < oa_value_count(cells) ? "," : "\r\n", file);
    }
    return OA_OK;
}
