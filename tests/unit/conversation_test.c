/* Long histories and handoffs, as a C program uses them. tests/cli/ has the rules of each. */
#include "llm/message.h"
#include "support/graphs.h"
#include "support/harness.h"

#include <stdatomic.h>
#include <string.h>

#define DESK                                                                                      \
    "[{'when': {'system': 'Sort'}, 'tool_calls': [{'name': 'transfer_to_billing'}], 'times': 1}," \
    " {'when': {'system': 'Bill'}, 'text': 'Refunded'}]"

static oa_status scripted(const char *replies, oa_llm **out, oa_error **err) {
    OA_AUTO(oa_value) script = json(replies);
    return oa_llm_open(&(oa_provider_options){.api = "scripted", .replies = script}, out, err);
}

static oa_status make_desk(const char *handoffs, oa_store *store, oa_graph **out, oa_error **err) {
    OA_AUTO(oa_llm) llm = NULL;
    OA_TRY(scripted(DESK, &llm, err));
    OA_AUTO(oa_value) targets = json(handoffs);
    oa_agent_options agents[] = {{llm, "triage", "Sort.", .handoffs = targets},
                                 {llm, "billing", "Bill."}};
    OA_AUTO(oa_builder) builder = oa_builder_new("desk");
    oa_builder_add_agents(builder, agents, 2, NULL);
    oa_builder_set_entry(builder, "triage");
    if (store)
        oa_builder_set_session_store(builder, store, NULL);
    return oa_builder_compile(builder, out, err);
}

static void a_session_goes_on_with_the_agent_that_has_it(void **state) {
    OA_AUTO(oa_store) store = NULL;
    OA_AUTO(oa_graph) desk = NULL;
    OA_AUTO(oa_harness) harness = NULL;
    assert_ok(oa_store_open(OA_STORE_MEMORY, NULL, &store, ERR));
    assert_ok(make_desk("{'billing': 'For refunds.'}", store, &desk, ERR));
    assert_ok(oa_harness_new(desk, NULL, &harness, ERR));
    OA_AUTO(oa_value) message = json("{'role': 'user', 'content': 'Refund me'}");
    /* Triage has one reply, so asking it again would fail. */
    for (size_t i = 0; i < 3; i++) {
        OA_AUTO(oa_turn) turn = NULL;
        assert_ok(oa_harness_send(harness, "ada", message, NULL, &turn, ERR));
        assert_int_equal(oa_value_count(oa_turn_replies(turn)), i == 0 ? 3 : 1);
        assert_json(oa_value_get(oa_outcome_state(oa_turn_outcome(turn)), "answer"), "'Refunded'");
    }
}

#define REFUNDS                                                                       \
    "[{'when': {'system': 'Sort'}, 'tool_calls': [{'name': 'transfer_to_billing'}]}," \
    " {'when': {'contains': 'now with'}, 'tool_calls': ["                             \
    "  {'name': 'refund', 'arguments': {'amount': 1}},"                               \
    "  {'name': 'clerk', 'arguments': {'user': 'Pay 100'}},"                          \
    "  {'name': 'refund', 'arguments': {'amount': 1000, 'tenant': 'other'}}]},"       \
    " {'when': {'contains': 'Pay 100'},"                                              \
    "  'tool_calls': [{'name': 'refund', 'arguments': {'amount': 100}}]}, 'Refunded']"

static oa_status refund(const oa_tool_request *request, oa_value **out, oa_error **err) {
    if (strcmp(oa_value_string(oa_value_get(request->arguments, "tenant")), "acme") == 0)
        atomic_fetch_add((atomic_llong *)request->data,
                         oa_value_int(oa_value_get(request->arguments, "amount")));
    return OA_OK;
}

/* Billing refunds by itself and through a sub-agent, all at once. */
static void make_refund_desk(oa_store *store, atomic_llong *paid, oa_graph **out) {
    OA_AUTO(oa_llm) llm = NULL;
    OA_AUTO(oa_tool) plain_refund = NULL;
    OA_AUTO(oa_tool) guarded = NULL;
    OA_AUTO(oa_graph) clerk = NULL;
    OA_AUTO(oa_tool) plain_clerk = NULL;
    OA_AUTO(oa_tool) sub_agent = NULL;
    OA_AUTO(oa_value) parameters = json("{'type': 'object', 'properties': {'amount': {}}}");
    OA_AUTO(oa_value) bind = json("{'tenant': '{{ meta.tenant }}'}");
    OA_AUTO(oa_value) targets = json("['billing']");
    oa_tool_policy policy = {.bind = bind, .approval_when = "amount > 50", .parallel = OA_ON};
    assert_ok(scripted(REFUNDS, &llm, ERR));
    assert_ok(oa_tool_new(refund,
                          &(oa_tool_options){"refund", .parameters = parameters, .data = paid},
                          &plain_refund, ERR));
    assert_ok(oa_tool_with_policy(plain_refund, &policy, &guarded, ERR));
    assert_ok(
        oa_agent_new(&(oa_agent_options){llm, .tools = &guarded, .tool_count = 1}, &clerk, ERR));
    assert_ok(
        oa_tool_open_graph(clerk, &(oa_graph_tool_options){.name = "clerk"}, &plain_clerk, ERR));
    assert_ok(
        oa_tool_with_policy(plain_clerk, &(oa_tool_policy){.parallel = OA_ON}, &sub_agent, ERR));
    oa_tool *tools[] = {guarded, sub_agent};
    oa_agent_options agents[] = {{llm, "triage", "Sort.", .handoffs = targets},
                                 {llm, "billing", "Bill.", tools, 2}};
    OA_AUTO(oa_builder) builder = oa_builder_new("desk");
    oa_builder_add_agents(builder, agents, 2, NULL);
    oa_builder_set_entry(builder, "triage");
    oa_builder_set_checkpointer(builder, store);
    assert_ok(oa_builder_compile(builder, out, ERR));
}

static void approvals_wait_side_by_side_after_a_handoff(void **state) {
    atomic_llong paid = 0;
    OA_AUTO(oa_store) store = NULL;
    OA_AUTO(oa_graph) desk = NULL;
    OA_AUTO(oa_outcome) paused = NULL;
    OA_AUTO(oa_value) input = json("{'messages': [{'role': 'user', 'content': 'Refund me'}]}");
    OA_AUTO(oa_value) metadata = json("{'tenant': 'acme'}");
    OA_AUTO(oa_value) yes = json("{'decision': 'approve'}");
    assert_ok(oa_store_open(OA_STORE_MEMORY, NULL, &store, ERR));
    make_refund_desk(store, &paid, &desk);
    oa_invoke_options options = {.metadata = metadata};
    assert_int_equal(oa_graph_invoke(desk, input, &options, &paused, NULL), OA_ERR_SUSPENDED);
    assert_int_equal(oa_value_count(oa_outcome_signals(paused)), 2);
    assert_int_equal(paid, 1);
    for (size_t i = 2; i-- > 0;) {
        const oa_value *id = oa_value_get(oa_value_at(oa_outcome_signals(paused), i), "signal_id");
        OA_AUTO(oa_outcome) outcome = NULL;
        options = (oa_invoke_options){
            .resume = oa_outcome_run_id(paused), .signal = yes, .signal_id = oa_value_string(id)};
        assert_int_equal(oa_graph_invoke(desk, NULL, &options, &outcome, NULL),
                         i ? OA_ERR_SUSPENDED : OA_OK);
        assert_int_equal(paid, i ? 1001 : 1101);
    }
}

static void handoffs_must_name_other_nodes(void **state) {
    static const char *const mistakes[] = {"['billing', 'nobody']", "['billing', 'triage']", "[1]",
                                           "'billing'"};
    OA_AUTO(oa_graph) graph = NULL;
    for (size_t i = 0; i < sizeof mistakes / sizeof *mistakes; i++)
        assert_int_equal(make_desk(mistakes[i], NULL, &graph, ERR), OA_ERR_INVALID);
    OA_AUTO(oa_llm) llm = NULL;
    OA_AUTO(oa_value) targets = json("['billing']");
    assert_ok(scripted(DESK, &llm, ERR));
    assert_int_equal(oa_agent_new(&(oa_agent_options){llm, .handoffs = targets}, &graph, ERR),
                     OA_ERR_INVALID);
}

static oa_status hand_off(void *unused, oa_error **err) {
    OA_AUTO(oa_graph) desk = NULL;
    OA_AUTO(oa_outcome) outcome = NULL;
    OA_AUTO(oa_value) input = json("{'messages': [{'role': 'user', 'content': 'Refund me'}]}");
    OA_TRY(make_desk("['billing']", NULL, &desk, err));
    OA_TRY(oa_graph_invoke(desk, input, NULL, &outcome, err));
    assert_json(oa_value_get(oa_outcome_state(outcome), "answer"), "'Refunded'");
    return OA_OK;
}

#define FIVE_TURNS                                                                              \
    "[{'role': 'user', 'content': 'Hi'}, {'role': 'assistant', 'content': '" LONG_TEXT "'}, "   \
    " {'role': 'user', 'content': 'More'}, {'role': 'assistant', 'content': '" LONG_TEXT "'}, " \
    " {'role': 'user', 'content': 'Well?'}]"
#define LONG_TEXT "This is a reply that takes so much room that two of them do not fit the window."

/* The model answers only a request that has none of its earlier replies. */
static oa_status summarise(void *unused, oa_error **err) {
    OA_AUTO(oa_llm) llm = NULL;
    OA_AUTO(oa_llm) summarizer = NULL;
    OA_AUTO(oa_value) response = NULL;
    OA_AUTO(oa_value) messages = json(FIVE_TURNS);
    OA_TRY(scripted("[{'when': {'turn': 1}, 'text': 'Yes'}]", &llm, err));
    OA_TRY(scripted("[{'text': 'Gist'}]", &summarizer, err));
    oa_llm_request request = {messages, .history_max_tokens = 60, .summarizer = summarizer};
    OA_TRY(oa_llm_complete(llm, &request, &response, err));
    assert_json(oa_value_get(oa_value_get(response, "message"), "history"),
                "{'max_tokens': 60, 'kept': 1, 'summary': 'Gist'}");
    return OA_OK;
}

/* A message that has been sized remembers its form. */
static void a_call_does_not_size_what_a_summary_stands_for(void **state) {
    OA_AUTO(oa_llm) llm = NULL;
    OA_AUTO(oa_value) response = NULL;
    OA_AUTO(oa_value) messages =
        json("[{'role': 'user', 'content': 'a'}, {'role': 'assistant', 'content': 'b'},"
             " {'role': 'user', 'content': 'c'}, {'role': 'assistant', 'content': 'd',"
             "  'history': {'max_tokens': 600, 'kept': 1, 'summary': 'Gist'}},"
             " {'role': 'user', 'content': 'e'}]");
    assert_ok(scripted("[{'when': {'turn': 2}, 'text': 'Yes'}]", &llm, ERR));
    oa_llm_request request = {messages, .history_max_tokens = 600, .summarizer = llm};
    assert_ok(oa_llm_complete(llm, &request, &response, ERR));
    assert_int_equal(oa__message_form_of(oa_value_at(messages, 1)), OA__MESSAGE_UNCHECKED);
    assert_int_equal(oa__message_form_of(oa_value_at(messages, 2)), OA__MESSAGE_USER_TEXT);
}

static void an_agent_has_a_window_too(void **state) {
    OA_AUTO(oa_llm) llm = NULL;
    OA_AUTO(oa_graph) agent = NULL;
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(scripted("[{'when': {'turn': 1}, 'text': 'Yes'}]", &llm, ERR));
    assert_ok(oa_agent_new(&(oa_agent_options){llm, .history_max_tokens = 60}, &agent, ERR));
    assert_ok(invoke(agent, "{'messages': " FIVE_TURNS "}", &outcome));
}

static void running_out_of_memory_is_a_clean_error(void **state) {
    sweep_allocations(summarise, NULL);
    sweep_allocations(hand_off, NULL);
}

int main(void) {
    return RUN_TESTS(TEST(a_session_goes_on_with_the_agent_that_has_it),
                     TEST(approvals_wait_side_by_side_after_a_handoff),
                     TEST(handoffs_must_name_other_nodes), TEST(an_agent_has_a_window_too),
                     TEST(a_call_does_not_size_what_a_summary_stands_for),
                     TEST(running_out_of_memory_is_a_clean_error));
}
