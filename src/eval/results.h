/* Reading an evaluation's `results`: a list with a map for each run. docs/evaluation.md lists the
 * keys. They may come from a file, so whatever is missing reads as nothing. */
#ifndef OA_EVAL_RESULTS_H
#define OA_EVAL_RESULTS_H

#include <openarmature/value.h>

/* The column in which a case that was made from a run says what that run did. */
#define OA__RECORDED "recorded"

/* Refuses a value that is no finished evaluation. */
OA_CHECKED oa_status oa__evaluation_check(const oa_value *evaluation, oa_error **err);

/* Gives a map from the text of each case's id to the list of its results. */
OA_CHECKED oa_status oa__results_by_case(const oa_value *results, oa_value **out, oa_error **err);
const oa_value *oa__case_id(const oa_value *runs);

/* One check's {score, error?, ...} in one result. */
const oa_value *oa__result_check(const oa_value *result, const oa_value *check);

typedef struct oa__case_score {
    double mean, lowest, highest;
    size_t errors;
} oa__case_score;

/* Of the first `count` of a case's runs, or of all that it has. */
oa__case_score oa__case_score_of(const oa_value *runs, const oa_value *check, size_t count);

/* Adds a {input_tokens, output_tokens, cost} to a sum, which may be NULL. Null is an unknown
 * figure, and stays only while no known one is added. */
OA_CHECKED oa_status oa__usage_sum(oa_value **sum, const oa_value *usage, oa_error **err);

/* summary.c */

/* Adds to `*evaluation`, which has its `definitions`, the figures of its results. They say nothing
 * of any one case. */
OA_CHECKED oa_status oa__summarize(oa_value **evaluation, const oa_value *results, oa_error **err);
/* Gives {CHECK: {mean, low, high, errors}}. `cases` is a list or a map of their lists of runs. */
OA_CHECKED oa_status oa__summarize_checks(const oa_value *definitions, const oa_value *cases,
                                          oa_value **out, oa_error **err);

/* findings.c: adds the results, and what stands out among them. `by` may be NULL. */
OA_CHECKED oa_status oa__add_findings(oa_value **evaluation, const oa_value *results,
                                      const char *by, oa_error **err);

#endif
