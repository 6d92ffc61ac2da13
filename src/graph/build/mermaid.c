/* Draws a graph as a Mermaid flowchart, for hosts and `oa graph`. It reads only what
 * oa_graph_describe() gives. Each inner graph is drawn once, in a box. Any name may need escaping.
 */
#include "base/buffer.h"
#include "base/value/value.h"

#include <openarmature/graph.h>

#include <string.h>

static const char *text_at(const oa_value *map, const char *key) {
    return oa_value_string(oa_value_get(map, key));
}

/* The host's locale must not decide. */
static bool is_letter_or_digit(unsigned char byte) {
    return (byte >= '0' && byte <= '9') || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

/* Mermaid has keywords such as `end` and few characters for ids, so every id has a prefix, and
 * anything else in a name is spelled in hexadecimal. Graph 0 is the outermost. */
static void put_id(oa__buffer *chart, size_t graph, const char *node) {
    if (!node) {
        oa__buffer_format(chart, "END%zu", graph);
        return;
    }
    oa__buffer_format(chart, "n%zu_", graph);
    for (const unsigned char *at = (const unsigned char *)node; *at; at++) {
        if (is_letter_or_digit(*at) || (*at == '_' && at[1] != 'x'))
            oa__buffer_append_byte(chart, (char)*at);
        else
            oa__buffer_format(chart, "_x%02x", *at);
    }
}

/* Mermaid takes any line with these words for a statement, even between quotes. */
static bool begins_direction(const char *text) {
    static const char word[] = "direction";
    return strncmp(text, word, strlen(word)) == 0 && strpbrk(text, "TBRL") != NULL;
}

static void put_label(oa__buffer *chart, const char *text) {
    oa__buffer_append_byte(chart, '"');
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        bool is_c1 = at[0] == 0xC2 && at[1] >= 0x80 && at[1] <= 0x9F;
        at += is_c1;
        if (is_c1 || *at < 0x20 || *at == 0x7F)
            oa__buffer_append_byte(chart, ' ');
        else if (strchr("\"#&<>`%|\\$:*", *at) || begins_direction((const char *)at))
            oa__buffer_format(chart, "#%d;", *at);
        else
            oa__buffer_append_byte(chart, (char)*at);
    }
    oa__buffer_append_byte(chart, '"');
}

static void put_arrow(oa__buffer *chart, size_t graph, const char *from, const char *arrow,
                      const char *label) {
    oa__buffer_append_string(chart, "    ");
    put_id(chart, graph, from);
    oa__buffer_format(chart, " %s", arrow);
    if (label) {
        oa__buffer_append_byte(chart, '|');
        put_label(chart, label);
        oa__buffer_append_byte(chart, '|');
    }
    oa__buffer_append_byte(chart, ' ');
}

static void draw_node(oa__buffer *chart, size_t graph, const char *name, const oa_value *node) {
    bool is_plain = oa__value_is(oa_value_get(node, "kind"), "node");
    oa__buffer_append_string(chart, "    ");
    put_id(chart, graph, name);
    oa__buffer_append_string(chart, is_plain ? "[" : "[[");
    put_label(chart, name);
    oa__buffer_append_string(chart, is_plain ? "]\n" : "]]\n");
    const oa_value *next = oa_value_get(node, "next");
    for (size_t i = 0; i < oa_value_count(next); i++) {
        const char *label = text_at(oa_value_at(next, i), "label");
        bool follows_label = i > 0 && text_at(oa_value_at(next, i - 1), "label");
        put_arrow(chart, graph, name, "-->", !label && follows_label ? "otherwise" : label);
        put_id(chart, graph, text_at(oa_value_at(next, i), "to"));
        oa__buffer_append_byte(chart, '\n');
    }
}

static void draw_graph(oa__buffer *chart, size_t graph, const oa_value *shape) {
    const oa_value *nodes = oa_value_get(shape, "nodes");
    if (graph > 0) {
        oa__buffer_format(chart, "  subgraph G%zu [", graph);
        put_label(chart, text_at(shape, "name"));
        oa__buffer_append_string(chart, "]\n");
    }
    oa__buffer_format(chart, "    START%zu([START]) --> ", graph);
    put_id(chart, graph, text_at(shape, "entry"));
    oa__buffer_append_byte(chart, '\n');
    for (size_t i = 0; i < oa_value_count(nodes); i++)
        draw_node(chart, graph, oa_value_string(oa_value_key_at(nodes, i)), oa_value_at(nodes, i));
    oa__buffer_format(chart, "    END%zu([END])\n%s", graph, graph > 0 ? "  end\n" : "");
}

static bool have_same(const char *key, const oa_value *left, const oa_value *right) {
    return oa_value_equal(oa_value_get(left, key), oa_value_get(right, key));
}

/* `shapes` are the graphs met so far, to which a new one is added. */
static oa_status link_graph(oa__buffer *chart, size_t graph, const char *node, const char *label,
                            const oa_value *shape, oa_value **shapes, oa_error **err) {
    if (oa_value_kind(shape) != OA_KIND_MAP)
        return OA_OK; /* a branch that is a function */
    size_t index = 1;
    while (index < oa_value_count(*shapes) &&
           !(have_same("name", oa_value_at(*shapes, index), shape) &&
             have_same("fingerprint", oa_value_at(*shapes, index), shape)))
        index++;
    put_arrow(chart, graph, node, "-.->", label);
    oa__buffer_format(chart, "G%zu\n", index);
    return index < oa_value_count(*shapes) ? OA_OK : oa_value_append(shapes, shape, err);
}

static oa_status link_graphs(oa__buffer *chart, size_t graph, oa_value **shapes, oa_error **err) {
    OA_AUTO(oa_value) nodes = oa_value_ref(oa_value_get(oa_value_at(*shapes, graph), "nodes"));
    for (size_t i = 0; i < oa_value_count(nodes); i++) {
        const char *name = oa_value_string(oa_value_key_at(nodes, i));
        const oa_value *node = oa_value_at(nodes, i);
        const oa_value *branches = oa_value_get(node, "branches");
        if (oa_value_get(node, "graph"))
            OA_TRY(link_graph(chart, graph, name, text_at(node, "kind"),
                              oa_value_get(node, "graph"), shapes, err));
        for (size_t j = 0; j < oa_value_count(branches); j++)
            OA_TRY(link_graph(chart, graph, name, oa_value_string(oa_value_key_at(branches, j)),
                              oa_value_at(branches, j), shapes, err));
    }
    return OA_OK;
}

oa_status oa_graph_to_mermaid(const oa_graph *graph, oa_value **out, oa_error **err) {
    *out = NULL;
    if (!graph)
        return oa_fail(err, OA_ERR_INVALID, "there is no graph to draw");
    OA__BUFFER(chart);
    OA_AUTO(oa_value) shapes = NULL;
    OA_TRY(oa_value_append(&shapes, oa_graph_describe(graph), err));
    oa__buffer_append_string(&chart, "flowchart TD\n");
    for (size_t i = 0; i < oa_value_count(shapes); i++) {
        draw_graph(&chart, i, oa_value_at(shapes, i));
        OA_TRY(link_graphs(&chart, i, &shapes, err));
    }
    return oa__buffer_to_value(&chart, out, err);
}
