/* The input is a template, which is compiled in each form and rendered. It is also an HTTP
 * tool's URL and, if it is JSON, its body. */
#include "fuzz.h"

#include "tool/url_template.h"

#include <string.h>

static const char variables_json[] =
    "{\"s\": \" Grüße, a\\u0000b\\nc \", \"e\": \"\", \"n\": 3, \"big\": 9223372036854775807,"
    " \"low\": -9223372036854775808, \"f\": -0.5, \"t\": true, \"z\": null, \"l\": [3, 1.5, 2],"
    " \"up\": \"..\", \"u\": \"@h/../?#\", \"v\": [[1, 0], [0.5, 0.5]], \"d\": {\"a\": 1, \"b\": "
    "[\"x\"]},"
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

static oa__value_template *compile_value(const oa_value *written, oa__template_form form) {
    OA_AUTO(oa_value) read = NULL;
    oa__value_template *compiled = NULL;
    accepted(oa__value_template_compile(written, form, &read, &compiled, ERR));
    return compiled;
}

/* What the author wrote before the first value, and so the server, stays as it is. */
static void render_url(fuzz_input source, const oa_value *variables) {
    OA_AUTO(oa_value) written = text_of(source);
    const char *text = oa_value_string(written);
    if (strlen(text) != oa_value_count(written) || !accepted(oa__url_template_check(text, ERR)))
        return;
    OA_AUTO(oa__value_template) compiled = compile_value(written, OA__TEMPLATE_TEXT);
    OA__BUFFER(url);
    oa__template_names names = {.maps = {variables}};
    if (compiled && accepted(oa__url_template_render(compiled, &names, oa_value_get(variables, "d"),
                                                     &url, ERR)))
        REQUIRE(!strncmp(url.bytes, text, strcspn(text, "{# ")));
}

static void render_body(fuzz_input source, const oa_value *variables) {
    OA_AUTO(oa_value) written = parse_json(source);
    OA_AUTO(oa__value_template) compiled = compile_value(written, OA__TEMPLATE_VALUE);
    OA_AUTO(oa_value) optional = oa_value_pack("{s:b}", "absent", true);
    OA_AUTO(oa_value) body = NULL;
    oa__template_names names = {.maps = {variables}, .optional = optional};
    accepted(oa__value_template_render(compiled, &names, NULL, &body, ERR));
}

void fuzz(fuzz_input input) {
    static oa_value *variables;
    if (!variables)
        variables = parse_json((fuzz_input){variables_json, sizeof variables_json - 1});
    REQUIRE(variables != NULL);
    render(input, input.length % 2 ? OA__TEMPLATE_TEXT : OA__TEMPLATE_VALUE, variables);
    render(input, OA__TEMPLATE_EXPRESSION, variables);
    render_url(input, variables);
    render_body(input, variables);
}
