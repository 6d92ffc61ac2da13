/* The builder: a graph being filled in, and the wiring that waits until every node is known. */
#ifndef OA_GRAPH_BUILD_BUILDER_H
#define OA_GRAPH_BUILD_BUILDER_H

#include "graph/build/definition.h"

typedef struct oa__wire {
    enum {
        OA__WIRE_EDGE,
        OA__WIRE_ROUTE_TARGET,
        OA__WIRE_MIDDLEWARE
    } kind;
    char *from;
    char *to; /* NULL is the end */
    char *label;
    oa_route_fn route;
    void *data;
    oa__chain middleware;
} oa__wire;

struct oa_builder {
    oa_graph *graph; /* NULL once compiled */
    oa_error *error; /* the first failure */
    char *entry;
    oa__chain middleware; /* of every node */
    oa__wire *wires;
    size_t wire_count;
    size_t wire_capacity;
};

/* Whether the builder still takes calls. */
static inline bool oa__builder_is_open(const oa_builder *builder) {
    return builder && builder->graph && !builder->error;
}

/* Makes the failures that `test` accepts fail a node of this graph, even under `collect`. */
static inline void oa__builder_never_collect(oa_builder *builder, bool (*test)(const oa_error *)) {
    if (oa__builder_is_open(builder))
        builder->graph->is_uncollectable = test;
}

/* Where a subgraph has no `outputs`, a field that comes out by its name and replaces the parent's
 * also goes in. The specification starts it from its default, which then blanks the parent's. */
static inline void oa__builder_share_fields_both_ways(oa_builder *builder) {
    if (oa__builder_is_open(builder))
        builder->graph->shares_fields_both_ways = true;
}

/* Sets `only_computes` on this node. */
static inline void oa__builder_mark_computation(oa_builder *builder, const char *name) {
    if (oa__builder_is_open(builder))
        oa__graph_node(builder->graph, name)->only_computes = true;
}

/* Makes the branches of this node run one after another. */
void oa__builder_serialize_branches(oa_builder *builder, const char *name);

/* Adds a node with a name and a kind, for the caller to find and fill in. */
OA_CHECKED oa_status oa__builder_new_node(oa_builder *builder, const char *name, oa_scope_kind kind,
                                          oa_error **err);

/* If `status` is a failure, makes `*err` name the `subject` ("node" or "field") in its summary and
 * in its fields. `err` is not NULL. */
oa_status oa__builder_blame(oa_status status, const char *subject, const char *name,
                            oa_error **err);

/* Resolves and checks the fields that a composite node names, and adds its warnings to the graph.
 */
OA_CHECKED oa_status oa__compile_projections(oa_graph *graph, oa__node *node, oa_error **err);

#endif
