/* Fan-out and branches on real threads. */
#include "support/graphs.h"
#include "support/harness.h"

#include <pthread.h>
#include <stdatomic.h>

static oa_graph *fan_out_of(oa_step_fn function, void *data, oa_fan_out_options options) {
    OA_AUTO(oa_graph) inner = one_node_graph(function, data);
    oa_builder *builder = oa_builder_new("outer");
    add_field(builder, "errors", "list", "[]", oa_reducer_append());
    add_fan_out(builder, inner, options);
    chain(builder, "each", NULL);
    return compiled(builder);
}

static oa_outcome *run_over_range(oa_graph *graph, size_t count) {
    OA_AUTO(oa_value) items = NULL;
    for (size_t i = 0; i < count; i++)
        assert_ok(oa_value_append_take(&items, OA_TEMP(oa_value_new_int((int64_t)i)), ERR));
    OA_AUTO(oa_value) input = oa_value_pack("{s:v}", "items", items);
    oa_outcome *outcome = NULL;
    assert_ok(oa_graph_invoke(graph, input, NULL, &outcome, ERR));
    assert_true(oa_value_equal(oa_value_get(oa_outcome_state(outcome), "results"), items));
    return outcome;
}

static oa_status echo(oa_step *step, oa_error **err) {
    return oa_step_write(step, "n", oa_step_get(step, "item"), err);
}

typedef struct meeting {
    pthread_barrier_t barrier;
    atomic_int inside, too_many;
    int size;
} meeting;

static oa_status meet(oa_step *step, oa_error **err) {
    meeting *room = oa_step_data(step);
    room->too_many += ++room->inside > room->size;
    pthread_barrier_wait(&room->barrier);
    room->inside--;
    return echo(step, err);
}

static void exactly_as_many_instances_run_at_once_as_allowed(void **state) {
    meeting room = {.size = 20};
    pthread_barrier_init(&room.barrier, NULL, 20);
    OA_AUTO(oa_graph) graph = fan_out_of(meet, &room, (oa_fan_out_options){.concurrency = 20});
    oa_outcome_free(run_over_range(graph, 200));
    pthread_barrier_destroy(&room.barrier);
    assert_int_equal(room.too_many, 0);
}

static oa_status note_live_blocks(oa_step *step, oa_error **err) {
    if (oa_value_int(oa_step_get(step, "item")) == 99999)
        *(size_t *)oa_step_data(step) = live_allocations();
    return echo(step, err);
}

static void a_wide_fan_out_holds_only_its_items_and_results(void **state) {
    size_t live = 0;
    OA_AUTO(oa_graph) graph = fan_out_of(note_live_blocks, &live, (oa_fan_out_options){0});
    oa_outcome_free(run_over_range(graph, 100000));
    assert_in_range(live, 1, 110000);
}

static oa_status fail_on_true(oa_step *step, oa_error **err) {
    const oa_value *item = oa_step_get(step, "item");
    if (oa_value_bool(item))
        return fail_with_category(step, err);
    return oa_value_kind(item) == OA_KIND_INT ? echo(step, err) : sleep_for_ever(step, err);
}

static void the_first_failure_wakes_sleeping_siblings(void **state) {
    OA_AUTO(oa_graph) graph = fan_out_of(fail_on_true, NULL, (oa_fan_out_options){0});
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_fails(invoke(graph, "{'items': [null, 1, null, true, null]}", &outcome), OA_ERR_FAILED,
                 "node_exception", "node \"each\" failed: instance 3: node \"work\" failed: boom");
    assert_json(oa_value_get(oa_outcome_state(outcome), "results"), "[]");
}

static void collected_failures_carry_their_category(void **state) {
    oa_fan_out_options options = {.error_policy = OA_COLLECT, .errors_field = "errors"};
    OA_AUTO(oa_graph) graph = fan_out_of(fail_on_true, "provider_rate_limit", options);
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(invoke(graph, "{'items': [1, true, 3]}", &outcome));
    assert_json(oa_value_get(oa_outcome_state(outcome), "results"), "[1, 3]");
    assert_json(oa_value_get(oa_outcome_state(outcome), "errors"),
                "[{\"fan_out_index\": 1, \"category\": \"provider_rate_limit\","
                " \"message\": \"node \\\"work\\\" failed: boom\"}]");

    OA_AUTO(oa_cancel) cancel = oa_cancel_new(NULL, 20);
    assert_fails(
        invoke_with(graph, "{'items': [null]}", (oa_invoke_options){.cancel = cancel}, &outcome),
        OA_ERR_TIMEOUT, NULL, NULL);
}

static void a_count_past_the_limit_is_refused(void **state) {
    OA_AUTO(oa_graph) inner = one_node_graph(increment, NULL);
    oa_builder *builder = oa_builder_new("outer");
    add_field(builder, "results", "list", "[]", NULL);
    oa_builder_add_fan_out(builder, "each", inner,
                           &(oa_fan_out_options){.count = INT64_C(10) * OA_FAN_OUT_MAX_COUNT,
                                                 .collect_field = "n",
                                                 .target_field = "results"});
    chain(builder, "each", NULL);
    OA_AUTO(oa_graph) graph = compiled(builder);
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_int_not_equal(invoke(graph, NULL, &outcome), OA_OK);
    assert_string_equal(oa_error_derived_category(*ERR), "fan_out_invalid_count");
}

static oa_status log_name_after_meeting(oa_step *step, oa_error **err) {
    pthread_barrier_wait(oa_step_data(step));
    return oa_step_write_take(step, "log", OA_TEMP(oa_value_pack("[s]", oa_step_node_name(step))),
                              err);
}

static oa_status never(const oa_value *state, void *data, bool *out, oa_error **err) {
    *out = false;
    return OA_OK;
}

static void branches_run_together_and_merge_in_order(void **state) {
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, 2);
    oa_builder *builder = oa_builder_new("outer");
    add_field(builder, "log", "list<string>", "[]", oa_reducer_append());
    oa_builder_add_branches(builder, "both", NULL);
    oa_branch_options options = {.call = log_name_after_meeting, .data = &barrier};
    oa_builder_add_branch(builder, "both", "z", &options);
    oa_builder_add_branch(builder, "both", "a", &options);
    options.when = never;
    oa_builder_add_branch(builder, "both", "skipped", &options);
    chain(builder, "both", NULL);
    OA_AUTO(oa_graph) graph = compiled(builder);
    RECORDING(events);
    record(&events, graph);
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(invoke(graph, NULL, &outcome));
    pthread_barrier_destroy(&barrier);
    assert_json(oa_outcome_state(outcome), "{'log': ['z', 'a']}");
    assert_recorded(&events, "node_started", "namespace", "branch_name",
                    "[[['both'], null], [['z'], 'z'], [['a'], 'a']]");
}

static void extra_outputs_follow_the_declared_types(void **state) {
    oa_builder *builder = one_node(write_update, "{\"n\": 7, \"notes\": [1, 2]}");
    add_field(builder, "notes", "list<int>", "[]", NULL);
    chain(builder, "work", NULL);
    OA_AUTO(oa_graph) inner = compiled(builder);
    builder = oa_builder_new("outer");
    add_field(builder, "joined", "list", "[0]", oa_reducer_append());
    add_field(builder, "flat", "list<int>", "[]", oa_reducer_concat_flatten());
    add_field(builder, "apart", "list<list>", "[]", oa_reducer_append());
    add_field(builder, "numbers", "list", "[]", oa_reducer_append());
    add_field(builder, "last", "list", "[]", NULL);
    OA_AUTO(oa_value) extras = json("{'joined': 'notes', 'flat': 'notes', 'apart': 'notes',"
                                    " 'numbers': 'n', 'last': 'notes'}");
    add_fan_out(builder, inner, (oa_fan_out_options){.extra_outputs = extras});
    chain(builder, "each", NULL);
    OA_AUTO(oa_graph) graph = compiled(builder);
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(invoke(graph, "{'items': [0, 0]}", &outcome));
    assert_json(oa_outcome_state(outcome),
                "{'joined': [0, 1, 2, 1, 2], 'flat': [1, 2, 1, 2], 'apart': [[1, 2], [1, 2]],"
                " 'numbers': [7, 7], 'last': [1, 2], 'items': [0, 0], 'results': [7, 7]}");
}

int main(void) {
    return RUN_TESTS(TEST(exactly_as_many_instances_run_at_once_as_allowed),
                     TEST(a_wide_fan_out_holds_only_its_items_and_results),
                     TEST(the_first_failure_wakes_sleeping_siblings),
                     TEST(collected_failures_carry_their_category),
                     TEST(a_count_past_the_limit_is_refused),
                     TEST(extra_outputs_follow_the_declared_types),
                     TEST(branches_run_together_and_merge_in_order));
}
