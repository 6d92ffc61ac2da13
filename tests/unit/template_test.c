#include "support/harness.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "template/template.h"

static const char variables[] =
    "{'n': 41, 'name': 'Żofia', 'none_here': null, 'secret': '{{ hunter2 }}',"
    " 'order': {'items': [{'sku': 'b', 'count': 2}, {'sku': 'A', 'count': 1}], 'paid': true},"
    " 'vectors': [[1, 0], [0, 5], [3, 3], [0, 0]]}";

static oa_status render(const char *source, oa__template_form form, oa_value **out,
                        oa_error **err) {
    OA_AUTO(oa_value) map = json(variables);
    OA_AUTO(oa__template) compiled = NULL;
    OA_TRY(oa__template_compile(source, OA_TERMINATED, form, &compiled, err));
    return oa__template_render(compiled, (const oa_value *[]){map}, 1, out, err);
}

typedef const char *const examples[][2];

/* Each source gives that JSON. */
#define assert_gives(form, ...) \
    check_gives(form, (examples){__VA_ARGS__}, OA__COUNT(((examples){__VA_ARGS__})))
static void check_gives(oa__template_form form, examples cases, size_t count) {
    for (size_t i = 0; i < count; i++) {
        OA_AUTO(oa_value) result = NULL;
        assert_ok(render(cases[i][0], form, &result, ERR));
        assert_json(result, cases[i][1]);
    }
}

/* Each source fails with that in its summary, and with nothing of a variable's value. */
#define assert_refuses(status, ...) \
    check_refuses(status, (examples){__VA_ARGS__}, OA__COUNT(((examples){__VA_ARGS__})))
static void check_refuses(oa_status status, examples cases, size_t count) {
    for (size_t i = 0; i < count; i++) {
        OA_AUTO(oa_value) result = NULL;
        assert_fails(render(cases[i][0], OA__TEMPLATE_TEXT, &result, ERR), status, NULL,
                     cases[i][1]);
        assert_null(result);
        assert_lacks(oa_error_summary(*ERR), "hunter2");
    }
}

static void a_lone_expression_keeps_its_type(void **state) {
    assert_gives(OA__TEMPLATE_VALUE, {"{{ n + 1 }}", "42"},
                 {" {{ [n > 1, none] }}\n", "[true, null]"}, {"{{ n }}{{ n }}", "'4141'"},
                 {"n={{ n }}", "'n=41'"}, {"", "''"}, {" ", "' '"});
    assert_gives(OA__TEMPLATE_TEXT, {"{{ n }}", "'41'"}, {"{{ n }}\n", "'41\\n'"});
}

static void text_shows_containers_as_json_and_data_as_it_is(void **state) {
    assert_gives(OA__TEMPLATE_TEXT,
                 {"{{ vectors[:2] }} {{ true }} {{ none }}", "'[[1,0],[0,5]] True None'"},
                 {"{{ secret }}", "'{{ hunter2 }}'"},
                 {"{{ {'b': 'Köln 東京 <b> 🎉', 'a': [1]}|tojson }}",
                  "\"{\\\"a\\\": [1], \\\"b\\\": \\\"Köln 東京 <b> 🎉\\\"}\""});
}

static void operators_follow_python(void **state) {
    assert_gives(OA__TEMPLATE_EXPRESSION, {"1 + 2 * 3 ** 2", "19"},
                 {"[-7 // 2, -7 % 2, 7 / 2]", "[-4, 1, 3.5]"},
                 {"9007199254740992 + 1 > 9007199254740992.0", "true"}, {"1 < n < 41", "false"},
                 {"'' or name and n", "41"}, {"'of' in name and 'x' not in order", "true"},
                 {"[name[0], name[-2:], name[::-2]]", "['Ż', 'ia', 'afŻ']"},
                 {"'%s: %05.1f%%' % (name, 2.25)", "'Żofia: 002.2%'"}, {"'a' if n is even", "''"});
}

static void keys_win_over_methods(void **state) {
    assert_gives(OA__TEMPLATE_EXPRESSION, {"order.items|length", "2"}, {"order.items.0.sku", "'b'"},
                 {"order.keys()", "['items', 'paid']"}, {"order.get('tip', 0)", "0"});
}

static void filters_chain(void **state) {
    assert_gives(OA__TEMPLATE_EXPRESSION,
                 {"order.items|sort(attribute='sku')|map(attribute='sku')|join('+')", "'A+b'"},
                 {"order.items|selectattr('count', 'gt', 1)|sum(attribute='count')", "2"},
                 {"' a b '.split()|map('upper')|reverse", "['B', 'A']"}, {"name|lower", "'żofia'"},
                 {"[order.tip|default(3), none_here|d(4), []|first|d(5)]", "[3, null, 5]"},
                 {"[2.675|round(2), '7'|int, 'x'|float(1.5)]", "[2.67, 7, 1.5]"},
                 {"'one two three four'|truncate(11, leeway=0)", "'one two...'"});
}

static void names_set_in_a_loop_stay_in_it(void **state) {
    assert_gives(OA__TEMPLATE_TEXT,
                 {"{% for i in range(5) if i is odd %}{% set n = n + i %}{{ loop.index }}:{{ n }}"
                  "{{ ',' if not loop.last }}{% endfor %} {{ n }}",
                  "'1:42,2:44 41'"},
                 {"{% for k, v in {}.items() %}x{% else %}empty{% endfor %}", "'empty'"},
                 {"{% if n < 0 %}a{% elif n %}{% set a %}b{% endset %}{% endif %}{{ a }}", "'b'"},
                 {"a {#- c -#} b {%- raw %} {{ {% endraw -%} !", "'ab {{ !'"});
}

static void filters_for_checks_compare(void **state) {
    assert_gives(
        OA__TEMPLATE_EXPRESSION, {"'order 1042'|matches('[0-9]{4}$')", "true"},
        {"'order' is matches('^[0-9]')", "false"},
        {"['a1', 'b']|select('matches', '[0-9]')|list", "['a1']"}, {"1.1|close_to(1, 0.1)", "true"},
        {"1.11|close_to('1', 0.1)", "false"}, {"(0.1 + 0.2) is close_to(0.3)", "true"},
        {"104|close_to(100, relative=0.05)", "true"}, {"[1, 2, 2, 3]|overlap([2, 3, 4])", "0.5"},
        {"[]|overlap('')", "1.0"}, {"['a', 'b c', 7]|overlap('b c, a,7')", "1.0"},
        {"'kitten'|edit_distance('sitting')", "3"}, {"'é'|edit_distance('')", "1"},
        {"'café'|similarity('cafe')", "0.75"}, {"''|similarity('')", "1.0"}, {"1 == '1'", "false"});
}

static void chunks_overlap_and_cover_everything(void **state) {
    assert_gives(OA__TEMPLATE_EXPRESSION, {"'abcdéfg'|chunks(4, 1)", "['abcd', 'défg']"},
                 {"'abcde'|chunks(2)", "['ab', 'cd', 'e']"}, {"''|chunks(2)", "[]"},
                 {"range(4)|chunks(size=3, overlap=1)", "[[0, 1, 2], [2, 3]]"});
}

static void nearest_ranks_by_cosine(void **state) {
    assert_gives(OA__TEMPLATE_EXPRESSION, {"vectors|nearest([1, 0.1], 3)", "[0, 2, 1]"},
                 {"vectors|nearest([[0, 1]], 9, ['a', 'b', 'c', 'd'])", "['b', 'c', 'a', 'd']"});
}

static void what_is_outside_the_subset_is_refused_even_if_never_reached(void **state) {
    assert_refuses(
        OA_ERR_INVALID, {"{{ n|nonesuch if false }}", "the filter `nonesuch`"},
        {"{{ n.pop() if false }}", "the method `pop`"}, {"{{ open('x') }}", "the function `open`"},
        {"{{ []|select('nonesuch') }}", "the test `nonesuch`"},
        {"{% extends 'x' %}", "the tag `extends`"}, {"{% include 'x' %}", "can use `include`"},
        {"{{ n|replace('a') }}", "argument `new`"}, {"{{ n|upper(1) }}", "no such argument"},
        {"{{ n|indent(1, width=2) }}", "twice"}, {"{{ []|map }}", "a filter's name"},
        {"{{ n && n }}", "`and`"}, {"{% if n %}", "no `endif`"},
        {"{% endfor %}", "belongs to no block"},
        {"{% for a in [] %}{% endif %}", "expected `endfor`"}, {"{{ n", "expected `}}`"},
        {"{{ 'a }}", "closing quote"}, {"{# a", "no `#}`"}, {"{{ '\\u12' }}", "escape"},
        {"{{ 99999999999999999999 }}", "out of range"});
}

static void failures_name_the_cause_and_the_place(void **state) {
    assert_refuses(OA_ERR_INVALID, {"{{ order.tip }}", "`tip` is undefined in this dict"},
                   {"{{ order[secret] }}", "no such item"}, {"{{ secret + 1 }}", "string and int"},
                   {"{{ n / 0 }}", "division by zero"}, {"{{ 2 ** 63 }}", "64 bits"},
                   {"{{ 1e308 * 10 }}", "finite"}, {"{{ [1, secret]|sort }}", "cannot compare"},
                   {"{{ name|chunks(2, 2) }}", "overlap"},
                   {"{{ vectors|nearest([1], 1) }}", "1 numbers"},
                   {"{{ name|truncate('a') }}", "takes int for `length`"},
                   {"a\né {{ nme }}", "line 2, column 6: `nme` is undefined"});
    assert_json(oa_error_fields(*ERR),
                "{'problem': '`nme` is undefined', 'offset': 8, 'line': 2, 'column': 6}");
}

static void free_variables_are_listed(void **state) {
    OA_AUTO(oa__template) compiled = NULL;
    assert_ok(oa__template_compile("{% for a in b %}{{ a ~ loop.index }}{% set c = 1 %}{{ c }}"
                                   "{% endfor %}\n{{ c|default(b) }}",
                                   OA_TERMINATED, OA__TEMPLATE_TEXT, &compiled, ERR));
    assert_json(oa__template_variables(compiled),
                "{'b': {'offset': 12, 'line': 1, 'column': 13, 'optional': false},"
                " 'c': {'offset': 74, 'line': 2, 'column': 4, 'optional': true}}");
    assert_null(oa__template_constant(compiled));
}

static void a_condition_reads_the_first_map_with_the_name_and_allocates_nothing(void **state) {
    OA_AUTO(oa_value) near = json("{'n': 1}");
    OA_AUTO(oa_value) far = json("{'n': 9, 'limit': 5}");
    OA_AUTO(oa__template) compiled = NULL;
    assert_ok(
        oa__template_compile("n < limit", OA_TERMINATED, OA__TEMPLATE_EXPRESSION, &compiled, ERR));
    bool holds = false;
    size_t before = total_allocations();
    assert_ok(oa__template_test(compiled, (const oa_value *[]){NULL, near, far}, 3, &holds, ERR));
    assert_true(holds);
    assert_int_equal(total_allocations(), before);
}

static oa_status render_repeated(const char *head, const char *unit, size_t count) {
    OA__BUFFER(source);
    oa__buffer_append_string(&source, head);
    while (count-- > 0)
        oa__buffer_append_string(&source, unit);
    OA_AUTO(oa_value) result = NULL;
    return render(source.bytes, OA__TEMPLATE_TEXT, &result, ERR);
}

static void size_and_depth_are_limited(void **state) {
    static const char *const nests[][2] = {
        {"{{ ", "("},     {"{{ ", "not "}, {"{{ ", "-"},       {"{{ n", "+n"},
        {"{{ n", "|abs"}, {"{{ n", ".a"},  {"", "{% if n %}"}, {"{% if n %}", "{% elif n %}"}};
    for (size_t i = 0; i < OA__COUNT(nests); i++)
        assert_fails(render_repeated(nests[i][0], nests[i][1], 100000), OA_ERR_INVALID, NULL,
                     "levels deep");
    assert_ok(render_repeated("", "{{ n }}", 100000));
    assert_fails(render_repeated("a", "abcd", OA__TEMPLATE_MAX_SOURCE_BYTES / 4), OA_ERR_INVALID,
                 NULL, "longer than");
}

static void work_and_output_are_limited(void **state) {
    assert_refuses(
        OA_ERR_LIMIT, {"{{ range(10 ** 12) }}", "steps"}, {"{{ 'a' * 10 ** 12 }}", "steps"},
        {"{% set a = range(9999) %}{% for i in a %}{% for j in a %}{% endfor %}{% endfor %}",
         "steps"},
        {"{{ [['a' * 99999] * 99] * 99999 }}", "steps"},
        {"{{ ('a' * 99999)|replace('a', 'b' * 99999) }}", "longer than"});
    assert_fails(render_repeated("{% set a = 'a' * 99999 %}", "{% set a = [a, a] %}", 100),
                 OA_ERR_LIMIT, NULL, "steps");
}

static oa_status render_everything(void *data, oa_error **err) {
    OA_AUTO(oa_value) text = NULL;
    OA_TRY(render(
        "{% set s %}{{ '%3s'|format(n) }}{% endset %}{% for k, v in {'a': s}|dictsort %}"
        "{{ loop.index ~ k ~ v|trim|indent(1, true) }}{% endfor %}{{ name[1:]|upper|replace('O', "
        "0) }}"
        "{{ order.items|map(attribute='sku')|unique|sort|tojson|length }}{{ 1.25|round(1) }}"
        "{{ (vectors|nearest([1, 0], 1) + 'a b'.split()|batch(3, 0)|first)|join }}{{ x|d(-1) }}",
        OA__TEMPLATE_TEXT, &text, err));
    assert_string_equal(oa_value_string(text), "1a 410FIA101.20ab0-1");
    return OA_OK;
}

static void running_out_of_memory_is_a_clean_error(void **state) {
    sweep_allocations(render_everything, NULL);
}

static void text_is_split_counted_and_matched(void **state) {
    assert_gives(OA__TEMPLATE_EXPRESSION, {"'a\\r\\n\\nb\\n'.splitlines()", "['a', '', 'b']"},
                 {"'Żofia, it is 9'|wordcount", "4"}, {"'मेरा नाम'|wordcount", "2"},
                 {"'straße ǆ ωя𐐨'|upper", "'STRASSE Ǆ ΩЯ𐐀'"},
                 {"'\u3000\u00A0a\u200B\u2028'|trim", "'a\u200B'"},
                 {"'<a & b>'|escape", "'&lt;a &amp; b&gt;'"},
                 {"[name.startswith('Żo'), name.startswith('Żofia!'), name.endswith(('x', 'ia'))]",
                  "[true, false, true]"},
                 {"'-'.join(['a', 'b'])", "'a-b'"});
}

static void lists_are_converted_and_ranked(void **state) {
    assert_gives(OA__TEMPLATE_EXPRESSION, {"'Żo'|list", "['Ż', 'o']"},
                 {"order|list", "['items', 'paid']"},
                 {"[[2, 1.5, 3]|min, ['a', 'B']|max]", "[1.5, 'B']"},
                 {"[order.paid is true, 1 is true, order.paid is false]", "[true, false, false]"},
                 {"(order.items|max(attribute='count')).sku", "'b'"},
                 {"[order.tip is defined, n is defined, n is boolean, order.paid is boolean]",
                  "[false, true, false, true]"});
}

int main(void) {
    return RUN_TESTS(TEST(a_lone_expression_keeps_its_type),
                     TEST(text_shows_containers_as_json_and_data_as_it_is),
                     TEST(operators_follow_python), TEST(keys_win_over_methods),
                     TEST(filters_chain), TEST(filters_for_checks_compare),
                     TEST(names_set_in_a_loop_stay_in_it),
                     TEST(chunks_overlap_and_cover_everything), TEST(nearest_ranks_by_cosine),
                     TEST(what_is_outside_the_subset_is_refused_even_if_never_reached),
                     TEST(failures_name_the_cause_and_the_place), TEST(free_variables_are_listed),
                     TEST(a_condition_reads_the_first_map_with_the_name_and_allocates_nothing),
                     TEST(size_and_depth_are_limited), TEST(work_and_output_are_limited),
                     TEST(running_out_of_memory_is_a_clean_error),
                     TEST(text_is_split_counted_and_matched), TEST(lists_are_converted_and_ranked));
}
