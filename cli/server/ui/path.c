/* Adds up a history's steps into the nodes and edges that the run passed, for the page to draw.
 * run.c calls it. It assumes, as history.h says, that the steps of one instance stand together. */
#include "ui.h"

#include <string.h>

enum {
    MAX_DEPTH = 16, /* graphs that are nested deeper are not drawn */
    PATH_SIZE = 1024
};

/* Where the steps so far have left one of the open graphs. */
typedef struct position {
    const oa_value *node;  /* NULL before its first step */
    const oa_value *owner; /* the entry of `place` that the graph runs in */
    bool has_ended;
} position;

const oa_value *ui_outer_node(const oa_value *step) {
    const oa_value *outermost = oa_value_at(oa_value_get(step, "place"), 0);
    return oa_value_get(outermost ? outermost : step, "node");
}

/* Takes a map out of another, so that it is changed without being copied. */
static oa_status take_out(oa_value **map, const char *key, oa_value **out, oa_error **err) {
    *out = oa_value_ref(oa_value_get(*map, key));
    return oa_value_set(map, key, oa_value_new_null(), err);
}

static oa_status count_up(oa_value **map, const char *key, oa_error **err) {
    return oa_value_set_take(map, key, OA_TEMP(oa_value_new_int(cli_int_at(*map, key) + 1)), err);
}

static oa_status add_edge(oa_value **graph, const char *from, const char *to, oa_error **err) {
    OA_AUTO(oa_value) edges = NULL;
    OA_AUTO(oa_value) targets = NULL;
    OA_TRY(take_out(graph, "edges", &edges, err));
    OA_TRY(take_out(&edges, from, &targets, err));
    OA_TRY(count_up(&targets, to, err));
    OA_TRY(oa_value_set(&edges, from, targets, err));
    return oa_value_set(graph, "edges", edges, err);
}

/* Where many instances pass a node, one that did not complete decides how it is shown. */
static oa_status add_node(oa_value **graph, const char *name, bool is_new, const char *status,
                          oa_error **err) {
    OA_AUTO(oa_value) nodes = NULL;
    OA_AUTO(oa_value) node = NULL;
    OA_TRY(take_out(graph, "nodes", &nodes, err));
    OA_TRY(take_out(&nodes, name, &node, err));
    if (is_new)
        OA_TRY(count_up(&node, "count", err));
    const char *earlier = cli_text_at(node, "latest");
    if (is_new && earlier && strcmp(earlier, "completed") != 0)
        OA_TRY(oa_value_set(&node, "earlier", oa_value_get(node, "latest"), err));
    OA_TRY(oa_value_set_take(&node, "latest", OA_TEMP(oa_value_new_string(status)), err));
    bool keeps = oa_value_get(node, "earlier") && !strcmp(status, "completed");
    OA_TRY(oa_value_set(&node, "status", oa_value_get(node, keeps ? "earlier" : "latest"), err));
    OA_TRY(oa_value_set(&nodes, name, node, err));
    return oa_value_set(graph, "nodes", nodes, err);
}

static oa_status add_step(const oa_value *step, position open[MAX_DEPTH + 1], oa_value **graphs,
                          oa_error **err) {
    const oa_value *place = oa_value_get(step, "place");
    const char *status = cli_text_at(step, "status");
    bool completed = !strcmp(status, "completed");
    char path[PATH_SIZE] = "";
    for (size_t depth = 0; depth <= oa_value_count(place) && depth < MAX_DEPTH; depth++) {
        position *at = &open[depth];
        const oa_value *inner = oa_value_at(place, depth);
        const oa_value *owner = depth > 0 ? oa_value_at(place, depth - 1) : NULL;
        const oa_value *node = oa_value_get(inner ? inner : step, "node");
        if (!oa_value_equal(at->owner, owner))
            at->node = NULL;
        bool is_new = !at->node || at->has_ended || !oa_value_equal(at->node, node);
        OA_AUTO(oa_value) graph = NULL;
        OA_TRY(take_out(graphs, path, &graph, err));
        if (is_new && at->node)
            OA_TRY(add_edge(&graph, oa_value_string(at->node), oa_value_string(node), err));
        OA_TRY(add_node(&graph, oa_value_string(node), is_new,
                        inner && completed ? "unfinished" : status, err));
        OA_TRY(oa_value_set(graphs, path, graph, err));
        *at = (position){node, owner, !inner && completed};
        if (is_new)
            at[1].node = NULL;
        const char *branch = cli_text_at(inner, "branch");
        (void)snprintf(path + strlen(path), sizeof path - strlen(path), "%s%s%s%s",
                       depth ? "/" : "", oa_value_string(node), branch ? "/" : "",
                       branch ? branch : "");
    }
    return OA_OK;
}

oa_status ui_trace_path(const oa_value *steps, oa_value **out, oa_error **err) {
    position open[MAX_DEPTH + 1] = {0};
    OA_AUTO(oa_value) graphs = oa_value_new_map();
    for (size_t i = 0; i < oa_value_count(steps); i++) {
        const oa_value *step = oa_value_at(steps, i);
        if (cli_text_at(step, "node") && cli_text_at(step, "status"))
            OA_TRY(add_step(step, open, &graphs, err));
    }
    *out = OA_MOVE(graphs);
    return cli_made(*out, err);
}
