/* What an exporter does when its backend is busy, picky, slow or down. */
#include "base/memory.h"
#include "support/exports.h"
#include "support/recorder.h"
#include "telemetry/export/exporter.h"

#include <openarmature/openarmature.h>

#include <signal.h>

/* Sends two spans to a server that gives `first` and then takes everything. */
static oa_status answer_with(mock_reply first, size_t *requests, oa_value **traces) {
    OA_AUTO(mock_server) server = collector_new(NULL);
    mock_server_queue(server, &first);
    OA_AUTO(oa_sink) sink = json_exporter(server, (oa_exporter_options){0});
    give_span(sink, plain_span("a"));
    give_span(sink, plain_span("b"));
    oa_status status = oa_sink_flush(sink, PATIENT_MS, ERR);
    *requests = mock_server_count(server);
    OA_AUTO(oa_value) description = NULL;
    assert_int_equal(oa_exporter_describe(sink, &description, NULL), OA_OK);
    if (traces)
        *traces = oa_value_ref(oa_value_get(description, "traces"));
    return status;
}

static void retries_only_what_otlp_says_to(void **state) {
    const mock_reply passing[] = {{429}, {502}, {503}, {504}, {.ending = MOCK_HANG_UP}};
    const mock_reply final[] = {{400}, {401}, {404}, {500}, {501}};
    size_t requests = 0;
    for (size_t i = 0; i < OA__COUNT(passing); i++) {
        assert_ok(answer_with(passing[i], &requests, NULL));
        assert_int_equal(requests, 2);
        assert_fails(answer_with(final[i], &requests, NULL), OA_ERR_IO, NULL, "lost 2 spans: HTTP");
        assert_int_equal(requests, 1);
    }
}

static void the_status_settles_a_batch_whatever_the_body(void **state) {
    OA__BUFFER(huge);
    memset(oa__buffer_extend(&huge, OA__EXPORT_MAX_ANSWER_BYTES + 1), ' ',
           OA__EXPORT_MAX_ANSWER_BYTES + 1);
    const mock_reply replies[] = {
        {.body = "{", .ending = MOCK_CUT_OFF},
        {.body = huge.bytes},
        {.headers = "Content-Type: application/x-protobuf", .body = "\x0a\x7f\x08"}};
    for (size_t i = 0, requests = 0; i < OA__COUNT(replies); i++) {
        assert_ok(answer_with(replies[i], &requests, NULL));
        assert_int_equal(requests, 1);
    }
}

static void waits_as_long_as_retry_after_asks(void **state) {
    OA_AUTO(mock_server) server = collector_new(NULL);
    mock_server_queue(server, &(mock_reply){429, .headers = "Retry-After: 1"});
    mock_server_queue(server, &(mock_reply){429, .headers = "Retry-After: 86400"});
    OA_AUTO(oa_sink) sink = json_exporter(server, (oa_exporter_options){0});
    give_span(sink, plain_span("a"));
    /* The second wait would outlast the flush, which therefore ends without waiting. */
    assert_fails(oa_sink_flush(sink, OA__EXPORT_MAX_RETRY_AFTER_MS - 2000, ERR), OA_ERR_TIMEOUT,
                 NULL, "yet to send 1 spans: HTTP 429");
    assert_true(mock_server_request(server, 1)->arrived_ms -
                    mock_server_request(server, 0)->arrived_ms >=
                999);
    assert_true(oa_exporter_backlog(sink) > 0);
}

static void a_partial_success_is_counted_and_not_retried(void **state) {
    const mock_reply replies[] = {
        {.body = "{\"partialSuccess\": {\"rejectedSpans\": \"1\", \"errorMessage\": \"old\"}}"},
        {.headers = "Content-Type: application/x-protobuf", .body = "\x0a\x07\x08\x01\x12\x03old"}};
    for (size_t i = 0, requests = 0; i < OA__COUNT(replies); i++) {
        OA_AUTO(oa_value) traces = NULL;
        assert_fails(answer_with(replies[i], &requests, &traces), OA_ERR_IO, NULL, "lost 1 spans");
        assert_int_equal(requests, 1);
        assert_json(oa_value_get(traces, "sent"), "1");
        assert_json(oa_value_get(traces, "last_answer"),
                    "{'status': 200, 'summary': 'HTTP 200, with 1 rejected', 'message': 'old'}");
    }
}

static void a_backends_own_text_is_described_and_never_logged(void **state) {
    OA_AUTO(oa_value) traces = NULL;
    start_logging();
    assert_fails(
        answer_with((mock_reply){401, .body = "{\"message\": \"quoted\"}"}, &(size_t){0}, &traces),
        OA_ERR_IO, NULL, "check the credentials");
    const char *log = stop_logging();
    assert_contains(log, "lost 2 of 2 spans: HTTP 401");
    assert_lacks(log, "quoted");
    assert_json(oa_value_get(oa_value_get(traces, "last_answer"), "message"), "'quoted'");
}

static void batches_stay_within_their_bytes(void **state) {
    for (oa_switch as_json = OA_ON; as_json <= OA_OFF; as_json++) {
        OA_AUTO(mock_server) server = collector_new(NULL);
        OA_AUTO(oa_sink) sink = NULL;
        oa_exporter_options options = {.max_batch_bytes = 3000, .json = as_json};
        assert_ok(oa_otlp_exporter_open(mock_server_url(server), &options, &sink, ERR));
        for (int i = 0; i < 100; i++)
            give_text_span(sink, random_below(600));
        assert_ok(oa_sink_flush(sink, PATIENT_MS, ERR));
        assert_int_equal(span_count(sink, "sent"), 100);
        for (size_t i = 0; i < mock_server_count(server); i++)
            assert_in_range(mock_server_request(server, i)->body_length, 1, 3000);
    }
}

static void a_413_splits_the_batch_and_sends_each_span_once(void **state) {
    size_t limit = 4000;
    size_t taken = 0;
    OA_AUTO(mock_server) server = collector_new(&limit);
    OA_AUTO(oa_sink) sink = json_exporter(server, (oa_exporter_options){0});
    for (int i = 0; i < 37; i++)
        give_text_span(sink, 500);
    assert_ok(oa_sink_flush(sink, PATIENT_MS, ERR));
    for (size_t i = 0; i < mock_server_count(server); i++) {
        OA_AUTO(oa_value) spans = exported_items(mock_server_request(server, i));
        taken += mock_server_request(server, i)->body_length <= limit ? oa_value_count(spans) : 0;
    }
    assert_int_equal(taken, 37);
}

static void assert_last_span_was_cut(mock_server *server, const char *marker) {
    OA_AUTO(oa_value) spans =
        exported_items(mock_server_request(server, mock_server_count(server) - 1));
    const char *text =
        oa_value_string(oa_value_at(exported_attribute(oa_value_at(spans, 0), "text"), 0));
    assert_true(strspn(text, "x") > 500);
    assert_string_equal(text + strspn(text, "x"), marker);
}

static void a_single_span_that_is_too_large_is_cut_with_the_marker(void **state) {
    OA_AUTO(mock_server) server = collector_new(&(size_t){4000});
    OA_AUTO(oa_sink) sink = json_exporter(server, (oa_exporter_options){0});
    give_text_span(sink, 100000);
    assert_ok(oa_sink_flush(sink, PATIENT_MS, ERR));
    assert_last_span_was_cut(server, "…[truncated, 100000 bytes total]");
}

static void a_second_cut_keeps_the_first_total(void **state) {
    OA_AUTO(mock_server) server = collector_new(&(size_t){4000});
    OA_AUTO(oa_sink) sink = json_exporter(server, (oa_exporter_options){.max_queue_bytes = 50000});
    give_text_span(sink, 70000);
    assert_ok(oa_sink_flush(sink, PATIENT_MS, ERR));
    assert_true(mock_server_count(server) > 1);
    assert_last_span_was_cut(server, "…[truncated, 70000 bytes total]");
}

static void a_span_that_could_never_fit_the_queue_is_cut(void **state) {
    OA_AUTO(mock_server) server = collector_new(NULL);
    OA_AUTO(oa_sink) sink = json_exporter(server, (oa_exporter_options){.max_queue_bytes = 8000});
    give_text_span(sink, 9000);
    assert_ok(oa_sink_flush(sink, PATIENT_MS, ERR));
    assert_last_span_was_cut(server, "…[truncated, 9000 bytes total]");
}

static void a_backend_that_finds_everything_too_large_is_given_up_on(void **state) {
    OA_AUTO(mock_server) server = collector_new(&(size_t){0});
    OA_AUTO(oa_sink) sink = json_exporter(server, (oa_exporter_options){0});
    give_text_span(sink, 5000);
    assert_fails(oa_sink_flush(sink, PATIENT_MS, ERR), OA_ERR_IO, NULL, "lost 1 spans: HTTP 413");
    assert_ok(oa_sink_flush(sink, PATIENT_MS, ERR));
}

static void the_default_queue_holds_a_burst(void **state) {
    OA_AUTO(mock_server) server = mock_server_new(NULL);
    mock_server_queue(server, &(mock_reply){.ending = MOCK_SILENCE});
    OA_AUTO(oa_sink) sink = json_exporter(server, (oa_exporter_options){0});
    for (int i = 0; i < 10000; i++)
        give_text_span(sink, 3000);
    assert_int_equal(span_count(sink, "pending"), 10000);
}

static void a_burst_into_a_hung_backend_is_bounded_counted_and_reported(void **state) {
    OA_AUTO(mock_server) server = mock_server_new(NULL);
    mock_server_queue(server, &(mock_reply){.ending = MOCK_SILENCE});
    oa_sink *sink = json_exporter(server, (oa_exporter_options){.max_queue_bytes = 100000});
    start_logging();
    for (int i = 0; i < 5000; i++)
        give_text_span(sink, 1000);
    assert_in_range(span_count(sink, "pending"), 90, 100);
    assert_int_equal(span_count(sink, "pending") + span_count(sink, "lost"), 5000);
    assert_true(oa_exporter_backlog(sink) > 0.9);
    assert_fails(oa_sink_flush(sink, 20, ERR), OA_ERR_TIMEOUT, NULL, "no answer yet");
    oa_sink_free(sink);
    const char *log = stop_logging();
    assert_contains(log, "is losing spans: the queue is full");
    assert_contains(strchr(log, '\n'), "lost 5000 of 5000 spans");
    assert_lacks(strchr(log, '\n'), "is losing");
}

static oa_status count_hook_calls(const oa_value *state, void *calls, oa_value **out,
                                  oa_error **err) {
    ++*(int *)calls;
    return OA_OK;
}

static void answer_on_release(mock_call *call, const mock_request *request, void *release) {
    if (oa_cancel_sleep(release, PATIENT_MS, NULL) != OA_OK)
        mock_call_reply(call, &(mock_reply){200});
}

/* A hook is called only for a span that is put together. */
static void a_full_queue_spares_the_observer_until_it_has_room(void **state) {
    enum {
        RUNS = 200
    };
    OA_AUTO(oa_cancel) release = oa_cancel_new(NULL, OA_UNLIMITED);
    OA_AUTO(mock_server) held =
        mock_server_new(&(mock_server_options){.handler = answer_on_release, .data = release});
    OA_AUTO(oa_sink) sink = json_exporter(
        held, (oa_exporter_options){.max_queue_bytes = 20000, .timeout_ms = PATIENT_MS});
    OA_AUTO(oa_graph) graph = one_node_graph(increment, NULL);
    int calls = 0;
    observe_langfuse(
        graph, sink,
        &(oa_langfuse_options){.trace_input_from_state = count_hook_calls, .data = &calls});
    for (int i = 0; i < RUNS; i++)
        assert_ok(run_and_drain(graph, NULL, NULL));
    assert_in_range(calls, 1, RUNS / 4);
    assert_int_equal(span_count(sink, "pending") + span_count(sink, "lost"), 2 * RUNS);

    oa_cancel_request(release);
    assert_fails(oa_sink_flush(sink, PATIENT_MS, ERR), OA_ERR_IO, NULL, "the queue is full");
    int64_t sent = span_count(sink, "sent");
    assert_ok(run_and_drain(graph, NULL, NULL));
    assert_ok(oa_sink_flush(sink, PATIENT_MS, ERR));
    assert_int_equal(span_count(sink, "sent"), sent + 2);
}

static void answer_slowly(mock_call *call, const mock_request *request, void *data) {
    mock_call_reply(call, &(mock_reply){.delay_ms = 5});
}

static void a_caller_that_heeds_the_backlog_loses_nothing(void **state) {
    OA_AUTO(mock_server) server = mock_server_new(&(mock_server_options){.handler = answer_slowly});
    OA_AUTO(oa_sink) sink = json_exporter(server, (oa_exporter_options){.max_queue_bytes = 100000});
    for (int i = 0; i < 500; i++) {
        while (oa_exporter_backlog(sink) > 0.5)
            assert_ok(oa_cancel_sleep(NULL, 1, ERR));
        give_text_span(sink, 1000);
    }
    assert_ok(oa_sink_flush(sink, PATIENT_MS, ERR));
    assert_int_equal(span_count(sink, "sent"), 500);
}

static void a_backend_that_is_down_has_no_backlog_to_wait_for(void **state) {
    OA__AUTO(char) url = oa__format("http://me:secret@%s?key=secret", mock_refusing_url() + 7);
    OA_AUTO(oa_sink) sink = NULL;
    assert_ok(oa_otlp_exporter_open(url, NULL, &sink, ERR));
    give_text_span(sink, 1000);
    assert_true(oa_exporter_backlog(sink) > 0);
    while (oa_exporter_backlog(sink) > 0)
        assert_fails(oa_sink_flush(sink, 50, ERR), OA_ERR_TIMEOUT, NULL, NULL);
    assert_fails(oa_sink_flush(sink, 0, ERR), OA_ERR_TIMEOUT, NULL, "Connection refused");
    assert_contains(oa_error_summary(*ERR), "/v1/traces");
    assert_lacks(oa_error_summary(*ERR), "secret");
}

static void a_request_that_timed_out_is_not_sent_twice(void **state) {
    OA_AUTO(mock_server) server = collector_new(NULL);
    mock_server_queue(server, &(mock_reply){.ending = MOCK_SILENCE});
    OA_AUTO(oa_sink) sink = json_exporter(server, (oa_exporter_options){.timeout_ms = 50});
    give_span(sink, plain_span("a"));
    assert_fails(oa_sink_flush(sink, PATIENT_MS, ERR), OA_ERR_IO, NULL, "within 50 ms");
    assert_in_range(mock_server_count(server), 0, 1);
}

static oa_cancel *terminating;

static void on_sigterm(int number) {
    oa_cancel_request(terminating);
}

static oa_status get_terminated(oa_step *step, oa_error **err) {
    assert_int_equal(raise(SIGTERM), 0);
    return oa_cancel_check(terminating, err);
}

static void a_run_that_sigterm_ends_still_has_its_spans_flushed(void **state) {
    OA_AUTO(mock_server) server = collector_new(NULL);
    OA_AUTO(oa_sink) sink = json_exporter(server, (oa_exporter_options){0});
    OA_AUTO(oa_cancel) cancel = terminating = oa_cancel_new(NULL, OA_UNLIMITED);
    OA_AUTO(oa_builder) builder = oa_builder_new("doomed");
    oa_builder_add_node(builder, "work", get_terminated, NULL);
    oa_builder_set_entry(builder, "work");
    oa_builder_add_end_edge(builder, "work");
    OA_AUTO(oa_graph) graph = NULL;
    OA_AUTO(oa_observer) observer = NULL;
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(oa_builder_compile(builder, &graph, ERR));
    assert_ok(oa_otel_observer_new(sink, NULL, &observer, ERR));
    assert_ok(oa_graph_add_observer(graph, observer, ERR));
    assert_int_equal(
        sigaction(SIGTERM,
                  &(struct sigaction){.sa_handler = on_sigterm, .sa_flags = (int)SA_RESETHAND},
                  NULL),
        0);
    assert_fails(
        oa_graph_invoke(graph, NULL, &(oa_invoke_options){.cancel = cancel}, &outcome, ERR),
        OA_ERR_CANCELLED, NULL, NULL);
    assert_ok(oa_graph_drain(graph, PATIENT_MS, NULL, ERR));
    assert_ok(oa_sink_flush(sink, PATIENT_MS, ERR));
    assert_int_equal(span_count(sink, "sent"), 2);
}

int main(void) {
    return RUN_TESTS(
        TEST(retries_only_what_otlp_says_to), TEST(the_status_settles_a_batch_whatever_the_body),
        TEST(waits_as_long_as_retry_after_asks), TEST(a_partial_success_is_counted_and_not_retried),
        TEST(a_backends_own_text_is_described_and_never_logged),
        TEST(batches_stay_within_their_bytes),
        TEST(a_413_splits_the_batch_and_sends_each_span_once),
        TEST(a_single_span_that_is_too_large_is_cut_with_the_marker),
        TEST(a_second_cut_keeps_the_first_total),
        TEST(a_span_that_could_never_fit_the_queue_is_cut),
        TEST(a_backend_that_finds_everything_too_large_is_given_up_on),
        TEST(the_default_queue_holds_a_burst),
        TEST(a_burst_into_a_hung_backend_is_bounded_counted_and_reported),
        TEST(a_full_queue_spares_the_observer_until_it_has_room),
        TEST(a_caller_that_heeds_the_backlog_loses_nothing),
        TEST(a_backend_that_is_down_has_no_backlog_to_wait_for),
        TEST(a_request_that_timed_out_is_not_sent_twice),
        TEST(a_run_that_sigterm_ends_still_has_its_spans_flushed));
}
