/* Every allocation of building, running, pausing and resuming a graph may fail. */
#include "support/graphs.h"
#include "support/harness.h"

static oa_status tag_and_fail_once(oa_step *step, oa_error **err) {
    OA_AUTO(oa_value) tag = oa_value_pack("{s:v}", "item", oa_step_get(step, "item"));
    OA_TRY(oa_step_add_metadata(step, tag, err));
    OA_AUTO(oa_tool_call) call = oa_tool_call_begin(step, "tool", "id", tag);
    oa_tool_call_end(call, tag, NULL);
    return oa_step_attempt_index(step) == 0 ? fail_with_category(step, err) : increment(step, err);
}

static oa_status pause_run(oa_step *step, oa_error **err) {
    return oa_step_suspend(step, "go", NULL, err);
}

static oa_status build_inner(oa_graph **out, oa_error **err) {
    OA_AUTO(oa_builder) builder = one_node(tag_and_fail_once, "provider_unavailable");
    wrap(builder, "work", prompt_retry(2));
    chain(builder, "work", NULL);
    return oa_builder_compile(builder, out, err);
}

static oa_status build(oa_store *store, oa_graph **out, oa_error **err) {
    OA_AUTO(oa_graph) inner = NULL;
    OA_TRY(build_inner(&inner, err));
    OA_AUTO(oa_value) inputs = json("{'item': 'item'}");
    OA_AUTO(oa_value) degraded = json("{'results': [0]}");
    OA_AUTO(oa_builder) builder = one_node(pause_run, NULL);
    add_fan_out(builder, inner, (oa_fan_out_options){.concurrency = 2, .detached = OA_ON});
    oa_builder_add_subgraph(builder, "sub", inner, &(oa_subgraph_options){.inputs = inputs});
    oa_builder_add_branches(builder, "split", NULL);
    oa_builder_add_branch(builder, "split", "fails",
                          &(oa_branch_options){.call = fail_with_category});
    wrap(builder, "split",
         oa_middleware_new_isolation(
             &(oa_isolation_options){.event_name = "split", .degraded_update = degraded}));
    chain(builder, "each", "work", "sub", "split", NULL);
    oa_builder_set_checkpointer(builder, store);
    oa_builder_set_session_store(builder, store, NULL);
    return oa_builder_compile(builder, out, err);
}

static oa_status describe(const oa_event *event, void *data, oa_error **err) {
    OA_AUTO(oa_value) described = NULL;
    return oa_event_describe(event, &described, err);
}

static oa_status pause_and_resume(void *data, oa_error **err) {
    OA_AUTO(oa_store) store = NULL;
    OA_AUTO(oa_graph) graph = NULL;
    OA_AUTO(oa_observer) observer = NULL;
    OA_TRY(oa_store_open(OA_STORE_MEMORY, NULL, &store, err));
    OA_TRY(build(store, &graph, err));
    OA_TRY(oa_observer_new(describe, &(oa_observer_options){.scopes = OA_ON}, &observer, err));
    OA_TRY(oa_graph_add_observer(graph, observer, err));

    OA_AUTO(oa_value) input = json("{'items': [1, 2]}");
    OA_AUTO(oa_value) signal = json("{'item': 3}");
    OA_AUTO(oa_outcome) paused = NULL;
    OA_AUTO(oa_outcome) done = NULL;
    oa_invoke_options options = {.invocation_id = "run", .session_id = "session"};
    oa_status status = oa_graph_invoke(graph, input, &options, &paused, err);
    assert_int_not_equal(status, OA_OK);
    if (status != OA_ERR_SUSPENDED)
        return status;
    OA_TRY(oa_graph_invoke(graph, NULL, &(oa_invoke_options){.resume = "run", .signal = signal},
                           &done, err));
    assert_json(oa_outcome_state(done),
                "{'item': 3, 'n': 1, 'items': [1, 2], 'results': [1, 1, 0]}");
    return oa_graph_drain(graph, OA_UNLIMITED, NULL, err);
}

static void a_run_survives_each_failed_allocation(void **state) {
    sweep_allocations(pause_and_resume, NULL);
}

int main(void) {
    return RUN_TESTS(TEST(a_run_survives_each_failed_allocation));
}
