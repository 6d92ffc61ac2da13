/* The agent's graph. Its node `model` takes one turn, and `tool` makes one of that turn's calls, or
 * passes it on: several that may overlap to the fan-out `parallel`, and one of a graph tool to that
 * tool's subgraph. */
#ifndef OA_AGENT_LOOP_H
#define OA_AGENT_LOOP_H

#include "agent/handoff.h"
#include "tool/toolbox.h"

#include <openarmature/agent.h>

/* What the library's agent and that of a pipeline file do differently. */
typedef struct oa__agent_plan {
    /* Called before the first turn. `*context` is {messages, config?, prompt?, shared_system?},
     * which is saved with the run. What follows those messages and is new to the conversation goes
     * on `*new_messages`.
     */
    oa_status (*begin)(const void *data, oa_step *step, oa_value **context, oa_value **new_messages,
                       oa_error **err);
    /* Completes a request that has its messages, tools, config, prompt and step. */
    oa_status (*complete)(const void *data, oa_llm_request *request, oa_value **response,
                          oa_error **err);
    const void *data;
    oa__toolbox tools;
    const oa__handoffs *handoffs; /* or NULL */
    uint64_t max_turns;           /* 0: the default */
    uint64_t max_result_bytes;    /* 0: the default */
    oa_switch prompt_cache;       /* OA_DEFAULT: on, since each turn repeats the last */
    bool allow_incomplete, has_schema;
} oa__agent_plan;

#define OA__AGENT_MODEL_NODE "model"

/* Adds the fields `answer` and `new_messages` among others, the nodes and the edges. The plan must
 * outlive the graph. */
OA_CHECKED oa_status oa__agent_wire(oa_builder *builder, const oa__agent_plan *plan,
                                    oa_error **err);

/* The nodes, whose data is the plan. A turn writes the calls that it asks for to `calls`, and each
 * leaves that list as its result joins `new_messages`. */
oa_status oa__agent_take_turn(oa_step *step, oa_error **err);
/* Makes the first call, or moves those that may overlap to `together`. */
oa_status oa__agent_take_calls(oa_step *step, oa_error **err);
/* Makes the first call, or the `call` of an instance of `parallel`, whose message goes to `result`.
 * For a graph tool it only writes {node, arguments, edited?} to `admitted`. */
oa_status oa__agent_make_call(oa_step *step, oa_error **err);
/* The middleware around that node, which makes the admitted call. */
oa_status oa__agent_call_graph(oa_step *step, oa_error **err);

#endif
