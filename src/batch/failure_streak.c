/* Keeps the streak of failure_streak.h, for runner.c.
 *
 * A row that fails as it did before adds nothing to the length. So rows that really are bad,
 * however many stand together, delay a batch and cannot block it: each repeat gets further. */
#include "batch/failure_streak.h"

#include "base/memory.h"
#include "base/thread.h"
#include "base/value/value.h"
#include "graph/durable/record.h"

static const oa_value *category_of(const oa_value *record) {
    return oa_value_get(oa_value_get(record, "error"), "category");
}

oa_status oa__failure_streak_add(oa__failure_streak *streak, const oa_value *before,
                                 const oa_value *after, oa_error **err) {
    if (oa__value_is(category_of(after), "run_crashed"))
        return OA_OK; /* it was tried alone, so the fault is known to be its own */
    OA__LOCKED(&streak->mutex);
    if (!category_of(before) || !oa_value_equal(category_of(before), category_of(after)))
        streak->length++;
    if (oa__record_status(before) == OA__RUN_FAILED)
        return OA_OK;
    return oa_value_append(&streak->run_ids, oa_value_get(after, "run_id"), err);
}

void oa__failure_streak_end(oa__failure_streak *streak) {
    OA__LOCKED(&streak->mutex);
    streak->length = 0;
    oa_value_free(OA_MOVE(streak->run_ids));
}

bool oa__failure_streak_is_long(const oa__failure_streak *streak) {
    return streak->length >= OA__MAX_FAILURE_STREAK;
}

oa_status oa__row_put_back(oa_store *store, const oa_value *record, oa_error **err) {
    if (oa__record_status(record) != OA__RUN_FAILED)
        return OA_OK;
    oa_status status = oa__stored_run_mark_cancelled(store, record, err);
    return status == OA_ERR_CONFLICT ? OA_OK : status;
}

oa_status oa__failure_streak_undo(oa__failure_streak *streak, oa_store *store, oa_error **err) {
    OA__LOCKED(&streak->mutex);
    OA_AUTO(oa_value) run_ids = OA_MOVE(streak->run_ids);
    for (size_t i = 0; i < oa_value_count(run_ids); i++) {
        OA_AUTO(oa_value) record = NULL;
        OA_TRY(oa_store_load_run(store, oa_value_string(oa_value_at(run_ids, i)), &record, err));
        OA_TRY(oa__row_put_back(store, record, err));
    }
    return OA_OK;
}
