/* Loads an `agent` node: a model that may call tools, as a subgraph. node.c calls it. The node's
 * templates read the enclosing state, not the subgraph's. */
#include "agent/loop.h"
#include "base/error.h"
#include "graph/events/call.h"
#include "graph/run/invocation.h"
#include "llm/message.h"
#include "pipeline/dry_run.h"
#include "pipeline/nodes/chat.h"
#include "provider/failure.h"

#include <inttypes.h>

static oa_status begin(const void *chat, oa_step *step, oa_value **context, oa_value **new_messages,
                       oa_error **err) {
    OA__CHAT_TURN(turn);
    OA_TRY(oa__chat_begin(chat, step, oa__step_outer_state(step), &turn, err));
    size_t earlier = oa_value_count(turn.messages) - oa_value_count(turn.new_messages);
    OA_TRY(oa_value_slice(&turn.messages, 0, earlier, err));
    OA_TRY(oa_value_extend(new_messages, turn.new_messages, err));
    *context = oa_value_pack("{s:v, s:v?, s:v?}", "messages", turn.messages, "config", turn.config,
                             "prompt", turn.prompt);
    if (turn.chat->handoffs && oa__messages_system(turn.history))
        oa__map_put_ref(context, "shared_system", oa_value_at(turn.history, 0));
    return oa__made(*context, err);
}

static oa_status complete(const void *chat, oa_llm_request *request, oa_value **response,
                          oa_error **err) {
    oa__chat_turn turn = {
        .request = *request, .chat = chat, .state = oa__step_outer_state(request->step)};
    return oa__chat_complete(&turn, response, err);
}

static oa_status load_tools(oa__part *part, const char *node, oa__item *names, oa__toolbox *box,
                            oa_error **err) {
    oa__dry_run *dry_run = part->loader->dry_run;
    box->sources = oa__arena_calloc(part->loader->arena, oa__count_of(names), sizeof *box->sources);
    OA_TRY(oa__made(box->sources, err));
    for (size_t i = 0; i < oa__count_of(names); i++) {
        OA_TRY(oa__find_tool(part, names->entries[i].node, &box->sources[box->count], err));
        if (dry_run && box->sources[box->count].server)
            OA_TRY(oa__dry_run_leave_out(dry_run, node, names->entries[i].node->text, err));
        else
            box->count++;
    }
    return OA_OK;
}

/* Retrying the whole agent would repeat its tool calls, so `retry` is for each turn. */
static oa_status compile(const oa__part *part, const char *name, const oa__agent_plan *plan,
                         oa_graph **out, oa_error **err) {
    OA_AUTO(oa_builder) builder = oa_builder_new(name);
    oa__arena_share(part->loader->arena, builder);
    oa__item *node = oa__yaml_get(part->nodes, name);
    oa__item *tools = oa__given(oa__given(node, "agent"), "tools");
    OA_TRY(oa__locate_error(part->loader, tools ? tools : node, oa__agent_wire(builder, plan, err),
                            err));
    oa__wrappers wrappers = {0};
    OA_TRY(oa__add_retry(part, oa__given(node, "retry"), &wrappers, err));
    for (size_t i = 0; i < wrappers.count; i++)
        oa_builder_add_middleware(builder, OA__AGENT_MODEL_NODE, wrappers.items[i]);
    return oa_builder_compile(builder, out, err);
}

/* The file has no node `model` or `tool`, so their failures are told as the agent's own. */
static oa_status adopt_failure(oa_step *step, oa_error **err) {
    oa_status status = oa_step_next(step, NULL, err);
    if (status && oa__error_is(*err, "step_limit_exceeded"))
        return oa__fail_as(err, "step_limit_exceeded", NULL,
                           "the agent has taken %" PRIu64 " steps without ending",
                           step->dispatch->frame->invocation->max_steps);
    if (status == OA_OK || !oa__error_is(*err, "node_exception") || !oa_error_cause(*err))
        return status;
    OA_AUTO(oa_error) inner = OA_MOVE(*err);
    return oa__fail_again(err, oa_error_cause(inner));
}

static oa_status add_output(oa_value **outputs, const char *to, const char *from, oa_error **err) {
    return to ? oa_value_set_take(outputs, to, OA_TEMP(oa_value_new_string(from)), err) : OA_OK;
}

static const oa__key_rule rules[] = {
    {"tools", OA__TEXT_LIST,
     .help =
         "Entries of `tools`. For an MCP server, `NAME` gives all its tools and `NAME.TOOL` one."},
    {"max_turns", OA__COUNTING,
     .help = "The most model calls: 20 by default. Reaching it is a failure."},
    {"max_result_bytes", OA__COUNTING,
     .help = "How much of a tool's result the model sees: 100,000 by default. The cut is marked."},
    {"handoffs", OA__ANY,
     .help = "Nodes that the model may pass the conversation to. As a map, it also says when.",
     .keywords = "{type: [array, object], items: {type: [string, number, boolean]}}"},
    {0},
};
const oa__key_map oa__agent_map = {"agent", oa__chat_rules, rules};

oa_status oa__add_agent_node(oa__part *part, const char *name, oa__item *body, oa_error **err) {
    const oa__chat *chat = NULL;
    const oa_value *settings = NULL;
    OA_TRY(oa__chat_load(part, name, body, rules, &chat, &settings, err));
    oa__agent_plan *plan = OA__ARENA_NEW(part->loader->arena, oa__agent_plan);
    OA_TRY(oa__made(plan, err));
    *plan = (oa__agent_plan){.begin = begin,
                             .complete = complete,
                             .data = chat,
                             .handoffs = chat->handoffs,
                             .max_turns = oa__setting_count(settings, "max_turns"),
                             .max_result_bytes = oa__setting_count(settings, "max_result_bytes"),
                             .prompt_cache = chat->prompt_cache,
                             .allow_incomplete = chat->allow_incomplete,
                             .has_schema = chat->schema != NULL};
    OA_TRY(load_tools(part, name, oa__given(body, "tools"), &plan->tools, err));
    OA_AUTO(oa_graph) graph = NULL;
    OA_AUTO(oa_value) outputs = oa_value_new_map();
    OA_TRY(compile(part, name, plan, &graph, err));
    OA_TRY(add_output(&outputs, chat->into, "answer", err));
    OA_TRY(add_output(&outputs, chat->messages_into, "new_messages", err));
    if (oa_value_count(oa__handoffs_targets(chat->handoffs)))
        OA_TRY(add_output(&outputs, OA__HANDOFF_FIELD, OA__HANDOFF_FIELD, err));
    oa_builder_add_subgraph(part->builder, name, graph, &(oa_subgraph_options){.outputs = outputs});
    oa__handoffs_wrap(chat->handoffs, part->builder, chat->into);
    OA_AUTO(oa_middleware) adopter = oa_middleware_new(adopt_failure, NULL, NULL);
    OA_TRY(oa__made(adopter, err));
    oa_builder_add_middleware(part->builder, name, adopter);
    return OA_OK;
}
