/* What a message remembers of its check must change no result. */
#include "support/harness.h"

#include "llm/history.h"
#include "llm/message.h"
#include "provider/usage.h"

static void a_message_that_changes_is_checked_again(void **state) {
    OA_AUTO(oa_value) replaced = json("{'role': 'user', 'content': 'Hi'}");
    OA_AUTO(oa_value) extended = json("{'role': 'user', 'content': 'Hi'}");
    assert_ok(oa__message_check(replaced, ERR));
    assert_ok(oa__message_check(extended, ERR));
    assert_int_equal(oa__message_form_of(replaced), OA__MESSAGE_USER_TEXT);
    assert_ok(oa_value_set(&replaced, "content", oa_value_new_bool(true), ERR));
    assert_ok(oa_value_set(&extended, "tool_call_id", oa_value_new_bool(true), ERR));
    assert_fails(oa__message_check(replaced, ERR), OA_ERR_FAILED, "provider_invalid_request",
                 "content");
    assert_fails(oa__message_check(extended, ERR), OA_ERR_FAILED, "provider_invalid_request",
                 "tool_call_id");
}

static void a_history_gets_the_same_repairs_and_estimate_each_time(void **state) {
    OA_AUTO(oa_value) history = json(
        "[{'role': 'assistant', 'content': 'a'}, {'role': 'user', 'content': 'b'},"
        " {'role': 'assistant', 'tool_calls': [{'id': '1', 'name': 't'}, {'id': '2', 'name': "
        "'t'}]},"
        " {'role': 'user', 'content': 'c'}, {'role': 'tool', 'tool_call_id': '1', 'content': 'd'},"
        " {'role': 'assistant', 'content': 'e'}, {'role': 'tool', 'tool_call_id': '2', 'content': "
        "'f'},"
        " {'role': 'system', 'content': 'g'}, {'role': 'user', 'content': 'h'},"
        " {'role': 'user', 'content': 'i'}, {'role': 'tool', 'tool_call_id': '3', 'content': "
        "'j'}]");
    static char long_text[20000];
    memset(long_text, 'x', sizeof long_text - 1);
    OA_AUTO(oa_value) large = oa_value_pack("{s:s, s:s}", "role", "user", "content", long_text);
    assert_ok(oa_value_set_at(&history, 8, large, ERR));
    OA_AUTO(oa_value) first = NULL;
    OA_AUTO(oa_value) second = NULL;
    assert_ok(oa__history_repair(history, OA__HISTORY_ANY, &first, ERR));
    assert_ok(oa__history_repair(history, OA__HISTORY_ANY, &second, ERR));
    assert_true(oa_value_equal(first, second));
    assert_ok(oa__messages_check(second, ERR));
    assert_int_equal(oa__messages_tokens(history), oa__estimate_tokens(history));
}

static void plain_text_is_sent_as_the_same_list_and_still_checked_throughout(void **state) {
    OA_AUTO(oa_value) history = json("[{'role': 'system', 'content': 's'}]");
    for (int i = 0; i < 101; i++) {
        oa_value *message =
            oa_value_pack("{s:s, s:s}", "role", i % 2 ? "assistant" : "user", "content", "text");
        assert_ok(oa_value_append_take(&history, &message, ERR));
    }
    OA_AUTO(oa_value) same = NULL;
    assert_ok(oa__history_repair(history, OA__HISTORY_ANY, &same, ERR));
    assert_ptr_equal(same, history);
    assert_int_equal(oa__messages_tokens(history), oa__estimate_tokens(history));
    for (size_t i = 1; i < oa_value_count(history); i++) {
        OA_AUTO(oa_value) changed = oa_value_ref(history);
        OA_AUTO(oa_value) repaired = NULL;
        assert_ok(oa_value_set_at(&changed, i, oa_value_at(history, 0), ERR));
        assert_fails(oa__messages_check(changed, ERR), OA_ERR_FAILED, "provider_invalid_request",
                     "may only come first");
        assert_ok(oa__history_repair(changed, OA__HISTORY_ANY, &repaired, ERR));
        assert_json(oa_value_get(oa_value_at(repaired, 0), "content"), "'s\\n\\ns'");
        assert_ok(oa__messages_check(repaired, ERR));
    }
}

int main(void) {
    return RUN_TESTS(TEST(plain_text_is_sent_as_the_same_list_and_still_checked_throughout),
                     TEST(a_message_that_changes_is_checked_again),
                     TEST(a_history_gets_the_same_repairs_and_estimate_each_time));
}
