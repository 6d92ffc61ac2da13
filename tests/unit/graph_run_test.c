/* The serial engine and its middleware. */
#include "support/graphs.h"
#include "support/harness.h"

static void a_loop_that_never_ends_is_stopped(void **state) {
    int64_t limit = INT64_MAX;
    oa_builder *builder = one_node(increment, NULL);
    loop_until(builder, &limit);
    OA_AUTO(oa_graph) graph = compiled(builder);
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_fails(invoke(graph, NULL, &outcome), OA_ERR_LIMIT, "step_limit_exceeded", "10000 steps");
    assert_json(oa_value_get(oa_outcome_state(outcome), "n"), "10000");
    limit = 10001;
    assert_ok(invoke_with(graph, NULL, (oa_invoke_options){.max_steps = OA_UNLIMITED}, &outcome));
}

static oa_status fail_silently(oa_step *step, oa_error **err) {
    OA_TRY(increment(step, err));
    return OA_ERR_IO;
}

static void a_failed_node_is_carried_and_its_writes_are_dropped(void **state) {
    OA_AUTO(oa_graph) graph = one_node_graph(fail_silently, NULL);
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_fails(invoke(graph, "{'n': 4}", &outcome), OA_ERR_IO, "node_exception",
                 "node \"work\" failed");
    assert_non_null(oa_error_cause(oa_outcome_error(outcome)));
    assert_json(oa_outcome_state(outcome), "{'item': null, 'n': 4}");
}

static oa_status route_by_item(oa_route *route, oa_error **err) {
    const oa_value *item = oa_route_get(route, "item");
    if (oa_value_kind(item) == OA_KIND_BOOL)
        return oa_fail(err, OA_ERR_FAILED, "cannot decide");
    return oa_value_string(item) ? oa_route_to(route, oa_value_string(item), err) : OA_OK;
}

static void a_failed_edge_keeps_the_merged_state(void **state) {
    oa_builder *builder = one_node(increment, NULL);
    oa_builder_set_entry(builder, "work");
    oa_builder_add_conditional_edge(builder, "work", route_by_item, NULL);
    OA_AUTO(oa_graph) graph = compiled(builder);
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_fails(invoke(graph, "{'item': true}", &outcome), OA_ERR_FAILED, "edge_exception",
                 "cannot decide");
    assert_json(oa_value_get(oa_outcome_state(outcome), "n"), "1");
    assert_int_not_equal(invoke(graph, NULL, &outcome), OA_OK);
    assert_string_equal(oa_error_category(*ERR), "routing_error");
    assert_int_not_equal(invoke(graph, "{'item': 'secret'}", &outcome), OA_OK);
    assert_string_equal(oa_error_category(*ERR), "routing_error");
    assert_lacks(oa_error_summary(*ERR), "secret");
    assert_json(oa_value_get(oa_error_fields(*ERR), "returned"), "'secret'");
}

static oa_status succeed_third_time(oa_step *step, oa_error **err) {
    return oa_step_attempt_index(step) < 2 ? fail_with_category(step, err) : increment(step, err);
}

static void retries_keep_their_step(void **state) {
    oa_builder *builder = one_node(succeed_third_time, "provider_rate_limit");
    wrap(builder, "work", prompt_retry(3));
    chain(builder, "work", NULL);
    OA_AUTO(oa_graph) graph = compiled(builder);
    RECORDING(events);
    record(&events, graph);
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(invoke(graph, NULL, &outcome));
    assert_recorded(&events, "node_started", "step", "attempt_index", "[[0, 0], [0, 1], [0, 2]]");
    assert_recorded(&events, "node_completed", "error", "attempt_index",
                    "[['node_exception', 0], ['node_exception', 1], [null, 2]]");
}

static oa_status rewrite(oa_step *step, oa_error **err) {
    OA_AUTO(oa_value) other = oa_value_pack("{s:i}", "n", 41);
    OA_TRY(oa_step_next(step, other, err));
    OA_TRY(oa_step_write(step, "item", oa_step_written(step, "n"), err));
    oa_step_discard(step, "n");
    return OA_OK;
}

static void middleware_changes_the_state_and_the_writes(void **state) {
    oa_builder *builder = one_node(increment, NULL);
    wrap(builder, NULL, oa_middleware_new(rewrite, NULL, NULL));
    chain(builder, "work", NULL);
    OA_AUTO(oa_graph) graph = compiled(builder);
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(invoke(graph, NULL, &outcome));
    assert_json(oa_outcome_state(outcome), "{'item': 42, 'n': 0}");
}

static void a_timeout_is_retried_and_then_isolated(void **state) {
    OA_AUTO(oa_value) degraded = json("{'n': -1}");
    oa_builder *builder = one_node(sleep_for_ever, NULL);
    wrap(builder, "work",
         oa_middleware_new_isolation(
             &(oa_isolation_options){.event_name = "slow", .degraded_update = degraded}));
    wrap(builder, "work", prompt_retry(2));
    wrap(builder, "work", oa_middleware_new_timeout(50));
    chain(builder, "work", NULL);
    OA_AUTO(oa_graph) graph = compiled(builder);
    RECORDING(events);
    record(&events, graph);
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(invoke(graph, NULL, &outcome));
    assert_json(oa_value_get(oa_outcome_state(outcome), "n"), "-1");
    assert_recorded(&events, "failure_isolated", "error", "post_state",
                    "[['node_timeout', {'n': -1}]]");
}

static oa_status cancel_and_wait(oa_step *step, oa_error **err) {
    oa_cancel_request(oa_step_data(step));
    return sleep_for_ever(step, err);
}

static oa_status swallow(oa_step *step, oa_error **err) {
    return oa_step_next(step, NULL, NULL) ? increment(step, err) : OA_OK;
}

static void middleware_cannot_swallow_a_cancellation(void **state) {
    OA_AUTO(oa_cancel) cancel = oa_cancel_new(NULL, OA_UNLIMITED);
    oa_builder *builder = one_node(cancel_and_wait, cancel);
    wrap(builder, "work", oa_middleware_new(swallow, NULL, NULL));
    chain(builder, "work", NULL);
    OA_AUTO(oa_graph) graph = compiled(builder);
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_fails(invoke_with(graph, NULL, (oa_invoke_options){.cancel = cancel}, &outcome),
                 OA_ERR_CANCELLED, "cancelled", NULL);
    assert_json(oa_value_get(oa_outcome_state(outcome), "n"), "0");
}

static oa_status write_traceparent(oa_step *step, oa_error **err) {
    char traceparent[OA_TRACEPARENT_SIZE];
    oa_step_traceparent(oa_step_current(), traceparent);
    return oa_step_write_take(step, "item", OA_TEMP(oa_value_new_string(traceparent)), err);
}

static void only_a_valid_traceparent_is_joined(void **state) {
#define TRACE "0af7651916cd43dd8448eb211c80319c"
    static const struct {
        const char *text;
        bool valid;
    } cases[] = {
        {"00-" TRACE "-b7ad6b7169203331-00", true},
        {"01-" TRACE "-b7ad6b7169203331-00-more", true},
        {"00-" TRACE "-b7ad6b7169203331-00-more", false},
        {"ff-" TRACE "-b7ad6b7169203331-00", false},
        {"00-" TRACE "-0000000000000000-00", false},
        {"00-" TRACE "-B7AD6B7169203331-00", false},
        {"00-" TRACE, false},
    };
    OA_AUTO(oa_graph) graph = one_node_graph(write_traceparent, NULL);
    OA_AUTO(oa_outcome) outcome = NULL;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_ok(
            invoke_with(graph, NULL, (oa_invoke_options){.traceparent = cases[i].text}, &outcome));
        const char *sent = oa_value_string(oa_value_get(oa_outcome_state(outcome), "item"));
        assert_int_equal(strcmp(oa_outcome_trace_id(outcome), TRACE) == 0, cases[i].valid);
        assert_contains(sent, oa_outcome_trace_id(outcome));
        assert_string_equal(sent + strlen(sent) - 3, cases[i].valid ? "-00" : "-01");
    }
    assert_null(oa_step_current());
}

static void ids_must_be_url_safe(void **state) {
    OA_AUTO(oa_graph) graph = one_node_graph(increment, NULL);
    OA_AUTO(oa_outcome) outcome = NULL;
    char long_id[5121] = "";
    memset(long_id, 'a', sizeof long_id - 1);
    assert_fails(invoke_with(graph, NULL, (oa_invoke_options){.invocation_id = "a/b"}, &outcome),
                 OA_ERR_INVALID, NULL, "byte 2");
    assert_fails(invoke_with(graph, NULL, (oa_invoke_options){.correlation_id = long_id}, &outcome),
                 OA_ERR_INVALID, NULL, "1 to 512");
    assert_ok(invoke_with(graph, NULL, (oa_invoke_options){.invocation_id = "row-7"}, &outcome));
    assert_string_equal(oa_outcome_run_id(outcome), "row-7");
    assert_int_equal(strlen(oa_outcome_correlation_id(outcome)), 36);
}

static double tick(const oa_step *step) {
    return *(double *)oa_step_data(step) += 5;
}

static oa_status note_time(oa_step *step, double duration_ms, const oa_error *error,
                           oa_error **err) {
    *(double *)oa_step_data(step) = error ? -duration_ms : duration_ms;
    return OA_OK;
}

static void timing_reports_the_time_and_the_failure_inside_it(void **state) {
    for (int fails = 0; fails <= 1; fails++) {
        double noted = 100;
        oa_builder *builder = one_node(fails ? fail_with_category : increment, NULL);
        wrap(builder, "work",
             oa_middleware_new_timing(&(oa_timing_options){note_time, tick, &noted}));
        chain(builder, "work", NULL);
        OA_AUTO(oa_graph) graph = compiled(builder);
        OA_AUTO(oa_outcome) outcome = NULL;
        assert_int_equal(invoke(graph, NULL, &outcome) != OA_OK, fails);
        assert_float_equal(noted, (fails ? -5 : 5), 0);
    }
}

int main(void) {
    return RUN_TESTS(TEST(a_loop_that_never_ends_is_stopped),
                     TEST(a_failed_node_is_carried_and_its_writes_are_dropped),
                     TEST(a_failed_edge_keeps_the_merged_state), TEST(retries_keep_their_step),
                     TEST(middleware_changes_the_state_and_the_writes),
                     TEST(a_timeout_is_retried_and_then_isolated),
                     TEST(middleware_cannot_swallow_a_cancellation),
                     TEST(only_a_valid_traceparent_is_joined), TEST(ids_must_be_url_safe),
                     TEST(timing_reports_the_time_and_the_failure_inside_it));
}
