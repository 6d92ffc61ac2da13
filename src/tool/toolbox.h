/* The tools of an agent or a node. Those of an MCP server are known only once it has answered. */
#ifndef OA_TOOL_TOOLBOX_H
#define OA_TOOL_TOOLBOX_H

#include "tool/policy.h"

#include <openarmature/mcp.h>

/* The policies of an MCP server's tools. */
typedef struct oa__server_policy {
    oa__tool_policy *others;
    const oa_value *names;    /* a map whose keys are SERVER.TOOL, or NULL */
    oa__tool_policy **chosen; /* in the order of those */
} oa__server_policy;

/* A tool; or a server's tool `name`; or, without a name, every tool of the server. */
typedef struct oa__tool_source {
    oa_tool *tool;
    oa_mcp *server;
    const char *name;
    const oa__server_policy *policy; /* of a server; may be NULL */
    const char *program, *directory; /* of a command, which is offered only if it can start */
} oa__tool_source;

typedef struct oa__toolbox {
    oa__tool_source *sources;
    size_t count;
} oa__toolbox;

/* Whether any of its tools does. This needs no connection. */
bool oa__source_is_parallel(const oa__tool_source *source);
bool oa__source_is_graph(const oa__tool_source *source);
/* That of a tool, or of a server's tools that have none of their own. May be NULL. */
const oa__tool_policy *oa__source_policy(const oa__tool_source *source);
/* Fails if it is a command whose program is not there. */
OA_CHECKED oa_status oa__source_check_program(const oa__tool_source *source, oa_error **err);
/* For a source of one tool. */
OA_CHECKED oa_status oa__source_tool(const oa__tool_source *source, const oa_cancel *cancel,
                                     oa_tool **out, oa_error **err);

/* The `tools` of a model request. Two tools that a model could not tell apart are refused. */
OA_CHECKED oa_status oa__toolbox_offer(const oa__toolbox *box, const oa_cancel *cancel,
                                       oa_value **out, oa_error **err);
/* Finds a tool by the name that it is offered under. `*out` is NULL if there is none. */
OA_CHECKED oa_status oa__toolbox_find(const oa__toolbox *box, const oa_value *offered_name,
                                      const oa_cancel *cancel, oa_tool **out, oa_error **err);

#endif
