/* A pipeline's telemetry and stored trace, as a host program gets them. tests/cli covers what the
 * commands print of them. */
#include "support/exports.h"

#include <openarmature/openarmature.h>

#include <semaphore.h>
#include <stdlib.h>

#define SECRET "the-private-reply"
#define CHAT                                         \
    "state: {out: {type: string, default: ''}}\n"    \
    "models: {m: {replies: [{text: " SECRET "}]}}\n" \
    "entry: ask\n"                                   \
    "nodes: {ask: {llm: {model: m, user: hi, into: out}}}\n"

/* @param endpoint NULL turns OpenTelemetry off. Langfuse is always off. */
static void export_to(const char *endpoint) {
    assert_int_equal(clearenv(), 0);
    assert_int_equal(setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json", 1), 0);
    if (endpoint)
        assert_int_equal(setenv("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint, 1), 0);
}

static oa_store *memory_store(void) {
    oa_store *store = NULL;
    assert_ok(oa_store_open(OA_STORE_MEMORY, NULL, &store, ERR));
    return store;
}

static oa_pipeline *load(const char *text, oa_store *store) {
    oa_pipeline *pipeline = NULL;
    assert_ok(oa_pipeline_load(temp_file("p.yaml", text), &(oa_pipeline_options){.store = store},
                               &pipeline, ERR));
    return pipeline;
}

static oa_telemetry *start(const oa_pipeline *pipeline, oa_telemetry_options options) {
    oa_telemetry *telemetry = NULL;
    assert_ok(oa_telemetry_start(pipeline, &options, &telemetry, ERR));
    return telemetry;
}

static void run(const oa_pipeline *pipeline, const char *id) {
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(oa_graph_invoke(oa_pipeline_graph(pipeline), NULL,
                              &(oa_invoke_options){.invocation_id = id}, &outcome, ERR));
}

static void assert_stored_kinds(oa_store *store, const char *id, const char *expected) {
    OA_AUTO(oa_value) spans = NULL;
    OA_AUTO(oa_value) kinds = oa_value_new_list();
    OA_AUTO(oa_value) text = NULL;
    assert_ok(oa_trace_load(store, id, &spans, ERR));
    for (size_t i = 0; i < oa_value_count(spans); i++) {
        assert_int_equal(oa_value_int(oa_value_get(oa_value_at(spans, i), "depth")), i);
        assert_ok(oa_value_append(&kinds, oa_value_get(oa_value_at(spans, i), "kind"), ERR));
    }
    assert_json(kinds, expected);
    assert_ok(oa_value_to_json(spans, 0, &text, ERR));
    assert_lacks(oa_value_string(text), SECRET);
}

static void the_file_decides_what_is_sent_and_the_store_never_gets_payloads(void **state) {
    static const char *const files[] = {CHAT, CHAT
                                        "telemetry: {otel: {disable_provider_payload: false}}\n"};
    for (size_t payloads = 0; payloads < 2; payloads++) {
        OA_AUTO(mock_server) collector = collector_new(NULL);
        export_to(mock_server_url(collector));
        OA_AUTO(oa_store) store = memory_store();
        OA_AUTO(oa_pipeline) pipeline = load(files[payloads], store);
        OA_AUTO(oa_telemetry)
        telemetry = start(pipeline, (oa_telemetry_options){.finish_timeout_ms = PATIENT_MS});
        run(pipeline, "first");
        OA_AUTO(oa_value) losses = NULL;
        assert_true(oa_telemetry_finish(telemetry, &losses));
        assert_json(losses, "[]");
        assert_int_equal(mock_server_count(collector), 1);
        OA_AUTO(oa_value) spans = exported_items(mock_server_request(collector, 0));
        assert_int_equal(oa_value_count(spans), 3);
        assert_int_equal(strstr(mock_server_request(collector, 0)->body, SECRET) != NULL, payloads);
        assert_stored_kinds(store, "first", "['invocation', 'node', 'llm']");
    }
}

static void a_bare_graph_takes_settings_as_a_file_has_them(void **state) {
    static const struct {
        const char *settings;
        bool sends, payloads;
    } cases[] = {{"{}", true, false},
                 {"{'otel': {'disable_provider_payload': false}}", true, true},
                 {"{'otel': false}"},
                 {"false"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        OA_AUTO(mock_server) collector = collector_new(NULL);
        export_to(mock_server_url(collector));
        OA_AUTO(oa_pipeline) pipeline = load(CHAT, NULL);
        OA_AUTO(oa_value) settings = json(cases[i].settings);
        oa_telemetry_options options = {.finish_timeout_ms = PATIENT_MS,
                                        .graph = oa_pipeline_graph(pipeline),
                                        .settings = settings};
        OA_AUTO(oa_telemetry) telemetry = start(NULL, options);
        run(pipeline, "first");
        assert_true(oa_telemetry_finish(telemetry, NULL));
        assert_int_equal(mock_server_count(collector), cases[i].sends);
        if (cases[i].sends)
            assert_int_equal(strstr(mock_server_request(collector, 0)->body, SECRET) != NULL,
                             cases[i].payloads);
    }
}

static void a_mistyped_setting_is_refused(void **state) {
    static const char *const wrong[] = {"{'otle': false}", "{'otel': 'no'}", "'off'", "0",
                                        "{'langfuse': {'disable_state': true}}"};
    OA_AUTO(oa_pipeline) pipeline = load(CHAT, NULL);
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
        OA_AUTO(oa_value) settings = json(wrong[i]);
        OA_AUTO(oa_telemetry) telemetry = NULL;
        oa_telemetry_options options = {.graph = oa_pipeline_graph(pipeline), .settings = settings};
        assert_fails(oa_telemetry_start(NULL, &options, &telemetry, ERR), OA_ERR_INVALID, NULL,
                     NULL);
    }
}

static void runs_after_the_finish_are_not_observed(void **state) {
    export_to(NULL);
    OA_AUTO(oa_store) store = memory_store();
    OA_AUTO(oa_pipeline) pipeline = load(CHAT, store);
    OA_AUTO(oa_telemetry) telemetry = start(pipeline, (oa_telemetry_options){0});
    assert_true(oa_telemetry_finish(telemetry, NULL));
    run(pipeline, "late");
    assert_ok(oa_graph_drain(oa_pipeline_graph(pipeline), OA_UNLIMITED, NULL, ERR));
    assert_true(oa_telemetry_finish(telemetry, NULL));
    assert_stored_kinds(store, "late", "[]");
}

static void a_loss_is_returned_and_logged_once(void **state) {
    OA_AUTO(mock_server) collector = collector_new(NULL);
    mock_server_queue(collector, &(mock_reply){.ending = MOCK_SILENCE});
    export_to(mock_server_url(collector));
    OA_AUTO(oa_pipeline) pipeline = load(CHAT, NULL);
    oa_telemetry *telemetry = start(pipeline, (oa_telemetry_options){.finish_timeout_ms = 50});
    run(pipeline, "first");
    assert_ok(oa_graph_drain(oa_pipeline_graph(pipeline), OA_UNLIMITED, NULL, ERR));
    OA_AUTO(oa_value) losses = NULL;
    start_logging();
    assert_false(oa_telemetry_finish(telemetry, &losses));
    oa_telemetry_free(telemetry);
    const char *logged = stop_logging();
    assert_json(losses, "[{'destination': 'otel', 'kind': 'traces', 'count': 3,"
                        " 'reason': 'no answer in time'}]");
    assert_contains(logged, "3 spans lost on the way to OpenTelemetry");
    assert_lacks(logged, "export to");
}

static oa_status wait_to_be_let_go(const oa_event *event, void *let_go, oa_error **err) {
    while (sem_wait(let_go) != 0) {
    }
    sem_post(let_go);
    return OA_OK;
}

static void it_is_behind_while_events_wait_for_an_observer(void **state) {
    export_to(NULL);
    sem_t let_go;
    sem_init(&let_go, 0, 0);
    OA_AUTO(oa_pipeline) pipeline = load(CHAT, NULL);
    OA_AUTO(oa_observer) slow = NULL;
    assert_ok(
        oa_observer_new(wait_to_be_let_go, &(oa_observer_options){.data = &let_go}, &slow, ERR));
    assert_ok(oa_graph_add_observer(oa_pipeline_graph(pipeline), slow, ERR));
    OA_AUTO(oa_telemetry)
    telemetry = start(pipeline, (oa_telemetry_options){.max_waiting_events = 1});
    assert_false(oa_telemetry_is_behind(telemetry));
    run(pipeline, "first");
    assert_true(oa_telemetry_is_behind(telemetry));
    OA_AUTO(oa_cancel) soon = oa_cancel_new(NULL, 1);
    assert_non_null(soon);
    assert_fails(oa_telemetry_wait(telemetry, soon, ERR), OA_ERR_TIMEOUT, NULL, NULL);
    sem_post(&let_go);
    assert_ok(oa_telemetry_wait(telemetry, NULL, ERR));
    assert_false(oa_telemetry_is_behind(telemetry));
    assert_true(oa_telemetry_finish(telemetry, NULL));
    sem_destroy(&let_go);
}

static const oa_value *audited(const oa_value *report, const char *backend, const char *key) {
    return oa_value_get(oa_value_get(oa_value_get(report, "backends"), backend), key);
}

static void a_backend_that_cannot_be_used_stays_off_and_the_audit_says_why(void **state) {
    export_to("not a URL");
    OA_AUTO(oa_pipeline) pipeline = load(CHAT "telemetry: {langfuse: false}\n", NULL);
    start_logging();
    OA_AUTO(oa_telemetry) telemetry = start(pipeline, (oa_telemetry_options){0});
    assert_contains(stop_logging(), "nothing will be sent to OpenTelemetry");
    assert_true(oa_telemetry_finish(telemetry, NULL));
    OA_AUTO(oa_value) report = NULL;
    assert_ok(oa_telemetry_audit(pipeline, &report, ERR));
    assert_json(audited(report, "otel", "status"), "'broken'");
    assert_contains(oa_value_string(audited(report, "otel", "problem")),
                    "OTEL_EXPORTER_OTLP_ENDPOINT");
    assert_json(audited(report, "langfuse", "status"), "'disabled'");
    OA_AUTO(oa_value) answers = NULL;
    assert_ok(oa_telemetry_probe(pipeline, &answers, ERR));
    assert_json(answers, "{}");
}

static oa_status audit_run_and_read(void *pipeline, oa_error **err) {
    OA_AUTO(oa_value) report = NULL;
    OA_AUTO(oa_store) store = NULL;
    OA_AUTO(oa_telemetry) telemetry = NULL;
    OA_AUTO(oa_outcome) outcome = NULL;
    OA_AUTO(oa_value) losses = NULL;
    OA_AUTO(oa_value) spans = NULL;
    OA_TRY(oa_telemetry_audit(pipeline, &report, err));
    OA_TRY(oa_store_open(OA_STORE_MEMORY, NULL, &store, err));
    OA_TRY(oa_telemetry_start(pipeline, &(oa_telemetry_options){.span_store = store}, &telemetry,
                              err));
    oa_status status = oa_graph_invoke(oa_pipeline_graph(pipeline), NULL, NULL, &outcome, err);
    oa_telemetry_finish(telemetry, &losses);
    OA_TRY(status);
    return oa_trace_load(store, oa_outcome_run_id(outcome), &spans, err);
}

static oa_status with_a_new_pipeline(void *path, oa_error **err) {
    OA_AUTO(oa_pipeline) pipeline = NULL;
    pause_allocation_faults();
    assert_ok(oa_pipeline_load(path, NULL, &pipeline, ERR));
    resume_allocation_faults();
    return audit_run_and_read(pipeline, err);
}

static void survives_allocation_failures(void **state) {
    export_to(NULL);
    sweep_allocations(with_a_new_pipeline,
                      (void *)temp_file("p.yaml", "state: {n: {type: int, default: 0}}\nentry: a\n"
                                                  "nodes: {a: {set: {n: 1}}}\n"));
}

int main(void) {
    return RUN_TESTS(
        TEST(the_file_decides_what_is_sent_and_the_store_never_gets_payloads),
        TEST(a_bare_graph_takes_settings_as_a_file_has_them), TEST(a_mistyped_setting_is_refused),
        TEST(runs_after_the_finish_are_not_observed), TEST(a_loss_is_returned_and_logged_once),
        TEST(it_is_behind_while_events_wait_for_an_observer),
        TEST(a_backend_that_cannot_be_used_stays_off_and_the_audit_says_why),
        TEST(survives_allocation_failures));
}
