/* Says which of a row's calls have their answers, and clears them away once the row has ended.
 * rows.c and the runner call it, from any thread. It assumes that no wave is submitted or collected
 * while rows run. */
#include "batch/waves/wave_record.h"

#include "batch/batch.h"
#include "graph/durable/waits.h"

enum {
    PAGE_CALLS = 64
};

/* A step whose call has been lost, or can no longer be sent, asks anew. */
static oa_status may_go_on(const oa__waves *waves, const char *run_id, const oa_value *metadata,
                           bool *answer, oa_error **err) {
    const char *call_id = oa_value_string(oa_value_get(metadata, "vendor_call"));
    OA_AUTO(oa_value) call = NULL;
    bool is_sent = false;
    if (call_id)
        OA_TRY(oa__waves_load_call(waves, run_id, call_id, &call, &is_sent, err));
    *answer = !is_sent &&
              (!waves->submits || oa__vendor_call_has_ended(call) || !oa__waves_route(waves, call));
    return OA_OK;
}

oa_status oa__waves_signals(const oa__waves *waves, const oa_value *record, oa_value **out,
                            oa_error **err) {
    if (!waves)
        return OA_OK;
    OA_AUTO(oa_value) waits = NULL;
    OA_TRY(oa__waits_for_vendor(record, &waits, err));
    for (size_t i = 0; i < oa_value_count(waits); i++) {
        bool is_ready = false;
        OA_TRY(may_go_on(waves, oa_value_string(oa_value_get(record, "run_id")),
                         oa_value_at(waits, i), &is_ready, err));
        if (is_ready)
            OA_TRY(oa_value_put(out, oa_value_key_at(waits, i), oa_value_at(waits, i), err));
    }
    return OA_OK;
}

oa__vendor_queue oa__waves_queue(const oa__waves *waves) {
    oa__vendor_queue queue = {.mutex = PTHREAD_MUTEX_INITIALIZER};
    if (waves) {
        queue.store = waves->batch->store;
        queue.routes = waves->routes;
        queue.route_count = waves->route_count;
        queue.takes_more = waves->submits;
    }
    return queue;
}

static oa_status remove_calls(oa_store *store, const char *run_id, oa_error **err) {
    char prefix[OA__VENDOR_CALL_KEY_SIZE];
    oa__vendor_call_key(prefix, run_id, "");
    for (size_t count = PAGE_CALLS; count == PAGE_CALLS;) {
        OA_AUTO(oa_value) page = NULL;
        OA_TRY(oa_store_scan(store, OA__VENDOR_CALLS, prefix, NULL, PAGE_CALLS, &page, err));
        count = oa_value_count(page);
        for (size_t i = 0; i < count; i++)
            OA_TRY(oa_value_set_at(&page, i, oa_value_new_null(), err));
        if (count > 0)
            OA_TRY(oa_store_put(store, OA__VENDOR_CALLS, page, NULL, err));
    }
    return OA_OK;
}

/* A row that failed is to ask anew when it is retried. Answers that it never came to are kept. */
oa_status oa__waves_end_invocation(const oa__waves *waves, const oa__vendor_queue *queue,
                                   const oa_outcome *outcome, bool was_stopped, oa_error **err) {
    if (waves->batch->spend && queue->cost > 0)
        OA_TRY(oa__spend_charge(waves->batch->spend, queue->cost, err));
    if (oa_outcome_ending(outcome) == OA_COMPLETED)
        return remove_calls(queue->store, oa_outcome_run_id(outcome), err);
    if (oa_outcome_ending(outcome) != OA_FAILED || was_stopped || !queue->read)
        return OA_OK;
    return oa_store_put(queue->store, OA__VENDOR_CALLS, queue->read, NULL, err);
}
