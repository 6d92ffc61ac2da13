/* The kinds of entry under `tools`. Each has a file here, with its keys and a function that makes
 * its tool, and a row in the table of tools.c. The keys of policy.c go with every kind. */
#ifndef OA_PIPELINE_TOOLS_KINDS_H
#define OA_PIPELINE_TOOLS_KINDS_H

#include "pipeline/keys.h"

/* Sets the source's `tool` or `server`, which the caller then owns, even on failure. `settings` has
 * the entry's keys. */
typedef oa_status oa__tool_kind_fn(oa__loader *loader, oa__yaml_entry entry,
                                   const oa_value *settings, oa__tool_source *out, oa_error **err);

/* The first key of each table is the one that names the kind. */
extern const oa__key_rule oa__command_tool_rules[], oa__http_tool_rules[], oa__graph_tool_rules[],
    oa__search_tool_rules[], oa__mcp_tool_rules[];
oa__tool_kind_fn oa__load_command_tool, oa__load_http_tool, oa__load_graph_tool,
    oa__load_search_tool, oa__load_mcp_server;

/* Rows that several kinds have. */
#define OA__TOOL_DESCRIPTION_RULE \
    { "description", OA__TEXT, OA__EXPANDED, .help = "Tells a model what the tool does." }
#define OA__TOOL_TIMEOUT_RULE \
    { "timeout_s", OA__POSITIVE, OA__EXPANDED, .help = "Seconds for one call: 300 by default." }
#define OA__TOOL_OUTPUT_RULE                                        \
    {                                                               \
        "max_output_bytes", OA__COUNTING, OA__EXPANDED,             \
            .help = "The most output to accept: 16 MiB by default." \
    }

/* policy.c */

extern const oa__key_rule oa__tool_policy_rules[], oa__server_policy_rules[];
/* Puts a loaded source under the entry's `bind`, `approval` and `parallel`. */
oa__tool_kind_fn oa__load_tool_policy;
/* Refuses the use, at `name`, of a tool that binds what the part has no field for. */
OA_CHECKED oa_status oa__check_bound_fields(const oa__part *part, oa__item *name,
                                            const oa__tool_source *source, oa_error **err);

#endif
