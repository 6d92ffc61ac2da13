/* Holds an exporter's defaults, lays the caller's options over them, and prepares each signal's URL
 * and headers. exporter.c and environment.c call it before anything is sent. The options come last,
 * so they outrank the environment. */
#include "base/memory.h"
#include "base/options.h"
#include "base/text.h"
#include "net/http.h"
#include "telemetry/export/exporter.h"

#include <errno.h>
#include <string.h>

#define SDK_NAME "openarmature-c"

_Static_assert(sizeof(oa_exporter_options) == 3 * sizeof(void *) + 56, "no implicit padding");

oa__export_settings oa__export_defaults(void) {
    static const uint64_t delays_ms[] = {
        [OA__TRACES] = 5000, [OA__LOGS] = 1000, [OA__METRICS] = 60000};
    oa__export_settings settings = {.sample_ratio = 1, .follow_parent = true};
    for (oa__signal signal = 0; signal < OA__SIGNAL_COUNT; signal++)
        settings.routes[signal] = (oa__route){.signal = signal,
                                              .backend = "OpenTelemetry",
                                              .request_timeout_ms = 10000,
                                              .batch_timeout_ms = 30000,
                                              .delay_ms = delays_ms[signal],
                                              .batch_bytes = OA__EXPORT_DEFAULT_BATCH_BYTES,
                                              .batch_items = OA_UNLIMITED,
                                              .queue_bytes = OA__EXPORT_DEFAULT_QUEUE_BYTES,
                                              .queue_items = OA_UNLIMITED,
                                              .limits = OA__OTLP_NO_LIMITS};
    return settings;
}

void oa__export_settings_free(oa__export_settings *settings) {
    for (oa__signal signal = 0; signal < OA__SIGNAL_COUNT; signal++) {
        oa__route *route = &settings->routes[signal];
        oa__free_secret(route->url);
        oa_value_free(route->headers);
        oa_http_free(route->http);
        oa__buffer_free(&route->resource);
    }
    oa__free_secret(settings->scores_url);
    oa_value_free(settings->resource);
}

oa_status oa__route_set_endpoint(oa__route *route, const char *url, const char *path,
                                 oa_error **err) {
    OA_TRY(oa__http_check_url(url, err));
    char own_path[16];
    (void)snprintf(own_path, sizeof own_path, "v1/%s", oa__signals[route->signal].name);
    OA__BUFFER(whole);
    if (path && !*path)
        oa__buffer_append_string(&whole, url);
    else
        oa__url_join(&whole, url, path ? path : own_path);
    OA_TRY(oa__buffer_check(&whole, err));
    OA_TRY(oa__http_check_url(whole.bytes, err));
    route->url = OA_MOVE(whole.bytes);
    return OA_OK;
}

oa_status oa__route_add_headers(oa__route *route, const oa_value *headers, oa_error **err) {
    OA_TRY(oa__http_check_headers(headers, err));
    for (size_t i = 0; i < oa_value_count(headers); i++) {
        const oa_value *name = oa_value_key_at(headers, i);
        for (size_t k = 0; k < oa_value_count(route->headers); k++) {
            const oa_value *known = oa_value_key_at(route->headers, k);
            if (strcasecmp(oa_value_string(known), oa_value_string(name)) == 0)
                name = known;
        }
        OA_AUTO(oa_value) key = oa_value_ref(name);
        OA_TRY(oa_value_put(&route->headers, key, oa_value_at(headers, i), err));
    }
    return OA_OK;
}

static oa_value *basic_credentials(const char *user, const char *password) {
    char *pair = oa__format("%s:%s", user, password);
    if (!pair)
        return NULL;
    OA__BUFFER(text);
    oa__buffer_append_string(&text, "Basic ");
    oa__base64_append(&text, pair, strlen(pair));
    oa_value *credentials = text.failed ? NULL : oa_value_new_string(text.bytes);
    oa__free_secret(pair);
    oa__free_secret(OA_MOVE(text.bytes));
    return credentials;
}

oa_status oa__export_set_langfuse_route(oa__export_settings *settings, const char *base_url,
                                        const char *path, const char *public_key,
                                        const char *secret_key, oa_error **err) {
    if (!public_key || !*public_key || !secret_key || !*secret_key)
        return oa_fail(err, OA_ERR_INVALID, "Langfuse needs a public key and a secret key");
    oa__route *route = &settings->routes[OA__TRACES];
    OA_TRY(oa__route_set_endpoint(route, base_url, path ? path : "api/public/otel/v1/traces", err));
    OA__BUFFER(scores_url);
    oa__url_join(&scores_url, base_url, "api/public/ingestion");
    OA_TRY(oa__buffer_check(&scores_url, err));
    settings->scores_url = OA_MOVE(scores_url.bytes);
    route->backend = "Langfuse";
    route->gzip = route->status_is_all = true;
    route->request_timeout_ms = 5000;
    settings->follow_parent = false;
    /* Langfuse takes an SDK name with "langfuse" in it for an outdated one of its own. */
    route->headers =
        oa_value_pack("{s:t, s:s, s:s, s:s}", "Authorization",
                      basic_credentials(public_key, secret_key), "x-langfuse-ingestion-version",
                      "4", "x-langfuse-sdk-name", SDK_NAME, "x-langfuse-sdk-version", OA_VERSION);
    return oa__made(route->headers, err);
}

static oa_status complete_resource(oa__export_settings *settings, const oa_value *given,
                                   oa_error **err) {
    if (oa_value_kind(given) != OA_KIND_MAP && given)
        return oa_fail(err, OA_ERR_INVALID, "an exporter's resource must be a map");
    OA__AUTO(char) service = oa__format("unknown_service:%s", program_invocation_short_name);
    OA_TRY(oa__made(service, err));
    OA_AUTO(oa_value)
    resource =
        oa_value_pack("{s:s, s:s, s:s, s:s}", "service.name", service, "telemetry.sdk.name",
                      SDK_NAME, "telemetry.sdk.language", "c", "telemetry.sdk.version", OA_VERSION);
    OA_TRY(oa__made(resource, err));
    OA_TRY(oa_value_extend(&resource, settings->resource, err));
    OA_TRY(oa_value_extend(&resource, given, err));
    oa_value_free(settings->resource);
    settings->resource = OA_MOVE(resource);
    return OA_OK;
}

static void override(uint64_t *setting, uint64_t given) {
    if (given != 0)
        *setting = given;
}

/* A batch that could fill the queue would sit there while items were dropped, or while a caller
 * waited for the backlog to fall. */
static void fit_batches(uint64_t *batch, uint64_t queue) {
    uint64_t share = queue / 4 > 0 ? queue / 4 : 1;
    if (*batch > share)
        *batch = share;
}

static oa_status complete_route(oa__route *route, const oa_exporter_options *options,
                                const oa_value *resource, oa_error **err) {
    override(&route->queue_bytes, options->max_queue_bytes);
    override(&route->batch_bytes, options->max_batch_bytes);
    override(&route->request_timeout_ms, options->timeout_ms);
    if (route->signal != OA__METRICS)
        override(&route->delay_ms, options->delay_ms);
    fit_batches(&route->batch_bytes, route->queue_bytes);
    fit_batches(&route->batch_items, route->queue_items);
    route->json = oa__switch_is_on(options->json, route->json);
    route->gzip = oa__switch_is_on(options->gzip, route->gzip);
    OA_AUTO(oa_http) from_environment = OA_MOVE(route->http);
    OA_TRY(
        oa__http_or_default(options->http ? options->http : from_environment, &route->http, err));
    OA_TRY(oa__route_add_headers(route, options->headers, err));
    return oa__otlp_resource(&route->resource, resource, err);
}

oa_status oa__export_settings_complete(oa__export_settings *settings,
                                       const oa_exporter_options *given, size_t size,
                                       oa_error **err) {
    oa_exporter_options options;
    OA_TRY(OA__READ_OPTIONS(options, given, size, err));
    if (!(options.sample_ratio >= 0 && options.sample_ratio <= 1))
        return oa_fail(err, OA_ERR_INVALID, "sample_ratio must be from 0 to 1");
    if (options.has_sample_ratio == OA_ON || options.sample_ratio > 0)
        settings->sample_ratio = options.sample_ratio;
    if (options.logs == OA_OFF)
        oa__free_secret(OA_MOVE(settings->routes[OA__LOGS].url));
    OA_TRY(complete_resource(settings, options.resource, err));
    for (oa__signal signal = 0; signal < OA__SIGNAL_COUNT; signal++)
        if (settings->routes[signal].url)
            OA_TRY(complete_route(&settings->routes[signal], &options, settings->resource, err));
    return OA_OK;
}
