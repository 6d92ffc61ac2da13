/* Ends the waits of runs whose rows have new ones, or else both could be approved and a tool would
 * run twice for one row. execute.c calls it in every execution, so that a crash cannot skip it. It
 * assumes that the row index is saved. */
#include "batch/replaced_runs.h"

#include "base/error.h"
#include "base/memory.h"
#include "graph/durable/record.h"
#include "graph/durable/waits.h"

#include <string.h>

static oa_status note_run(const oa_value *summary, void *runs, oa_error **err) {
    if (oa_record_waits_for_vendor(summary)) /* nobody can approve it */
        return OA_OK;
    return oa_value_put(runs, oa_value_get(summary, "run_id"), oa_value_new_bool(true), err);
}

static oa_status cancel(oa_store *store, const char *run_id, oa_error **err) {
    OA_AUTO(oa_value) record = NULL;
    OA_TRY(oa_store_load_run(store, run_id, &record, err));
    if (oa__record_status(record) != OA__RUN_SUSPENDED)
        return OA_OK;
    OA_AUTO(oa_error) reason = NULL;
    if (oa_fail(&reason, OA_ERR_CANCELLED, "its batch no longer has this run for the row") !=
        OA_ERR_CANCELLED)
        return oa__fail_again(err, reason);
    OA_AUTO(oa_error) failure = NULL;
    oa_status status = oa__stored_run_abort(store, record, reason, &failure);
    return status == OA_ERR_CONFLICT ? OA_OK : oa__fail_again(err, failure);
}

oa_status oa__cancel_replaced_runs(const oa__row_index *index, const oa__batch_record *saved,
                                   oa_error **err) {
    OA_AUTO(oa_value) labels = oa_value_pack("{s:s}", "batch", saved->id);
    OA_TRY(oa__made(labels, err));
    OA_AUTO(oa_value) is_replaced = NULL; /* by the id of each suspended run */
    OA_TRY(oa_store_list(saved->store, &(oa_run_filter){.status = "suspended", .labels = labels},
                         note_run, &is_replaced, err));
    for (int64_t row = 1; is_replaced && row <= index->rows; row++) {
        oa__row_entry entry;
        char run_id[OA__BATCH_KEY_SIZE];
        OA_TRY(oa__row_index_get(index, row, &entry, err));
        oa__row_run_id(run_id, saved, &entry);
        if (oa_value_get(is_replaced, run_id))
            OA_TRY(oa_value_set(&is_replaced, run_id, oa_value_new_bool(false), err));
    }
    for (size_t i = 0; i < oa_value_count(is_replaced); i++) {
        const char *run_id = oa_value_string(oa_value_key_at(is_replaced, i));
        /* A run that a user started, with an id of their own, was never a row's. */
        if (oa_value_bool(oa_value_at(is_replaced, i)) &&
            strncmp(run_id, saved->id, strlen(saved->id)) == 0)
            OA_TRY(cancel(saved->store, run_id, err));
    }
    return OA_OK;
}
