/* Two nodes in a loop, which ends when the log has four entries. */
#include <openarmature/openarmature.h>

static oa_status draft(oa_step *step, oa_error **err) {
    return oa_step_write_json(step, "log", "[\"drafted\"]", err);
}

static oa_status review(oa_step *step, oa_error **err) {
    return oa_step_write_json(step, "log", "[\"reviewed\"]", err);
}

static oa_status again(oa_route *route, oa_error **err) {
    bool done = oa_value_count(oa_route_get(route, "log")) >= 4;
    return done ? oa_route_end(route) : oa_route_to(route, "draft", err);
}

int main(void) {
    OA_AUTO(oa_builder) b = oa_builder_new("hello");
    oa_field_options log = {.default_json = "[]", .reducer = oa_reducer_append()};
    oa_builder_add_field(b, "log", "list<string>", &log);
    oa_builder_add_node(b, "draft", draft, NULL);
    oa_builder_add_node(b, "review", review, NULL);
    oa_builder_set_entry(b, "draft");
    oa_builder_add_edge(b, "draft", "review");
    oa_builder_add_conditional_edge(b, "review", again, NULL);

    OA_AUTO(oa_error) err = NULL;
    OA_AUTO(oa_graph) graph = NULL;
    OA_AUTO(oa_outcome) outcome = NULL;
    OA_AUTO(oa_value) metadata = oa_value_pack("{s:s, s:i}", "tenantId", "acme", "seats", 40);
    if (oa_builder_compile(b, &graph, &err) ||
        oa_graph_invoke(graph, NULL, &(oa_invoke_options){.metadata = metadata}, &outcome, &err) ||
        oa_value_print(oa_outcome_state(outcome), stdout, &err)) {
        oa_error_print(err, stderr);
        return 1;
    }
    return 0;
}
