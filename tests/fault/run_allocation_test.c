/* Every allocation of a whole run may fail: a fan-out whose instances call a model over HTTP, a
 * SQLite store and both observers. What a fault cuts short is then resumed to the right result, and
 * no fault makes an observer show what its settings withhold. */
#include "support/harness.h"
#include "support/mock_server.h"
#include "support/recorder.h"

#include <stdio.h>

#define SECRET "hush-hush"

typedef struct fixture {
    oa_store *store;
    oa_graph *graph;
    unsigned runs, resumed;
} fixture;

static void answer(mock_call *call, const mock_request *request, void *data) {
    mock_call_reply(call, &(mock_reply){.headers = MOCK_EVENT_STREAM,
                                        .body = "data: {\"choices\": [{\"finish_reason\": \"stop\","
                                                " \"delta\": {\"content\": \"" SECRET "\"}}],"
                                                " \"usage\": {\"prompt_tokens\": 1}}\n\n"});
}

static oa_status ask(oa_step *step, oa_error **err) {
    OA_AUTO(oa_value) messages =
        oa_value_pack("[{s:s, s:v}]", "role", "user", "content", oa_step_get(step, "item"));
    if (!messages)
        return OA_ERR_NOMEM;
    OA_AUTO(oa_value) response = NULL;
    oa_llm_request request = {.messages = messages, .stream = OA_ON};
    OA_TRY(oa_llm_complete(oa_step_data(step), &request, &response, err));
    int64_t length = (int64_t)oa_value_count(oa_value_get(response, "text"));
    return oa_step_write_take(step, "n", OA_TEMP(oa_value_new_int(length)), err);
}

static oa_status run_observed(const fixture *given, oa_sink *sink, const char *id,
                              oa_outcome **outcome, oa_error **err) {
    OA_AUTO(oa_observer) otel = NULL;
    OA_AUTO(oa_observer) langfuse = NULL;
    OA_TRY(oa_otel_observer_new(sink, &(oa_otel_options){.enable_metrics = OA_ON}, &otel, err));
    OA_TRY(oa_langfuse_observer_new(sink, NULL, &langfuse, err));
    OA_AUTO(oa_value) input = json("{'items': ['" SECRET "', '" SECRET "']}");
    OA_AUTO(oa_value) metadata = json("{'tenant': 'acme'}");
    oa_invoke_options options = {.invocation_id = id,
                                 .metadata = metadata,
                                 .observers = (oa_observer *[]){otel, langfuse},
                                 .observer_count = 2};
    return oa_graph_invoke(given->graph, input, &options, outcome, err);
}

static void assert_right(const oa_outcome *outcome) {
    assert_json(oa_value_get(oa_outcome_state(outcome), "results"), "[9, 9]");
    assert_json(oa_outcome_metadata(outcome), "{'tenant': 'acme'}");
}

static void resume_if_stored(fixture *given, const char *id) {
    OA_AUTO(oa_value) record = NULL;
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(oa_store_load_run(given->store, id, &record, ERR));
    if (!record)
        return;
    assert_ok(invoke_with(given->graph, NULL, (oa_invoke_options){.resume = id}, &outcome));
    assert_right(outcome);
    given->resumed++;
}

static oa_status whole_run(void *data, oa_error **err) {
    fixture *given = data;
    char id[32];
    snprintf(id, sizeof id, "run-%u", given->runs++);
    OA_AUTO(recorder) seen = recorder_new();
    OA_AUTO(oa_outcome) outcome = NULL;
    oa_status status = run_observed(given, seen->sink, id, &outcome, err);
    pause_allocation_faults();
    assert_ok(oa_graph_drain(given->graph, OA_UNLIMITED, NULL, ERR));
    resume_allocation_faults();
    end_allocation_faults();

    OA_AUTO(oa_value) sent =
        oa_value_pack("[v, v, v]", seen->spans, seen->logs, seen->measurements);
    OA_AUTO(oa_value) text = NULL;
    assert_ok(oa_value_to_json(sent, 0, &text, ERR));
    assert_lacks(oa_value_string(text), SECRET);
    if (status == OA_OK)
        assert_right(outcome);
    else
        resume_if_stored(given, id);
    return status;
}

static void a_whole_run_survives_each_failed_allocation(void **state) {
    OA_AUTO(mock_server) server =
        mock_server_new(&(mock_server_options){.handler = answer, .forget_requests = true});
    OA_AUTO(oa_llm) llm = NULL;
    OA_AUTO(oa_store) store = NULL;
    assert_ok(oa_llm_open(&(oa_provider_options){.model = "m", .base_url = mock_server_url(server)},
                          &llm, ERR));
    assert_ok(oa_store_open(temp_path("runs.db"), NULL, &store, ERR));
    OA_AUTO(oa_graph) inner = one_node_graph(ask, llm);
    oa_builder *builder = oa_builder_new("outer");
    add_fan_out(builder, inner, (oa_fan_out_options){.concurrency = 2});
    chain(builder, "each", NULL);
    oa_builder_set_checkpointer(builder, store);
    OA_AUTO(oa_graph) graph = compiled(builder);

    fixture given = {store, graph};
    assert_ok(whole_run(&given, ERR)); /* the model and the store keep what their first use makes */
    sweep_allocations(whole_run, &given);
    assert_true(given.resumed > 0);
    print_message("%u runs, %u resumed\n", given.runs, given.resumed);
}

static void refuse_quoting(mock_call *call, const mock_request *request, void *data) {
    mock_call_reply(call, &(mock_reply){.status = 400,
                                        .body = "{\"error\": {\"message\": \"bad: " SECRET "\"}}"});
}

/* The prompt is not in the state, so only the call's own record can mask it. */
static oa_status ask_and_be_refused(oa_step *step, oa_error **err) {
    OA_AUTO(oa_value) messages = oa_value_pack("[{s:s, s:s}]", "role", "user", "content", SECRET);
    OA_AUTO(oa_value) response = NULL;
    oa_llm_request request = {.messages = messages};
    return messages ? oa_llm_complete(oa_step_data(step), &request, &response, err) : OA_ERR_NOMEM;
}

static oa_status refused_run(void *graph, oa_error **err) {
    OA_AUTO(recorder) seen = recorder_new();
    OA_AUTO(oa_observer) otel = NULL;
    OA_AUTO(oa_outcome) outcome = NULL;
    OA_TRY(oa_otel_observer_new(seen->sink, NULL, &otel, err));
    oa_status status = oa_graph_invoke(
        graph, NULL, &(oa_invoke_options){.observers = &otel, .observer_count = 1}, &outcome, err);
    pause_allocation_faults();
    assert_ok(oa_graph_drain(graph, OA_UNLIMITED, NULL, ERR));
    resume_allocation_faults();
    end_allocation_faults();
    OA_AUTO(oa_value) text = NULL;
    assert_ok(oa_value_to_json(seen->spans, 0, &text, ERR));
    assert_lacks(oa_value_string(text), SECRET);
    if (status == OA_ERR_NOMEM)
        return status;
    assert_string_equal(oa_value_string(oa_error_message(*err)), "bad: " SECRET);
    oa_error_free(OA_MOVE(*err));
    return OA_OK;
}

static void no_failed_allocation_unmasks_an_error(void **state) {
    OA_AUTO(mock_server) server =
        mock_server_new(&(mock_server_options){.handler = refuse_quoting, .forget_requests = true});
    OA_AUTO(oa_llm) llm = NULL;
    assert_ok(oa_llm_open(&(oa_provider_options){.model = "m", .base_url = mock_server_url(server)},
                          &llm, ERR));
    OA_AUTO(oa_graph) graph = one_node_graph(ask_and_be_refused, llm);
    OA_AUTO(oa_error) error = NULL;
    assert_ok(refused_run(graph, &error));
    sweep_allocations(refused_run, graph);
}

int main(void) {
    return RUN_TESTS(TEST(a_whole_run_survives_each_failed_allocation),
                     TEST(no_failed_allocation_unmasks_an_error));
}
