/* Says what a pipeline's telemetry would let out, and tries each backend with one harmless span.
 * `oa audit` and hosts call it. It opens exporters and reads flags through backends.c, as a run
 * does, and decides nothing about payloads itself. */
#include "base/clock.h"
#include "base/memory.h"
#include "base/random.h"
#include "base/value/value.h"
#include "pipeline/backends.h"
#include "telemetry/export/exporter.h"
#include "telemetry/span_log.h"

#include <openarmature/pipeline_telemetry.h>

enum {
    POLL_MS = 100,
    MAX_POLLS = 90,
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403
};

/* The variable that turns off the signal by which a channel would travel, or NULL. */
static const char *cut_off_by(const oa_value *channel, bool traces, bool logs) {
    const oa_value *name = oa_value_get(channel, "channel");
    if (oa__value_is(name, "logs"))
        return logs ? NULL : "OTEL_LOGS_EXPORTER";
    return traces || (logs && oa__value_is(name, "caller_metadata")) ? NULL
                                                                     : "OTEL_TRACES_EXPORTER";
}

/* Marks as withheld the channels that the flags allow, but whose signal is off.
 * @param name_variable False where no variable is the reason. */
static oa_status apply_signals(const oa_value *channels, bool traces, bool logs, bool name_variable,
                               oa_value **out, oa_error **err) {
    for (size_t i = 0; i < oa_value_count(channels); i++) {
        OA_AUTO(oa_value) channel = oa_value_ref(oa_value_at(channels, i));
        const char *variable = cut_off_by(channel, traces, logs);
        if (variable && oa_value_bool(oa_value_get(channel, "sent"))) {
            OA_AUTO(oa_value) withheld =
                oa_value_pack("{s:b, s:b, s:n, s:s}", "sent", false, "masked", false, "cap",
                              "setting", name_variable ? variable : NULL);
            OA_TRY(oa__made(withheld, err));
            OA_TRY(oa_value_extend(&channel, withheld, err));
        }
        OA_TRY(oa_value_append(out, channel, err));
    }
    return OA_OK;
}

static oa_status audit_backend(const oa__backend *backend, const oa_value *settings, oa_value **out,
                               oa_error **err) {
    OA_AUTO(oa_sink) exporter = NULL;
    OA_AUTO(oa_error) problem = NULL;
    OA_AUTO(oa_value) signals = NULL;
    OA_AUTO(oa_value) allowed = NULL;
    OA_AUTO(oa_value) channels = NULL;
    if (settings && backend->open(NULL, &exporter, &problem) == OA_ERR_NOMEM)
        return oa__nomem(err);
    if (exporter)
        OA_TRY(oa_exporter_describe(exporter, &signals, err));
    if (signals && !oa_value_bool(oa_value_get(settings, "enable_metrics")))
        OA_TRY(oa_value_remove(&signals, "metrics", err));
    if (settings)
        OA_TRY(backend->describe(settings, &allowed, err));
    OA_TRY(apply_signals(allowed, !signals || oa_value_get(signals, "traces"),
                         !signals || oa_value_get(signals, "logs"), true, &channels, err));
    const char *status = !settings ? "disabled" : exporter ? "on" : problem ? "broken" : "off";
    *out = oa_value_pack("{s:s, s:s, s:s, s:s?, s:v?, s:v?}", "name", backend->name, "variables",
                         backend->variables, "status", status, "problem",
                         problem ? oa_error_summary(problem) : NULL, "signals", signals, "channels",
                         channels);
    return oa__made(*out, err);
}

oa_status oa_telemetry_audit(const oa_pipeline *pipeline, oa_value **out, oa_error **err) {
    *out = NULL;
    if (!pipeline)
        return oa_fail(err, OA_ERR_INVALID, "an audit needs a pipeline");
    OA_AUTO(oa_value) backends = NULL;
    for (size_t i = 0; i < OA__BACKEND_COUNT; i++) {
        const oa__backend *backend = &oa__backends[i];
        oa_value *entry = NULL;
        OA_TRY(audit_backend(backend, oa__backend_settings(backend, pipeline), &entry, err));
        OA_TRY(oa_value_set_take(&backends, backend->key, &entry, err));
    }
    OA_AUTO(oa_value) allowed = NULL;
    OA_AUTO(oa_value) stored = NULL;
    OA_TRY(oa_otel_options_describe(&oa__span_log_options, &allowed, err));
    OA_TRY(apply_signals(allowed, true, false, false, &stored, err)); /* it keeps no log records */
    *out = oa_value_pack("{s:v, s:{s:v}}", "backends", backends, "store", "channels", stored);
    return oa__made(*out, err);
}

/* The probe. */

/* What goes wrong shows in the exporter's description. */
static void flush(oa_sink *exporter, uint64_t timeout_ms) {
    oa_status ignored = oa_sink_flush(exporter, timeout_ms, NULL);
    (void)ignored;
}

/* @param[out] out Stays NULL unless the backend is on and takes spans. */
static oa_status send_probe(const oa__backend *backend, oa_sink **out, oa_error **err) {
    OA_AUTO(oa_sink) exporter = NULL;
    OA_AUTO(oa_value) signals = NULL;
    /* No sampler is to drop the one span. */
    if (backend->open(&(oa_exporter_options){.sample_ratio = 1}, &exporter, NULL) == OA_ERR_NOMEM)
        return oa__nomem(err);
    if (exporter)
        OA_TRY(oa_exporter_describe(exporter, &signals, err));
    if (!oa_value_get(signals, "traces"))
        return OA_OK;
    oa__exporter_stop_logging(exporter); /* the caller gets the answer */
    uint8_t ids[OA_TRACE_ID_BYTES + OA_SPAN_ID_BYTES];
    oa__random_bytes(ids, sizeof ids);
    uint64_t now_ns = oa__wall_clock_ns();
    oa_span span = {.trace_id = ids,
                    .span_id = ids + OA_TRACE_ID_BYTES,
                    .name = "oa audit",
                    .start_time_ns = now_ns,
                    .end_time_ns = now_ns,
                    .kind = OA_SPAN_INTERNAL,
                    .status = OA_SPAN_OK,
                    .trace_flags = 1};
    OA_TRY(oa_sink_send_span(exporter, &span, err));
    flush(exporter, 0);
    *out = OA_MOVE(exporter);
    return OA_OK;
}

static int64_t int_at(const oa_value *map, const char *key) {
    return oa_value_int(oa_value_get(map, key));
}

/* The exporter would go on retrying a failure, but its first answer is what was asked for. */
static bool is_answered(const oa_value *traces) {
    const oa_value *answer = oa_value_get(traces, "last_answer");
    bool success = int_at(answer, "status") / 100 == 2;
    return int_at(traces, "pending") == 0 || (oa_value_kind(answer) == OA_KIND_MAP && !success);
}

static oa_status await_answer(const oa__backend *backend, oa_sink *exporter, oa_value **answers,
                              oa_error **err) {
    OA_AUTO(oa_value) traces = NULL;
    for (int polls = 0; polls < MAX_POLLS && !(traces && is_answered(traces)); polls++) {
        flush(exporter, POLL_MS);
        OA_AUTO(oa_value) signals = NULL;
        OA_TRY(oa_exporter_describe(exporter, &signals, err));
        oa__value_assign(&traces, oa_value_get(signals, "traces"));
    }
    const oa_value *answer = oa_value_get(traces, "last_answer");
    const char *summary = oa_value_string(oa_value_get(answer, "summary"));
    bool accepted = int_at(traces, "sent") > 0;
    int64_t status = int_at(answer, "status");
    bool may_quote_key = status == HTTP_UNAUTHORIZED || status == HTTP_FORBIDDEN;
    oa_value *entry = oa_value_pack(
        "{s:s, s:b, s:s, s:s?}", "name", backend->name, "accepted", accepted, "summary",
        summary ? summary : "no answer in time", "message",
        accepted || may_quote_key ? NULL : oa_value_string(oa_value_get(answer, "message")));
    return oa_value_set_take(answers, backend->key, &entry, err);
}

static void free_exporters(oa_sink *(*exporters)[OA__BACKEND_COUNT]) {
    for (size_t i = 0; i < OA__BACKEND_COUNT; i++)
        oa_sink_free((*exporters)[i]);
}

oa_status oa_telemetry_probe(const oa_pipeline *pipeline, oa_value **out, oa_error **err) {
    *out = NULL;
    if (!pipeline)
        return oa_fail(err, OA_ERR_INVALID, "a probe needs a pipeline");
    __attribute__((cleanup(free_exporters))) oa_sink *exporters[OA__BACKEND_COUNT] = {0};
    for (size_t i = 0; i < OA__BACKEND_COUNT; i++)
        if (oa__backend_settings(&oa__backends[i], pipeline))
            OA_TRY(send_probe(&oa__backends[i], &exporters[i], err));
    OA_AUTO(oa_value) answers = oa_value_new_map();
    OA_TRY(oa__made(answers, err));
    for (size_t i = 0; i < OA__BACKEND_COUNT; i++)
        if (exporters[i])
            OA_TRY(await_answer(&oa__backends[i], exporters[i], &answers, err));
    *out = OA_MOVE(answers);
    return OA_OK;
}
