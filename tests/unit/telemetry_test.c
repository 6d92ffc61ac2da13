/* What the observers do beyond the conformance fixtures. */
#include "support/harness.h"
#include "support/recorder.h"

#include "base/memory.h"

#define LANGFUSE "langfuse.observation."
#define INVOCATION "openarmature.invocation"
#define TRACE_ID "0af7651916cd43dd8448eb211c80319c"
#define CALLER_SPAN_ID "b7ad6b7169203331"

static oa_status use_a_tool(oa_step *step, oa_error **err) {
    OA_AUTO(oa_tool_call) call = oa_tool_call_begin(step, "echo", NULL, oa_step_metadata(step));
    oa_tool_call_end(call, oa_step_get(step, "item"), NULL);
    return OA_OK;
}

enum {
    TENANTS = 64,
    RUNS_EACH = 8
};

typedef struct tenant {
    oa_graph *graph;
    pthread_t thread;
    int number;
    int failures;
} tenant;

static void *run_as_tenant(void *argument) {
    tenant *self = argument;
    OA_AUTO(oa_value) metadata = oa_value_pack("{s:i}", "tenant", self->number);
    OA__AUTO(char) id = oa__format("%d", self->number);
    for (int i = 0; i < RUNS_EACH; i++) {
        OA_AUTO(oa_outcome) outcome = NULL;
        oa_invoke_options options = {.metadata = metadata, .correlation_id = id};
        self->failures += oa_graph_invoke(self->graph, NULL, &options, &outcome, NULL) != OA_OK;
    }
    return NULL;
}

static oa_graph *detached_fan_out(void) {
    OA_AUTO(oa_graph) inner = one_node_graph(use_a_tool, NULL);
    oa_builder *builder = oa_builder_new("outer");
    oa_builder_add_field(builder, "all", "list<any>", &(oa_field_options){.default_json = "[]"});
    oa_builder_add_fan_out(
        builder, "spread", inner,
        &(oa_fan_out_options){
            .count = 2, .collect_field = "item", .target_field = "all", .detached = OA_ON});
    oa_builder_add_branches(builder, "both", NULL);
    oa_builder_add_branch(builder, "both", "left", &(oa_branch_options){.call = use_a_tool});
    oa_builder_set_entry(builder, "spread");
    oa_builder_add_edge(builder, "spread", "both");
    oa_builder_add_end_edge(builder, "both");
    return compiled(builder);
}
#define DETACHED_FAN_OUT_SPANS (2 + 2 * 4 + 3)

static void assert_tenant(const oa_value *number, const oa_value *correlation_id) {
    OA__AUTO(char) expected = oa__format("%d", (int)oa_value_int(number));
    assert_non_null(number);
    assert_string_equal(oa_value_string(correlation_id), expected);
}

static void concurrent_tenants_keep_their_own_metadata_and_links(void **state) {
    OA_AUTO(recorder) otel = recorder_new();
    OA_AUTO(recorder) langfuse = recorder_new();
    OA_AUTO(oa_graph) graph = detached_fan_out();
    observe_otel(graph, otel->sink, NULL);
    observe_langfuse(graph, langfuse->sink, NULL);
    tenant tenants[TENANTS];
    for (int i = 0; i < TENANTS; i++) {
        tenants[i] = (tenant){.graph = graph, .number = i};
        assert_int_equal(pthread_create(&tenants[i].thread, NULL, run_as_tenant, &tenants[i]), 0);
    }
    for (int i = 0; i < TENANTS; i++) {
        pthread_join(tenants[i].thread, NULL);
        assert_int_equal(tenants[i].failures, 0);
    }
    assert_ok(oa_graph_drain(graph, OA_UNLIMITED, NULL, ERR));
    assert_int_equal(oa_value_count(otel->spans), TENANTS * RUNS_EACH * DETACHED_FAN_OUT_SPANS);
    assert_int_equal(oa_value_count(langfuse->spans), oa_value_count(otel->spans));
    for (size_t i = 0; i < oa_value_count(otel->spans); i++) {
        const oa_value *span = oa_value_at(otel->spans, i);
        OA_AUTO(oa_value) metadata =
            span_json(oa_value_at(langfuse->spans, i), LANGFUSE "metadata");
        assert_tenant(span_attribute(span, "openarmature.user.tenant"),
                      span_attribute(span, "openarmature.correlation_id"));
        assert_tenant(oa_value_get(metadata, "tenant"), oa_value_get(metadata, "correlation_id"));
        assert_int_equal(oa_value_count(oa_value_get(span, "links")),
                         oa_value_int(span_attribute(span, "openarmature.fan_out.item_count")));
    }
}

static void a_detached_trace_has_its_own_stubs(void **state) {
    OA_AUTO(recorder) seen = recorder_new();
    OA_AUTO(oa_graph) graph = detached_fan_out();
    observe_langfuse(graph, seen->sink, NULL);
    assert_ok(run_and_drain(graph, NULL, NULL));
    OA_AUTO(oa_value) output = span_json(recorded_span(seen, "inner", 0), LANGFUSE "output");
    assert_json(output, "{'final_node': 'work', 'status': 'completed'}");
}

static void only_otel_joins_the_callers_trace(void **state) {
    OA_AUTO(recorder) otel = recorder_new();
    OA_AUTO(recorder) langfuse = recorder_new();
    OA_AUTO(oa_graph) graph = one_node_graph(use_a_tool, NULL);
    observe_otel(graph, otel->sink, NULL);
    observe_langfuse(graph, langfuse->sink, NULL);
    assert_ok(
        run_and_drain(graph, NULL,
                      &(oa_invoke_options){.traceparent = "00-" TRACE_ID "-" CALLER_SPAN_ID "-01",
                                           .invocation_id = "550E8400-E29B-41D4-A716-446655440000",
                                           .trace_name = "nightly"}));
    assert_json(oa_value_get(recorded_span(otel, INVOCATION, 0), "trace_id"), "'" TRACE_ID "'");
    assert_json(oa_value_get(recorded_span(otel, INVOCATION, 0), "parent_span_id"),
                "'" CALLER_SPAN_ID "'");
    const oa_value *trace = recorded_span(langfuse, "nightly", 0);
    assert_json(oa_value_get(trace, "trace_id"), "'550e8400e29b41d4a716446655440000'");
    assert_json(oa_value_get(trace, "parent_span_id"), "null");
    assert_json(span_attribute(recorded_span(langfuse, "work", 0), "langfuse.trace.name"),
                "'nightly'");
}

static void metadata_keeps_its_types_and_every_digit(void **state) {
    OA_AUTO(recorder) otel = recorder_new();
    OA_AUTO(recorder) langfuse = recorder_new();
    OA_AUTO(oa_graph) graph = one_node_graph(use_a_tool, NULL);
    OA_AUTO(oa_value) metadata =
        json("{'userId': 7, 'big': [9007199254740993, 1], 'x': 1.0, 'none': []}");
    /* Enough to outgrow the stack. */
    for (int i = 0; i < 500; i++) {
        OA__AUTO(char) key = oa__format("key%d", i);
        assert_ok(oa_value_set_take(&metadata, key, OA_TEMP(oa_value_new_int(i)), ERR));
    }
    observe_otel(graph, otel->sink, NULL);
    observe_langfuse(graph, langfuse->sink, NULL);
    assert_ok(run_and_drain(graph, NULL, &(oa_invoke_options){.metadata = metadata}));
    const oa_value *span = recorded_span(otel, "work", 0);
    assert_json(span_attribute(span, "openarmature.user.big"), "[9007199254740993, 1]");
    assert_json(span_attribute(span, "openarmature.user.key499"), "499");
    OA_AUTO(oa_value) sent = span_json(recorded_span(langfuse, "work", 0), LANGFUSE "metadata");
    assert_json(oa_value_get(sent, "big"), "['9007199254740993', 1]");
    assert_json(oa_value_get(sent, "x"), "1.0");
    assert_json(oa_value_get(sent, "none"), "[]");
    assert_json(span_attribute(recorded_span(langfuse, "work", 0), "user.id"), "'7'");
}

static oa_status broken_hook(const oa_value *state, void *data, oa_value **out, oa_error **err) {
    return oa_fail(err, OA_ERR_FAILED, "no");
}

static void the_state_never_stands_in_for_a_hook_that_failed(void **state) {
    OA_AUTO(recorder) seen = recorder_new();
    OA_AUTO(oa_graph) graph = one_node_graph(use_a_tool, NULL);
    observe_langfuse(graph, seen->sink,
                     &(oa_langfuse_options){.disable_state_payload = OA_OFF,
                                            .trace_input_from_state = broken_hook});
    assert_ok(
        run_and_drain(graph, "{'item': 'secret'}", &(oa_invoke_options){.correlation_id = "c"}));
    OA_AUTO(oa_value) input = span_json(recorded_span(seen, "work", 1), LANGFUSE "input");
    OA_AUTO(oa_value) output = span_json(recorded_span(seen, "work", 1), LANGFUSE "output");
    assert_json(input, "{'entry_node': 'work', 'correlation_id': 'c'}");
    assert_json(output, "{'item': 'secret', 'n': 0}");
}

static oa_status ask_for_approval(oa_step *step, oa_error **err) {
    OA_AUTO(oa_value) metadata = json("{'tool': 'pay', 'arguments': {'to': 'secret'}}");
    return oa_step_suspend(step, "approve", &(oa_suspend_options){.metadata = metadata}, err);
}

static void a_pause_shows_flat_metadata_and_is_linked_from_its_resume(void **state) {
    OA_AUTO(recorder) seen = recorder_new();
    OA_AUTO(oa_store) store = NULL;
    assert_ok(oa_store_open(OA_STORE_MEMORY, NULL, &store, ERR));
    oa_builder *builder = one_node(ask_for_approval, NULL);
    chain(builder, "work", NULL);
    oa_builder_set_checkpointer(builder, store);
    OA_AUTO(oa_graph) graph = compiled(builder);
    observe_otel(graph, seen->sink, NULL);
    assert_int_equal(run_and_drain(graph, NULL, &(oa_invoke_options){.invocation_id = "r"}),
                     OA_ERR_SUSPENDED);
    assert_ok(run_and_drain(graph, NULL,
                            &(oa_invoke_options){.resume = "r", .signal = oa_value_new_map()}));
    const oa_value *node = recorded_span(seen, "work", 0);
    assert_json(span_attribute(node, "openarmature.suspension.metadata.tool"), "'pay'");
    assert_null(span_attribute(node, "openarmature.suspension.metadata.arguments"));
    const oa_value *link =
        oa_value_at(oa_value_get(recorded_span(seen, INVOCATION, 1), "links"), 0);
    assert_true(oa_value_equal(oa_value_get(link, "span_id"),
                               oa_value_get(recorded_span(seen, INVOCATION, 0), "span_id")));
}

static uint64_t no_wait(const oa_step *step) {
    return 0;
}

static oa_status retry_over_budget(oa_step *step, oa_error **err) {
    OA_AUTO(oa_value) given =
        json("{'messages': [{'role': 'user', 'content': 'hi'}], 'prompt': {'name': 'p', "
             "'token_budget': {'input_max_tokens': 10, 'total_max_tokens': 20}}}");
    OA_AUTO(oa_value) attributes =
        json("{'n': 1, 'deep': {'a': null}, 'openarmature.session_id': 'x'}");
    OA_AUTO(oa_value) reply = NULL;
    oa_step_log(step, OA_LOG_INFO, "bad \xff byte", attributes);
    oa_llm_request request = {.messages = oa_value_get(given, "messages"),
                              .prompt = oa_value_get(given, "prompt"),
                              .retry = &(oa_retry_options){.backoff_ms = no_wait}};
    return oa_llm_complete(oa_step_data(step), &request, &reply, err);
}

static void a_retried_call_is_two_spans_one_generation_and_one_warning(void **state) {
    OA_AUTO(recorder) otel = recorder_new();
    OA_AUTO(recorder) langfuse = recorder_new();
    OA_AUTO(oa_value) replies =
        json("[{'error': {'status': 500}, 'times': 1}, {'text': 'ok', 'usage': "
             "{'prompt_tokens': 20, 'completion_tokens': 5}}]");
    OA_AUTO(oa_llm) scripted = NULL;
    OA_AUTO(oa_llm) llm = NULL;
    assert_ok(
        oa_llm_open(&(oa_provider_options){.api = "scripted", .replies = replies}, &scripted, ERR));
    assert_ok(oa_llm_limit(scripted, &(oa_limit_options){.input_price = 1e6}, &llm, ERR));
    OA_AUTO(oa_graph) graph = one_node_graph(retry_over_budget, llm);
    observe_otel(graph, otel->sink, &(oa_otel_options){.enable_metrics = OA_ON});
    observe_langfuse(graph, langfuse->sink, NULL);
    assert_ok(run_and_drain(graph, NULL, &(oa_invoke_options){.correlation_id = "c"}));
    const oa_value *second = recorded_span(otel, "openarmature.llm.complete", 1);
    const oa_value *generation = recorded_span(langfuse, "openarmature.llm.complete", 0);
    assert_json(span_attribute(second, "openarmature.llm.retry_reason"), "'transient'");
    assert_json(span_attribute(second, "openarmature.cost"), "20.0");
    assert_null(recorded_span(langfuse, "openarmature.llm.complete", 1));
    assert_true(oa_value_int(oa_value_get(generation, "start_time_ns")) <
                oa_value_int(oa_value_get(second, "start_time_ns")));
    /* Two durations, two token counts, and a count and a ratio for each bound. */
    assert_int_equal(oa_value_count(otel->measurements), 8);
    assert_json(
        oa_value_at(otel->logs, 0),
        "{\"level\": 9, \"body\": \"bad \\ufffd byte\", \"attributes\": {\"n\": 1, \"deep\": "
        "\"{\\\"a\\\":null}\", \"openarmature.correlation_id\": \"c\"}}");
    assert_json(oa_value_get(oa_value_at(otel->logs, 1), "body"),
                "'token budget exceeded: input 20 > 10; total 25 > 20'");
}

static oa_status observe_a_run(void *graph, oa_error **err) {
    OA_AUTO(recorder) seen = recorder_new();
    OA_AUTO(oa_observer) otel = NULL;
    OA_AUTO(oa_observer) langfuse = NULL;
    OA_AUTO(oa_outcome) outcome = NULL;
    OA_AUTO(oa_value) metadata = json("{'userId': [1, 2]}");
    oa_langfuse_options open = {.disable_provider_payload = OA_OFF,
                                .disable_state_payload = OA_OFF};
    OA_TRY(oa_otel_observer_new(seen->sink, NULL, &otel, err));
    OA_TRY(oa_langfuse_observer_new(seen->sink, &open, &langfuse, err));
    oa_invoke_options options = {
        .metadata = metadata, .observers = (oa_observer *[]){otel, langfuse}, .observer_count = 2};
    oa_status status = oa_graph_invoke(graph, NULL, &options, &outcome, err);
    pause_allocation_faults();
    assert_ok(oa_graph_drain(graph, OA_UNLIMITED, NULL, ERR));
    resume_allocation_faults();
    return status;
}

static void a_lack_of_memory_only_loses_spans(void **state) {
    OA_AUTO(oa_graph) graph = detached_fan_out();
    sweep_allocations(observe_a_run, graph);
}

int main(void) {
    return RUN_TESTS(TEST(concurrent_tenants_keep_their_own_metadata_and_links),
                     TEST(a_detached_trace_has_its_own_stubs),
                     TEST(only_otel_joins_the_callers_trace),
                     TEST(metadata_keeps_its_types_and_every_digit),
                     TEST(the_state_never_stands_in_for_a_hook_that_failed),
                     TEST(a_pause_shows_flat_metadata_and_is_linked_from_its_resume),
                     TEST(a_retried_call_is_two_spans_one_generation_and_one_warning),
                     TEST(a_lack_of_memory_only_loses_spans));
}
