/* What an exporter sends. tests/interop/test_otlp.py has the official bindings judge the protobuf.
 */
#include "base/memory.h"
#include "support/exports.h"
#include "telemetry/export/exporter.h"
#include "telemetry/sink.h"

#include <math.h>
#include <zlib.h>

static oa_value *export_one(oa_span span) {
    OA_AUTO(mock_server) server = collector_new(NULL);
    OA_AUTO(oa_sink) sink = json_exporter(server, (oa_exporter_options){0});
    give_span(sink, span);
    assert_ok(oa_sink_flush(sink, PATIENT_MS, ERR));
    assert_string_equal(mock_server_request(server, 0)->target, "/v1/traces");
    OA_AUTO(oa_value) spans = exported_items(mock_server_request(server, 0));
    return oa_value_ref(oa_value_at(spans, 0));
}

static void a_span_keeps_every_field_and_exact_integers(void **state) {
    oa_datum items[] = {{.kind = OA_KIND_BOOL}, {.kind = OA_KIND_FLOAT, .number = -INFINITY}};
    oa_attribute attributes[] = {{"big", 3, {.kind = OA_KIND_INT, .integer = 9007199254740993}},
                                 {"low", 3, {.kind = OA_KIND_INT, .integer = INT64_MIN}},
                                 {"list", 4, {.kind = OA_KIND_LIST, .count = 2, .items = items}},
                                 text_attribute("empty", "")};
    oa_span span = plain_span("draft");
    span.parent_span_id = span.trace_id;
    span.parent_is_remote = true;
    span.trace_state = "a=b";
    span.status = OA_SPAN_ERROR;
    span.status_message = "node_exception";
    span.attributes = attributes;
    span.attribute_count = 3;
    span.events = &(oa_span_event){"exception", 5, &attributes[3], 1};
    span.links = &(oa_span_link){{1}, {2}};
    span.event_count = span.link_count = 1;
    OA_AUTO(oa_value) sent = export_one(span);
    assert_json(sent,
                "{'traceId': 'ab0102030405060708090a0b0c0d0e0f', 'spanId': '08090a0b0c0d0e0f',"
                " 'traceState': 'a=b', 'parentSpanId': 'ab01020304050607', 'name': 'draft',"
                " 'kind': 1, 'startTimeUnixNano': '1', 'endTimeUnixNano': '2', 'attributes': ["
                "  {'key': 'big', 'value': {'intValue': '9007199254740993'}},"
                "  {'key': 'low', 'value': {'intValue': '-9223372036854775808'}},"
                "  {'key': 'list', 'value': {'arrayValue': {'values':"
                "    [{'boolValue': false}, {'doubleValue': '-Infinity'}]}}}],"
                " 'events': [{'timeUnixNano': '5', 'name': 'exception',"
                "   'attributes': [{'key': 'empty', 'value': {'stringValue': ''}}]}],"
                " 'links': [{'traceId': '01000000000000000000000000000000',"
                "   'spanId': '0200000000000000'}],"
                " 'status': {'message': 'node_exception', 'code': 2}, 'flags': 769}");
}

static void bytes_that_are_not_utf8_never_leave(void **state) {
    OA_AUTO(mock_server) server = collector_new(NULL);
    OA_AUTO(oa_sink) sink = NULL;
    assert_ok(oa_otlp_exporter_open(mock_server_url(server), NULL, &sink, ERR));
    oa_attribute attribute = text_attribute("key\xff", "value\xc3");
    oa_span span = plain_span("name\xff");
    span.status_message = "status\xff";
    span.attributes = &attribute;
    span.attribute_count = 1;
    give_span(sink, span);
    assert_ok(oa_sink_flush(sink, PATIENT_MS, ERR));
    const mock_request *request = mock_server_request(server, 0);
    assert_string_equal(mock_request_header(request, "Content-Type"), "application/x-protobuf");
    const char *repaired[] = {"key\uFFFD", "value\uFFFD", "name\uFFFD", "status\uFFFD"};
    for (size_t i = 0; i < OA__COUNT(repaired); i++)
        assert_non_null(
            memmem(request->body, request->body_length, repaired[i], strlen(repaired[i])));
}

static void a_log_record_goes_out_after_its_delay_unasked(void **state) {
    OA_AUTO(mock_server) server = collector_new(NULL);
    OA_AUTO(oa_sink) sink = json_exporter(server, (oa_exporter_options){.delay_ms = 5});
    oa_span span = plain_span("");
    oa_log_record record = {span.trace_id,           span.span_id,    9, "named", "hi", 2,
                            .level = OA_LOG_WARNING, .trace_flags = 1};
    assert_ok(oa__sink_backend(sink)->log(&record, oa__sink_backend(sink)->data, ERR));
    assert_true(mock_server_wait(server, 1));
    assert_string_equal(mock_server_request(server, 0)->target, "/v1/logs");
    OA_AUTO(oa_value) records = exported_items(mock_server_request(server, 0));
    assert_json(records,
                "[{'timeUnixNano': '9', 'severityNumber': 13, 'severityText': 'WARN',"
                " 'body': {'stringValue': 'hi'}, 'flags': 1,"
                " 'traceId': 'ab0102030405060708090a0b0c0d0e0f', 'spanId': '08090a0b0c0d0e0f',"
                " 'observedTimeUnixNano': '9', 'eventName': 'named'}]");
}

static const oa_instrument histogram = {"duration", "s", "", (const double[]){1, 2}, 2};

static oa_status measure(oa_sink *sink, const oa_instrument *instrument, double value, int64_t id,
                         oa_error **err) {
    oa_attribute dimension = {"id", 2, {.kind = OA_KIND_INT, .integer = id}};
    oa_measurement measurement = {instrument, value, 1, &dimension, 1};
    return oa__sink_backend(sink)->measure(&measurement, oa__sink_backend(sink)->data, err);
}

/* The data points of the one metric that a flush sends. */
static oa_value *flush_points(oa_sink *sink, mock_server *server, const char *kind) {
    assert_ok(oa_sink_flush(sink, PATIENT_MS, ERR));
    OA_AUTO(oa_value) metrics =
        exported_items(mock_server_request(server, mock_server_count(server) - 1));
    return oa_value_ref(oa_value_get(oa_value_get(oa_value_at(metrics, 0), kind), "dataPoints"));
}

static void a_histogram_adds_up_by_dimensions_across_flushes(void **state) {
    OA_AUTO(mock_server) server = collector_new(NULL);
    OA_AUTO(oa_sink) sink = json_exporter(server, (oa_exporter_options){0});
    assert_ok(measure(sink, &histogram, 7, 2, ERR));
    assert_ok(measure(sink, &histogram, 1, 1, ERR));
    assert_ok(oa_sink_flush(sink, PATIENT_MS, ERR));
    assert_ok(measure(sink, &histogram, 2.5, 1, ERR));
    assert_fails(measure(sink, &histogram, NAN, 1, ERR), OA_ERR_INVALID, NULL, "duration");
    OA_AUTO(oa_value) points = flush_points(sink, server, "histogram");
    assert_int_equal(oa_value_count(points), 2);
    OA_AUTO(oa_value) point = oa_value_ref(oa_value_at(points, 0));
    assert_ok(oa_value_remove(&point, "startTimeUnixNano", ERR));
    assert_ok(oa_value_remove(&point, "timeUnixNano", ERR));
    assert_json(point, "{'count': '2', 'sum': 3.5, 'bucketCounts': ['1', '0', '1'],"
                       " 'explicitBounds': [1.0, 2.0], 'min': 1.0, 'max': 2.5,"
                       " 'attributes': [{'key': 'id', 'value': {'intValue': '1'}}]}");
}

static void langfuse_gets_its_path_headers_and_gzip(void **state) {
    OA_AUTO(mock_server) server = mock_server_new(NULL);
    mock_server_queue(server, &(mock_reply){.body = "{\"partialSuccess\":{\"rejectedSpans\":1}}"});
    OA_AUTO(oa_sink) sink = NULL;
    assert_ok(oa_langfuse_exporter_open(mock_server_url(server), "pk", "sk", NULL, &sink, ERR));
    assert_null(oa__sink_backend(sink)->log);
    give_span(sink, plain_span("compressed"));
    assert_ok(oa_sink_flush(sink, PATIENT_MS, ERR));
    const mock_request *request = mock_server_request(server, 0);
    assert_string_equal(request->target, "/api/public/otel/v1/traces");
    assert_string_equal(mock_request_header(request, "Authorization"), "Basic cGs6c2s=");
    assert_string_equal(mock_request_header(request, "x-langfuse-ingestion-version"), "4");
    assert_string_equal(mock_request_header(request, "Content-Encoding"), "gzip");
    Bytef plain[1000];
    z_stream stream = {.next_in = (Bytef *)request->body,
                       .avail_in = (uInt)request->body_length,
                       .next_out = plain,
                       .avail_out = sizeof plain};
    assert_int_equal(inflateInit2(&stream, MAX_WBITS + 16), Z_OK);
    assert_int_equal(inflate(&stream, Z_FINISH), Z_STREAM_END);
    assert_non_null(memmem(plain, stream.total_out, "compressed", 10));
    inflateEnd(&stream);
}

static void sampling_keeps_a_share_of_whole_traces(void **state) {
    OA_AUTO(mock_server) server = collector_new(NULL);
    OA_AUTO(oa_sink) sink = json_exporter(server, (oa_exporter_options){.sample_ratio = 0.25});
    oa_span span = plain_span("step");
    for (int i = 0; i < 1000; i++) {
        uint64_t id[] = {random_bits(), random_bits()};
        span.trace_id = (const uint8_t *)id;
        give_span(sink, span);
        give_span(sink, span);
        assert_int_equal(span_count(sink, "pending") % 2, 0);
    }
    assert_in_range(span_count(sink, "pending"), 2 * 180, 2 * 320);
}

static void refuses_bad_options(void **state) {
    const char *url = mock_refusing_url();
    OA_AUTO(oa_sink) sink = NULL;
    OA_AUTO(oa_value) nested = json("{'a': {}}");
    assert_fails(oa_otlp_exporter_open("localhost:4318", NULL, &sink, ERR), OA_ERR_INVALID, NULL,
                 "http://");
    assert_fails(oa_otlp_exporter_open(url, &(oa_exporter_options){.resource = nested}, &sink, ERR),
                 OA_ERR_INVALID, NULL, "resource attribute \"a\"");
    assert_fails(oa_otlp_exporter_open(url, &(oa_exporter_options){.headers = nested}, &sink, ERR),
                 OA_ERR_INVALID, NULL, "header a");
    assert_fails(oa_otlp_exporter_open(url, &(oa_exporter_options){.sample_ratio = 2}, &sink, ERR),
                 OA_ERR_INVALID, NULL, "sample_ratio");
    assert_fails(oa_langfuse_exporter_open(url, "pk", NULL, NULL, &sink, ERR), OA_ERR_INVALID, NULL,
                 "secret key");
}

static oa_status export_scenario(void *server, oa_error **err) {
    OA_AUTO(oa_sink) sink = NULL;
    oa_exporter_options options = {.json = OA_ON, .gzip = OA_ON, .max_batch_bytes = 900};
    OA_TRY(oa_otlp_exporter_open(mock_server_url(server), &options, &sink, err));
    for (int i = 0; i < 3; i++)
        give_text_span(sink, 250);
    OA_TRY(measure(sink, &histogram, 1, 1, err));
    oa_status status = oa_sink_flush(sink, PATIENT_MS, err);
    pause_allocation_faults();
    assert_int_equal(span_count(sink, "sent") + span_count(sink, "lost"), 3);
    assert_true(status != OA_OK || span_count(sink, "sent") == 3);
    resume_allocation_faults();
    return status;
}

static void every_span_is_sent_or_counted_when_memory_runs_out(void **state) {
    OA_AUTO(mock_server) server = collector_new(NULL);
    sweep_allocations(export_scenario, server);
}

int main(void) {
    return RUN_TESTS(TEST(a_span_keeps_every_field_and_exact_integers),
                     TEST(bytes_that_are_not_utf8_never_leave),
                     TEST(a_log_record_goes_out_after_its_delay_unasked),
                     TEST(a_histogram_adds_up_by_dimensions_across_flushes),
                     TEST(langfuse_gets_its_path_headers_and_gzip),
                     TEST(sampling_keeps_a_share_of_whole_traces), TEST(refuses_bad_options),
                     TEST(every_span_is_sent_or_counted_when_memory_runs_out));
}
