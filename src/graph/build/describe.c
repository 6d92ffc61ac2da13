/* Makes the value that oa_graph_describe() gives, and the fingerprint of the graph's shape.
 * compile.c calls it last, on a graph that is otherwise compiled. */
#include "graph/build/definition.h"

#include "base/format/json.h"
#include "base/text.h"

#define FINGERPRINT_BYTES 8

static const char *kind_name(oa_scope_kind kind) {
    switch (kind) {
    case OA_SCOPE_SUBGRAPH: return "subgraph";
    case OA_SCOPE_FAN_OUT: return "fan_out";
    case OA_SCOPE_BRANCHES: return "branches";
    default: return "node";
    }
}

static oa_status describe_fields(const oa__fields *fields, oa_value **out, oa__buffer *shape,
                                 oa_error **err) {
    for (size_t i = 0; i < fields->count; i++) {
        const oa__state_field *field = &fields->items[i];
        const oa_value *name = oa__fields_name(fields, i);
        OA_AUTO(oa_value) entry = oa_value_pack(
            "{s:v, s:s, s:v?}", "type", field->spelling, "reducer", field->reduction.reducer->name,
            "default", field->required ? NULL : oa_value_at(fields->defaults, i));
        OA_TRY(oa_value_put(out, name, entry, err));
        oa__json_write(shape, name, 0);
        oa__json_write(shape, field->spelling, 0);
        oa__buffer_append_string(shape, field->reduction.reducer->name);
    }
    return OA_OK;
}

static oa_status describe_node(const oa__node *node, oa_value **nodes, oa__buffer *shape,
                               oa_error **err) {
    OA_AUTO(oa_value) next =
        node->edge.targets ? oa_value_ref(node->edge.targets) : oa_value_new_list();
    OA_AUTO(oa_value) entry = oa_value_pack("{s:s, s:b, s:v}", "kind", kind_name(node->kind),
                                            "conditional", node->edge.route != NULL, "next", next);
    OA_TRY(oa__made(entry, err));
    oa__json_write(shape, node->name, 0);
    oa__json_write(shape, entry, 0);

    OA_AUTO(oa_value) branches = NULL;
    for (size_t i = 0; i < node->child_def_count; i++) {
        const oa__child_def *child_def = &node->child_defs[i];
        OA_AUTO(oa_value) inner =
            child_def->graph ? oa_value_ref(child_def->graph->description) : oa_value_new_null();
        OA_TRY(child_def->name ? oa_value_put(&branches, child_def->name, inner, err)
                               : oa_value_set(&entry, "graph", inner, err));
        if (child_def->graph)
            oa__json_write(shape, oa_value_get(inner, "fingerprint"), 0);
    }
    if (branches)
        OA_TRY(oa_value_set(&entry, "branches", branches, err));
    return oa_value_put(nodes, node->name, entry, err);
}

oa_status oa__graph_write_description(oa_graph *graph, oa_error **err) {
    OA__BUFFER(shape);
    OA_AUTO(oa_value) fields = oa_value_new_map();
    OA_AUTO(oa_value) nodes = oa_value_new_map();
    oa__json_write(&shape, graph->entry->name, 0);
    OA_TRY(describe_fields(&graph->fields, &fields, &shape, err));
    for (size_t i = 0; i < graph->node_count; i++)
        OA_TRY(describe_node(&graph->nodes[i], &nodes, &shape, err));
    OA_TRY(oa__buffer_check(&shape, err));

    uint8_t digest[OA__SHA256_BYTES];
    char fingerprint[2 * FINGERPRINT_BYTES + 1];
    oa__sha256(shape.bytes, shape.length, digest);
    oa__hex_encode(digest, FINGERPRINT_BYTES, fingerprint);
    graph->description =
        oa_value_pack("{s:v, s:v, s:v, s:s, s:v, s:v, s:v}", "name", graph->name, "entry",
                      graph->entry->name, "schema_version", graph->schema_version, "fingerprint",
                      fingerprint, "fields", fields, "nodes", nodes, "warnings", graph->warnings);
    return oa__made(graph->description, err);
}
