/* Decides whether an evaluation passes: its checks have no errors, reach their minimums and are no
 * worse than in an earlier one. evaluate.c calls it. A comparison that has nothing to compare
 * fails, since a gate that cannot fail would pass for one that holds. */
#include "base/value/builders.h"
#include "eval/evaluation.h"
#include "eval/results.h"
#include "eval/statistics.h"

#include <inttypes.h>

oa_status oa__gate_check_options(const oa__evaluation *self, oa_error **err) {
    const oa_value *minimums = self->options.minimums;
    for (size_t i = 0; i < oa_value_count(minimums); i++) {
        const oa_value *name = oa_value_key_at(minimums, i);
        const oa_value *least = oa_value_at(minimums, i);
        if (!name || !oa__is_number(least) || oa_value_float(least) < 0 ||
            oa_value_float(least) > 1)
            return oa_fail(err, OA_ERR_INVALID, "--min takes a check and a score from 0 to 1");
        if (!oa_value_find(self->definitions, name))
            return oa_error_wrap(
                err, oa__fail_unknown("check", oa_value_string(name), self->definitions, err),
                "--min");
    }
    oa_status status =
        self->options.against ? oa__evaluation_check(self->options.against, err) : OA_OK;
    return status ? oa_error_wrap(err, status, "--against") : OA_OK;
}

/* `check` is NULL for a failure of the whole evaluation. */
OA_PRINTF(3, 4)
static void add_failure(oa_value **failures, const oa_value *check, const char *format, ...) {
    OA__BUFFER(message);
    va_list arguments;
    va_start(arguments, format);
    oa__buffer_vformat(&message, format, arguments);
    va_end(arguments);
    oa__list_push(failures, oa_value_pack("{s:v, s:t}", "check", check, "message",
                                          oa__buffer_value(&message)));
}

static double number_at(const oa_value *map, const char *key) {
    return oa_value_float(oa_value_get(map, key));
}

static void apply_minimums(const oa_value *minimums, const oa_value *checks, oa_value **failures) {
    for (size_t i = 0; i < oa_value_count(checks); i++) {
        const oa_value *name = oa_value_key_at(checks, i);
        int64_t errors = oa_value_int(oa_value_get(oa_value_at(checks, i), "errors"));
        double mean = number_at(oa_value_at(checks, i), "mean");
        double least = oa_value_float(oa_value_find(minimums, name));
        if (errors > 0)
            add_failure(failures, name, "%s could not be computed for %" PRId64 " run%s",
                        oa_value_string(name), errors, errors == 1 ? "" : "s");
        if (mean < least - OA__SAME_SCORE)
            add_failure(failures, name, "%s is %.4g, below its minimum of %g",
                        oa_value_string(name), mean, least);
    }
}

static void apply_diff(const oa_value *diff, oa_value **failures) {
    const char *other = oa_value_string(oa_value_get(diff, "before"));
    const oa_value *checks = oa_value_get(diff, "checks");
    bool has_cases = oa_value_int(oa_value_get(diff, "cases")) > 0;
    if (!has_cases || oa_value_count(checks) == 0) {
        add_failure(failures, NULL, "it has no %s in common with %s", has_cases ? "check" : "case",
                    other);
        return;
    }
    for (size_t i = 0; i < oa_value_count(checks); i++) {
        const oa_value *name = oa_value_key_at(checks, i);
        const oa_value *figures = oa_value_at(checks, i);
        if (number_at(figures, "cases") == 0)
            add_failure(failures, name, "%s has no case that is scored both here and in %s",
                        oa_value_string(name), other);
        if (oa__field_is(figures, "verdict", "worse"))
            add_failure(failures, name,
                        "%s is worse than in %s: it fell from %.3f to %.3f (p = %.2g)",
                        oa_value_string(name), other, number_at(figures, "before"),
                        number_at(figures, "after"), number_at(figures, "adjusted_p"));
    }
}

oa_status oa__gate_apply(const oa_eval_options *options, oa_value **evaluation, oa_error **err) {
    OA_AUTO(oa_value) failures = oa_value_new_list();
    apply_minimums(options->minimums, oa_value_get(*evaluation, "checks"), &failures);
    if (options->against) {
        OA_AUTO(oa_value) diff = NULL;
        OA_TRY(oa_eval_diff(options->against, *evaluation, &diff, err));
        apply_diff(diff, &failures);
        OA_TRY(oa_value_set(evaluation, "diff", diff, err));
    }
    return oa_value_set(evaluation, "failures", failures, err);
}
