/* Loads what every node has: exactly one kind, optional middleware and an edge. graphs.c calls it
 * for each node, once the graph's state is loaded. The table here lists the kinds. */
#include "pipeline/nodes/node.h"

static const oa__key_rule rules[] = {
    {"set", .help = "Writes each `FIELD: VALUE` through the field's reducer.",
     .keywords = "{type: object}", .add_node = oa__add_set_node},
    {"llm", .help = "Calls a model.", .map = &oa__llm_map, .add_node = oa__add_llm_node},
    {"agent", .help = "Calls a model and the tools that it asks for, until it answers.",
     .map = &oa__agent_map, .add_node = oa__add_agent_node},
    {"tool", .help = "Calls a tool.", .map = &oa__tool_node_map, .add_node = oa__add_tool_node},
    {"embed", .help = "Gives a vector for each of a list of strings.", .map = &oa__embed_map,
     .add_node = oa__add_embed_node},
    {"rerank", .help = "Orders documents by their relevance to a query.", .map = &oa__rerank_map,
     .add_node = oa__add_rerank_node},
    {"search", .help = "Finds the passages of an index that best fit a query.",
     .map = &oa__search_map, .add_node = oa__add_search_node},
    {"remember", .help = "Adds a text to an index, for later runs of the same tenant to find.",
     .map = &oa__remember_map, .add_node = oa__add_remember_node},
    {"subgraph", .help = "Runs an entry of `graphs`.", .map = &oa__subgraph_map,
     .add_node = oa__add_subgraph_node},
    {"fan_out", .help = "Runs an entry of `graphs` for each item of a list, concurrently.",
     .map = &oa__fan_out_map, .add_node = oa__add_fan_out_node},
    {"branches",
     .help = "Runs several entries of `graphs` at once, each under a name of your choice.",
     .map = &oa__branches_map, .add_node = oa__add_branches_node},
    {"suspend", .help = "Saves the run and pauses it until a signal comes.",
     .map = &oa__suspend_map, .add_node = oa__add_suspend_node},
    {"call", .help = "The name of a C function that the host program gives.",
     .keywords = "{type: [string, number, boolean]}", .add_node = oa__add_call_node},
    {"next",
     .help = "A node, `END` (the default), or a list of `{if, to}` that ends with a plain `{to}`.",
     .items = &oa__choice_map, .keywords = "{type: [string, number, array], minItems: 1}"},
    {0},
};
const oa__key_map oa__node_map = {"node", rules, oa__wrapper_rules};

static oa_status add_body(oa__part *part, oa__yaml_entry node, oa_error **err) {
    const char *name = oa__text_of(node.key);
    const oa__key_rule *found = NULL;
    for (const oa__key_rule *kind = rules; kind->name; kind++) {
        oa__item *key = kind->add_node ? oa__yaml_key(node.node, kind->name) : NULL;
        if (key && found)
            return oa__refuse(part->loader, key, err,
                              "the node \"%s\" has both \"%s\" and \"%s\"; make it two nodes", name,
                              found->name, kind->name);
        if (key)
            found = kind;
    }
    if (!found)
        return oa__refuse(part->loader, node.key, err,
                          "the node \"%s\" needs a kind, such as set, llm or tool", name);
    return found->add_node(part, name, oa__yaml_get(node.node, found->name), err);
}

oa_status oa__load_node(oa__part *part, oa__yaml_entry node, oa_error **err) {
    const char *name = oa__text_of(node.key);
    if (oa__value_is(node.key->text, "END"))
        return oa__refuse(part->loader, node.key, err, "END ends a graph; rename this node");
    const oa_value *settings = NULL;
    oa__wrappers wrappers = {0};
    OA_TRY(oa__read_more_keys(part, node.node, rules, oa__wrapper_rules, &settings, err));
    OA_TRY(add_body(part, node, err));
    OA_TRY(oa__load_wrappers(part, name, node.node, settings, &wrappers, err));
    for (size_t i = 0; i < wrappers.count; i++)
        oa_builder_add_middleware(part->builder, name, wrappers.items[i]);
    return oa__load_edge(part, name, oa__given(node.node, "next"), err);
}
