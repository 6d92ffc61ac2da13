/* Subgraph, fan-out and parallel-branches nodes. */
#include "parts.h"

#define MAX_MIDDLEWARE 8

/* The outermost graph's fan-out, for the mocks that single out one of its instances. */
static const fx *outer_fan_out;

static oa_switch is_detached(const char *list, const char *node, const char *subgraph) {
    bool detached = false;
    FX_EACH (name, fx_get(fx_case(), list))
        detached |= fx_is(name, node) || fx_is(name, subgraph);
    return detached ? OA_ON : OA_DEFAULT;
}

static void add_subgraph(oa_builder *builder, const char *name, const fx *argument) {
    const fx *node = fx_parent(argument);
    const fx *mapping = fx_get(node, "mapping") ? fx_get(node, "mapping") : node;
    const char *subgraph = fx_string(argument);
    oa_subgraph_options options = {.inputs = fx_value(fx_get(mapping, "inputs")),
                                   .outputs = fx_value(fx_get(mapping, "outputs")),
                                   .projects_in = fx_value(fx_get(node, "projects_in")),
                                   .projects_out = fx_value(fx_get(node, "projects_out")),
                                   .detached = is_detached("detached_subgraphs", name, subgraph)};
    oa_builder_add_subgraph(builder, name, case_subgraph(subgraph), &options);
}

typedef struct chain {
    const oa_middleware *items[MAX_MIDDLEWARE];
    size_t count;
} chain;

static void extend(chain *layers, const oa_middleware *middleware) {
    if (layers->count == MAX_MIDDLEWARE)
        give_up(NULL, "there are more than %d layers of middleware", MAX_MIDDLEWARE);
    layers->items[layers->count++] = middleware;
}

static oa_status begin_child(oa_step *step, oa_error **err) {
    OA_TRY(FIND(child_directive, fx_key(oa_step_data(step)))->run(step, err));
    return oa_step_next(step, NULL, err);
}

/* What wraps an instance or a branch: its child directives, then the middleware under `key`. */
static chain child_chain(const fx *spec, const char *key) {
    chain layers = {0};
    FX_EACH (entry, spec)
        if (FIND(child_directive, fx_key(entry)))
            extend(&layers, keep_middleware(oa_middleware_new(begin_child, (void *)entry, NULL)));
    FX_EACH (item, fx_get(spec, key))
        extend(&layers, make_middleware(item));
    return layers;
}

static oa_error_policy error_policy(const fx *spec) {
    return (oa_error_policy)fx_choice(fx_get(spec, "error_policy"), "fail_fast|collect");
}

static int64_t evaluate(const fx *callable, const oa_value *state) {
    const oa_value *field = oa_value_get(state, fx_string(fx_get(callable, "field")));
    if (fx_choice(fx_get(callable, "callable"), "state_field_read|queue_chunk") == 0)
        return oa_value_int(field);
    int64_t chunks = (int64_t)oa_value_count(field) / fx_int(fx_get(callable, "chunk_size"));
    return chunks > 1 ? chunks : 1;
}

static oa_status count_from_state(const oa_value *state, void *data, int64_t *out, oa_error **err) {
    (void)err;
    *out = evaluate(fx_get(data, "count"), state);
    return OA_OK;
}

static oa_status concurrency_from_state(const oa_value *state, void *data, int64_t *out,
                                        oa_error **err) {
    (void)err;
    *out = evaluate(fx_get(data, "concurrency"), state);
    return OA_OK;
}

static void read_counts(const fx *spec, oa_fan_out_options *options) {
    const fx *count = fx_get(spec, "count");
    const fx *concurrency = fx_get(spec, "concurrency");
    options->has_count = fx_kind(count) == OA_KIND_INT ? OA_ON : OA_OFF;
    if (options->has_count == OA_ON)
        options->count = fx_int(count);
    else if (count)
        options->count_fn = count_from_state;
    if (fx_kind(concurrency) == OA_KIND_MAP)
        options->concurrency_fn = concurrency_from_state;
    else if (concurrency)
        options->concurrency = fx_kind(concurrency) ? fx_int(concurrency) : OA_UNBOUNDED;
    if (fx_choice(fx_get(spec, "concurrent_mode"), "concurrent|serial"))
        options->concurrency = 1;
}

static void add_fan_out(oa_builder *builder, const char *name, const fx *spec) {
    const fx *subgraph = fx_get(spec, fx_get(spec, "subgraph") ? "subgraph" : "inner_subgraph");
    chain layers = child_chain(spec, "instance_middleware");
    const oa_middleware *aborts = NULL;
    if (fx_get(spec, "abort_after_instance")) {
        aborts = keep_middleware(oa_middleware_new(run_until_aborted, NULL, NULL));
        extend(&layers, aborts);
    }
    oa_fan_out_options options = {
        .items_field = fx_string(fx_get(spec, "items_field")),
        .item_field = fx_string(fx_get(spec, "item_field")),
        .collect_field = fx_string(fx_get(spec, "collect_field")),
        .target_field = fx_string(fx_get(spec, "target_field")),
        .count_field = fx_string(fx_get(spec, "count_field")),
        .errors_field = fx_string(fx_get(spec, "errors_field")),
        .inputs = fx_value(fx_get(spec, "inputs")),
        .extra_outputs = fx_value(fx_get(spec, "extra_outputs")),
        .data = (void *)spec,
        .instance_middleware = layers.items,
        .instance_middleware_count = layers.count,
        .error_policy = error_policy(spec),
        .on_empty = (oa_on_empty)fx_choice(fx_get(spec, "on_empty"), "raise|noop"),
        .detached = is_detached("detached_fan_outs", name, NULL)};
    read_counts(spec, &options);
    oa_builder_add_fan_out(builder, name, case_subgraph(fx_string(subgraph)), &options);
    if (aborts)
        oa_builder_add_middleware(builder, name, aborts);
    if (fx_parent(fx_parent(fx_parent(spec))) == outer_graph())
        outer_fan_out = spec;
}

int64_t instance_index(const oa_step *step) {
    const char *list = fx_string(fx_get(outer_fan_out, "items_field"));
    const oa_value *own = oa_step_get(step, fx_string(fx_get(outer_fan_out, "item_field")));
    const oa_value *items = dig(fx_peek(fx_case()), text_of("initial_state/%s", list));
    EACH (item,
          items ? items : dig(fx_peek(outer_graph()), text_of("state/fields/%s/default", list)))
        if (oa_value_equal(item, own))
            return (int64_t)item_index;
    give_up(outer_fan_out, "has no item %s", json_of(own));
}

static oa_status call_branch(oa_step *step, oa_error **err) {
    return run_directives(step, fx_get(oa_step_data(step), "call"), err);
}

static oa_status when_field(const oa_value *state, void *data, bool *out, oa_error **err) {
    (void)err;
    *out = oa_value_bool(oa_value_get(state, fx_string(fx_get(fx_get(data, "when"), "field"))));
    return OA_OK;
}

/* In a list, a branch is only the name of its subgraph. */
static void add_branch(oa_builder *builder, const char *node, const fx *spec) {
    bool named = fx_kind(spec) == OA_KIND_STRING;
    const fx *subgraph = named ? spec : fx_get(spec, "subgraph");
    chain layers = child_chain(spec, "middleware");
    oa_branch_options options = {.graph = subgraph ? case_subgraph(fx_string(subgraph)) : NULL,
                                 .inputs = fx_value(fx_get(spec, "inputs")),
                                 .outputs = fx_value(fx_get(spec, "outputs")),
                                 .call = fx_get(spec, "call") ? call_branch : NULL,
                                 .when = fx_get(spec, "when") ? when_field : NULL,
                                 .data = (void *)spec,
                                 .middleware = layers.items,
                                 .middleware_count = layers.count};
    plan_directives(fx_get(spec, "call"));
    oa_builder_add_branch(builder, node, named ? fx_string(spec) : fx_key(spec), &options);
}

static void add_branches(oa_builder *builder, const char *name, const fx *spec) {
    oa_branches_options options = {.errors_field = fx_string(fx_get(spec, "errors_field")),
                                   .error_policy = error_policy(spec)};
    oa_builder_add_branches(builder, name, &options);
    FX_EACH (branch, fx_get(spec, "branches"))
        add_branch(builder, name, branch);
}

REGISTER(node_directive, NULL, {"subgraph", .add = add_subgraph}, {"inputs"}, {"outputs"},
         {"mapping"}, {"projects_in"}, {"projects_out"}, {"fan_out", .add = add_fan_out},
         {"parallel_branches", .add = add_branches});
