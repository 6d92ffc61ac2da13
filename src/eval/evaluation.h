/* What the parts of an evaluation share while it runs. `err` is never NULL here. */
#ifndef OA_EVAL_EVALUATION_H
#define OA_EVAL_EVALUATION_H

#include "batch/batch.h"
#include "pipeline/eval/check_list.h"

#include <openarmature/eval.h>

typedef struct oa__evaluation {
    oa_eval_options options; /* with `repeat` filled in */
    oa_batch_options batch_options;
    oa_pipeline_options loading; /* it owns a reference to the store, which is never NULL */

    oa_pipeline *pipeline; /* with its judges. The batch loads its own, to run. */
    const oa__check_list *checks;
    oa_value *definitions; /* {CHECK: hash}: the file's checks, and then the host's with null */
    oa_value *cases;       /* a list of {id, case} */
    oa_value *rows;        /* for the batch: each case `repeat` times in a row */

    char id[OA__BATCH_ID_SIZE]; /* of the batch */
    oa_batch *batch;
    oa_graph *judging;
} oa__evaluation;

static inline oa__batch_listener oa__evaluation_listener(const oa__evaluation *self) {
    return (oa__batch_listener){self->batch_options.on_event, self->batch_options.data};
}

/* cases.c: sets `cases` and `rows`. A row that cannot run refuses the whole table. */
OA_CHECKED oa_status oa__cases_read(oa__evaluation *self, const char *path, oa_error **err);

/* choose.c: sets `id` to that of a stored evaluation to go on with, or else stores a new one. */
OA_CHECKED oa_status oa__evaluation_choose(oa__evaluation *self, oa_error **err);

/* subject.c: gives {state, case, run, meta}, which is what a check sees. `result` is the record as
 * oa_pipeline_stored_result() shows it. */
OA_CHECKED oa_status oa__subject_describe(const oa__evaluation *self, const oa_value *columns,
                                          const oa_value *record, const oa_value *result,
                                          oa_value **out, oa_error **err);

/* One run that is being scored. */
typedef struct oa__graded_run {
    const oa_value *subject;
    const oa_value *sample; /* [the case's id, which repeat] */
    oa_value *judges_usage; /* the sum so far */
    bool is_scripted;       /* a canned reply was used */
} oa__graded_run;

/* checks.c: gives {CHECK: {score, error?, reason?, expected?, actual?}}. It fails only for what
 * stops the evaluation: cancellation, memory, the store, or a judge's reason to pause. */
OA_CHECKED oa_status oa__checks_score(const oa__evaluation *self, oa__graded_run *run,
                                      oa_value **out, oa_error **err);

/* judge.c */

/* Sets `judging`. */
OA_CHECKED oa_status oa__judging_open(oa__evaluation *self, oa_error **err);
/* Gives {score, reason}, from the store if the judge has been asked this before. */
OA_CHECKED oa_status oa__judge_ask(const oa__evaluation *self, const oa__check *check,
                                   const oa_value *rubric, const oa_value *input,
                                   oa__graded_run *run, oa_value **out, oa_error **err);

/* scoring.c: once the batch has no pending row, scores and stores each run, and gives the list of
 * their results. */
OA_CHECKED oa_status oa__score_runs(const oa__evaluation *self, oa_value **out, oa_error **err);

/* gate.c */

/* Refuses `minimums` or an `against` that could not be applied, before anything is paid for. */
OA_CHECKED oa_status oa__gate_check_options(const oa__evaluation *self, oa_error **err);
/* Adds `failures`, and `diff` if there is an `against`. */
OA_CHECKED oa_status oa__gate_apply(const oa_eval_options *options, oa_value **evaluation,
                                    oa_error **err);

#endif
