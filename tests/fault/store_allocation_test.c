/* Running out of memory in a store leaves what it held, whole. */
#include "support/stores.h"

#include <openarmature/openarmature.h>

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

static oa_status use_session(oa_store *store, oa_error **err) {
    OA_AUTO(oa_value) session = json("{'session_id': 's', 'state': {'n': 1}}");
    OA_AUTO(oa_value) loaded = NULL;
    OA_TRY(oa_store_delete_session(store, "s", err));
    OA_TRY(oa_store_save_session(store, session, err));
    OA_TRY(oa_store_load_session(store, "s", &loaded, err));
    assert_json(loaded, "{'session_id': 's', 'state': {'n': 1}, 'version': 1}");
    return oa_store_list_sessions(store, NULL, check_summary, NULL, err);
}

static oa_status use_sessions(void *data, oa_error **err) {
    char id[16];
    OA_AUTO(oa_store) store = store_for(data, id);
    oa_status status = use_session(store, err);
    /* A store keeps the session in memory until one is removed, which would count as a leak. */
    pause_allocation_faults();
    assert_ok(oa_store_delete_session(store, "another", ERR));
    resume_allocation_faults();
    return status;
}

static oa_status log_name(oa_step *step, oa_error **err) {
    oa_value *names = oa_value_pack("[s]", oa_step_node_name(step));
    return oa_step_write_take(step, "log", &names, err);
}

static oa_status ask(oa_step *step, oa_error **err) {
    return oa_step_suspend(step, "approval", NULL, err);
}

static oa_builder *builder_with_log(const char *entry) {
    oa_builder *builder = oa_builder_new(entry);
    oa_builder_add_field(builder, "log", "list",
                         &(oa_field_options){.default_json = "[]", .reducer = oa_reducer_append()});
    oa_builder_add_node(builder, entry, log_name, NULL);
    oa_builder_set_entry(builder, entry);
    return builder;
}

/* A step, a fan-out, a pause, and a subgraph. */
static oa_graph *durable_graph(oa_store *store) {
    OA_AUTO(oa_builder) inner_builder = builder_with_log("inner");
    oa_builder_add_end_edge(inner_builder, "inner");
    OA_AUTO(oa_graph) inner = NULL;
    assert_ok(oa_builder_compile(inner_builder, &inner, ERR));
    OA_AUTO(oa_builder) builder = builder_with_log("first");
    oa_builder_add_field(builder, "approved", "bool", &(oa_field_options){.default_json = "false"});
    oa_builder_add_fan_out(
        builder, "spread", inner,
        &(oa_fan_out_options){.count = 2, .collect_field = "log", .target_field = "log"});
    oa_builder_add_node(builder, "ask", ask, NULL);
    oa_builder_add_subgraph(builder, "last", inner, NULL);
    oa_builder_add_edge(builder, "first", "spread");
    oa_builder_add_edge(builder, "spread", "ask");
    oa_builder_add_edge(builder, "ask", "last");
    oa_builder_add_end_edge(builder, "last");
    oa_builder_set_checkpointer(builder, store);
    oa_graph *graph = NULL;
    assert_ok(oa_builder_compile(builder, &graph, ERR));
    return graph;
}

/* Takes the run to its end from wherever the store has it. */
static oa_status finish_run(oa_graph *graph, const char *id, oa_error **err) {
    OA_AUTO(oa_value) signal = json("{'approved': true}");
    OA_AUTO(oa_value) stored = NULL;
    OA_TRY(oa_store_load_run(oa_graph_checkpointer(graph), id, &stored, err));
    OA_AUTO(oa_outcome) outcome = NULL;
    oa_invoke_options options = {.invocation_id = stored ? NULL : id, .resume = stored ? id : NULL};
    oa_status status = oa_graph_invoke(graph, NULL, &options, &outcome, err);
    if (status == OA_ERR_SUSPENDED) {
        oa_error_free(OA_MOVE(*err));
        oa_outcome_free(OA_MOVE(outcome));
        options = (oa_invoke_options){.resume = id, .signal = signal};
        status = oa_graph_invoke(graph, NULL, &options, &outcome, err);
    }
    if (status == OA_OK)
        assert_json(oa_outcome_state(outcome),
                    "{'log': ['first', ['inner'], ['inner'], 'inner'], 'approved': true}");
    return status;
}

typedef struct run_sweep {
    oa_graph *graph;
    int attempts;
} run_sweep;

static oa_status run_with_a_pause(void *data, oa_error **err) {
    run_sweep *shared = data;
    char id[16];
    snprintf(id, sizeof id, "id%d", shared->attempts++);
    return finish_run(shared->graph, id, err);
}

/* Not on the memory store, whose records the sweep would take for a leak. */
static void a_run_that_ran_out_of_memory_can_be_resumed(void **state) {
    OA_AUTO(oa_store) store = new_store();
    OA_AUTO(oa_graph) graph = durable_graph(store);
    run_sweep shared = {graph};
    sweep_allocations(run_with_a_pause, &shared);
    for (run_sweep again = {graph}; again.attempts < shared.attempts;)
        assert_ok(run_with_a_pause(&again, ERR));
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
                           TEST(documents_survive), TEST(sessions_survive)) |
           RUN_STORE_TESTS(SQLITE_STORE, SQLITE_STORE,
                           TEST(a_run_that_ran_out_of_memory_can_be_resumed));
}
