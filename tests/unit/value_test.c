#include "support/harness.h"

#include "base/value/value.h"

#include <math.h>

static oa_value *nested(size_t depth) {
    oa_value *value = oa_value_new_null();
    while (depth--)
        value = oa_value_pack("[t]", value);
    return value;
}

static void scalars_keep_their_kind(void **state) {
    OA_AUTO(oa_value)
    all = oa_value_pack("[n, b, i, I, f, s, s]", 1, -7, INT64_MIN, 1.0, "hi", (char *)NULL);
    assert_json(all, "[null, true, -7, -9223372036854775808, 1.0, 'hi', null]");
    assert_true(oa_value_bool(oa_value_at(all, 1)));
    assert_true(oa_value_int(oa_value_at(all, 3)) == INT64_MIN);
    assert_true(oa_value_float(oa_value_at(all, 2)) == -7.0);
    assert_int_equal(oa_value_int(oa_value_at(all, 4)), 0);
    assert_string_equal(oa_kind_name(oa_value_kind(oa_value_at(all, 4))), "float");
    for (int i = -2; i < 300; i++) {
        OA_AUTO(oa_value) integer = oa_value_new_int(i);
        assert_true(oa_value_int(integer) == i);
    }
}

static void what_json_cannot_hold_is_settled_when_made(void **state) {
    OA_AUTO(oa_value)
    odd = oa_value_pack("[f, f, s, t]", NAN, -INFINITY, "a\xFFz", oa_value_new_text("a\0b", 3));
    assert_json(odd, "[null, null, 'a\\ufffdz', 'a\\u0000b']");
}

static void lookups_chain_through_whatever_is_missing(void **state) {
    OA_AUTO(oa_value) map = json("{'a': [1], 'none': null}");
    assert_null(oa_value_string(oa_value_get(oa_value_at(oa_value_get(map, "b"), 3), "c")));
    assert_null(oa_value_get(oa_value_get(map, "a"), "a"));
    assert_null(oa_value_at(map, 2));
    assert_null(oa_value_key_at(map, 2));
    assert_null(oa_value_find(map, map));
    assert_non_null(oa_value_get(map, "none"));
}

static void keys_may_hold_nul_or_broken_bytes(void **state) {
    OA_AUTO(oa_value) map = json("{'a': 1}");
    OA_AUTO(oa_value) key = oa_value_new_text("a\0b", 3);
    assert_ok(oa_value_put(&map, key, oa_value_new_int(2), ERR));
    assert_ok(oa_value_set(&map, "\xFF", oa_value_new_int(3), ERR));
    assert_ok(oa_value_set(&map, "\xFE", oa_value_new_int(4), ERR));
    assert_json(map, "{'a': 1, 'a\\u0000b': 2, '\\ufffd': 4}");
    assert_int_equal(oa_value_int(oa_value_find(map, key)), 2);
    assert_false(oa__value_is(key, "a"));
}

static void pack_leaves_out_optional_nulls(void **state) {
    const char *no_text = NULL;
    const oa_value *no_value = NULL;
    OA_AUTO(oa_value)
    map = oa_value_pack("{s:s?, s:v?, s:v, s:[s?, s?], s:{}}", "a", no_text, "b", no_value, "c",
                        no_value, "d", no_text, "x", "e");
    assert_json(map, "{'c': null, 'd': ['x'], 'e': {}}");
}

static void pack_takes_its_values_even_when_it_fails(void **state) {
    assert_null(oa_value_pack("[t, t, t]", json("[1]"), (oa_value *)NULL, json("[2]")));
    assert_null(oa_value_pack("[t", json("[1]")));
    assert_null(oa_value_pack("t t", json("[1]"), json("[2]")));
    assert_null(oa_value_pack("{i:t}", 1, json("[1]")));
    assert_null(oa_value_pack("{s}", "key"));
    assert_null(oa_value_pack("[x]"));
    assert_null(oa_value_pack(""));
}

static void equality_is_that_of_json_and_hashes_agree(void **state) {
    static const struct {
        const char *left, *right;
        bool equal;
    } cases[] = {{"1", "1.0", true},
                 {"0", "-0.0", true},
                 {"0.5", "0.5", true},
                 {"{'a': 1, 'b': [2]}", "{'b': [2.0], 'a': 1}", true},
                 {"9007199254740993", "9007199254740992.0", false},
                 {"9223372036854775807", "9223372036854775808.0", false},
                 {"1", "true", false},
                 {"true", "false", false},
                 {"[1, 2]", "[2, 1]", false},
                 {"[]", "{}", false},
                 {"{'a': null}", "{'b': null}", false},
                 {"'a\\u0000b'", "'a\\u0000c'", false}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        OA_AUTO(oa_value) one = json(cases[i].left);
        OA_AUTO(oa_value) other = json(cases[i].right);
        assert_int_equal(oa_value_equal(one, other), cases[i].equal);
        assert_int_equal(oa_value_equal(other, one), cases[i].equal);
        assert_int_equal(oa__value_hash(one) == oa__value_hash(other), cases[i].equal);
    }
    assert_true(oa_value_equal(NULL, NULL));
    assert_false(oa_value_equal(NULL, oa_value_new_null()));
}

static void a_value_may_be_stored_in_itself(void **state) {
    OA_AUTO(oa_value) list = json("[1]");
    assert_ok(oa_value_append(&list, list, ERR));
    assert_ok(oa_value_extend(&list, list, ERR));
    assert_ok(oa_value_set_at(&list, 1, oa_value_at(oa_value_at(list, 1), 0), ERR));
    assert_json(list, "[1, 1, 1, [1]]");
    OA_AUTO(oa_value) map = json("{'a': 'b'}");
    assert_ok(oa_value_put(&map, oa_value_get(map, "a"), map, ERR));
    assert_json(map, "{'a': 'b', 'b': {'a': 'b'}}");
    oa__value_assign(&map, oa_value_get(map, "b"));
    assert_json(map, "{'a': 'b'}");
}

static void a_refused_change_leaves_the_variable_alone(void **state) {
    OA_AUTO(oa_value) list = json("[1]");
    oa_value *item = json("[2]");
    assert_fails(oa_value_set_take(&list, "a", &item, ERR), OA_ERR_INVALID, NULL, "a dict");
    assert_null(item);
    assert_fails(oa_value_set_at(&list, 1, list, ERR), OA_ERR_INVALID, NULL, "no item 1");
    assert_fails(oa_value_extend(&list, oa_value_new_map(), ERR), OA_ERR_INVALID, NULL, NULL);
    assert_fails(oa_value_append(&list, NULL, ERR), OA_ERR_NOMEM, NULL, NULL);
    assert_json(list, "[1]");
}

static void nesting_stops_at_the_limit(void **state) {
    OA_AUTO(oa_value) deepest = nested(OA_VALUE_MAX_DEPTH);
    assert_int_equal(oa__value_depth(deepest), OA_VALUE_MAX_DEPTH);
    oa_value *outer = NULL;
    assert_fails(oa_value_append(&outer, deepest, ERR), OA_ERR_LIMIT, NULL, "at most 512 deep");
    assert_fails(oa_value_set(&outer, "a", deepest, ERR), OA_ERR_LIMIT, NULL, "at most 512 deep");
    assert_null(outer);
    assert_ok(oa_value_set_at(&deepest, 0, oa_value_new_null(), ERR));
    assert_int_equal(oa__value_depth(deepest), 1);
}

int main(void) {
    return RUN_TESTS(
        TEST(scalars_keep_their_kind), TEST(what_json_cannot_hold_is_settled_when_made),
        TEST(lookups_chain_through_whatever_is_missing), TEST(keys_may_hold_nul_or_broken_bytes),
        TEST(pack_leaves_out_optional_nulls), TEST(pack_takes_its_values_even_when_it_fails),
        TEST(equality_is_that_of_json_and_hashes_agree), TEST(a_value_may_be_stored_in_itself),
        TEST(a_refused_change_leaves_the_variable_alone), TEST(nesting_stops_at_the_limit));
}
