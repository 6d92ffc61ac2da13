/* An evaluation's scores as the `score-create` events of Langfuse's ingestion API. */
#ifndef OA_TELEMETRY_MAPPING_LANGFUSE_SCORES_H
#define OA_TELEMETRY_MAPPING_LANGFUSE_SCORES_H

#include <openarmature/telemetry.h>

/* `traces` is a list of {run_id, trace_id, at, checks: {NAME: {score, reason?, error?}}}. A check
 * that has an error has no score to send. */
OA_CHECKED oa_status oa__langfuse_score_events(const oa_langfuse_options *options,
                                               const oa_value *traces, oa_value **out,
                                               oa_error **err);

#endif
