#include "support/harness.h"

#include "base/format/json.h"
#include "base/memory.h"
#include "base/text.h"

#include <math.h>

static void assert_written(const oa_value *value, unsigned flags, const char *expected) {
    OA_AUTO(oa_value) text = NULL;
    assert_ok(oa_value_to_json(value, flags, &text, ERR));
    assert_string_equal(oa_value_string(text), expected);
}

static void assert_rewritten(const char *text, const char *expected) {
    OA_AUTO(oa_value) value = NULL;
    assert_ok(oa_value_parse_json(text, OA_TERMINATED, &value, ERR));
    assert_written(value, 0, expected ? expected : text);
}

static oa_value *saved_and_loaded(const oa_value *value) {
    OA_AUTO(oa_value) text = NULL;
    oa_value *loaded = NULL;
    assert_ok(oa_value_to_json(value, 0, &text, ERR));
    assert_ok(oa_value_parse_json(oa_value_string(text), oa_value_count(text), &loaded, ERR));
    return loaded;
}

static void documents_come_back_as_they_were(void **state) {
    assert_rewritten("null", NULL);
    assert_rewritten("7", NULL);
    assert_rewritten("[-9223372036854775808,9223372036854775807,1.0,-0.0,0.1,0.0001]", NULL);
    assert_rewritten("[1e-05,1e+16,1000000000000000.0,5e-324,1.7976931348623157e+308]", NULL);
    assert_rewritten("[0.30000000000000004,1.5e-07,123456.789,7.120236347223045e-307]", NULL);
    assert_rewritten("{\"\":[],\"a\\u0000b\":\"\\u0000\",\"a\\u0000c\":{},\"a\":\"\\\\u0000\"}",
                     NULL);
    assert_rewritten("\"\\\"\\\\\\b\\f\\n\\r\\t\\u001f/é😀\"", NULL);
}

static void spellings_are_normalised(void **state) {
    assert_rewritten("\xEF\xBB\xBF { \"a\" :\r\n\t1E2 }\r\n", "{\"a\":100.0}");
    assert_rewritten("{\"a\":1,\"b\":2,\"a\":3}", "{\"a\":3,\"b\":2}");
    assert_rewritten("\"\\u00E9\\/\\ud83d\\uDE00\"", "\"é/😀\"");
    assert_rewritten("\"\\ud836\\udc00\\ud877\\udc00\"", "\"\U0001D800\U0002DC00\"");
    assert_rewritten("\"\\ud800 \\udc00\"", "\"\uFFFD \uFFFD\"");
    assert_rewritten("\"\\ud800\\u0000\"", "\"\uFFFD\\u0000\"");
    assert_rewritten("\"\\ud83dA\\ud83d\\u0041\\\\ud83d\"", "\"\uFFFDA\uFFFDA\\\\ud83d\"");
    assert_rewritten("[-0,1e-999]", "[0,0.0]");
}

static void an_integer_beyond_64_bits_is_the_nearest_float(void **state) {
    assert_rewritten("[9223372036854775808,-9223372036854775809,123456789012345678901234567890]",
                     "[9.223372036854776e+18,-9.223372036854776e+18,1.2345678901234568e+29]");
}

static void a_fraction_may_have_any_number_of_digits(void **state) {
    char text[11000] = "0.";
    memset(text + 2, '3', sizeof text - 3);
    assert_rewritten(text, "0.3333333333333333");
}

static void only_an_answer_has_its_bytes_repaired(void **state) {
    static const char text[] = "[\n \"é\xFF \xE2\x82\"]";
    OA_AUTO(oa_value) value = NULL;
    assert_fails(oa_value_parse_json(text, OA_TERMINATED, &value, ERR), OA_ERR_INVALID, NULL,
                 "line 2, column 4: this is not UTF-8");
    assert_ok(oa__json_read_answer("{", 1, &value, ERR));
    assert_null(value);
    assert_ok(oa__json_read_answer(text, OA_TERMINATED, &value, ERR));
    assert_json(value, "['é\uFFFD \uFFFD']");
}

static void mistakes_are_named_and_placed(void **state) {
    static const char *const cases[][2] = {
        {"", "line 1, column 1: the text is empty"},
        {"[1,\n -1e309]", "line 2, column 2: the number is out of range"},
        {"[1e999]", "column 2: the number is out of range"},
        {"[\"é\", NaN]", "column 7: JSON has no NaN"},
        {"-Infinity", "malformed number"},
        {"[01]", "malformed number"},
        {"1.", "malformed number"},
        {"1e", "malformed number"},
        {"1.2.3", "malformed number"},
        {"TRUE", "unexpected character"},
        {"{'a': 1}", "column 2: strings and keys take double quotes"},
        {"[1] // one", "column 5: JSON has no comments"},
        {"\"a\nb\"", "line 1, column 3: a line break"},
        {"\"abc\\", "ends inside a string"},
        {"\"\\x\"", "column 3"},
        {"\"\\u12\"", "line 1"},
        {"[1,\f2]", "column 4: unexpected character"},
        {"\"a\vb\"", "column 3: a line break"},
        {"{} \"a", "column 4: unexpected character after"},
        {"{\"a\" \"b\"}", "column 6: ':' must follow a key"},
        {"{a: 1}", "column 2: unexpected character; a key is a string"},
        {"[1}", "column 3: ',' or the closing bracket"},
        {"[,1]", "column 2: unexpected character"},
        {"[1,]", "column 4: no comma"},
        {"{\"a\":1,\n}", "line 2, column 1: no comma"},
        {"[1 2, NaN]", "column 4"},
        {"{} {}", "column 4"},
        {"truefalse", "line 1"},
        {"][[[]]]", "column 1"},
        {"{\"a\": [1", "column 9: unexpected end"},
        {" ", "unexpected end"},
        {"\xFF\xFE[", "UTF-16"}};
    for (size_t i = 0; i < OA__COUNT(cases); i++) {
        oa_value *value = NULL;
        assert_fails(oa_value_parse_json(cases[i][0], OA_TERMINATED, &value, ERR), OA_ERR_INVALID,
                     NULL, cases[i][1]);
        assert_null(value);
    }
}

static void an_error_has_its_position_and_none_of_the_text(void **state) {
    oa_value *value = NULL;
    assert_fails(oa_value_parse_json("[\n\n  secret]", 12, &value, ERR), OA_ERR_INVALID, NULL,
                 NULL);
    assert_json(oa_error_fields(*ERR), "{'line': 3, 'column': 3}");
    assert_lacks(oa_error_summary(*ERR), "secret");
    assert_fails(oa_value_parse_json("1\0 2", 4, &value, ERR), OA_ERR_INVALID, NULL, "column 2");
}

static oa_status parse_nested(size_t depth, oa_value **out) {
    OA__BUFFER(text);
    for (size_t i = 0; i <= 2 * depth; i++)
        oa__buffer_append_string(&text, i < depth ? "[" : i > depth ? "]" : "1");
    return oa_value_parse_json(text.bytes, text.length, out, ERR);
}

static void depth_and_size_are_limited(void **state) {
    OA_AUTO(oa_value) value = NULL;
    assert_fails(parse_nested(OA_VALUE_MAX_DEPTH + 1, &value), OA_ERR_LIMIT, NULL, "512 deep");
    assert_fails(parse_nested(100000, &value), OA_ERR_LIMIT, NULL, "column 513");
    assert_fails(oa_value_parse_json("[1] ", (size_t)1 << 31, &value, ERR), OA_ERR_LIMIT, NULL,
                 "bytes long");
    assert_ok(parse_nested(OA_VALUE_MAX_DEPTH, &value));
    OA_AUTO(oa_value) loaded = saved_and_loaded(value);
    assert_true(oa_value_equal(value, loaded));
}

static void keys_can_be_sorted_and_lines_indented(void **state) {
    OA_AUTO(oa_value) value = json("{'é': 1, 'ab': [], 'a': [{'z': 1, 'B': {}}]}");
    assert_written(value, OA_JSON_SORTED, "{\"a\":[{\"B\":{},\"z\":1}],\"ab\":[],\"é\":1}");
    assert_written(oa_value_get(value, "a"), OA_JSON_INDENTED,
                   "[\n  {\n    \"z\": 1,\n    \"B\": {}\n  }\n]");
}

static void any_float_survives(void **state) {
    for (int i = 0; i < 20000; i++) {
        uint64_t bits = random_bits();
        double number = (double)random_below(100000000) / pow(10, (double)random_below(25));
        if (i % 2)
            memcpy(&number, &bits, sizeof number);
        OA_AUTO(oa_value) value = oa_value_new_float(number);
        OA_AUTO(oa_value) loaded = saved_and_loaded(value);
        assert_int_equal(oa_value_kind(loaded), oa_value_kind(value));
        assert_true(oa_value_equal(value, loaded));
    }
}

static void any_text_survives_as_a_key_and_a_value(void **state) {
    for (int i = 0; i < 5000; i++) {
        char bytes[40];
        for (size_t at = 0; at < sizeof bytes; at++)
            bytes[at] = (char)(random_below(4) ? 'a' + random_below(26) : random_below(256));
        OA_AUTO(oa_value) text = oa_value_new_text(bytes, random_below(sizeof bytes));
        OA_AUTO(oa_value) map = oa_value_pack("{v:v}", text, text);
        OA_AUTO(oa_value) loaded = saved_and_loaded(map);
        assert_true(oa_value_equal(map, loaded));
    }
}

static void a_quote_is_escaped_at_any_place(void **state) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyz";
    for (int before = 0; before < 20; before++)
        for (int after = 0; after < 20; after++) {
            char text[48];
            char expected[48];
            (void)snprintf(text, sizeof text, "%.*s\"%.*s", before, plain, after, plain);
            (void)snprintf(expected, sizeof expected, "\"%.*s\\\"%.*s\"", before, plain, after,
                           plain);
            OA_AUTO(oa_value) value = oa_value_new_string(text);
            assert_written(value, 0, expected);
        }
}

static void printing_reports_a_failed_write(void **state) {
    char room[4];
    FILE *stream = fmemopen(room, sizeof room, "w");
    assert_fails(oa_value_print(oa_value_new_bool(false), stream, ERR), OA_ERR_IO, NULL, "write");
    fclose(stream);
}

int main(void) {
    return RUN_TESTS(
        TEST(documents_come_back_as_they_were), TEST(spellings_are_normalised),
        TEST(an_integer_beyond_64_bits_is_the_nearest_float),
        TEST(a_fraction_may_have_any_number_of_digits), TEST(only_an_answer_has_its_bytes_repaired),
        TEST(mistakes_are_named_and_placed), TEST(an_error_has_its_position_and_none_of_the_text),
        TEST(depth_and_size_are_limited), TEST(keys_can_be_sorted_and_lines_indented),
        TEST(any_float_survives), TEST(any_text_survives_as_a_key_and_a_value),
        TEST(a_quote_is_escaped_at_any_place), TEST(printing_reports_a_failed_write));
}
