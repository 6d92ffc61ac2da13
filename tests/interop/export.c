/* usage: interop_export [--json]
 *
 * Runs a graph that logs, asks a scripted model and then fails, and exports it wherever the
 * environment says, with payloads on. It exits with 1 if a backend did not take everything. */
#include <openarmature/openarmature.h>

#include <string.h>

static oa_status ask(oa_step *step, oa_error **err) {
    oa_step_log(step, OA_LOG_WARNING, "caf\xe9", NULL);
    OA_AUTO(oa_value) messages = oa_value_pack("[{s:s, s:s}]", "role", "user", "content", "Hello");
    OA_AUTO(oa_value) response = NULL;
    return oa_llm_complete(oa_step_data(step), &(oa_llm_request){.messages = messages}, &response,
                           err);
}

static oa_status refuse(oa_step *step, oa_error **err) {
    (void)step;
    return oa_fail(err, OA_ERR_FAILED, "no such customer");
}

static oa_status build(oa_llm *llm, oa_graph **out, oa_error **err) {
    OA_AUTO(oa_builder) builder = oa_builder_new("export");
    oa_builder_add_node(builder, "ask", ask, llm);
    oa_builder_add_node(builder, "refuse", refuse, NULL);
    oa_builder_set_entry(builder, "ask");
    oa_builder_add_edge(builder, "ask", "refuse");
    oa_builder_add_end_edge(builder, "refuse");
    return oa_builder_compile(builder, out, err);
}

static oa_status observe(oa_graph *graph, oa_sink *otlp, oa_sink *langfuse, oa_error **err) {
    OA_AUTO(oa_observer) first = NULL;
    OA_AUTO(oa_observer) second = NULL;
    oa_otel_options options = {.disable_provider_payload = OA_OFF, .enable_metrics = OA_ON};
    OA_TRY(oa_otel_observer_new(otlp, &options, &first, err));
    OA_TRY(oa_langfuse_observer_new(
        langfuse, &(oa_langfuse_options){.disable_provider_payload = OA_OFF}, &second, err));
    OA_TRY(oa_graph_add_observer(graph, first, err));
    return oa_graph_add_observer(graph, second, err);
}

static oa_status open_model(oa_llm **out, oa_error **err) {
    OA_AUTO(oa_value) replies = oa_value_pack("[{s:s, s:{s:i, s:i}}]", "text", "Grüße", "usage",
                                              "prompt_tokens", 11, "completion_tokens", 5);
    return oa_llm_open(&(oa_provider_options){.api = "scripted", .replies = replies}, out, err);
}

static oa_status run(const oa_exporter_options *options, oa_error **err) {
    OA_AUTO(oa_sink) otlp = NULL;
    OA_AUTO(oa_sink) langfuse = NULL;
    OA_AUTO(oa_llm) llm = NULL;
    OA_AUTO(oa_graph) graph = NULL;
    OA_TRY(oa_otlp_exporter_from_environment(options, &otlp, err));
    OA_TRY(oa_langfuse_exporter_from_environment(options, &langfuse, err));
    OA_TRY(open_model(&llm, err));
    OA_TRY(build(llm, &graph, err));
    OA_TRY(observe(graph, otlp, langfuse, err));

    OA_AUTO(oa_value) metadata = oa_value_pack("{s:s, s:I, s:i, s:f, s:b, s:[s, s]}", "tenant",
                                               "acme", "big", INT64_C(9007199254740993), "low", -1,
                                               "share", 0.5, "beta", false, "tags", "a", "");
    OA_AUTO(oa_outcome) outcome = NULL;
    if (oa_graph_invoke(graph, NULL, &(oa_invoke_options){.metadata = metadata}, &outcome, err) ==
        OA_OK)
        return oa_fail(err, OA_ERR_FAILED, "the run should have failed");
    OA_TRY(oa_graph_drain(graph, OA_UNLIMITED, NULL, err));
    OA_TRY(oa_sink_flush(otlp, OA_UNLIMITED, err));
    return oa_sink_flush(langfuse, OA_UNLIMITED, err);
}

int main(int argc, char **argv) {
    bool json = argc == 2 && strcmp(argv[1], "--json") == 0;
    OA_AUTO(oa_error) err = NULL;
    if (run(&(oa_exporter_options){.json = json ? OA_ON : OA_DEFAULT}, &err) == OA_OK)
        return 0;
    oa_error_print(err, stderr);
    return 1;
}
