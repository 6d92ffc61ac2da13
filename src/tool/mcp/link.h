/* One connection to an MCP server: a process, or an HTTP session. It carries JSON-RPC messages for
 * any number of threads at once. In these calls `err` is never NULL. */
#ifndef OA_TOOL_MCP_LINK_H
#define OA_TOOL_MCP_LINK_H

#include "base/memory.h"

#include <openarmature/mcp.h>

/* The longest that a cancellation, or each stage of closing, may wait for the server. */
#define OA__MCP_GRACE_MS 1000

/* Each transport's own struct begins with this. */
typedef struct oa__mcp_link {
    /* Sends a message and, unless `reply` is NULL, waits for the one that answers it. Fails with
     * OA_ERR_CONFLICT if the link turned out to be broken before the server had acted on it.
     * `headers`, a map or NULL, is for HTTP. */
    oa_status (*exchange)(struct oa__mcp_link *link, const oa_value *message,
                          const oa_value *headers, const oa_cancel *cancel, oa_value **reply,
                          oa_error **err);
    void (*close)(struct oa__mcp_link *link);
    const oa_mcp_options *options; /* with its defaults filled in */
    oa__refs refs;
    atomic_llong last_id;
    atomic_bool broken;
    atomic_bool tools_changed;
    const char *version; /* of the protocol, once it is agreed */
    bool is_stateless;   /* as that version is */
} oa__mcp_link;

/* Whether each request stands alone: it has the headers of protocol.h, closing it cancels it, and
 * its stream cannot be resumed. */
static inline bool oa__mcp_is_stateless_http(const oa__mcp_link *link) {
    return link->is_stateless && link->options->url;
}

/* Each may leave a half-built link in `*out` for the caller to free. */
OA_CHECKED oa_status oa__mcp_stdio_open(const oa_mcp_options *options, oa__mcp_link **out,
                                        oa_error **err);
OA_CHECKED oa_status oa__mcp_http_open(const oa_mcp_options *options, oa__mcp_link **out,
                                       oa_error **err);

/* Opens a link and agrees on a version. `options` must outlive it. */
OA_CHECKED oa_status oa__mcp_connect(const oa_mcp_options *options, const oa_cancel *cancel,
                                     oa__mcp_link **out, oa_error **err);
void oa__mcp_link_free(oa__mcp_link *link);
OA_DEFINE_AUTO(oa__mcp_link);

typedef struct oa__mcp_ask {
    const char *method;
    const oa_value *params;     /* a map; NULL means that memory ran out */
    const oa_value *parameters; /* for `tools/call`, the tool's schema */
    const oa_cancel *cancel;    /* if this ends the wait, the server is told to stop */
} oa__mcp_ask;

/* Gives the request's final result, a map. OA_ERR_CONFLICT means that the server did not act on it,
 * and that the link is `broken` or its `tools_changed`. */
OA_CHECKED oa_status oa__mcp_request(oa__mcp_link *link, oa__mcp_ask ask, oa_value **out,
                                     oa_error **err);

/* For transports. */

/* Takes in a message from the server, or a batch of them. Replies to our requests are appended to
 * `*replies`, and our answers to its requests to `*answers`. */
OA_CHECKED oa_status oa__mcp_receive(oa__mcp_link *link, const oa_value *message,
                                     oa_value **replies, oa_value **answers, oa_error **err);
/* `said`, a string or NULL, is the server's own text. */
OA_CHECKED oa_status oa__mcp_fail_unavailable(const char *reason, const oa_value *said,
                                              oa_error **err);
OA_CHECKED oa_status oa__mcp_fail_protocol(const char *reason, const oa_value *said,
                                           oa_error **err);
OA_CHECKED oa_status oa__mcp_fail_too_large(const oa__mcp_link *link, oa_error **err);

#endif
