/* Leases on runs: who may resume or prune a run, and what becomes of one that keeps crashing. */
#include "support/graphs.h"
#include "support/stores.h"

#include "graph/durable/lease.h"

static bool is_live(oa_store *store, const char *id) {
    bool live = false;
    assert_ok(oa_store_run_is_live(store, id, &live, ERR));
    return live;
}

static bool is_stored(oa_store *store, const char *id) {
    OA_AUTO(oa_value) record = NULL;
    assert_ok(oa_store_load_run(store, id, &record, ERR));
    return record != NULL;
}

static uint64_t prune(oa_store *store, oa_run_filter filter) {
    uint64_t removed = 0;
    assert_ok(oa_store_prune(store, &filter, &removed, ERR));
    return removed;
}

/* A second handle stands for another process, except on the memory store, which has none. */
static void open_twice(oa_store **first, oa_store **second) {
    const char *location = new_store_location();
    *first = open_store(location, NULL);
    *second = tested_store == MEMORY_STORE ? oa_store_ref(*first) : open_store(location, NULL);
}

static oa_graph *saved_graph(oa_store *store, oa_step_fn function, void *data) {
    oa_builder *builder = one_node(function, data);
    chain(builder, "work", NULL);
    oa_builder_set_checkpointer(builder, store);
    return compiled(builder);
}

static oa_status run(oa_graph *graph, oa_invoke_options options) {
    OA_AUTO(oa_outcome) outcome = NULL;
    return invoke_with(graph, NULL, options, &outcome);
}

static void a_lease_has_one_holder_for_each_kind_and_id(void **state) {
    OA_AUTO(oa_store) store = NULL;
    OA_AUTO(oa_store) other = NULL;
    open_twice(&store, &other);
    OA_AUTO(oa_value) id = json("'a'");
    OA__LEASE(held);
    OA__LEASE(second);
    assert_ok(oa__lease_take(&held, store, OA__LEASE_RUN, id, 0, NULL, ERR));
    assert_true(is_live(store, "a") && is_live(other, "a"));
    assert_false(is_live(other, "b"));
    assert_fails(oa__lease_take(&second, other, OA__LEASE_RUN, id, 5, NULL, ERR), OA_ERR_CONFLICT,
                 NULL, "run \"a\" is in use");
    OA_AUTO(oa_cancel) stop = oa_cancel_new(NULL, OA_UNLIMITED);
    oa_cancel_request(stop);
    assert_int_equal(oa__lease_take(&second, other, OA__LEASE_RUN, id, OA_UNLIMITED, stop, ERR),
                     OA_ERR_CANCELLED);
    assert_ok(oa__lease_take(&second, other, "other", id, 0, NULL, ERR));
    oa__lease_end(&held);
    assert_false(is_live(store, "a") || is_live(other, "a"));
}

static oa_status meddle(oa_step *step, oa_error **err) {
    oa_graph *elsewhere = oa_step_data(step);
    oa_store *store = oa_graph_checkpointer(elsewhere);
    assert_true(is_live(store, "r"));
    assert_fails(run(elsewhere, (oa_invoke_options){.resume = "r"}), OA_ERR_CONFLICT, NULL,
                 "being continued by someone else");
    assert_int_equal(prune(store, (oa_run_filter){0}), 0);
    return OA_OK;
}

static void a_live_run_is_neither_resumed_nor_pruned(void **state) {
    OA_AUTO(oa_store) store = NULL;
    OA_AUTO(oa_store) other = NULL;
    open_twice(&store, &other);
    OA_AUTO(oa_graph) elsewhere = saved_graph(other, increment, NULL);
    OA_AUTO(oa_graph) graph = saved_graph(store, meddle, elsewhere);
    assert_ok(run(graph, (oa_invoke_options){.invocation_id = "r"}));
    assert_int_equal(prune(other, (oa_run_filter){0}), 1);
}

static oa_status wait_for_ever(oa_step *step, oa_error **err) {
    return oa_step_suspend(step, "again", &(oa_suspend_options){.mark_node_completed = OA_OFF},
                           err);
}

static bool signal_it_first(const oa_value *summary, void *graph) {
    OA_AUTO(oa_value) signal = json("{'n': 5}");
    assert_int_equal(run(graph, (oa_invoke_options){.resume = "r", .signal = signal}),
                     OA_ERR_SUSPENDED);
    return true;
}

static void a_run_that_is_signalled_after_it_was_listed_is_not_pruned(void **state) {
    OA_AUTO(oa_store) store = new_store();
    OA_AUTO(oa_graph) graph = saved_graph(store, wait_for_ever, NULL);
    assert_int_equal(run(graph, (oa_invoke_options){.invocation_id = "r"}), OA_ERR_SUSPENDED);
    oa_run_filter filter = {.status = "suspended", .accept = signal_it_first, .data = graph};
    assert_int_equal(prune(store, filter), 0);
    assert_true(is_stored(store, "r"));
}

static void the_rows_of_a_stored_batch_are_spared_and_not_counted(void **state) {
    OA_AUTO(oa_store) store = new_store();
    OA_AUTO(oa_value) batches = json("{'kept': {}}");
    assert_ok(oa_store_put(store, "oa.batches", batches, NULL, ERR));
    assert_ok(save_record(store, "a", "a", 1, OA_SAVE_CLAIM, "{'labels': {'batch': 'kept'}}"));
    assert_ok(save_record(store, "b", "b", 1, OA_SAVE_CLAIM, "{'labels': {'batch': 'gone'}}"));
    assert_ok(save_record(store, "c", "c", 1, OA_SAVE_CLAIM, "{}"));
    assert_int_equal(prune(store, (oa_run_filter){.limit = 1}), 1);
    assert_true(is_stored(store, "a") && !is_stored(store, "b") && is_stored(store, "c"));
}

/* Saves the record as it stands over whatever the invocation goes on to save, as a crash would. */
typedef struct crashing {
    oa_store *store;
    oa_value *record;
    int calls;
} crashing;

static oa_status note_record(oa_step *step, oa_error **err) {
    crashing *crash = oa_step_data(step);
    crash->calls++;
    OA_TRY(oa_store_load_run(crash->store, "r", &crash->record, err));
    return oa_fail(err, OA_ERR_CANCELLED, "stopped");
}

static void run_and_crash(oa_graph *graph, crashing *crash, oa_invoke_options options) {
    assert_int_equal(run(graph, options), OA_ERR_CANCELLED);
    OA_AUTO(oa_value) record = OA_MOVE(crash->record);
    assert_ok(oa_store_save(crash->store, record, OA_SAVE_END, ERR));
}

static const oa_invoke_options TAKE_OVER = {.resume = "r", .take_over = OA_ON};

static void a_run_is_failed_after_five_crashes_unless_resumed_by_hand(void **state) {
    OA_AUTO(oa_store) store = new_store();
    crashing crash = {store};
    OA_AUTO(oa_graph) graph = saved_graph(store, note_record, &crash);
    run_and_crash(graph, &crash, (oa_invoke_options){.invocation_id = "r"});
    for (int i = 0; i < 4; i++)
        run_and_crash(graph, &crash, TAKE_OVER);
    assert_fails(run(graph, TAKE_OVER), OA_ERR_FAILED, "run_crashed", "5 times in a row");
    assert_int_equal(crash.calls, 5);
    assert_fails(run(graph, TAKE_OVER), OA_ERR_CONFLICT, NULL, "not an interrupted run");
    run_and_crash(graph, &crash, (oa_invoke_options){.resume = "r"});
    run_and_crash(graph, &crash, TAKE_OVER);
    assert_int_equal(crash.calls, 7);
}

static void release(const char *run_id, const char *invocation_id, void *store) {
    assert_ok(oa_store_release_run(store, invocation_id, ERR));
}

static oa_status assert_not_cancelled(const oa_value *record, void *data, oa_error **err) {
    assert_json(oa_value_get(record, "status"), "'running'");
    return OA_OK;
}

static void a_run_that_is_released_has_not_crashed(void **state) {
    OA_AUTO(oa_store) store = new_store();
    crashing crash = {store};
    OA_AUTO(oa_graph) graph = saved_graph(store, note_record, &crash);
    run_and_crash(graph, &crash, (oa_invoke_options){.invocation_id = "r"});
    oa_invoke_options releasing = TAKE_OVER;
    releasing.on_accepted = release;
    releasing.data = store;
    for (int i = 0; i < 7; i++) {
        OA_AUTO(oa_outcome) outcome = NULL;
        assert_int_equal(invoke_with(graph, NULL, releasing, &outcome), OA_ERR_CANCELLED);
        oa_value_free(OA_MOVE(crash.record));
        assert_fails(oa_store_release_run(store, oa_outcome_invocation_id(outcome), ERR),
                     OA_ERR_CONFLICT, NULL, "not live");
    }
    assert_ok(oa_store_list(store, &(oa_run_filter){.flags = OA_LIST_INVOCATIONS},
                            assert_not_cancelled, NULL, ERR));
}

static oa_status take_and_end(void *store, oa_error **err) {
    bool live = false;
    oa_status status = oa_store_run_is_live(store, "r", &live, err);
    assert_false(live);
    return status;
}

static void running_out_of_memory_leaves_no_lease_held(void **state) {
    OA_AUTO(oa_store) store = NULL;
    OA_AUTO(oa_store) other = NULL;
    open_twice(&store, &other);
    assert_false(is_live(store, "r"));
    sweep_allocations(take_and_end, store);
    assert_false(is_live(other, "r"));
}

int main(void) {
    return RUN_STORE_TESTS(MEMORY_STORE, POSTGRES_STORE,
                           TEST(a_lease_has_one_holder_for_each_kind_and_id),
                           TEST(a_live_run_is_neither_resumed_nor_pruned),
                           TEST(a_run_that_is_signalled_after_it_was_listed_is_not_pruned),
                           TEST(the_rows_of_a_stored_batch_are_spared_and_not_counted),
                           TEST(a_run_is_failed_after_five_crashes_unless_resumed_by_hand),
                           TEST(a_run_that_is_released_has_not_crashed),
                           TEST(running_out_of_memory_leaves_no_lease_held));
}
