/* Where a fork begins: the place and the states with which a stored run last came to a node. */
#ifndef OA_GRAPH_HISTORY_FORK_H
#define OA_GRAPH_HISTORY_FORK_H

#include <openarmature/graph.h>

/* The category of the error for a run that never came to the node. */
#define OA__NODE_NOT_REACHED "node_not_reached"

/* Gives a record of that place, which resume.h can read, with the `labels` that link a fork to its
 * original. It has none of the original's ids, usage, signals, progress or session. */
OA_CHECKED oa_status oa__fork_origin(const oa_graph *graph, const oa_invoke_options *options,
                                     oa_value **out, oa_error **err);
/* Fails as a fork would if the origin does not fit the graph. */
OA_CHECKED oa_status oa__fork_check(const oa_graph *graph, const oa_value *origin, oa_error **err);
/* Of two origins that were found for one run: whether the first lies earlier in its past. */
bool oa__fork_precedes(const oa_value *origin, const oa_value *other);

#endif
