/* What a run has written inside a node that has not completed. A session gets that after a tool
 * call, since the node may never complete. */
#ifndef OA_GRAPH_DURABLE_SESSION_MIDWAY_H
#define OA_GRAPH_DURABLE_SESSION_MIDWAY_H

#include "graph/run/invocation.h"

/* Gives the outermost graph's state as it would be if the open subgraphs, and the instances and
 * branches that lead to `frame`, handed back now. `state` stands for the frame's own. */
OA_CHECKED oa_status oa__midway_state(const oa__frame *frame, const oa_value *state, oa_value **out,
                                      oa_error **err);

/* `gains` maps each instance or branch whose node is still open to what it would add to the
 * outermost state. It may be NULL. */

/* Notes what `task` has added, given the state that it has for `frame`'s graph, and forgets the
 * tasks inside it, which have been joined by now.
 * @param kept The names of the fields that count, or NULL for all. */
OA_CHECKED oa_status oa__midway_note(oa_value **gains, const oa__frame *frame, const oa__task *task,
                                     const oa_value *state, const oa_value *kept, oa_error **err);
/* Gives the state of the outermost task around `frame`, with all the gains added. */
OA_CHECKED oa_status oa__midway_join(const oa_value *gains, const oa__frame *frame, oa_value **out,
                                     oa_error **err);

#endif
