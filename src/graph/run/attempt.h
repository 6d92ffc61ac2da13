/* A node's attempt as observers see it, and the errors that carry a failure out of a node. */
#ifndef OA_GRAPH_RUN_ATTEMPT_H
#define OA_GRAPH_RUN_ATTEMPT_H

#include "graph/run/invocation.h"

/* Takes the dispatch's step number if it has none, and tells observers that the node has started.
 */
OA_CHECKED oa_status oa__attempt_begin(oa_step *step, oa_scope_kind kind, const oa_value *fields,
                                       oa_error **err);
/* Ends the open attempt, if there is one, with one of the two. */
void oa__attempt_end(oa__dispatch *dispatch, const oa_value *post_state, const oa_error *error);

/* The scope that a step's events and calls belong to. NULL if nobody observes or memory ran out. */
oa_scope *oa__step_scope(const oa_step *step);
/* Waits while the host has too many events to read. A cancellation only ends the wait. */
void oa__step_await_reader(const oa_step *step);
/* Queues an event in that scope, with the step's metadata. */
void oa__step_emit(const oa_step *step, oa_event event);

/* Turns a failure of the dispatch into the one that its node reports: `node_exception` around it,
 * unless it is a halt or the body has made it ready. */
oa_status oa__dispatch_carry(const oa__dispatch *dispatch, const oa_value *state, oa_error **err);
/* Makes `*err` name the node and the recoverable state. A `carrier` category puts a new link around
 * it, and NULL keeps its own. `more` is a map of further fields, or NULL. */
oa_status oa__node_failed(const char *carrier, const oa_value *node, const oa_value *state,
                          const oa_value *more, oa_error **err);

#endif
