/* What real OpenAI-compatible servers do, beyond the letter of the protocol. */
#include "llm/wires/stream_assembler.h"
#include "support/llm_chat.h"

#include <string.h>

#define WEATHER(arguments) "'function': {'name': 'weather', 'arguments': '" arguments "'}"

#define FIRST DELTA("'content': 'Grü'")
#define SECOND DELTA("'content': 'ße'")
#define LAST FINISH("stop")

static void an_untidy_stream_split_anywhere_gives_the_same_reply(void **state) {
    static const char *const streams[] = {
        "data: " FIRST "\n\ndata: " SECOND "\n\ndata: " LAST "\n\ndata: [DONE]\n\n",
        ": busy\r\n\r\ndata:\r\n\r\ndata:" FIRST "\r\n\r\ndata:  \r\n\r\ndata:" SECOND
        "\r\n\r\ndata:" LAST "\r\n\r\n",
        "event: ping\rdata: alive\r\rdata: " FIRST "\r\rdata: " SECOND "\r\rdata: " LAST};
    OA_AUTO(chat) c = chat_new("openai", OA_OFF);
    for (size_t i = 0; i < sizeof streams / sizeof *streams; i++) {
        for (size_t piece = 0; piece < 4; piece++) {
            chat_queue(c, (mock_reply){.headers = MOCK_EVENT_STREAM,
                                       .body = streams[i],
                                       .piece_bytes = piece});
            assert_ok(chat_ask(c, STREAM));
            assert_json(chat_got(c, "message"), "{'role': 'assistant', 'content': 'Grüße'}");
        }
    }
}

static void tool_call_deltas_are_assembled_from_what_is_there(void **state) {
    // clang-format off
    static const char *const streams[] = {
        /* blank fields, and two calls in turn */
        CALL("'index': 0, 'id': 'a', " WEATHER(""))
        CALL("'index': 1, 'id': 'b', " WEATHER("{`city`:"))
        CALL("'index': 0, 'id': '', 'function': {'name': '', 'arguments': '{`city`: `Oslo`}'}")
        CALL("'index': 1, 'id': null, 'function': {'name': null, 'arguments': '`Rome`}'}")
        FINISH("tool_calls"),
        /* no index */
        CALL("'id': 'a', " WEATHER("{`city`:"))
        CALL("'function': {'arguments': '`Oslo`}'}")
        CALL("'id': 'b', " WEATHER("{`city`: `Rome`}"))
        FINISH("stop"),
        /* one index for both, and arguments as an object */
        CALL("'index': 0, 'id': 'a', " WEATHER("{`city`: `Oslo`}"))
        CALL("'index': 0, 'id': 'b', 'function': {'name': 'weather'}")
        CALL("'index': 0, 'function': {'arguments': {'city': 'Rome'}}")
        FINISH("stop")};
    // clang-format on
    OA_AUTO(chat) c = chat_new("openai", OA_ON);
    for (size_t i = 0; i < sizeof streams / sizeof *streams; i++) {
        chat_stream(c, streams[i], MOCK_FINISH);
        assert_ok(chat_ask(c, STREAM ", " WEATHER_TOOL));
        assert_json(chat_got(c, "message/tool_calls"),
                    "[{'id': 'a', 'name': 'weather', 'arguments': {'city': 'Oslo'}},"
                    " {'id': 'b', 'name': 'weather', 'arguments': {'city': 'Rome'}}]");
        assert_json(chat_got(c, "finish_reason"), "'tool_calls'");
    }
}

static void a_call_without_an_id_gets_one_only_when_lenient(void **state) {
    const char *stream = CALL("'function': {'name': 'weather'}")
        CALL("'function': {'name': 'weather'}") FINISH("tool_calls");
    OA_AUTO(chat) lenient = chat_new("openai", OA_ON);
    chat_stream(lenient, stream, MOCK_FINISH);
    assert_ok(chat_ask(lenient, STREAM ", " WEATHER_TOOL));
    assert_string_not_equal(oa_value_string(chat_got(lenient, "message/tool_calls/0/id")),
                            oa_value_string(chat_got(lenient, "message/tool_calls/1/id")));
    assert_json(chat_got(lenient, "message/tool_calls/1/arguments"), "{}");

    OA_AUTO(chat) strict = chat_new("openai", OA_OFF);
    chat_stream(strict, stream, MOCK_FINISH);
    assert_fails(chat_ask(strict, STREAM ", " WEATHER_TOOL), OA_ERR_FAILED,
                 "provider_invalid_response", "needs an id");
}

static void arguments_sent_as_an_object_are_replayed_as_a_string(void **state) {
    const char *answer = OPENAI_ANSWER("'tool_calls': [{'id': 'c1', 'function': {'name': "
                                       "'weather', 'arguments': {'city': 'Oslo'}}}]",
                                       "tool_calls");
    OA_AUTO(chat) c = chat_new("openai", OA_ON);
    chat_reply(c, 200, answer);
    chat_reply(c, 200, OPENAI_HELLO);
    assert_ok(chat_ask(c, WEATHER_TOOL));
    assert_ok(chat_continue(c, WEATHER_TOOL, TOOL_RESULT));
    assert_string_equal(oa_value_string(chat_sent(c, "messages/1/tool_calls/0/function/arguments")),
                        "{\"city\":\"Oslo\"}");

    OA_AUTO(chat) strict = chat_new("openai", OA_OFF);
    chat_reply(strict, 200, answer);
    assert_fails(chat_ask(strict, WEATHER_TOOL), OA_ERR_FAILED, "provider_invalid_response",
                 "tool call 1");
    assert_non_null(value_at(oa_error_fields(*ERR), "response/message/tool_calls/0"));
}

static void reasoning_goes_back_to_its_own_server_and_to_no_other(void **state) {
    OA_AUTO(chat) c = chat_new("openai", OA_ON);
    chat_stream(
        c,
        DELTA("'reasoning_content': 'Hm'") "\n" CALL(
            "'id': 'c1', 'extra_content': {'google': 'sig'}, 'function': {'name': 'weather'}")
            FINISH("tool_calls"),
        MOCK_FINISH);
    assert_ok(chat_ask(c, STREAM ", " WEATHER_TOOL));
    /* As a checkpoint would, keep only the JSON. */
    OA_AUTO(oa_value) saved = NULL;
    assert_ok(oa_value_to_json(c->response, 0, &saved, ERR));
    oa_value_free(c->response);
    c->response = json(oa_value_string(saved));
    chat_reply(c, 200, OPENAI_HELLO);
    assert_ok(chat_continue(c, WEATHER_TOOL, TOOL_RESULT));
    assert_json(chat_sent(c, "messages/1/reasoning_content"), "'Hm'");
    assert_json(chat_sent(c, "messages/1/tool_calls/0/extra_content"), "{'google': 'sig'}");

    OA_AUTO(chat) other = chat_new("openai", OA_ON);
    other->response = json(oa_value_string(saved));
    chat_reply(other, 200, OPENAI_HELLO);
    assert_ok(chat_continue(other, WEATHER_TOOL, TOOL_RESULT));
    assert_lacks(chat_request(other)->body, "Hm");
    assert_lacks(chat_request(other)->body, "sig");
}

static void charge_to(chat *c, oa_budget *budget) {
    OA_AUTO(oa_llm) plain = c->llm;
    oa_limit_options limits = {.input_price = 1, .output_price = 1, .budget = budget};
    assert_ok(oa_llm_limit(plain, &limits, &c->llm, ERR));
}

static void null_usage_is_unknown_and_a_budget_falls_back_on_an_estimate(void **state) {
    OA_AUTO(chat) c = chat_new("openai", OA_OFF);
    OA_AUTO(oa_budget) budget = NULL;
    assert_ok(oa_budget_new(&(oa_budget_options){.limit = 100}, &budget, ERR));
    charge_to(c, budget);
    chat_reply(
        c, 200,
        "{'usage': null, 'choices': [{'message': {'content': 'a'}, 'finish_reason': 'stop'}]}");
    chat_reply(c, 200,
               "{'usage': {'prompt_tokens': null, 'completion_tokens': null},"
               " 'choices': [{'message': {'content': 'a'}, 'finish_reason': 'stop'}]}");
    for (int i = 0; i < 2; i++) {
        double before = oa_budget_spent(budget);
        assert_ok(chat_ask(c, ""));
        assert_json(chat_got(c, "usage"),
                    "{'prompt_tokens': null, 'completion_tokens': null, 'total_tokens': null}");
        assert_null(chat_got(c, "cost"));
        assert_true(oa_budget_spent(budget) > before);
    }
}

static void a_request_that_times_out_costs_its_estimate_and_a_refused_one_nothing(void **state) {
    OA_AUTO(chat) c = chat_open(&(oa_provider_options){.timeout_ms = 50});
    OA_AUTO(chat) refused = chat_new("openai", OA_OFF);
    OA_AUTO(oa_budget) budget = NULL;
    assert_ok(oa_budget_new(&(oa_budget_options){.limit = 100}, &budget, ERR));
    charge_to(c, budget);
    charge_to(refused, budget);
    chat_reply(refused, 500, "{}");
    assert_fails(chat_ask(refused, ""), OA_ERR_FAILED, "provider_unavailable", "500");
    assert_float_equal(oa_budget_spent(budget), 0, 0);
    chat_queue(c, (mock_reply){.ending = MOCK_SILENCE});
    assert_fails(chat_ask(c, ""), OA_ERR_FAILED, "provider_unavailable", "within 50 ms");
    assert_true(oa_budget_spent(budget) > 0);
}

static void a_refusal_is_not_mistaken_for_bad_json(void **state) {
    OA_AUTO(chat) c = chat_new("openai", OA_ON);
    chat_reply(c, 200, OPENAI_ANSWER("'content': null, 'refusal': 'I cannot'", "stop"));
    assert_fails(chat_ask(c, COUNT_SCHEMA), OA_ERR_FAILED, "structured_output_invalid",
                 "a refusal");
    assert_json(oa_value_get(oa_error_fields(*ERR), "output_content"), "'I cannot'");
}

static void a_list_of_objections_is_the_servers_message(void **state) {
    OA_AUTO(chat) c = chat_new("openai", OA_OFF);
    chat_reply(c, 422,
               "{'detail': [{'loc': ['seed'], 'msg': 'not allowed', 'input': '" CHAT_KEY "'}]}");
    assert_fails(chat_ask(c, ""), OA_ERR_FAILED, "provider_invalid_request", "422");
    assert_lacks(oa_error_summary(*ERR), "seed");
    assert_string_equal(oa_value_string(oa_error_message(*ERR)),
                        "[{\"loc\":[\"seed\"],\"msg\":\"not allowed\",\"input\":\"[redacted]\"}]");
}

static void an_error_under_http_200_is_classified_by_its_code_and_retried(void **state) {
    const char *error = "{'error': {'code': 429, 'message': 'slow down'}}";
    OA_AUTO(chat) c = chat_new("openai", OA_ON);
    chat_reply(c, 200, error);
    assert_fails(chat_ask(c, ""), OA_ERR_FAILED, "provider_rate_limit", "429");
    chat_stream(c, DELTA("'content': 'He'") "\n{'error': {'code': '401'}}", MOCK_FINISH);
    assert_fails(chat_ask(c, STREAM), OA_ERR_FAILED, "provider_authentication", NULL);
    chat_reply(c, 200, error);
    chat_stream(c, error, MOCK_FINISH);
    chat_reply(c, 200, OPENAI_HELLO);
    assert_ok(chat_ask(c, STREAM ", 'attempts': 3"));
    assert_json(chat_got(c, "text"), "'Hello'");

    OA_AUTO(chat) strict = chat_new("openai", OA_OFF);
    chat_reply(strict, 200, error);
    assert_fails(chat_ask(strict, ""), OA_ERR_FAILED, "provider_invalid_response", NULL);
}

static void a_stream_that_stops_early_is_a_transient_failure(void **state) {
    static const char *const streams[] = {
        DELTA("'content': 'Hel'"), DELTA("'content': 'Hel'") "\n[DONE]",
        DELTA("'content': 'Hel'") "\n{'choi",
        CALL("'id': 'a', 'function': {'name': 'weather', 'arguments': '{}'}") "{}"};
    OA_AUTO(chat) c = chat_new("openai", OA_ON);
    for (size_t i = 0; i < sizeof streams / sizeof *streams; i++) {
        for (int cut = 0; cut < 2; cut++) {
            chat_stream(c, streams[i], cut ? MOCK_CUT_OFF : MOCK_FINISH);
            assert_fails(chat_ask(c, STREAM ", " WEATHER_TOOL), OA_ERR_FAILED,
                         "provider_unavailable", NULL);
            assert_true(oa_error_is_transient(*ERR));
        }
    }
    chat_stream(c, DELTA("'content': 'Hello'") "\n" FINISH("stop"), MOCK_CUT_OFF);
    assert_ok(chat_ask(c, STREAM));
}

static void a_stream_that_falls_silent_is_a_transient_failure(void **state) {
    OA_AUTO(oa_http) http = NULL;
    assert_ok(oa_http_new(&(oa_http_options){.idle_timeout_ms = 50}, &http, ERR));
    OA_AUTO(chat) c = chat_open(&(oa_provider_options){.http = http});
    chat_stream(c, DELTA("'content': 'Hel'"), MOCK_STALL);
    assert_fails(chat_ask(c, STREAM), OA_ERR_FAILED, "provider_unavailable", NULL);
    assert_true(oa_error_is_transient(*ERR));
}

static void a_model_that_gives_up_is_retried_when_lenient(void **state) {
    OA_AUTO(chat) c = chat_new("openai", OA_ON);
    chat_reply(c, 200, OPENAI_ANSWER("'content': 'Hel'", "error"));
    chat_reply(c, 200, OPENAI_ANSWER("'content': 'Hello'", "eos"));
    assert_ok(chat_ask(c, "'attempts': 2"));
    assert_json(chat_got(c, "text"), "'Hello'");
    assert_json(chat_got(c, "finish_reason"), "'stop'");
}

static void a_stream_that_stays_open_after_done_is_complete(void **state) {
    OA_AUTO(chat) c = chat_open(&(oa_provider_options){.timeout_ms = OA_UNLIMITED});
    chat_stream(c, DELTA("'content': 'Hello'") "\n" FINISH("stop") "\n[DONE]", MOCK_STALL);
    assert_ok(chat_ask(c, STREAM));
    assert_json(chat_got(c, "text"), "'Hello'");
}

static void a_garbled_event_is_never_skipped(void **state) {
    OA_AUTO(chat) c = chat_new("openai", OA_ON);
    chat_stream(c, DELTA("'content': 'a'") "\n{'choi\n" FINISH("stop"), MOCK_FINISH);
    assert_fails(chat_ask(c, STREAM), OA_ERR_FAILED, "provider_invalid_response", "not JSON");
}

static void a_page_of_html_is_one_short_line_and_retried(void **state) {
    mock_reply page = {.status = 502,
                       .headers = "Content-Type: text/html",
                       .body = "\n<html>\n<h1>Bad Gateway</h1>\n</html>"};
    OA_AUTO(chat) c = chat_new("openai", OA_OFF);
    chat_queue(c, page);
    chat_queue(c, page);
    assert_fails(chat_ask(c, "'attempts': 2"), OA_ERR_FAILED, "provider_unavailable", NULL);
    assert_string_equal(oa_error_summary(*ERR), "the model server answered HTTP 502");
    assert_null(oa_error_message(*ERR));
    assert_int_equal(mock_server_count(c->server), 2);
}

static void retry_after_holds_back_a_retry_and_every_other_caller(void **state) {
    OA_AUTO(chat) c = chat_new("openai", OA_OFF);
    chat_queue(c, (mock_reply){.status = 429, .headers = "retry-after-ms: 150"});
    chat_reply(c, 200, OPENAI_HELLO);
    assert_ok(chat_ask(c, "'attempts': 2"));
    assert_true(chat_request(c)->arrived_ms - mock_server_request(c->server, 0)->arrived_ms >= 149);

    OA_AUTO(oa_llm) plain = c->llm;
    assert_ok(oa_llm_limit(plain, NULL, &c->llm, ERR));
    chat_queue(c, (mock_reply){.status = 503, .headers = "Retry-After: 1"});
    chat_reply(c, 200, OPENAI_HELLO);
    assert_fails(chat_ask(c, ""), OA_ERR_FAILED, "provider_unavailable", NULL);
    assert_ok(chat_ask(c, ""));
    assert_true(chat_request(c)->arrived_ms - mock_server_request(c->server, 2)->arrived_ms >= 999);
}

static void credentials_and_quota_stop_at_once_and_say_which(void **state) {
    static const struct {
        int status;
        oa_stop_reason reason;
        const char *body;
    } cases[] = {
        {429, OA_STOP_QUOTA, "{'error': {'code': 'insufficient_quota', 'message': 'pay'}}"},
        {402, OA_STOP_QUOTA, "{'error': {'message': 'Insufficient Balance'}}"},
        {400, OA_STOP_QUOTA, "{'error': {'message': 'Your credit balance is too low'}}"},
        {401, OA_STOP_CREDENTIALS, ""},
        {400, OA_STOP_CREDENTIALS, "[{'error': {'message': 'API key not valid.'}}]"},
        {400, OA_STOP_NONE, "{'error': {'message': 'no'}}"}};
    OA_AUTO(chat) c = chat_new("openai", OA_ON);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        chat_reply(c, cases[i].status, cases[i].body);
        assert_fails(chat_ask(c, "'attempts': 3"), OA_ERR_FAILED, NULL, NULL);
        assert_int_equal(oa_error_stop_reason(*ERR), cases[i].reason);
        assert_int_equal(mock_server_count(c->server), i + 1);
    }
    OA_AUTO(chat) strict = chat_new("openai", OA_OFF);
    chat_reply(strict, 429, cases[0].body);
    assert_fails(chat_ask(strict, ""), OA_ERR_FAILED, "provider_rate_limit", NULL);
    assert_true(oa_error_is_transient(*ERR));
}

static void wrapped_structured_output_is_unwrapped_and_its_text_kept(void **state) {
    static const char *const texts[] = {
        "```json\n{\"n\": 1}\n```", "Here:\r\n```\r\n{\"n\": 1}\r\n```\r\nEnjoy.",
        "<think>{\"n\": 2}?</think>\n{\"n\": 1}", "```json {\"n\": 1}```",
        "<think>```</think>```json\n{\"n\": 1, \"s\": \"```\"}\n```"};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        OA_AUTO(oa_value) answer = oa_value_pack("{s:[{s:{s:s}, s:s}]}", "choices", "message",
                                                 "content", texts[i], "finish_reason", "stop");
        OA_AUTO(oa_value) body = NULL;
        assert_ok(oa_value_to_json(answer, 0, &body, ERR));
        OA_AUTO(chat) c = chat_new("openai", OA_ON);
        mock_server_queue(c->server, &(mock_reply){.body = oa_value_string(body)});
        assert_ok(chat_ask(c, COUNT_SCHEMA));
        assert_json(chat_got(c, "parsed/n"), "1");
        const char *thought = strstr(texts[i], "</think>");
        const char *rest = thought ? thought + strlen("</think>") : texts[i];
        assert_string_equal(oa_value_string(chat_got(c, "text")), rest + strspn(rest, "\n"));

        OA_AUTO(chat) strict = chat_new("openai", OA_OFF);
        mock_server_queue(strict->server, &(mock_reply){.body = oa_value_string(body)});
        assert_fails(chat_ask(strict, COUNT_SCHEMA), OA_ERR_FAILED, "structured_output_invalid",
                     "not JSON");
    }
}

static void llama_cpp_has_its_own_errors_and_chunks(void **state) {
    OA_AUTO(chat) c = chat_new("openai", OA_OFF);
    chat_reply(c, 503,
               "{'error': {'code': 503, 'message': 'Loading model', 'type': 'unavailable_error'}}");
    assert_fails(chat_ask(c, ""), OA_ERR_FAILED, "provider_model_not_loaded", NULL);
    chat_reply(
        c, 400,
        "{'error': {'code': 400, 'message': 'too long', 'type': 'exceed_context_size_error'}}");
    assert_fails(chat_ask(c, STREAM), OA_ERR_FAILED, "provider_invalid_request", NULL);
    assert_string_equal(oa_error_type(*ERR), "exceed_context_size_error");
    chat_stream(
        c,
        DELTA("'role': 'assistant', 'content': null") "\n" DELTA("'content': 'Hello'") "\n" FINISH(
            "stop") "\n{'usage': {'total_tokens': 9}}\n[DONE]",
        MOCK_FINISH);
    assert_ok(chat_ask(c, STREAM));
    assert_json(chat_got(c, "text"), "'Hello'");
    assert_json(chat_got(c, "usage/total_tokens"), "9");
}

static void an_error_shows_neither_the_key_nor_prose_outside_its_message(void **state) {
    OA_AUTO(chat) c = chat_new("openai", OA_OFF);
    chat_reply(c, 401,
               "{'error': {'type': 'my secret prompt', 'message': 'Wrong key " CHAT_KEY ".'}}");
    assert_fails(chat_ask(c, ""), OA_ERR_FAILED, "provider_authentication", "check the API key");
    assert_string_equal(oa_value_string(oa_error_message(*ERR)), "Wrong key [redacted].");
    assert_null(oa_error_type(*ERR));
    assert_lacks(oa_error_summary(*ERR), "secret");
}

static void answers_past_the_limits_are_refused(void **state) {
    OA__BUFFER(calls);
    for (int i = 0; i <= OA__LLM_MAX_STREAM_PIECES; i++)
        oa__buffer_format(&calls, CALL("'index': %d"), i);
    OA_AUTO(chat) c = chat_new("openai", OA_ON);
    chat_stream(c, calls.bytes, MOCK_FINISH);
    assert_fails(chat_ask(c, STREAM), OA_ERR_FAILED, "provider_invalid_response", "more than 4096");

    char nest[2 * (OA__MESSAGE_MAX_DEPTH + 1) + 1] = "";
    memset(nest, '[', OA__MESSAGE_MAX_DEPTH + 1);
    memset(nest + OA__MESSAGE_MAX_DEPTH + 1, ']', OA__MESSAGE_MAX_DEPTH + 1);
    chat_reply(c, 200, nest);
    assert_fails(chat_ask(c, ""), OA_ERR_FAILED, "provider_invalid_response", "too deeply");
    OA__BUFFER(request);
    oa__buffer_format(&request, "'config': {'deep': %s}", nest);
    assert_fails(chat_ask(c, request.bytes), OA_ERR_FAILED, "provider_invalid_request", "256 deep");
}

int main(void) {
    return RUN_TESTS(TEST(an_untidy_stream_split_anywhere_gives_the_same_reply),
                     TEST(tool_call_deltas_are_assembled_from_what_is_there),
                     TEST(a_call_without_an_id_gets_one_only_when_lenient),
                     TEST(arguments_sent_as_an_object_are_replayed_as_a_string),
                     TEST(reasoning_goes_back_to_its_own_server_and_to_no_other),
                     TEST(null_usage_is_unknown_and_a_budget_falls_back_on_an_estimate),
                     TEST(a_request_that_times_out_costs_its_estimate_and_a_refused_one_nothing),
                     TEST(a_refusal_is_not_mistaken_for_bad_json),
                     TEST(a_list_of_objections_is_the_servers_message),
                     TEST(an_error_under_http_200_is_classified_by_its_code_and_retried),
                     TEST(a_stream_that_stops_early_is_a_transient_failure),
                     TEST(a_stream_that_falls_silent_is_a_transient_failure),
                     TEST(a_model_that_gives_up_is_retried_when_lenient),
                     TEST(a_stream_that_stays_open_after_done_is_complete),
                     TEST(a_garbled_event_is_never_skipped),
                     TEST(a_page_of_html_is_one_short_line_and_retried),
                     TEST(retry_after_holds_back_a_retry_and_every_other_caller),
                     TEST(credentials_and_quota_stop_at_once_and_say_which),
                     TEST(wrapped_structured_output_is_unwrapped_and_its_text_kept),
                     TEST(llama_cpp_has_its_own_errors_and_chunks),
                     TEST(an_error_shows_neither_the_key_nor_prose_outside_its_message),
                     TEST(answers_past_the_limits_are_refused));
}
