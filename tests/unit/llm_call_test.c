/* The call around a provider: scripted replies, retries, and what observers see. */
#include "llm/scripted.h"
#include "support/llm_chat.h"

#include <openarmature/openarmature.h>
#include <openarmature/sys/llm_provider.h>

#include <unistd.h>

static oa_status open_scripted(const char *replies, oa_llm **out, oa_error **err) {
    OA_AUTO(oa_value) value = json(replies);
    return oa_llm_open(&(oa_provider_options){.api = "scripted", .replies = value}, out, err);
}

static void assert_reply(oa_llm *llm, const char *messages, const char *path,
                         const char *expected) {
    OA_AUTO(oa_value) given = json(messages);
    OA_AUTO(oa_value) tools = json("[{'name': 'page', 'parameters': {'type': 'object'}}]");
    OA_AUTO(oa_value) response = NULL;
    assert_ok(oa_llm_complete(llm, &(oa_llm_request){given, tools}, &response, ERR));
    assert_json(value_at(response, path), expected);
}

#define USER(text) "{'role': 'user', 'content': '" text "'}"

static void the_first_scripted_reply_that_fits_answers(void **state) {
    const char *path =
        temp_file("replies.yaml",
                  "replies:\n"
                  "- {when: {contains: outage}, tool_calls: [{name: page, arguments: {a: 1}}]}\n"
                  "- {when: {system: french}, text: Bonjour}\n"
                  "- {when: {turn: 2, role: user}, json: {n: 1}}\n"
                  "- {times: 1, text: once, usage: {prompt_tokens: 3, completion_tokens: 4}}\n"
                  "- always\n");
    OA_AUTO(oa_llm) llm = NULL;
    assert_ok(
        oa_llm_open(&(oa_provider_options){.api = "scripted", .replies_file = path}, &llm, ERR));
    assert_reply(llm, "[" USER("An OUTAGE!") "]", "message/tool_calls/0/arguments", "{'a': 1}");
    assert_reply(llm, "[{'role': 'system', 'content': 'In French'}, " USER("Hi") "]", "text",
                 "'Bonjour'");
    assert_reply(llm,
                 "[" USER("Hi") ", {'role': 'assistant', 'content': 'Yes?'}, " USER("Count") "]",
                 "text", "\"{\\\"n\\\":1}\"");
    assert_reply(llm, "[" USER("Hi") "]", "usage/total_tokens", "7");
    assert_reply(llm, "[" USER("Hi") "]", "text", "'always'");
}

static void a_json_file_of_replies_may_escape_emoji(void **state) {
    const char *path = temp_file("replies.json", "[\"\\ud83d\\ude00\"]");
    OA_AUTO(oa_llm) llm = NULL;
    assert_ok(
        oa_llm_open(&(oa_provider_options){.api = "scripted", .replies_file = path}, &llm, ERR));
    assert_reply(llm, "[" USER("Hi") "]", "text", "'😀'");
}

static void a_mistake_in_the_replies_names_its_place(void **state) {
    static const char *const cases[][2] = {
        {"[]", "one or more replies"},
        {"['a', {'txt': 'b'}]", "reply 2: unknown key \"txt\"; the keys are when, times, text"},
        {"[{'text': 42}]", "reply 1: text: expected string, found int"},
        {"[{'tool_calls': [{'arguments': {}}]}]", "tool_calls: \"name\" is missing"},
        {"[{'text': 'a', 'delay_ms': -1}]", "delay_ms: it cannot be negative"},
        {"[{'text': 'a', 'error': {'status': 500}}]", "give one of"}};
    oa_llm *llm = NULL;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_fails(open_scripted(cases[i][0], &llm, ERR), OA_ERR_INVALID, NULL, cases[i][1]);
    const char *huge = temp_file("huge.yaml", "");
    assert_int_equal(truncate(huge, (off_t)OA__SCRIPT_MAX_BYTES + 1), 0);
    assert_fails(
        oa_llm_open(&(oa_provider_options){.api = "scripted", .replies_file = huge}, &llm, ERR),
        OA_ERR_LIMIT, NULL, "huge.yaml");
}

static bool count_and_accept(const oa_step *step, const oa_error *error) {
    uint32_t *seen = oa_step_data(step);
    *seen = *seen * 10 + oa_step_attempt_index(step) + 1;
    return true;
}

static uint64_t at_once(const oa_step *step) {
    return 0;
}

static void retry_callbacks_get_their_data_and_the_attempt_outside_a_run(void **state) {
    OA_AUTO(oa_llm) llm = NULL;
    assert_ok(open_scripted("[{'error': {'status': 400, 'message': 'no'}}]", &llm, ERR));
    OA_AUTO(oa_value) messages = json("[" USER("Hi") "]");
    uint32_t seen = 0;
    oa_retry_options retry = {4, count_and_accept, at_once, .data = &seen};
    oa_value *response = NULL;
    assert_fails(oa_llm_complete(llm, &(oa_llm_request){messages, .retry = &retry}, &response, ERR),
                 OA_ERR_FAILED, "provider_invalid_request", "400");
    assert_int_equal(seen, 123);
}

static void a_deadline_ends_a_delay_and_a_backoff_and_is_not_retried(void **state) {
    static const char *const scripts[] = {"[{'text': 'late', 'delay_ms': 9000000}]",
                                          "[{'error': {'status': 429, 'retry_after_s': 9000}}]"};
    OA_AUTO(oa_value) messages = json("[" USER("Hi") "]");
    for (size_t i = 0; i < 2; i++) {
        OA_AUTO(oa_llm) llm = NULL;
        assert_ok(open_scripted(scripts[i], &llm, ERR));
        OA_AUTO(oa_cancel) cancel = oa_cancel_new(NULL, 30);
        oa_value *response = NULL;
        assert_fails(oa_llm_complete(llm,
                                     &(oa_llm_request){messages, .retry = &(oa_retry_options){0},
                                                       .cancel = cancel},
                                     &response, ERR),
                     OA_ERR_TIMEOUT, NULL, NULL);
    }
}

typedef struct observed {
    oa_llm *llm;
    oa_llm_request request;
    oa_value *scopes, *tokens, *completions, *failures;
    oa_value *usage;
    char traceparent[OA_TRACEPARENT_SIZE];
} observed;

static void observed_clear(observed *run) {
    oa_value *values[] = {run->scopes, run->tokens, run->completions, run->failures, run->usage};
    for (size_t i = 0; i < sizeof values / sizeof *values; i++)
        oa_value_free(values[i]);
}

#define OBSERVED(name, ...) __attribute__((cleanup(observed_clear))) observed name = {__VA_ARGS__}

static oa_status call_model(oa_step *step, oa_error **err) {
    observed *run = oa_step_data(step);
    OA_AUTO(oa_value) response = NULL;
    oa_step_traceparent(step, run->traceparent);
    return oa_llm_complete(run->llm, &run->request, &response, err);
}

static oa_status watch(const oa_event *event, void *data, oa_error **err) {
    observed *run = data;
    oa_event_kind kind = oa_event_get_kind(event);
    bool closes =
        kind == OA_EVENT_SCOPE_CLOSED && oa_scope_get_kind(oa_event_scope(event)) == OA_SCOPE_LLM;
    oa_value **list = closes                            ? &run->scopes
                      : kind == OA_EVENT_LLM_TOKEN      ? &run->tokens
                      : kind == OA_EVENT_LLM_COMPLETION ? &run->completions
                      : kind == OA_EVENT_LLM_FAILED     ? &run->failures
                                                        : NULL;
    return list ? oa_value_append(list, oa_event_fields(event), err) : OA_OK;
}

static oa_status observe(observed *run, oa_error **err) {
    OA_AUTO(oa_builder) builder = oa_builder_new("test");
    oa_builder_add_node(builder, "ask", call_model, run);
    oa_builder_set_entry(builder, "ask");
    oa_builder_add_end_edge(builder, "ask");
    OA_AUTO(oa_graph) graph = NULL;
    OA_AUTO(oa_observer) observer = NULL;
    OA_AUTO(oa_outcome) outcome = NULL;
    OA_TRY(oa_builder_compile(builder, &graph, err));
    OA_TRY(oa_observer_new(watch, &(oa_observer_options){.data = run, .scopes = OA_ON}, &observer,
                           err));
    OA_TRY(oa_graph_add_observer(graph, observer, err));
    oa_status status = oa_graph_invoke(graph, NULL, NULL, &outcome, err);
    pause_allocation_faults();
    assert_ok(oa_graph_drain(graph, OA_UNLIMITED, NULL, ERR));
    resume_allocation_faults();
    run->usage = outcome ? oa_value_ref(oa_outcome_usage(outcome)) : NULL;
    return status;
}

static oa_status correct(const oa_error *failure, void *data, oa_value **out, oa_error **err) {
    *out = oa_value_new_string("Fix it");
    return *out ? OA_OK : OA_ERR_NOMEM;
}

static oa_status reask_after_a_failure(observed *run, oa_error **err) {
    OA_AUTO(oa_llm) plain = NULL;
    OA_AUTO(oa_llm) llm = NULL;
    OA_TRY(open_scripted(
        "[{'times': 1, 'error': {'status': 500, 'type': 'oops'}},"
        " {'times': 1, 'text': 'not JSON', 'usage': {'prompt_tokens': 1, 'completion_tokens': 2}},"
        " {'json': {}, 'usage': {'prompt_tokens': 10, 'completion_tokens': 20}}]",
        &plain, err));
    OA_TRY(oa_llm_limit(plain, &(oa_limit_options){.input_price = 1e6, .output_price = 2e6}, &llm,
                        err));
    OA_AUTO(oa_value) messages = json("[" USER("Hi") "]");
    OA_AUTO(oa_value) schema = json("{'type': 'object'}");
    OA_AUTO(oa_value) overrides = json("[{'temperature': 1}]");
    OA_AUTO(oa_value) prompt =
        json("{'name': 'p', 'group_name': 'g', 'token_budget': {'input_max_tokens': 5}}");
    oa_retry_options retry = {.backoff_ms = at_once};
    run->llm = llm;
    run->request = (oa_llm_request){messages,         .response_schema = schema,
                                    .retry = &retry,  .per_attempt_override = overrides,
                                    .reask = correct, .prompt = prompt,
                                    .stream = OA_ON};
    return observe(run, err);
}

static void each_attempt_is_a_scope_and_the_call_one_event(void **state) {
    OBSERVED(run, NULL);
    assert_ok(reask_after_a_failure(&run, ERR));
    assert_int_equal(oa_value_count(run.scopes), 3);
    assert_json(value_at(run.scopes, "0/error_type"), "'oops'");
    assert_json(value_at(run.scopes, "1/retry_reason"), "'transient'");
    assert_json(value_at(run.scopes, "1/output_content"), "'not JSON'");
    assert_json(value_at(run.scopes, "1/cost"), "5.0");
    assert_json(value_at(run.scopes, "2/retry_reason"), "'reask'");
    assert_json(value_at(run.scopes, "2/request_params"), "{'temperature': 1.0}");
    assert_json(value_at(run.scopes, "2/input_messages/2"), USER("Fix it"));
    assert_true(oa_value_int(value_at(run.scopes, "2/first_token_time_ns")) > 0);

    assert_null(run.failures);
    assert_int_equal(oa_value_count(run.completions), 1);
    const oa_value *event = oa_value_at(run.completions, 0);
    assert_json(value_at(event, "input_messages/2"), USER("Fix it"));
    assert_json(oa_value_get(event, "request_params"), "{'temperature': 1.0}");
    assert_json(oa_value_get(event, "cost"), "55.0");
    assert_json(oa_value_get(event, "active_prompt_group"), "{'group_name': 'g'}");
    assert_json(oa_value_get(event, "token_budget"),
                "{'input_max_tokens': 5, 'total_max_tokens': null}");
    assert_json_unordered(run.usage, "{'input_tokens': 11, 'output_tokens': 22, 'cost': 55.0}");

    assert_int_equal(oa_value_count(run.tokens), 3);
    assert_json(value_at(run.tokens, "2/chunk_index"), "2");
    assert_json(value_at(run.tokens, "2/llm_attempt_index"), "2");
    assert_true(oa_value_equal(value_at(run.tokens, "0/call_id"), oa_value_get(event, "call_id")));
}

static oa_status reask_scenario(void *data, oa_error **err) {
    OBSERVED(run, NULL);
    return reask_after_a_failure(&run, err);
}

static void an_observed_call_survives_any_failed_allocation(void **state) {
    sweep_allocations(reask_scenario, NULL);
}

static void an_invalid_request_is_reported_without_its_image(void **state) {
    OA_AUTO(chat) c = chat_new("openai", OA_OFF);
    OA_AUTO(oa_value) messages = json("[{'role': 'user', 'content': [{'type': 'image', 'source': "
                                      "{'type': 'inline', 'base64_data': 'AAAA'}}]}]");
    OBSERVED(run, c->llm, {messages});
    assert_fails(observe(&run, ERR), OA_ERR_FAILED, NULL,
                 "message 1: block 1: an inline image needs");
    assert_json(value_at(run.failures, "0/input_messages/0/content/0/source"),
                "{'type': 'inline_redacted', 'byte_count': 4}");
    assert_json(value_at(run.failures, "0/error_category"), "'provider_invalid_request'");
    assert_int_equal(mock_server_count(c->server), 0);
}

static void a_request_joins_the_trace_under_its_own_span(void **state) {
    OA_AUTO(chat) c = chat_new("openai", OA_OFF);
    OA_AUTO(oa_value) messages = json("[" USER("Hi") "]");
    OBSERVED(run, c->llm, {messages});
    chat_reply(c, 200, OPENAI_HELLO);
    assert_ok(observe(&run, ERR));
    const char *sent = mock_request_header(chat_request(c), "traceparent");
    assert_memory_equal(sent, run.traceparent, strlen("00-") + 2 * (size_t)OA_TRACE_ID_BYTES);
    assert_string_not_equal(sent, run.traceparent);
}

static oa_status answer_with(oa_llm_attempt *attempt, void *data, oa_value **out, oa_error **err) {
    *out = oa_value_ref(data);
    return OA_OK;
}

static void a_users_provider_is_held_to_the_contract(void **state) {
    OA_AUTO(oa_value) messages = json("[" USER("Hi") "]");
    OA_AUTO(oa_llm) llm = NULL;
    assert_ok(
        oa_llm_new(&(oa_llm_provider){"mine", "m", answer_with, .data = messages}, &llm, ERR));
    oa_value *response = NULL;
    assert_fails(oa_llm_complete(llm, &(oa_llm_request){messages}, &response, ERR), OA_ERR_FAILED,
                 "provider_invalid_response", NULL);
    assert_fails(oa_llm_complete(llm, &(oa_llm_request){messages, .stream = OA_ON}, &response, ERR),
                 OA_ERR_FAILED, "provider_invalid_request", "streaming");
    assert_ok(oa_llm_ready(llm, NULL, ERR));
}

int main(void) {
    return RUN_TESTS(TEST(the_first_scripted_reply_that_fits_answers),
                     TEST(a_json_file_of_replies_may_escape_emoji),
                     TEST(a_mistake_in_the_replies_names_its_place),
                     TEST(retry_callbacks_get_their_data_and_the_attempt_outside_a_run),
                     TEST(a_deadline_ends_a_delay_and_a_backoff_and_is_not_retried),
                     TEST(each_attempt_is_a_scope_and_the_call_one_event),
                     TEST(an_observed_call_survives_any_failed_allocation),
                     TEST(an_invalid_request_is_reported_without_its_image),
                     TEST(a_request_joins_the_trace_under_its_own_span),
                     TEST(a_users_provider_is_held_to_the_contract));
}
