/* Workloads that export every span to bench_server. */
#include "workloads.h"

#define FLUSH_TIMEOUT_MS 60000

static oa_status run_traced(trial *self, oa_graph *graph, oa_error **err) {
    OA_AUTO(oa_value) metadata = oa_value_pack("{s:s, s:s, s:i, s:b}", "tenantId", "acme", "userId",
                                               "u-12345", "seats", 40, "canary", true);
    return trial_invoke(self, graph, NULL, metadata, "n", err);
}

static oa_status flush(trial *self, oa_sink *sink, int64_t spans, oa_error **err) {
    trial_start(self);
    OA_TRY(oa_sink_flush(sink, FLUSH_TIMEOUT_MS, err));
    trial_stop(self);
    OA_AUTO(oa_value) report = NULL;
    OA_TRY(oa_exporter_describe(sink, &report, err));
    if (oa_value_int(oa_value_get(oa_value_get(report, "traces"), "sent")) != spans)
        return oa_fail(err, OA_ERR_FAILED, "not every span was sent");
    return OA_OK;
}

static oa_status attach_otel(const trial *self, oa_graph *graph, oa_switch disable_payload,
                             oa_sink **sink, oa_error **err) {
    OA_AUTO(oa_observer) observer = NULL;
    OA_TRY(oa_otlp_exporter_open(self->server, NULL, sink, err));
    OA_TRY(oa_otel_observer_new(
        *sink, &(oa_otel_options){.disable_provider_payload = disable_payload}, &observer, err));
    return oa_graph_add_observer(graph, observer, err);
}

static oa_status attach_langfuse(const trial *self, oa_graph *graph, oa_sink **sink,
                                 oa_error **err) {
    OA_AUTO(oa_observer) observer = NULL;
    oa_langfuse_options options = {.disable_provider_payload = OA_OFF,
                                   .disable_state_payload = OA_OFF};
    OA_TRY(oa_langfuse_exporter_open(self->server, "public", "secret", NULL, sink, err));
    OA_TRY(oa_langfuse_observer_new(*sink, &options, &observer, err));
    return oa_graph_add_observer(graph, observer, err);
}

oa_status traced_loop(trial *self, oa_error **err) {
    OA_AUTO(oa_builder) builder = loop_builder(self, count, NULL);
    OA_AUTO(oa_graph) graph = NULL;
    OA_AUTO(oa_sink) sink = NULL;
    OA_TRY(oa_builder_compile(builder, &graph, err));
    OA_TRY(attach_otel(self, graph, OA_DEFAULT, &sink, err));
    OA_TRY(run_traced(self, graph, err));
    return flush(self, sink, self->size + 1, err);
}

static oa_status ask_and_count(oa_step *step, oa_error **err) {
    OA_AUTO(oa_value) messages = oa_value_pack("[{s:s, s:s}]", "role", "user", "content", "Go on.");
    OA_AUTO(oa_value) response = NULL;
    OA_TRY(oa_llm_complete(oa_step_data(step), &(oa_llm_request){.messages = messages}, &response,
                           err));
    OA_TRY(oa_step_write(step, "reply", oa_value_get(response, "text"), err));
    return count(step, err);
}

oa_status traced_model_loop(trial *self, oa_error **err) {
    OA_AUTO(oa_value) replies = oa_value_pack("[{s:t}]", "text", kilobyte_of_text());
    OA_AUTO(oa_llm) llm = NULL;
    OA_TRY(oa_llm_open(&(oa_provider_options){.api = "scripted", .replies = replies}, &llm, err));
    OA_AUTO(oa_builder) builder = loop_builder(self, ask_and_count, llm);
    oa_builder_add_field(builder, "reply", "string", &(oa_field_options){.default_json = "\"\""});
    OA_AUTO(oa_graph) graph = NULL;
    OA_AUTO(oa_sink) otel = NULL;
    OA_AUTO(oa_sink) langfuse = NULL;
    OA_TRY(oa_builder_compile(builder, &graph, err));
    OA_TRY(attach_otel(self, graph, OA_OFF, &otel, err));
    OA_TRY(attach_langfuse(self, graph, &langfuse, err));
    OA_TRY(run_traced(self, graph, err));
    OA_TRY(flush(self, otel, 2 * self->size + 1, err));
    return flush(self, langfuse, 2 * self->size + 1, err);
}
