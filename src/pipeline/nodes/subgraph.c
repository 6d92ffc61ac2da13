/* Loads a `subgraph` node, which runs an entry of `graphs` as one node. node.c calls it. */
#include "pipeline/nodes/node.h"

static const oa__key_rule rules[] = {
    {"graph", OA__TEXT, OA__REQUIRED, .help = "An entry of `graphs`."},
    {"inputs", OA__TEXT_MAP,
     .help = "Maps the graph's fields to the parent's fields that fill them."},
    {"outputs", OA__TEXT_MAP,
     .help = "Maps the parent's fields to the graph's fields that fill them."},
    {"detached", OA__BOOL, .help = "Give it a trace of its own."},
    {0},
};
const oa__key_map oa__subgraph_map = {"subgraph", rules};

oa_status oa__add_subgraph_node(oa__part *part, const char *name, oa__item *body, oa_error **err) {
    const oa_value *settings = NULL;
    const oa__part *child = NULL;
    OA_TRY(oa__read_keys(part, body, rules, &settings, err));
    OA_TRY(oa__part_find(part->loader, oa__given(body, "graph"), &child, err));
    OA_TRY(oa__check_projections(part, child, body, "outputs", err));
    oa_subgraph_options options = {.inputs = oa_value_get(settings, "inputs"),
                                   .outputs = oa_value_get(settings, "outputs"),
                                   .detached = oa__setting_switch(settings, "detached")};
    oa_builder_add_subgraph(part->builder, name, child->graph, &options);
    return OA_OK;
}
