/* oa_builder_compile(): joins the nodes by their edges and checks the shape of the graph
 * (graph-engine §2). The engine relies on these checks, and does not repeat them. */
#include "graph/build/builder.h"

#include "base/error.h"
#include "graph/run/isolation.h"

static oa_status add_target(oa__node *node, const oa__wire *wire, oa_error **err) {
    oa_value *target = oa_value_pack("{s:s, s:s?}", "to", wire->to, "label", wire->label);
    return oa_value_append_take(&node->edge.targets, &target, err);
}

static oa_status connect_wire(oa_graph *graph, const oa__wire *wire, oa_error **err) {
    oa__node *node = oa__graph_node(graph, wire->from);
    if (wire->kind == OA__WIRE_MIDDLEWARE) {
        if (!node)
            return oa_fail(err, OA_ERR_INVALID, "it is given middleware but was never added");
        return oa__chain_extend(&node->chain, (const oa_middleware *const *)wire->middleware.items,
                                wire->middleware.count, err);
    }
    if (!node)
        return oa__fail_as(err, "dangling_edge", NULL, "an edge leaves it but it was never added");
    const oa__node *next = oa__graph_node(graph, wire->to);
    if (wire->to && !next)
        return oa__fail_as(err, "dangling_edge", NULL, "its edge leads to \"%s\", which is no node",
                           wire->to);
    if (wire->kind == OA__WIRE_ROUTE_TARGET)
        return add_target(node, wire, err);
    if (node->edge.declared)
        return oa__fail_as(err, "multiple_outgoing_edges", NULL,
                           "it has two edges: use one conditional edge to choose between them");
    node->edge = (oa__edge){true, next, wire->route, wire->data, node->edge.targets};
    return wire->route ? OA_OK : add_target(node, wire, err);
}

static oa_status connect(const oa_builder *builder, oa_error **err) {
    oa_graph *graph = builder->graph;
    const oa__chain *shared = &builder->middleware;
    for (size_t i = 0; i < graph->node_count; i++)
        OA_TRY(oa__chain_extend(&graph->nodes[i].chain, (const oa_middleware *const *)shared->items,
                                shared->count, err));
    for (size_t i = 0; i < builder->wire_count; i++) {
        const oa__wire *wire = &builder->wires[i];
        OA_TRY(oa__builder_blame(connect_wire(graph, wire, err), "node", wire->from, err));
    }
    return OA_OK;
}

static oa_status find_entry(const oa_builder *builder, oa_error **err) {
    if (!builder->entry)
        return oa__fail_as(err, "no_declared_entry", NULL, "the graph has no entry node");
    builder->graph->entry = oa__graph_node(builder->graph, builder->entry);
    if (!builder->graph->entry)
        return oa__fail_as(err, "dangling_edge", NULL, "the entry \"%s\" is no node",
                           builder->entry);
    return OA_OK;
}

static oa_status check_reachable(const oa_graph *graph, oa_error **err) {
    OA__AUTO(bool) reached = oa__calloc(graph->node_count, sizeof *reached);
    OA__AUTO(size_t) pending = oa__calloc(graph->node_count, sizeof *pending);
    if (!reached || !pending)
        return oa__nomem(err);
    pending[0] = (size_t)(graph->entry - graph->nodes);
    reached[pending[0]] = true;
    for (size_t count = 1; count > 0;) {
        const oa__edge *edge = &graph->nodes[pending[--count]].edge;
        if (edge->route && !edge->targets)
            return OA_OK;
        for (size_t i = 0; i < oa_value_count(edge->targets); i++) {
            const char *to = oa_value_string(oa_value_get(oa_value_at(edge->targets, i), "to"));
            const oa__node *next = oa__graph_node(graph, to);
            if (next && !reached[next - graph->nodes]) {
                reached[next - graph->nodes] = true;
                pending[count++] = (size_t)(next - graph->nodes);
            }
        }
    }
    for (size_t i = 0; i < graph->node_count; i++)
        if (!reached[i])
            return oa__builder_blame(
                oa__fail_as(err, "unreachable_node", NULL, "no path leads to it from the entry"),
                "node", oa_value_string(graph->nodes[i].name), err);
    return OA_OK;
}

static oa_status list_nested(oa_graph *graph, oa_graph *inner, oa_error **err) {
    for (size_t i = 0; i < graph->nested_count; i++)
        if (graph->nested[i] == inner)
            return OA_OK;
    OA_TRY(oa__reserve((void *)&graph->nested, &graph->nested_capacity, graph->nested_count + 1,
                       sizeof(oa_graph *), err));
    graph->nested[graph->nested_count++] = inner;
    return OA_OK;
}

static oa_status enclose(oa_graph *graph, oa_graph *inner, oa_error **err) {
    graph->keeps_tree |= inner->keeps_tree;
    if (inner->depth >= graph->depth)
        graph->depth = inner->depth + 1;
    if (graph->depth >= OA_GRAPH_MAX_DEPTH)
        return oa_fail(err, OA_ERR_LIMIT, "graphs may nest %d deep", OA_GRAPH_MAX_DEPTH);
    for (size_t i = 0; i < inner->nested_count; i++)
        OA_TRY(list_nested(graph, inner->nested[i], err));
    return list_nested(graph, inner, err);
}

/* A run has only the settings of the graph that is invoked. So where that has made no choice, it
 * takes those of the graphs inside it, or a replay would call a model and `record` keep a prompt.
 */
static oa_status inherit_call_options(oa_graph *graph, oa_error **err) {
    oa_call_options own = graph->calls;
    for (size_t i = 0; i < graph->nested_count; i++) {
        const oa_call_options *inner = &graph->nested[i]->calls;
        if (own.record == OA_DEFAULT && inner->record == OA_OFF)
            graph->calls.record = OA_OFF;
        if (own.cache == OA_DEFAULT && inner->cache == OA_ON)
            graph->calls.cache = OA_ON;
        if (own.recording || !inner->recording || inner->recording == graph->calls.recording)
            continue;
        if (graph->calls.recording)
            return oa_fail(err, OA_ERR_INVALID,
                           "two graphs inside it have a recording each, and a run has only one");
        graph->calls.recording = oa_recording_ref(inner->recording);
    }
    return OA_OK;
}

static bool has_key(const oa_value *keys, const oa_value *key) {
    for (size_t i = 0; i < oa_value_count(keys); i++)
        if (oa_value_equal(oa_value_at(keys, i), key))
            return true;
    return false;
}

/* Likewise, it keeps apart whatever any of them would. */
static oa_status inherit_isolation(oa_graph *graph, oa_error **err) {
    if (graph->isolate_by)
        return OA_OK;
    for (size_t i = 0; i < graph->nested_count; i++) {
        const oa_value *keys = graph->nested[i]->isolate_by;
        for (size_t j = 0; j < oa_value_count(keys); j++) {
            if (!graph->isolate_by)
                OA_TRY(oa__made(graph->isolate_by = oa__isolation_keys(graph), err));
            if (!has_key(graph->isolate_by, oa_value_at(keys, j)))
                OA_TRY(oa_value_append(&graph->isolate_by, oa_value_at(keys, j), err));
        }
    }
    return OA_OK;
}

static oa_status compile_node(oa_graph *graph, oa__node *node, oa_error **err) {
    if (node->kind == OA_SCOPE_BRANCHES && node->child_def_count == 0)
        return oa__fail_as(err, "parallel_branches_no_branches", NULL, "it has no branches");
    for (size_t i = 0; i < node->child_def_count; i++)
        if (node->child_defs[i].graph)
            OA_TRY(enclose(graph, node->child_defs[i].graph, err));
    OA_TRY(oa__compile_projections(graph, node, err));
    if (!node->edge.declared)
        return oa_fail(err, OA_ERR_INVALID, "it has no edge: say which node follows it, if any");
    return OA_OK;
}

static oa_status compile_session(oa_graph *graph, oa_error **err) {
    oa__session_setup *session = &graph->session;
    if (!session->schema_version)
        session->schema_version = oa_value_ref(graph->schema_version);
    for (size_t i = 0; i < oa_value_count(session->fields); i++)
        if (oa__fields_find(&graph->fields, oa_value_at(session->fields, i)) == OA__NOT_FOUND)
            return oa__fail_as(err, "mapping_references_undeclared_field", NULL,
                               "item %zu of the session's fields is not a declared field", i);
    return OA_OK;
}

static oa_status compile(const oa_builder *builder, oa_error **err) {
    oa_graph *graph = builder->graph;
    OA_TRY(find_entry(builder, err));
    OA_TRY(connect(builder, err));
    OA_TRY(check_reachable(graph, err));
    for (size_t i = 0; i < graph->node_count; i++) {
        oa__node *node = &graph->nodes[i];
        OA_TRY(oa__builder_blame(compile_node(graph, node, err), "node",
                                 oa_value_string(node->name), err));
    }
    OA_TRY(inherit_call_options(graph, err));
    OA_TRY(inherit_isolation(graph, err));
    OA_TRY(compile_session(graph, err));
    return oa__graph_write_description(graph, err);
}

oa_status oa_builder_compile(oa_builder *builder, oa_graph **out, oa_error **err) {
    *out = NULL;
    OA_TRY(oa__made(builder, err));
    if (!builder->graph)
        return oa_fail(err, OA_ERR_INVALID, "the builder has already been compiled");
    if (builder->error || compile(builder, &builder->error))
        return oa__fail_again(err, builder->error);
    *out = OA_MOVE(builder->graph);
    return OA_OK;
}
