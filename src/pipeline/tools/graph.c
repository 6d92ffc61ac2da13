/* Loads an entry of `tools` that is a graph. tools.c calls it once graphs can be compiled. */
#include "pipeline/tools/kinds.h"

const oa__key_rule oa__graph_tool_rules[] = {
    {"graph", OA__TEXT, OA__REQUIRED,
     .help = "An entry of `graphs`, whose required fields are the tool's parameters."},
    OA__TOOL_DESCRIPTION_RULE,
    {"parameters", OA__SCHEMA, OA__EXPANDED,
     .help =
         "A JSON Schema that describes those fields, or offers others too; or the path of one."},
    {"output", OA__TEXT_LIST,
     .help = "The fields that make the result. By default, all that are no parameters."},
    {0},
};

oa_status oa__load_graph_tool(oa__loader *loader, oa__yaml_entry entry, const oa_value *settings,
                              oa__tool_source *out, oa_error **err) {
    const oa__part *child = NULL;
    OA_TRY(oa__part_find(loader, oa__given(entry.node, "graph"), &child, err));
    oa_graph_tool_options options = {.name = oa__text_of(entry.key),
                                     .description = oa__setting_text(settings, "description"),
                                     .parameters = oa_value_get(settings, "parameters"),
                                     .output = oa_value_get(settings, "output")};
    return oa__locate_error(loader, entry.key,
                            oa_tool_open_graph(child->graph, &options, &out->tool, err), err);
}
