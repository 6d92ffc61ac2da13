/* The GenAI instruments (observability §11). */
#ifndef OA_TELEMETRY_MAPPING_METRICS_H
#define OA_TELEMETRY_MAPPING_METRICS_H

#include <openarmature/sys/sink.h>

/* Duration and tokens, from the closing scope of one request. Other scopes have none. */
OA_CHECKED oa_status oa__measure_request(const oa_sink_backend *sink, const oa_event *event,
                                         oa_error **err);
/* The use of the prompt's token budget, from the event that ends a model call. */
OA_CHECKED oa_status oa__measure_budget(const oa_sink_backend *sink, const oa_event *event,
                                        oa_error **err);

#endif
