/* Gives an agent's graph its shape: the fields, the nodes and the edges. agent.c and a pipeline's
 * `agent` node call it. model_turn.c and tool_calls.c hold what the nodes do. An agent gets the
 * nodes for parallel calls and graph tools only if it has such tools. */
#include "agent/loop.h"

#include "base/error.h"
#include "graph/build/agent_mark.h"
#include "provider/failure.h"
#include "tool/graph.h"

#define TOOL_NODE "tool"
#define PARALLEL_NODE "parallel"
#define MAX_PARALLEL_CALLS 32

/* Its data is the node to go to once no call is left, or NULL for the end. */
static oa_status route_calls(oa_route *route, oa_error **err) {
    const char *next = oa_value_count(oa_route_get(route, "calls")) ? TOOL_NODE
                       : oa__handoff_target(oa_route_state(route))  ? OA__HANDOFF_NODE
                                                                    : oa_route_data(route);
    return next ? oa_route_to(route, next, err) : oa_route_end(route);
}

/* The edge of `tool`, which may have passed its work on. */
static oa_status route_from_tool(oa_route *route, oa_error **err) {
    const char *node = oa_value_string(oa_value_get(oa_route_get(route, "admitted"), "node"));
    if (oa_value_count(oa_route_get(route, "together")) > 0)
        node = PARALLEL_NODE;
    return node ? oa_route_to(route, node, err) : route_calls(route, err);
}

static void add_targets(oa_builder *builder, const char *name, const oa__agent_plan *plan,
                        const char *otherwise) {
    oa_builder_add_route_target(builder, name, TOOL_NODE, "a call is waiting");
    if (oa_value_count(oa__handoffs_targets(plan->handoffs)))
        oa_builder_add_route_target(builder, name, OA__HANDOFF_NODE, "the model hands off");
    oa_builder_add_route_target(builder, name, otherwise, NULL);
}

static void add_edge(oa_builder *builder, const char *name, const oa__agent_plan *plan,
                     const char *otherwise) {
    oa_builder_add_conditional_edge(builder, name, route_calls, (void *)otherwise);
    add_targets(builder, name, plan, otherwise);
}

static bool is_listed_earlier(const oa__toolbox *box, size_t index) {
    for (size_t i = 0; i < index; i++)
        if (box->sources[i].tool == box->sources[index].tool)
            return true;
    return false;
}

/* `for_one_call` says that the builder is that of an instance of `parallel`. */
static oa_status add_graph_tools(oa_builder *builder, const oa__agent_plan *plan, bool for_one_call,
                                 oa_error **err) {
    OA_AUTO(oa_middleware) caller = NULL;
    for (size_t i = 0; i < plan->tools.count; i++) {
        const oa__tool_source *source = &plan->tools.sources[i];
        if (!oa__source_is_graph(source) || is_listed_earlier(&plan->tools, i) ||
            (for_one_call && !oa__source_is_parallel(source)))
            continue;
        if (!caller) {
            caller = oa_middleware_new(oa__agent_call_graph, (void *)plan, NULL);
            oa_builder_add_field(builder, "admitted", "dict",
                                 &(oa_field_options){.default_json = "null"});
        }
        const char *node = oa__graph_tool_node(source->tool);
        OA_TRY(oa__graph_tool_add_node(source->tool, builder, err));
        oa_builder_add_middleware(builder, node, caller);
        oa_builder_add_route_target(builder, TOOL_NODE, node, "the call is of this graph");
        if (for_one_call)
            oa_builder_add_end_edge(builder, node);
        else
            add_edge(builder, node, plan, OA__AGENT_MODEL_NODE);
    }
    return OA_OK;
}

static oa_status compile_one_call(const oa__agent_plan *plan, oa_graph **out, oa_error **err) {
    OA_AUTO(oa_builder) builder = oa_builder_new("call");
    oa_field_options nothing = {.default_json = "null"};
    oa_builder_add_field(builder, "call", "any", &nothing);
    oa_builder_add_field(builder, "result", "any", &nothing);
    oa_builder_add_node(builder, TOOL_NODE, oa__agent_make_call, (void *)plan);
    oa_builder_set_entry(builder, TOOL_NODE);
    oa_builder_add_conditional_edge(builder, TOOL_NODE, route_from_tool, NULL);
    OA_TRY(add_graph_tools(builder, plan, true, err));
    oa_builder_add_route_target(builder, TOOL_NODE, NULL, NULL);
    oa__builder_mark_part_of_agent(builder);
    return oa_builder_compile(builder, out, err);
}

static bool has_parallel_tool(const oa__toolbox *box) {
    for (size_t i = 0; i < box->count; i++)
        if (oa__source_is_parallel(&box->sources[i]))
            return true;
    return false;
}

/* The user wrote no fan-out, so a call fails in the same words as one that is made alone. */
static oa_status fail_as_the_call(oa_step *step, oa_error **err) {
    oa_status status = oa_step_next(step, NULL, err);
    if (status == OA_OK || !oa__error_is(*err, "node_exception") || !oa_error_cause(*err))
        return status;
    OA_AUTO(oa_error) instance = OA_MOVE(*err);
    return oa__fail_again(err, oa_error_cause(instance));
}

/* A fan-out saves each result as it comes, and merges them in the order of the calls. */
static oa_status add_parallel(oa_builder *builder, const oa__agent_plan *plan, oa_error **err) {
    OA_AUTO(oa_graph) one_call = NULL;
    OA_TRY(compile_one_call(plan, &one_call, err));
    oa_builder_add_field(builder, "together", "list", &(oa_field_options){.default_json = "[]"});
    oa_fan_out_options options = {.items_field = "together",
                                  .item_field = "call",
                                  .collect_field = "result",
                                  .target_field = "new_messages",
                                  .concurrency = MAX_PARALLEL_CALLS};
    oa_builder_add_fan_out(builder, PARALLEL_NODE, one_call, &options);
    OA_AUTO(oa_middleware) unwrapper = oa_middleware_new(fail_as_the_call, NULL, NULL);
    oa_builder_add_middleware(builder, PARALLEL_NODE, unwrapper);
    oa_builder_add_route_target(builder, TOOL_NODE, PARALLEL_NODE, "calls may overlap");
    add_edge(builder, PARALLEL_NODE, plan, OA__AGENT_MODEL_NODE);
    return OA_OK;
}

oa_status oa__agent_wire(oa_builder *builder, const oa__agent_plan *plan, oa_error **err) {
    OA_TRY(oa__handoffs_check_tools(plan->handoffs, &plan->tools, err));
    oa_field_options nothing = {.default_json = "null"};
    oa_field_options growing = {.default_json = "[]", .reducer = oa_reducer_append()};
    oa_builder_add_field(builder, "answer", "any", &nothing);
    oa_builder_add_field(builder, "new_messages", "list", &growing);
    oa_builder_add_field(builder, "context", "dict", &nothing);
    oa_builder_add_field(builder, "calls", "list", &(oa_field_options){.default_json = "[]"});
    oa_builder_add_field(builder, "turns", "int", &(oa_field_options){.default_json = "0"});
    oa_builder_add_node(builder, OA__AGENT_MODEL_NODE, oa__agent_take_turn, (void *)plan);
    add_edge(builder, OA__AGENT_MODEL_NODE, plan, NULL);
    oa_builder_add_node(builder, TOOL_NODE, oa__agent_take_calls, (void *)plan);
    oa_builder_add_conditional_edge(builder, TOOL_NODE, route_from_tool, OA__AGENT_MODEL_NODE);
    if (has_parallel_tool(&plan->tools))
        OA_TRY(add_parallel(builder, plan, err));
    OA_TRY(add_graph_tools(builder, plan, false, err));
    add_targets(builder, TOOL_NODE, plan, OA__AGENT_MODEL_NODE);
    oa__handoffs_wire(plan->handoffs, builder);
    oa_builder_set_entry(builder, OA__AGENT_MODEL_NODE);
    oa_builder_set_resume_mode(builder, OA_RESUME_TREE);
    oa__builder_mark_agent(builder);
    return OA_OK;
}
