/* The store contract for checkpoints and runs, which every store must keep. */
#include "support/stores.h"

#include "graph/calls/call_store.h"
#include "graph/durable/store_handle.h"

#include <openarmature/sys/store.h>

#include <pthread.h>
#include <stdatomic.h>

static void set_take(oa_value **map, const char *key, oa_value *item) {
    assert_ok(oa_value_set_take(map, key, &item, ERR));
}

static oa_status collect_id(const oa_value *summary, void *ids, oa_error **err) {
    return oa_value_append(ids, oa_value_get(summary, "invocation_id"), err);
}

static oa_value *listed(oa_store *store, oa_run_filter filter) {
    oa_value *ids = oa_value_new_list();
    assert_ok(oa_store_list(store, &filter, collect_id, (void *)&ids, ERR));
    return ids;
}

#define assert_listed(store, expected, ...)                                  \
    do {                                                                     \
        OA_AUTO(oa_value) ids = listed(store, (oa_run_filter){__VA_ARGS__}); \
        assert_json(ids, expected);                                          \
    } while (0)

static bool has_run(oa_store *store, const char *id) {
    OA_AUTO(oa_value) record = NULL;
    assert_ok(oa_store_load_run(store, id, &record, ERR));
    return record != NULL;
}

static void any_state_comes_back_identical(void **state) {
    static const char *const STATES[] = {
        "{\"a\\u0000b\": \"x\\u0000y\", \"n\": [9223372036854775807, -9223372036854775808]}",
        "{'n': 1, 'z': 0.0, 'list': [1, 2.0, [], {}], 'text': '\xf0\x9f\x99\x82'}",
        "{'n': 1.0, 'z': -0.0, 'list': [1.0, 2, {}, []], 'text': ''}",
        "{'z': 5e-324, 'n': 1.7976931348623157e308, 'list': [[null]], '': null}", "{}"};
    OA_AUTO(oa_store) store = new_store();
    OA_AUTO(oa_value) record = new_record("r", "r", 1, "{}");
    for (size_t i = 0; i < sizeof STATES / sizeof *STATES; i++) {
        set_take(&record, "state", json(STATES[i]));
        assert_ok(oa_store_save(store, record, i ? OA_SAVE_STEP : OA_SAVE_CLAIM, ERR));
        assert_stored(store, record);
    }
}

static void nesting_to_the_limit_comes_back(void **state) {
    OA_AUTO(oa_store) store = new_store();
    OA_AUTO(oa_value) record = new_record("r", "r", 1, "{}");
    assert_ok(oa_store_save(store, record, OA_SAVE_CLAIM, ERR));
    OA_AUTO(oa_value) deep = json("[1]");
    for (int depth = 2; depth < OA_VALUE_MAX_DEPTH; depth++) {
        deep = oa_value_pack("[t]", deep);
        if (depth < OA_VALUE_MAX_DEPTH - 5)
            continue;
        set_take(&record, "state", oa_value_ref(deep));
        assert_ok(oa_store_save(store, record, OA_SAVE_STEP, ERR));
        assert_stored(store, record);
        /* And as the second save of a commit. */
        OA_AUTO(oa_value) flat = new_record("r", "r", 1, "{'state': 1}");
        assert_ok(
            oa__store_save_with_calls(store, (oa__save[]){{flat}, {record}}, 2, OA_SAVE_STEP, ERR));
        assert_stored(store, record);
    }
}

static void a_run_is_found_by_any_of_its_invocations(void **state) {
    OA_AUTO(oa_store) store = new_store();
    OA_AUTO(oa_value) first = new_record("r", "r", 1, "{'state': {'n': 1}}");
    OA_AUTO(oa_value) last = new_record("r", "third", 3, "{'state': {'n': 3}}");
    assert_ok(oa_store_save(store, first, OA_SAVE_CLAIM, ERR));
    assert_ok(save_record(store, "r", "second", 2, OA_SAVE_CLAIM, "{}"));
    assert_ok(oa_store_save(store, last, OA_SAVE_CLAIM, ERR));
    OA_AUTO(oa_value) by_invocation = NULL;
    OA_AUTO(oa_value) by_run = NULL;
    assert_ok(oa_store_load(store, "r", &by_invocation, ERR));
    assert_ok(oa_store_load_run(store, "second", &by_run, ERR));
    assert_identical(by_invocation, first);
    assert_identical(by_run, last);
    assert_stored(store, last);
    assert_false(has_run(store, "unknown"));
}

static void only_the_owner_of_the_epoch_may_save(void **state) {
    OA_AUTO(oa_store) store = new_store();
    assert_fails(save_record(store, "r", "r", 1, OA_SAVE_STEP, "{}"), OA_ERR_CONFLICT, NULL,
                 "not in the store");
    assert_ok(save_record(store, "r", "r", 1, OA_SAVE_CLAIM, "{}"));
    assert_fails(save_record(store, "r", "r", 1, OA_SAVE_CLAIM, "{}"), OA_ERR_CONFLICT, NULL,
                 "already has a run \"r\"");
    assert_fails(save_record(store, "r", "x", 3, OA_SAVE_CLAIM, "{}"), OA_ERR_CONFLICT, NULL, NULL);
    OA_AUTO(oa_value) successor = new_record("r", "next", 2, "{}");
    assert_ok(oa_store_save(store, successor, OA_SAVE_CLAIM, ERR));
    assert_fails(save_record(store, "r", "rival", 2, OA_SAVE_CLAIM, "{}"), OA_ERR_CONFLICT, NULL,
                 "resumed by someone else");
    for (oa_save_reason reason = OA_SAVE_STEP; reason <= OA_SAVE_END; reason++)
        assert_fails(save_record(store, "r", "r", 1, reason, "{}"), OA_ERR_CONFLICT, NULL, "epoch");
    assert_fails(save_record(store, "next", "next", 1, OA_SAVE_CLAIM, "{}"), OA_ERR_CONFLICT, NULL,
                 "belongs to run \"r\"");
    assert_stored(store, successor);
    assert_listed(store, "['r', 'next']", .flags = OA_LIST_INVOCATIONS);
}

static void a_claim_cannot_undo_saved_steps(void **state) {
    const char *one_step = "{'completed_positions': [{}]}";
    OA_AUTO(oa_store) store = new_store();
    assert_ok(save_record(store, "r", "r", 1, OA_SAVE_CLAIM, "{}"));
    assert_ok(save_record(store, "r", "r", 1, OA_SAVE_STEP, one_step));
    assert_fails(save_record(store, "r", "late", 2, OA_SAVE_CLAIM, "{}"), OA_ERR_CONFLICT, NULL,
                 "has saved more steps");
    assert_ok(save_record(store, "r", "late", 2, OA_SAVE_CLAIM, one_step));
}

static void a_claim_cannot_reopen_a_completed_run(void **state) {
    OA_AUTO(oa_store) store = new_store();
    assert_ok(save_record(store, "r", "r", 1, OA_SAVE_CLAIM, "{}"));
    assert_ok(save_record(store, "r", "r", 1, OA_SAVE_END, "{'status': 'completed'}"));
    assert_fails(save_record(store, "r", "late", 2, OA_SAVE_CLAIM, "{}"), OA_ERR_CONFLICT, NULL,
                 "has completed");
}

static void a_claim_may_keep_its_invocation_id(void **state) {
    OA_AUTO(oa_store) store = new_store();
    assert_ok(save_record(store, "r", "r", 1, OA_SAVE_CLAIM, "{}"));
    assert_ok(save_record(store, "r", "r", 1, OA_SAVE_SUSPEND, "{'status': 'suspended'}"));
    OA_AUTO(oa_value) resumed = new_record("r", "r", 2, "{}");
    assert_ok(oa_store_save(store, resumed, OA_SAVE_CLAIM, ERR));
    assert_fails(save_record(store, "r", "r", 1, OA_SAVE_END, "{}"), OA_ERR_CONFLICT, NULL, NULL);
    assert_stored(store, resumed);
    assert_listed(store, "['r']", .status = "running", .flags = OA_LIST_INVOCATIONS);
}

static void malformed_records_and_ids_are_refused(void **state) {
    OA_AUTO(oa_store) store = new_store();
    char id[OA_STORE_MAX_KEY_BYTES + 2] = {0};
    for (size_t i = 0; i < OA_STORE_MAX_KEY_BYTES; i++)
        id[i] = (char)('a' + random_below(26));
    assert_ok(save_record(store, id, id, 1, OA_SAVE_CLAIM, "{}"));
    id[OA_STORE_MAX_KEY_BYTES] = 'x';
    assert_fails(save_record(store, id, "i", 1, OA_SAVE_CLAIM, "{}"), OA_ERR_INVALID, NULL,
                 "the limit is 1024");
    assert_fails(save_record(store, NULL, "i", 1, OA_SAVE_CLAIM, "{}"), OA_ERR_INVALID, NULL,
                 "run_id is missing");
    assert_fails(save_record(store, "r", "i", 0, OA_SAVE_STEP, "{}"), OA_ERR_INVALID, NULL,
                 "epoch");
    assert_fails(save_record(store, "r", "i", 1, OA_SAVE_CLAIM, "{\"run_id\": \"a\\u0000\"}"),
                 OA_ERR_INVALID, NULL, "NUL");
    OA_AUTO(oa_value) record = NULL;
    assert_fails(oa_store_load(store, "\xff", &record, ERR), OA_ERR_INVALID, NULL, "not UTF-8");
}

static oa_status keep_summary(const oa_value *summary, void *out, oa_error **err) {
    *(oa_value **)out = oa_value_ref(summary);
    return OA_OK;
}

static void completing_a_run_shows_in_its_summary_tags_and_digest(void **state) {
    OA_AUTO(oa_store) store = new_store();
    OA_AUTO(oa_value) record =
        new_record("r", "r", 1, "{'status': 'running', 'labels': {'batch': 'b'}, 'usage': 1}");
    OA_AUTO(oa_value) before = NULL;
    OA_AUTO(oa_value) after = NULL;
    assert_ok(oa_store_save(store, record, OA_SAVE_CLAIM, ERR));
    if (store->digest_runs)
        assert_ok(store->digest_runs(store->backend.data, "batch", "b", &before, ERR));
    set_take(&record, "status", json("'completed'"));
    set_take(&record, "usage", json("2"));
    assert_ok(oa_store_save(store, record, OA_SAVE_END, ERR));
    OA_AUTO(oa_value) summary = NULL;
    assert_ok(oa_store_list(store, NULL, keep_summary, (void *)&summary, ERR));
    assert_json(oa_value_get(summary, "status"), "'completed'");
    assert_json(oa_value_get(summary, "usage"), "2");
    assert_listed(store, "[]", .status = "running");
    if (!store->digest_runs)
        return;
    assert_ok(store->digest_runs(store->backend.data, "batch", "b", &after, ERR));
    assert_false(oa_value_equal(before, after));
}

static void a_summary_follows_the_latest_save(void **state) {
    OA_AUTO(oa_store) store = new_store();
    assert_ok(save_record(store, "r", "r", 1, OA_SAVE_CLAIM, "{}"));
    assert_ok(save_record(store, "r", "r", 1, OA_SAVE_STEP, "{'usage': {'cost': 0.5}}"));
    assert_ok(save_record(store, "r", "r", 1, OA_SAVE_STEP,
                          "{'usage': {'cost': 0.5}, 'completed_positions': [{}, {}],"
                          " 'state': {'secret': 1}, 'last_saved_at': 1798230702.1234567}"));
    OA_AUTO(oa_value) summary = NULL;
    assert_ok(oa_store_list(store, NULL, keep_summary, (void *)&summary, ERR));
    assert_json(summary, "{'run_id': 'r', 'invocation_id': 'r', 'epoch': 1, 'status': 'running',"
                         " 'usage': {'cost': 0.5}, 'last_saved_at': 1798230702.1234567,"
                         " 'completed_node_count': 2}");
}

static void a_number_is_found_by_its_latest_spelling(void **state) {
    OA_AUTO(oa_store) store = new_store();
    OA_AUTO(oa_value) seats = json("{'seats': '40.0'}");
    assert_ok(save_record(store, "r", "r", 1, OA_SAVE_CLAIM, "{'metadata': {'seats': 40}}"));
    assert_ok(save_record(store, "r", "r", 1, OA_SAVE_STEP, "{'metadata': {'seats': 40.0}}"));
    assert_ok(save_record(store, "r", "r", 1, OA_SAVE_END,
                          "{'metadata': {'seats': 40.0}, 'status': 'failed'}"));
    assert_listed(store, "['r']", .metadata = seats);
}

static oa_store *store_of_three_runs(void) {
    oa_store *store = new_store();
    assert_ok(save_record(store, "c", "c", 1, OA_SAVE_CLAIM, "{'last_saved_at': 5}"));
    assert_ok(save_record(store, "a", "a", 1, OA_SAVE_CLAIM,
                          "{'status': 'suspended', 'graph': 'g', 'last_saved_at': 20,"
                          " 'session_id': 's', 'metadata': {'tenant': 'acme', 'seats': 40}}"));
    assert_ok(
        save_record(store, "b", "b", 1, OA_SAVE_CLAIM,
                    "{'status': 'failed', 'graph': 'g', 'last_saved_at': 30,"
                    " 'labels': {'row': 7}, 'metadata': {'tenant': 'acme', 'seats': '040'}}"));
    assert_ok(save_record(store, "c", "c2", 2, OA_SAVE_CLAIM,
                          "{'status': 'completed', 'correlation_id': 'k', 'last_saved_at': 10}"));
    return store;
}

static bool has_labels(const oa_value *summary, void *data) {
    return oa_value_get(summary, "labels") != NULL;
}

static void listings_are_filtered(void **state) {
    OA_AUTO(oa_store) store = store_of_three_runs();
    OA_AUTO(oa_value) tenant = json("{'tenant': 'acme'}");
    OA_AUTO(oa_value) seats = json("{'tenant': 'acme', 'seats': '40'}");
    OA_AUTO(oa_value) row = json("{'row': 7}");
    assert_listed(store, "['c2', 'a', 'b']", 0);
    assert_listed(store, "['b', 'a']", .flags = OA_LIST_NEWEST_FIRST, .limit = 2);
    assert_listed(store, "[]", .status = "running");
    assert_listed(store, "['c']", .status = "running",
                  .flags = OA_LIST_INVOCATIONS | OA_LIST_NEWEST_FIRST);
    assert_listed(store, "['a', 'b']", .graph = "g");
    assert_listed(store, "['b']", .status = "failed", .metadata = tenant);
    assert_listed(store, "['a']", .metadata = seats);
    assert_listed(store, "['b']", .labels = row);
    assert_listed(store, "['a']", .session_id = "s");
    assert_listed(store, "['c2']", .correlation_id = "k");
    assert_listed(store, "['a']", .saved_after = 10, .saved_before = 30);
    assert_listed(store, "['b']", .accept = has_labels);
}

static void a_listing_goes_on_after_a_run_that_it_need_not_select(void **state) {
    OA_AUTO(oa_store) store = store_of_three_runs();
    OA_AUTO(oa_value) tenant = json("{'tenant': 'acme'}");
    assert_listed(store, "['b']", .after = "a");
    assert_listed(store, "['c2']", .after = "a", .flags = OA_LIST_NEWEST_FIRST);
    assert_listed(store, "['b']", .after = "c", .status = "failed", .metadata = tenant);
    assert_listed(store, "[]", .after = "b");
    assert_fails(oa_store_list(store, &(oa_run_filter){.after = "gone"}, NULL, NULL, ERR),
                 OA_ERR_NOT_FOUND, NULL, "gone");
}

#define WAITS_UNTIL(time) \
    "'status': 'suspended', 'suspension': {'signal_id': 'go', 'expires_at': " #time "}"

static void expired_runs_are_listed_until_they_go_on(void **state) {
    OA_AUTO(oa_store) store = store_of_three_runs();
    OA_AUTO(oa_value) served = json("{'served': 'true'}");
    assert_ok(save_record(store, "d", "d", 1, OA_SAVE_CLAIM, "{" WAITS_UNTIL(20.5) "}"));
    assert_ok(save_record(store, "e", "e", 1, OA_SAVE_CLAIM, "{" WAITS_UNTIL(1e300) "}"));
    assert_ok(save_record(store, "f", "f", 1, OA_SAVE_CLAIM,
                          "{'labels': {'served': true}, " WAITS_UNTIL(10) "}"));
    assert_listed(store, "['d', 'f']", .flags = OA_LIST_EXPIRED);
    assert_listed(store, "['f', 'd']", .flags = OA_LIST_EXPIRED | OA_LIST_NEWEST_FIRST);
    assert_listed(store, "['f']", .flags = OA_LIST_EXPIRED, .labels = served);
    assert_ok(save_record(store, "d", "d", 2, OA_SAVE_CLAIM, "{" WAITS_UNTIL(1e12) "}"));
    assert_ok(save_record(store, "e", "e", 2, OA_SAVE_CLAIM, "{" WAITS_UNTIL(30) "}"));
    assert_ok(save_record(store, "f", "f2", 2, OA_SAVE_CLAIM, "{'status': 'completed'}"));
    assert_listed(store, "['e']", .flags = OA_LIST_EXPIRED);
}

static oa_status delete_then_fail(const oa_value *summary, void *store, oa_error **err) {
    OA_TRY(oa_store_delete(store, oa_value_string(oa_value_get(summary, "invocation_id")), err));
    return OA_ERR_CANCELLED;
}

static void a_visitor_may_use_the_store_and_end_the_listing(void **state) {
    OA_AUTO(oa_store) store = store_of_three_runs();
    assert_fails(oa_store_list(store, NULL, delete_then_fail, store, ERR), OA_ERR_CANCELLED, NULL,
                 NULL);
    assert_listed(store, "['a', 'b']", .flags = OA_LIST_INVOCATIONS);
}

static void deleting_an_earlier_invocation_leaves_the_run(void **state) {
    OA_AUTO(oa_store) store = store_of_three_runs();
    assert_ok(oa_store_delete(store, "unknown", ERR));
    assert_ok(oa_store_delete(store, "c", ERR));
    OA_AUTO(oa_value) record = NULL;
    assert_ok(oa_store_load(store, "c", &record, ERR));
    assert_null(record);
    assert_true(has_run(store, "c"));
    assert_ok(oa_store_delete(store, "c2", ERR));
    assert_false(has_run(store, "c"));
    assert_fails(save_record(store, "c", "c2", 2, OA_SAVE_STEP, "{}"), OA_ERR_CONFLICT, NULL, NULL);
    assert_ok(save_record(store, "c", "c", 1, OA_SAVE_CLAIM, "{}"));
}

static void pruning_spares_suspended_runs_unless_asked(void **state) {
    OA_AUTO(oa_store) store = store_of_three_runs();
    uint64_t removed = 0;
    assert_ok(oa_store_prune(store, &(oa_run_filter){.saved_before = 25}, &removed, ERR));
    assert_int_equal(removed, 1);
    assert_listed(store, "['a', 'b']", .flags = OA_LIST_INVOCATIONS);
    assert_ok(oa_store_prune(store, &(oa_run_filter){.status = "suspended"}, NULL, ERR));
    assert_listed(store, "['b']", 0);
}

enum {
    THREADS = 12,
    RUNS_EACH = 25
};

typedef struct contest {
    oa_store *store;
    atomic_int next_thread;
    atomic_int claims_won;
    atomic_int failures;
} contest;

static oa_status save_step(oa_store *store, const char *run_id, const char *id, int step) {
    OA_AUTO(oa_value)
    record = oa_value_pack("{s:s, s:s, s:i, s:s}", "run_id", run_id, "invocation_id", id, "epoch",
                           1, "status", step == OA_SAVE_END ? "completed" : "running");
    return oa_store_save(store, record, (oa_save_reason)step, NULL);
}

/* Every thread tries to claim each shared run, between saves of runs of its own. */
static void *compete(void *data) {
    contest *shared = data;
    int thread = shared->next_thread++;
    for (int i = 0; i < RUNS_EACH; i++) {
        char own[32];
        char rival[32];
        char prize[32];
        snprintf(own, sizeof own, "own-%d-%d", thread, i);
        snprintf(rival, sizeof rival, "rival-%d-%d", thread, i);
        snprintf(prize, sizeof prize, "prize-%d", i);
        shared->failures += save_step(shared->store, own, own, OA_SAVE_CLAIM) != OA_OK;
        oa_status status = save_step(shared->store, prize, rival, OA_SAVE_CLAIM);
        shared->claims_won += status == OA_OK;
        shared->failures += status != OA_OK && status != OA_ERR_CONFLICT;
        shared->failures += save_step(shared->store, own, own, OA_SAVE_END) != OA_OK;
    }
    return NULL;
}

static void threads_save_at_once_and_listings_span_pages(void **state) {
    OA_AUTO(oa_store) store = new_store();
    contest shared = {store};
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, compete, &shared), 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(shared.failures, 0);
    assert_int_equal(shared.claims_won, RUNS_EACH);
    OA_AUTO(oa_value) all = listed(store, (oa_run_filter){.flags = OA_LIST_NEWEST_FIRST});
    assert_int_equal(oa_value_count(all), (THREADS + 1) * RUNS_EACH);
    uint64_t removed = 0;
    assert_ok(oa_store_prune(store, &(oa_run_filter){.status = "completed"}, &removed, ERR));
    assert_int_equal(removed, THREADS * RUNS_EACH);
}

static void batching_holds_back_only_saves_inside_a_fan_out(void **state) {
    static const struct {
        oa_save_reason reason;
        int stored;
    } SAVES[] = {{OA_SAVE_CLAIM, 0},         {OA_SAVE_INSTANCE_STEP, 0}, {OA_SAVE_INSTANCE_STEP, 0},
                 {OA_SAVE_INSTANCE_STEP, 3}, {OA_SAVE_INSTANCE_STEP, 3}, {OA_SAVE_STEP, 5},
                 {OA_SAVE_INSTANCE_STEP, 5}, {OA_SAVE_INSTANCE_STEP, 5}, {OA_SAVE_END, 8}};
    OA_AUTO(oa_store)
    store = open_store(new_store_location(), &(oa_store_options){.fan_out_flush_every = 3});
    OA_AUTO(oa_value) record = new_record("r", "r", 1, "{}");
    for (int i = 0; i < (int)(sizeof SAVES / sizeof *SAVES); i++) {
        set_take(&record, "step", oa_value_new_int(i));
        assert_ok(oa_store_save(store, record, SAVES[i].reason, ERR));
        OA_AUTO(oa_value) loaded = NULL;
        assert_ok(oa_store_load(store, "r", &loaded, ERR));
        assert_int_equal(oa_value_int(oa_value_get(loaded, "step")), SAVES[i].stored);
    }
}

static oa_status fail_silently(void *data, const char *id, oa_value **out, oa_error **err) {
    return OA_ERR_IO;
}

static void count_release(void *data) {
    ++*(int *)data;
}

static void a_backend_may_leave_functions_out(void **state) {
    int released = 0;
    oa_store *store = NULL;
    oa_store_backend backend = {
        .data = &released, .free_data = count_release, .load_session = fail_silently};
    assert_ok(oa_store_new(&backend, NULL, &store, ERR));
    OA_AUTO(oa_value) record = NULL;
    assert_fails(oa_store_load_session(store, "s", &record, ERR), OA_ERR_IO, NULL, NULL);
    assert_fails(oa_store_load(store, "r", &record, ERR), OA_ERR_UNSUPPORTED, NULL, "no load");
    oa_store_free(store);
    assert_int_equal(released, 1);
}

int main(void) {
    return RUN_TESTS(TEST(a_backend_may_leave_functions_out)) |
           RUN_STORE_TESTS(
               MEMORY_STORE, POSTGRES_STORE, TEST(any_state_comes_back_identical),
               TEST(nesting_to_the_limit_comes_back),
               TEST(completing_a_run_shows_in_its_summary_tags_and_digest),
               TEST(a_run_is_found_by_any_of_its_invocations),
               TEST(only_the_owner_of_the_epoch_may_save), TEST(a_claim_may_keep_its_invocation_id),
               TEST(malformed_records_and_ids_are_refused), TEST(a_summary_follows_the_latest_save),
               TEST(a_claim_cannot_undo_saved_steps), TEST(a_claim_cannot_reopen_a_completed_run),
               TEST(listings_are_filtered), TEST(a_number_is_found_by_its_latest_spelling),
               TEST(a_listing_goes_on_after_a_run_that_it_need_not_select),
               TEST(expired_runs_are_listed_until_they_go_on),
               TEST(a_visitor_may_use_the_store_and_end_the_listing),
               TEST(deleting_an_earlier_invocation_leaves_the_run),
               TEST(pruning_spares_suspended_runs_unless_asked),
               TEST(threads_save_at_once_and_listings_span_pages),
               TEST(batching_holds_back_only_saves_inside_a_fan_out));
}
