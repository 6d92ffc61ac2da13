/* An MCP server on standard input and output, with a message on each line. */
#ifndef CLI_COMMANDS_MCP_STDIO_H
#define CLI_COMMANDS_MCP_STDIO_H

#include "command.h"

#define CLI_MCP_MAX_LINE_BYTES ((size_t)64 << 20)
#define CLI_MCP_MAX_CALLS 1024

/* Serves until the input has ended and every call is answered, or `invoking->cancel` is cancelled.
 * @param invoking For each run. */
OA_CHECKED oa_status cli_mcp_serve(const cli_arguments *arguments, const oa_pipeline *pipeline,
                                   const oa_invoke_options *invoking, oa_error **err);

#endif
