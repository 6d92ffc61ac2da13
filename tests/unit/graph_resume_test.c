/* Checkpoints, suspension and sessions, on the memory store. */
#include "support/graphs.h"
#include "support/harness.h"

#include <openarmature/sys/store.h>

#include <stdatomic.h>

static oa_store *memory_store(void) {
    oa_store *store = NULL;
    assert_ok(oa_store_open(OA_STORE_MEMORY, NULL, &store, ERR));
    return store;
}

static oa_graph *saved_in(oa_store *store, oa_builder *builder) {
    oa_builder_set_checkpointer(builder, store);
    return compiled(builder);
}

static oa_status resume(oa_graph *graph, const char *signal, oa_outcome **outcome) {
    OA_AUTO(oa_value) payload = signal ? json(signal) : NULL;
    return invoke_with(graph, NULL, (oa_invoke_options){.resume = "run", .signal = payload},
                       outcome);
}

static oa_status start(oa_graph *graph, const char *input, oa_outcome **outcome) {
    return invoke_with(graph, input, (oa_invoke_options){.invocation_id = "run"}, outcome);
}

typedef struct flaky {
    int fail_on_call;
    atomic_int calls;
    char keys[8][OA_ID_SIZE];
} flaky;

static oa_status increment_but_fail_once(oa_step *step, oa_error **err) {
    flaky *node = oa_step_data(step);
    int call = node->calls++;
    oa_step_idempotency_key(step, node->keys[call]);
    return call == node->fail_on_call ? oa_fail(err, OA_ERR_IO, "down") : increment(step, err);
}

static void a_loop_in_a_subgraph_resumes_in_the_turn_that_failed(void **state) {
    int64_t limit = 6;
    flaky node = {.fail_on_call = 4};
    oa_builder *builder = one_node(increment_but_fail_once, &node);
    loop_until(builder, &limit);
    OA_AUTO(oa_graph) inner = compiled(builder);
    builder = oa_builder_new("outer");
    add_field(builder, "n", "int", "0", NULL);
    oa_builder_add_subgraph(builder, "loop", inner, NULL);
    chain(builder, "loop", NULL);
    OA_AUTO(oa_store) store = memory_store();
    OA_AUTO(oa_graph) graph = saved_in(store, builder);

    OA_AUTO(oa_outcome) outcome = NULL;
    assert_fails(start(graph, NULL, &outcome), OA_ERR_IO, "node_exception", "down");
    assert_fails(start(graph, NULL, &outcome), OA_ERR_CONFLICT, NULL, "already in the store");
    assert_int_equal(oa_outcome_ending(outcome), OA_FAILED);
    assert_null(oa_outcome_run_id(outcome));
    for (int again = 0; again < 2; again++) {
        assert_ok(resume(graph, NULL, &outcome));
        assert_json(oa_outcome_state(outcome), "{'n': 6}");
        assert_string_equal(oa_outcome_run_id(outcome), "run");
        assert_int_equal(node.calls, 7);
    }
    assert_string_equal(node.keys[4], node.keys[5]);
    assert_string_not_equal(node.keys[3], node.keys[4]);
}

static oa_status choose_items(oa_step *step, oa_error **err) {
    int *first = oa_step_data(step);
    return oa_step_write_take(step, "items", OA_TEMP(oa_value_pack("[i, i]", *first, 9)), err);
}

static oa_status echo_but_fail_once(oa_step *step, oa_error **err) {
    OA_TRY(increment_but_fail_once(step, err));
    return oa_step_write(step, "n", oa_step_get(step, "item"), err);
}

/* A fan-out of one instance, whose `results` go to `all`. */
static oa_builder *around(oa_graph *middle) {
    oa_builder *builder = oa_builder_new("outer");
    add_field(builder, "all", "list", "[]", oa_reducer_concat_flatten());
    oa_builder_add_fan_out(
        builder, "outer", middle,
        &(oa_fan_out_options){.count = 1, .collect_field = "results", .target_field = "all"});
    chain(builder, "outer", NULL);
    return builder;
}

static void resume_nested(int first_on_resume, const char *expected, int calls) {
    int first = 1;
    flaky node = {.fail_on_call = 1};
    OA_AUTO(oa_graph) leaf = one_node_graph(echo_but_fail_once, &node);
    oa_builder *builder = one_node(choose_items, &first);
    add_fan_out(builder, leaf, (oa_fan_out_options){.concurrency = 1});
    chain(builder, "work", "each", NULL);
    OA_AUTO(oa_graph) middle = compiled(builder);
    OA_AUTO(oa_store) store = memory_store();
    OA_AUTO(oa_graph) graph = saved_in(store, around(middle));

    OA_AUTO(oa_outcome) outcome = NULL;
    assert_fails(start(graph, NULL, &outcome), OA_ERR_IO, NULL, "down");
    first = first_on_resume;
    assert_ok(resume(graph, NULL, &outcome));
    assert_json(oa_outcome_state(outcome), expected);
    assert_int_equal(node.calls, calls);
}

static void a_nested_fan_out_resumes_only_over_the_same_items(void **state) {
    resume_nested(1, "{'all': [1, 9]}", 3);
    resume_nested(2, "{'all': [2, 9]}", 4);
}

static oa_status ask(oa_step *step, oa_error **err) {
    if (oa_step_signal(step))
        return oa_step_write(step, "item", oa_value_get(oa_step_signal(step), "answer"), err);
    OA_AUTO(oa_value) schema = oa_value_pack("{s:[s]}", "required", "answer");
    oa_suspend_options options = {
        .schema = schema, .mark_node_completed = OA_OFF, .merge_signal = OA_OFF};
    return oa_step_suspend(step, "question", &options, err);
}

static oa_status ignore_failure(oa_step *step, oa_error **err) {
    return oa_step_next(step, NULL, NULL) ? increment(step, err) : OA_OK;
}

static void a_paused_run_takes_one_signal_that_fits(void **state) {
    oa_builder *builder = one_node(ask, NULL);
    wrap(builder, NULL, oa_middleware_new(ignore_failure, NULL, NULL));
    chain(builder, "work", NULL);
    OA_AUTO(oa_store) store = memory_store();
    OA_AUTO(oa_graph) graph = saved_in(store, builder);
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_fails(start(graph, NULL, &outcome), OA_ERR_SUSPENDED, NULL, "\"question\"");
    assert_fails(resume(graph, NULL, &outcome), OA_ERR_SUSPENDED, NULL, NULL);
    assert_json(oa_outcome_suspension(outcome), "{'signal_id': 'question', 'metadata': null,"
                                                " 'node_name': 'work', 'namespace': ['work']}");

    OA_AUTO(oa_value) answer = json("{'answer': 42}");
    oa_invoke_options stale = {.resume = "run", .signal = answer, .signal_id = "earlier"};
    assert_fails(invoke_with(graph, NULL, stale, &outcome), OA_ERR_INVALID,
                 "suspension_record_invalid", "stale");
    assert_fails(resume(graph, "{}", &outcome), OA_ERR_INVALID, "suspension_resume_payload_invalid",
                 NULL);
    assert_ok(resume(graph, "{'answer': 42}", &outcome));
    assert_json(oa_outcome_state(outcome), "{'item': 42, 'n': 0}");
    assert_string_equal(oa_outcome_invocation_id(outcome), "run");
    assert_fails(resume(graph, "{'answer': 43}", &outcome), OA_ERR_INVALID,
                 "suspension_record_invalid", "completed");
}

static oa_status rename_work(oa_migration *migration, oa_value **state, void *data,
                             oa_error **err) {
    OA_TRY(oa_value_remove(state, "n", err));
    return oa_migration_rename_node(migration, "work", "asking", err);
}

static oa_builder *renamed(const char *version) {
    oa_builder *builder = oa_builder_new("inner");
    add_field(builder, "item", "any", "null", NULL);
    add_field(builder, "added", "int", "5", NULL);
    oa_builder_add_node(builder, "asking", ask, NULL);
    oa_builder_set_schema_version(builder, version);
    oa_builder_add_migration(builder, "", "2", rename_work, NULL);
    chain(builder, "asking", NULL);
    return builder;
}

static void a_changed_graph_needs_a_migration(void **state) {
    OA_AUTO(oa_store) store = memory_store();
    oa_builder *builder = one_node(ask, NULL);
    chain(builder, "work", NULL);
    OA_AUTO(oa_graph) old = saved_in(store, builder);
    OA_AUTO(oa_graph) unmigrated = saved_in(store, renamed(""));
    OA_AUTO(oa_graph) migrated = saved_in(store, renamed("2"));
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_fails(start(old, NULL, &outcome), OA_ERR_SUSPENDED, NULL, NULL);
    assert_fails(resume(unmigrated, "{'answer': 1}", &outcome), OA_ERR_INVALID,
                 "checkpoint_record_invalid", "the graph has changed");
    assert_ok(resume(migrated, "{'answer': 1}", &outcome));
    assert_json(oa_outcome_state(outcome), "{'item': 1, 'added': 5}");
}

static oa_status load_given(void *data, const char *id, oa_value **out, oa_error **err) {
    *out = oa_value_ref(*(oa_value **)data);
    return OA_OK;
}

static oa_status save_nothing(void *data, const oa_value *record, oa_save_reason reason,
                              oa_error **err) {
    return OA_OK;
}

static void a_damaged_record_is_refused_by_its_field(void **state) {
    static const char *const cases[][2] = {
        {"{'status': 'completed', 'run_id': 'run', 'invocation_id': 'run', 'state': {}}",
         "\"correlation_id\""},
        {"{'state': {}, 'step': 9223372036854775807}", "\"step\""},
        {"{'state': {}, 'epoch': -1}", "\"epoch\""},
        {"{'state': {}, 'metadata': [1]}", "\"metadata\""},
        {"{'state': {}, 'parent_states': [1]}", "lacks its state"}};
    OA_AUTO(oa_value) saved = NULL;
    OA_AUTO(oa_store) store = NULL;
    oa_store_backend backend = {
        .data = &saved, .save = save_nothing, .load = load_given, .load_run = load_given};
    assert_ok(oa_store_new(&backend, NULL, &store, ERR));
    oa_builder *builder = one_node(increment, NULL);
    chain(builder, "work", NULL);
    OA_AUTO(oa_graph) graph = saved_in(store, builder);
    OA_AUTO(oa_outcome) outcome = NULL;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        oa_value_free(saved);
        saved = json(cases[i][0]);
        assert_fails(resume(graph, NULL, &outcome), OA_ERR_INVALID, "checkpoint_record_invalid",
                     cases[i][1]);
        assert_fails(oa_graph_check_record(graph, saved, ERR), OA_ERR_INVALID,
                     "checkpoint_record_invalid", cases[i][1]);
    }
}

static void a_session_merges_the_input_through_the_reducers(void **state) {
    OA_AUTO(oa_store) store = memory_store();
    OA_AUTO(oa_value) kept = json("['log', 'n']");
    oa_builder *builder = one_node(increment, NULL);
    add_field(builder, "log", "list", "[]", oa_reducer_concat_flatten());
    oa_builder_set_session_store(builder, store, &(oa_session_options){.fields = kept});
    chain(builder, "work", NULL);
    OA_AUTO(oa_graph) graph = compiled(builder);
    OA_AUTO(oa_outcome) outcome = NULL;
    oa_invoke_options options = {.session_id = "chat"};
    assert_ok(invoke_with(graph, "{'log': ['a'], 'item': 1}", options, &outcome));
    assert_ok(invoke_with(graph, "{'log': ['b']}", options, &outcome));
    assert_json(oa_outcome_state(outcome), "{'item': null, 'n': 2, 'log': ['a', 'b']}");
}

static oa_status read_count(const oa_value *state, void *data, int64_t *out, oa_error **err) {
    *out = *(int64_t *)data;
    return OA_OK;
}

static void a_nested_fan_out_starts_over_if_its_count_has_changed(void **state) {
    int64_t count = 2;
    flaky node = {.fail_on_call = 1};
    OA_AUTO(oa_graph) leaf = one_node_graph(increment_but_fail_once, &node);
    oa_fan_out_options options = {.count_fn = read_count,
                                  .data = &count,
                                  .concurrency = 1,
                                  .collect_field = "n",
                                  .target_field = "results"};
    oa_builder *builder = oa_builder_new("middle");
    add_field(builder, "results", "list", "[]", NULL);
    oa_builder_add_fan_out(builder, "each", leaf, &options);
    chain(builder, "each", NULL);
    OA_AUTO(oa_graph) middle = compiled(builder);
    OA_AUTO(oa_store) store = memory_store();
    OA_AUTO(oa_graph) graph = saved_in(store, around(middle));

    OA_AUTO(oa_outcome) outcome = NULL;
    assert_fails(start(graph, NULL, &outcome), OA_ERR_IO, NULL, "down");
    count = 3;
    assert_ok(resume(graph, NULL, &outcome));
    assert_json(oa_outcome_state(outcome), "{'all': [1, 1, 1]}");
}

static oa_status count_unless_busy(const oa_value *state, void *data, int64_t *out,
                                   oa_error **err) {
    bool *busy = data;
    *out = 2;
    if (!*busy)
        return OA_OK;
    *busy = false;
    return oa_fail_with(err, OA_ERR_IO, &(oa_error_options){.type = "busy", .transient = OA_ON},
                        "busy");
}

static void a_retry_gives_no_fan_out_the_saved_results_of_another(void **state) {
    bool busy = false;
    flaky node = {.fail_on_call = 1};
    OA_AUTO(oa_graph) sevens = one_node_graph(write_update, "{\"n\": 7}");
    OA_AUTO(oa_graph) ones = one_node_graph(increment_but_fail_once, &node);
    oa_builder *builder = oa_builder_new("inner");
    add_field(builder, "all", "list", "[]", oa_reducer_append());
    oa_fan_out_options options = {
        .count = 2, .concurrency = 1, .collect_field = "n", .target_field = "all"};
    oa_builder_add_fan_out(builder, "first", sevens, &options);
    options.count = 0;
    options.count_fn = count_unless_busy;
    options.data = &busy;
    oa_builder_add_fan_out(builder, "second", ones, &options);
    chain(builder, "first", "second", NULL);
    OA_AUTO(oa_graph) inner = compiled(builder);
    builder = oa_builder_new("outer");
    add_field(builder, "all", "list", "[]", NULL);
    oa_builder_add_subgraph(builder, "both", inner, NULL);
    wrap(builder, "both", prompt_retry(2));
    chain(builder, "both", NULL);
    OA_AUTO(oa_store) store = memory_store();
    OA_AUTO(oa_graph) graph = saved_in(store, builder);

    OA_AUTO(oa_outcome) outcome = NULL;
    assert_fails(start(graph, NULL, &outcome), OA_ERR_IO, NULL, "down");
    busy = true;
    assert_ok(resume(graph, NULL, &outcome));
    assert_json(oa_outcome_state(outcome), "{'all': [7, 7, 1, 1]}");
}

static oa_status save_and_fail(oa_step *step, oa_error **err) {
    OA_TRY(increment(step, err));
    OA_TRY(oa_step_save_session(step, err));
    return oa_fail(err, OA_ERR_IO, "down");
}

static void a_session_that_a_node_saved_outlives_its_failure(void **state) {
    OA_AUTO(oa_store) store = memory_store();
    oa_builder *builder = one_node(save_and_fail, NULL);
    oa_builder_set_session_store(builder, store, NULL);
    chain(builder, "work", NULL);
    OA_AUTO(oa_graph) graph = compiled(builder);
    OA_AUTO(oa_outcome) outcome = NULL;
    OA_AUTO(oa_value) session = NULL;
    assert_fails(invoke_with(graph, NULL, (oa_invoke_options){.session_id = "chat"}, &outcome),
                 OA_ERR_IO, NULL, "down");
    assert_ok(oa_store_load_session(store, "chat", &session, ERR));
    assert_json(oa_value_get(oa_value_get(session, "state"), "n"), "1");
}

static oa_status ask_about_nine(oa_step *step, oa_error **err) {
    return oa_value_int(oa_step_get(step, "item")) == 9 ? ask(step, err) : increment(step, err);
}

static void a_pause_in_a_fan_out_names_its_instance(void **state) {
    OA_AUTO(oa_graph) inner = one_node_graph(ask_about_nine, NULL);
    oa_builder *builder = oa_builder_new("outer");
    add_fan_out(builder, inner, (oa_fan_out_options){.concurrency = 1});
    chain(builder, "each", NULL);
    OA_AUTO(oa_store) store = memory_store();
    OA_AUTO(oa_graph) graph = saved_in(store, builder);
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_fails(start(graph, "{'items': [8, 9]}", &outcome), OA_ERR_SUSPENDED, NULL, "question");
    assert_json(oa_value_get(oa_outcome_suspension(outcome), "metadata"), "{'fan_out_index': 1}");
}

int main(void) {
    return RUN_TESTS(TEST(a_loop_in_a_subgraph_resumes_in_the_turn_that_failed),
                     TEST(a_nested_fan_out_resumes_only_over_the_same_items),
                     TEST(a_nested_fan_out_starts_over_if_its_count_has_changed),
                     TEST(a_retry_gives_no_fan_out_the_saved_results_of_another),
                     TEST(a_paused_run_takes_one_signal_that_fits),
                     TEST(a_changed_graph_needs_a_migration),
                     TEST(a_damaged_record_is_refused_by_its_field),
                     TEST(a_session_merges_the_input_through_the_reducers),
                     TEST(a_session_that_a_node_saved_outlives_its_failure),
                     TEST(a_pause_in_a_fan_out_names_its_instance));
}
