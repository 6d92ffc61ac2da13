#include "support/harness.h"

#include <stdlib.h>

oa_error *test_error;

OA_PRINTF(3, 4) static void fail_here(const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vfprintf(stderr, format, arguments);
    va_end(arguments);
    (void)fputc('\n', stderr);
    _fail(file, line);
}

static const char *or_none(const char *text) {
    return text ? text : "(none)";
}

void forget_error(void) {
    oa_error_free(OA_MOVE(test_error));
}

void check_ok(oa_status status, const char *call, const char *file, int line) {
    if (status != OA_OK)
        fail_here(file, line, "%s\n  gave \"%s\": %s\n  category: %s\n  message: %s", call,
                  oa_status_name(status), oa_error_summary(test_error),
                  or_none(oa_error_derived_category(test_error)),
                  or_none(oa_value_string(oa_error_message(test_error))));
}

void check_error(const oa_error *error, oa_status status, const char *category,
                 const char *summary_part, const char *file, int line) {
    const char *own_category = or_none(oa_error_category(error));
    if (!error || oa_error_status(error) != status ||
        (category && strcmp(own_category, category) != 0) ||
        (summary_part && !strstr(oa_error_summary(error), summary_part)))
        fail_here(file, line, "expected: %s, %s, ...%s...\n     got: %s, %s, %s",
                  oa_status_name(status), or_none(category), or_none(summary_part),
                  oa_status_name(oa_error_status(error)), own_category, oa_error_summary(error));
}

void check_fails(oa_status returned, oa_status status, const char *category,
                 const char *summary_part, const char *file, int line) {
    if (returned != status)
        fail_here(file, line, "expected \"%s\", got \"%s\": %s", oa_status_name(status),
                  oa_status_name(returned), oa_error_summary(test_error));
    check_error(test_error, status, category, summary_part, file, line);
}

void check_contains(const char *text, const char *part, bool expected, const char *file, int line) {
    if (!text || (strstr(text, part) != NULL) != expected)
        fail_here(file, line, "expected %s\"%s\" in: %s", expected ? "" : "no ", part,
                  or_none(text));
}

oa_value *json(const char *text) {
    char *quoted = strdup(text);
    assert_non_null(quoted);
    if (!strchr(quoted, '"'))
        for (char *quote = strchr(quoted, '\''); quote; quote = strchr(quote, '\''))
            *quote = '"';
    oa_value *value = NULL;
    pause_allocation_faults();
    oa_status status = oa_value_parse_json(quoted, OA_TERMINATED, &value, ERR);
    resume_allocation_faults();
    free(quoted);
    check_ok(status, text, __FILE__, __LINE__);
    return value;
}

static oa_value *written(const oa_value *value, unsigned flags) {
    oa_value *text = NULL;
    pause_allocation_faults();
    oa_status status = oa_value_to_json(value, flags, &text, ERR);
    resume_allocation_faults();
    assert_ok(status);
    return text;
}

void check_json(const oa_value *value, const char *expected, unsigned flags, const char *file,
                int line) {
    OA_AUTO(oa_value) parsed = json(expected);
    OA_AUTO(oa_value) wanted = written(parsed, flags);
    OA_AUTO(oa_value) got = value ? written(value, flags) : NULL;
    if (!oa_value_equal(wanted, got))
        fail_here(file, line, "expected: %s\n     got: %s", oa_value_string(wanted),
                  or_none(oa_value_string(got)));
}
