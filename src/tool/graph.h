/* A graph as a tool. It is a subgraph node of the agent's graph, and middleware around that node
 * makes it a call. */
#ifndef OA_TOOL_GRAPH_H
#define OA_TOOL_GRAPH_H

#include <openarmature/tool.h>
#include <openarmature/tool_call.h>

/* The name of the tool's node. It lasts as long as the tool. */
const char *oa__graph_tool_node(const oa_tool *tool);
/* Adds that node, without an edge, and the fields through which its state crosses. */
OA_CHECKED oa_status oa__graph_tool_add_node(const oa_tool *tool, oa_builder *builder,
                                             oa_error **err);
/* Runs the node inside the span of `shown`. The request's step is that of the middleware, and is
 * left with no writes. */
OA_CHECKED oa_status oa__graph_tool_run(const oa_tool *tool, const oa_tool_request *request,
                                        oa_tool_call *shown, oa_value **out, oa_error **err);

#endif
