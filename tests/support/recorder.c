#include "support/recorder.h"

#include "support/harness.h"

#include <stdlib.h>

static oa_status keep(recorder *self, oa_value **list, oa_value *item, oa_error **err) {
    pthread_mutex_lock(&self->mutex);
    oa_status status = oa_value_append_take(list, &item, err);
    pthread_mutex_unlock(&self->mutex);
    return status;
}

static oa_status keep_span(const oa_span *span, void *data, oa_error **err) {
    recorder *self = data;
    oa_value *described = NULL;
    OA_TRY(oa_span_describe(span, &described, err));
    return keep(self, &self->spans, described, err);
}

static oa_status keep_log(const oa_log_record *log, void *data, oa_error **err) {
    recorder *self = data;
    oa_value *attributes = NULL;
    OA_TRY(oa_attributes_describe(log->attributes, log->attribute_count, &attributes, err));
    return keep(self, &self->logs,
                oa_value_pack("{s:i, s:s, s:t}", "level", (int)log->level, "body", log->body,
                              "attributes", attributes),
                err);
}

static oa_status keep_measurement(const oa_measurement *taken, void *data, oa_error **err) {
    recorder *self = data;
    oa_value *attributes = NULL;
    OA_TRY(oa_attributes_describe(taken->attributes, taken->attribute_count, &attributes, err));
    return keep(self, &self->measurements,
                oa_value_pack("{s:s, s:f, s:t}", "name", taken->instrument->name, "value",
                              taken->value, "attributes", attributes),
                err);
}

static void release(void *data) {
    recorder *self = data;
    oa_value_free(self->spans);
    oa_value_free(self->logs);
    oa_value_free(self->measurements);
    pthread_mutex_destroy(&self->mutex);
    free(self);
}

recorder *recorder_new(void) {
    recorder *self = calloc(1, sizeof *self);
    assert_non_null(self);
    pthread_mutex_init(&self->mutex, NULL);
    oa_sink_backend backend = {keep_span, keep_log, keep_measurement, NULL, self, release};
    pause_allocation_faults();
    assert_ok(oa_sink_new(&backend, &self->sink, ERR));
    resume_allocation_faults();
    return self;
}

void recorder_free(recorder *self) {
    oa_sink_free(self->sink);
}

const oa_value *recorded_span(const recorder *self, const char *name, size_t index) {
    for (size_t i = 0; i < oa_value_count(self->spans); i++) {
        const oa_value *span = oa_value_at(self->spans, i);
        if (strcmp(oa_value_string(oa_value_get(span, "name")), name) == 0 && index-- == 0)
            return span;
    }
    return NULL;
}

const oa_value *span_attribute(const oa_value *span, const char *key) {
    return oa_value_get(oa_value_get(span, "attributes"), key);
}

oa_value *span_json(const oa_value *span, const char *key) {
    const char *text = oa_value_string(span_attribute(span, key));
    return text ? json(text) : NULL;
}

void observe_otel(oa_graph *graph, oa_sink *sink, const oa_otel_options *options) {
    OA_AUTO(oa_observer) observer = NULL;
    assert_ok(oa_otel_observer_new(sink, options, &observer, ERR));
    assert_ok(oa_graph_add_observer(graph, observer, ERR));
}

void observe_langfuse(oa_graph *graph, oa_sink *sink, const oa_langfuse_options *options) {
    OA_AUTO(oa_observer) observer = NULL;
    assert_ok(oa_langfuse_observer_new(sink, options, &observer, ERR));
    assert_ok(oa_graph_add_observer(graph, observer, ERR));
}

oa_status run_and_drain(oa_graph *graph, const char *input_json, const oa_invoke_options *options) {
    OA_AUTO(oa_value) input = input_json ? json(input_json) : NULL;
    OA_AUTO(oa_outcome) outcome = NULL;
    oa_status status = oa_graph_invoke(graph, input, options, &outcome, NULL);
    assert_ok(oa_graph_drain(graph, OA_UNLIMITED, NULL, ERR));
    return status;
}
