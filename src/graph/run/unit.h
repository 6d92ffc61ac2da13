/* What subgraphs, fan-out instances and branches share: projecting a state in, the scopes that show
 * them, and running their graph. */
#ifndef OA_GRAPH_RUN_UNIT_H
#define OA_GRAPH_RUN_UNIT_H

#include "graph/run/run.h"

/* The unit's defaults, with its inputs taken from the parent's state. */
OA_CHECKED oa_status oa__unit_project_in(const oa__unit *unit, const oa_value *parent_state,
                                         oa_value **out, oa_error **err);

/* Runs the unit's graph in a new frame inside the step's. `*state` is its first state, and becomes
 * its last. */
OA_CHECKED oa_status oa__unit_run_graph(const oa_step *step, const oa__unit *unit, oa_scope *scope,
                                        const oa__resume_point *resume, oa_value **state,
                                        oa_error **err);

/* The scopes of one run of a unit, outermost first. A detached one has more than one. */
typedef struct oa__region {
    oa__run *run;
    oa_scope *scopes[3];
    size_t count;
    oa_scope *innermost; /* borrowed: the enclosing scope if nobody observes */
    oa_value *pre_state;
    oa_value *invocation_fields; /* of a detached trace */
} oa__region;

/* `step` is that of the composite node, and `index` an instance's. */
OA_CHECKED oa_status oa__region_open(oa__region *region, const oa_step *step, const oa__unit *unit,
                                     size_t index, const oa_value *state, oa_error **err);
/* Closes whatever opened, with the lane's metadata and any suspension in it. */
void oa__region_close(oa__region *region, const oa__lane *lane, const oa_value *post_state,
                      const oa_error *error);

#endif
