/* Gives an agent's graph its shape: the fields, the nodes and the edges. agent.c and a pipeline's
 * `agent` node call it. model_turn.c and tool_calls.c hold what the nodes do. */
#include "agent/loop.h"

#include "graph/build/agent_mark.h"

#define TOOL_NODE "tool"

/* Its data is the node to go to once no call is left, or NULL for the end. */
static oa_status route_calls(oa_route *route, oa_error **err) {
    const char *next = oa_value_count(oa_route_get(route, "calls")) ? TOOL_NODE
                       : oa__handoff_target(oa_route_state(route))  ? OA__HANDOFF_NODE
                                                                    : oa_route_data(route);
    return next ? oa_route_to(route, next, err) : oa_route_end(route);
}

static void add_step(oa_builder *builder, const char *name, oa_step_fn function,
                     const oa__agent_plan *plan, const char *otherwise) {
    oa_builder_add_node(builder, name, function, (void *)plan);
    oa_builder_add_conditional_edge(builder, name, route_calls, (void *)otherwise);
    oa_builder_add_route_target(builder, name, TOOL_NODE, "a call is waiting");
    if (oa_value_count(oa__handoffs_targets(plan->handoffs)))
        oa_builder_add_route_target(builder, name, OA__HANDOFF_NODE, "the model hands off");
    oa_builder_add_route_target(builder, name, otherwise, NULL);
}

void oa__agent_wire(oa_builder *builder, const oa__agent_plan *plan) {
    oa_field_options nothing = {.default_json = "null"};
    oa_field_options growing = {.default_json = "[]", .reducer = oa_reducer_append()};
    oa_builder_add_field(builder, "answer", "any", &nothing);
    oa_builder_add_field(builder, "new_messages", "list", &growing);
    oa_builder_add_field(builder, "context", "dict", &nothing);
    oa_builder_add_field(builder, "calls", "list", &(oa_field_options){.default_json = "[]"});
    oa_builder_add_field(builder, "turns", "int", &(oa_field_options){.default_json = "0"});
    add_step(builder, OA__AGENT_MODEL_NODE, oa__agent_take_turn, plan, NULL);
    add_step(builder, TOOL_NODE, oa__agent_make_call, plan, OA__AGENT_MODEL_NODE);
    oa__handoffs_wire(plan->handoffs, builder);
    oa_builder_set_entry(builder, OA__AGENT_MODEL_NODE);
    oa__builder_mark_agent(builder);
}
