#include "support/graphs.h"

#include "support/harness.h"

oa_status write_update(oa_step *step, oa_error **err) {
    OA_AUTO(oa_value) update = NULL;
    OA_TRY(oa_value_parse_json(oa_step_data(step), OA_TERMINATED, &update, err));
    return oa_step_write_all(step, update, err);
}

oa_status increment(oa_step *step, oa_error **err) {
    int64_t next = oa_value_int(oa_step_get(step, "n")) + 1;
    return oa_step_write_take(step, "n", OA_TEMP(oa_value_new_int(next)), err);
}

oa_status fail_with_category(oa_step *step, oa_error **err) {
    return oa_fail_with(err, OA_ERR_FAILED, &(oa_error_options){.category = oa_step_data(step)},
                        "boom");
}

oa_status sleep_for_ever(oa_step *step, oa_error **err) {
    return oa_cancel_sleep(oa_step_cancel(step), OA_UNLIMITED, err);
}

void add_field(oa_builder *builder, const char *name, const char *type, const char *default_json,
               const oa_reducer *reducer) {
    oa_builder_add_field(builder, name, type,
                         &(oa_field_options){.default_json = default_json, .reducer = reducer});
}

void wrap(oa_builder *builder, const char *node, oa_middleware *middleware) {
    oa_builder_add_middleware(builder, node, middleware);
    oa_middleware_free(middleware);
}

static uint64_t no_wait(const oa_step *step) {
    return 0;
}

oa_middleware *prompt_retry(uint64_t max_attempts) {
    return oa_middleware_new_retry(
        &(oa_retry_options){.max_attempts = max_attempts, .backoff_ms = no_wait});
}

void chain(oa_builder *builder, ...) {
    va_list names;
    va_start(names, builder);
    const char *from = va_arg(names, const char *);
    oa_builder_set_entry(builder, from);
    for (const char *to; (to = va_arg(names, const char *)); from = to)
        oa_builder_add_edge(builder, from, to);
    oa_builder_add_end_edge(builder, from);
    va_end(names);
}

static oa_status route_loop(oa_route *route, oa_error **err) {
    const int64_t *limit = oa_route_data(route);
    if (oa_value_int(oa_route_get(route, "n")) >= *limit)
        return oa_route_end(route);
    return oa_route_to(route, "work", err);
}

void loop_until(oa_builder *builder, int64_t *limit) {
    oa_builder_set_entry(builder, "work");
    oa_builder_add_conditional_edge(builder, "work", route_loop, limit);
}

oa_graph *compiled(oa_builder *builder) {
    oa_graph *graph = NULL;
    assert_ok(oa_builder_compile(builder, &graph, ERR));
    oa_builder_free(builder);
    return graph;
}

oa_builder *one_node(oa_step_fn function, void *data) {
    oa_builder *builder = oa_builder_new("inner");
    add_field(builder, "item", "any", "null", NULL);
    add_field(builder, "n", "int", "0", NULL);
    oa_builder_add_node(builder, "work", function, data);
    return builder;
}

oa_graph *one_node_graph(oa_step_fn function, void *data) {
    oa_builder *builder = one_node(function, data);
    chain(builder, "work", NULL);
    return compiled(builder);
}

void add_fan_out(oa_builder *builder, oa_graph *inner, oa_fan_out_options options) {
    add_field(builder, "items", "list", "[]", NULL);
    add_field(builder, "results", "list", "[]", oa_reducer_append());
    options.items_field = "items";
    options.item_field = "item";
    options.collect_field = "n";
    options.target_field = "results";
    oa_builder_add_fan_out(builder, "each", inner, &options);
}

static oa_status keep_event(const oa_event *event, void *data, oa_error **err) {
    recording *into = data;
    OA_AUTO(oa_value) described = NULL;
    OA_TRY(oa_event_describe(event, &described, err));
    oa_value *name = oa_value_new_string(oa_scope_name(oa_event_scope(event)));
    OA_TRY(oa_value_set_take(&described, "scope", &name, err));
    return oa_value_append(&into->events, described, err);
}

void record(recording *into, oa_graph *graph) {
    assert_ok(oa_observer_new(
        keep_event,
        &(oa_observer_options){.data = into, .scopes = OA_ON, .include_caller_metadata = OA_ON},
        &into->observer, ERR));
    assert_ok(oa_graph_add_observer(graph, into->observer, ERR));
    into->graph = oa_graph_ref(graph);
}

void recording_clear(recording *kept) {
    if (kept->graph)
        assert_ok(oa_graph_drain(kept->graph, OA_UNLIMITED, NULL, ERR));
    oa_graph_free(kept->graph);
    oa_observer_free(kept->observer);
    oa_value_free(kept->events);
}

void assert_recorded(const recording *from, const char *kind, const char *first, const char *second,
                     const char *expected) {
    assert_ok(oa_graph_drain(from->graph, OA_UNLIMITED, NULL, ERR));
    OA_AUTO(oa_value) pairs = oa_value_new_list();
    for (size_t i = 0; i < oa_value_count(from->events); i++) {
        const oa_value *event = oa_value_at(from->events, i);
        if (strcmp(oa_value_string(oa_value_get(event, "kind")), kind) != 0)
            continue;
        oa_value *pair =
            oa_value_pack("[v, v]", oa_value_get(event, first), oa_value_get(event, second));
        assert_ok(oa_value_append_take(&pairs, &pair, ERR));
    }
    assert_json(pairs, expected);
}

oa_status invoke_with(oa_graph *graph, const char *input, oa_invoke_options options,
                      oa_outcome **outcome) {
    OA_AUTO(oa_value) entries = input ? json(input) : NULL;
    oa_outcome_free(*outcome);
    return oa_graph_invoke(graph, entries, &options, outcome, ERR);
}

oa_status invoke(oa_graph *graph, const char *input, oa_outcome **outcome) {
    return invoke_with(graph, input, (oa_invoke_options){0}, outcome);
}
