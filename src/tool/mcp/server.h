/* An MCP server as its tools see it. */
#ifndef OA_TOOL_MCP_SERVER_H
#define OA_TOOL_MCP_SERVER_H

#include <openarmature/mcp.h>

/* How many tools a server may list, and on how many pages. */
#define OA__MCP_MAX_TOOLS 10000

/* `name` is SERVER.TOOL, or NULL for any of them. This needs no connection. */
bool oa__mcp_needs_approval(const oa_mcp *server, const char *name);
/* Gives the result of `tools/call` for SERVER.TOOL, as the server sent it. */
OA_CHECKED oa_status oa__mcp_call(oa_mcp *server, const char *name, const oa_tool_request *request,
                                  oa_value **out, oa_error **err);

#endif
