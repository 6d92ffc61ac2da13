/* A store that watches what the engine asks of the real one, and crashes on cue. */
#include "parts.h"

#include <openarmature/sys/store.h>

#include <stdatomic.h>

static atomic_bool crashed, aborted;

bool has_crashed(void) {
    return crashed;
}

static bool has_completed(const oa_value *saved, const oa_value *node, const fx *index) {
    const oa_value *progress =
        where(oa_value_get(saved, "fan_out_progress"), "fan_out_node_name", node);
    const char *path = text_of("0/instances/%d/state", (int)fx_int(index));
    return same(oa_value_string(dig(progress, path)), "completed");
}

static bool is_crash_point(const oa_value *saved) {
    const fx *crash = fx_get(fx_case(), "crash_injection");
    const fx *instance = fx_get(crash, "after_fan_out_instance");
    if (!crash || last_run()->resumed)
        return false;
    if (!instance)
        return contains(pluck(oa_value_get(saved, "completed_positions"), "node_name"),
                        fx_value(fx_get(crash, "after_node")));
    return has_completed(saved, fx_value(fx_get(instance, "node")), fx_get(instance, "index"));
}

static bool is_abort_point(const oa_value *saved) {
    const fx *index = fx_search(fx_case(), "abort_after_instance");
    return index && !last_run()->resumed &&
           has_completed(saved, string(fx_key(fx_parent(fx_parent(index)))), index);
}

static oa_status fail_if_aborted(oa_error **err) {
    return aborted && !last_run()->resumed ? oa_fail(err, OA_ERR_FAILED, "the process has aborted")
                                           : OA_OK;
}

oa_status run_until_aborted(oa_step *step, oa_error **err) {
    OA_TRY(fail_if_aborted(err));
    oa_status status = oa_step_next(step, NULL, err);
    OA_TRY(fail_if_aborted(err));
    return status;
}

/* A crash is a save that reaches the store and never returns, after which nothing else does. After
 * an abort the saves return, so that the failure is the fan-out node's own, but none arrives. */
static oa_status save(void *inner, const oa_value *saved, oa_save_reason reason, oa_error **err) {
    if (!last_run()->resumed &&
        (aborted || (reason == OA_SAVE_END && repaired("last_save_is_lost"))))
        return OA_OK;
    if (!last_run()->resumed && crashed)
        return reason == OA_SAVE_END ? OA_OK : oa_fail(err, OA_ERR_IO, "the process has crashed");
    OA_TRY(oa_store_save(inner, saved, reason, err));
    record("saves", PACK("{s:i, s:v}", "reason", (int)reason, "record", saved));
    aborted = is_abort_point(saved);
    if (!is_crash_point(saved))
        return OA_OK;
    crashed = true;
    return oa_fail(err, OA_ERR_IO, "the process has crashed");
}

const oa_value *step_saves(void) {
    const oa_value *records = PACK("[]");
    EACH (entry, recorded("saves")) {
        int64_t reason = oa_value_int(oa_value_get(entry, "reason"));
        if (reason == OA_SAVE_STEP || reason == OA_SAVE_INSTANCE_STEP)
            push(&records, oa_value_get(entry, "record"));
    }
    return records;
}

static oa_status load(void *inner, const char *id, oa_value **out, oa_error **err) {
    return oa_store_load(inner, id, out, err);
}

static oa_status load_run(void *inner, const char *id, oa_value **out, oa_error **err) {
    return oa_store_load_run(inner, id, out, err);
}

static oa_status list(void *inner, const oa_run_filter *filter, oa_summary_fn visit, void *data,
                      oa_error **err) {
    return oa_store_list(inner, &(oa_run_filter){.flags = filter->flags}, visit, data, err);
}

static oa_status save_session(void *inner, const oa_value *saved, oa_error **err) {
    record(of_run("session_saves"), saved);
    return oa_store_save_session(inner, saved, err);
}

static oa_status load_session(void *inner, const char *id, oa_value **out, oa_error **err) {
    const fx *behavior = fx_get(fx_get(fx_case(), "session_store"), "behavior");
    if (fx_is(fx_get(behavior, "load_raises"), "session_load_failed")) {
        record(of_run("session_loads"), NULL);
        return oa_fail(err, OA_ERR_IO, "the store is broken");
    }
    OA_TRY(oa_store_load_session(inner, id, out, err));
    record(of_run("session_loads"), *out);
    return OA_OK;
}

static void free_store(void *store) {
    oa_store_free(store);
}

oa_store *watched_store(const oa_store_options *options, oa_store **inner) {
    *inner = case_store(NULL);
    oa_store_backend backend = {.data = *inner,
                                .save = save,
                                .load = load,
                                .load_run = load_run,
                                .list = list,
                                .save_session = save_session,
                                .load_session = load_session};
    oa_store *store = NULL;
    MUST(oa_store_new(&backend, options, &store, WHY));
    defer(free_store, store);
    return store;
}
