/** @file
 *  The tools of a Model Context Protocol server, over stdio or streamable HTTP.
 *
 *      OA_AUTO(oa_value) command = oa_value_pack("[s, s]", "mcp-server-filesystem", "notes");
 *      OA_TRY(oa_mcp_open(&(oa_mcp_options){.name = "fs", .command = command}, &server, err));
 *      OA_TRY(oa_mcp_find_tool(server, "fs.read_text_file", NULL, &tool, err));
 *      OA_TRY(oa_tool_run(tool, arguments, NULL, &text, err));
 *
 *  The first use connects, and so does the next after the server has gone. A tool is named
 *  SERVER.TOOL. Its result is the structured content, if that says more than the text, or else the
 *  text. A call with a `tool_call_id` is a model's, and gets both where they differ. A failure has
 *  one of these types:
 *
 *  | type | meaning |
 *  |---|---|
 *  | `mcp_tool_failed` | the result has `isError`; the message is its text |
 *  | `mcp_error` | the server refused the request, or broke the protocol |
 *  | `mcp_unavailable` | it cannot be started or reached, or has gone; this is transient |
 *  | `mcp_timeout` | it did not answer in time; this is transient |
 *  | `mcp_output_too_large` | a message is larger than `max_output_bytes` |
 *
 *  Threads: synchronised. Calls run side by side over one process or session.
 */
#ifndef OPENARMATURE_MCP_H
#define OPENARMATURE_MCP_H

#include <openarmature/http.h>
#include <openarmature/tool.h>

OA_BEGIN_DECLS

typedef struct oa_mcp oa_mcp;

/** Give `command` or `url`. */
typedef struct oa_mcp_options {
    const char *name;        /**< Required. */
    const oa_value *command; /**< This and the next two are as in oa_command_options. */
    const oa_value *env;
    const char *directory;
    const char *url;
    const oa_value *headers;   /**< A map of strings, sent with every request to `url`. */
    oa_http *http;             /**< Referenced. NULL: the defaults of http.h. */
    uint64_t timeout_ms;       /**< To connect, and for each call. 0: 5 minutes. */
    uint64_t max_output_bytes; /**< For one message of the server's. 0: 16 MiB. */
    /** A list of the tools that need approval, by the server's own names. Connecting fails if it
     *  lacks one, so that a misspelt name cannot leave a tool unguarded. */
    const oa_value *approval_for;
    oa_switch approval; /**< OA_ON: every tool needs approval (tool.h). */
    uint32_t reserved;
} oa_mcp_options;

OA_API OA_CHECKED oa_status oa_mcp_open_sized(const oa_mcp_options *options, size_t size,
                                              oa_mcp **out, oa_error **err);
/** Starts nothing and sends nothing. */
static inline OA_CHECKED oa_status oa_mcp_open(const oa_mcp_options *options, oa_mcp **out,
                                               oa_error **err) {
    return oa_mcp_open_sized(options, sizeof *options, out, err);
}

OA_API oa_mcp *oa_mcp_ref(oa_mcp *server);
/** The last reference, counting those of its tools, ends the session or the whole process group.
 *  That may block for two seconds. If this process ends first, the group is killed. */
OA_API void oa_mcp_free(oa_mcp *server);
OA_DEFINE_AUTO(oa_mcp);

/** @param cancel    May be NULL.
 *  @param[out] out  A list of what oa_tool_describe() gives. It is asked for once, and again when
 *                   the server says that it has changed or expired. */
OA_API OA_CHECKED oa_status oa_mcp_list_tools(oa_mcp *server, const oa_cancel *cancel,
                                              oa_value **out, oa_error **err);
/** @param name As oa_mcp_list_tools() gives it.
 *  @return OA_ERR_NOT_FOUND if the server has no such tool. */
OA_API OA_CHECKED oa_status oa_mcp_find_tool(oa_mcp *server, const char *name,
                                             const oa_cancel *cancel, oa_tool **out,
                                             oa_error **err);

OA_END_DECLS

#endif
