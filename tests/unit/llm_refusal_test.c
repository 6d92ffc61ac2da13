/* What a wire learns from a refusal, and the schemas that each vendor is sent. */
#include "support/llm_chat.h"

#include <openarmature/log.h>

#include <string.h>

#define REFUSAL(text) "{'error': {'message': '" text "'}}"
#define OPENAI_COUNT OPENAI_ANSWER("'content': '{`n`: 1}'", "stop")
#define ANTHROPIC_COUNT ANTHROPIC_ANSWER("{'type': 'text', 'text': '{`n`: 1}'}", "end_turn")
#define THOUGHT(text) "{'type': 'thinking', 'thinking': '" text "', 'signature': 's'}"
#define USE(id) "{'type': 'tool_use', 'id': '" id "', 'name': 'weather', 'input': {}}"

static void count_warning(oa_log_level level, const char *text, void *count) {
    *(int *)count += strstr(text, "refuses temperature") != NULL;
}

static void a_reasoning_model_teaches_its_settings_once(void **state) {
    const char *request = "'config': {'max_tokens': 9, 'temperature': 0}";
    int warnings = 0;
    oa_set_log_handler(count_warning, &warnings);
    OA_AUTO(chat) c = chat_new("openai", OA_ON);
    chat_reply(c, 400, "{'error': {'code': 'unsupported_parameter', 'message': 'max_tokens: no'}}");
    chat_reply(c, 400, REFUSAL("Unsupported value: temperature does not support 0"));
    for (size_t i = 0; i < 2; i++) {
        chat_reply(c, 200, OPENAI_HELLO);
        assert_ok(chat_watch(c, request));
        assert_int_equal(mock_server_count(c->server), 3 + i);
        assert_json(chat_sent(c, ""), "{'max_completion_tokens': 9, 'messages': [{'content': 'Hi', "
                                      "'role': 'user'}], 'model': 'm'}");
        assert_json(value_at(c->ending, "request_params"), "{'max_tokens': 9}");
    }
    oa_set_log_handler(NULL, NULL);
    assert_int_equal(warnings, 1);
}

static void a_setting_is_dropped_only_when_lenient_and_refused_as_such(void **state) {
    const char *request = "'config': {'max_tokens': 9, 'temperature': 3}";
    OA_AUTO(chat) strict = chat_new("anthropic", OA_OFF);
    chat_reply(strict, 400, REFUSAL("temperature is deprecated for this model"));
    assert_fails(chat_ask(strict, request), OA_ERR_FAILED, "provider_invalid_request", NULL);
    OA_AUTO(chat) c = chat_new("anthropic", OA_ON);
    chat_reply(c, 400, REFUSAL("temperature: range is 0 to 1"));
    assert_fails(chat_ask(c, request), OA_ERR_FAILED, "provider_invalid_request", NULL);
    chat_reply(c, 400, REFUSAL("temperature is deprecated for this model"));
    assert_fails(chat_ask(c, ""), OA_ERR_FAILED, "provider_invalid_request", NULL);
    assert_json(chat_sent(c, "max_tokens"), "16384");
    assert_int_equal(mock_server_count(c->server), 2);
    chat_reply(c, 400, REFUSAL("temperature is deprecated for this model"));
    chat_reply(c, 200, ANTHROPIC_HELLO);
    assert_ok(chat_ask(c, request));
    assert_null(chat_sent(c, "temperature"));
}

static void a_setting_that_is_refused_beside_another_is_dropped_only_there(void **state) {
    static const struct {
        const char *key, *alone, *both, *refusal;
    } cases[] = {{"top_p", "'config': {'top_p': 0.5}", "'config': {'top_p': 0.5, 'temperature': 0}",
                  REFUSAL("temperature and top_p cannot both be specified for this model.")},
                 {"temperature", "'config': {'temperature': 0, 'thinking': {'type': 'disabled'}}",
                  "'config': {'temperature': 0, 'thinking': {'type': 'adaptive'}}",
                  REFUSAL("temperature may only be set to 1 when thinking is enabled.")},
                 {"top_k", "'config': {'top_k': 4}", "'config': {'top_k': 4, 'thinking': {}}",
                  REFUSAL("top_k must be unset when thinking is enabled.")}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        OA_AUTO(chat) c = chat_new("anthropic", OA_ON);
        chat_reply(c, 400, cases[i].refusal);
        chat_reply(c, 200, ANTHROPIC_HELLO);
        assert_ok(chat_ask(c, cases[i].both));
        assert_null(chat_sent(c, cases[i].key));
        chat_reply(c, 200, ANTHROPIC_HELLO);
        assert_ok(chat_ask(c, cases[i].alone));
        assert_non_null(chat_sent(c, cases[i].key));
    }
}

static void refused_stream_options_are_left_out_from_then_on(void **state) {
    OA_AUTO(chat) c = chat_new("openai", OA_OFF);
    chat_reply(c, 422, "{'detail': [{'loc': ['body', 'stream_options'], 'msg': 'Extra inputs'}]}");
    for (size_t i = 0; i < 2; i++) {
        chat_stream(c, DELTA("'content': 'Hi'") "\n" FINISH("stop"), MOCK_FINISH);
        assert_ok(chat_ask(c, STREAM));
        assert_null(chat_sent(c, "stream_options"));
        assert_int_equal(mock_server_count(c->server), 2 + i);
    }
    chat_reply(c, 422, REFUSAL("stream_options, still"));
    assert_fails(chat_ask(c, STREAM), OA_ERR_FAILED, "provider_invalid_request", NULL);
    assert_int_equal(mock_server_count(c->server), 4);
}

static void a_remedy_that_did_not_help_is_forgotten(void **state) {
    const char *quoting = REFUSAL("Bad tool in the input {stream_options: ...}");
    OA_AUTO(chat) c = chat_new("openai", OA_ON);
    chat_reply(c, 422, quoting);
    chat_reply(c, 422, "{'status': 'UNPROCESSABLE_ENTITY'}");
    assert_fails(chat_ask(c, STREAM), OA_ERR_FAILED, "provider_invalid_request", NULL);
    chat_reply(c, 200, OPENAI_HELLO);
    assert_ok(chat_ask(c, STREAM));
    assert_json(chat_sent(c, "stream_options"), "{'include_usage': true}");
}

static void a_model_that_needs_the_other_wire_says_so(void **state) {
    OA_AUTO(chat) c = chat_new("openai", OA_ON);
    chat_reply(
        c, 400,
        REFUSAL(
            "Function tools with reasoning_effort are not supported. Please use /v1/responses"));
    assert_fails(chat_ask(c, WEATHER_TOOL), OA_ERR_FAILED, "provider_invalid_request",
                 "openai-responses");
}

static void a_refused_forced_tool_gives_way_to_the_prompt(void **state) {
    OA_AUTO(chat) c = chat_new("anthropic", OA_ON);
    chat_reply(c, 400, REFUSAL("output_config.format: not here"));
    chat_reply(c, 400, REFUSAL("tool_choice: type tool and any are not supported for this model"));
    for (size_t i = 0; i < 2; i++) {
        chat_reply(c, 200, ANTHROPIC_COUNT);
        assert_ok(chat_watch(c, COUNT_SCHEMA));
        assert_int_equal(mock_server_count(c->server), 3 + i);
        assert_null(chat_sent(c, "tools"));
        assert_json(value_at(c->ending, "structured_output_path"), "'prompt_augmentation'");
        assert_contains(oa_value_string(value_at(c->ending, "input_messages/0/content")),
                        "JSON Schema");
    }
}

static void claude_gets_its_blocks_in_order_and_then_once_without_stale_thinking(void **state) {
    OA_AUTO(chat) c = chat_new("anthropic", OA_ON);
    const char *answer =
        ANTHROPIC_ANSWER(THOUGHT("a") ", " USE("c1") ", " THOUGHT("b") ", " USE("c2"), "tool_use");
    chat_reply(c, 200, answer);
    assert_ok(chat_ask(c, WEATHER_TOOL));
    chat_reply(c, 400, REFUSAL("The block is bound to a different conversation"));
    chat_reply(c, 200, answer);
    assert_ok(chat_continue(c, WEATHER_TOOL, TOOL_RESULT));
    assert_json_unordered(chat_sent(c, "messages/1/content"), "[" USE("c1") ", " USE("c2") "]");
    chat_reply(c, 200, ANTHROPIC_HELLO);
    assert_ok(chat_continue(c, WEATHER_TOOL, TOOL_RESULT));
    assert_json_unordered(chat_sent(c, "messages/1/content"),
                          "[" THOUGHT("a") ", " USE("c1") ", " THOUGHT("b") ", " USE("c2") "]");
    assert_null(chat_sent(c, "messages/2/content/0/is_error"));
    assert_json(chat_sent(c, "messages/2/content/1/is_error"), "true");
}

static void gemini_takes_another_models_calls_with_a_waiver(void **state) {
    OA_AUTO(chat) c = chat_new("gemini", OA_ON);
    chat_reply(c, 200, GEMINI_ANSWER("{'functionCall': {'id': 'c1', 'name': 'weather'}}", "STOP"));
    assert_ok(chat_ask(c, WEATHER_TOOL));
    chat_reply(c, 400, REFUSAL("Function call is missing a thought_signature"));
    chat_reply(c, 200, GEMINI_HELLO);
    assert_ok(chat_continue(c, "'config': {'serviceTier': 'flex', 'labels': {}, 'store': false}",
                            TOOL_RESULT));
    assert_json(chat_sent(c, "contents/1/parts/0/thoughtSignature"),
                "'skip_thought_signature_validator'");
    assert_json(chat_sent(c, "serviceTier"), "'flex'");
    assert_null(chat_sent(c, "generationConfig"));
}

static void claude_is_sent_a_reduced_schema_and_held_to_the_original(void **state) {
    OA_AUTO(chat) c = chat_new("anthropic", OA_ON);
    chat_reply(c, 200, ANTHROPIC_COUNT);
    assert_fails(
        chat_ask(
            c,
            "'response_schema': {'type': 'object', 'properties': {"
            "'n': {'type': 'integer', 'description': 'How many', 'minimum': 2},"
            " 'minimum': {'oneOf': [{'enum': ['a']}, {'type': 'string', 'format': 'date'}]},"
            " 'l': {'type': 'array', 'minItems': 2, 'items': {'type': 'string', 'format': 'x'}}}}"),
        OA_ERR_FAILED, "structured_output_invalid", NULL);
    assert_json(chat_sent(c, "output_config/format/schema"),
                "{'additionalProperties': false, 'properties': {"
                "'n': {'description': 'How many\\n\\n{\\'minimum\\':2}', 'type': 'integer'},"
                " 'minimum': {'anyOf': [{'enum': ['a'], 'type': 'string'}, {'format': 'date', "
                "'type': 'string'}]},"
                " 'l': {'description': '{\\'minItems\\':2}', 'items': {'description': "
                "'{\\'format\\':\\'x\\'}', 'type': 'string'}, 'type': 'array'}},"
                " 'type': 'object'}");
}

static void a_schema_that_claude_cannot_close_goes_in_the_system_message(void **state) {
    static const char *const requests[] = {
        "'response_schema': {'type': 'object', 'additionalProperties': {'type': 'integer'}}",
        "'response_schema': {'type': 'object', 'properties': {'m': {'type': 'object'}}}",
        "'response_schema': {'type': 'object', 'properties': {'n': {}}}",
        "'response_schema': {'type': 'object', 'required': ['n']}"};
    OA_AUTO(chat) c = chat_new("anthropic", OA_ON);
    for (size_t i = 0; i < sizeof requests / sizeof *requests; i++) {
        chat_reply(c, 200, ANTHROPIC_COUNT);
        assert_ok(chat_ask(c, requests[i]));
        assert_null(chat_sent(c, "output_config"));
        assert_contains(oa_value_string(chat_sent(c, "system")), "JSON Schema");
    }
}

static void openai_keeps_the_order_of_properties_and_stays_strict_for_an_enum(void **state) {
    OA_AUTO(chat) c = chat_new("openai", OA_ON);
    chat_reply(c, 200, OPENAI_ANSWER("'content': '{`why`: `x`, `answer`: `a`}'", "stop"));
    assert_ok(chat_watch(c, "'response_schema': {'type': 'object', 'additionalProperties': false,"
                            " 'properties': {'why': {'type': 'string'}, 'answer': {'enum': ['a', "
                            "null]}}, 'required': ['why', 'answer']}"));
    assert_json(
        chat_sent(c, "response_format/json_schema/schema/properties"),
        "{'why': {'type': 'string'}, 'answer': {'enum': ['a', null], 'type': ['string', 'null']}}");
    assert_json(value_at(c->ending, "structured_output_path"), "'native'");
    chat_reply(c, 200, OPENAI_COUNT);
    assert_ok(chat_watch(c, COUNT_SCHEMA));
    assert_json(value_at(c->ending, "structured_output_path"), "'native_unenforced'");
    chat_reply(c, 200, OPENAI_HELLO);
    assert_ok(chat_watch(c, ""));
    assert_json(value_at(c->ending, "structured_output_path"), "null");
}

static void a_reference_at_the_root_is_written_out(void **state) {
    const char *request =
        "'response_schema': {'$ref': '#/$defs/Node', '$defs': {'Node': {'type': 'object',"
        " 'properties': {'next': {'$ref': '#/$defs/Node'}}}}}";
    OA_AUTO(chat) c = chat_new("openai", OA_OFF);
    chat_reply(c, 200, OPENAI_ANSWER("'content': '{`next`: {}}'", "stop"));
    assert_ok(chat_ask(c, request));
    assert_json(chat_sent(c, "response_format/json_schema/schema/type"), "'object'");
    assert_null(chat_sent(c, "response_format/json_schema/schema/$ref"));
    chat_reply(c, 200, OPENAI_ANSWER("'content': '{`next`: {`next`: 1}}'", "stop"));
    assert_fails(chat_ask(c, request), OA_ERR_FAILED, "structured_output_invalid", NULL);
}

static void an_ignored_schema_is_logged_for_each_attempt_and_only_then(void **state) {
    OA_AUTO(chat) c = chat_new("gemini", OA_OFF);
    chat_reply(c, 200, GEMINI_HELLO);
    chat_reply(c, 200, GEMINI_ANSWER("{'text': '{}'}", "STOP"));
    chat_reply(c, 200, GEMINI_ANSWER("{'text': '{`n'}", "MAX_TOKENS"));
    chat_reply(c, 200, GEMINI_ANSWER("{'text': '[1]'}", "STOP"));
    chat_reply(c, 200, GEMINI_ANSWER("{'text': '{`n`: 1}'}", "STOP"));
    assert_ok(chat_watch(c, COUNT_SCHEMA ", 'attempts': 5, 'reask': true"));
    assert_int_equal(oa_value_count(c->logs), 2);
    assert_json(value_at(c->logs, "0/event_name"),
                "'openarmature.structured_output.schema_not_honored'");
    assert_json(value_at(c->logs, "1/attributes/openarmature.llm.attempt_index"), "3");
    chat_reply(c, 200, GEMINI_HELLO);
    assert_fails(chat_watch(c, COUNT_SCHEMA ", 'config': {'stopSequences': ['x']}"), OA_ERR_FAILED,
                 "structured_output_invalid", NULL);
    assert_null(c->logs);
    assert_json(value_at(c->ending, "structured_output_path"), "'native'");
}

static void claude_caches_the_system_message_and_a_conversation_when_asked(void **state) {
    const char *marked = "[{'cache_control': {'type': 'ephemeral'}, 'text': 'Hi', 'type': 'text'}]";
    OA_AUTO(chat) c = chat_new("anthropic", OA_ON);
    chat_reply(c, 200,
               "{'content': [], 'stop_reason': 'end_turn', 'usage': {'input_tokens': 10, "
               "'output_tokens': 5,"
               " 'cache_creation_input_tokens': 1000, 'cache_read_input_tokens': 20000, "
               "'output_tokens_details': {'thinking_tokens': 3}}}");
    assert_ok(chat_ask(c, "'prompt_cache': true, 'messages': [{'role': 'system', 'content': 'Hi'}, "
                          "{'role': 'user', 'content': 'Once'}]"));
    assert_json(chat_sent(c, "system"), marked);
    assert_json(chat_sent(c, "messages/0/content"), "'Once'");
    assert_json(chat_got(c, "usage"),
                "{'prompt_tokens': 21010, 'completion_tokens': 5, 'total_tokens': 21015,"
                " 'cached_tokens': 20000, 'cache_creation_tokens': 1000, 'reasoning_tokens': 3}");
    chat_reply(c, 200, ANTHROPIC_HELLO);
    assert_ok(chat_ask(c, "'prompt_cache': true, " WEATHER_TOOL));
    assert_json(chat_sent(c, "messages/0/content"), marked);
    chat_reply(c, 400, REFUSAL("cache_control: Extra inputs are not permitted"));
    chat_reply(c, 200, ANTHROPIC_HELLO);
    assert_ok(chat_ask(c, "'prompt_cache': true, " WEATHER_TOOL));
    assert_json(chat_sent(c, "messages/0/content"), "'Hi'");
}

int main(void) {
    return RUN_TESTS(TEST(a_reasoning_model_teaches_its_settings_once),
                     TEST(a_setting_is_dropped_only_when_lenient_and_refused_as_such),
                     TEST(a_setting_that_is_refused_beside_another_is_dropped_only_there),
                     TEST(refused_stream_options_are_left_out_from_then_on),
                     TEST(a_remedy_that_did_not_help_is_forgotten),
                     TEST(a_model_that_needs_the_other_wire_says_so),
                     TEST(a_refused_forced_tool_gives_way_to_the_prompt),
                     TEST(claude_gets_its_blocks_in_order_and_then_once_without_stale_thinking),
                     TEST(gemini_takes_another_models_calls_with_a_waiver),
                     TEST(claude_is_sent_a_reduced_schema_and_held_to_the_original),
                     TEST(a_schema_that_claude_cannot_close_goes_in_the_system_message),
                     TEST(openai_keeps_the_order_of_properties_and_stays_strict_for_an_enum),
                     TEST(a_reference_at_the_root_is_written_out),
                     TEST(an_ignored_schema_is_logged_for_each_attempt_and_only_then),
                     TEST(claude_caches_the_system_message_and_a_conversation_when_asked));
}
