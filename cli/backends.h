/* The two telemetry backends, so that running and auditing read the same settings the same way. */
#ifndef CLI_BACKENDS_H
#define CLI_BACKENDS_H

#include "command.h"

enum {
    CLI_OTEL,
    CLI_LANGFUSE,
    CLI_BACKENDS
};

typedef struct cli_backend {
    const char *key; /* in the file's `telemetry` */
    const char *name;
    const char *variables; /* those that turn it on */
    /* The sink is NULL unless the environment asks for it. */
    oa_status (*open)(const oa_exporter_options *options, oa_sink **out, oa_error **err);
    oa_status (*observe)(const oa_value *settings, oa_sink *sink, oa_observer **out,
                         oa_error **err);
    /* Gives the channels, as oa_otel_options_describe() does. */
    oa_status (*describe)(const oa_value *settings, oa_value **out, oa_error **err);
} cli_backend;

extern const cli_backend cli_backends[CLI_BACKENDS];

/* NULL if the file switches the backend off. */
const oa_value *cli_backend_settings(const cli_backend *backend, const oa_pipeline *pipeline);

#endif
