/* The builder's calls that add subgraphs, fan-outs and branches. Users call them from one thread.
 * They keep names only, which compile_projection.c resolves. */
#include "graph/build/builder.h"

#include "base/error.h"
#include "base/options.h"

#define DEFAULT_CONCURRENCY 10

static oa_status add_child_def(oa__node *node, oa_graph *graph, const oa_value *inputs,
                               const oa_value *outputs, oa_error **err) {
    if ((inputs && oa_value_kind(inputs) != OA_KIND_MAP) ||
        (outputs && oa_value_kind(outputs) != OA_KIND_MAP))
        return oa_fail(err, OA_ERR_INVALID, "its inputs and outputs must be maps of field names");
    OA_TRY(OA__RESERVE(node->child_defs, node->child_def_capacity, node->child_def_count + 1, err));
    node->child_defs[node->child_def_count++] =
        (oa__child_def){.graph = oa_graph_ref(graph),
                        .inputs.names = oa_value_ref(inputs),
                        .outputs.names = oa_value_ref(outputs)};
    return OA_OK;
}

static oa_status require_graph(const oa_graph *graph, oa_error **err) {
    return graph ? OA_OK : oa_fail(err, OA_ERR_INVALID, "its graph is NULL");
}

static oa_status map_same_names(const oa_value *names, oa_value **map, oa_error **err) {
    *map = oa_value_new_map();
    bool valid = !names || oa_value_kind(names) == OA_KIND_LIST;
    for (size_t i = 0; valid && i < oa_value_count(names); i++) {
        const oa_value *name = oa_value_at(names, i);
        valid = oa_value_kind(name) == OA_KIND_STRING;
        if (valid)
            OA_TRY(oa_value_put(map, name, name, err));
    }
    return valid ? OA_OK : oa_fail(err, OA_ERR_INVALID, "it must project lists of field names");
}

static oa_status add_subgraph(oa_builder *builder, const char *name, oa_graph *graph,
                              const oa_subgraph_options *given, size_t size, oa_error **err) {
    oa_subgraph_options options;
    OA_TRY(OA__READ_OPTIONS(options, given, size, err));
    OA_TRY(require_graph(graph, err));
    bool by_name = options.projects_in || options.projects_out;
    if (by_name && (options.inputs || options.outputs))
        return oa__fail_as(err, "conflicting_projection_forms", NULL,
                           "it has both projected names and an inputs or outputs map");
    OA_TRY(oa__builder_new_node(builder, name, OA_SCOPE_SUBGRAPH, err));
    oa__node *node = oa__graph_node(builder->graph, name);
    OA_TRY(add_child_def(node, graph, options.inputs, options.outputs, err));
    oa__child_def *child_def = &node->child_defs[node->child_def_count - 1];
    child_def->detached = oa__switch_is_on(options.detached, false);
    if (!by_name)
        return OA_OK;
    OA_TRY(map_same_names(options.projects_in, &child_def->inputs.names, err));
    return map_same_names(options.projects_out, &child_def->outputs.names, err);
}

void oa_builder_add_subgraph_sized(oa_builder *builder, const char *name, oa_graph *graph,
                                   const oa_subgraph_options *options, size_t size) {
    if (oa__builder_is_open(builder))
        oa__builder_blame(add_subgraph(builder, name, graph, options, size, &builder->error),
                          "node", name, &builder->error);
}

static oa_status name_field(oa__field_ref *ref, const char *name, oa_error **err) {
    return name ? oa__made(ref->name = oa_value_new_string(name), err) : OA_OK;
}

static oa_status set_error_policy(oa__node *node, oa_error_policy policy, const char *errors_field,
                                  oa_error **err) {
    if (policy != OA_FAIL_FAST && policy != OA_COLLECT)
        return oa_fail(err, OA_ERR_INVALID, "its error policy is neither fail_fast nor collect");
    node->error_policy = policy;
    return name_field(&node->errors, errors_field, err);
}

static oa_status check_fan_out(const oa_fan_out_options *options, oa_error **err) {
    int modes = (options->items_field != NULL) + (options->count_fn != NULL) +
                (options->has_count == OA_ON || options->count != 0);
    if (modes != 1 || !options->items_field != !options->item_field)
        return oa__fail_as(err, "fan_out_count_mode_ambiguous", NULL,
                           "it needs either items_field with item_field, or a count");
    if (!options->collect_field || !options->target_field)
        return oa_fail(err, OA_ERR_INVALID, "it needs a collect_field and a target_field");
    if (options->on_empty != OA_ON_EMPTY_RAISE && options->on_empty != OA_ON_EMPTY_NOOP)
        return oa_fail(err, OA_ERR_INVALID, "its on_empty is neither raise nor noop");
    if (options->concurrency != 0 && options->concurrency_fn)
        return oa_fail(err, OA_ERR_INVALID, "it has both a concurrency and a function for it");
    return OA_OK;
}

static oa_status read_fan_out(const oa_fan_out_options *options, oa__fan_out *fan_out,
                              oa_error **err) {
    *fan_out = (oa__fan_out){
        .count = options->count,
        .count_fn = options->count_fn,
        .concurrency = options->concurrency ? options->concurrency : DEFAULT_CONCURRENCY,
        .concurrency_fn = options->concurrency_fn,
        .on_empty = options->on_empty,
    };
    OA_TRY(name_field(&fan_out->items, options->items_field, err));
    OA_TRY(name_field(&fan_out->item, options->item_field, err));
    OA_TRY(name_field(&fan_out->collect, options->collect_field, err));
    OA_TRY(name_field(&fan_out->target, options->target_field, err));
    return name_field(&fan_out->counted, options->count_field, err);
}

static oa_status check_degraded_updates(const oa__chain *chain, const oa_value *collect_field,
                                        oa_error **err) {
    for (size_t i = 0; i < chain->count; i++) {
        const oa_value *update = chain->items[i]->degraded_update;
        if (update && !oa_value_find(update, collect_field))
            return oa__fail_as(err, "fan_out_degraded_update_missing_collect_field", NULL,
                               "an instance's degraded update must set \"%s\"",
                               oa_value_string(collect_field));
    }
    return OA_OK;
}

static oa_status add_fan_out(oa_builder *builder, const char *name, oa_graph *graph,
                             const oa_fan_out_options *given, size_t size, oa_error **err) {
    oa_fan_out_options options;
    OA_TRY(OA__READ_OPTIONS(options, given, size, err));
    OA_TRY(require_graph(graph, err));
    OA_TRY(check_fan_out(&options, err));
    OA_TRY(oa__builder_new_node(builder, name, OA_SCOPE_FAN_OUT, err));
    oa__node *node = oa__graph_node(builder->graph, name);
    node->data = options.data;
    OA_TRY(set_error_policy(node, options.error_policy, options.errors_field, err));
    OA_TRY(read_fan_out(&options, &node->fan_out, err));
    OA_TRY(add_child_def(node, graph, options.inputs, options.extra_outputs, err));
    oa__child_def *child_def = &node->child_defs[node->child_def_count - 1];
    child_def->detached = oa__switch_is_on(options.detached, false);
    OA_TRY(oa__chain_extend(&child_def->chain, options.instance_middleware,
                            options.instance_middleware_count, err));
    return check_degraded_updates(&child_def->chain, node->fan_out.collect.name, err);
}

void oa_builder_add_fan_out_sized(oa_builder *builder, const char *name, oa_graph *graph,
                                  const oa_fan_out_options *options, size_t size) {
    if (oa__builder_is_open(builder))
        oa__builder_blame(add_fan_out(builder, name, graph, options, size, &builder->error), "node",
                          name, &builder->error);
}

static oa_status add_branches(oa_builder *builder, const char *name,
                              const oa_branches_options *given, size_t size, oa_error **err) {
    oa_branches_options options;
    OA_TRY(OA__READ_OPTIONS(options, given, size, err));
    OA_TRY(oa__builder_new_node(builder, name, OA_SCOPE_BRANCHES, err));
    oa__node *node = oa__graph_node(builder->graph, name);
    return set_error_policy(node, options.error_policy, options.errors_field, err);
}

void oa_builder_add_branches_sized(oa_builder *builder, const char *name,
                                   const oa_branches_options *options, size_t size) {
    if (oa__builder_is_open(builder))
        oa__builder_blame(add_branches(builder, name, options, size, &builder->error), "node", name,
                          &builder->error);
}

void oa__builder_serialize_branches(oa_builder *builder, const char *name) {
    if (oa__builder_is_open(builder))
        ((oa__node *)oa__graph_node(builder->graph, name))->fan_out.concurrency = 1;
}

static oa_status check_branch(const oa__node *node, const char *name,
                              const oa_branch_options *options, oa_error **err) {
    const char *category = "parallel_branches_invalid_branch_spec";
    if (!name || !*name)
        return oa__fail_as(err, category, NULL, "a branch needs a name");
    for (size_t i = 0; i < node->child_def_count; i++)
        if (oa__value_is(node->child_defs[i].name, name))
            return oa__fail_as(err, category, NULL, "branch \"%s\" is added twice", name);
    if (!options->graph == !options->call ||
        (options->call && (options->inputs || options->outputs)))
        return oa__fail_as(err, category, NULL,
                           "branch \"%s\" needs either a graph, or a call without projections",
                           name);
    return OA_OK;
}

static oa_status add_branch(oa__node *node, const char *name, const oa_branch_options *given,
                            size_t size, oa_error **err) {
    oa_branch_options options;
    OA_TRY(OA__READ_OPTIONS(options, given, size, err));
    if (!node || node->kind != OA_SCOPE_BRANCHES)
        return oa_fail(err, OA_ERR_INVALID, "oa_builder_add_branches() must add it first");
    OA_TRY(check_branch(node, name, &options, err));
    OA_TRY(add_child_def(node, options.graph, options.inputs, options.outputs, err));
    oa__child_def *child_def = &node->child_defs[node->child_def_count - 1];
    child_def->call = options.call;
    child_def->when = options.when;
    child_def->data = options.data;
    OA_TRY(oa__made(child_def->name = oa_value_new_string(name), err));
    return oa__chain_extend(&child_def->chain, options.middleware, options.middleware_count, err);
}

void oa_builder_add_branch_sized(oa_builder *builder, const char *node, const char *name,
                                 const oa_branch_options *options, size_t size) {
    if (!oa__builder_is_open(builder))
        return;
    oa_status status =
        add_branch(oa__graph_node(builder->graph, node), name, options, size, &builder->error);
    oa__builder_blame(status, "node", node, &builder->error);
}
