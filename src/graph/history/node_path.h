/* Finding the node that a user names, at any depth of a graph. */
#ifndef OA_GRAPH_HISTORY_NODE_PATH_H
#define OA_GRAPH_HISTORY_NODE_PATH_H

#include "graph/build/definition.h"

/* `name` is a node's name, or a path such as "review/check". Gives the names that lead to the node,
 * outermost first. A run cannot begin inside a fan-out, a branch or an agent, so for a node in one
 * the path ends at that, and a warning says so.
 * @return OA_ERR_INVALID, with a suggestion, unless the name fits just one place. */
OA_CHECKED oa_status oa__node_path_find(const oa_graph *graph, const char *name, oa_value **out,
                                        oa_error **err);
/* Both give NULL if memory ran out. */
oa_value *oa__node_path_split(const char *text);
oa_value *oa__node_path_join(const oa_value *path);

#endif
