/* The rules of the Model Context Protocol that hold for a client and a server alike. Nothing here
 * sends or keeps anything.
 *
 * Up to 2025-11-25, a connection opens with `initialize`, which agrees on a version. 2026-07-28 is
 * stateless: each request names its version in `params._meta`, and over HTTP repeats parts of its
 * body in headers. */
#ifndef OA_TOOL_MCP_PROTOCOL_H
#define OA_TOOL_MCP_PROTOCOL_H

#include <openarmature/value.h>

#define OA__MCP_STATELESS_VERSION "2026-07-28"
#define OA__MCP_HANDSHAKE_VERSION "2025-11-25" /* the newest that has `initialize` */

/* Keys of `_meta` in the stateless version. */
#define OA__MCP_META_VERSION "io.modelcontextprotocol/protocolVersion"
#define OA__MCP_META_CAPABILITIES "io.modelcontextprotocol/clientCapabilities"
#define OA__MCP_META_CLIENT "io.modelcontextprotocol/clientInfo"
#define OA__MCP_META_SERVER "io.modelcontextprotocol/serverInfo"

#define OA__MCP_VERSION_HEADER "MCP-Protocol-Version"

/* Codes of JSON-RPC errors. */
enum {
    OA__MCP_PARSE_ERROR = -32700,
    OA__MCP_INVALID_REQUEST = -32600,
    OA__MCP_METHOD_NOT_FOUND = -32601,
    OA__MCP_INVALID_PARAMS = -32602,
    OA__MCP_HEADER_MISMATCH = -32020,
    OA__MCP_UNSUPPORTED_VERSION = -32022 /* its `data` is {supported, requested} */
};

/* A static copy of `version` if we speak it and it has `initialize`. Otherwise NULL. */
const char *oa__mcp_handshake_version(const oa_value *version);

/* These give NULL if memory ran out. */

/* Our `clientInfo` or `serverInfo`. */
oa_value *oa__mcp_implementation(void);
oa_value *oa__mcp_result_reply(const oa_value *id, const oa_value *result);
oa_value *oa__mcp_error_reply(const oa_value *id, int code, const char *message);

/* The headers that go with a stateless request over HTTP, as a map of strings.
 * @param parameters  For `tools/call`, the tool's schema, which may mark arguments with
 *                    `x-mcp-header`. Otherwise NULL. */
OA_CHECKED oa_status oa__mcp_request_headers(const oa_value *request, const oa_value *parameters,
                                             oa_value **out, oa_error **err);
/* OA_ERR_INVALID if a tool's schema marks an argument that no header can carry. */
OA_CHECKED oa_status oa__mcp_check_header_marks(const oa_value *parameters, oa_error **err);

#endif
