/* Resolves the node that a fork begins at. fork.c and batches call it with a compiled graph. Graphs
 * may share subgraphs many times over, so it enters only those that hold the name. */
#include "graph/history/node_path.h"

#include "base/log.h"
#include "base/suggest.h"
#include "base/value/builders.h"

#include <string.h>

#define MAX_LISTED_PLACES 8

oa_value *oa__node_path_split(const char *text) {
    oa_value *path = oa_value_new_list();
    for (;; text++) {
        size_t length = strcspn(text, "/");
        oa__list_push(&path, oa_value_new_text(text, length));
        if (!*(text += length))
            return path;
    }
}

oa_value *oa__node_path_join(const oa_value *path) {
    OA__BUFFER(text);
    for (size_t i = 0; i < oa_value_count(path); i++) {
        oa__buffer_append(&text, "/", i > 0);
        oa__buffer_append_text(&text, oa_value_at(path, i));
    }
    return oa__buffer_value(&text);
}

/* Whether a run can begin at a node inside this one. */
static bool can_enter(const oa__node *node) {
    return node->kind == OA_SCOPE_SUBGRAPH && !node->child_defs[0].graph->is_agent;
}

static bool has_branch(const oa__node *node, const char *name) {
    for (size_t i = 0; node->kind == OA_SCOPE_BRANCHES && i < node->child_def_count; i++)
        if (oa__value_is(node->child_defs[i].name, name))
            return true;
    return false;
}

static bool has_name(const oa_graph *graph, const char *name) {
    for (size_t i = 0; i < graph->node_count; i++)
        if (oa__value_is(graph->nodes[i].name, name) || has_branch(&graph->nodes[i], name))
            return true;
    return false;
}

/* Whether a node or a branch of that name is inside the node, at any depth. */
static bool encloses(const oa__node *node, const char *name) {
    for (size_t i = 0; i < node->child_def_count; i++) {
        const oa_graph *graph = node->child_defs[i].graph;
        for (size_t j = 0; graph && j <= graph->nested_count; j++)
            if (has_name(j < graph->nested_count ? graph->nested[j] : graph, name))
                return true;
    }
    return has_branch(node, name);
}

/* Adds to `places` the paths, below `above`, of the nodes with that name or around one. */
static oa_status search(const oa_graph *graph, const oa_value *above, const char *name,
                        oa_value **places, oa_error **err) {
    for (size_t i = 0; i < graph->node_count && oa_value_count(*places) < MAX_LISTED_PLACES; i++) {
        const oa__node *node = &graph->nodes[i];
        bool inside = encloses(node, name);
        OA_AUTO(oa_value) path = oa_value_ref(above);
        OA_TRY(oa_value_append(&path, node->name, err));
        if (oa__value_is(node->name, name) || (inside && !can_enter(node)))
            OA_TRY(oa_value_append(places, path, err));
        if (inside && can_enter(node))
            OA_TRY(search(node->child_defs[0].graph, path, name, places, err));
    }
    return OA_OK;
}

static oa_status refuse_name(const oa_graph *graph, const char *name, oa_error **err) {
    OA_AUTO(oa_value) known = oa_value_ref(graph->node_names);
    for (size_t i = 0; i < graph->nested_count; i++)
        if (!graph->nested[i]->is_agent)
            OA_TRY(oa_value_extend(&known, graph->nested[i]->node_names, err));
    return oa__fail_unknown("node", name, known, err);
}

static oa_status refuse_places(const char *name, const oa_value *places, oa_error **err) {
    OA__BUFFER(choices);
    for (size_t i = 0; i < oa_value_count(places); i++) {
        OA_AUTO(oa_value) path = oa__node_path_join(oa_value_at(places, i));
        OA_TRY(oa__made(path, err));
        oa__buffer_format(&choices, "%s%s", i ? ", " : "", oa_value_string(path));
    }
    OA_TRY(oa__buffer_check(&choices, err));
    return oa_fail(err, OA_ERR_INVALID, "several nodes are named \"%.80s\"; choose one of %s", name,
                   oa__buffer_text(&choices));
}

/* Follows `name` from this graph for as long as it is a path, and searches for what is left. */
static oa_status find(const oa_graph *graph, const char *name, oa_value **path, oa_error **err) {
    const oa__node *node = oa__graph_node(graph, name);
    if (node)
        return oa_value_append(path, node->name, err);
    const char *slash = strchr(name, '/');
    OA__AUTO(char) first = oa__strndup(name, strcspn(name, "/"));
    OA_TRY(oa__made(first, err));
    node = slash ? oa__graph_node(graph, first) : NULL;
    if (node && can_enter(node)) {
        OA_TRY(oa_value_append(path, node->name, err));
        return find(node->child_defs[0].graph, slash + 1, path, err);
    }
    if (node && encloses(node, strrchr(name, '/') + 1))
        return oa_value_append(path, node->name, err);
    OA_AUTO(oa_value) places = NULL;
    OA_TRY(search(graph, *path, name, &places, err));
    if (!places)
        return refuse_name(graph, node ? strrchr(name, '/') + 1 : first, err);
    if (oa_value_count(places) > 1)
        return refuse_places(name, places, err);
    oa__value_assign(path, oa_value_at(places, 0));
    return OA_OK;
}

oa_status oa__node_path_find(const oa_graph *graph, const char *name, oa_value **out,
                             oa_error **err) {
    OA_AUTO(oa_value) path = NULL;
    OA_TRY(find(graph, name, &path, err));
    const oa_value *found = oa_value_at(path, oa_value_count(path) - 1);
    const char *last = strrchr(name, '/') ? strrchr(name, '/') + 1 : name;
    if (!oa__value_is(found, last) && !strchr(oa_value_string(found), '/'))
        oa__log(
            OA_LOG_WARNING,
            "\"%.200s\" is inside \"%s\", which runs again as a whole, since a run cannot begin "
            "inside a fan-out, a branch or an agent",
            name, oa_value_string(found));
    *out = OA_MOVE(path);
    return OA_OK;
}
