/* A run's history and forks of it, on each kind of store. tests/cli/test_show.py and test_fork.py
 * cover what pipeline files can do. */
#include "support/graphs.h"
#include "support/stores.h"

#include <openarmature/sys/store.h>

static oa_value *steps_of(oa_store *store, const char *id) {
    OA_AUTO(oa_value) history = NULL;
    assert_ok(oa_history_load(store, id, &history, ERR));
    return oa_value_ref(oa_value_get(history, "steps"));
}

/* Compares the values that the steps after the start have under a key. */
static void assert_column(const oa_value *steps, const char *key, const char *expected) {
    pause_allocation_faults();
    OA_AUTO(oa_value) column = oa_value_new_list();
    for (size_t i = 1; i < oa_value_count(steps); i++)
        assert_ok(oa_value_append_take(
            &column, OA_TEMP(oa_value_pack("v", oa_value_get(oa_value_at(steps, i), key))), ERR));
    resume_allocation_faults();
    assert_json(column, expected);
}

/* work, then a fan-out of two-step instances, a subgraph, and two inline branches. */
static oa_graph *nested_graph(oa_store *store) {
    oa_builder *inside = one_node(increment, NULL);
    oa_builder_add_node(inside, "again", increment, NULL);
    chain(inside, "work", "again", NULL);
    OA_AUTO(oa_graph) inner = compiled(inside);
    oa_builder *builder = one_node(increment, NULL);
    add_fan_out(builder, inner, (oa_fan_out_options){.concurrency = 2});
    oa_builder_add_subgraph(builder, "sub", inner, NULL);
    oa_builder_add_branches(builder, "split", &(oa_branches_options){.error_policy = OA_COLLECT});
    oa_builder_add_branch(builder, "split", "adds", &(oa_branch_options){.call = increment});
    oa_builder_add_branch(builder, "split", "fails",
                          &(oa_branch_options){.call = fail_with_category});
    chain(builder, "work", "each", "sub", "split", NULL);
    oa_builder_set_checkpointer(builder, store);
    return compiled(builder);
}

#define NESTED_NODES                                                                              \
    "['work', 'work', 'again', 'work', 'again', 'each', 'work', 'again', 'sub', 'adds', 'fails'," \
    " 'split']"

static oa_graph *run_nested(oa_store *store) {
    oa_graph *graph = nested_graph(store);
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(invoke_with(graph, "{'items': [1, 2]}", (oa_invoke_options){.invocation_id = "r"},
                          &outcome));
    return graph;
}

static void every_step_is_told_once_even_if_saves_are_held_back(void **state) {
    for (uint32_t every = 0; every <= 3; every++) {
        OA_AUTO(oa_store) store =
            open_store(new_store_location(), &(oa_store_options){.fan_out_flush_every = every});
        oa_graph_free(run_nested(store));
        OA_AUTO(oa_value) steps = steps_of(store, "r");
        assert_column(steps, "node", NESTED_NODES);
        assert_column(steps, "writes",
                      "[{'n': 1}, {'n': 1}, {'n': 2}, {'n': 1}, {'n': 2}, {'results': [2, 2]},"
                      " {'n': 1}, {'n': 2}, {'n': 2}, {'n': 3}, null, {'n': 3}]");
        assert_json(oa_value_get(oa_value_at(steps, 11), "place"),
                    "[{'node': 'split', 'index': 1, 'branch': 'fails'}]");
        assert_json(oa_value_get(oa_value_at(steps, 11), "status"), "'failed'");
    }
}

static void a_subgraph_that_loops_to_itself_ends_each_time(void **state) {
    OA_AUTO(oa_store) store = new_store();
    oa_builder *inside = one_node(increment, NULL);
    chain(inside, "work", NULL);
    OA_AUTO(oa_graph) inner = compiled(inside);
    oa_builder *builder = oa_builder_new(NULL);
    OA_AUTO(oa_value) inputs = json("{'n': 'n'}");
    int64_t limit = 3;
    add_field(builder, "n", "int", "0", NULL);
    oa_builder_add_subgraph(builder, "work", inner, &(oa_subgraph_options){.inputs = inputs});
    loop_until(builder, &limit);
    oa_builder_set_checkpointer(builder, store);
    OA_AUTO(oa_graph) graph = compiled(builder);
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(invoke_with(graph, NULL, (oa_invoke_options){.invocation_id = "r"}, &outcome));
    OA_AUTO(oa_value) steps = steps_of(store, "r");
    assert_column(steps, "writes", "[{'n': 1}, {'n': 1}, {'n': 2}, {'n': 2}, {'n': 3}, {'n': 3}]");
    assert_ok(invoke_with(
        graph, NULL, (oa_invoke_options){.fork = "r", .fork_from = "work", .invocation_id = "f"},
        &outcome));
    OA_AUTO(oa_value) forked = steps_of(store, "f");
    assert_column(forked, "writes", "[{'n': 3}, {'n': 3}]");
}

/* Replaces a long text, so that a store writes snapshots, and adds to a list. */
static oa_status churn(oa_step *step, oa_error **err) {
    char text[1000];
    int64_t n = oa_value_int(oa_step_get(step, "n"));
    (void)snprintf(text, sizeof text, "%-990jd", (intmax_t)n);
    OA_TRY(oa_step_write_take(step, "text", OA_TEMP(oa_value_new_string(text)), err));
    OA_TRY(oa_step_write_take(step, "log", OA_TEMP(oa_value_pack("[I]", n)), err));
    return increment(step, err);
}

/* Gives the bytes that reading the history allocated. */
static size_t read_a_loop(int64_t rounds) {
    OA_AUTO(oa_store) store = new_store();
    oa_builder *builder = one_node(churn, NULL);
    add_field(builder, "text", "string", "\"\"", NULL);
    add_field(builder, "log", "list", "[-1]", oa_reducer_append());
    loop_until(builder, &rounds);
    oa_builder_set_checkpointer(builder, store);
    OA_AUTO(oa_graph) graph = compiled(builder);
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(invoke_with(graph, NULL, (oa_invoke_options){.invocation_id = "r"}, &outcome));
    size_t before = total_allocated_bytes();
    OA_AUTO(oa_value) steps = steps_of(store, "r");
    size_t bytes = total_allocated_bytes() - before;
    assert_int_equal(oa_value_count(steps), rounds + 1);
    for (int64_t i = 0; i < rounds; i++) {
        OA_AUTO(oa_value) added = oa_value_pack("{s:[I]}", "log", i);
        assert_identical(oa_value_get(oa_value_at(steps, (size_t)i + 1), "additions"), added);
    }
    return bytes;
}

static void reading_is_linear_across_pages_and_snapshots(void **state) {
    size_t few = read_a_loop(70);
    assert_in_range(read_a_loop(700), few, 15 * few);
}

static oa_status read_and_fork(void *graph, oa_error **err) {
    OA_AUTO(oa_value) history = NULL;
    OA_TRY(oa_history_load(oa_graph_checkpointer(graph), "r", &history, err));
    assert_column(oa_value_get(history, "steps"), "node", NESTED_NODES);
    OA_AUTO(oa_value) changes = json("{'n': 10}");
    OA_AUTO(oa_outcome) outcome = NULL;
    OA_TRY(oa_graph_invoke(graph, changes,
                           &(oa_invoke_options){.fork = "r", .fork_from = "sub/again"}, &outcome,
                           err));
    assert_json(oa_value_get(oa_outcome_state(outcome), "n"), "12");
    return OA_OK;
}

static oa_status read_and_fork_afresh(void *data, oa_error **err) {
    pause_allocation_faults();
    OA_AUTO(oa_store) store = NULL;
    assert_ok(oa_store_open(OA_STORE_MEMORY, NULL, &store, ERR));
    OA_AUTO(oa_graph) graph = nested_graph(store);
    resume_allocation_faults();
    OA_AUTO(oa_value) input = json("{'items': [1, 2]}");
    OA_AUTO(oa_outcome) outcome = NULL;
    OA_TRY(
        oa_graph_invoke(graph, input, &(oa_invoke_options){.invocation_id = "r"}, &outcome, err));
    return read_and_fork(graph, err);
}

static void a_fork_goes_on_inside_a_subgraph(void **state) {
    OA_AUTO(oa_store) store = new_store();
    OA_AUTO(oa_graph) graph = run_nested(store);
    assert_ok(read_and_fork(graph, ERR));
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_fails(invoke_with(graph, NULL, (oa_invoke_options){.fork = "r"}, &outcome),
                 OA_ERR_INVALID, NULL, "needs a run and a node");
}

static void reading_and_forking_survive_each_failed_allocation(void **state) {
    sweep_allocations(read_and_fork_afresh, NULL);
}

static oa_status save_in(void *store, const oa_value *record, oa_save_reason reason,
                         oa_error **err) {
    return oa_store_save(store, record, reason, err);
}

static oa_status load_from(void *store, const char *id, oa_value **out, oa_error **err) {
    return oa_store_load_run(store, id, out, err);
}

static void a_backend_without_history_gives_the_names_of_steps(void **state) {
    OA_AUTO(oa_store) below = NULL;
    OA_AUTO(oa_store) store = NULL;
    assert_ok(oa_store_open(OA_STORE_MEMORY, NULL, &below, ERR));
    oa_store_backend backend = {
        .data = below, .save = save_in, .load = load_from, .load_run = load_from};
    assert_ok(oa_store_new(&backend, NULL, &store, ERR));
    OA_AUTO(oa_graph) graph = run_nested(store);
    OA_AUTO(oa_value) steps = steps_of(store, "r");
    assert_column(steps, "node", "['each', 'work', 'again', 'split']");
    assert_column(steps, "unrecorded", "[true, true, true, true]");
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_fails(
        invoke_with(graph, NULL, (oa_invoke_options){.fork = "r", .fork_from = "each"}, &outcome),
        OA_ERR_UNSUPPORTED, NULL, "not on record");
}

static void a_memory_store_forgets_the_history_of_its_oldest_runs(void **state) {
    OA_AUTO(oa_store) store = open_store(OA_STORE_MEMORY, NULL);
    OA_AUTO(oa_graph) graph = run_nested(store);
    OA_AUTO(oa_outcome) outcome = NULL;
    for (int i = 0; i < 300; i++)
        assert_ok(invoke_with(graph, "{'items': [1]}", (oa_invoke_options){0}, &outcome));
    OA_AUTO(oa_value) steps = steps_of(store, "r");
    assert_column(steps, "unrecorded", "[true, true, true, true]");
    OA_AUTO(oa_outcome) fork = NULL;
    assert_fails(
        invoke_with(graph, NULL, (oa_invoke_options){.fork = "r", .fork_from = "each"}, &fork),
        OA_ERR_UNSUPPORTED, NULL, "not on record");
    assert_ok(invoke_with(
        graph, NULL, (oa_invoke_options){.fork = oa_outcome_run_id(outcome), .fork_from = "each"},
        &fork));
}

int main(void) {
    return RUN_TESTS(TEST(a_memory_store_forgets_the_history_of_its_oldest_runs),
                     TEST(reading_and_forking_survive_each_failed_allocation),
                     TEST(a_backend_without_history_gives_the_names_of_steps)) |
           RUN_STORE_TESTS(MEMORY_STORE, POSTGRES_STORE,
                           TEST(every_step_is_told_once_even_if_saves_are_held_back),
                           TEST(a_subgraph_that_loops_to_itself_ends_each_time),
                           TEST(reading_is_linear_across_pages_and_snapshots),
                           TEST(a_fork_goes_on_inside_a_subgraph));
}
