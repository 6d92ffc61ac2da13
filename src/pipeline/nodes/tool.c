/* Loads and runs a `tool` node: one call of a tool, with arguments from templates. node.c calls it,
 * after the file's tools are loaded. */
#include "pipeline/dry_run.h"
#include "pipeline/nodes/node.h"

typedef struct tool_node {
    oa__tool_source source;
    const oa__templated *arguments;
    const char *name, *into;
    oa__dry_run *dry_run;
} tool_node;

static oa_status preview(const tool_node *node, const oa_step *step, const oa_value *given,
                         oa_error **err) {
    OA_AUTO(oa_value) arguments = given ? oa_value_ref(given) : oa_value_new_map();
    if (node->source.tool)
        OA_TRY(oa__policy_bind(node->source.tool, step, &arguments, err));
    return oa__dry_run_stop(node->dry_run,
                            oa_value_pack("{s:s, s:v}", "tool", node->name, "arguments", arguments),
                            err);
}

static oa_status run(oa_step *step, oa_error **err) {
    const tool_node *node = oa_step_data(step);
    OA_AUTO(oa_value) arguments = NULL;
    OA_AUTO(oa_value) result = NULL;
    OA_TRY(oa__templated_render_as(node->arguments, oa_step_state(step), OA_KIND_MAP, &arguments,
                                   err));
    if (node->dry_run)
        return preview(node, step, arguments, err);
    OA_AUTO(oa_tool) tool = NULL;
    OA_TRY(oa__source_tool(&node->source, oa_step_cancel(step), &tool, err));
    OA_TRY(oa_tool_run(tool, arguments, &(oa_tool_run_options){.step = step}, &result, err));
    return oa__write_result(step, node->into, result, err);
}

static const oa__key_rule rules[] = {
    {"name", OA__TEXT, OA__REQUIRED, .help = "An entry of `tools`."},
    {"arguments", OA__ANY, .help = "The arguments, whose strings are templates.",
     .keywords = "{type: [object, string]}"},
    {"into", OA__FIELD, .help = "The field for the result."},
    {0},
};
const oa__key_map oa__tool_node_map = {"tool_call", rules};

oa_status oa__add_tool_node(oa__part *part, const char *name, oa__item *body, oa_error **err) {
    const oa_value *settings = NULL;
    OA_TRY(oa__read_keys(part, body, rules, &settings, err));
    tool_node *node = OA__ARENA_NEW(part->loader->arena, tool_node);
    OA_TRY(oa__made(node, err));
    oa__item *tool = oa__given(body, "name");
    OA_TRY(oa__find_tool(part, tool, &node->source, err));
    if (node->source.server && !node->source.name)
        return oa__refuse(part->loader, tool, err,
                          "this is an MCP server; name one of its tools, as %s.TOOL",
                          oa__text_of(tool));
    if (oa__source_is_graph(&node->source))
        return oa__refuse(
            part->loader, tool, err,
            "this tool is a graph, which only an agent calls; use a \"subgraph\" node");
    OA_TRY(oa__templated_load_as(part, oa__given(body, "arguments"), OA_KIND_MAP, &node->arguments,
                                 err));
    node->name = oa__setting_text(settings, "name");
    node->dry_run = part->loader->dry_run;
    node->into = oa__setting_text(settings, "into");
    oa_builder_add_node(part->builder, name, run, node);
    return OA_OK;
}
