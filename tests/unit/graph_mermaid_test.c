/* Diagrams of what only a graph built in code can have. tests/cli covers the escaping of names. */
#include "support/harness.h"

#include <openarmature/openarmature.h>

static oa_status nothing(oa_step *step, oa_error **err) {
    return OA_OK;
}

static oa_status to_end(oa_route *route, oa_error **err) {
    return oa_route_end(route);
}

/* Each has the name "inner". */
static oa_graph *graph_of_one(const char *node) {
    OA_AUTO(oa_builder) builder = oa_builder_new("inner");
    oa_builder_add_node(builder, node, nothing, NULL);
    oa_builder_set_entry(builder, node);
    oa_builder_add_end_edge(builder, node);
    oa_graph *graph = NULL;
    assert_ok(oa_builder_compile(builder, &graph, ERR));
    return graph;
}

static oa_status draw(void *graph, oa_error **err) {
    OA_AUTO(oa_value) chart = NULL;
    OA_TRY(oa_graph_to_mermaid(graph, &chart, err));
    assert_string_equal(oa_value_string(chart), "flowchart TD\n"
                                                "    START0([START]) --> n0_all\n"
                                                "    n0_all[[\"all\"]]\n"
                                                "    n0_all --> n0_all\n"
                                                "    n0_all --> END0\n"
                                                "    END0([END])\n"
                                                "    n0_all -.->|\"a\"| G1\n"
                                                "    n0_all -.->|\"b\"| G2\n"
                                                "    n0_all -.->|\"a_again\"| G1\n"
                                                "  subgraph G1 [\"inner\"]\n"
                                                "    START1([START]) --> n1_x\n"
                                                "    n1_x[\"x\"]\n"
                                                "    n1_x --> END1\n"
                                                "    END1([END])\n"
                                                "  end\n"
                                                "  subgraph G2 [\"inner\"]\n"
                                                "    START2([START]) --> n2_y\n"
                                                "    n2_y[\"y\"]\n"
                                                "    n2_y --> END2\n"
                                                "    END2([END])\n"
                                                "  end\n");
    return OA_OK;
}

static void each_different_graph_gets_one_box_and_a_function_none(void **state) {
    OA_AUTO(oa_graph) first = graph_of_one("x");
    OA_AUTO(oa_graph) second = graph_of_one("y");
    OA_AUTO(oa_builder) builder = oa_builder_new("outer");
    oa_builder_add_branches(builder, "all", NULL);
    oa_builder_add_branch(builder, "all", "a", &(oa_branch_options){.graph = first});
    oa_builder_add_branch(builder, "all", "b", &(oa_branch_options){.graph = second});
    oa_builder_add_branch(builder, "all", "a_again", &(oa_branch_options){.graph = first});
    oa_builder_add_branch(builder, "all", "function", &(oa_branch_options){.call = nothing});
    oa_builder_set_entry(builder, "all");
    oa_builder_add_conditional_edge(builder, "all", to_end, NULL);
    oa_builder_add_route_target(builder, "all", "all", NULL);
    oa_builder_add_route_target(builder, "all", NULL, NULL);
    OA_AUTO(oa_graph) graph = NULL;
    assert_ok(oa_builder_compile(builder, &graph, ERR));
    sweep_allocations(draw, graph);
}

int main(void) {
    return RUN_TESTS(TEST(each_different_graph_gets_one_box_and_a_function_none));
}
