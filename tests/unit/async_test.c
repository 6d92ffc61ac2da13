/* Runs that a host starts without blocking, and reads on its own thread. */
#include "support/graphs.h"
#include "support/harness.h"

#include <poll.h>
#include <sched.h>
#include <stdatomic.h>

#define BIT(name) OA_EVENT_BIT(OA_EVENT_##name)

static bool is_readable(oa_async *async, int timeout_ms) {
    return poll(&(struct pollfd){.fd = oa_async_fd(async), .events = POLLIN}, 1, timeout_ms) == 1;
}

/* NULL at the end. */
static const oa_event *await_event(oa_async *async) {
    assert_true(is_readable(async, -1));
    const oa_event *event = oa_async_next(async);
    assert_true(event || oa_async_ended(async));
    return event;
}

static oa_async *start(oa_graph *graph, const char *input, uint64_t events, uint64_t max_events) {
    OA_AUTO(oa_value) value = input ? json(input) : NULL;
    oa_async *async = NULL;
    oa_async_options options = {.events = events, .max_events = max_events};
    assert_ok(oa_graph_start(graph, value, NULL, &options, &async, ERR));
    return async;
}

static int64_t number_in(const oa_value *map, const char *key) {
    return oa_value_int(oa_value_get(map, key));
}

static oa_graph *loop_graph(oa_step_fn function, void *data, int64_t *limit) {
    oa_builder *builder = oa_builder_new("test");
    add_field(builder, "n", "int", "0", NULL);
    oa_builder_add_node(builder, "work", function, data);
    loop_until(builder, limit);
    return compiled(builder);
}

static oa_graph *fan_out_graph(oa_step_fn function, void *data) {
    OA_AUTO(oa_graph) inner = one_node_graph(function, data);
    oa_builder *builder = oa_builder_new("test");
    add_fan_out(builder, inner, (oa_fan_out_options){0});
    chain(builder, "each", NULL);
    return compiled(builder);
}

static void events_come_in_order_and_then_the_outcome(void **state) {
    oa_graph *graph = one_node_graph(increment, NULL);
    char id[] = "first";
    oa_value *metadata = json("{'tenant': 'acme'}");
    oa_invoke_options invoking = {.invocation_id = id, .metadata = metadata};
    oa_async_options options = {.events = BIT(RUN_ACCEPTED) | BIT(NODE_COMPLETED)};
    OA_AUTO(oa_async) async = NULL;
    assert_ok(oa_graph_start(graph, NULL, &invoking, &options, &async, ERR));
    id[0] = 'x';
    oa_value_free(metadata);
    oa_graph_free(graph);

    const oa_event *event = await_event(async);
    assert_int_equal(oa_event_get_kind(event), OA_EVENT_RUN_ACCEPTED);
    assert_json(oa_event_fields(event), "{'run_id': 'first'}");
    event = await_event(async);
    assert_string_equal(oa_event_node_name(event), "work");
    assert_json(oa_event_metadata(event), "{'tenant': 'acme'}");
    assert_fails(oa_event_add_metadata(event, oa_event_metadata(event), ERR), OA_ERR_INVALID, NULL,
                 "only an observer");
    assert_null(await_event(async));
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(oa_async_finish(async, &outcome, ERR));
    assert_int_equal(number_in(oa_outcome_state(outcome), "n"), 1);
    assert_true(is_readable(async, 0));
}

static void a_refusal_comes_at_the_finish(void **state) {
    OA_AUTO(oa_graph) graph = one_node_graph(increment, NULL);
    OA_AUTO(oa_async) async = start(graph, "{'nope': 1}", BIT(RUN_ACCEPTED), 0);
    assert_null(await_event(async));
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_fails(oa_async_finish(async, &outcome, ERR), OA_ERR_INVALID, NULL, "nope");
    assert_null(outcome);
}

static void other_observers_hear_the_run_too(void **state) {
    OA_AUTO(oa_graph) graph = one_node_graph(increment, NULL);
    RECORDING(heard);
    record(&heard, graph);
    OA_AUTO(oa_async) async = start(graph, NULL, BIT(RUN_ACCEPTED), 0);
    assert_ok(oa_async_finish(async, NULL, ERR));
    assert_recorded(&heard, "node_completed", "node_name", "step", "[['work', 0]]");
    assert_recorded(&heard, "run_accepted", "run_id", "step", "[]");
}

/* The reader counts an event just before it takes it. */
typedef struct pace {
    atomic_llong read;
    int64_t most_ahead;
} pace;

static void note_lead(pace *seen, int64_t made) {
    if (made - seen->read > seen->most_ahead)
        seen->most_ahead = made - seen->read;
}

static oa_status count_and_note_lead(oa_step *step, oa_error **err) {
    note_lead(oa_step_data(step), oa_value_int(oa_step_get(step, "n")));
    return increment(step, err);
}

static oa_status log_and_note_lead(oa_step *step, oa_error **err) {
    for (int64_t i = 0; i < 300; i++) {
        note_lead(oa_step_data(step), i);
        oa_step_log(step, OA_LOG_INFO, "working", NULL);
    }
    return OA_OK;
}

static void assert_paced(oa_graph *graph, pace *seen, uint64_t events) {
    OA_AUTO(oa_async) async = start(graph, NULL, events, 4);
    for (seen->read++; await_event(async); seen->read++)
        sched_yield();
    assert_ok(oa_async_finish(async, NULL, ERR));
    assert_int_equal(seen->read, 301);
    assert_in_range(seen->most_ahead, 0, 4);
}

static void a_slow_reader_holds_the_run_back_and_loses_nothing(void **state) {
    int64_t limit = 300;
    pace steps = {0};
    OA_AUTO(oa_graph) loop = loop_graph(count_and_note_lead, &steps, &limit);
    assert_paced(loop, &steps, BIT(NODE_COMPLETED));
    pace records = {0};
    OA_AUTO(oa_graph) logger = one_node_graph(log_and_note_lead, &records);
    assert_paced(logger, &records, BIT(LOG));
}

static void a_run_goes_on_when_its_reader_leaves(void **state) {
    int64_t limit = 50;
    OA_AUTO(oa_graph) graph = loop_graph(increment, NULL, &limit);
    OA_AUTO(oa_async) async = start(graph, NULL, BIT(NODE_COMPLETED), 1);
    assert_true(is_readable(async, -1));
    oa_async_unwatch(async);
    assert_null(await_event(async));
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(oa_async_finish(async, &outcome, ERR));
    assert_int_equal(number_in(oa_outcome_state(outcome), "n"), 50);
}

static void cancelling_ends_a_run_that_is_held_back(void **state) {
    int64_t limit = 50;
    OA_AUTO(oa_graph) graph = loop_graph(increment, NULL, &limit);
    OA_AUTO(oa_async) async = start(graph, NULL, BIT(NODE_COMPLETED), 1);
    assert_true(is_readable(async, -1));
    oa_async_cancel(async);
    assert_non_null(await_event(async));
    assert_null(await_event(async));
    assert_fails(oa_async_finish(async, NULL, ERR), OA_ERR_CANCELLED, NULL, NULL);
}

static void the_callers_token_cancels_too(void **state) {
    OA_AUTO(oa_graph) graph = one_node_graph(sleep_for_ever, NULL);
    OA_AUTO(oa_cancel) cancel = oa_cancel_new(NULL, OA_UNLIMITED);
    OA_AUTO(oa_async) async = NULL;
    assert_ok(
        oa_graph_start(graph, NULL, &(oa_invoke_options){.cancel = cancel}, NULL, &async, ERR));
    assert_false(is_readable(async, 0));
    assert_false(oa_async_ended(async));
    oa_cancel_request(cancel);
    assert_fails(oa_async_finish(async, NULL, ERR), OA_ERR_CANCELLED, NULL, NULL);
}

static void a_handle_can_be_freed_at_any_moment(void **state) {
    OA_AUTO(oa_graph) quick = fan_out_graph(increment, NULL);
    OA_AUTO(oa_graph) stuck = fan_out_graph(sleep_for_ever, NULL);
    for (size_t read = 0; read < 40; read++) {
        OA_AUTO(oa_async) async =
            start(read < 8 ? stuck : quick, "{'items': [1, 2, 3, 4]}", UINT64_MAX, 1 + read % 3);
        for (size_t i = 0; i < read && await_event(async); i++)
            continue;
    }
}

static oa_status call_tool(oa_step *step, oa_error **err) {
    OA_AUTO(oa_value) arguments = oa_value_pack("{s:v}", "item", oa_step_get(step, "item"));
    OA_AUTO(oa_value) result = NULL;
    OA_TRY(arguments ? OA_OK : OA_ERR_NOMEM);
    OA_TRY(oa_tool_run(oa_step_data(step), arguments, NULL, &result, err));
    return oa_step_write(step, "n", result, err);
}

static oa_tool *host_tool(void) {
    oa_tool *tool = NULL;
    assert_ok(oa_tool_open_host(&(oa_tool_options){.name = "ask"}, &tool, ERR));
    return tool;
}

static void the_host_answers_tools_in_any_order(void **state) {
    OA_AUTO(oa_tool) tool = host_tool();
    OA_AUTO(oa_graph) graph = fan_out_graph(call_tool, tool);
    OA_AUTO(oa_async) async = start(graph, "{'items': [0, 1, 2]}", 0, 0);
    int64_t requests[3];
    for (size_t i = 0; i < 3; i++) {
        const oa_value *fields = oa_event_fields(await_event(async));
        assert_json(oa_value_get(fields, "tool_name"), "'ask'");
        requests[number_in(oa_value_get(fields, "arguments"), "item")] =
            number_in(fields, "request");
    }
    assert_false(is_readable(async, 0));
    for (int64_t item = 2; item >= 0; item--) {
        OA_AUTO(oa_value) result = oa_value_new_int(10 * item);
        assert_ok(oa_async_answer(async, requests[item], result, NULL, ERR));
    }
    assert_fails(oa_async_answer(async, requests[0], NULL, NULL, ERR), OA_ERR_NOT_FOUND, NULL,
                 "no tool call waits");
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(oa_async_finish(async, &outcome, ERR));
    assert_json(oa_value_get(oa_outcome_state(outcome), "results"), "[0, 10, 20]");
}

static void a_tool_shows_its_start_and_its_failure(void **state) {
    OA_AUTO(oa_tool) tool = host_tool();
    OA_AUTO(oa_graph) graph = one_node_graph(call_tool, tool);
    OA_AUTO(oa_async) async = start(graph, NULL, BIT(SCOPE_OPENED) | BIT(TOOL_CALL_FAILED), 0);
    const oa_event *event = await_event(async);
    while (oa_scope_get_kind(oa_event_scope(event)) != OA_SCOPE_TOOL)
        event = await_event(async);
    assert_string_equal(oa_scope_name(oa_event_scope(event)), "ask");
    int64_t request = number_in(oa_event_fields(await_event(async)), "request");
    OA_AUTO(oa_error) failure = NULL;
    assert_int_equal(oa_fail(&failure, OA_ERR_IO, "the door is locked"), OA_ERR_IO);
    assert_ok(oa_async_answer(async, request, NULL, failure, ERR));
    assert_int_equal(oa_event_get_kind(await_event(async)), OA_EVENT_TOOL_CALL_FAILED);
    assert_fails(oa_async_finish(async, NULL, ERR), OA_ERR_IO, NULL, "the door is locked");
}

static void a_tool_never_waits_for_a_host_that_cannot_answer(void **state) {
    OA_AUTO(oa_tool) tool = host_tool();
    OA_AUTO(oa_graph) graph = one_node_graph(call_tool, tool);
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_fails(invoke(graph, NULL, &outcome), OA_ERR_UNSUPPORTED, NULL, "only the host");

    OA_AUTO(oa_async) left = start(graph, NULL, 0, 0);
    assert_non_null(await_event(left));
    assert_fails(oa_async_finish(left, NULL, ERR), OA_ERR_UNSUPPORTED, NULL, "only the host");

    OA_AUTO(oa_async) cancelled = start(graph, NULL, 0, 0);
    int64_t request = number_in(oa_event_fields(await_event(cancelled)), "request");
    oa_async_cancel(cancelled);
    assert_fails(oa_async_finish(cancelled, NULL, ERR), OA_ERR_CANCELLED, NULL, NULL);
    assert_fails(oa_async_answer(cancelled, request, NULL, NULL, ERR), OA_ERR_NOT_FOUND, NULL,
                 NULL);
}

typedef struct turn_work {
    oa_harness *harness;
    oa_turn *turn;
} turn_work;

static oa_status take_turn(const oa_cancel *cancel, oa_observer *observer, void *data,
                           oa_error **err) {
    turn_work *work = data;
    oa_invoke_options options = {.cancel = cancel, .observers = &observer, .observer_count = 1};
    return oa_harness_dispatch(work->harness, OA_PATH_UNKNOWN, NULL, &options, &work->turn, err);
}

static void any_work_can_be_started(void **state) {
    OA_AUTO(oa_graph) graph = one_node_graph(increment, NULL);
    OA_AUTO(oa_harness) harness = NULL;
    assert_ok(oa_harness_new(graph, &(oa_harness_options){.stateless = OA_ON}, &harness, ERR));
    turn_work work = {harness, NULL};
    OA_AUTO(oa_async) async = NULL;
    oa_async_options options = {.events = BIT(NODE_STARTED)};
    assert_ok(oa_async_start(take_turn, &work, &options, &async, ERR));
    assert_string_equal(oa_event_node_name(await_event(async)), "work");
    assert_null(await_event(async));
    OA_AUTO(oa_turn) turn = work.turn;
    assert_int_equal(oa_turn_ending(turn), OA_COMPLETED);
}

static oa_status run_with_host_tool(void *graph, oa_error **err) {
    OA_AUTO(oa_async) async = NULL;
    oa_async_options options = {.events = BIT(RUN_ACCEPTED) | BIT(NODE_COMPLETED)};
    OA_TRY(oa_graph_start(graph, NULL, &(oa_invoke_options){.correlation_id = "c"}, &options,
                          &async, err));
    size_t count = 0;
    for (const oa_event *event; (event = await_event(async)); count++) {
        int64_t request = number_in(oa_event_fields(event), "request");
        OA_AUTO(oa_value) seven = json("7");
        if (request)
            (void)!oa_async_answer(async, request, seven, NULL, NULL);
    }
    OA_AUTO(oa_outcome) outcome = NULL;
    OA_TRY(oa_async_finish(async, &outcome, err));
    assert_int_equal(count, 3);
    assert_int_equal(number_in(oa_outcome_state(outcome), "n"), 7);
    return OA_OK;
}

static void a_lack_of_memory_never_loses_an_event_silently(void **state) {
    OA_AUTO(oa_tool) tool = host_tool();
    OA_AUTO(oa_graph) graph = one_node_graph(call_tool, tool);
    sweep_allocations(run_with_host_tool, graph);
}

int main(void) {
    return RUN_TESTS(
        TEST(events_come_in_order_and_then_the_outcome), TEST(a_refusal_comes_at_the_finish),
        TEST(other_observers_hear_the_run_too),
        TEST(a_slow_reader_holds_the_run_back_and_loses_nothing),
        TEST(a_run_goes_on_when_its_reader_leaves), TEST(cancelling_ends_a_run_that_is_held_back),
        TEST(the_callers_token_cancels_too), TEST(a_handle_can_be_freed_at_any_moment),
        TEST(the_host_answers_tools_in_any_order), TEST(a_tool_shows_its_start_and_its_failure),
        TEST(a_tool_never_waits_for_a_host_that_cannot_answer), TEST(any_work_can_be_started),
        TEST(a_lack_of_memory_never_loses_an_event_silently));
}
