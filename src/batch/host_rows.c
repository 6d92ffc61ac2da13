/* Writes the rows that a host gives into a table's private copy, as JSON Lines, for input.c. They
 * then meet the same rules as the rows of any file, and memory does not grow with their number. */
#include "batch/host_rows.h"

#include "base/error.h"

#include <inttypes.h>

static oa_status write_row(oa__text_copy *text, const oa_value *row, oa_error **err) {
    if (oa_value_kind(row) != OA_KIND_MAP)
        return oa_fail(err, OA_ERR_INVALID, "row %" PRId64 " is %s, and must be a dict",
                       text->place.line + 1, oa_kind_name(oa_value_kind(row)));
    OA_AUTO(oa_value) line = NULL;
    OA_TRY(oa_value_to_json(row, 0, &line, err));
    return oa__text_copy_write_line(text, oa_value_string(line), oa_value_count(line), err);
}

oa_status oa__host_rows_load(oa__table *table, const oa_batch_options *options, oa_error **err) {
    table->is_json = true;
    OA_TRY(oa__text_copy_open(&table->text, err));
    for (;;) {
        OA_AUTO(oa_value) row = NULL;
        OA_AUTO(oa_error) failure = NULL;
        OA_TRY(oa_cancel_check(options->cancel, err));
        if (oa__error_settle(&failure, options->next_row(options->data, &row, &failure)))
            return oa__fail_again(err, failure);
        if (!row)
            return oa__text_copy_finish(&table->text, err);
        OA_TRY(write_row(&table->text, row, err));
    }
}
