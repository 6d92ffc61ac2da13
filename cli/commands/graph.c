/* Draws a pipeline as a Mermaid flowchart. Each entry of `graphs` is drawn once, in a box. */
#include "arguments.h"

#include <ctype.h>
#include <string.h>

/* Mermaid has keywords such as `end` and few characters for ids, so every id has a prefix, and
 * anything else in a name is spelled in hexadecimal. Graph 0 is the outermost. */
static void put_id(size_t graph, const char *node) {
    if (!node) {
        printf("END%zu", graph);
        return;
    }
    printf("n%zu_", graph);
    for (const unsigned char *at = (const unsigned char *)node; *at; at++) {
        if (isalnum(*at) || (*at == '_' && at[1] != 'x'))
            putchar(*at);
        else
            printf("_x%02x", *at);
    }
}

/* Mermaid takes any line with these words for a statement, even between quotes. */
static bool begins_direction(const char *text) {
    static const char word[] = "direction";
    return strncmp(text, word, strlen(word)) == 0 && strpbrk(text, "TBRL") != NULL;
}

static void put_label(const char *text) {
    putchar('"');
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        bool is_c1 = at[0] == 0xC2 && at[1] >= 0x80 && at[1] <= 0x9F;
        at += is_c1;
        if (is_c1 || iscntrl(*at))
            putchar(' ');
        else if (strchr("\"#&<>`%|\\$:*", *at) || begins_direction((const char *)at))
            printf("#%d;", *at);
        else
            putchar(*at);
    }
    putchar('"');
}

static void put_arrow(size_t graph, const char *from, const char *arrow, const char *label) {
    fputs("    ", stdout);
    put_id(graph, from);
    printf(" %s", arrow);
    if (label) {
        putchar('|');
        put_label(label);
        putchar('|');
    }
    putchar(' ');
}

static void draw_node(size_t graph, const char *name, const oa_value *node) {
    bool is_plain = !strcmp(cli_text_at(node, "kind"), "node");
    fputs("    ", stdout);
    put_id(graph, name);
    fputs(is_plain ? "[" : "[[", stdout);
    put_label(name);
    puts(is_plain ? "]" : "]]");
    const oa_value *next = oa_value_get(node, "next");
    for (size_t i = 0; i < oa_value_count(next); i++) {
        const char *label = cli_text_at(oa_value_at(next, i), "label");
        put_arrow(graph, name, "-->", label || i == 0 ? label : "otherwise");
        put_id(graph, cli_text_at(oa_value_at(next, i), "to"));
        putchar('\n');
    }
}

static void draw_graph(size_t graph, const oa_value *shape) {
    const oa_value *nodes = oa_value_get(shape, "nodes");
    if (graph > 0) {
        printf("  subgraph G%zu [", graph);
        put_label(cli_text_at(shape, "name"));
        puts("]");
    }
    printf("    START%zu([START]) --> ", graph);
    put_id(graph, cli_text_at(shape, "entry"));
    putchar('\n');
    for (size_t i = 0; i < oa_value_count(nodes); i++)
        draw_node(graph, oa_value_string(oa_value_key_at(nodes, i)), oa_value_at(nodes, i));
    printf("    END%zu([END])\n%s", graph, graph > 0 ? "  end\n" : "");
}

/* `shapes` are the graphs met so far, to which a new one is added. */
static oa_status link_graph(size_t graph, const char *node, const char *label,
                            const oa_value *shape, oa_value **shapes, oa_error **err) {
    size_t index = 1;
    while (index < oa_value_count(*shapes) &&
           !oa_value_equal(oa_value_get(oa_value_at(*shapes, index), "name"),
                           oa_value_get(shape, "name")))
        index++;
    put_arrow(graph, node, "-.->", label);
    printf("G%zu\n", index);
    return index < oa_value_count(*shapes) ? OA_OK : oa_value_append(shapes, shape, err);
}

static oa_status link_graphs(size_t graph, oa_value **shapes, oa_error **err) {
    OA_AUTO(oa_value) nodes = oa_value_ref(oa_value_get(oa_value_at(*shapes, graph), "nodes"));
    for (size_t i = 0; i < oa_value_count(nodes); i++) {
        const char *name = oa_value_string(oa_value_key_at(nodes, i));
        const oa_value *node = oa_value_at(nodes, i);
        const oa_value *branches = oa_value_get(node, "branches");
        if (oa_value_get(node, "graph"))
            OA_TRY(link_graph(graph, name, cli_text_at(node, "kind"), oa_value_get(node, "graph"),
                              shapes, err));
        for (size_t j = 0; j < oa_value_count(branches); j++)
            OA_TRY(link_graph(graph, name, oa_value_string(oa_value_key_at(branches, j)),
                              oa_value_at(branches, j), shapes, err));
    }
    return OA_OK;
}

static oa_status draw(const cli_arguments *arguments, int *exit_status, oa_error **err) {
    OA_AUTO(oa_pipeline) pipeline = NULL;
    OA_AUTO(oa_value) shapes = NULL;
    OA_TRY(oa_pipeline_load(cli_operand(arguments, 0),
                            &(oa_pipeline_options){.allow_missing_functions = OA_ON}, &pipeline,
                            err));
    OA_TRY(oa_value_append(&shapes, oa_graph_describe(oa_pipeline_graph(pipeline)), err));
    puts("flowchart TD");
    for (size_t graph = 0; graph < oa_value_count(shapes); graph++) {
        draw_graph(graph, oa_value_at(shapes, graph));
        OA_TRY(link_graphs(graph, &shapes, err));
    }
    *exit_status = CLI_EXIT_OK;
    return OA_OK;
}

const cli_command cli_graph_command = {
    .name = "graph",
    .operands = "FILE",
    .summary = "Draw a pipeline as a Mermaid flowchart",
    .example = "oa graph triage.yaml > triage.mmd",
    .run = draw,
};
