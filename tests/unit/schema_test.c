#include "support/harness.h"

#include "base/buffer.h"
#include "schema/schema.h"

static oa_status validate(const char *document, const oa_value *instance, oa_error **err) {
    OA_AUTO(oa_value) parsed = json(document);
    OA_AUTO(oa__schema) schema = NULL;
    OA_TRY(oa__schema_compile(parsed, &schema, err));
    return oa__schema_validate(schema, instance, err);
}

static oa_status check(const char *document, const char *instance) {
    OA_AUTO(oa_value) parsed = json(instance);
    return validate(document, parsed, ERR);
}

static const char *message(void) {
    return oa_value_string(oa_error_message(*ERR));
}

static oa_value *repeated(char byte, size_t count, const char *ending) {
    OA__BUFFER(text);
    memset(oa__buffer_extend(&text, count), byte, count);
    oa__buffer_append_string(&text, ending);
    return oa_value_new_string(text.bytes);
}

/* As Pydantic writes a model with a nested model, an optional one and a tagged union. */
static const char order[] =
    "{'$defs': {"
    "  'Line': {'type': 'object', 'properties': {'sku': {'type': 'string', 'pattern': '^[A-Z]+$'},"
    "    'count': {'type': 'integer', 'minimum': 1}}, 'required': ['sku', 'count']},"
    "  'Card': {'type': 'object', 'properties': {'kind': {'const': 'card'},"
    "    'last4': {'type': 'string', 'maxLength': 4}}},"
    "  'Cash': {'type': 'object', 'properties': {'kind': {'const': 'cash'}}}},"
    " 'type': 'object', 'additionalProperties': false, 'required': ['id', 'lines'],"
    " 'properties': {'id': {'type': 'integer'},"
    "  'lines': {'type': 'array', 'items': {'$ref': '#/$defs/Line'}, 'uniqueItems': true},"
    "  'gift': {'anyOf': [{'$ref': '#/$defs/Line'}, {'type': 'null'}], 'default': null},"
    "  'paid': {'oneOf': [{'$ref': '#/$defs/Cash'}, {'$ref': '#/$defs/Card'}],"
    "    'discriminator': {'propertyName': 'kind'}}}}";
static const char bad_order[] =
    "{'lines': [{'sku': 'secret', 'count': 0}], 'gift': {'sku': 'A', 'count': 'one'},"
    " 'paid': {'kind': 'card', 'last4': '12345'}, 'a/secret~key': 1}";

static void a_conforming_instance_passes(void **state) {
    assert_ok(check(order, "{'id': 1.0, 'lines': [{'sku': 'A', 'count': 2}], 'gift': null,"
                           " 'paid': {'kind': 'cash'}}"));
}

static void a_dependent_schema_applies_only_with_its_property(void **state) {
    const char *schema = "{'dependentSchemas': {'card': {'required': ['address']}}}";
    assert_ok(check(schema, "{'cash': 1}"));
    assert_ok(check(schema, "{'card': 1, 'address': 2}"));
    assert_fails(check(schema, "{'card': 1}"), OA_ERR_INVALID, NULL, NULL);
    assert_contains(message(), "#/address: is missing (required)");
}

static void every_violation_is_listed_with_its_pointer(void **state) {
    assert_fails(check(order, bad_order), OA_ERR_INVALID, NULL, "7 violations");
    assert_string_equal(message(), "#/id: is missing (required)\n"
                                   "#/lines/0/sku: must match the pattern \"^[A-Z]+$\" (pattern)\n"
                                   "#/lines/0/count: must be at least 1 (minimum)\n"
                                   "#/gift/count: has the type string, but must have the type "
                                   "integer (type)\n"
                                   "#/paid/kind: must be \"cash\" (const)\n"
                                   "#/paid/last4: must have a length of at most 4 (maxLength)\n"
                                   "#/a~1secret~0key: is not allowed (additionalProperties)");
    assert_json(oa_value_at(oa_value_get(oa_error_fields(*ERR), "violations"), 2),
                "{'pointer': '/lines/0/count', 'keyword': 'minimum',"
                " 'message': 'must be at least 1'}");
    assert_lacks(oa_error_summary(*ERR), "secret");
}

static void each_violation_has_the_place_that_the_specification_gives_it(void **state) {
    static const char *const cases[][3] = {
        {"{'required': ['unit cost', 'é%']}", "{}",
         "#/unit%20cost: is missing (required)\n#/%C3%A9%25: is missing (required)"},
        {"{'dependentRequired': {'a': ['b']}}", "{'a': 1}", "#/b: is missing (dependentRequired)"},
        {"{'prefixItems': [true], 'items': false, 'maxItems': 1}", "[1, 2]",
         "#: must have a length of at most 1 (maxItems)\n#/1: is not allowed (items)"},
        {"{'anyOf': [{'$ref': '#/$defs/n'}, {'type': ['null', 'string']}],"
         " '$defs': {'n': {'type': 'number'}}}",
         "[]", "#: has the type array, but must have the type string or number or null (anyOf)"},
        {"{'oneOf': [{'type': 'string'}, {'minimum': 5}, {'type': 'integer', 'multipleOf': 2}]}",
         "1", "#: must be at least 5 (minimum)\n#: must be a multiple of 2 (multipleOf)"},
        {"{'anyOf': [{'required': ['a']}, {'required': ['a', 'b']}]}", "{}",
         "#/a: is missing (required)\n#/b: is missing (required)"},
        {"{'allOf': [{'type': 'string'}, {'minimum': 2}]}", "1",
         "#: has the type integer, but must have the type string (type)\n"
         "#: must be at least 2 (minimum)"},
        {"{'oneOf': [true, {}, false]}", "1", "#: must match only one of [true,{},false] (oneOf)"},
        {"{'not': {}}", "1", "#: must not match {} (not)"},
        {"{'contains': {'const': 0}}", "[1, 2]",
         "#: has too few items that match {\"const\":0} (contains)"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_fails(check(cases[i][0], cases[i][1]), OA_ERR_INVALID, NULL, NULL);
        assert_string_equal(message(), cases[i][2]);
    }
}

static void a_fault_deep_in_a_recursive_union_is_reported_once(void **state) {
    const char *schema =
        "{'anyOf': [{'type': 'integer'},"
        " {'type': 'object', 'properties': {'op': {'const': '+'}, 'x': {'$ref': '#'}}},"
        " {'type': 'object', 'properties': {'op': {'const': '-'}, 'x': {'$ref': '#'}}}]}";
    OA_AUTO(oa_value) tree = json("'leaf'");
    for (int depth = 0; depth < 60; depth++)
        tree = oa_value_pack("{s:s, s:t}", "op", "+", "x", tree);
    assert_fails(validate(schema, tree, ERR), OA_ERR_INVALID, NULL, "61 violations");
}

static void draft_7_dependencies_are_honoured(void **state) {
    const char *schema = "{'dependencies': {'card': ['address'], 'gift': {'maxProperties': 1}}}";
    assert_ok(check(schema, "{'card': 1, 'address': 2}"));
    assert_ok(check(schema, "{'gift': 1}"));
    assert_fails(check(schema, "{'card': 1, 'gift': 2}"), OA_ERR_INVALID, NULL, "2 violations");
    assert_contains(message(), "#/address: is missing");
}

static void what_older_generators_write_is_understood(void **state) {
    const char *zod = "{'definitions': {'n': {'type': 'number'}}, 'properties': {"
                      " 'pair': {'items': [{'type': 'string'}, {'$ref': '#/definitions/n'}],"
                      "  'additionalItems': false},"
                      " 'same': {'$ref': '#/properties/pair/items/0'}}}";
    assert_ok(check(zod, "{'pair': ['a', 1], 'same': 'b'}"));
    assert_fails(check(zod, "{'pair': [1, 'a', 2], 'same': 3}"), OA_ERR_INVALID, NULL, "4 viol");
    assert_fails(check("{'$ref': '#/components/a%20b', 'components': {'a b': {'items': "
                       "{'$ref': '#/components/a%20b'}, 'type': 'array'}}}",
                       "[[], [1]]"),
                 OA_ERR_INVALID, NULL, "type");
    assert_contains(message(), "/1/0:");
}

static void unevaluated_members_see_only_branches_that_passed(void **state) {
    const char *schema = "{'anyOf': [{'properties': {'a': {'minimum': 1}}},"
                         " {'properties': {'b': true}}], 'unevaluatedProperties': false}";
    assert_ok(check(schema, "{'a': 1, 'b': 1}"));
    assert_fails(check(schema, "{'a': 0, 'b': 1}"), OA_ERR_INVALID, NULL, "unevaluatedProperties");
}

static void numbers_are_compared_exactly(void **state) {
    assert_fails(check("{'maximum': 9007199254740992}", "9007199254740993"), OA_ERR_INVALID, NULL,
                 "maximum");
    assert_ok(check("{'multipleOf': 0.01}", "19.99"));
    assert_fails(check("{'multipleOf': 0.01}", "19.995"), OA_ERR_INVALID, NULL, "multipleOf");
}

static void patterns_are_those_of_javascript(void **state) {
    assert_fails(check("{'pattern': '^a$'}", "'a\\n'"), OA_ERR_INVALID, NULL, "pattern");
    assert_ok(check("{'pattern': '^\\\\u00e9\\\\u{1F389}\\\\p{Letter}[^]$'}", "'é🎉ж\\n'"));
}

static void a_malformed_schema_is_refused_with_its_place(void **state) {
    static const char *const cases[][2] = {
        {"{'properties': {'a': {'type': 'str'}}}", "at /properties/a/type: must be string,"},
        {"{'properties': {'a': 'string'}}", "at /properties/a: must be a schema"},
        {"{'dependencies': {'a': [1]}}", "at /dependencies/a: must be a list of property names"},
        {"{'items': {'divisibleBy': 2}}", "at /items/divisibleBy: is not in JSON Schema 2020-12"},
        {"{'$recursiveRef': '#'}", "would not be checked"},
        {"{'prefixItems': [true], 'additionalItems': false}", "write items"},
        {"{'required': true}", "at /required: must be a list"},
        {"{'anyOf': [{'minLength': -1}]}", "at /anyOf/0/minLength"},
        {"{'pattern': '('}", "at /pattern: not a regular expression"},
        {"{'items': {'$ref': '#/$defs/gone'}}", "at /items/$ref: the reference leads to nothing"},
        {"{'$ref': 'other.json'}", "leaves the document"},
        {"{'$ref': '#'}", "cycle"},
        {"{'$defs': {'a': {'anyOf': [{'$ref': '#/$defs/b'}]}, 'b': {'not': {'$ref': "
         "'#/$defs/a'}}}}",
         "cycle"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_fails(check(cases[i][0], "1"), OA_ERR_INVALID, NULL, cases[i][1]);
}

static void no_pattern_hangs(void **state) {
    OA_AUTO(oa_value) short_text = repeated('a', 60, "!");
    OA_AUTO(oa_value) long_text = repeated('a', 2 << 20, "");
    assert_fails(validate("{'pattern': '^(a+)+$'}", short_text, ERR), OA_ERR_LIMIT, NULL,
                 "pattern");
    assert_ok(validate("{'pattern': '^[a-z]*$'}", long_text, ERR));

    /* Each starting position is cheap, but together they are quadratic. */
    assert_fails(validate("{'pattern': '[a-z]+[0-9]'}", long_text, ERR), OA_ERR_LIMIT, NULL,
                 "pattern");
}

static void references_that_double_the_work_run_out_of_steps(void **state) {
    OA__BUFFER(document);
    oa__buffer_append_string(&document, "{'$ref': '#/$defs/0', '$defs': {");
    for (int i = 0; i < 60; i++)
        oa__buffer_format(&document,
                          "'%d': {'allOf': [{'$ref': '#/$defs/%d'}, {'$ref': '#/$defs/%d'}]},", i,
                          i + 1, i + 1);
    oa__buffer_append_string(&document, "'60': {'items': true}}}");
    assert_fails(check(document.bytes, "[1, 2, 3, 4, 5, 6, 7, 8]"), OA_ERR_LIMIT, NULL, "steps");
}

static void depth_size_and_violations_are_limited(void **state) {
    assert_fails(check("{'$dynamicAnchor': 'a', '$dynamicRef': '#a'}", "1"), OA_ERR_LIMIT, NULL,
                 "nested subschemas");
    OA_AUTO(oa_value) many = NULL;
    for (size_t i = 0; i < OA__SCHEMA_MAX_SUBSCHEMAS; i++)
        assert_ok(oa_value_append(&many, oa_value_new_bool(true), ERR));
    assert_fails(validate("{'items': {'type': 'null'}}", many, ERR), OA_ERR_INVALID, NULL,
                 "100000 violations");
    assert_contains(message(), "\nand 99000 more");
    OA_AUTO(oa_value) document = oa_value_pack("{s:v}", "allOf", many);
    OA_AUTO(oa__schema) schema = NULL;
    assert_fails(oa__schema_compile(document, &schema, ERR), OA_ERR_LIMIT, NULL, "subschemas");
}

static oa_status refuse_an_order(void *instance, oa_error **err) {
    oa_status status = validate(order, instance, err);
    if (status != OA_ERR_INVALID)
        return status ? status : oa_fail(err, OA_ERR_FAILED, "it passed");
    assert_contains(oa_error_summary(*err), "7 violations");
    oa_error_free(OA_MOVE(*err));
    return OA_OK;
}

static void running_out_of_memory_is_a_clean_error(void **state) {
    OA_AUTO(oa_value) instance = json(bad_order);
    sweep_allocations(refuse_an_order, instance);
}

int main(void) {
    return RUN_TESTS(
        TEST(a_conforming_instance_passes), TEST(a_dependent_schema_applies_only_with_its_property),
        TEST(every_violation_is_listed_with_its_pointer),
        TEST(each_violation_has_the_place_that_the_specification_gives_it),
        TEST(a_fault_deep_in_a_recursive_union_is_reported_once),
        TEST(draft_7_dependencies_are_honoured), TEST(what_older_generators_write_is_understood),
        TEST(unevaluated_members_see_only_branches_that_passed), TEST(numbers_are_compared_exactly),
        TEST(patterns_are_those_of_javascript), TEST(a_malformed_schema_is_refused_with_its_place),
        TEST(no_pattern_hangs), TEST(references_that_double_the_work_run_out_of_steps),
        TEST(depth_size_and_violations_are_limited), TEST(running_out_of_memory_is_a_clean_error));
}
