/* What the library asks of a pipeline's telemetry beyond the public header. */
#ifndef OA_PIPELINE_TELEMETRY_H
#define OA_PIPELINE_TELEMETRY_H

#include <openarmature/pipeline_telemetry.h>

/* As oa_telemetry_start(), but it stores no spans: for a store that nobody will be able to read. */
OA_CHECKED oa_status oa__telemetry_start_exporting(const oa_pipeline *pipeline,
                                                   const oa_telemetry_options *options,
                                                   oa_telemetry **out, oa_error **err);

#endif
