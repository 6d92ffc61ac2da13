/* Attaches the real observers to a case's graph, with sinks that record what they are sent. */
#include "telemetry.h"

static oa_status record_span(const oa_span *span, void *data, oa_error **err) {
    oa_value *described = NULL;
    OA_TRY(oa_span_describe(span, &described, err));
    const oa_value *item = keep(described);
    put(&item, "run", integer((int64_t)run_count() - 1));
    record(data, item);
    return OA_OK;
}

static const oa_value *described(const oa_attribute *attributes, size_t count) {
    oa_value *map = NULL;
    MUST(oa_attributes_describe(attributes, count, &map, WHY));
    return keep(map);
}

static const oa_value *hex(const uint8_t *bytes, size_t count) {
    const char *text = "";
    for (size_t i = 0; i < count; i++)
        text = text_of("%s%02x", text, bytes[i]);
    return string(text);
}

static void add_log_record(oa_log_level level, const char *body, const char *event_name,
                           const oa_value *attributes) {
    static const char *const levels[OA_LOG_ERROR + 1] = {[OA_LOG_DEBUG] = "DEBUG",
                                                         [OA_LOG_INFO] = "INFO",
                                                         [OA_LOG_WARNING] = "WARNING",
                                                         [OA_LOG_ERROR] = "ERROR"};
    record(LOG_RECORDS, PACK("{s:s, s:s, s:s, s:v}", "level", levels[level], "body", body,
                             "event_name", event_name, "attributes", attributes));
}

static oa_status record_log(const oa_log_record *log, void *data, oa_error **err) {
    (void)data, (void)err;
    const oa_value *attributes = described(log->attributes, log->attribute_count);
    put(&attributes, "trace_id", hex(log->trace_id, OA_TRACE_ID_BYTES));
    put(&attributes, "span_id", hex(log->span_id, OA_SPAN_ID_BYTES));
    add_log_record(log->level, log->body, log->event_name, attributes);
    return OA_OK;
}

/* Without the OpenTelemetry observer, a record is the event that any observer can ask for. */
static oa_status record_log_event(const oa_event *event, void *data, oa_error **err) {
    (void)data, (void)err;
    if (oa_event_get_kind(event) != OA_EVENT_LOG)
        return OA_OK;
    const oa_value *fields = keep(oa_value_ref(oa_event_fields(event)));
    const oa_value *attributes = oa_value_get(fields, "attributes");
    put(&attributes, OA "correlation_id", string(oa_event_correlation_id(event)));
    add_log_record((oa_log_level)oa_value_int(oa_value_get(fields, "level")),
                   oa_value_string(oa_value_get(fields, "text")),
                   oa_value_string(oa_value_get(fields, "event_name")), attributes);
    return OA_OK;
}

static oa_status record_measurement(const oa_measurement *taken, void *data, oa_error **err) {
    (void)data, (void)err;
    record(MEASUREMENTS,
           PACK("{s:s, s:f, s:v}", "instrument", taken->instrument->name, "value", taken->value,
                "dimensions", described(taken->attributes, taken->attribute_count)));
    return OA_OK;
}

static void free_sink(void *sink) {
    oa_sink_free(sink);
}

oa_sink *recording_sink(const char *name) {
    bool all_signals = same(name, OTEL_SPANS);
    oa_sink_backend backend = {.span = record_span,
                               .log = all_signals ? record_log : NULL,
                               .measure = all_signals ? record_measurement : NULL,
                               .data = (void *)name};
    oa_sink *sink = NULL;
    MUST(oa_sink_new(&backend, &sink, WHY));
    defer(free_sink, sink);
    return sink;
}

/* `key` picks one of the two hooks that the case names in `data`. */
static oa_status run_hook(const char *key, const oa_value *state, const fx *hooks, oa_value **out) {
    const fx *hook = fx_get(hooks, key);
    if (fx_is(hook, "returns_state_snapshot"))
        *out = oa_value_ref(state);
    else if (fx_is(hook, "returns_job_input_summary"))
        *out = oa_value_pack("{s:s}", "summary", "job-input");
    else if (fx_is(hook, "returns_job_output_summary"))
        *out = oa_value_pack("{s:s}", "summary", "job-output");
    else if (!fx_is(hook, "returns_null"))
        complain(hook, "no hook has this name");
    return OA_OK;
}

static oa_status input_hook(const oa_value *state, void *data, oa_value **out, oa_error **err) {
    (void)err;
    return run_hook("trace_input_from_state", state, data, out);
}

static oa_status output_hook(const oa_value *state, void *data, oa_value **out, oa_error **err) {
    (void)err;
    return run_hook("trace_output_from_state", state, data, out);
}

static oa_langfuse_options langfuse_options(const fx *spec) {
    const fx *given = fx_get(spec, "langfuse_observer");
    given = given ? given : fx_get(spec, "langfuse_observer_config");
    return (oa_langfuse_options){
        .payload_byte_cap = (uint64_t)fx_int(fx_get(given, "payload_byte_cap")),
        .disable_provider_payload = fx_switch(fx_get(given, "disable_provider_payload")),
        .disable_state_payload = fx_switch(fx_get(given, "disable_state_payload")),
        .trace_input_from_state = fx_get(given, "trace_input_from_state") ? input_hook : NULL,
        .trace_output_from_state = fx_get(given, "trace_output_from_state") ? output_hook : NULL,
        .data = (void *)given,
    };
}

static oa_otel_options otel_options(const fx *spec) {
    return (oa_otel_options){
        .payload_byte_cap = (uint64_t)fx_int(fx_get(spec, "payload_byte_cap")),
        .disable_provider_payload = fx_switch(fx_get(spec, "disable_provider_payload")),
        .disable_exception_message = fx_switch(fx_get(spec, "disable_exception_message")),
        .disable_llm_spans = fx_switch(fx_get(spec, "disable_llm_spans")),
        .disable_genai_semconv = fx_switch(fx_get(spec, "disable_genai_semconv")),
        .enable_metrics = fx_switch(fx_get(spec, "enable_metrics")),
    };
}

static oa_sink *langfuse_sink(const fx *spec) {
    const fx *client = fx_get(spec, "langfuse_client");
    oa_sink *global = fx_bool(fx_get(spec, "caller_global_otel_active")) ? global_exporter() : NULL;
    if (fx_bool(fx_get(client, "preexisting_same_key_client")))
        open_applications_langfuse_client();
    if (fx_switch(fx_get(client, "accept_shared_provider")) == OA_ON)
        complain(client, "the library has no shared provider to accept");
    if (fx_is(fx_get(client, "mode"), "credentials"))
        return langfuse_client();
    bool shared = fx_is(fx_get(client, "mode"), "supplied") &&
                  fx_is(fx_get(client, "provider"), "global") && global;
    return shared ? global : recording_sink(LANGFUSE_SPANS);
}

static void observe(oa_graph *graph, oa_sink *otel_sink, const oa_otel_options *otel,
                    oa_sink *langfuse_sink, const oa_langfuse_options *langfuse) {
    OA_AUTO(oa_observer) first = NULL;
    OA_AUTO(oa_observer) second = NULL;
    MUST(oa_otel_observer_new(otel_sink, otel, &first, WHY));
    MUST(oa_langfuse_observer_new(langfuse_sink, langfuse, &second, WHY));
    MUST(oa_graph_add_observer(graph, first, WHY));
    MUST(oa_graph_add_observer(graph, second, WHY));
}

static void attach(oa_graph *graph, const fx *spec) {
    if (!same(case_capability(), "observability") && !fx_search(spec, "span_tree"))
        return;
    const fx *given = fx_get(spec, "otel_observer");
    if (fx_switch(fx_get(given, "attached")) == OA_OFF) {
        MUST(oa_graph_add_observer(graph, make_observer(record_log_event, NULL), WHY));
        return;
    }
    oa_otel_options otel = otel_options(given ? given : spec);
    oa_langfuse_options langfuse = langfuse_options(spec);
    observe(graph, recording_sink(OTEL_SPANS), &otel, langfuse_sink(spec), &langfuse);
    if (!fx_search(spec, "prefix_of_full_serialization"))
        return;
    otel.payload_byte_cap = langfuse.payload_byte_cap = OA_UNLIMITED;
    oa_sink *reference = recording_sink(UNCAPPED_SPANS);
    observe(graph, reference, &otel, reference, &langfuse);
}

static void settle(const fx *spec) {
    (void)spec;
    collect_from_langfuse_client();
}

REGISTER(case_directive, NULL, {"", .attach = attach, .settle = settle});

static void free_observer(void *observer) {
    oa_observer_free(observer);
}

static oa_observer *make_otel_observer(const fx *spec) {
    oa_observer *observer = NULL;
    fx_string(fx_get(spec, "name"));
    MUST(oa_otel_observer_new(recording_sink(OTEL_SPANS), NULL, &observer, WHY));
    defer(free_observer, observer);
    return observer;
}

REGISTER(observer_behavior, NULL, {"otel", make_otel_observer});

static oa_status emit_elsewhere(oa_step *step, const fx *argument, oa_error **err) {
    (void)step;
    uint8_t id[OA_TRACE_ID_BYTES];
    memset(id, 1, sizeof id);
    oa_span span = {.trace_id = id,
                    .span_id = id,
                    .name = fx_string(fx_get(argument, "span_name")),
                    .trace_flags = 1};
    return oa_sink_send_span(global_exporter(), &span, err);
}

REGISTER(node_directive, NULL, {"also_emits_via_global_tracer", .run = emit_elsewhere});
