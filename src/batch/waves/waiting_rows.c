/* Says which of a row's calls have their answers, and gives its invocation the queue for them.
 * rows.c and the runner call it, from any thread. It assumes that no wave is submitted or collected
 * while rows run. */
#include "batch/waves/wave_record.h"

#include "batch/batch.h"
#include "graph/durable/waits.h"

static oa_status is_cached(const oa__waves *waves, const oa_value *call, bool *answer,
                           oa_error **err) {
    const char *key = oa_value_string(oa_value_get(call, "cache_key"));
    OA_AUTO(oa_value) found = NULL;
    if (key)
        OA_TRY(oa__store_find_call(waves->batch->store, key, &found, err));
    *answer = found != NULL;
    return OA_OK;
}

/* Gives the signal for a wait, unless that goes on. A step whose call has been lost, can no longer
 * be sent, or has an equal one's reply in the cache, asks anew. */
static oa_status signal_for(const oa__waves *waves, const char *run_id, const oa_value *metadata,
                            oa_value **out, oa_error **err) {
    const char *call_id = oa_value_string(oa_value_get(metadata, "vendor_call"));
    OA_AUTO(oa_value) call = NULL;
    bool is_sent = false;
    if (call_id)
        OA_TRY(oa__waves_load_call(waves, run_id, call_id, &call, &is_sent, err));
    if (is_sent)
        return OA_OK;
    bool has_ended = oa__vendor_call_has_ended(call);
    bool is_ready = has_ended || !waves->submits || !oa__waves_route(waves, call);
    if (!is_ready)
        OA_TRY(is_cached(waves, call, &is_ready, err));
    if (!is_ready)
        return OA_OK;
    *out = oa_value_ref(metadata);
    return oa_value_set(out, "has_ended", oa_value_new_bool(has_ended), err);
}

oa_status oa__waves_signals(const oa__waves *waves, const oa_value *record, oa_value **out,
                            oa_error **err) {
    if (!waves)
        return OA_OK;
    OA_AUTO(oa_value) waits = NULL;
    OA_TRY(oa__waits_for_vendor(record, &waits, err));
    for (size_t i = 0; i < oa_value_count(waits); i++) {
        OA_AUTO(oa_value) signal = NULL;
        OA_TRY(signal_for(waves, oa_value_string(oa_value_get(record, "run_id")),
                          oa_value_at(waits, i), &signal, err));
        if (signal)
            OA_TRY(oa_value_put(out, oa_value_key_at(waits, i), signal, err));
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
