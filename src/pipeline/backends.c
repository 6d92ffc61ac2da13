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

const oa_value *oa__backend_choose(const oa__backend *backend, const oa_value *all) {
    const oa_value *settings =
        oa_value_kind(all) == OA_KIND_BOOL ? all : oa_value_get(all, backend->key);
    if (oa_value_kind(settings) == OA_KIND_MAP)
        return settings;
    return !settings || oa_value_bool(settings) ? oa_value_new_map() : NULL;
}

const oa_value *oa__backend_settings(const oa__backend *backend, const oa_pipeline *pipeline) {
    return oa__backend_choose(backend, oa_value_get(oa_pipeline_describe(pipeline), "telemetry"));
}

static bool is_map_or_switch(const oa_value *given) {
    return !given || oa_value_kind(given) == OA_KIND_MAP || oa_value_kind(given) == OA_KIND_BOOL;
}

oa_status oa__backends_check_settings(const oa_value *all, oa_error **err) {
    size_t known = 0;
    for (size_t i = 0; i < OA__BACKEND_COUNT; i++) {
        const oa_value *settings = oa_value_get(all, oa__backends[i].key);
        OA_AUTO(oa_value) description = NULL;
        known += settings && is_map_or_switch(settings);
        if (oa_value_kind(settings) == OA_KIND_MAP)
            OA_TRY(oa__backends[i].describe(settings, &description, err));
    }
    if (is_map_or_switch(all) && known == oa_value_count(all))
        return OA_OK;
    return oa_fail(err, OA_ERR_INVALID,
                   "telemetry settings are false, or a map of \"otel\" and \"langfuse\", each "
                   "with a map of flags or false");
}
