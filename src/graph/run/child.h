/* What subgraphs, fan-out instances and branches share: projecting a state in, the scopes that show
 * them, and running their graph. */
#ifndef OA_GRAPH_RUN_CHILD_H
#define OA_GRAPH_RUN_CHILD_H

#include "graph/run/invocation.h"

/* The child's defaults, with its inputs taken from the parent's state. */
OA_CHECKED oa_status oa__child_project_in(const oa__child_def *child_def,
                                          const oa_value *parent_state, oa_value **out,
                                          oa_error **err);

/* Runs the child's graph in a new frame inside the step's. `*state` is its first state, and becomes
 * its last. */
OA_CHECKED oa_status oa__child_run_graph(const oa_step *step, const oa__child_def *child_def,
                                         oa_scope *scope, const oa__resume_point *resume,
                                         oa_value **state, oa_error **err);

/* The scopes that show one child, outermost first. A detached one has more than one. */
typedef struct oa__child_scopes {
    oa__invocation *invocation;
    oa_scope *items[3];
    size_t count;
    oa_scope *innermost; /* borrowed: the enclosing scope if nobody observes */
    oa_value *pre_state;
    oa_value *invocation_fields; /* of a detached trace */
} oa__child_scopes;

/* `step` is that of the composite node, and `index` an instance's. */
OA_CHECKED oa_status oa__child_scopes_open(oa__child_scopes *scopes, const oa_step *step,
                                           const oa__child_def *child_def, size_t index,
                                           const oa_value *state, oa_error **err);
/* Closes whatever opened, with the task's metadata and any suspension in it. */
void oa__child_scopes_close(oa__child_scopes *scopes, const oa__task *task,
                            const oa_value *post_state, const oa_error *error);

#endif
