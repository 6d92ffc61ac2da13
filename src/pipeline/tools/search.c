/* Loads and runs an entry of `tools` that searches an index. tools.c calls it, after the indexes
 * have been loaded. The model gives only the query: whose memories it finds is the run's affair. */
#include "graph/run/invocation.h"
#include "index/handle.h"
#include "pipeline/indexes.h"
#include "pipeline/tools/kinds.h"

#include <string.h>

typedef struct search_tool {
    oa_index *index;
    int64_t top_k;
} search_tool;

const oa__key_rule oa__search_tool_rules[] = {
    {"search", OA__TEXT, OA__REQUIRED,
     .help = "An entry of `indexes`, which the tool searches for its argument `query`."},
    OA__TOOL_DESCRIPTION_RULE,
    {"top_k", OA__COUNTING, OA__EXPANDED, .help = "The most results to give: 5 by default."},
    {0},
};

/* A model that was told of an index which is not built would answer without it, so the run ends. */
static oa_status search(const oa_tool_request *request, oa_value **out, oa_error **err) {
    const search_tool *tool = request->data;
    oa_search_request asked = {oa_value_get(request->arguments, "query"), tool->top_k,
                               request->step, request->cancel};
    oa_status status = oa_index_search(tool->index, &asked, out, err);
    const char *type = status ? oa_error_type(*err) : NULL;
    if (type && strcmp(type, OA__INDEX_NOT_BUILT) == 0)
        return oa__invocation_fail(request->step->dispatch->frame->invocation, status, err);
    return status;
}

oa_status oa__load_search_tool(oa__loader *loader, oa__yaml_entry entry, const oa_value *settings,
                               oa__tool_source *out, oa_error **err) {
    search_tool *tool = OA__ARENA_NEW(loader->arena, search_tool);
    OA_TRY(oa__made(tool, err));
    const oa_value *top_k = oa_value_get(settings, "top_k");
    tool->top_k = oa_value_int(top_k);
    OA_TRY(oa__find_index(loader, oa__given(entry.node, "search"), &tool->index, err));
    OA_TRY(oa__locate_error(loader, oa__given(entry.node, "top_k"),
                            oa__check_search_top_k(top_k, err), err));
    OA_AUTO(oa_value) parameters = oa_value_pack(
        "{s:s, s:{s:{s:s, s:s}}, s:[s]}", "type", "object", "properties", "query", "type", "string",
        "description", "A question, or the words to look for.", "required", "query");
    OA_TRY(oa__made(parameters, err));
    const char *description = oa__setting_text(settings, "description");
    oa_tool_options options = {.name = oa__text_of(entry.key),
                               .description = description ? description : "Searches documents.",
                               .parameters = parameters,
                               .data = tool};
    return oa__locate_error(loader, entry.key, oa_tool_new(search, &options, &out->tool, err), err);
}
