/* A tool as the rest of this folder and the agent see it. */
#ifndef OA_TOOL_TOOL_H
#define OA_TOOL_TOOL_H

#include "base/memory.h"
#include "schema/schema.h"
#include "tool/policy.h"

struct oa_tool {
    oa__refs refs;
    oa_value *description; /* as a model sees it, so without what is bound */
    oa_value *parameters;  /* whole */
    oa__schema *schema;    /* of those */
    oa_tool_fn function;
    void *data;
    oa_free_fn free_data;
    bool needs_approval;
    bool is_remote;  /* an MCP server wrote its parameters */
    oa_graph *graph; /* of a graph tool, whose `data` holds it */
    /* Refuses a bound argument that its kind of tool would drop. May be NULL. */
    oa_status (*check_bound)(const oa_tool *tool, const oa_value *name, oa_error **err);

    oa__tool_policy *policy; /* may be NULL */
    oa_tool *base;           /* with a policy: the owner of `parameters`, `schema` and `data` */
};

const char *oa__tool_name(const oa_tool *tool);
/* Like oa_tool_with_policy(), but checks nothing against the parameters. */
OA_CHECKED oa_status oa__tool_derive(oa_tool *base, oa__tool_policy *policy, oa_tool **out,
                                     oa_error **err);

/* call.c. These are the two halves of oa_tool_run(), which an agent makes in two steps for a graph
 * tool: only a node can suspend, and only middleware can enclose a subgraph. */

/* Binds the arguments and seeks approval. Gives either the arguments to call with, or the result
 * that stands for a denial. */
OA_CHECKED oa_status oa__tool_admit(const oa_tool *tool, const oa_value *arguments,
                                    const oa_tool_run_options *options, oa_value **admitted,
                                    oa_value **denial, oa_error **err);
/* The step is that of middleware around the tool's node (graph.h). */
OA_CHECKED oa_status oa__tool_call_graph(const oa_tool *tool, const oa_value *admitted,
                                         const oa_tool_run_options *options, oa_value **out,
                                         oa_error **err);

#endif
