/* Works out an evaluation's figures from its results: each check's mean and interval, the cost and
 * the time. They are stored with the batch and outlast `oa erase`, so they hold nothing of a case.
 */
#include "base/memory.h"
#include "base/value/builders.h"
#include "eval/results.h"
#include "eval/statistics.h"

oa_status oa__summarize_checks(const oa_value *definitions, const oa_value *cases, oa_value **out,
                               oa_error **err) {
    size_t count = oa_value_count(cases);
    OA__AUTO(double) scores = oa__calloc(count, sizeof *scores);
    OA_TRY(oa__made(scores, err));
    *out = oa_value_new_map();
    for (size_t i = 0; i < oa_value_count(definitions); i++) {
        const oa_value *check = oa_value_key_at(definitions, i);
        size_t errors = 0;
        for (size_t j = 0; j < count; j++) {
            oa__case_score score = oa__case_score_of(oa_value_at(cases, j), check, SIZE_MAX);
            scores[j] = score.mean;
            errors += score.errors;
        }
        oa__estimate estimate = oa__estimate_mean(scores, count);
        OA_AUTO(oa_value) figures =
            oa_value_pack("{s:f, s:f, s:f, s:I}", "mean", estimate.mean, "low", estimate.low,
                          "high", estimate.high, "errors", (int64_t)errors);
        OA_TRY(oa_value_put(out, check, figures, err));
    }
    return OA_OK;
}

static oa_value *describe_times(const oa_value *results) {
    size_t count = oa_value_count(results);
    OA__AUTO(double) seconds = oa__calloc(count + 1, sizeof *seconds);
    if (!seconds)
        return NULL;
    for (size_t i = 0; i < count; i++)
        seconds[i] = oa_value_float(oa_value_get(oa_value_at(results, i), "seconds"));
    count += count == 0;
    return oa_value_pack("{s:f, s:f}", "median", oa__quantile(seconds, count, 0.5), "p95",
                         oa__quantile(seconds, count, 0.95));
}

static oa_status add_total(oa_value **evaluation, const oa_value *results, const char *key,
                           oa_error **err) {
    OA_AUTO(oa_value) sum = NULL;
    OA_TRY(oa__usage_sum(&sum, NULL, err));
    for (size_t i = 0; i < oa_value_count(results); i++)
        OA_TRY(oa__usage_sum(&sum, oa_value_get(oa_value_at(results, i), key), err));
    return oa_value_set(evaluation, key, sum, err);
}

static oa_value *count_runs(const oa_value *results) {
    int64_t completed = 0;
    int64_t failed = 0;
    int64_t suspended = 0;
    int64_t scripted = 0;
    for (size_t i = 0; i < oa_value_count(results); i++) {
        const oa_value *result = oa_value_at(results, i);
        completed += oa__field_is(result, "status", "completed");
        failed += oa__field_is(result, "status", "failed");
        suspended += oa__field_is(result, "status", "suspended");
        scripted += oa_value_bool(oa_value_get(result, "scripted"));
    }
    return oa_value_pack("{s:I, s:I, s:I, s:I}", "completed", completed, "failed", failed,
                         "suspended", suspended, "scripted", scripted);
}

oa_status oa__summarize(oa_value **evaluation, const oa_value *results, oa_error **err) {
    OA_AUTO(oa_value) cases = NULL;
    OA_AUTO(oa_value) checks = NULL;
    OA_TRY(oa__results_by_case(results, &cases, err));
    OA_TRY(oa__summarize_checks(oa_value_get(*evaluation, "definitions"), cases, &checks, err));
    OA_AUTO(oa_value) figures =
        oa_value_pack("{s:I, s:t, s:v, s:t}", "cases", (int64_t)oa_value_count(cases), "runs",
                      count_runs(results), "checks", checks, "seconds", describe_times(results));
    OA_TRY(oa__made(figures, err));
    OA_TRY(oa_value_extend(evaluation, figures, err));
    OA_TRY(add_total(evaluation, results, "usage", err));
    OA_TRY(add_total(evaluation, results, "uncached_usage", err));
    return add_total(evaluation, results, "judges_usage", err);
}
