/* The wires, where the conformance fixtures do not reach. */
#include "support/llm_chat.h"

#include <stdlib.h>
#include <string.h>

#define BOUNDED "'config': {'max_tokens': 9}"
#define GEMINI_PARTS(parts) "{'candidates': [{'content': {'parts': [" parts "]}}]}\n"

// clang-format off
static const char anthropic_stream[] =
    "{'type': 'message_start', 'message': {'id': 'msg', 'content': [], 'stop_reason': null,"
    " 'usage': {'input_tokens': 5, 'output_tokens': 1}}}\n"
    BLOCK(0, "'type': 'thinking', 'thinking': '', 'signature': ''")
    MORE(0, "'type': 'thinking_delta', 'thinking': 'Hm'")
    MORE(0, "'type': 'signature_delta', 'signature': 'sig'")
    "{'type': 'ping'}\n"
    BLOCK(1, "'type': 'text', 'text': ''")
    MORE(1, "'type': 'text_delta', 'text': 'Look'")
    MORE(1, "'type': 'text_delta', 'text': 'ing'")
    BLOCK(2, "'type': 'tool_use', 'id': 'c1', 'name': 'weather', 'input': {}")
    MORE(2, "'type': 'input_json_delta', 'partial_json': '{`city`: '")
    MORE(2, "'type': 'input_json_delta', 'partial_json': '`Oslo`}'")
    "{'type': 'message_delta', 'delta': {'stop_reason': 'tool_use'},"
    " 'usage': {'input_tokens': null, 'output_tokens': 7}}\n{'type': 'message_stop'}";

static const char gemini_stream[] =
    GEMINI_PARTS("{'text': 'H', 'thought': true}")
    GEMINI_PARTS("{'text': 'm', 'thought': true}")
    GEMINI_PARTS("{'text': '', 'thought': true, 'thoughtSignature': 'one'}, {'text': 'Look'}")
    GEMINI_PARTS("{'text': 'ing'}") GEMINI_PARTS("{'text': '', 'thoughtSignature': 'two'}")
    GEMINI_PARTS("{'functionCall': {'id': 'c1', 'name': 'weather'}, 'thoughtSignature': 'three'}")
    "{'candidates': [{'finishReason': 'STOP'}], 'usageMetadata': {'promptTokenCount': 5,"
    " 'candidatesTokenCount': 7, 'totalTokenCount': 20}}";
// clang-format on

static const char responses_stream[] =
    "{'type': 'response.completed', 'response': {'status': 'completed', 'output': ["
    "{'type': 'reasoning', 'summary': [{'text': 'Hm'}], 'encrypted_content': 'e', 'created_by': "
    "'x'},"
    " {'type': 'message', 'content': [{'type': 'output_text', 'text': 'Looking'}]},"
    " {'type': 'function_call', 'call_id': 'c1', 'name': 'weather', 'arguments': '{}'}]}}";

static const char openai_stream[] = "{'choices': [{'delta': {'reasoning_content': "
                                    "'Hm'}}]}\n{'choices': [{'delta': {'content': 'Looking',"
                                    " 'tool_calls': [{'function': {'name': 'weather', 'arguments': "
                                    "'{}'}}]}, 'finish_reason': 'stop'}]}";

static void a_base_url_may_have_the_version_or_not(void **state) {
    static const char *const cases[][3] = {
        {"openai", "", "/v1/chat/completions"},
        {"openai", "/", "/v1/chat/completions"},
        {"openai", "/v1/", "/v1/chat/completions"},
        {"openai", "/v1beta/openai/", "/v1beta/openai/chat/completions"},
        {"openai", "/deployments/x?api-version=1", "/deployments/x/chat/completions?api-version=1"},
        {"anthropic", "/v1", "/v1/messages"},
        {"anthropic", "/gateway/", "/gateway/v1/messages"},
        {"gemini", "", "/v1beta/models/m:generateContent"},
        {"gemini", "/v1", "/v1/models/m:generateContent"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        OA_AUTO(chat) c =
            chat_open(&(oa_provider_options){.api = cases[i][0], .base_url = cases[i][1]});
        chat_reply(c, 404, "");
        assert_fails(chat_ask(c, BOUNDED), OA_ERR_FAILED, "provider_invalid_request",
                     "check the base URL");
        assert_string_equal(chat_request(c)->target, cases[i][2]);
    }
}

static void each_wire_sends_the_key_in_its_own_header(void **state) {
    static const char *const cases[][3] = {{"openai", "Authorization", "Bearer k1"},
                                           {"anthropic", "x-api-key", "k1"},
                                           {"anthropic", "anthropic-version", "2023-06-01"},
                                           {"gemini", "x-goog-api-key", "k1"},
                                           {"gemini", "X-Team", "blue"}};
    OA_AUTO(oa_value) headers = json("{'X-Team': 'blue'}");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        OA_AUTO(chat) c = chat_open(
            &(oa_provider_options){.api = cases[i][0], .api_key = " k1\r\n", .headers = headers});
        assert_fails(chat_ask(c, BOUNDED), OA_ERR_FAILED, NULL, NULL);
        assert_string_equal(mock_request_header(chat_request(c), cases[i][1]), cases[i][2]);
    }
    OA_AUTO(chat) keyless = chat_open(&(oa_provider_options){.api_key = ""});
    assert_fails(chat_ask(keyless, ""), OA_ERR_FAILED, NULL, NULL);
    assert_null(mock_request_header(chat_request(keyless), "Authorization"));
}

static void bad_settings_are_refused_when_the_model_opens(void **state) {
    const char *url = mock_refusing_url();
    oa_llm *llm = NULL;
    assert_fails(oa_llm_open(&(oa_provider_options){.base_url = url}, &llm, ERR), OA_ERR_INVALID,
                 NULL, "name of a model");
    assert_fails(oa_llm_open(&(oa_provider_options){"tei", "m", url}, &llm, ERR), OA_ERR_INVALID,
                 NULL, "not \"tei\"");
    assert_fails(oa_llm_open(&(oa_provider_options){NULL, "m", ""}, &llm, ERR), OA_ERR_INVALID,
                 NULL, "base_url");
    assert_fails(oa_llm_open(&(oa_provider_options){NULL, "m", url, "one\ntwo"}, &llm, ERR),
                 OA_ERR_INVALID, NULL, "api_key");
    assert_lacks(oa_error_summary(*ERR), "two");
}

static void anthropic_streams_thinking_text_and_tools(void **state) {
    OA_AUTO(chat) c = chat_new("anthropic", OA_OFF);
    chat_stream(c, anthropic_stream, MOCK_FINISH);
    assert_ok(chat_ask(c, "'stream': true, " BOUNDED ", " WEATHER_TOOL));
    assert_json(chat_sent(c, "stream"), "true");
    assert_json(
        chat_got(c, "message"),
        "{'role': 'assistant', 'content': [{'type': 'thinking', 'text': 'Hm', 'signature': 'sig'},"
        " {'type': 'text', 'text': 'Looking'}],"
        " 'tool_calls': [{'id': 'c1', 'name': 'weather', 'arguments': {'city': 'Oslo'}}],"
        " 'replay': {'api': 'anthropic'}}");
    assert_json(chat_got(c, "usage"),
                "{'prompt_tokens': 5, 'completion_tokens': 7, 'total_tokens': 12}");

    chat_stream(
        c, BLOCK(0, "'type': 'text'") "{'type': 'error', 'error': {'type': 'overloaded_error'}}",
        MOCK_FINISH);
    assert_fails(chat_ask(c, "'stream': true, " BOUNDED), OA_ERR_FAILED, "provider_unavailable",
                 "overloaded_error");
    chat_stream(c, BLOCK(0, "'type': 'text', 'text': 'Hel'") "{}", MOCK_FINISH);
    assert_fails(chat_ask(c, "'stream': true, " BOUNDED), OA_ERR_FAILED, "provider_unavailable",
                 "ended before");
}

static void gemini_streams_and_gets_every_signature_back(void **state) {
    OA_AUTO(chat) c = chat_open(&(oa_provider_options){.api = "gemini", .model = "models/g 1"});
    chat_stream(c, gemini_stream, MOCK_FINISH);
    assert_ok(chat_ask(c, "'stream': true, " WEATHER_TOOL));
    assert_string_equal(chat_request(c)->target,
                        "/v1beta/models/g%201:streamGenerateContent?alt=sse");
    assert_json(chat_got(c, "finish_reason"), "'tool_calls'");
    assert_json(chat_got(c, "text"), "'Looking'");
    chat_reply(c, 200, GEMINI_HELLO);
    assert_ok(chat_continue(c, WEATHER_TOOL, TOOL_RESULT));
    assert_json(chat_sent(c, "contents/1/parts"),
                "[{'text': 'Hm', 'thought': true}, {'text': '', 'thought': true, "
                "'thoughtSignature': 'one'},"
                " {'text': 'Looking'}, {'text': '', 'thoughtSignature': 'two'},"
                " {'functionCall': {'args': {}, 'id': 'c1', 'name': 'weather'}, "
                "'thoughtSignature': 'three'}]");
}

static void signed_thinking_never_reaches_another_vendor(void **state) {
    OA_AUTO(chat) anthropic = chat_new("anthropic", OA_ON);
    OA_AUTO(chat) gemini = chat_new("gemini", OA_ON);
    chat_stream(anthropic, anthropic_stream, MOCK_FINISH);
    chat_stream(gemini, gemini_stream, MOCK_FINISH);
    assert_ok(chat_ask(anthropic, "'stream': true, " BOUNDED ", " WEATHER_TOOL));
    assert_ok(chat_ask(gemini, "'stream': true, " WEATHER_TOOL));
    oa_value *swapped = anthropic->response;
    anthropic->response = gemini->response;
    gemini->response = swapped;
    chat_reply(anthropic, 200, ANTHROPIC_HELLO);
    chat_reply(gemini, 200, GEMINI_HELLO);
    assert_ok(chat_continue(anthropic, BOUNDED, TOOL_RESULT));
    assert_ok(chat_continue(gemini, "", TOOL_RESULT));
    assert_json(chat_sent(anthropic, "messages/1/content"),
                "[{'text': 'Looking', 'type': 'text'}, {'id': 'c1', 'input': {}, 'name': "
                "'weather', 'type': 'tool_use'}]");
    assert_json(chat_sent(gemini, "contents/1/parts"),
                "[{'text': 'Looking'}, {'functionCall': {'args': {'city': 'Oslo'}, 'id': 'c1', "
                "'name': 'weather'}}]");
}

static void gemini_blocks_prompts_and_names_its_wait_in_the_body(void **state) {
    OA_AUTO(chat) c = chat_new("gemini", OA_OFF);
    chat_stream(c, "{'promptFeedback': {'blockReason': 'SAFETY'}}", MOCK_FINISH);
    assert_ok(chat_ask(c, "'stream': true"));
    assert_json(chat_got(c, "finish_reason"), "'content_filter'");
    chat_reply(c, 429, "{'error': {'code': 429, 'details': [{}, {'retryDelay': '37s'}]}}");
    assert_fails(chat_ask(c, ""), OA_ERR_FAILED, "provider_rate_limit", NULL);
    assert_json(oa_error_fields(*ERR), "{'status': 429, 'retry_after_seconds': 37.0}");
}

static void extras_go_where_each_vendor_wants_them(void **state) {
    OA_AUTO(chat) gemini = chat_new("gemini", OA_OFF);
    chat_reply(gemini, 200, GEMINI_HELLO);
    assert_ok(chat_ask(gemini, "'config': {'topK': 3, 'extras': {'safetySettings': []}}"));
    assert_json(chat_sent(gemini, "generationConfig"), "{'topK': 3}");
    assert_json(chat_sent(gemini, "safetySettings"), "[]");

    OA_AUTO(chat) anthropic = chat_new("anthropic", OA_OFF);
    chat_reply(anthropic, 200,
               "{'content': [{'type': 'text', 'text': '{`n`: 1}'}], 'stop_reason': 'end_turn'}");
    assert_ok(
        chat_ask(anthropic,
                 "'config': {'max_tokens': 9, 'output_config': {'effort': 'low'}}, " COUNT_SCHEMA));
    assert_json(chat_sent(anthropic, "output_config/effort"), "'low'");
    assert_json(chat_sent(anthropic, "output_config/format/type"), "'json_schema'");
}

static void a_refused_schema_moves_to_the_prompt_and_stays_there(void **state) {
    const char *refusal = "{'error': {'message': 'This response_format type is unavailable now'}}";
    OA_AUTO(chat) c = chat_new("openai", OA_OFF);
    chat_reply(c, 400, refusal);
    for (size_t i = 0; i < 2; i++) {
        chat_reply(c, 200, OPENAI_ANSWER("'content': '{`n`: 1}'", "stop"));
        assert_ok(chat_ask(c, COUNT_SCHEMA));
        assert_int_equal(mock_server_count(c->server), i + 2);
        assert_null(chat_sent(c, "response_format"));
        assert_contains(oa_value_string(chat_sent(c, "messages/0/content")),
                        "\"required\":[\"n\"]");
    }
    OA_AUTO(chat) native = chat_open(&(oa_provider_options){.native_structured_output = OA_ON});
    chat_reply(native, 400, refusal);
    assert_fails(chat_ask(native, COUNT_SCHEMA), OA_ERR_FAILED, "provider_invalid_request", NULL);
    assert_json(chat_sent(native, "response_format/json_schema/strict"), "false");
}

static void the_fallback_waits_for_the_rate_like_any_request(void **state) {
    OA_AUTO(chat) c = chat_new("openai", OA_OFF);
    OA_AUTO(oa_llm) plain = c->llm;
    assert_ok(oa_llm_limit(plain, &(oa_limit_options){.requests_per_minute = 2}, &c->llm, ERR));
    chat_reply(c, 400, "{'error': {'message': 'response_format is unavailable'}}");
    chat_reply(c, 200, OPENAI_ANSWER("'content': '{`n`: 1}'", "stop"));
    assert_ok(chat_ask(c, COUNT_SCHEMA));

    OA_AUTO(oa_cancel) soon = oa_cancel_new(NULL, 200);
    OA_AUTO(oa_value) messages = json("[{'role': 'user', 'content': 'Hi'}]");
    OA_AUTO(oa_value) response = NULL;
    oa_llm_request third = {.messages = messages, .cancel = soon};
    assert_fails(oa_llm_complete(c->llm, &third, &response, ERR), OA_ERR_TIMEOUT, NULL, NULL);
    assert_int_equal(mock_server_count(c->server), 2);
}

static void ready_looks_the_model_up(void **state) {
    OA_AUTO(chat) c = chat_new("anthropic", OA_OFF);
    chat_reply(c, 200, "{'id': 'm'}");
    assert_ok(oa_llm_ready(c->llm, NULL, ERR));
    assert_string_equal(chat_request(c)->method, "GET");
    assert_string_equal(chat_request(c)->target, "/v1/models/m");
    chat_reply(c, 404, "{'error': {'type': 'not_found_error', 'message': 'model: m'}}");
    assert_fails(oa_llm_ready(c->llm, NULL, ERR), OA_ERR_FAILED, "provider_invalid_model", NULL);
}

static void ready_reads_openais_list_of_models(void **state) {
    OA_AUTO(chat) c = chat_new("openai", OA_OFF);
    chat_reply(c, 200, "{'data': [{'id': 'other'}, {'id': 'm'}]}");
    assert_ok(oa_llm_ready(c->llm, NULL, ERR));
    chat_reply(c, 200, "{'data': [{'id': 'm', 'status': {'value': 'loading'}}]}");
    assert_int_not_equal(oa_llm_ready(c->llm, NULL, ERR), OA_OK);
    assert_string_equal(oa_error_category(*ERR), "provider_model_not_loaded");
    chat_reply(c, 200, "{'data': [{'id': 'other'}]}");
    assert_fails(oa_llm_ready(c->llm, NULL, ERR), OA_ERR_FAILED, "provider_invalid_model", "the 1");
}

static void serve_stream(mock_call *call, const mock_request *request, void *body) {
    mock_call_reply(call, &(mock_reply){.headers = MOCK_EVENT_STREAM, .body = body});
}

static oa_status two_turns(void *options, oa_error **err) {
    OA_AUTO(oa_value) tools = json("[{'name': 'weather', 'parameters': {'type': 'object'}}]");
    OA_AUTO(oa_value) config =
        json(strcmp(((oa_provider_options *)options)->api, "openai-responses")
                 ? "{'max_tokens': 9, 'stop_sequences': ['a'], 'stop': 'b'}"
                 : "{'reasoning_effort': 'low'}");
    OA_AUTO(oa_value) messages =
        json("[{'role': 'system', 'content': 'Hi'}, {'role': 'user', 'content': [{'type': 'image', "
             "'media_type':"
             " 'image/png', 'source': {'type': 'inline', 'base64_data': 'AA=='}}]}]");
    OA_AUTO(oa_llm) plain = NULL;
    OA_AUTO(oa_llm) llm = NULL;
    OA_TRY(oa_llm_open(options, &plain, err));
    OA_TRY(oa_llm_limit(plain, &(oa_limit_options){.requests_per_minute = 9}, &llm, err));
    for (int turn = 0; turn < 2; turn++) {
        OA_AUTO(oa_value) response = NULL;
        OA_TRY(oa_llm_complete(llm,
                               &(oa_llm_request){messages, tools, .config = config, .stream = OA_ON,
                                                 .prompt_cache = OA_ON},
                               &response, err));
        assert_json(oa_value_get(response, "text"), "'Looking'");
        assert_json(value_at(response, "message/content/0/text"), "'Hm'");
        assert_json(value_at(response, "message/tool_calls/0/name"), "'weather'");
        OA_TRY(oa_value_append(&messages, oa_value_get(response, "message"), err));
        OA_TRY(oa_value_append_take(
            &messages,
            OA_TEMP(oa_value_pack("{s:s, s:s, s:v}", "role", "tool", "content", "sun",
                                  "tool_call_id", value_at(response, "message/tool_calls/0/id"))),
            err));
    }
    return OA_OK;
}

static void every_wire_survives_any_failed_allocation(void **state) {
    const char *const cases[][2] = {{"openai", openai_stream},
                                    {"anthropic", anthropic_stream},
                                    {"gemini", gemini_stream},
                                    {"openai-responses", responses_stream}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char *body = chat_events(cases[i][1]);
        OA_AUTO(mock_server) server =
            mock_server_new(&(mock_server_options){serve_stream, body, .forget_requests = true});
        sweep_allocations(two_turns,
                          &(oa_provider_options){cases[i][0], "m", mock_server_url(server),
                                                 CHAT_KEY, .lenient = OA_ON});
        free(body);
    }
}

static void each_wire_spells_the_tool_choice_its_own_way(void **state) {
    static const char *const requests[] = {
        BOUNDED ", " WEATHER_TOOL ", 'tool_choice': 'required'",
        BOUNDED ", " WEATHER_TOOL ", 'tool_choice': {'type': 'tool', 'name': 'weather'}"};
    static const char *const cases[][4] = {
        {"openai", "tool_choice", "'required'",
         "{'type': 'function', 'function': {'name': 'weather'}}"},
        {"anthropic", "tool_choice", "{'type': 'any'}", "{'type': 'tool', 'name': 'weather'}"},
        {"gemini", "toolConfig/functionCallingConfig", "{'mode': 'ANY'}",
         "{'mode': 'ANY', 'allowedFunctionNames': ['weather']}"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        OA_AUTO(chat) c = chat_new(cases[i][0], OA_OFF);
        for (size_t j = 0; j < 2; j++) {
            chat_reply(c, 401, "");
            assert_int_not_equal(chat_ask(c, requests[j]), OA_OK);
            assert_json_unordered(chat_sent(c, cases[i][1]), cases[i][2 + j]);
        }
    }
}

static void anthropic_falls_back_on_a_forced_tool(void **state) {
    OA_AUTO(chat) c =
        chat_open(&(oa_provider_options){.api = "anthropic", .native_structured_output = OA_OFF});
    chat_reply(c, 200,
               "{'content': [{'type': 'tool_use', 'id': 'c1', 'name': 'structured_output',"
               " 'input': {'n': 3}}], 'stop_reason': 'tool_use'}");
    assert_ok(chat_ask(c, BOUNDED ", " COUNT_SCHEMA));
    assert_json(chat_sent(c, "tool_choice/name"), "'structured_output'");
    assert_json(chat_sent(c, "tools/0/input_schema/required"), "['n']");
    assert_json(chat_got(c, "parsed"), "{'n': 3}");
    assert_json(chat_got(c, "finish_reason"), "'stop'");
    assert_int_equal(oa_value_count(chat_got(c, "message/tool_calls")), 0);
}

int main(void) {
    return RUN_TESTS(TEST(a_base_url_may_have_the_version_or_not),
                     TEST(each_wire_sends_the_key_in_its_own_header),
                     TEST(bad_settings_are_refused_when_the_model_opens),
                     TEST(anthropic_streams_thinking_text_and_tools),
                     TEST(gemini_streams_and_gets_every_signature_back),
                     TEST(signed_thinking_never_reaches_another_vendor),
                     TEST(gemini_blocks_prompts_and_names_its_wait_in_the_body),
                     TEST(extras_go_where_each_vendor_wants_them),
                     TEST(a_refused_schema_moves_to_the_prompt_and_stays_there),
                     TEST(the_fallback_waits_for_the_rate_like_any_request),
                     TEST(ready_looks_the_model_up), TEST(ready_reads_openais_list_of_models),
                     TEST(every_wire_survives_any_failed_allocation),
                     TEST(each_wire_spells_the_tool_choice_its_own_way),
                     TEST(anthropic_falls_back_on_a_forced_tool));
}
