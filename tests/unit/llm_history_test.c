/* What a message remembers of its check must change no result. */
#include "support/harness.h"

#include "base/value/items.h"
#include "llm/history.h"
#include "llm/message.h"
#include "llm/orderly.h"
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

/* Tries every conversation of up to five of these messages. */
static void what_is_orderly_is_valid_and_gets_no_repair(void **state) {
    OA_AUTO(oa_value) choices = json(
        "[{'role': 'system', 'content': 's'}, {'role': 'user', 'content': 'u'},"
        " {'role': 'assistant', 'content': 'a'}, {'role': 'user', 'content': ''},"
        " {'role': 'assistant', 'tool_calls': [{'id': '1', 'name': 't'}]},"
        " {'role': 'assistant', 'tool_calls': [{'id': '2', 'name': 't'}, {'id': '1', 'name': "
        "'t'}]},"
        " {'role': 'tool', 'tool_call_id': '1', 'content': ''},"
        " {'role': 'tool', 'tool_call_id': '2', 'content': 'r'}, {'role': 'user', 'content': 7}]");
    size_t orderly = 0;
    for (size_t number = 0; number < 100000; number++) {
        OA_AUTO(oa_value) history = oa_value_new_list();
        for (size_t digits = number; digits % 10; digits /= 10)
            assert_ok(oa_value_append(&history, oa_value_at(choices, digits % 10 - 1), ERR));
        OA_AUTO(oa_value) memo = NULL;
        if (!oa__messages_are_orderly(history, &memo))
            continue;
        OA_AUTO(oa_value) repaired = NULL;
        assert_ok(oa__messages_check(history, ERR));
        assert_ok(oa__history_repair(history, OA__HISTORY_ANY, &repaired, ERR));
        assert_true(oa_value_equal(repaired, history));
        assert_int_equal(oa__messages_tokens(history), oa__estimate_tokens(history));
        orderly += oa__field_is(oa_value_at(history, 3), "role", "tool");
    }
    assert_true(orderly > 0);
}

static void a_file_or_a_replay_is_never_passed_over(void **state) {
    OA_AUTO(oa_value) history = json(
        "[{'role': 'user', 'content': 'u'}, {'role': 'assistant', 'content': 'a', 'replay': {}},"
        " {'role': 'assistant', 'tool_calls': [{'id': '1', 'name': 't', 'arguments':"
        " {'source': {'base64_data': 'AAAA'}}}]}, {'role': 'user', 'content': 'u'}]");
    for (size_t i = 0; i < oa_value_count(history); i++)
        assert_ok(oa__message_check(oa_value_at(history, i), ERR));
    assert_int_equal(oa__list_skip_plain(history, 0), 1);
    assert_int_equal(oa__list_skip_plain(history, 2), 2);
    assert_int_equal(oa__list_skip_plain(history, 3), 4);
}

static void add_call(oa_value **history, int id) {
    char name[16];
    (void)snprintf(name, sizeof name, "c%d", id);
    OA_AUTO(oa_value) pair =
        oa_value_pack("[{s:s, s:s, s:[{s:s, s:s, s:{}}]}, {s:s, s:s, s:s}]", "role", "assistant",
                      "content", "", "tool_calls", "id", name, "name", "t", "arguments", "role",
                      "tool", "tool_call_id", name, "content", "ok");
    assert_ok(oa_value_extend(history, pair, ERR));
}

static void a_memo_misses_no_repeated_id_and_no_edit(void **state) {
    OA_AUTO(oa_value) history = json("[{'role': 'user', 'content': 'Go'}]");
    OA_AUTO(oa_value) memo = NULL;
    for (int turn = 0; turn < 40; turn++) {
        add_call(&history, turn);
        assert_true(oa__messages_are_orderly(history, &memo));
        assert_ptr_equal(oa_value_at(memo, 0), history);
        OA_AUTO(oa_value) repeated = oa_value_ref(history);
        add_call(&repeated, turn / 2);
        assert_false(oa__messages_are_orderly(repeated, &memo));
        OA_AUTO(oa_value) edited = oa_value_ref(history);
        assert_ok(oa_value_set_at(&edited, 2 * (size_t)turn + 2, oa_value_at(history, 0), ERR));
        assert_false(oa__messages_are_orderly(edited, &memo));
    }
}

int main(void) {
    return RUN_TESTS(TEST(what_is_orderly_is_valid_and_gets_no_repair),
                     TEST(a_memo_misses_no_repeated_id_and_no_edit),
                     TEST(a_file_or_a_replay_is_never_passed_over),
                     TEST(a_message_that_changes_is_checked_again),
                     TEST(a_history_gets_the_same_repairs_and_estimate_each_time));
}
