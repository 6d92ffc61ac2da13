#include "base/buffer.h"
#include "base/format/yaml.h"
#include "support/harness.h"

static oa_status parse(const char *text, oa_value **out) {
    return oa_value_parse_yaml(text, OA_TERMINATED, out, ERR);
}

static void assert_means(const char *text, const char *expected) {
    OA_AUTO(oa_value) value = NULL;
    assert_ok(parse(text, &value));
    assert_json(value, expected);
}

static void assert_refused(const char *text, oa_status status, const char *summary_part) {
    oa_value *value = NULL;
    assert_fails(parse(text, &value), status, NULL, summary_part);
    assert_null(value);
}

static void scalars_follow_the_core_schema(void **state) {
    assert_means(
        "[yes, No, on, True, FALSE, ~, Null, '1', !!str 2, 2001-01-01, 1_000, 1.2.3, ., e3]",
        "['yes', 'No', 'on', true, false, null, null, '1', '2', '2001-01-01', '1_000',"
        " '1.2.3', '.', 'e3']");
    assert_means("[007, -1, +2, 0x1F, 0o17, 1.0, .5, -1., +1e3, .inf, 9223372036854775807]",
                 "[7, -1, 2, 31, 15, 1.0, 0.5, -1.0, 1000.0, null, 9223372036854775807]");
    assert_means("{1: a, null: b, c: , d: \"\\0\"}",
                 "{'1': 'a', 'null': 'b', 'c': null, 'd': '\\u0000'}");
    assert_means("# nothing", "null");
}

static void own_keys_beat_merged_ones_and_earlier_merges_beat_later(void **state) {
    assert_means("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 0, <<: [*a, *b], z: 3}\n'<<': 4",
                 "{'a': {'x': 1, 'y': 1}, 'b': {'y': 2, 'z': 2},"
                 " 'c': {'x': 0, 'y': 1, 'z': 3}, '<<': 4}");
}

static void mistakes_have_a_place(void **state) {
    assert_refused("a: 1\nb: 2\na: 3", OA_ERR_INVALID,
                   "line 3, column 1: the key \"a\" is repeated");
    assert_refused("a: &a [*a]", OA_ERR_INVALID, "line 1, column 8: this alias has no anchor");
    assert_refused("a: 9223372036854775808", OA_ERR_INVALID, "line 1, column 4: this integer");
    assert_refused("a: !thing 1", OA_ERR_INVALID, "tag is not supported");
    assert_refused("```yaml\na: 1", OA_ERR_INVALID, "Markdown fence");
    assert_refused("a:\u00A01\n\nb: 2", OA_ERR_INVALID, "line 1, column 3: this is a no-break");
    assert_refused("[a]: 1", OA_ERR_INVALID, "a key must be text");
    assert_refused("<<: 1", OA_ERR_INVALID, "takes a map");
    assert_refused("a: 1\nb: \xff", OA_ERR_INVALID, "line 2, column 4");
}

static void size_depth_and_aliases_are_bounded(void **state) {
    OA__BUFFER(text);
    oa__buffer_append_string(&text, "- &a0 [x]\n");
    for (int i = 0; i < 60; i++)
        oa__buffer_format(&text, "- &a%d [*a%d, *a%d]\n", i + 1, i, i);
    assert_refused(text.bytes, OA_ERR_LIMIT, "aliases written out");
    oa__buffer_truncate(&text, 0);
    memset(oa__buffer_extend(&text, 100000), '[', 100000);
    assert_refused(text.bytes, OA_ERR_LIMIT, "nested more than 512");
    memset(oa__buffer_extend(&text, OA__YAML_MAX_BYTES), ' ', OA__YAML_MAX_BYTES);
    assert_refused(text.bytes, OA_ERR_LIMIT, "is over");
}

static oa_status parse_everything(void *data, oa_error **err) {
    OA_AUTO(oa_value) value = NULL;
    OA_TRY(oa_value_parse_yaml("a: &a {x: 1.5}\nb: {<<: *a, y: [z]}", OA_TERMINATED, &value, err));
    assert_json(value, "{'a': {'x': 1.5}, 'b': {'x': 1.5, 'y': ['z']}}");
    return OA_OK;
}

static void survives_allocation_failures(void **state) {
    sweep_allocations(parse_everything, NULL);
}

int main(void) {
    return RUN_TESTS(TEST(scalars_follow_the_core_schema),
                     TEST(own_keys_beat_merged_ones_and_earlier_merges_beat_later),
                     TEST(mistakes_have_a_place), TEST(size_depth_and_aliases_are_bounded),
                     TEST(survives_allocation_failures));
}
