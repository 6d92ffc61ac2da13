/* Running out of memory in a store leaves what it held, whole. */
#include "support/stores.h"

typedef struct sweep {
    oa_store *store;
    const char *location;
    int attempts;
} sweep;

static void sweep_store(scenario_fn scenario) {
    sweep shared = {.location = new_store_location()};
    OA_AUTO(oa_store) store = open_store(shared.location, NULL);
    shared.store = tested_store == MEMORY_STORE ? NULL : store;
    sweep_allocations(scenario, &shared);
}

/* A durable store is opened once for a sweep, and a memory store for each attempt. */
static oa_store *store_for(sweep *shared, char id[16]) {
    snprintf(id, 16, "id%d", shared->attempts++);
    pause_allocation_faults();
    oa_store *store = shared->store ? oa_store_ref(shared->store) : new_store();
    resume_allocation_faults();
    return store;
}

static oa_status open_and_close(void *data, oa_error **err) {
    OA_AUTO(oa_store) store = NULL;
    return oa_store_open(((sweep *)data)->location, NULL, &store, err);
}

static oa_status check_summary(const oa_value *summary, void *data, oa_error **err) {
    assert_non_null(oa_value_get(summary, "run_id") ? oa_value_get(summary, "last_saved_at")
                                                    : oa_value_get(summary, "version"));
    return OA_OK;
}

/* If a save fails, the store still has the record before it. */
static oa_status save_in_turn(oa_store *store, oa_value *const records[3], oa_error **err) {
    for (size_t i = 0; i < 3; i++) {
        oa_status status =
            oa_store_save(store, records[i], i == 1 ? OA_SAVE_STEP : OA_SAVE_CLAIM, err);
        if (status == OA_OK || i > 0)
            assert_stored(store, records[status == OA_OK ? i : i - 1]);
        OA_TRY(status);
    }
    return OA_OK;
}

static oa_status use_run(oa_store *store, const char *id, oa_error **err) {
    OA_AUTO(oa_value) first = new_record(id, id, 1, "{'state': {'log': ['a']}}");
    OA_AUTO(oa_value) second = new_record(id, id, 1, "{'state': {'log': ['a', 'b']}}");
    OA_AUTO(oa_value) resumed = new_record(id, "resumed", 2, "{}");
    OA_TRY(save_in_turn(store, (oa_value *[]){first, second, resumed}, err));
    OA_AUTO(oa_value) loaded = NULL;
    OA_TRY(oa_store_load(store, id, &loaded, err));
    assert_identical(loaded, second);
    OA_TRY(oa_store_list(store, NULL, check_summary, NULL, err));
    return oa_store_prune(store, NULL, NULL, err);
}

static oa_status save_load_and_prune(void *data, oa_error **err) {
    char id[16];
    OA_AUTO(oa_store) store = store_for(data, id);
    oa_status status = use_run(store, id, err);
    pause_allocation_faults();
    assert_ok(oa_store_delete(store, "resumed", ERR));
    assert_ok(oa_store_delete(store, id, ERR));
    resume_allocation_faults();
    return status;
}

static oa_status use_documents(void *data, oa_error **err) {
    char id[16];
    OA_AUTO(oa_store) store = store_for(data, id);
    OA_AUTO(oa_value) documents = json("{'a': [1], 'b': 2}");
    OA_AUTO(oa_value) page = NULL;
    oa_status status = oa_store_put(store, id, documents, "owner", err);
    pause_allocation_faults();
    assert_ok(oa_store_scan(store, id, NULL, NULL, 9, &page, ERR));
    resume_allocation_faults();
    assert_json(page, status == OA_OK ? "{'a': [1], 'b': 2}" : "{}");
    OA_TRY(status);
    OA_TRY(oa_store_add(store, id, "b", 1, 9, NULL, err));
    OA_AUTO(oa_value) rest = NULL;
    OA_TRY(oa_store_scan(store, id, NULL, "a", 9, &rest, err));
    assert_json(rest, "{'b': 3}");
    return OA_OK;
}

static oa_status use_sessions(void *data, oa_error **err) {
    char id[16];
    OA_AUTO(oa_store) store = store_for(data, id);
    OA_AUTO(oa_value) session = json("{'session_id': 's', 'state': {'n': 1}}");
    OA_AUTO(oa_value) loaded = NULL;
    OA_TRY(oa_store_delete_session(store, "s", err));
    OA_TRY(oa_store_save_session(store, session, err));
    OA_TRY(oa_store_load_session(store, "s", &loaded, err));
    assert_json(loaded, "{'session_id': 's', 'state': {'n': 1}, 'version': 1}");
    return oa_store_list_sessions(store, NULL, check_summary, NULL, err);
}

static void opening_survives(void **state) {
    sweep_store(open_and_close);
}

static void runs_survive(void **state) {
    sweep_store(save_load_and_prune);
}

static void documents_survive(void **state) {
    sweep_store(use_documents);
}

static void sessions_survive(void **state) {
    sweep_store(use_sessions);
}

int main(void) {
    return RUN_STORE_TESTS(MEMORY_STORE, POSTGRES_STORE, TEST(opening_survives), TEST(runs_survive),
                           TEST(documents_survive), TEST(sessions_survive));
}
