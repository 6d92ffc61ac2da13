/* Groups an evaluation's results by case, and reads their scores. The summary, the comparison and
 * the JUnit report call it, so that all take the case, and not the run, as their unit. */
#include "eval/results.h"

#include "base/memory.h"
#include "base/value/builders.h"
#include "table/cells.h"

#include <math.h>

oa_status oa__evaluation_check(const oa_value *evaluation, oa_error **err) {
    const oa_value *results = oa_value_get(evaluation, "results");
    bool is_valid = oa__field_text(evaluation, "name") && oa_value_kind(results) == OA_KIND_LIST &&
                    oa_value_kind(oa_value_get(evaluation, "definitions")) == OA_KIND_MAP;
    for (size_t i = 0; is_valid && i < oa_value_count(results); i++)
        is_valid = oa__field(oa_value_at(results, i), "id") != NULL;
    if (is_valid)
        return OA_OK;
    return oa_fail(err, OA_ERR_INVALID,
                   "this is not a finished evaluation, such as `oa eval --output` writes");
}

oa_status oa__results_by_case(const oa_value *results, oa_value **out, oa_error **err) {
    *out = oa_value_new_map();
    for (size_t i = 0; i < oa_value_count(results); i++) {
        const oa_value *result = oa_value_at(results, i);
        OA_AUTO(oa_value) key = NULL;
        OA_TRY(oa__cell_as_text(oa_value_get(result, "id"), &key, err));
        OA_AUTO(oa_value) runs = oa_value_ref(oa_value_find(*out, key));
        OA_TRY(oa_value_append(&runs, result, err));
        OA_TRY(oa_value_put(out, key, runs, err));
    }
    return OA_OK;
}

const oa_value *oa__case_id(const oa_value *runs) {
    return oa_value_get(oa_value_at(runs, 0), "id");
}

const oa_value *oa__result_check(const oa_value *result, const oa_value *check) {
    return oa_value_find(oa_value_get(result, "checks"), check);
}

oa__case_score oa__case_score_of(const oa_value *runs, const oa_value *check, size_t count) {
    oa__case_score all = {.lowest = 1};
    count = count < oa_value_count(runs) ? count : oa_value_count(runs);
    for (size_t i = 0; i < count; i++) {
        const oa_value *entry = oa__result_check(oa_value_at(runs, i), check);
        double score = oa_value_float(oa_value_get(entry, "score"));
        all.mean += score;
        all.lowest = fmin(all.lowest, score);
        all.highest = fmax(all.highest, score);
        all.errors += !entry || oa__field(entry, "error");
    }
    all.mean /= count ? (double)count : 1;
    return all;
}

oa_status oa__usage_sum(oa_value **sum, const oa_value *usage, oa_error **err) {
    static const char *const keys[] = {"input_tokens", "output_tokens", "cost"};
    for (size_t i = 0; i < OA__COUNT(keys); i++) {
        const oa_value *before = oa__field(*sum, keys[i]);
        const oa_value *more = oa__field(usage, keys[i]);
        double both = oa_value_float(before) + oa_value_float(more);
        oa_value *figure = !before && !more          ? oa_value_new_null()
                           : i + 1 < OA__COUNT(keys) ? oa_value_new_int((int64_t)fmin(both, 1e18))
                                                     : oa_value_new_float(both);
        OA_TRY(oa_value_set_take(sum, keys[i], &figure, err));
    }
    return OA_OK;
}
