/* Sends an evaluation's scores to Langfuse, under the settings of the pipeline's telemetry. */
#ifndef OA_PIPELINE_EVAL_SEND_SCORES_H
#define OA_PIPELINE_EVAL_SEND_SCORES_H

#include <openarmature/pipeline.h>

/* Gives {run_id, trace_id, at, checks}, or leaves `*out` NULL if Langfuse has no trace of the run.
 * `checks` is {NAME: {score, reason?, error?}}. */
OA_CHECKED oa_status oa__scored_trace(const oa_value *record, const oa_value *checks,
                                      oa_value **out, oa_error **err);
/* `traces` is a list of those. What does not arrive is logged, and is no failure. */
OA_CHECKED oa_status oa__send_scores(const oa_pipeline *pipeline, const oa_value *traces,
                                     const oa_cancel *cancel, oa_error **err);

#endif
