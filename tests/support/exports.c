#include "support/exports.h"

#include "base/thread.h"
#include "telemetry/sink.h"

#include <stdlib.h>

oa_span plain_span(const char *name) {
    static const uint8_t id[OA_TRACE_ID_BYTES] = {0xab, 1, 2,  3,  4,  5,  6,  7,
                                                  8,    9, 10, 11, 12, 13, 14, 15};
    return (oa_span){.trace_id = id,
                     .span_id = id + OA_SPAN_ID_BYTES,
                     .name = name,
                     .start_time_ns = 1,
                     .end_time_ns = 2,
                     .kind = OA_SPAN_INTERNAL,
                     .status = OA_SPAN_OK,
                     .trace_flags = 1};
}

oa_attribute text_attribute(const char *key, const char *text) {
    return (oa_attribute){
        key, strlen(key), {.kind = OA_KIND_STRING, .count = strlen(text), .text = text}};
}

void give_span(oa_sink *sink, oa_span span) {
    const oa_sink_backend *backend = oa__sink_backend(sink);
    assert_ok(backend->span(&span, backend->data, ERR));
}

void give_text_span(oa_sink *sink, size_t bytes) {
    char *text = calloc(1, bytes + 1);
    assert_non_null(text);
    oa_attribute attribute = text_attribute("text", memset(text, 'x', bytes));
    oa_span span = plain_span("step");
    span.attributes = &attribute;
    span.attribute_count = 1;
    give_span(sink, span);
    free(text);
}

static void take_what_fits(mock_call *call, const mock_request *request, void *max_bytes) {
    bool fits = !max_bytes || request->body_length <= *(size_t *)max_bytes;
    mock_call_reply(call, &(mock_reply){.status = fits ? 200 : 413, .body = "{}"});
}

mock_server *collector_new(size_t *max_bytes) {
    return mock_server_new(&(mock_server_options){.handler = take_what_fits, .data = max_bytes});
}

oa_sink *json_exporter(const mock_server *server, oa_exporter_options options) {
    options.json = OA_ON;
    options.timeout_ms = options.timeout_ms ? options.timeout_ms : PATIENT_MS;
    options.delay_ms = options.delay_ms ? options.delay_ms : OA_UNLIMITED;
    oa_sink *sink = NULL;
    assert_ok(oa_otlp_exporter_open(mock_server_url(server), &options, &sink, ERR));
    return sink;
}

oa_value *exported_resource(const mock_request *request) {
    assert_non_null(request);
    OA_AUTO(oa_value) body = json(request->body);
    return oa_value_ref(oa_value_at(oa_value_at(body, 0), 0));
}

oa_value *exported_items(const mock_request *request) {
    OA_AUTO(oa_value) resource = exported_resource(request);
    return oa_value_ref(oa_value_at(oa_value_at(oa_value_at(resource, 1), 0), 1));
}

const oa_value *exported_attribute(const oa_value *owner, const char *key) {
    const oa_value *attributes = oa_value_get(owner, "attributes");
    for (size_t i = 0; i < oa_value_count(attributes); i++)
        if (strcmp(oa_value_string(oa_value_get(oa_value_at(attributes, i), "key")), key) == 0)
            return oa_value_get(oa_value_at(attributes, i), "value");
    return NULL;
}

int64_t span_count(const oa_sink *sink, const char *which) {
    OA_AUTO(oa_value) description = NULL;
    assert_ok(oa_exporter_describe(sink, &description, ERR));
    return oa_value_int(oa_value_get(oa_value_get(description, "traces"), which));
}

static pthread_mutex_t log_mutex = PTHREAD_MUTEX_INITIALIZER;
static char logged[8192];

static void keep_line(oa_log_level level, const char *text, void *data) {
    OA__LOCKED(&log_mutex);
    size_t length = strlen(logged);
    (void)snprintf(logged + length, sizeof logged - length, "%s\n", text);
}

void start_logging(void) {
    logged[0] = '\0';
    oa_set_log_handler(keep_line, NULL);
}

const char *stop_logging(void) {
    oa_set_log_handler(NULL, NULL);
    return logged;
}
