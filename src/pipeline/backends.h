/* The telemetry backends that a pipeline file can name. Running and auditing both go
 * through this table, so they read the same settings in the same way. */
#ifndef OA_PIPELINE_BACKENDS_H
#define OA_PIPELINE_BACKENDS_H

#include <openarmature/exporter.h>
#include <openarmature/pipeline.h>

enum {
    OA__LANGFUSE_BACKEND = 1,
    OA__BACKEND_COUNT = 2
};

typedef struct oa__backend {
    const char *key; /* in the file's `telemetry` */
    const char *name;
    const char *variables; /* those that turn it on */
    /* The sink is NULL unless the environment asks for it. */
    oa_status (*open)(const oa_exporter_options *options, oa_sink **out, oa_error **err);
    oa_status (*observe)(const oa_value *settings, oa_sink *sink, oa_observer **out,
                         oa_error **err);
    /* Gives the channels, as oa_otel_options_describe() does. */
    oa_status (*describe)(const oa_value *settings, oa_value **out, oa_error **err);
} oa__backend;

extern const oa__backend oa__backends[OA__BACKEND_COUNT];

/* NULL if the file switches the backend off. */
const oa_value *oa__backend_settings(const oa__backend *backend, const oa_pipeline *pipeline);
/* The same from a host's settings for all backends, which the next function has accepted. */
const oa_value *oa__backend_choose(const oa__backend *backend, const oa_value *all);
/* Refuses what the loader would refuse as a file's `telemetry`. `all` may be NULL. */
OA_CHECKED oa_status oa__backends_check_settings(const oa_value *all, oa_error **err);

#endif
