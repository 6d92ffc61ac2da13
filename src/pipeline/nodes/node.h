/* The kinds of node. Each has a file with its keys and one function, and a row in the table in
 * node.c. */
#ifndef OA_PIPELINE_NODES_NODE_H
#define OA_PIPELINE_NODES_NODE_H

#include "pipeline/keys.h"
#include "pipeline/templated.h"

oa__node_kind_fn oa__add_set_node;
oa__node_kind_fn oa__add_llm_node;
oa__node_kind_fn oa__add_agent_node;
oa__node_kind_fn oa__add_tool_node;
oa__node_kind_fn oa__add_embed_node;
oa__node_kind_fn oa__add_rerank_node;
oa__node_kind_fn oa__add_search_node;
oa__node_kind_fn oa__add_remember_node;
oa__node_kind_fn oa__add_subgraph_node;
oa__node_kind_fn oa__add_fan_out_node;
oa__node_kind_fn oa__add_branches_node;
oa__node_kind_fn oa__add_suspend_node;
oa__node_kind_fn oa__add_call_node;

extern const oa__key_map oa__llm_map, oa__agent_map, oa__tool_node_map, oa__embed_map,
    oa__rerank_map, oa__subgraph_map, oa__fan_out_map, oa__branches_map, oa__suspend_map,
    oa__choice_map, oa__retry_map, oa__search_map, oa__remember_map;

/* Sets the part's `team`. */
OA_CHECKED oa_status oa__load_team(oa__part *part, oa_error **err);
/* Adds an entry of `nodes`, with its middleware and its edge. */
OA_CHECKED oa_status oa__load_node(oa__part *part, oa__yaml_entry node, oa_error **err);
/* `next` may be NULL. */
OA_CHECKED oa_status oa__load_edge(const oa__part *part, const char *from, oa__item *next,
                                   oa_error **err);

/* The `error_policy` of a fan-out or of branches. */
extern const char *const oa__error_policies[];
OA_CHECKED oa_status oa__read_error_policy(const oa__part *part, oa__item *body,
                                           const oa_value *settings, oa_error_policy *out,
                                           oa_error **err);

/* Writes a node's result, unless the node has no `into` and `field` is NULL. */
static inline OA_CHECKED oa_status oa__write_result(oa_step *step, const char *field,
                                                    const oa_value *value, oa_error **err) {
    return field ? oa_step_write(step, field, value, err) : OA_OK;
}

/* The middleware that the keys of oa__wrapper_rules ask for, outermost first. */
typedef struct oa__wrappers {
    const oa_middleware *items[4];
    size_t count;
} oa__wrappers;

extern const oa__key_rule oa__wrapper_rules[];

/* `settings` are those that oa__read_keys() gave for `map`. */
OA_CHECKED oa_status oa__load_wrappers(const oa__part *part, const char *name, oa__item *map,
                                       const oa_value *settings, oa__wrappers *out, oa_error **err);
/* Adds the middleware for a node's `retry`, unless that is NULL. */
OA_CHECKED oa_status oa__add_retry(const oa__part *part, oa__item *item, oa__wrappers *wrappers,
                                   oa_error **err);
/* Reads the `retry` of a node or a model. `flags` is 0 or OA__EXPANDED. */
OA_CHECKED oa_status oa__load_retry(const oa__part *part, oa__item *item, unsigned flags,
                                    oa_retry_options *out, oa_error **err);

#endif
