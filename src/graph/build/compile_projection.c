/* Resolves and checks the fields that pass between a graph and the graphs inside it. compile.c
 * calls it, and the inner graphs are compiled by then. */
#include "graph/build/builder.h"

#include "base/error.h"
#include "base/log.h"

static oa_status resolve(const oa_graph *owner, const char *role, const oa_value *name, size_t *out,
                         oa_error **err) {
    *out = oa__fields_find(&owner->fields, name);
    if (*out != OA__NOT_FOUND)
        return OA_OK;
    OA_AUTO(oa_value) facts = oa_value_pack("{s:v}", "field", name);
    OA_TRY(oa__made(facts, err));
    return oa__fail_as(
        err, "mapping_references_undeclared_field", &(oa_error_options){.fields = facts},
        "%s names \"%s\", which is not a field of graph \"%s\"", role,
        oa_value_string(name) ? oa_value_string(name) : "", oa_value_string(owner->name));
}

static oa_status resolve_ref(const oa_graph *owner, const char *role, oa__field_ref *ref,
                             oa_error **err) {
    ref->index = OA__NOT_FOUND;
    return ref->name ? resolve(owner, role, ref->name, &ref->index, err) : OA_OK;
}

static oa_status resolve_projection(oa__projection *projection, const char *role,
                                    const oa_graph *receiver, const oa_graph *source,
                                    oa_error **err) {
    const oa_value *names = projection->names;
    projection->count = oa_value_count(names);
    projection->items = oa__calloc(projection->count, sizeof *projection->items);
    OA_TRY(oa__made(projection->items, err));
    for (size_t i = 0; i < projection->count; i++) {
        struct oa__field_mapping *mapping = &projection->items[i];
        OA_TRY(resolve(receiver, role, oa_value_key_at(names, i), &mapping->to, err));
        OA_TRY(resolve(source, role, oa_value_at(names, i), &mapping->from, err));
        mapping->same_type = oa__type_equal(receiver->fields.items[mapping->to].type,
                                            source->fields.items[mapping->from].type);
    }
    return OA_OK;
}

static oa_status output_same_names(const oa_graph *graph, oa__child_def *child_def,
                                   oa_error **err) {
    for (size_t i = 0; i < child_def->graph->fields.count; i++) {
        const oa_value *name = oa__fields_name(&child_def->graph->fields, i);
        size_t outer = oa__fields_find(&graph->fields, name);
        if (outer == OA__NOT_FOUND)
            continue;
        OA_TRY(oa_value_put(&child_def->outputs.names, name, name, err));
        bool replaces = graph->fields.items[outer].reduction.reducer->update_kind == OA_KIND_NULL;
        if (graph->shares_fields_both_ways && replaces &&
            !oa_value_find(child_def->inputs.names, name)) {
            OA_TRY(oa_value_put(&child_def->inputs.names, name, name, err));
            child_def->inputs.implied++;
        }
    }
    return OA_OK;
}

/* The parent's field that fills a field of the child, or OA__NOT_FOUND. */
static size_t source_of(const oa__node *node, const oa__child_def *child_def, size_t field) {
    if (node->fan_out.item.name && node->fan_out.item.index == field)
        return node->fan_out.items.index;
    for (size_t i = 0; i < child_def->inputs.count; i++)
        if (child_def->inputs.items[i].to == field)
            return child_def->inputs.items[i].from;
    return OA__NOT_FOUND;
}

static oa_status warn_of_round_trip(oa_graph *graph, const oa__node *node,
                                    const oa__child_def *child_def, size_t inner, size_t outer,
                                    oa_error **err) {
    const oa_reducer *reducer = graph->fields.items[outer].reduction.reducer;
    if (source_of(node, child_def, inner) != outer || !reducer->grows_on_round_trip)
        return OA_OK;
    const oa_value *field = oa__fields_name(&graph->fields, outer);
    OA__AUTO(char) message = oa__format(
        "node \"%s\": field \"%s\" goes in and comes back through %s, which merges it twice",
        oa_value_string(node->name), oa_value_string(field), reducer->name);
    OA_TRY(oa__made(message, err));
    oa__log(OA_LOG_WARNING, "%s", message);
    oa_value *warning =
        oa_value_pack("{s:s, s:v, s:v, s:s}", "category", "projection_reducer_round_trip", "node",
                      node->name, "field", field, "message", message);
    return oa_value_append_take(&graph->warnings, &warning, err);
}

static oa_status check_required(const oa__node *node, const oa__child_def *child_def,
                                oa_error **err) {
    const oa__fields *fields = &child_def->graph->fields;
    for (size_t i = 0; i < fields->count; i++)
        if (fields->items[i].required && source_of(node, child_def, i) == OA__NOT_FOUND)
            return oa_fail(err, OA_ERR_INVALID,
                           "no input fills \"%s\", a required field of graph \"%s\"",
                           oa_value_string(oa__fields_name(fields, i)),
                           oa_value_string(child_def->graph->name));
    return OA_OK;
}

static oa_status compile_child_def(oa_graph *graph, const oa__node *node, oa__child_def *child_def,
                                   oa_error **err) {
    if (node->kind == OA_SCOPE_SUBGRAPH && !child_def->outputs.names)
        OA_TRY(output_same_names(graph, child_def, err));
    OA_TRY(resolve_projection(&child_def->inputs, "an input", child_def->graph, graph, err));
    OA_TRY(resolve_projection(&child_def->outputs, "an output", graph, child_def->graph, err));
    OA_TRY(check_required(node, child_def, err));
    for (size_t i = 0; i < child_def->outputs.count; i++)
        OA_TRY(warn_of_round_trip(graph, node, child_def, child_def->outputs.items[i].from,
                                  child_def->outputs.items[i].to, err));
    if (node->kind != OA_SCOPE_FAN_OUT)
        return OA_OK;
    return warn_of_round_trip(graph, node, child_def, node->fan_out.collect.index,
                              node->fan_out.target.index, err);
}

static oa_status expect_type(const oa_graph *graph, const char *role, const oa__field_ref *ref,
                             oa_kind kind, const char *category, oa_error **err) {
    if (!ref->name || oa__type_is(graph->fields.items[ref->index].type, kind))
        return OA_OK;
    return oa__fail_as(err, category, NULL, "%s \"%s\" must be declared as %s", role,
                       oa_value_string(ref->name), oa_kind_name(kind));
}

static oa_status compile_fan_out(const oa_graph *graph, oa__node *node, oa_error **err) {
    oa__fan_out *fan_out = &node->fan_out;
    const oa_graph *inner = node->child_defs[0].graph;
    OA_TRY(resolve_ref(graph, "items_field", &fan_out->items, err));
    OA_TRY(expect_type(graph, "items_field", &fan_out->items, OA_KIND_LIST,
                       "fan_out_field_not_list", err));
    OA_TRY(resolve_ref(inner, "item_field", &fan_out->item, err));
    OA_TRY(resolve_ref(inner, "collect_field", &fan_out->collect, err));
    OA_TRY(resolve_ref(graph, "target_field", &fan_out->target, err));
    OA_TRY(resolve_ref(graph, "count_field", &fan_out->counted, err));
    return expect_type(graph, "count_field", &fan_out->counted, OA_KIND_INT,
                       "mapping_references_undeclared_field", err);
}

oa_status oa__compile_projections(oa_graph *graph, oa__node *node, oa_error **err) {
    OA_TRY(resolve_ref(graph, "errors_field", &node->errors, err));
    OA_TRY(expect_type(graph, "errors_field", &node->errors, OA_KIND_LIST,
                       "mapping_references_undeclared_field", err));
    if (node->kind == OA_SCOPE_FAN_OUT)
        OA_TRY(compile_fan_out(graph, node, err));
    for (size_t i = 0; i < node->child_def_count; i++)
        if (node->child_defs[i].graph)
            OA_TRY(compile_child_def(graph, node, &node->child_defs[i], err));
    return OA_OK;
}
