/* POST /mcp: the pipeline as an MCP tool. */
#ifndef CLI_SERVER_MCP_MCP_H
#define CLI_SERVER_MCP_MCP_H

#include "server/call.h"

oa_status serve_post_mcp(http_request *request, oa_error **err);

#endif
