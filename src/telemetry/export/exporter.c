/* Presents an exporter as a sink: samples spans, and puts spans, log records and measurements in
 * their queues. Observers call it through the sink, from any thread. It knows nothing of what an
 * attribute means. */
#include "telemetry/export/exporter.h"

#include "base/clock.h"
#include "base/memory.h"
#include "telemetry/sink.h"

typedef struct exporter {
    oa__export_settings settings;
    oa__export_queue *queues[OA__SIGNAL_COUNT]; /* NULL for a signal that is off */
    oa__meter *meter;
} exporter;

static void exporter_free(void *data) {
    exporter *self = data;
    oa__meter_free(self->meter);
    for (oa__signal signal = 0; signal < OA__SIGNAL_COUNT; signal++)
        oa__export_queue_free(self->queues[signal]);
    oa__export_settings_free(&self->settings);
    oa__free(self);
}
OA_DEFINE_AUTO(exporter);

/* The last 56 bits of a trace id are random, even when it is a UUID, so every span of a trace and
 * every process with the same ratio decide alike. */
bool oa__trace_is_sampled(const oa__export_settings *settings, const uint8_t *trace_id) {
    uint64_t randomness = 0;
    for (size_t i = OA_TRACE_ID_BYTES - 7; i < OA_TRACE_ID_BYTES; i++)
        randomness = randomness << 8 | trace_id[i];
    return randomness >= (uint64_t)((1 - settings->sample_ratio) * 0x1p56);
}

static bool is_sampled(const oa__export_settings *settings, const oa_span *span) {
    if (settings->follow_parent && span->remote_trace)
        return span->trace_flags & OA__TRACE_SAMPLED;
    return oa__trace_is_sampled(settings, span->trace_id);
}

static void encode_span(oa__buffer *out, const void *span, const oa__route *route) {
    oa__otlp_span(out, span, &route->limits);
}

static void encode_log(oa__buffer *out, const void *record, const oa__route *route) {
    oa__otlp_log(out, record, &route->limits);
}

static bool admits_span(const oa_span *span, void *data) {
    exporter *self = data;
    return is_sampled(&self->settings, span) &&
           !oa__export_queue_drop_if_full(self->queues[OA__TRACES]);
}

static oa_status on_span(const oa_span *span, void *data, oa_error **err) {
    (void)err;
    exporter *self = data;
    if (is_sampled(&self->settings, span))
        oa__export_queue_add(self->queues[OA__TRACES], encode_span, span);
    return OA_OK;
}

static oa_status on_log(const oa_log_record *record, void *data, oa_error **err) {
    (void)err;
    oa__export_queue_add(((exporter *)data)->queues[OA__LOGS], encode_log, record);
    return OA_OK;
}

static oa_status on_measure(const oa_measurement *measurement, void *data, oa_error **err) {
    return oa__meter_record(((exporter *)data)->meter, measurement, err);
}

/* The signals are sent side by side, and the first failure is the one reported. */
static oa_status on_flush(uint64_t timeout_ms, void *data, oa_error **err) {
    exporter *self = data;
    uint64_t deadline_ns = oa__deadline_after(timeout_ms);
    uint64_t marks[OA__SIGNAL_COUNT] = {0};
    if (self->meter)
        oa__meter_flush(self->meter);
    for (oa__signal signal = 0; signal < OA__SIGNAL_COUNT; signal++)
        if (self->queues[signal])
            marks[signal] = oa__export_queue_start_flush(self->queues[signal]);
    oa_status first = OA_OK;
    for (oa__signal signal = 0; signal < OA__SIGNAL_COUNT; signal++) {
        if (!self->queues[signal])
            continue;
        oa_status status = oa__export_queue_await_flush(self->queues[signal], marks[signal],
                                                        deadline_ns, first ? NULL : err);
        first = first ? first : status;
    }
    return first;
}

static oa_status open_queues(exporter *self, oa_error **err) {
    for (oa__signal signal = 0; signal < OA__SIGNAL_COUNT; signal++) {
        const oa__route *route = &self->settings.routes[signal];
        if (route->url)
            OA_TRY(oa__made(self->queues[signal] = oa__export_queue_new(route), err));
    }
    if (!self->queues[OA__METRICS])
        return OA_OK;
    self->meter = oa__meter_new(self->queues[OA__METRICS],
                                self->settings.routes[OA__METRICS].delay_ms, self->settings.delta);
    return oa__made(self->meter, err);
}

oa_status oa__exporter_new(oa__export_settings *settings, const oa_exporter_options *options,
                           size_t size, oa_sink **out, oa_error **err) {
    OA_TRY(oa__export_settings_complete(settings, options, size, err));
    OA_AUTO(exporter) self = OA__NEW(exporter);
    OA_TRY(oa__made(self, err));
    self->settings = *settings;
    *settings = (oa__export_settings){0};
    OA_TRY(open_queues(self, err));
    oa_sink_backend backend = {.span = self->queues[OA__TRACES] ? on_span : NULL,
                               .log = self->queues[OA__LOGS] ? on_log : NULL,
                               .measure = self->meter ? on_measure : NULL,
                               .flush = on_flush,
                               .free_data = exporter_free,
                               .admits_span = admits_span};
    if (!backend.span && !backend.log && !backend.measure)
        return OA_OK;
    backend.data = OA_MOVE(self);
    return oa_sink_new(&backend, out, err);
}

oa_status oa_otlp_exporter_open_sized(const char *endpoint, const oa_exporter_options *options,
                                      size_t size, oa_sink **out, oa_error **err) {
    *out = NULL;
    OA__EXPORT_SETTINGS(settings);
    for (oa__signal signal = 0; signal < OA__SIGNAL_COUNT; signal++)
        OA_TRY(oa__route_set_endpoint(&settings.routes[signal], endpoint, NULL, err));
    return oa__exporter_new(&settings, options, size, out, err);
}

oa_status oa_langfuse_exporter_open_sized(const char *base_url, const char *public_key,
                                          const char *secret_key,
                                          const oa_exporter_options *options, size_t size,
                                          oa_sink **out, oa_error **err) {
    *out = NULL;
    OA__EXPORT_SETTINGS(settings);
    OA_TRY(oa__export_set_langfuse_route(&settings, base_url, NULL, public_key, secret_key, err));
    return oa__exporter_new(&settings, options, size, out, err);
}

static const exporter *exporter_of(const oa_sink *sink) {
    const oa_sink_backend *backend = sink ? oa__sink_backend(sink) : NULL;
    return backend && backend->flush == on_flush ? backend->data : NULL;
}

const oa__export_settings *oa__exporter_settings(const oa_sink *sink) {
    const exporter *self = exporter_of(sink);
    return self ? &self->settings : NULL;
}

void oa__exporter_stop_logging(oa_sink *sink) {
    const exporter *self = exporter_of(sink);
    for (oa__signal signal = 0; self && signal < OA__SIGNAL_COUNT; signal++)
        if (self->queues[signal])
            oa__export_queue_stop_logging(self->queues[signal]);
}

double oa_exporter_backlog(const oa_sink *sink) {
    const exporter *self = exporter_of(sink);
    double fullest = 0;
    for (oa__signal signal = 0; self && signal < OA__SIGNAL_COUNT; signal++) {
        double backlog = self->queues[signal] ? oa__export_queue_backlog(self->queues[signal]) : 0;
        fullest = backlog > fullest ? backlog : fullest;
    }
    return fullest;
}

oa_status oa_exporter_describe(const oa_sink *sink, oa_value **out, oa_error **err) {
    *out = NULL;
    const exporter *self = exporter_of(sink);
    if (!self)
        return oa_fail(err, OA_ERR_INVALID, "the sink is not an exporter");
    OA_AUTO(oa_value) signals = NULL;
    for (oa__signal signal = 0; signal < OA__SIGNAL_COUNT; signal++)
        if (self->queues[signal])
            OA_TRY(oa_value_set_take(&signals, oa__signals[signal].name,
                                     OA_TEMP(oa__export_queue_describe(self->queues[signal])),
                                     err));
    *out = OA_MOVE(signals);
    return OA_OK;
}
