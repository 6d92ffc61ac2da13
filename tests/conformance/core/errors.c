/* The errors that mocks raise, and the assertions on an error. */
#include "runner.h"

const char *text_or_repeat(const fx *map, const char *key) {
    const fx *repeat = fx_get(map, text_of("%s_repeat", key));
    if (!repeat)
        return fx_string(fx_get(map, key));
    if (fx_get(map, key))
        give_up(map, "fixture_schema_invalid: has both %s and %s_repeat", key, key);
    const char *unit = fx_string(fx_get(repeat, "char"));
    if (!unit || !*unit)
        give_up(repeat, "needs a char");
    size_t bytes = (size_t)fx_int(fx_get(repeat, "bytes"));
    size_t width = strlen(unit);
    char *text = scratch(bytes + 1);
    for (size_t at = 0; at < bytes - bytes % width; at++)
        text[at] = unit[at % width];
    return text;
}

oa_status raise_mock(const fx *spec, oa_error **err) {
    if (fx_kind(spec) == OA_KIND_STRING)
        return oa_fail(err, OA_ERR_FAILED, "%s", fx_string(spec));
    OA_AUTO(oa_error) cause = NULL;
    if (fx_get(spec, "cause") && raise_mock(fx_get(spec, "cause"), &cause) == OA_ERR_NOMEM)
        give_up(spec, "out of memory");
    const fx *type = fx_get(spec, "error_type");
    const char *message = text_or_repeat(spec, "message");
    oa_error_options options = {.category = fx_string(fx_get(spec, "category")),
                                .type = fx_string(type ? type : fx_get(spec, "exception_kind")),
                                .transient = fx_switch(fx_get(spec, "transient")),
                                .cause = cause};
    return oa_fail_with(err, OA_ERR_FAILED, &options, "%s", message ? message : "a mock failed");
}

/* Each link of the chain as a map, outermost first. */
static const oa_value *chain_of(const oa_error *error) {
    const oa_value *links = PACK("[]");
    for (; error; error = oa_error_cause(error))
        push(&links, PACK("{s:s, s:s, s:v, s:s, s:v}", "category", oa_error_category(error),
                          "summary", oa_error_summary(error), "message", oa_error_message(error),
                          "type", oa_error_type(error), "fields", oa_error_fields(error)));
    return links;
}

static void expect_among(const fx *expected, const oa_value *candidates) {
    EACH (candidate, candidates)
        if (matches(expected, candidate, 0, NULL) && !is_null(candidate))
            return;
    if (expected)
        complain(expected, "expected %s, got %.1200s", json_of(fx_value(expected)),
                 json_of(candidates));
}

static const oa_value *texts_of(const oa_value *links) {
    const oa_value *texts = pluck(links, "summary");
    EACH (message, pluck(links, "message"))
        push(&texts, message);
    return texts;
}

void expect_error(const fx *expected, const oa_error *error) {
    if (!expected)
        return;
    if (!error) {
        complain(expected, "expected %s, got no error", json_of(fx_value(expected)));
        return;
    }
    const oa_value *links = chain_of(error);
    const oa_value *causes = chain_of(oa_error_cause(error));
    expect_among(fx_get(expected, "category"), pluck(links, "category"));
    expect_among(fx_get(expected, "message"), texts_of(links));
    expect_among(fx_get(expected, "cause_message"), texts_of(causes));
    expect_among(fx_get(expected, "raised_from"), pluck(links, "fields/node"));
    expect_among(fx_get(fx_get(expected, "cause"), "exception_type"), pluck(causes, "type"));
    expect(fx_get(expected, "transient"), boolean(oa_error_is_transient(error)));
    expect(fx_get(expected, "carries"), oa_error_fields(error));
}
