/** @file
 *  Evaluations: a pipeline file run over a table of cases and scored by its `checks`, as `oa eval`
 *  does, and the comparison of two (docs/evaluation.md, which also lists the keys of each value).
 *
 *      oa_pipeline_options loading = {.store = store};
 *      oa_eval_options options = {.batch = &(oa_batch_options){.pipeline = &loading}};
 *      OA_TRY(oa_eval_run("tickets.yaml", "cases.csv", &options, &after, err));
 *      OA_TRY(oa_eval_load(store, "main", &before, err));
 *      OA_TRY(oa_eval_diff(before, after, &diff, err));
 *
 *  An evaluation is a plain value, so its JSON can stand in for it where there is no store.
 *  Messages name an option by its flag in `oa eval`, such as `--min` for `minimums`.
 *
 *  Threads: any.
 */
#ifndef OPENARMATURE_EVAL_H
#define OPENARMATURE_EVAL_H

#include <openarmature/cluster.h>

OA_BEGIN_DECLS

/** Scores one run. A failure counts as an error of the check.
 *  @param subject  `{state, case, run, meta}`.
 *  @param[out] out A boolean, a number from 0 to 1, or `{score, reason}`. We take it.
 *  Threads: any of ours, and calls overlap. */
typedef oa_status (*oa_eval_check_fn)(const oa_value *subject, void *data, oa_value **out,
                                      oa_error **err);

/** It travels in arrays, and will not change. */
typedef struct oa_eval_check {
    const char *name;
    oa_eval_check_fn function;
    void *data;
} oa_eval_check;

typedef struct oa_eval_options {
    /** As for any batch, except that the pipeline's `cache` is on by default, and failures pause it
     *  only if `max_failures` says so. `where`, `rerun_from`, `dry_run`, `allow_changes` and
     *  `provider_batch` are refused. */
    const oa_batch_options *batch;
    const char *name;            /**< NULL: the pipeline's, and a number. */
    uint64_t repeat;             /**< How often each case runs. 0: once. */
    const oa_eval_check *checks; /**< Beside the file's own. */
    size_t check_count;
    const oa_value *approved_tools; /**< A list of those that may run without being approved. */
    const char *by;                 /**< The column whose values make the `slices`. */
    const oa_value *minimums;       /**< `{CHECK: SCORE}`: a lower mean fails the gate. */
    const oa_value *against;        /**< An evaluation. A check that is worse fails the gate. */
    oa_cluster *cluster;            /**< Its workers run the cases. The checks run here. */
} oa_eval_options;

/** @param batch_size, pipeline_size Those of `*options->batch` and of its `*pipeline`. */
OA_API OA_CHECKED oa_status oa_eval_run_sized(const char *pipeline_path, const char *cases_path,
                                              const oa_eval_options *options, size_t size,
                                              size_t batch_size, size_t pipeline_size,
                                              oa_value **out, oa_error **err);
/** Runs the cases that are due and scores them all, blocking the calling thread. The same call
 *  again continues it, also after a crash.
 *  @param cases_path NULL takes the cases from the batch's `next_row`.
 *  @param[out] out The evaluation, whose `failures` are empty if it passed the gate. If it paused
 *                  or was cancelled, only `{name, unfinished}`, with the batch's summary. */
static inline OA_CHECKED oa_status oa_eval_run(const char *pipeline_path, const char *cases_path,
                                               const oa_eval_options *options, oa_value **out,
                                               oa_error **err) {
    return oa_eval_run_sized(pipeline_path, cases_path, options, sizeof *options,
                             sizeof(oa_batch_options), sizeof(oa_pipeline_options), out, err);
}

/** Streams each stored evaluation's figures, without its cases, oldest first. */
OA_API OA_CHECKED oa_status oa_eval_list(oa_store *store, oa_summary_fn visit, void *data,
                                         oa_error **err);
/** Gives a stored evaluation, less the runs that have been erased.
 *  @return OA_ERR_NOT_FOUND, or OA_ERR_CONFLICT if it has not finished. */
OA_API OA_CHECKED oa_status oa_eval_load(oa_store *store, const char *name, oa_value **out,
                                         oa_error **err);

/** Pairs the cases of two evaluations, and tests each check's difference.
 *  @return OA_ERR_INVALID if either value is no finished evaluation. */
OA_API OA_CHECKED oa_status oa_eval_diff(const oa_value *before, const oa_value *after,
                                         oa_value **out, oa_error **err);
/** Changes a list of evaluations in place, giving each the key `beaten_by`: the name of another
 *  that is ahead in one of quality, cost and time and behind in none, or null. */
OA_API OA_CHECKED oa_status oa_eval_rank(oa_value **evaluations, oa_error **err);
/** Gives a string: a JUnit XML document, with a suite for each evaluation of a list. */
OA_API OA_CHECKED oa_status oa_eval_to_junit(const oa_value *evaluations, oa_value **out,
                                             oa_error **err);

/** Gives a stored run as a case: its inputs, an `id`, and what it did under `recorded`.
 *  @param[out] out NULL, with OA_OK, for a run that is unknown, is still running, is a fork or
 *                  is an evaluation's own, or whose start the store does not have. */
OA_API OA_CHECKED oa_status oa_eval_case_from_run(oa_store *store, const char *run_id,
                                                  oa_value **out, oa_error **err);

OA_END_DECLS

#endif
