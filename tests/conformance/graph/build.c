/* Turns a fixture's graphs into compiled ones. */
#include "parts.h"

#define MAX_SUBGRAPHS 64

static struct {
    const char *name;
    const fx *declaration;
    oa_graph *graph;
} subgraphs[MAX_SUBGRAPHS];
static size_t subgraph_count;

const fx *outer_graph(void) {
    const fx *graph = fx_get(fx_case(), "graph");
    return graph ? graph : fx_case();
}

static void free_builder(void *builder) {
    oa_builder_free(builder);
}

static void free_graph(void *graph) {
    oa_graph_free(graph);
}

oa_builder *build_graph(const fx *graph, const char *name) {
    oa_builder *builder = oa_builder_new(name);
    defer(free_builder, builder);
    add_state(builder, fx_get(graph, "state"));
    add_graph_middleware(builder, fx_get(graph, "middleware"));
    FX_EACH (node, fx_get(graph, "nodes"))
        add_node(builder, node);
    if (fx_get(graph, "entry"))
        oa_builder_set_entry(builder, fx_string(fx_get(graph, "entry")));
    add_edges(builder, fx_get(graph, "edges"));
    return builder;
}

oa_status compile_graph(oa_builder *builder, oa_graph **out, oa_error **err) {
    OA_TRY(oa_builder_compile(builder, out, err));
    defer(free_graph, *out);
    return OA_OK;
}

/* Compiles the declaration if it has the wanted name, or if none is wanted. The first of a name
 * hides the others. */
static void offer(const fx *declaration, const char *name, const char *wanted) {
    for (size_t i = 0; i < subgraph_count; i++) {
        if (!same(subgraphs[i].name, name))
            continue;
        if (subgraphs[i].declaration != declaration)
            fx_value(declaration);
        return;
    }
    if (!declaration || (wanted && !same(name, wanted)))
        return;
    oa_graph *graph = NULL;
    MUST(compile_graph(build_graph(declaration, name), &graph, WHY));
    if (subgraph_count == MAX_SUBGRAPHS)
        give_up(declaration, "there are more than %d subgraphs", MAX_SUBGRAPHS);
    subgraphs[subgraph_count].name = name;
    subgraphs[subgraph_count].declaration = declaration;
    subgraphs[subgraph_count++].graph = graph;
}

static void compile_subgraphs_at(const fx *site, const char *wanted) {
    static const char *const maps[] = {"subgraphs", "inner_subgraphs"};
    static const char *const singles[] = {"subgraph", "subgraph_with_idx"};
    for (size_t i = 0; i < COUNT(maps); i++)
        FX_EACH (entry, fx_get(site, maps[i])) {
            fx_is(fx_get(entry, "name"), fx_key(entry));
            offer(entry, fx_key(entry), wanted);
        }
    for (size_t i = 0; i < COUNT(singles); i++) {
        const fx *single = fx_get(site, singles[i]);
        offer(single, fx_string(fx_get(single, "name")), wanted);
    }
}

/* The innermost site wins, and within one the map does. */
static void compile_subgraphs(const char *wanted) {
    compile_subgraphs_at(outer_graph(), wanted);
    compile_subgraphs_at(fx_case(), wanted);
    compile_subgraphs_at(fx_get(fx_case(), "file_level"), wanted);
}

oa_graph *case_subgraph(const char *name) {
    compile_subgraphs(name ? name : "");
    for (size_t i = 0; i < subgraph_count; i++)
        if (same(subgraphs[i].name, name))
            return subgraphs[i].graph;
    give_up(NULL, "no subgraph is named %s", json_of(string(name)));
}

void compile_unused_subgraphs(void) {
    compile_subgraphs(NULL);
}
