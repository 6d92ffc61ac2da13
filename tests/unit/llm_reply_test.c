/* Replies that are untidy, cut short or empty, and histories that are damaged. */
#include "support/llm_chat.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SAYS(text) OPENAI_ANSWER("'content': '" text "'", "stop")
#define USER(text) "{'role': 'user', 'content': '" text "'}"
#define ASSISTANT(text) "{'role': 'assistant', 'content': '" text "'}"
#define CALLS(id) "{'role': 'assistant', 'tool_calls': [{'id': '" id "', 'name': 'weather'}]}"
#define RESULT(id) "{'role': 'tool', 'tool_call_id': '" id "', 'content': 'sun'}"
#define STOPPED(reason) "{'type': 'message_delta', 'delta': {'stop_reason': '" reason "'}}\n"

static void streamed_parts_give_their_text_in_order(void **state) {
    OA_AUTO(chat) c = chat_new("openai", OA_OFF);
    // clang-format off
    chat_stream(c,
        DELTA("'content': [{'type': 'thinking', 'thinking': [{'type': 'text', 'text': 'Hm'}]}]") "\n"
        DELTA("'content': [{'type': 'text', 'text': 'Good '}, 'mor']") "\n"
        DELTA("'content': 'ning'") "\n" FINISH("stop"), MOCK_FINISH);
    // clang-format on
    assert_ok(chat_watch(c, STREAM));
    assert_json(chat_got(c, "text"), "'Good morning'");
    assert_json(
        c->tokens,
        "[['reasoning', 'Hm'], ['content', 'Good '], ['content', 'mor'], ['content', 'ning']]");
}

static void stream_in_pieces(chat *c, const char *text, int size) {
    char lines[4096] = "";
    for (size_t at = 0; at < strlen(text); at += (size_t)size)
        (void)snprintf(lines + strlen(lines), sizeof lines - strlen(lines),
                       DELTA("'content': '%.*s'") "\n", size, text + at);
    (void)snprintf(lines + strlen(lines), sizeof lines - strlen(lines), FINISH("stop"));
    chat_stream(c, lines, MOCK_FINISH);
}

static void tagged_reasoning_is_no_part_of_the_answer_however_it_is_split(void **state) {
    static const char *const cases[][2] = {{"<think>Red </b>?</think> Blue.", "Blue."},
                                           {" [THINK]a[/THINK]b <think>", "b <think>"},
                                           {"<think>never ends</thi", ""},
                                           {"<thin", "<thin"},
                                           {"Use <think>x</think>", "Use <think>x</think>"}};
    OA_AUTO(chat) c = chat_new("openai", OA_ON);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        for (int size = 1; size < 40; size *= 3) {
            stream_in_pieces(c, cases[i][0], size);
            assert_ok(chat_watch(c, STREAM));
            assert_string_equal(oa_value_string(chat_got(c, "text")), cases[i][1]);
            char said[64] = "";
            for (size_t j = 0; j < oa_value_count(c->tokens); j++)
                if (strcmp(oa_value_string(value_at(oa_value_at(c->tokens, j), "0")), "content") ==
                    0)
                    (void)snprintf(said + strlen(said), sizeof said - strlen(said), "%s",
                                   oa_value_string(value_at(oa_value_at(c->tokens, j), "1")));
            assert_string_equal(said, cases[i][1]);
        }
    }
    chat_reply(c, 200, SAYS("Hm\\n</think>\\n\\nBlue."));
    assert_ok(chat_ask(c, ""));
    assert_json(chat_got(c, "message/content"),
                "[{'type': 'thinking', 'text': 'Hm\\n'}, {'type': 'text', 'text': 'Blue.'}]");
}

static void the_one_object_that_fits_is_found_among_words(void **state) {
    static const char *const found[] = {SAYS("Here: {`n`: 3, `note`: `a } b`} Ask {me}."),
                                        SAYS("Not {`m`: 1} or { but {`n`: 3}")};
    static const char *const refused[] = {
        SAYS("{`n`: 1} or {`n`: 2}"), SAYS("So: {`a`: {`n`: 1}, `b"), SAYS("So: {`a`: {`n`: 1}}")};
    OA_AUTO(chat) c = chat_new("openai", OA_ON);
    for (size_t i = 0; i < sizeof found / sizeof *found; i++) {
        chat_reply(c, 200, found[i]);
        assert_ok(chat_ask(c, COUNT_SCHEMA));
        assert_json(chat_got(c, "parsed/n"), "3");
    }
    for (size_t i = 0; i < sizeof refused / sizeof *refused; i++) {
        chat_reply(c, 200, refused[i]);
        assert_fails(chat_ask(c, COUNT_SCHEMA), OA_ERR_FAILED, "structured_output_invalid", NULL);
    }
}

static void a_call_whose_id_changes_with_each_delta_is_one_call(void **state) {
    // clang-format off
    static const char *const streams[] = {
        CALL("'index': 0, 'id': 'a', 'function': {'name': 'weather', 'arguments': '{`city`:'}")
        CALL("'index': 0, 'id': 'b', 'function': {'arguments': '`}{`}'}") FINISH("tool_calls"),
        CALL("'index': 0, 'id': 'a', 'function': {'name': 'weather', 'arguments': ''}")
        CALL("'index': 0, 'id': 'b', 'function': {'name': 'weather', 'arguments': '{`city`: `}'}")
        CALL("'index': 0, 'id': 'c', 'function': {'name': 'weather', 'arguments': '{`}'}")
        FINISH("tool_calls")};
    // clang-format on
    OA_AUTO(chat) c = chat_new("openai", OA_ON);
    for (size_t i = 0; i < sizeof streams / sizeof *streams; i++) {
        chat_stream(c, streams[i], MOCK_FINISH);
        assert_ok(chat_ask(c, STREAM ", " WEATHER_TOOL));
        assert_json(chat_got(c, "message/tool_calls"),
                    "[{'id': 'a', 'name': 'weather', 'arguments': {'city': '}{'}}]");
    }
}

static void a_bad_sample_and_a_blank_answer_are_tried_again(void **state) {
    OA_AUTO(chat) c = chat_new("openai", OA_ON);
    chat_reply(c, 400, "{'error': {'type': 'invalid_request_error', 'code': 'tool_use_failed'}}");
    chat_reply(c, 200, "\n\n \n");
    chat_reply(c, 200, OPENAI_HELLO);
    assert_ok(chat_ask(c, "'attempts': 3"));
}

static void each_ending_is_named_and_paid_for_once(void **state) {
    static const char *const kept[][3] = {
        {"gemini", GEMINI_ANSWER("", "LANGUAGE"), "content_filter"},
        {"gemini", GEMINI_ANSWER("", "IMAGE_SAFETY"), "content_filter"},
        {"gemini", GEMINI_ANSWER("{'text': 'a'}", "CONTINUATION"), "length"},
        {"gemini", GEMINI_ANSWER("{'functionCall': {'name': 'weather'}}", "MAX_TOKENS"), "length"}};
    static const char *const failed[][3] = {
        {"gemini", GEMINI_ANSWER("{'functionCall': {'name': 'weather'}}", "novel"),
         "provider_invalid_response"},
        {"openai", OPENAI_ANSWER("'content': 'a'", "novel"), "provider_invalid_response"},
        {"anthropic", ANTHROPIC_ANSWER("", "novel"), "provider_invalid_response"}};
    for (size_t i = 0; i < sizeof kept / sizeof *kept; i++) {
        OA_AUTO(chat) c = chat_new(kept[i][0], OA_ON);
        chat_reply(c, 200, kept[i][1]);
        assert_ok(chat_ask(c, "'attempts': 3, " WEATHER_TOOL));
        assert_string_equal(oa_value_string(chat_got(c, "finish_reason")), kept[i][2]);
    }
    for (size_t i = 0; i < sizeof failed / sizeof *failed; i++) {
        OA_AUTO(chat) c = chat_new(failed[i][0], OA_ON);
        chat_reply(c, 200, failed[i][1]);
        assert_fails(chat_ask(c, "'attempts': 3, " WEATHER_TOOL), OA_ERR_FAILED, failed[i][2],
                     "novel");
        assert_int_equal(mock_server_count(c->server), 1);
    }
}

static void output_that_claude_could_not_constrain_is_only_reasked(void **state) {
    const char *unsound =
        ANTHROPIC_ANSWER("{'type': 'text', 'text': '{`n`: 1}'}", "schema_enforcement_failed");
    OA_AUTO(chat) c = chat_new("anthropic", OA_ON);
    chat_reply(c, 200, unsound);
    assert_fails(chat_ask(c, COUNT_SCHEMA ", 'attempts': 3"), OA_ERR_FAILED,
                 "structured_output_invalid", "schema_enforcement_failed");
    chat_reply(c, 200, unsound);
    chat_reply(c, 200, ANTHROPIC_ANSWER("{'type': 'text', 'text': '{`n`: 2}'}", "end_turn"));
    assert_ok(chat_ask(c, COUNT_SCHEMA ", 'attempts': 3, 'reask': true"));
    assert_json(chat_got(c, "parsed/n"), "2");
}

static void a_refusal_is_the_content_whatever_the_server_calls_it(void **state) {
    OA_AUTO(chat) c = chat_new("openai", OA_OFF);
    chat_reply(c, 200, OPENAI_ANSWER("'content': 'Well', 'refusal': 'No'", "length"));
    assert_ok(chat_ask(c, ""));
    assert_json(chat_got(c, "message/content"), "'No'");
    assert_json(chat_got(c, "finish_reason"), "'content_filter'");
    chat_reply(c, 200, OPENAI_ANSWER("'content': 'Yes', 'refusal': ''", "stop"));
    assert_ok(chat_ask(c, ""));
    assert_json(chat_got(c, "finish_reason"), "'stop'");
}

static void an_empty_reply_needs_a_reason_and_is_never_reasked(void **state) {
    OA_AUTO(chat) c = chat_new("gemini", OA_OFF);
    chat_reply(c, 200, GEMINI_ANSWER("", "SAFETY"));
    assert_ok(chat_ask(c, ""));
    assert_json(chat_got(c, "message/content"), "''");
    chat_reply(c, 200, GEMINI_ANSWER("{'text': ''}", "STOP"));
    assert_fails(chat_ask(c, COUNT_SCHEMA), OA_ERR_FAILED, "provider_invalid_response", NULL);
    chat_reply(c, 200, "{'promptFeedback': {'blockReason': 'SAFETY'}}");
    assert_fails(chat_ask(c, COUNT_SCHEMA ", 'attempts': 3, 'reask': true"), OA_ERR_FAILED,
                 "structured_output_invalid", "filter");
    assert_int_equal(mock_server_count(c->server), 3);
}

static void an_anthropic_stream_keeps_what_it_does_not_know_and_needs_its_end(void **state) {
    OA_AUTO(chat) c = chat_new("anthropic", OA_ON);
    // clang-format off
    chat_stream(c,
        BLOCK(0, "'type': 'server_tool_use', 'input': {}")
        MORE(0, "'type': 'input_json_delta', 'partial_json': '{cut'")
        BLOCK(1, "'type': 'novel', 'text': ''") MORE(1, "'type': 'text_delta', 'text': 'aside'")
        BLOCK(2, "'type': 'text', 'text': ''") MORE(2, "'type': 'novel_delta', 'text': 'no'")
        MORE(2, "'type': 'citations_delta', 'citation': {'n': 1}")
        MORE(2, "'type': 'text_delta', 'text': 'Yes'")
        STOPPED("end_turn") "{'type': 'message_stop'}", MOCK_FINISH);
    // clang-format on
    assert_ok(chat_watch(c, STREAM));
    assert_json(c->tokens, "[['content', 'Yes']]");
    assert_json(chat_got(c, "message/content"), "[{'type': 'text', 'text': 'Yes'}]");
    assert_json(chat_got(c, "raw/content"),
                "[{'type': 'server_tool_use', 'input': '{cut'}, {'type': 'novel', 'text': 'aside'},"
                " {'type': 'text', 'text': 'Yes', 'citations': [{'n': 1}]}]");
    chat_stream(c, BLOCK(0, "'type': 'text', 'text': 'Yes'") STOPPED("end_turn") "{}", MOCK_FINISH);
    assert_fails(chat_ask(c, STREAM), OA_ERR_FAILED, "provider_unavailable", "ended before");
}

static void a_gemini_error_goes_by_its_code_and_then_its_status(void **state) {
    static const char *const cases[][2] = {
        {"{'error': {'code': 400, 'status': 'FAILED_PRECONDITION'}}", "provider_invalid_request"},
        {"{'error': {'code': 403, 'status': 'UNAVAILABLE'}}", "provider_authentication"},
        {"{'error': {'code': 404, 'status': 'NOT_FOUND'}}", "provider_invalid_model"},
        {"{'error': {'code': 418, 'status': 'RESOURCE_EXHAUSTED'}}", "provider_rate_limit"},
        {"{'error': {'status': 'UNAUTHENTICATED'}}", "provider_authentication"},
        {"{'error': {'code': 499, 'status': 'CANCELLED'}}", "provider_unavailable"}};
    OA_AUTO(chat) c = chat_new("gemini", OA_OFF);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        chat_stream(c, cases[i][0], MOCK_FINISH);
        assert_fails(chat_ask(c, STREAM), OA_ERR_FAILED, cases[i][1], NULL);
    }
}

static void gemini_counts_thinking_as_output(void **state) {
    OA_AUTO(chat) c = chat_new("gemini", OA_OFF);
    chat_reply(
        c, 200,
        "{'candidates': [{'finishReason': 'MAX_TOKENS'}], 'usageMetadata': {'promptTokenCount': 5,"
        " 'toolUsePromptTokenCount': 2, 'candidatesTokenCount': 1, 'thoughtsTokenCount': 30, "
        "'totalTokenCount': 38}}");
    assert_ok(chat_ask(c, ""));
    assert_json(chat_got(c, "usage"), "{'prompt_tokens': 7, 'completion_tokens': 31, "
                                      "'total_tokens': 38, 'reasoning_tokens': 30}");
}

/* Each message that was sent, as the first letter of its role and then its content or call id. */
static void assert_sent(chat *c, const char *expected) {
    char shape[512] = "";
    const oa_value *messages = chat_sent(c, "messages");
    for (size_t i = 0; i < oa_value_count(messages); i++) {
        const oa_value *message = oa_value_at(messages, i);
        const oa_value *id =
            value_at(message, value_at(message, "tool_calls") ? "tool_calls/0/id" : "tool_call_id");
        (void)snprintf(shape + strlen(shape), sizeof shape - strlen(shape), "%s%c:%.5s",
                       i ? " " : "", *oa_value_string(value_at(message, "role")),
                       oa_value_string(id ? id : value_at(message, "content")));
    }
    assert_string_equal(shape, expected);
}

#define HISTORY(...) "'messages': [" __VA_ARGS__ "]"

static void a_damaged_history_is_repaired_before_it_is_sent(void **state) {
    static const char *const cases[][2] = {
        {HISTORY(RESULT("a") "," USER("1")), "u:1"},
        {HISTORY(RESULT("a") "," ASSISTANT("1") "," USER("2")), "u:(The  a:1 u:2"},
        {HISTORY(RESULT("a")), "u:The r"},
        {HISTORY(USER("1") "," CALLS("a") "," USER("2")), "u:1 a:a t:a u:2"},
        {HISTORY(USER("1") "," CALLS("a") "," USER("2") "," RESULT("a") "," RESULT("a")),
         "u:1 a:a t:a u:2"},
        {HISTORY(USER("1") "," CALLS("a") "," RESULT("a") "," CALLS("a") "," RESULT("a")),
         "u:1 a:a t:a a:a_1 t:a_1"},
        {HISTORY(USER("") "," USER("1") "," ASSISTANT(
             "") ",{'role': 'system', 'content': 's'}," USER("2")),
         "s:s u:1 u:2"},
        {HISTORY(USER("1") ",{'role': 'assistant', 'content': [{'type': 'thinking', 'text': "
                           "'x'}]}," USER("2")),
         "u:1 u:2"}};
    OA_AUTO(chat) c = chat_new("openai", OA_ON);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        chat_reply(c, 200, OPENAI_HELLO);
        assert_ok(chat_ask(c, cases[i][0]));
        assert_sent(c, cases[i][1]);
    }
    assert_fails(chat_ask(c, HISTORY(RESULT("a") ",{'role': 'robot'}")), OA_ERR_FAILED,
                 "provider_invalid_request", "message 2");
    chat_reply(c, 400, "{'message': 'Conversation roles must alternate user/assistant'}");
    chat_reply(c, 200, OPENAI_HELLO);
    assert_ok(chat_ask(c, HISTORY(USER("1") "," USER("2"))));
    assert_sent(c, "u:1\n\n2");
}

static oa_status repair_and_reduce(void *server, oa_error **err) {
    OA_AUTO(oa_value) given = json("{" COUNT_SCHEMA ", " HISTORY(
        RESULT("z") "," CALLS("a:0") "," USER("1") "," CALLS("a:0")) "}");
    OA_AUTO(oa_llm) llm = NULL;
    OA_AUTO(oa_value) response = NULL;
    OA_TRY(oa_llm_open(
        &(oa_provider_options){"anthropic", "m", mock_server_url(server), .lenient = OA_ON}, &llm,
        err));
    oa_llm_request request = {oa_value_get(given, "messages"),
                              .response_schema = oa_value_get(given, "response_schema")};
    OA_TRY(oa_llm_complete(llm, &request, &response, err));
    assert_json(oa_value_get(response, "parsed"), "{'n': 1}");
    return OA_OK;
}

static void serve_repaired(mock_call *call, const mock_request *request, void *unused) {
    bool repaired = strstr(request->body, "\"tool_use_id\":\"a-3a0_1\"");
    mock_call_reply(
        call,
        &(mock_reply){.status = repaired ? 200 : 400,
                      .body = "{\"stop_reason\": \"end_turn\", \"content\": [{\"type\": \"text\", "
                              "\"text\": \"<think>x</think>So {\\\"n\\\": 1}\"}]}"});
}

static void repairs_survive_any_failed_allocation(void **state) {
    OA_AUTO(mock_server) server =
        mock_server_new(&(mock_server_options){serve_repaired, .forget_requests = true});
    sweep_allocations(repair_and_reduce, server);
}

static void an_emptied_message_is_refused_unless_lenient(void **state) {
    static const char *const apis[] = {"openai", "anthropic", "gemini", "openai-responses"};
    for (size_t i = 0; i < sizeof apis / sizeof *apis; i++) {
        OA_AUTO(chat) c = chat_new(apis[i], OA_OFF);
        assert_fails(
            chat_ask(c,
                     HISTORY(USER(
                         "1") ",{'role': 'assistant', 'replay': {'api': 'other'}, 'content':"
                              " [{'type': 'thinking', 'text': '', 'signature': 's'}]}," USER("2"))),
            OA_ERR_FAILED, "provider_invalid_request", "message 2");
        assert_int_equal(mock_server_count(c->server), 0);
    }
}

int main(void) {
    return RUN_TESTS(TEST(streamed_parts_give_their_text_in_order),
                     TEST(tagged_reasoning_is_no_part_of_the_answer_however_it_is_split),
                     TEST(the_one_object_that_fits_is_found_among_words),
                     TEST(a_call_whose_id_changes_with_each_delta_is_one_call),
                     TEST(a_bad_sample_and_a_blank_answer_are_tried_again),
                     TEST(each_ending_is_named_and_paid_for_once),
                     TEST(output_that_claude_could_not_constrain_is_only_reasked),
                     TEST(a_refusal_is_the_content_whatever_the_server_calls_it),
                     TEST(an_empty_reply_needs_a_reason_and_is_never_reasked),
                     TEST(an_anthropic_stream_keeps_what_it_does_not_know_and_needs_its_end),
                     TEST(a_gemini_error_goes_by_its_code_and_then_its_status),
                     TEST(gemini_counts_thinking_as_output),
                     TEST(a_damaged_history_is_repaired_before_it_is_sent),
                     TEST(repairs_survive_any_failed_allocation),
                     TEST(an_emptied_message_is_refused_unless_lenient));
}
