/* An observer of your own, which prints each span of a run with its tenant and how it ended. */
#include <openarmature/openarmature.h>

#include <inttypes.h>

static oa_status show(const oa_event *event, void *data, oa_error **err) {
    (void)err;
    if (oa_event_get_kind(event) != OA_EVENT_SCOPE_CLOSED)
        return OA_OK;
    const oa_scope *scope = oa_event_scope(event);
    int depth = 0;
    for (const oa_scope *above = scope; (above = oa_scope_parent(above));)
        depth++;
    const char *tenant = oa_value_string(oa_value_get(oa_event_metadata(event), "tenant"));
    /* An event holds everything, whatever the telemetry flags say. Of an error, the summary is
     * safe to log and oa_error_message() is not. */
    const oa_error *error = oa_event_error(event);
    fprintf(data, "%*s%s for %s, %" PRIu64 " us: %s\n", 2 * depth, "", oa_scope_name(scope),
            tenant ? tenant : "nobody",
            (oa_event_time_ns(event) - oa_scope_start_time_ns(scope)) / 1000,
            error ? oa_error_summary(error) : "ok");
    return OA_OK;
}

static oa_status fetch(oa_step *step, oa_error **err) {
    if (oa_step_attempt_index(step) == 0)
        return oa_fail_with(err, OA_ERR_IO, &(oa_error_options){.transient = OA_ON}, "no answer");
    return oa_step_write_json(step, "page", "\"Hello.\"", err);
}

static oa_status build(oa_graph **out, oa_error **err) {
    OA_AUTO(oa_builder) builder = oa_builder_new("reader");
    OA_AUTO(oa_middleware) retry = oa_middleware_new_retry(NULL);
    oa_builder_add_field(builder, "page", "string", &(oa_field_options){.default_json = "\"\""});
    oa_builder_add_node(builder, "fetch", fetch, NULL);
    oa_builder_add_middleware(builder, "fetch", retry);
    oa_builder_set_entry(builder, "fetch");
    oa_builder_add_end_edge(builder, "fetch");
    return oa_builder_compile(builder, out, err);
}

static oa_status run(oa_error **err) {
    OA_AUTO(oa_graph) graph = NULL;
    OA_AUTO(oa_observer) observer = NULL;
    OA_TRY(build(&graph, err));
    OA_TRY(oa_observer_new(show, &(oa_observer_options){.data = stdout, .scopes = OA_ON}, &observer,
                           err));
    OA_TRY(oa_graph_add_observer(graph, observer, err));

    OA_AUTO(oa_value) metadata = oa_value_pack("{s:s}", "tenant", "acme");
    OA_AUTO(oa_outcome) outcome = NULL;
    oa_status status =
        oa_graph_invoke(graph, NULL, &(oa_invoke_options){.metadata = metadata}, &outcome, err);
    /* Events arrive on another thread, so wait for them however the run ended. */
    OA_TRY(oa_graph_drain(graph, OA_UNLIMITED, NULL, err));
    return status;
}

int main(void) {
    OA_AUTO(oa_error) err = NULL;
    if (run(&err) == OA_OK)
        return 0;
    oa_error_print(err, stderr);
    return 1;
}
