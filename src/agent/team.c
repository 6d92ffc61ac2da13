/* oa_builder_add_agents(): adds agents that hand off to one another to a C program's graph. They
 * share its field `messages`, so a handoff has nothing to carry. The builder checks the targets,
 * as it does any edge's. */
#include "agent/agent.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/value/builders.h"
#include "graph/build/builder.h"

/* Its data is the node that follows an answer, or NULL for the end. */
static oa_status follow_answer(oa_route *route, oa_error **err) {
    const char *target = oa__handoff_target(oa_route_state(route));
    const char *next = target ? target : oa_route_data(route);
    return next ? oa_route_to(route, next, err) : oa_route_end(route);
}

static oa_status join_team(const oa_agent_options *options, oa_value **team, oa_error **err) {
    const oa_value *given = oa__present(options->handoffs);
    bool is_map = oa_value_kind(given) == OA_KIND_MAP;
    if (!options->name)
        return oa_fail(err, OA_ERR_INVALID, "each of several agents needs a name");
    bool is_sound = !given || is_map || oa_value_kind(given) == OA_KIND_LIST;
    OA_AUTO(oa_value) targets = is_map ? oa_value_ref(given) : oa_value_new_map();
    for (size_t i = 0; is_sound && !is_map && i < oa_value_count(given); i++) {
        is_sound = oa_value_string(oa_value_at(given, i));
        if (is_sound)
            OA_TRY(oa_value_put(&targets, oa_value_at(given, i), oa_value_new_null(), err));
    }
    if (!is_sound)
        return oa_fail(err, OA_ERR_INVALID, "the handoffs of \"%.200s\" must be names of nodes",
                       options->name);
    return oa_value_set(team, options->name, targets, err);
}

static oa_status add_agent(oa_builder *builder, const oa_agent_options *options,
                           const oa_value *team, char *next, oa_error **err) {
    const char *name = options->name;
    const oa_value *targets = oa_value_get(team, name);
    oa__handoffs *handoffs = NULL;
    OA_AUTO(oa_graph) graph = NULL;
    OA_TRY(oa__handoffs_new(team, name, "messages", &handoffs, err));
    OA_TRY(oa__agent_new(options, handoffs, &graph, err));
    OA_AUTO(oa_value) inputs = oa_value_pack("{s:s}", "messages", "messages");
    OA_AUTO(oa_value) outputs =
        oa_value_pack("{s:s, s:s, s:s?}", "messages", "new_messages", "answer", "answer",
                      OA__HANDOFF_FIELD, oa_value_count(targets) ? OA__HANDOFF_FIELD : NULL);
    OA_TRY(oa__made(inputs, err));
    OA_TRY(oa__made(outputs, err));
    oa_builder_add_subgraph(builder, name, graph,
                            &(oa_subgraph_options){.inputs = inputs, .outputs = outputs});
    oa__handoffs_wrap(handoffs, builder, "answer");
    oa_builder_add_conditional_edge(builder, name, follow_answer, next);
    oa__handoff_declare_targets(builder, name, targets);
    oa_builder_add_route_target(builder, name, next, NULL);
    return OA_OK;
}

static oa_status add_agents(oa_builder *builder, const char *given, size_t count, const char *next,
                            size_t size, oa_error **err) {
    OA__AUTO(char) kept = next ? oa__strdup(next) : NULL;
    OA_AUTO(oa_value) team = NULL;
    oa_agent_options options;
    if (next)
        OA_TRY(oa__made(kept, err));
    for (size_t i = 0; i < count; i++) {
        OA_TRY(OA__READ_OPTIONS(options, given + i * size, size, err));
        OA_TRY(join_team(&options, &team, err));
    }
    oa_field_options growing = {.default_json = "[]", .reducer = oa_reducer_append()};
    oa_builder_add_field(builder, "messages", "list", &growing);
    oa_builder_add_field(builder, "answer", "any", &(oa_field_options){.default_json = "null"});
    oa__handoff_add_field(builder);
    for (size_t i = 0; i < count; i++) {
        OA_TRY(OA__READ_OPTIONS(options, given + i * size, size, err));
        oa_status status = add_agent(builder, &options, team, kept, err);
        OA_TRY(oa__builder_blame(status, "node", options.name, err));
    }
    oa_builder_keep(builder, OA_MOVE(kept), oa__free);
    return OA_OK;
}

void oa_builder_add_agents_sized(oa_builder *builder, const char *next, size_t count,
                                 const oa_agent_options *agents, size_t size) {
    OA_AUTO(oa_error) failure = NULL;
    if (!oa__builder_is_open(builder))
        return;
    oa_status status = agents && count
                           ? add_agents(builder, (const char *)agents, count, next, size, &failure)
                           : oa_fail(&failure, OA_ERR_INVALID, "there are no agents to add");
    if (status && !builder->error)
        builder->error = OA_MOVE(failure);
}
