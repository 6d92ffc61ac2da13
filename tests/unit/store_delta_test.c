/* Deltas give the record back exactly, and cost what changed. */
#include "support/stores.h"

#include "base/value/value.h"
#include "store/delta.h"

static const char LONG_TEXT[] = "a message that is long enough to be worth pointing at";

/* Checks the delta from `*record` to `next` (which it takes), moves on, and gives its size. */
static size_t advance(oa_value **record, oa_value *next) {
    OA_AUTO(oa_value) wanted = next;
    OA__BUFFER(text);
    oa__delta_write(&text, *record, wanted);
    OA_AUTO(oa_value) edit = NULL;
    assert_ok(oa_value_parse_json(oa__buffer_text(&text), text.length, &edit, ERR));
    assert_ok(oa__delta_apply(record, edit, ERR));
    assert_identical(*record, wanted);
    oa__value_assign(record, wanted);
    return text.length;
}

static oa_value *appended(const oa_value *list, size_t count) {
    oa_value *longer = oa_value_ref(list);
    while (count-- > 0)
        assert_ok(oa_value_append_take(&longer, OA_TEMP(oa_value_new_string(LONG_TEXT)), ERR));
    return longer;
}

static void a_history_moves_through_subgraphs_without_being_written(void **state) {
    const char *shape = "{s:{s:i, s:v}, s:[v?, v?]}";
    OA_AUTO(oa_value) outer = appended(NULL, 2000);
    OA_AUTO(oa_value) middle = appended(outer, 1);
    OA_AUTO(oa_value) inner = appended(middle, 1);
    OA_AUTO(oa_value) merged = appended(inner, 1);
    OA_AUTO(oa_value) top = oa_value_pack("{s:v, s:i}", "messages", outer, "n", 1);
    OA_AUTO(oa_value) below = oa_value_pack("{s:v}", "history", middle);
    OA_AUTO(oa_value)
    record = oa_value_pack(shape, "state", "n", 0, "messages", outer, "parent_states", NULL, NULL);
    oa_value *steps[] = {
        oa_value_pack(shape, "state", "k", 0, "history", middle, "parent_states", top, NULL),
        oa_value_pack(shape, "state", "j", 0, "turns", inner, "parent_states", top, below),
        oa_value_pack(shape, "state", "n", 2, "messages", merged, "parent_states", NULL, NULL)};
    for (size_t i = 0; i < 3; i++)
        assert_in_range(advance(&record, steps[i]), 1, 300);
}

static void fan_out_progress_costs_one_instance(void **state) {
    OA_AUTO(oa_value) first = appended(NULL, 500);
    OA_AUTO(oa_value) second = appended(NULL, 3000);
    OA_AUTO(oa_value)
    record = oa_value_pack("{s:[{s:v}, {s:v}]}", "fan_out_progress", "instances", first,
                           "instances", second);
    assert_ok(oa_value_set_at(&second, 1234, oa_value_new_null(), ERR));
    oa_value *moved_up = oa_value_pack("{s:[{s:v}]}", "fan_out_progress", "instances", second);
    assert_in_range(advance(&record, moved_up), 1, 100);
}

static void a_growing_text_costs_what_was_added(void **state) {
    OA_AUTO(oa_value) record = oa_value_pack("{s:t}", "text", oa_value_new_text(LONG_TEXT, 45));
    assert_in_range(advance(&record, oa_value_pack("{s:s}", "text", LONG_TEXT)), 1, 40);
}

static void a_bounded_history_costs_what_was_added(void **state) {
    static const size_t bounds[] = {2, 10, 100};
    for (size_t i = 0; i < sizeof bounds / sizeof *bounds; i++) {
        OA_AUTO(oa_value) window = NULL;
        for (size_t j = 0; j < bounds[i]; j++)
            assert_ok(oa_value_append_take(
                &window, OA_TEMP(oa_value_pack("{s:I, s:s}", "n", (int64_t)j, "text", LONG_TEXT)),
                ERR));
        OA_AUTO(oa_value) record = oa_value_pack("{s:{s:v}}", "state", "messages", window);
        assert_ok(oa_value_append(&window, oa_value_new_bool(true), ERR));
        assert_ok(oa_value_slice(&window, 1, SIZE_MAX, ERR));
        oa_value *next = oa_value_pack("{s:{s:v}}", "state", "messages", window);
        assert_in_range(advance(&record, next), 1, 60);
    }
}

static const oa_value *random_part(const oa_value *value) {
    while (oa_value_at(value, 0) && random_below(4))
        value = oa_value_at(value, random_below(oa_value_count(value)));
    return value;
}

static oa_value *random_value(const oa_value *record) {
    static const char *const LEAVES[] = {"null", "true", "1",  "1.0",  "0.0",          "-0.0",
                                         "''",   "[]",   "{}", "[[]]", "{'a': [1, 2]}"};
    const oa_value *part = random_part(record);
    switch (random_below(6)) {
    case 0: return oa_value_new_text(LONG_TEXT, random_below(sizeof LONG_TEXT));
    case 1: return appended(NULL, 1 + random_below(40));
    case 2:
    case 3: return oa__value_depth(part) < 4 ? oa_value_ref(part) : oa_value_new_null();
    default: return json(LEAVES[random_below(sizeof LEAVES / sizeof *LEAVES)]);
    }
}

/* Changes one place in the value, often to something from elsewhere in the record. */
static void mutate(oa_value **value, const oa_value *record) {
    static const char *const KEYS[] = {"state", "parent_states", "fan_out_progress", "a", "b"};
    const char *key = KEYS[random_below(5)];
    size_t count = oa_value_count(*value);
    bool is_map = oa_value_kind(*value) == OA_KIND_MAP;
    bool is_list = oa_value_kind(*value) == OA_KIND_LIST;
    size_t choice = random_below(10);
    if ((is_map || is_list) && count && choice < 6) {
        size_t index = random_below(count);
        OA_AUTO(oa_value) item = oa_value_ref(oa_value_at(*value, index));
        mutate(&item, record);
        assert_ok(oa_value_set_at(value, index, item, ERR));
    } else if (is_map) {
        assert_ok(choice == 9 ? oa_value_remove(value, key, ERR)
                              : oa_value_set_take(value, key, OA_TEMP(random_value(record)), ERR));
    } else if (is_list && choice == 8) {
        assert_ok(oa_value_slice(value, random_below(3), count, ERR));
    } else if (is_list) {
        assert_ok(choice == 9 ? oa_value_slice(value, random_below(2), random_below(count + 1), ERR)
                              : oa_value_append_take(value, OA_TEMP(random_value(record)), ERR));
    } else {
        OA_AUTO(oa_value) other = random_value(record);
        oa__value_assign(value, other);
    }
}

static void random_changes_come_back_exactly(void **state) {
    for (int round = 0; round < 100; round++) {
        OA_AUTO(oa_value) record = json("{'state': {'a': []}, 'parent_states': [{'b': {}}]}");
        for (int step = 0; step < 60; step++) {
            oa_value *next = oa_value_ref(record);
            for (size_t changes = random_below(5); changes > 0; changes--)
                mutate(&next, record);
            advance(&record, next);
        }
    }
}

static void the_documented_edits_are_read(void **state) {
    OA_AUTO(oa_value) record = json("{'state': {'log': ['a', 'b'], 'text': 'ab'}, 'gone': 1}");
    OA_AUTO(oa_value)
    edit = json("[null, 1, 'state', [null, 2, 'log', [null, 1, 1, [[3]]], 'text', [null, 2, 'c']],"
                " 'parents', ['list', 0, 0, ['dict', 0, 'log', [[0, 0], 2]]]]");
    assert_ok(oa__delta_apply(&record, edit, ERR));
    assert_json(record, "{'state': {'log': ['a', [3]], 'text': 'abc'},"
                        " 'parents': [{'log': ['a', 'b']}]}");
    OA_AUTO(oa_value) list = json("[1, 2, 3]");
    OA_AUTO(oa_value) slide = json("[null, -2, 2, 4]");
    assert_ok(oa__delta_apply(&list, slide, ERR));
    assert_json(list, "[2, 3, 4]");
}

static void an_edit_that_does_not_fit_is_refused(void **state) {
    static const char *const EDITS[] = {"[]",
                                        "[null, 3]",
                                        "[null, -1]",
                                        "[null, 2, 'a', [null, -2]]",
                                        "[null, 2, 's', [null, -1]]",
                                        "[null, 2, 'a']",
                                        "[null, 2, 0, 1]",
                                        "[[7], 0]",
                                        "['set', 0]",
                                        "[null, 2, 'a', [null, 1, 2, 0]]",
                                        "[null, 2, 's', [null, 1, 'x']]"};
    OA_AUTO(oa_value) record = json("{'a': [1], 's': 'text'}");
    for (size_t i = 0; i < sizeof EDITS / sizeof *EDITS; i++) {
        OA_AUTO(oa_value) edit = json(EDITS[i]);
        assert_fails(oa__delta_apply(&record, edit, ERR), OA_ERR_INVALID, NULL, "does not fit");
    }
    assert_json(record, "{'a': [1], 's': 'text'}");
}

int main(void) {
    return RUN_TESTS(
        TEST(a_history_moves_through_subgraphs_without_being_written),
        TEST(fan_out_progress_costs_one_instance), TEST(a_growing_text_costs_what_was_added),
        TEST(a_bounded_history_costs_what_was_added), TEST(random_changes_come_back_exactly),
        TEST(the_documented_edits_are_read), TEST(an_edit_that_does_not_fit_is_refused));
}
