/* Loads what every node has: exactly one kind, optional middleware and an edge. graphs.c calls it
 * for each node, once the graph's state is loaded. The table here lists the kinds. */
#include "pipeline/nodes/node.h"

static const struct {
    const char *key;
    oa__node_kind_fn *add;
} kinds[] = {
    {"set", oa__add_set_node},           {"llm", oa__add_llm_node},
    {"agent", oa__add_agent_node},       {"tool", oa__add_tool_node},
    {"embed", oa__add_embed_node},       {"rerank", oa__add_rerank_node},
    {"subgraph", oa__add_subgraph_node}, {"fan_out", oa__add_fan_out_node},
    {"branches", oa__add_branches_node}, {"suspend", oa__add_suspend_node},
    {"call", oa__add_call_node},
};

static oa_status read_node_keys(const oa__part *part, oa__item *node, const oa_value **out,
                                oa_error **err) {
    oa__key_rule rules[OA__COUNT(kinds) + 2] = {[OA__COUNT(kinds)] = {"next", OA__ANY}};
    for (size_t i = 0; i < OA__COUNT(kinds); i++)
        rules[i].name = kinds[i].key;
    return oa__read_more_keys(part, node, rules, oa__wrapper_rules, out, err);
}

static oa_status add_body(oa__part *part, oa__yaml_entry node, oa_error **err) {
    const char *name = oa__text_of(node.key);
    size_t found = OA__NOT_FOUND;
    for (size_t i = 0; i < OA__COUNT(kinds); i++) {
        oa__item *key = oa__yaml_key(node.node, kinds[i].key);
        if (key && found != OA__NOT_FOUND)
            return oa__refuse(part->loader, key, err,
                              "the node \"%s\" has both \"%s\" and \"%s\"; make it two nodes", name,
                              kinds[found].key, kinds[i].key);
        if (key)
            found = i;
    }
    if (found == OA__NOT_FOUND)
        return oa__refuse(part->loader, node.key, err,
                          "the node \"%s\" needs a kind, such as set, llm or tool", name);
    return kinds[found].add(part, name, oa__yaml_get(node.node, kinds[found].key), err);
}

oa_status oa__load_node(oa__part *part, oa__yaml_entry node, oa_error **err) {
    const char *name = oa__text_of(node.key);
    if (oa__value_is(node.key->text, "END"))
        return oa__refuse(part->loader, node.key, err, "END ends a graph; rename this node");
    const oa_value *settings = NULL;
    oa__wrappers wrappers = {0};
    OA_TRY(read_node_keys(part, node.node, &settings, err));
    OA_TRY(add_body(part, node, err));
    OA_TRY(oa__load_wrappers(part, name, node.node, settings, &wrappers, err));
    for (size_t i = 0; i < wrappers.count; i++)
        oa_builder_add_middleware(part->builder, name, wrappers.items[i]);
    return oa__load_edge(part, name, oa__given(node.node, "next"), err);
}
