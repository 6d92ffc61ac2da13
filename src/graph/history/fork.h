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

#endif
