/* The agent as a C program uses it. tests/cli/ has approval across processes and crashes. */
#include "support/graphs.h"
#include "support/harness.h"

#define LONG_NAME "a.name.that.is.longer.than.the.sixty-four.bytes.that.models.accept."
#define ADD_THEN_ANSWER                                                                           \
    "[{'when': {'turn': 1}, 'tool_calls': [{'id': 'c1', 'name': 'add', 'arguments': {'n': 2}}]}," \
    " {'json': {'sum': 2}}]"

static oa_status add(const oa_tool_request *request, oa_value **out, oa_error **err) {
    int64_t *total = request->data;
    *total += oa_value_int(oa_value_get(request->arguments, "n"));
    return oa_value_set_take(out, "total", OA_TEMP(oa_value_new_int(*total)), err);
}

static oa_status make_agent(const char *replies, oa_tool_options tool_options,
                            oa_agent_options options, oa_graph **out, oa_error **err) {
    OA_AUTO(oa_value) script = json(replies);
    OA_AUTO(oa_tool) tool = NULL;
    OA_AUTO(oa_llm) llm = NULL;
    OA_TRY(oa_llm_open(&(oa_provider_options){.api = "scripted", .replies = script}, &llm, err));
    if (!options.tools) {
        tool_options.name = "add";
        OA_TRY(oa_tool_new(add, &tool_options, &tool, err));
        options.tools = &tool;
        options.tool_count = 1;
    }
    options.llm = llm;
    return oa_agent_new(&options, out, err);
}

static const oa_value *field(const oa_outcome *outcome, const char *name) {
    return oa_value_get(oa_outcome_state(outcome), name);
}

static void each_turn_and_call_is_a_step_and_the_answer_fits_the_schema(void **state) {
    int64_t total = 0;
    OA_AUTO(oa_value) schema = json("{'type': 'object', 'required': ['sum']}");
    OA_AUTO(oa_graph) agent = NULL;
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(make_agent(ADD_THEN_ANSWER, (oa_tool_options){.data = &total},
                         (oa_agent_options){.system = "Add.", .response_schema = schema}, &agent,
                         ERR));
    RECORDING(events);
    record(&events, agent);
    assert_ok(invoke(agent, "{'user': 'Go'}", &outcome));
    assert_json(field(outcome, "answer"), "{'sum': 2}");
    const oa_value *messages = field(outcome, "new_messages");
    assert_int_equal(oa_value_count(messages), 4);
    assert_json(oa_value_at(messages, 0), "{'role': 'user', 'content': 'Go'}");
    assert_string_equal(oa_value_string(oa_value_get(oa_value_at(messages, 2), "content")),
                        "{\"total\":2}");
    assert_recorded(&events, "node_completed", "scope", "step",
                    "[['model', 0], ['tool', 1], ['model', 2]]");
}

static void no_call_of_an_incomplete_reply_runs(void **state) {
    static const char *const scripts[] = {"[{'text': 'So', 'tool_calls': [{'name': 'add', "
                                          "'arguments': {'n': 2}}], 'finish_reason': 'length'}]",
                                          "[{'text': 'So', 'tool_calls': [{'name': 'add', "
                                          "'arguments': {'n': 2}}], 'finish_reason': 'error'}]"};
    int64_t total = 0;
    for (size_t i = 0; i < 2 * (sizeof scripts / sizeof *scripts); i++) {
        oa_agent_options options = {.allow_incomplete = i % 2 ? OA_ON : OA_DEFAULT};
        OA_AUTO(oa_graph) agent = NULL;
        OA_AUTO(oa_outcome) outcome = NULL;
        assert_ok(
            make_agent(scripts[i / 2], (oa_tool_options){.data = &total}, options, &agent, ERR));
        oa_status status = invoke(agent, "{'user': 'Go'}", &outcome);
        if (options.allow_incomplete) {
            assert_ok(status);
            assert_json(field(outcome, "answer"), "'So'");
        } else {
            assert_int_equal(status, OA_ERR_FAILED);
            assert_string_equal(oa_error_type(oa_error_cause(*ERR)), "reply_cut_off");
        }
    }
    assert_int_equal(total, 0);
}

static void an_agent_is_a_node_of_another_graph(void **state) {
    int64_t total = 0;
    OA_AUTO(oa_graph) agent = NULL;
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(make_agent(ADD_THEN_ANSWER, (oa_tool_options){.data = &total}, (oa_agent_options){0},
                         &agent, ERR));
    OA_AUTO(oa_value) inputs = json("{'messages': 'chat'}");
    OA_AUTO(oa_value) outputs = json("{'chat': 'new_messages'}");
    oa_builder *builder = oa_builder_new("outer");
    add_field(builder, "chat", "list", "[]", oa_reducer_append());
    oa_builder_add_subgraph(builder, "help", agent,
                            &(oa_subgraph_options){.inputs = inputs, .outputs = outputs});
    chain(builder, "help", NULL);
    OA_AUTO(oa_graph) outer = compiled(builder);
    assert_ok(invoke(outer, "{'chat': [{'role': 'user', 'content': 'Go'}]}", &outcome));
    assert_int_equal(oa_value_count(field(outcome, "chat")), 4);
    assert_int_equal(total, 2);
}

static void approval_without_a_store_fails_the_run_and_not_the_call(void **state) {
    int64_t total = 0;
    OA_AUTO(oa_graph) agent = NULL;
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(make_agent(ADD_THEN_ANSWER, (oa_tool_options){.data = &total, .approval = OA_ON},
                         (oa_agent_options){0}, &agent, ERR));
    assert_int_not_equal(invoke(agent, "{'user': 'Go'}", &outcome), OA_OK);
    assert_string_equal(oa_error_derived_category(*ERR), "suspension_persistence_failed");
    assert_int_equal(total, 0);
}

static void a_tool_that_needs_approval_does_not_run_outside_a_graph(void **state) {
    OA_AUTO(oa_tool) tool = NULL;
    OA_AUTO(oa_value) result = NULL;
    assert_ok(oa_tool_new(add, &(oa_tool_options){.name = "add", .approval = OA_ON}, &tool, ERR));
    assert_fails(oa_tool_run(tool, NULL, NULL, &result, ERR), OA_ERR_FAILED,
                 "suspension_in_unsupported_context", NULL);
}

static oa_status invoke_with_tools(const char *first, const char *second) {
    OA_AUTO(oa_tool) one = NULL;
    OA_AUTO(oa_tool) other = NULL;
    OA_AUTO(oa_graph) agent = NULL;
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(oa_tool_new(add, &(oa_tool_options){.name = first}, &one, ERR));
    assert_ok(oa_tool_new(add, &(oa_tool_options){.name = second}, &other, ERR));
    oa_agent_options options = {.tools = (oa_tool *[]){one, other}, .tool_count = 2};
    assert_ok(make_agent("['Hi']", (oa_tool_options){0}, options, &agent, ERR));
    return invoke(agent, "{'user': 'Go'}", &outcome);
}

static void tools_must_stay_apart_under_the_names_that_a_model_sees(void **state) {
    assert_ok(invoke_with_tools(LONG_NAME "1", LONG_NAME "2"));
    assert_fails(invoke_with_tools("a.b", "a_b"), OA_ERR_INVALID, NULL, "both \"a.b\" and \"a_b\"");
}

static oa_status approve_an_edit(void *data, oa_error **err) {
    int64_t total = 0;
    OA_AUTO(oa_store) store = NULL;
    OA_AUTO(oa_graph) agent = NULL;
    OA_AUTO(oa_outcome) paused = NULL;
    OA_AUTO(oa_outcome) done = NULL;
    OA_AUTO(oa_value) input = json("{'user': 'Go'}");
    OA_TRY(oa_store_open(":memory:", NULL, &store, err));
    OA_TRY(make_agent(ADD_THEN_ANSWER, (oa_tool_options){.data = &total, .approval = OA_ON},
                      (oa_agent_options){.store = store}, &agent, err));
    oa_status status = oa_graph_invoke(agent, input, NULL, &paused, err);
    assert_int_equal(total, 0);
    assert_int_not_equal(status, OA_OK);
    if (status != OA_ERR_SUSPENDED)
        return status;
    OA_AUTO(oa_value) signal = json("{'decision': 'approve', 'arguments': {'n': 5}}");
    OA_TRY(oa_value_set(&signal, "signal_id",
                        oa_value_get(oa_outcome_suspension(paused), "signal_id"), err));
    oa_invoke_options options = {.resume = oa_outcome_run_id(paused), .signal = signal};
    OA_TRY(oa_graph_invoke(agent, NULL, &options, &done, err));
    assert_int_equal(total, 5);
    oa_error_free(OA_MOVE(*err));
    return OA_OK;
}

static void running_out_of_memory_is_a_clean_error(void **state) {
    sweep_allocations(approve_an_edit, NULL);
}

static oa_status delegate(oa_error **err) {
    static const char calls[] = "[{'when': {'turn': 1}, 'tool_calls': [{'name': 'clerk', "
                                "'arguments': {'user': 'Go'}}, {'name': 'nobody'}]}, 'Done']";
    int64_t total = 0;
    OA_AUTO(oa_value) bind = json("{'user': 'For {{ meta.tenant }}'}");
    OA_AUTO(oa_value) metadata = json("{'tenant': 'acme'}");
    OA_AUTO(oa_value) input = json("{'user': 'Go'}");
    OA_AUTO(oa_graph) clerk = NULL;
    OA_AUTO(oa_tool) plain = NULL;
    OA_AUTO(oa_tool) tool = NULL;
    OA_AUTO(oa_graph) agent = NULL;
    OA_AUTO(oa_outcome) outcome = NULL;
    OA_TRY(make_agent("[{'when': {'contains': 'For acme'}, 'text': 'Filed'}]",
                      (oa_tool_options){.data = &total}, (oa_agent_options){0}, &clerk, err));
    OA_TRY(oa_tool_open_graph(clerk, &(oa_graph_tool_options){.name = "clerk"}, &plain, err));
    oa_tool_policy policy = {.bind = bind, .approval_when = "user == 'root'", .parallel = OA_ON};
    OA_TRY(oa_tool_with_policy(plain, &policy, &tool, err));
    OA_TRY(make_agent(calls, (oa_tool_options){0},
                      (oa_agent_options){.tools = &tool, .tool_count = 1}, &agent, err));
    OA_TRY(
        oa_graph_invoke(agent, input, &(oa_invoke_options){.metadata = metadata}, &outcome, err));
    assert_json(oa_value_get(oa_value_at(field(outcome, "new_messages"), 2), "content"), "'Filed'");
    return OA_OK;
}

static void an_agent_is_a_tool_of_another(void **state) {
    assert_ok(delegate(ERR));
}

static void an_http_tool_takes_one_policy(void **state) {
    OA_AUTO(oa_value) bind = json("{'tenant': '{{ meta.tenant }}'}");
    OA_AUTO(oa_value) arguments = json("{'id': '1', 'tenant': 'other'}");
    OA_AUTO(oa_tool) plain = NULL;
    OA_AUTO(oa_tool) tool = NULL;
    oa_http_tool_options options = {.name = "get",
                                    .url = "http://api.invalid/{{ tenant }}/{{ id }}"};
    assert_ok(oa_tool_open_http(&options, &plain, ERR));
    assert_ok(oa_tool_with_policy(plain, &(oa_tool_policy){.bind = bind}, &tool, ERR));
    assert_json(oa_value_get(oa_tool_describe(tool), "parameters"),
                "{'type': 'object', 'properties': {'id': {'type': 'string'}}, 'required': ['id']}");
    oa_tool *twice = NULL;
    assert_int_equal(oa_tool_with_policy(tool, NULL, &twice, NULL), OA_ERR_INVALID);
    oa_value *result = NULL;
    assert_int_equal(oa_tool_run(tool, arguments, NULL, &result, ERR), OA_ERR_INVALID);
    assert_string_equal(oa_error_type(*ERR), "bind_failed");
}

int main(void) {
    return RUN_TESTS(TEST(each_turn_and_call_is_a_step_and_the_answer_fits_the_schema),
                     TEST(no_call_of_an_incomplete_reply_runs),
                     TEST(an_agent_is_a_node_of_another_graph),
                     TEST(approval_without_a_store_fails_the_run_and_not_the_call),
                     TEST(a_tool_that_needs_approval_does_not_run_outside_a_graph),
                     TEST(tools_must_stay_apart_under_the_names_that_a_model_sees),
                     TEST(running_out_of_memory_is_a_clean_error),
                     TEST(an_agent_is_a_tool_of_another), TEST(an_http_tool_takes_one_policy));
}
