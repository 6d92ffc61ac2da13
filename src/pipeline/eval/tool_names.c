/* Checks the names of the tools that an evaluation may run unapproved. src/eval calls it before any
 * model is paid. An MCP server's tools are listed as SERVER.TOOL. */
#include "pipeline/eval/check_list.h"

#include "base/error.h"
#include "base/suggest.h"
#include "graph/calls/replaying.h"
#include "tool/toolbox.h"

/* Leaves `*is_whole` false if the server cannot be asked, which its runs will then report. */
static oa_status add_remote(oa_mcp *server, const oa_cancel *cancel, oa_value **known,
                            bool *is_whole, oa_error **err) {
    OA_AUTO(oa_value) tools = NULL;
    oa_status status = oa_mcp_list_tools(server, cancel, &tools, NULL);
    *is_whole = status == OA_OK;
    for (size_t i = 0; i < oa_value_count(tools); i++)
        OA_TRY(oa_value_put(known, oa_value_get(oa_value_at(tools, i), "name"), oa_value_new_null(),
                            err));
    return status == OA_ERR_NOMEM ? oa__nomem(err) : OA_OK;
}

/* NULL if all are known. */
static const char *first_unknown(const oa_value *names, const oa_value *known) {
    for (size_t i = 0; i < oa_value_count(names); i++)
        if (!oa_value_find(known, oa_value_at(names, i)))
            return oa_value_string(oa_value_at(names, i));
    return NULL;
}

oa_status oa__check_tool_names(const oa_pipeline *pipeline, const oa_value *names,
                               const oa_cancel *cancel, oa_error **err) {
    const oa_value *entries = oa_value_get(oa_pipeline_describe(pipeline), "tools");
    const oa__tool_source *sources = oa__pipeline_checks(pipeline)->tools;
    OA_AUTO(oa_value) known = NULL;
    for (size_t i = 0; i < oa_value_count(entries); i++)
        if (!sources[i].server)
            OA_TRY(oa_value_put(&known, oa_value_at(entries, i), oa_value_new_null(), err));
    for (size_t i = 0; i < oa_value_count(entries) && first_unknown(names, known); i++) {
        bool is_whole = !sources[i].server;
        if (sources[i].server && !oa__graph_replays(oa_pipeline_graph(pipeline)))
            OA_TRY(add_remote(sources[i].server, cancel, &known, &is_whole, err));
        if (!is_whole)
            return OA_OK;
    }
    const char *unknown = first_unknown(names, known);
    return unknown ? oa__fail_unknown("tool", unknown, known, err) : OA_OK;
}
