#include "support/stores.h"

#include "support/postgres_server.h"

store_kind tested_store;

int run_store_tests(store_kind first, store_kind last, const struct CMUnitTest *tests,
                    size_t count) {
    static const char *const NAMES[] = {"memory store", "SQLite store", "PostgreSQL store"};
    int failures = 0;
    for (tested_store = first; tested_store <= last; tested_store++) {
        if (tested_store == POSTGRES_STORE && !OA_WITH_POSTGRES)
            continue;
        print_message("On the %s:\n", NAMES[tested_store]);
        failures += run_test_list(NAMES[tested_store], tests, count);
    }
    return failures != 0;
}

const char *new_store_location(void) {
    static unsigned files;
    if (tested_store != SQLITE_STORE)
        return tested_store == MEMORY_STORE ? OA_STORE_MEMORY : postgres_new_database();
    char name[32];
    snprintf(name, sizeof name, "store%u.db", ++files);
    return temp_path(name);
}

oa_store *open_store(const char *location, const oa_store_options *options) {
    oa_store *store = NULL;
    assert_ok(oa_store_open(location, options, &store, ERR));
    return store;
}

oa_store *new_store(void) {
    return open_store(new_store_location(), NULL);
}

oa_value *new_record(const char *run_id, const char *invocation_id, int epoch,
                     const char *more_json) {
    OA_AUTO(oa_value) more = json(more_json);
    pause_allocation_faults();
    oa_value *record = oa_value_pack(
        "{s:s, s:s, s:i, s:s, s:f, s:{}, s:[], s:[], s:[]}", "run_id", run_id, "invocation_id",
        invocation_id, "epoch", epoch, "status", "running", "last_saved_at", 1798230701.123456,
        "state", "parent_states", "completed_positions", "fan_out_progress");
    assert_ok(oa_value_extend(&record, more, ERR));
    resume_allocation_faults();
    return record;
}

oa_status save_record(oa_store *store, const char *run_id, const char *invocation_id, int epoch,
                      oa_save_reason reason, const char *more_json) {
    OA_AUTO(oa_value) record = new_record(run_id, invocation_id, epoch, more_json);
    return oa_store_save(store, record, reason, ERR);
}

void assert_identical(const oa_value *actual, const oa_value *expected) {
    OA_AUTO(oa_value) actual_text = NULL;
    OA_AUTO(oa_value) expected_text = NULL;
    pause_allocation_faults();
    assert_ok(oa_value_to_json(actual, 0, &actual_text, ERR));
    assert_ok(oa_value_to_json(expected, 0, &expected_text, ERR));
    resume_allocation_faults();
    assert_string_equal(oa_value_string(actual_text), oa_value_string(expected_text));
}

void assert_stored(oa_store *store, const oa_value *record) {
    OA_AUTO(oa_value) loaded = NULL;
    pause_allocation_faults();
    assert_ok(
        oa_store_load_run(store, oa_value_string(oa_value_get(record, "run_id")), &loaded, ERR));
    resume_allocation_faults();
    assert_identical(loaded, record);
}
