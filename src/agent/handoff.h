/* Passing a conversation from one node of a graph to another (docs/conversations.md).
 *
 * The model calls `transfer_to_NODE`. Its agent then ends without an answer, and leaves a note in a
 * field of the enclosing graph, which that node's edge follows:
 *
 *     {run, to?, count?, messages?}    `count` is that of the handoffs since the last answer
 *
 * Who has the conversation afterwards is kept in no field. Each reply says it, as `next_agent`, so
 * it goes wherever the messages do: into a session, a subgraph or a caller's own store. */
#ifndef OA_AGENT_HANDOFF_H
#define OA_AGENT_HANDOFF_H

#include "tool/toolbox.h"

#include <openarmature/builder.h>

#define OA__HANDOFF_FIELD "_handoff" /* of the enclosing graph, and of the agent's own */
#define OA__HANDOFF_NODE "handoff"
#define OA__MAX_HANDOFFS 10 /* in a row, with no answer between */

/* One node's part in this. Every function takes NULL for a node that has none. Threads: immutable.
 */
typedef struct oa__handoffs oa__handoffs;

/* @param team  Maps each node that talks to a model to its targets: a map from a node's name to a
 *              text for the model, or null. `*out` is NULL if `node` has none and is none.
 * @param field The enclosing graph's field that the team appends its messages to, or NULL. It is
 *              not copied. A note has `messages` only if they are not simply that field's. */
OA_CHECKED oa_status oa__handoffs_new(const oa_value *team, const char *node, const char *field,
                                      oa__handoffs **out, oa_error **err);
void oa__handoffs_free(oa__handoffs *self);
OA_DEFINE_AUTO(oa__handoffs);
/* Its entry of `team`. */
const oa_value *oa__handoffs_targets(const oa__handoffs *self);

/* For the enclosing graph. */

void oa__handoff_add_field(oa_builder *builder);
/* Adds the node's middleware, which must be outside any that could absorb a failure.
 * @param answer_field Is left alone by a node that hands off. It may be NULL, and is not copied. */
void oa__handoffs_wrap(const oa__handoffs *self, oa_builder *builder, const char *answer_field);
/* Declares where the node's conditional edge can lead besides its usual ways. */
void oa__handoff_declare_targets(oa_builder *builder, const char *node, const oa_value *targets);
/* The node that a state's note names, or NULL. */
const char *oa__handoff_target(const oa_value *state);
/* The messages that have been passed to this node, or NULL. */
const oa_value *oa__handoffs_received(const oa__handoffs *self, const oa_value *state);

/* For a model's turn. */

/* If an earlier run left these messages with another node, passes them on and sets `*passed`. */
OA_CHECKED oa_status oa__handoffs_forward(const oa__handoffs *self, oa_step *step,
                                          const oa_value *messages, bool *passed, oa_error **err);
/* Adds to a request's tools, which may be NULL. */
OA_CHECKED oa_status oa__handoffs_offer(const oa__handoffs *self, oa_value **tools, oa_error **err);
/* Marks the response's message, and notes any handoff that it asks for. `*calls` gets its others.
 */
OA_CHECKED oa_status oa__handoffs_read(const oa__handoffs *self, oa_step *step, oa_value **response,
                                       oa_value **calls, oa_error **err);

/* Refuses a tool that a model would see under the name of a handoff. It asks no MCP server. */
OA_CHECKED oa_status oa__handoffs_check_tools(const oa__handoffs *self, const oa__toolbox *tools,
                                              oa_error **err);
/* For an agent's own graph: adds the field and the node `handoff`, if it has targets. */
void oa__handoffs_wire(const oa__handoffs *self, oa_builder *builder);

#endif
