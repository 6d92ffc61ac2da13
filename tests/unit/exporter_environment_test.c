/* The OTEL_* and LANGFUSE_* variables. */
#include "base/memory.h"
#include "support/exports.h"
#include "telemetry/sink.h"

#include <stdlib.h>

/* Replaces the whole environment with NAME=value entries, in which @ stands for the server. */
static void set_all(const mock_server *server, const char *const *entries) {
    clearenv();
    for (; *entries; entries++) {
        const char *value = strchr(*entries, '=') + 1;
        OA__AUTO(char) name = oa__strndup(*entries, (size_t)(value - 1 - *entries));
        OA__AUTO(char) text = *value == '@' ? oa__format("%s%s", mock_server_url(server), value + 1)
                                            : oa__strdup(value);
        setenv(name, text, true);
    }
}
#define SET(server, ...) set_all(server, (const char *const[]){__VA_ARGS__, NULL})
#define SET_JSON(server, ...)                                                             \
    SET(server, "OTEL_EXPORTER_OTLP_ENDPOINT=@", "OTEL_EXPORTER_OTLP_PROTOCOL=HTTP/JSON", \
        __VA_ARGS__)
#define KEYS "LANGFUSE_PUBLIC_KEY=pk", "LANGFUSE_SECRET_KEY=sk\r\n"

static oa_sink *otlp(void) {
    oa_sink *sink = NULL;
    assert_ok(oa_otlp_exporter_from_environment(NULL, &sink, ERR));
    return sink;
}

static oa_sink *langfuse(oa_switch as_json) {
    oa_sink *sink = NULL;
    assert_ok(
        oa_langfuse_exporter_from_environment(&(oa_exporter_options){.json = as_json}, &sink, ERR));
    return sink;
}

/* Takes the sink. */
static const mock_request *send_one(mock_server *server, oa_sink *sink, oa_span span) {
    size_t before = mock_server_count(server);
    give_span(sink, span);
    assert_ok(oa_sink_flush(sink, PATIENT_MS, ERR));
    oa_sink_free(sink);
    return mock_server_request(server, before);
}

/* Takes the sink, which is given nothing to send. */
static void assert_endpoints(oa_sink *sink, const char *expected) {
    OA_AUTO(oa_value) description = NULL;
    OA_AUTO(oa_value) endpoints = NULL;
    assert_ok(oa_exporter_describe(sink, &description, ERR));
    oa_sink_free(sink);
    for (size_t i = 0; i < oa_value_count(description); i++)
        assert_ok(oa_value_append(&endpoints, oa_value_get(oa_value_at(description, i), "endpoint"),
                                  ERR));
    assert_json(endpoints, expected);
}

static void there_is_no_exporter_unless_one_is_asked_for(void **state) {
    SET(NULL, "OTEL_EXPORTER_OTLP_ENDPOINT= ", "OTEL_SERVICE_NAME=a",
        "LANGFUSE_BASE_URL=http://a.invalid");
    assert_null(otlp());
    assert_null(langfuse(OA_DEFAULT));
    SET(NULL, "OTEL_EXPORTER_OTLP_ENDPOINT=http://a.invalid", KEYS, "OTEL_SDK_DISABLED=TRUE");
    assert_null(otlp());
    assert_null(langfuse(OA_DEFAULT));
    SET(NULL, KEYS, "LANGFUSE_TRACING_ENABLED=False");
    assert_null(langfuse(OA_DEFAULT));
}

static void one_langfuse_key_without_the_other_is_an_error(void **state) {
    OA_AUTO(oa_sink) sink = NULL;
    OA_AUTO(oa_error) error = NULL;
    SET(NULL, "LANGFUSE_PUBLIC_KEY=pk");
    assert_int_equal(oa_langfuse_exporter_from_environment(NULL, &sink, &error), OA_ERR_INVALID);
    assert_contains(oa_error_summary(error), "LANGFUSE_SECRET_KEY is not");
}

static void endpoints_follow_the_specification(void **state) {
    SET(NULL, "OTEL_EXPORTER_OTLP_ENDPOINT=http://a.invalid/base/",
        "OTEL_EXPORTER_OTLP_LOGS_ENDPOINT=http://b.invalid", "OTEL_METRICS_EXPORTER=None");
    assert_endpoints(otlp(), "['http://a.invalid/base/v1/traces', 'http://b.invalid/']");
    SET(NULL, "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=http://a.invalid/t");
    assert_endpoints(otlp(), "['http://a.invalid/t']");
    SET(NULL, "OTEL_LOGS_EXPORTER=otlp");
    assert_endpoints(otlp(), "['http://localhost:4318/v1/logs']");
    SET(NULL, KEYS);
    assert_endpoints(langfuse(OA_DEFAULT),
                     "['https://cloud.langfuse.com/api/public/otel/v1/traces']");
    SET(NULL, KEYS, "LANGFUSE_HOST=http://a.invalid/", "LANGFUSE_BASEURL=http://b.invalid",
        "LANGFUSE_OTEL_TRACES_EXPORT_PATH=/own");
    assert_endpoints(langfuse(OA_DEFAULT), "['http://a.invalid/own']");
}

static void what_cannot_work_is_an_error_that_names_its_variable(void **state) {
    oa_sink *sink = NULL;
    SET(NULL, "OTEL_EXPORTER_OTLP_ENDPOINT=collector:4318", KEYS, "LANGFUSE_HOST=langfuse");
    assert_fails(oa_otlp_exporter_from_environment(NULL, &sink, ERR), OA_ERR_INVALID, NULL,
                 "OTEL_EXPORTER_OTLP_ENDPOINT: the URL must start with http://");
    assert_fails(oa_langfuse_exporter_from_environment(NULL, &sink, ERR), OA_ERR_INVALID, NULL,
                 "LANGFUSE_HOST");
    SET(NULL, "OTEL_EXPORTER_OTLP_ENDPOINT=http://a.invalid",
        "OTEL_EXPORTER_OTLP_HEADERS=a=b%0D%0Ac: d");
    assert_fails(oa_otlp_exporter_from_environment(NULL, &sink, ERR), OA_ERR_INVALID, NULL,
                 "OTEL_EXPORTER_OTLP_HEADERS: the value of header a holds a line break");
    SET(NULL, "OTEL_EXPORTER_OTLP_ENDPOINT=http://a.invalid",
        "OTEL_EXPORTER_OTLP_CERTIFICATE=absent.pem");
    assert_fails(oa_otlp_exporter_from_environment(NULL, &sink, ERR), OA_ERR_NOT_FOUND, NULL,
                 "absent.pem");
}

static void what_cannot_be_read_is_logged_once_without_its_value(void **state) {
    OA_AUTO(mock_server) server = collector_new(NULL);
    SET(server, "OTEL_EXPORTER_OTLP_ENDPOINT=@", "OTEL_EXPORTER_OTLP_PROTOCOL=grpc",
        "OTEL_EXPORTER_OTLP_HEADERS=a=b,Bearer secret", "OTEL_BSP_MAX_QUEUE_SIZE=0");
    start_logging();
    const mock_request *request = send_one(server, otlp(), plain_span("a"));
    assert_string_equal(
        stop_logging(),
        "OTEL_EXPORTER_OTLP_PROTOCOL is ignored: it must be http/protobuf or http/json\n"
        "OTEL_EXPORTER_OTLP_HEADERS is ignored: it must be key=value,key=value, with any other , "
        "or % "
        "percent-encoded\n"
        "OTEL_BSP_MAX_QUEUE_SIZE is ignored: it must be a whole number above 0\n");
    assert_null(mock_request_header(request, "a"));
}

static void headers_are_decoded_and_merged(void **state) {
    OA_AUTO(mock_server) server = collector_new(NULL);
    SET_JSON(server,
             "OTEL_EXPORTER_OTLP_HEADERS= Authorization = Basic a+b== ,x-team=a%2cb,x-own=no,",
             "OTEL_EXPORTER_OTLP_TRACES_HEADERS=X-Own=yes",
             "OTEL_EXPORTER_OTLP_TRACES_COMPRESSION=gzip");
    const mock_request *request = send_one(server, otlp(), plain_span("a"));
    assert_string_equal(mock_request_header(request, "Authorization"), "Basic a+b==");
    assert_string_equal(mock_request_header(request, "x-team"), "a,b");
    assert_string_equal(mock_request_header(request, "x-own"), "yes");
    assert_string_equal(mock_request_header(request, "Content-Encoding"), "gzip");
}

static void langfuse_gets_the_resource_and_none_of_the_otlp_headers(void **state) {
    OA_AUTO(mock_server) server = collector_new(NULL);
    SET(server, KEYS, "LANGFUSE_BASE_URL=@", "LANGFUSE_OTEL_COMPRESSION=none",
        "OTEL_EXPORTER_OTLP_COMPRESSION=gzip", "OTEL_EXPORTER_OTLP_HEADERS=x-key=theirs",
        "LANGFUSE_TRACING_ENVIRONMENT=staging", "LANGFUSE_RELEASE=r1", "OTEL_SERVICE_NAME=shop",
        "OTEL_RESOURCE_ATTRIBUTES=service.name=no,team=a%20b");
    const mock_request *request = send_one(server, langfuse(OA_ON), plain_span("a"));
    assert_null(mock_request_header(request, "x-key"));
    assert_string_equal(mock_request_header(request, "Authorization"), "Basic cGs6c2s=");
    OA_AUTO(oa_value) sent = exported_resource(request);
    const char *expected[][2] = {{"service.name", "shop"},
                                 {"team", "a b"},
                                 {"langfuse.environment", "staging"},
                                 {"langfuse.release", "r1"}};
    for (size_t i = 0; i < OA__COUNT(expected); i++) {
        const oa_value *value = exported_attribute(oa_value_get(sent, "resource"), expected[i][0]);
        assert_string_equal(oa_value_string(oa_value_at(value, 0)), expected[i][1]);
    }
}

static void samplers_heed_a_remote_parent_only_if_parent_based(void **state) {
    static const struct {
        const char *sampler;
        bool local, remote_sampled, remote_unsampled;
    } cases[] = {{"OTEL_TRACES_SAMPLER=", true, true, false},
                 {"OTEL_TRACES_SAMPLER=always_on", true, true, true},
                 {"OTEL_TRACES_SAMPLER=always_off", false, false, false},
                 {"OTEL_TRACES_SAMPLER=traceidratio", false, false, false},
                 {"OTEL_TRACES_SAMPLER=parentbased_always_off", false, true, false},
                 {"OTEL_TRACES_SAMPLER=parentbased_traceidratio", false, true, false}};
    OA_AUTO(mock_server) server = collector_new(NULL);
    for (size_t i = 0; i < OA__COUNT(cases); i++) {
        SET_JSON(server, cases[i].sampler, "OTEL_TRACES_SAMPLER_ARG=0");
        oa_span span = plain_span("a");
        assert_int_equal(send_one(server, otlp(), span) != NULL, cases[i].local);
        span.remote_trace = true;
        assert_int_equal(send_one(server, otlp(), span) != NULL, cases[i].remote_sampled);
        span.trace_flags = 0;
        assert_int_equal(send_one(server, otlp(), span) != NULL, cases[i].remote_unsampled);
    }
    SET(server, KEYS, "LANGFUSE_BASE_URL=@", "LANGFUSE_SAMPLE_RATE=0");
    assert_null(send_one(server, langfuse(OA_DEFAULT), plain_span("a")));
}

static void limits_cut_by_characters_and_count_what_they_drop(void **state) {
    OA_AUTO(mock_server) server = collector_new(NULL);
    SET_JSON(server, "OTEL_ATTRIBUTE_COUNT_LIMIT=5", "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=1",
             "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT=2", "OTEL_SPAN_LINK_COUNT_LIMIT=0");
    oa_span span = plain_span("a");
    span.attributes = (oa_attribute[]){text_attribute("a", "ééé"), text_attribute("b", "b")};
    span.attribute_count = 2;
    span.links = &(oa_span_link){{1}, {1}};
    span.link_count = 1;
    OA_AUTO(oa_value) spans = exported_items(send_one(server, otlp(), span));
    const oa_value *sent = oa_value_at(spans, 0);
    assert_json(oa_value_get(sent, "attributes"), "[{'key': 'a', 'value': {'stringValue': 'éé'}}]");
    assert_json(oa_value_get(sent, "droppedAttributesCount"), "1");
    assert_json(oa_value_get(sent, "droppedLinksCount"), "1");
}

static void batches_and_the_queue_can_be_bounded_by_count(void **state) {
    OA_AUTO(mock_server) server = collector_new(NULL);
    mock_server_queue(server, &(mock_reply){.ending = MOCK_SILENCE});
    SET_JSON(server, "OTEL_BSP_MAX_EXPORT_BATCH_SIZE=3", "OTEL_BSP_MAX_QUEUE_SIZE=20",
             "OTEL_BSP_SCHEDULE_DELAY=999999", "OTEL_EXPORTER_OTLP_TIMEOUT=0");
    OA_AUTO(oa_sink) sink = otlp();
    for (int i = 0; i < 25; i++)
        give_span(sink, plain_span("a"));
    assert_true(mock_server_wait(server, 1));
    OA_AUTO(oa_value) spans = exported_items(mock_server_request(server, 0));
    assert_int_equal(oa_value_count(spans), 3);
    assert_int_equal(span_count(sink, "lost"), 5);
}

static void retries_end_with_the_export_timeout(void **state) {
    OA_AUTO(mock_server) server = collector_new(NULL);
    mock_server_queue(server, &(mock_reply){503});
    SET_JSON(server, "OTEL_BSP_EXPORT_TIMEOUT=1");
    OA_AUTO(oa_sink) sink = otlp();
    give_span(sink, plain_span("a"));
    assert_fails(oa_sink_flush(sink, PATIENT_MS, ERR), OA_ERR_IO, NULL, "lost 1 spans: HTTP 503");
}

static void delta_metrics_go_out_at_intervals_and_start_again(void **state) {
    static const oa_instrument counter = {"calls", "1", "", .kind = OA_INSTRUMENT_COUNTER};
    OA_AUTO(mock_server) server = collector_new(NULL);
    SET_JSON(server, "OTEL_METRIC_EXPORT_INTERVAL=5",
             "OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE=Delta");
    OA_AUTO(oa_sink) sink = otlp();
    const oa_sink_backend *backend = oa__sink_backend(sink);
    for (size_t i = 0; i < 2; i++) {
        assert_ok(backend->measure(&(oa_measurement){&counter, 3}, backend->data, ERR));
        assert_true(mock_server_wait(server, i + 1));
        assert_contains(mock_server_request(server, i)->body,
                        "\"asInt\":\"3\"}],\"aggregationTemporality\":1,\"isMonotonic\":true");
    }
}

static oa_status construct_both(void *data, oa_error **err) {
    OA_AUTO(oa_sink) first = NULL;
    OA_AUTO(oa_sink) second = NULL;
    OA_TRY(oa_otlp_exporter_from_environment(NULL, &first, err));
    OA_TRY(oa_langfuse_exporter_from_environment(NULL, &second, err));
    assert_true(first && second);
    return OA_OK;
}

static void survives_failed_allocations(void **state) {
    SET(NULL, "OTEL_EXPORTER_OTLP_ENDPOINT=http://a.invalid", "OTEL_EXPORTER_OTLP_HEADERS=a=b",
        "OTEL_RESOURCE_ATTRIBUTES=a=b", KEYS, "LANGFUSE_HOST=http://a.invalid");
    sweep_allocations(construct_both, NULL);
}

int main(void) {
    return RUN_TESTS(TEST(there_is_no_exporter_unless_one_is_asked_for),
                     TEST(one_langfuse_key_without_the_other_is_an_error),
                     TEST(endpoints_follow_the_specification),
                     TEST(what_cannot_work_is_an_error_that_names_its_variable),
                     TEST(what_cannot_be_read_is_logged_once_without_its_value),
                     TEST(headers_are_decoded_and_merged),
                     TEST(langfuse_gets_the_resource_and_none_of_the_otlp_headers),
                     TEST(samplers_heed_a_remote_parent_only_if_parent_based),
                     TEST(limits_cut_by_characters_and_count_what_they_drop),
                     TEST(batches_and_the_queue_can_be_bounded_by_count),
                     TEST(retries_end_with_the_export_timeout),
                     TEST(delta_metrics_go_out_at_intervals_and_start_again),
                     TEST(survives_failed_allocations));
}
