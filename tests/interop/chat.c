/* usage: interop_chat JSON
 *
 * Makes one model call for the interop tests. The argument has the names of oa_provider_options and
 * oa_llm_request; without `messages` the call is oa_llm_ready(). It prints {response, deltas}, or
 * {error: {category, type, transient}}. */
#include <openarmature/openarmature.h>

static oa_switch flag(const oa_value *job, const char *key) {
    return oa_value_bool(oa_value_get(job, key)) ? OA_ON : OA_DEFAULT;
}

static oa_status ask(oa_step *step, oa_error **err) {
    const oa_value *job = oa_step_data(step);
    oa_provider_options options = {.api = oa_value_string(oa_value_get(job, "api")),
                                   .model = oa_value_string(oa_value_get(job, "model")),
                                   .base_url = oa_value_string(oa_value_get(job, "base_url")),
                                   .api_key = oa_value_string(oa_value_get(job, "api_key")),
                                   .cloud = oa_value_string(oa_value_get(job, "cloud")),
                                   .region = oa_value_string(oa_value_get(job, "region")),
                                   .project = oa_value_string(oa_value_get(job, "project")),
                                   .api_version = oa_value_string(oa_value_get(job, "api_version")),
                                   .headers = oa_value_get(job, "headers"),
                                   .lenient = flag(job, "lenient")};
    oa_llm_request request = {.messages = oa_value_get(job, "messages"),
                              .tools = oa_value_get(job, "tools"),
                              .config = oa_value_get(job, "config"),
                              .response_schema = oa_value_get(job, "response_schema"),
                              .stream = flag(job, "stream")};
    if (!options.base_url)
        return oa_fail(err, OA_ERR_INVALID, "tests always name their own server");
    OA_AUTO(oa_llm) llm = NULL;
    OA_TRY(oa_llm_open(&options, &llm, err));
    if (!request.messages)
        return oa_llm_ready(llm, NULL, err);
    oa_value *response = NULL;
    OA_TRY(oa_llm_complete(llm, &request, &response, err));
    return oa_step_write_take(step, "response", &response, err);
}

static oa_status collect(const oa_event *event, void *deltas, oa_error **err) {
    if (oa_event_get_kind(event) != OA_EVENT_LLM_TOKEN)
        return OA_OK;
    return oa_value_append(deltas, oa_value_get(oa_event_fields(event), "delta"), err);
}

static oa_status run(const char *argument, oa_error **err) {
    OA_AUTO(oa_value) job = NULL;
    OA_TRY(oa_value_parse_json(argument, OA_TERMINATED, &job, err));
    OA_AUTO(oa_builder) builder = oa_builder_new("chat");
    oa_builder_add_field(builder, "response", "any", &(oa_field_options){.default_json = "null"});
    oa_builder_add_node(builder, "ask", ask, job);
    oa_builder_set_entry(builder, "ask");
    oa_builder_add_end_edge(builder, "ask");
    OA_AUTO(oa_value) deltas = oa_value_new_list();
    OA_AUTO(oa_graph) graph = NULL;
    OA_AUTO(oa_observer) observer = NULL;
    OA_TRY(oa_builder_compile(builder, &graph, err));
    OA_TRY(
        oa_observer_new(collect, &(oa_observer_options){.data = (void *)&deltas}, &observer, err));
    OA_TRY(oa_graph_add_observer(graph, observer, err));

    OA_AUTO(oa_outcome) outcome = NULL;
    oa_status status = oa_graph_invoke(graph, NULL, NULL, &outcome, err);
    OA_TRY(oa_graph_drain(graph, OA_UNLIMITED, NULL, err));
    const oa_error *failure = oa_error_classify(*err);
    OA_AUTO(oa_value) result =
        status
            ? oa_value_pack("{s:{s:s, s:s, s:b}}", "error", "category", oa_error_category(failure),
                            "type", oa_error_type(failure), "transient",
                            oa_error_is_transient(failure))
            : oa_value_pack("{s:v, s:v}", "response",
                            oa_value_get(oa_outcome_state(outcome), "response"), "deltas", deltas);
    return oa_value_print(result, stdout, err);
}

int main(int argc, char **argv) {
    OA_AUTO(oa_error) err = NULL;
    if (run(argc == 2 ? argv[1] : "", &err) == OA_OK)
        return 0;
    oa_error_print(err, stderr);
    return 1;
}
