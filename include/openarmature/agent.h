/** @file
 *  An agent asks a model, runs the tools that it calls, and asks again until it answers. It is an
 *  ordinary graph with a step for each model turn and each tool call, so each is a span and a
 *  checkpoint. Invoke it, or add it to another graph with oa_builder_add_subgraph().
 *
 *      oa_agent_options options = {.llm = llm, .tools = tools, .tool_count = 2, .store = store};
 *      OA_TRY(oa_agent_new(&options, &agent, err));
 *      OA_AUTO(oa_value) input = oa_value_pack("{s:s}", "user", "Refund order 1042");
 *      OA_TRY(oa_graph_invoke(agent, input, NULL, &outcome, err));
 *      puts(oa_value_string(oa_value_get(oa_outcome_state(outcome), "answer")));
 *
 *  | field | | meaning |
 *  |---|---|---|
 *  | `messages` | in | the conversation so far; by default none |
 *  | `user` | in | the content of a user message to add to it; by default none |
 *  | `answer` | out | the last reply's text, or the object that fits `response_schema` |
 *  | `new_messages` | out | the `user` message, then every reply and tool result |
 *
 *  The graph's other fields are its own. A tool's failure, and a call that names no tool or does
 *  not fit its parameters, go back to the model. For approval, see tool.h.
 *
 *  Threads: as any graph, so one agent serves many at once. See examples/threaded_agent.c.
 */
#ifndef OPENARMATURE_AGENT_H
#define OPENARMATURE_AGENT_H

#include <openarmature/graph.h>
#include <openarmature/llm.h>
#include <openarmature/mcp.h>

OA_BEGIN_DECLS

#define OA_DEFAULT_MAX_TURNS 20
#define OA_DEFAULT_MAX_RESULT_BYTES 100000

typedef struct oa_agent_options {
    oa_llm *llm;           /**< Required. */
    const char *name;      /**< The graph's. NULL: "agent". */
    const char *system;    /**< May be NULL. A history's own system message is joined to it. */
    oa_tool *const *tools; /**< Referenced, as are the model, the servers and the store. */
    size_t tool_count;
    oa_mcp *const *servers; /**< The model is offered every tool of each. */
    size_t server_count;
    const oa_value *config;          /**< As in oa_llm_request. */
    const oa_value *response_schema; /**< The JSON Schema of an object, for the answer. */
    /** 0: OA_DEFAULT_MAX_TURNS. If the last turn still calls tools, they do not run, and the run
     *  fails with `max_turns_exceeded`. */
    uint64_t max_turns;
    uint64_t max_attempts; /**< At each turn, after transient failures of the model. 0: 3. */
    oa_store *store;       /**< The checkpointer, which approval needs. Unused in a subgraph. */
    oa_switch stream;      /**< As in oa_llm_request. */
    uint32_t reserved;
    /** The model sees this much of a tool's result or error, and then a mark that it is cut.
     *  0: OA_DEFAULT_MAX_RESULT_BYTES. */
    uint64_t max_result_bytes;
    /** A reply that is cut off, filtered, refused or empty fails the run. OA_ON takes its text as
     *  the answer. Its tool calls never run. */
    oa_switch allow_incomplete;
    oa_switch prompt_cache;      /**< As in oa_llm_request, but OA_DEFAULT is on. */
    uint64_t history_max_tokens; /**< This and the next two are as in oa_llm_request. */
    oa_llm *summarizer;
    const oa_value *summarizer_config;
    /** For oa_builder_add_agents(): a map from the name of each node that the model may pass the
     *  conversation to, to a text that tells it when. It may also be a list of names. */
    const oa_value *handoffs;
} oa_agent_options;

OA_API OA_CHECKED oa_status oa_agent_new_sized(const oa_agent_options *options, size_t size,
                                               oa_graph **out, oa_error **err);
/** Sends nothing. Models accept few characters in a tool's name, so they see `_` for any that is no
 *  letter, digit or hyphen: `fs.read_file` is offered as `fs_read_file`. */
static inline OA_CHECKED oa_status oa_agent_new(const oa_agent_options *options, oa_graph **out,
                                                oa_error **err) {
    return oa_agent_new_sized(options, sizeof *options, out, err);
}

OA_API void oa_builder_add_agents_sized(oa_builder *builder, const char *next, size_t count,
                                        const oa_agent_options *agents, size_t size);
/** Adds agents that may pass a conversation to one another, each as a node of its `name`. It also
 *  adds the fields `messages`, which they read and append to, and `answer`. Make one the entry, or
 *  lead to it. If the messages show that another has the conversation, the run goes there first.
 *  @param next The node that follows an answer. NULL is the end. */
static inline void oa_builder_add_agents(oa_builder *builder, const oa_agent_options *agents,
                                         size_t count, const char *next) {
    oa_builder_add_agents_sized(builder, next, count, agents, sizeof *agents);
}

OA_END_DECLS

#endif
