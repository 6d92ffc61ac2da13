/* The table of telemetry backends: how each one's exporter is opened, and how the file's flags
 * become its observer. telemetry.c and audit.c read it. It assumes a pipeline that has loaded. */
#include "pipeline/backends.h"

#include <openarmature/telemetry.h>

static oa_status observe_otel(const oa_value *settings, oa_sink *sink, oa_observer **out,
                              oa_error **err) {
    oa_otel_options options = {0};
    OA_TRY(oa_otel_options_read(settings, &options, err));
    return oa_otel_observer_new(sink, &options, out, err);
}

static oa_status describe_otel(const oa_value *settings, oa_value **out, oa_error **err) {
    oa_otel_options options = {0};
    OA_TRY(oa_otel_options_read(settings, &options, err));
    return oa_otel_options_describe(&options, out, err);
}

static oa_status observe_langfuse(const oa_value *settings, oa_sink *sink, oa_observer **out,
                                  oa_error **err) {
    oa_langfuse_options options = {0};
    OA_TRY(oa_langfuse_options_read(settings, &options, err));
    return oa_langfuse_observer_new(sink, &options, out, err);
}

static oa_status describe_langfuse(const oa_value *settings, oa_value **out, oa_error **err) {
    oa_langfuse_options options = {0};
    OA_TRY(oa_langfuse_options_read(settings, &options, err));
    return oa_langfuse_options_describe(&options, out, err);
}

const oa__backend oa__backends[OA__BACKEND_COUNT] = {
    {"otel", "OpenTelemetry", "OTEL_EXPORTER_OTLP_ENDPOINT", oa_otlp_exporter_from_environment,
     observe_otel, describe_otel},
    {"langfuse", "Langfuse", "LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY",
     oa_langfuse_exporter_from_environment, observe_langfuse, describe_langfuse},
};

const oa_value *oa__backend_settings(const oa__backend *backend, const oa_pipeline *pipeline) {
    const oa_value *all = oa_value_get(oa_pipeline_describe(pipeline), "telemetry");
    const oa_value *settings = oa_value_get(all, backend->key);
    return oa_value_kind(settings) == OA_KIND_MAP ? settings : NULL;
}
