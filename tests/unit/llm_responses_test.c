/* The wire for OpenAI's Responses API. */
#include "support/llm_chat.h"

#include <string.h>

#define API "openai-responses"
#define RESPONSE(status, items) \
    "{'id': 'r', 'error': null, 'status': '" status "', 'output': [" items "]}"
#define SAY(phase, text)                                                   \
    "{'type': 'message', 'id': 'm', 'role': 'assistant', 'phase': '" phase \
    "', 'content': [{'type': 'output_text', 'text': '" text "'}]}"
#define HELLO RESPONSE("completed", SAY("final_answer", "Hello"))
#define REASONING                                                                          \
    "{'type': 'reasoning', 'id': 'rs', 'summary': [{'text': 'Hm'}], 'encrypted_content': " \
    "'SEALED'}"
#define FUNCTION \
    "{'type': 'function_call', 'id': 'fc', 'call_id': 'c1', 'name': 'weather', 'arguments': '{}'}"
#define TURN                                                                         \
    REASONING ", " SAY("commentary", "Looking") ", {'type': 'novel', 'created_by': " \
                                                "'x'}, " FUNCTION
#define EVENT(type, fields) "{'type': 'response." type "', " fields "}\n"

static void a_request_has_the_shape_of_this_api(void **state) {
    OA_AUTO(chat) c = chat_new(API, OA_OFF);
    chat_reply(
        c, 200,
        "{'status': 'completed', 'output': [" SAY(
            "final_answer",
            "{`n`: 1}") "], 'usage': {'input_tokens': 9, 'output_tokens': 5, 'total_tokens': 14,"
                        " 'input_tokens_details': {'cached_tokens': 4, 'cache_write_tokens': 2}, "
                        "'output_tokens_details': {'reasoning_tokens': 3}}}");
    assert_ok(
        chat_ask(c, COUNT_SCHEMA
                 ", 'tools': [{'name': 't', 'parameters': {'type': 'object'}}], 'tool_choice': "
                 "{'type': 'tool', 'name': 't'},"
                 " 'config': {'max_tokens': 99, 'reasoning_effort': 'low', 'text': {'verbosity': "
                 "'low'}}, 'messages': [{'role': 'system', 'content': 'Be brief'},"
                 " {'role': 'user', 'content': [{'type': 'text', 'text': 'Hi'}, {'type': 'image', "
                 "'source': {'type': 'url', 'url': 'u'}}]}]"));
    assert_string_equal(chat_request(c)->target, "/v1/responses");
    assert_json_unordered(
        chat_sent(c, ""),
        "{'model': 'm', 'store': false, 'instructions': 'Be brief', 'max_output_tokens': 99,"
        " 'include': ['reasoning.encrypted_content'], 'reasoning': {'effort': 'low'}, 'input': "
        "[{'role': 'user', 'content':"
        " [{'type': 'input_text', 'text': 'Hi'}, {'type': 'input_image', 'image_url': 'u', "
        "'detail': 'auto'}]}],"
        " 'tools': [{'type': 'function', 'name': 't', 'parameters': {'type': 'object'}, 'strict': "
        "false}], 'tool_choice': {'type': 'function', 'name': 't'},"
        " 'text': {'verbosity': 'low', 'format': {'type': 'json_schema', 'name': 'response', "
        "'strict': false, 'schema':"
        " {'type': 'object', 'properties': {'n': {'type': 'integer'}}, 'required': ['n']}}}}");
    assert_json(chat_got(c, "parsed"), "{'n': 1}");
    assert_json(chat_got(c, "usage"),
                "{'prompt_tokens': 9, 'completion_tokens': 5, 'total_tokens': 14, 'cached_tokens': "
                "4, 'cache_creation_tokens': 2, 'reasoning_tokens': 3}");
    assert_fails(chat_ask(c, "'config': {'store': true}"), OA_ERR_FAILED,
                 "provider_invalid_request", "store");
    assert_fails(chat_ask(c, "'config': {'seed': 1}"), OA_ERR_FAILED, "provider_invalid_request",
                 "seed");
}

static chat *after_a_turn(void) {
    chat *c = chat_new(API, OA_ON);
    chat_reply(c, 200, RESPONSE("completed", TURN));
    assert_ok(chat_ask(c, WEATHER_TOOL));
    assert_json(chat_got(c, "finish_reason"), "'tool_calls'");
    assert_json(chat_got(c, "text"), "''");
    return c;
}

static void every_item_goes_back_in_order(void **state) {
    OA_AUTO(chat) c = after_a_turn();
    chat_reply(c, 200, HELLO);
    assert_ok(chat_continue(c, WEATHER_TOOL, TOOL_RESULT));
    assert_json_unordered(
        chat_sent(c, "input"),
        "[{'role': 'user', 'content': 'Hi'}, " REASONING ", " SAY(
            "commentary",
            "Looking") ", {'type': 'novel'}, " FUNCTION
                       ", {'type': 'function_call_output', 'call_id': 'c1', 'output': 'sun'}]");
}

static void items_reach_no_other_server_or_wire(void **state) {
    OA_AUTO(chat) c = after_a_turn();
    OA_AUTO(chat) other = chat_new(API, OA_ON);
    other->response = oa_value_ref(c->response);
    chat_reply(other, 200, HELLO);
    assert_ok(chat_continue(other, WEATHER_TOOL, TOOL_RESULT));
    assert_json(chat_sent(other, "input/1"),
                "{'arguments': '{}', 'call_id': 'c1', 'name': 'weather', 'type': 'function_call'}");
    assert_null(strstr(chat_request(other)->body, "SEALED"));

    oa_llm_free(c->llm);
    assert_ok(oa_llm_open(
        &(oa_provider_options){"openai", "m", mock_server_url(c->server), .lenient = OA_ON},
        &c->llm, ERR));
    chat_reply(c, 200, OPENAI_HELLO);
    assert_ok(chat_continue(c, WEATHER_TOOL, TOOL_RESULT));
    assert_null(strstr(chat_request(c)->body, "SEALED"));
}

static void an_edited_message_is_sent_as_it_now_stands(void **state) {
    OA_AUTO(chat) c = chat_new(API, OA_ON);
    chat_reply(c, 200, HELLO);
    assert_ok(chat_ask(c, ""));
    OA_AUTO(oa_value) message = oa_value_ref(chat_got(c, "message"));
    assert_ok(oa_value_set_take(&message, "content", OA_TEMP(json("'[removed]'")), ERR));
    assert_ok(oa_value_set(&c->response, "message", message, ERR));
    chat_reply(c, 200, HELLO);
    assert_ok(chat_continue(c, "", "{'role': 'user', 'content': 'More'}"));
    assert_json(chat_sent(c, "input/1"), "{'content': '[removed]', 'role': 'assistant'}");
}

static void reasoning_that_the_server_cannot_read_is_left_out(void **state) {
    OA_AUTO(chat) c = after_a_turn();
    chat_reply(c, 400, "{'error': {'code': 'invalid_encrypted_content', 'message': 'no'}}");
    chat_reply(c, 200, RESPONSE("completed", "{'type': 'reasoning', 'id': 'rs'}, " FUNCTION));
    assert_ok(chat_continue(c, WEATHER_TOOL, TOOL_RESULT));
    assert_json(chat_sent(c, "input/1/phase"), "'commentary'");
    assert_null(chat_sent(c, "input/1/id"));
    chat_reply(c, 200, HELLO);
    assert_ok(chat_continue(c, WEATHER_TOOL, TOOL_RESULT));
    assert_json(chat_sent(c, "input/1/type"), "'function_call'");
    assert_null(chat_sent(c, "input/1/id"));
}

static void the_status_gives_the_finish_reason(void **state) {
    static const char *const cases[][2] = {
        {"{'status': 'incomplete', 'incomplete_details': {'reason': 'max_output_tokens'}, "
         "'output': [" FUNCTION "]}",
         "length"},
        {"{'status': 'incomplete', 'incomplete_details': {'reason': 'content_filter'}, 'output': "
         "[]}",
         "content_filter"},
        {RESPONSE(
             "completed",
             "{'type': 'message', 'content': [{'type': 'refusal', 'refusal': 'No'}]}, " FUNCTION),
         "content_filter"}};
    OA_AUTO(chat) c = chat_new(API, OA_OFF);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        chat_reply(c, 200, cases[i][0]);
        assert_ok(chat_ask(c, WEATHER_TOOL));
        assert_string_equal(oa_value_string(chat_got(c, "finish_reason")), cases[i][1]);
    }
}

static void a_failure_is_retried_only_if_it_may_pass(void **state) {
    OA_AUTO(chat) c = chat_new(API, OA_ON);
    chat_reply(c, 200, "{'status': 'failed', 'output': [], 'error': {'code': 'server_error'}}");
    chat_stream(
        c, "{'type': 'response.failed', 'response': {'error': {'code': 'rate_limit_exceeded'}}}",
        MOCK_FINISH);
    chat_stream(c, "{'type': 'error', 'code': 'server_error', 'message': 'oops'}", MOCK_FINISH);
    chat_stream(c, EVENT("output_text.delta", "'delta': 'Hel'") "{}", MOCK_FINISH);
    chat_stream(c, "{'type': 'error', 'code': 'invalid_prompt', 'message': 'no'}", MOCK_FINISH);
    assert_fails(chat_ask(c, STREAM ", 'attempts': 9"), OA_ERR_FAILED, "provider_invalid_request",
                 "invalid_prompt");
    assert_int_equal(mock_server_count(c->server), 5);
}

static void a_stream_gives_tokens_and_the_finished_items(void **state) {
    OA_AUTO(chat) c = chat_new(API, OA_OFF);
    // clang-format off
    chat_stream(c,
        EVENT("output_item.added", "'output_index': 0, 'item': {'encrypted_content': 'SEA'}")
        EVENT("reasoning_summary_text.delta", "'output_index': 0, 'delta': 'Hm'")
        EVENT("output_item.added", "'output_index': 1, 'item': {'phase': 'commentary'}")
        EVENT("output_text.delta", "'output_index': 1, 'delta': 'Looking'")
        EVENT("output_item.done", "'output_index': 1, 'item': " SAY("commentary", "Looking"))
        EVENT("output_item.done", "'output_index': 0, 'item': " REASONING)
        EVENT("novel", "'delta': 'no'")
        EVENT("output_text.delta", "'output_index': 2, 'delta': 'Sun'")
        EVENT("output_item.done", "'output_index': 2, 'item': " SAY("final_answer", "Sun"))
        EVENT("completed", "'response': " RESPONSE("completed", "")) "{}", MOCK_FINISH);
    // clang-format on
    assert_ok(chat_watch(c, STREAM));
    assert_null(chat_sent(c, "stream_options"));
    assert_json(c->tokens, "[['reasoning', 'Hm'], ['reasoning', 'Looking'], ['content', 'Sun']]");
    assert_json(chat_got(c, "text"), "'Sun'");
    assert_json(chat_got(c, "message/replay/items/0"), REASONING);
}

int main(void) {
    return RUN_TESTS(
        TEST(a_request_has_the_shape_of_this_api), TEST(every_item_goes_back_in_order),
        TEST(items_reach_no_other_server_or_wire), TEST(an_edited_message_is_sent_as_it_now_stands),
        TEST(reasoning_that_the_server_cannot_read_is_left_out),
        TEST(the_status_gives_the_finish_reason), TEST(a_failure_is_retried_only_if_it_may_pass),
        TEST(a_stream_gives_tokens_and_the_finished_items));
}
