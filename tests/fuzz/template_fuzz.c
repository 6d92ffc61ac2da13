/* The input is a template, which is compiled in each form and rendered. */
#include "fuzz.h"

#include "template/template.h"

static const char variables_json[] =
    "{\"s\": \" Grüße, a\\u0000b\\nc \", \"e\": \"\", \"n\": 3, \"big\": 9223372036854775807,"
    " \"low\": -9223372036854775808, \"f\": -0.5, \"t\": true, \"z\": null, \"l\": [3, 1.5, 2],"
    " \"v\": [[1, 0], [0.5, 0.5]], \"d\": {\"a\": 1, \"b\": [\"x\"]},"
    " \"r\": [{\"k\": \"b\", \"index\": 1}, {\"k\": \"a\", \"index\": 0}]}";

static void render(fuzz_input source, oa__template_form form, const oa_value *variables) {
    OA_AUTO(oa__template) compiled = NULL;
    OA_AUTO(oa_value) result = NULL;
    if (!accepted(oa__template_compile(source.bytes, source.length, form, &compiled, ERR)) ||
        !accepted(oa__template_render(compiled, &variables, 1, &result, ERR)))
        return;
    REQUIRE(form != OA__TEMPLATE_TEXT || oa_value_kind(result) == OA_KIND_STRING);
    const oa_value *constant = oa__template_constant(compiled);
    REQUIRE(!constant || oa_value_equal(constant, result));
}

void fuzz(fuzz_input input) {
    static oa_value *variables;
    if (!variables)
        variables = parse_json((fuzz_input){variables_json, sizeof variables_json - 1});
    REQUIRE(variables != NULL);
    render(input, input.length % 2 ? OA__TEMPLATE_TEXT : OA__TEMPLATE_VALUE, variables);
    render(input, OA__TEMPLATE_EXPRESSION, variables);
}
