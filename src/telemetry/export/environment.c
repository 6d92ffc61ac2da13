/* Opens an exporter from the OTEL_* or LANGFUSE_* variables. Hosts and pipeline/backends.c call it.
 * The variables hold credentials, so an error names a variable and never quotes it. */
#include "base/memory.h"
#include "telemetry/export/environment_variable.h"
#include "telemetry/export/exporter.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void free_secret(char **text) {
    oa__free_secret(*text);
}
#define SECRET(name) __attribute__((cleanup(free_secret))) char *name = NULL

static oa__variable get(const char *name) {
    return oa__variable_get("%s", name);
}

/* The signal's own form, or the general one if `route` is NULL. */
static oa__variable get_setting(const oa__route *route, const char *setting) {
    if (!route)
        return oa__variable_get("OTEL_EXPORTER_OTLP_%s", setting);
    return oa__variable_get("OTEL_EXPORTER_OTLP_%s_%s", oa__signals[route->signal].variable,
                            setting);
}

static oa__variable get_otlp(const oa__route *route, const char *setting) {
    return oa__variable_or(get_setting(route, setting), get_setting(NULL, setting));
}

static oa_status name_variable(const oa__variable *variable, oa_status status, oa_error **err) {
    return status == OA_OK ? OA_OK : oa_error_wrap(err, status, "%s", variable->name);
}

static oa_status set_resource(oa__export_settings *settings, const char *key, const char *name,
                              oa_error **err) {
    oa__variable variable = get(name);
    if (!variable.text)
        return OA_OK;
    return oa_value_set_take(&settings->resource, key,
                             OA_TEMP(oa_value_new_text(variable.text, variable.length)), err);
}

static oa_status read_resource(oa__export_settings *settings, oa_error **err) {
    OA_TRY(oa__variable_pairs(get("OTEL_RESOURCE_ATTRIBUTES"), &settings->resource, err));
    return set_resource(settings, "service.name", "OTEL_SERVICE_NAME", err);
}

static void read_batching(oa__route *route) {
    if (route->signal == OA__METRICS) {
        oa__variable_count(get("OTEL_METRIC_EXPORT_INTERVAL"), 1, &route->delay_ms);
        oa__variable_timeout(get("OTEL_METRIC_EXPORT_TIMEOUT"), &route->batch_timeout_ms);
        return;
    }
    const char *prefix = route->signal == OA__TRACES ? "OTEL_BSP" : "OTEL_BLRP";
    oa__variable_count(oa__variable_get("%s_SCHEDULE_DELAY", prefix), 0, &route->delay_ms);
    oa__variable_timeout(oa__variable_get("%s_EXPORT_TIMEOUT", prefix), &route->batch_timeout_ms);
    oa__variable_count(oa__variable_get("%s_MAX_QUEUE_SIZE", prefix), 1, &route->queue_items);
    oa__variable_count(oa__variable_get("%s_MAX_EXPORT_BATCH_SIZE", prefix), 1,
                       &route->batch_items);
}

static void read_attribute_limit(const oa__route *route, const char *limit, uint64_t *setting) {
    const char *item = route->signal == OA__TRACES ? "SPAN" : "LOGRECORD";
    oa__variable_count(oa__variable_or(oa__variable_get("OTEL_%s_ATTRIBUTE_%s_LIMIT", item, limit),
                                       oa__variable_get("OTEL_ATTRIBUTE_%s_LIMIT", limit)),
                       0, setting);
}

static void read_limits(oa__route *route) {
    if (route->signal == OA__METRICS)
        return;
    read_attribute_limit(route, "COUNT", &route->limits.attributes);
    read_attribute_limit(route, "VALUE_LENGTH", &route->limits.characters);
    if (route->signal == OA__TRACES) {
        oa__variable_count(get("OTEL_SPAN_EVENT_COUNT_LIMIT"), 0, &route->limits.events);
        oa__variable_count(get("OTEL_SPAN_LINK_COUNT_LIMIT"), 0, &route->limits.links);
    }
}

static void read_compression(oa__route *route, oa__variable variable) {
    route->gzip = oa__variable_choice(variable, WORDS("none", "gzip"), route->gzip);
}

static void read_sampler(oa__export_settings *settings) {
    enum {
        ALWAYS_ON,
        ALWAYS_OFF,
        RATIO,
        PARENT_BASED
    };
    int sampler = oa__variable_choice(get("OTEL_TRACES_SAMPLER"),
                                      WORDS("always_on", "always_off", "traceidratio",
                                            "parentbased_always_on", "parentbased_always_off",
                                            "parentbased_traceidratio"),
                                      PARENT_BASED + ALWAYS_ON);
    settings->follow_parent = sampler >= PARENT_BASED;
    settings->sample_ratio = sampler % PARENT_BASED == ALWAYS_OFF ? 0 : 1;
    if (sampler % PARENT_BASED == RATIO)
        oa__variable_ratio(get("OTEL_TRACES_SAMPLER_ARG"), &settings->sample_ratio);
}

static oa_status read_headers(oa__route *route, oa__variable variable, oa_error **err) {
    OA_AUTO(oa_value) headers = NULL;
    OA_TRY(oa__variable_pairs(variable, &headers, err));
    return name_variable(&variable, oa__route_add_headers(route, headers, err), err);
}

static oa_status read_certificates(oa__route *route, oa_error **err) {
    SECRET(ca);
    SECRET(certificate);
    SECRET(key);
    OA_TRY(oa__variable_copy(get_otlp(route, "CERTIFICATE"), &ca, err));
    OA_TRY(oa__variable_copy(get_otlp(route, "CLIENT_CERTIFICATE"), &certificate, err));
    OA_TRY(oa__variable_copy(get_otlp(route, "CLIENT_KEY"), &key, err));
    oa_http_options options = {.ca_file = ca, .certificate_file = certificate, .key_file = key};
    oa_status status = oa_http_new(&options, &route->http, err);
    return status == OA_OK
               ? OA_OK
               : oa_error_wrap(err, status, "OTEL_EXPORTER_OTLP_*CERTIFICATE or *CLIENT_KEY");
}

/* A signal is on if it has an endpoint, or if its exporter is named. */
static oa_status read_endpoint(oa__route *route, oa_error **err) {
    enum {
        OTLP,
        NONE,
        UNSET
    };
    oa__variable name = oa__variable_get("OTEL_%s_EXPORTER", oa__signals[route->signal].variable);
    int exporter = oa__variable_choice(name, WORDS("otlp", "none"), UNSET);
    oa__variable endpoint = get_otlp(route, "ENDPOINT");
    if (exporter == NONE || (exporter == UNSET && !endpoint.text))
        return OA_OK;
    SECRET(url);
    OA_TRY(oa__variable_copy(endpoint, &url, err));
    const char *path = get_setting(route, "ENDPOINT").text ? "" : NULL;
    return name_variable(
        &endpoint, oa__route_set_endpoint(route, url ? url : "http://localhost:4318", path, err),
        err);
}

/* `route` chooses the form of the variables, as for get_setting(). */
static oa_status read_transport(oa__route *into, const oa__route *route, oa_error **err) {
    into->json = oa__variable_choice(get_setting(route, "PROTOCOL"),
                                     WORDS("http/protobuf", "http/json"), into->json);
    read_compression(into, get_setting(route, "COMPRESSION"));
    oa__variable_timeout(get_setting(route, "TIMEOUT"), &into->request_timeout_ms);
    return read_headers(into, get_setting(route, "HEADERS"), err);
}

static oa_status read_route(oa__route *route, const oa__route *general, oa_error **err) {
    route->json = general->json;
    route->gzip = general->gzip;
    route->request_timeout_ms = general->request_timeout_ms;
    route->headers = oa_value_ref(general->headers);
    OA_TRY(read_transport(route, route, err));
    read_batching(route);
    read_limits(route);
    return read_certificates(route, err);
}

/* The general forms are read once, so that a mistake in one is logged once. */
static oa_status read_routes(oa__export_settings *settings, oa_error **err) {
    OA__EXPORT_SETTINGS(general);
    OA_TRY(read_transport(general.routes, NULL, err));
    for (oa__signal signal = 0; signal < OA__SIGNAL_COUNT; signal++)
        if (settings->routes[signal].url)
            OA_TRY(read_route(&settings->routes[signal], general.routes, err));
    return OA_OK;
}

static bool is_sdk_disabled(void) {
    return oa__variable_choice(get("OTEL_SDK_DISABLED"), WORDS("false", "true"), false);
}

oa_status oa_otlp_exporter_from_environment_sized(const oa_exporter_options *options, size_t size,
                                                  oa_sink **out, oa_error **err) {
    *out = NULL;
    if (is_sdk_disabled())
        return OA_OK;
    OA__EXPORT_SETTINGS(settings);
    bool wanted = false;
    for (oa__signal signal = 0; signal < OA__SIGNAL_COUNT; signal++) {
        OA_TRY(read_endpoint(&settings.routes[signal], err));
        wanted = wanted || settings.routes[signal].url;
    }
    if (!wanted)
        return OA_OK;
    OA_TRY(read_routes(&settings, err));
    OA_TRY(read_resource(&settings, err));
    read_sampler(&settings);
    /* For counters and histograms, "lowmemory" is delta too. */
    settings.delta = oa__variable_choice(get_setting(NULL, "METRICS_TEMPORALITY_PREFERENCE"),
                                         WORDS("cumulative", "delta", "lowmemory"), 0) != 0;
    return oa__exporter_new(&settings, options, size, out, err);
}

static oa_status read_langfuse_endpoint(oa__export_settings *settings, oa__variable public_key,
                                        oa__variable secret_key, oa_error **err) {
    oa__variable base = oa__variable_or(
        get("LANGFUSE_BASE_URL"), oa__variable_or(get("LANGFUSE_HOST"), get("LANGFUSE_BASEURL")));
    SECRET(url);
    SECRET(path);
    SECRET(user);
    SECRET(password);
    OA_TRY(oa__variable_copy(base, &url, err));
    OA_TRY(oa__variable_copy(get("LANGFUSE_OTEL_TRACES_EXPORT_PATH"), &path, err));
    OA_TRY(oa__variable_copy(public_key, &user, err));
    OA_TRY(oa__variable_copy(secret_key, &password, err));
    return name_variable(&base,
                         oa__export_set_langfuse_route(settings,
                                                       url ? url : "https://cloud.langfuse.com",
                                                       path, user, password, err),
                         err);
}

/* The OTLP headers and certificates are another backend's, and are never read here. */
static void read_langfuse_tuning(oa__export_settings *settings) {
    oa__route *route = &settings->routes[OA__TRACES];
    read_batching(route);
    oa__variable_seconds(get("LANGFUSE_FLUSH_INTERVAL"), &route->delay_ms);
    oa__variable_count(get("LANGFUSE_FLUSH_AT"), 1, &route->batch_items);
    oa__variable_seconds(get("LANGFUSE_TIMEOUT"), &route->request_timeout_ms);
    read_compression(
        route, oa__variable_or(get("LANGFUSE_OTEL_COMPRESSION"), get_otlp(route, "COMPRESSION")));
    oa__variable_ratio(get("LANGFUSE_SAMPLE_RATE"), &settings->sample_ratio);
}

oa_status oa_langfuse_exporter_from_environment_sized(const oa_exporter_options *options,
                                                      size_t size, oa_sink **out, oa_error **err) {
    *out = NULL;
    oa__variable public_key = get("LANGFUSE_PUBLIC_KEY");
    oa__variable secret_key = get("LANGFUSE_SECRET_KEY");
    /* A switch that cannot be read was more likely meant to stop export than to allow it. */
    oa__variable enabled = get("LANGFUSE_TRACING_ENABLED");
    if ((!public_key.text && !secret_key.text) || is_sdk_disabled() ||
        (enabled.text && !oa__variable_is(enabled, "true") && !oa__variable_is(enabled, "1")))
        return OA_OK;
    if (!public_key.text || !secret_key.text)
        return oa_fail(err, OA_ERR_INVALID, "LANGFUSE_%s_KEY is set, but LANGFUSE_%s_KEY is not",
                       public_key.text ? "PUBLIC" : "SECRET",
                       public_key.text ? "SECRET" : "PUBLIC");
    OA__EXPORT_SETTINGS(settings);
    OA_TRY(read_langfuse_endpoint(&settings, public_key, secret_key, err));
    read_langfuse_tuning(&settings);
    OA_TRY(read_resource(&settings, err));
    OA_TRY(set_resource(&settings, "langfuse.environment", "LANGFUSE_TRACING_ENVIRONMENT", err));
    OA_TRY(set_resource(&settings, "langfuse.release", "LANGFUSE_RELEASE", err));
    return oa__exporter_new(&settings, options, size, out, err);
}
