/* Copies the rows that a host gives into a temporary file of JSON Lines, for input.c. They then
 * meet the same rules as the rows of any file, and memory does not grow with their number. */
#include "batch/host_rows.h"

#include "base/error.h"
#include "table/temp_file.h"

#include <inttypes.h>

static oa_status copy_rows(const oa_batch_options *options, FILE *file, oa_error **err) {
    for (int64_t number = 1;; number++) {
        OA_AUTO(oa_value) row = NULL;
        OA_AUTO(oa_error) failure = NULL;
        OA_TRY(oa_cancel_check(options->cancel, err));
        if (oa__error_settle(&failure, options->next_row(options->data, &row, &failure)))
            return oa__fail_again(err, failure);
        if (!row)
            return fflush(file) == 0 ? OA_OK : oa__temp_file_failed(err);
        if (oa_value_kind(row) != OA_KIND_MAP)
            return oa_fail(err, OA_ERR_INVALID, "row %" PRId64 " is %s, and must be a dict", number,
                           oa_kind_name(oa_value_kind(row)));
        OA_TRY(oa_value_print(row, file, err));
    }
}

oa_status oa__host_rows_load(oa__table *table, const oa_batch_options *options, oa_error **err) {
    FILE *file = NULL;
    OA_TRY(oa__temp_file_open(&file, err));
    char path[sizeof "/proc/self/fd/2147483647"];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(file));
    oa_status status = copy_rows(options, file, err);
    if (status == OA_OK)
        status = oa__table_load(table, path, &(oa__table_options){0}, err);
    fclose(file);
    return status;
}
