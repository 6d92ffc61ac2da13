/* Loads the entries of `tools`, after those of the host program, and finds a tool by name.
 * pipeline.c loads them before the `agent` and `tool` nodes look them up, but a graph tool waits
 * until its graph can be compiled. No command or MCP server is started yet. */
#include "pipeline/tools/kinds.h"

#include <string.h>

OA__DEFINE_RELEASE(oa_tool);
OA__DEFINE_RELEASE(oa_mcp);

typedef struct tool_kind {
    oa__key_map keys; /* whose `otherwise` is the next row's, for the JSON Schema */
    oa__tool_kind_fn *load;
    bool names_graph;
} tool_kind;

/* An entry that has no kind's key is taken for a command. */
static const tool_kind kinds[] = {
    {{"http_tool", oa__http_tool_rules, oa__tool_policy_rules, .otherwise = &kinds[1].keys},
     oa__load_http_tool},
    {{"graph_tool", oa__graph_tool_rules, oa__tool_policy_rules, .otherwise = &kinds[2].keys},
     oa__load_graph_tool,
     .names_graph = true},
    {{"search_tool", oa__search_tool_rules, oa__tool_policy_rules, .otherwise = &kinds[3].keys},
     oa__load_search_tool},
    {{"command_tool", oa__command_tool_rules, oa__tool_policy_rules}, oa__load_command_tool},
};

#define SERVER_KEYS \
    { "tool", oa__mcp_tool_rules, oa__server_policy_rules, .otherwise = &kinds[0].keys }
static const tool_kind server_kind = {SERVER_KEYS, oa__load_mcp_server};
const oa__key_map oa__tool_map = SERVER_KEYS;

static const tool_kind *kind_of(oa__item *body) {
    if (oa__yaml_key(body, "mcp"))
        return &server_kind;
    const tool_kind *kind = kinds;
    while (kind->keys.otherwise && !oa__yaml_key(body, kind->keys.rules->name))
        kind++;
    return kind;
}

static oa__yaml_entry entry_at(const oa__loader *loader, size_t index) {
    return oa__given(loader->root, "tools")->entries[index - loader->options.tool_count];
}

/* Takes the source's tool or server. A graph holds the arena, which therefore cannot hold a graph
 * tool: the loader does, and then each graph that uses it. */
static oa_status keep(oa__loader *loader, const oa__tool_source *source, oa_error **err) {
    if (oa__source_is_graph(source)) {
        if (!loader->graph_tools && !(loader->graph_tools = oa__arena_new())) {
            oa_tool_free(source->tool);
            return oa__made(NULL, err);
        }
        return oa__arena_keep(loader->graph_tools, source->tool, release_oa_tool, err);
    }
    return source->tool ? oa__arena_keep(loader->arena, source->tool, release_oa_tool, err)
                        : oa__arena_keep(loader->arena, source->server, release_oa_mcp, err);
}

/* Does nothing for one that is loaded. */
static oa_status load_entry(oa__loader *loader, size_t index, oa_error **err) {
    if (loader->tools[index].tool || loader->tools[index].server)
        return OA_OK;
    oa__yaml_entry entry = entry_at(loader, index);
    const tool_kind *kind = kind_of(entry.node);
    const oa_value *settings = NULL;
    OA_TRY(oa__read_more_keys(&loader->main, entry.node, kind->keys.rules, kind->keys.more,
                              &settings, err));
    oa__tool_source source = {0};
    oa_status status = kind->load(loader, entry, settings, &source, err);
    if (status == OA_OK)
        status = oa__load_tool_policy(loader, entry, settings, &source, err);
    if (status) {
        oa_tool_free(source.tool);
        oa_mcp_free(source.server);
        return status;
    }
    loader->tools[index] = source;
    return keep(loader, &source, err);
}

static oa_status add_name(oa__loader *loader, const oa_value *name, oa_error **err) {
    if (oa_value_find(loader->tool_names, name))
        return oa_fail(err, OA_ERR_INVALID, "the host program already has a tool named \"%s\"",
                       oa_value_string(name));
    return oa_value_put(&loader->tool_names, name, oa_value_new_null(), err);
}

oa_status oa__load_tools(oa__loader *loader, oa_error **err) {
    size_t own = loader->options.tool_count;
    size_t count = own + oa__count_of(oa__given(loader->root, "tools"));
    loader->tools = oa__arena_calloc(loader->arena, count, sizeof *loader->tools);
    OA_TRY(oa__made(loader->tools, err));
    for (size_t i = 0; i < own; i++) {
        loader->tools[i].tool = oa_tool_ref(loader->options.tools[i]);
        OA_TRY(keep(loader, &loader->tools[i], err));
        OA_TRY(
            add_name(loader, oa_value_get(oa_tool_describe(loader->tools[i].tool), "name"), err));
    }
    for (size_t i = own; i < count; i++) {
        oa__yaml_entry entry = entry_at(loader, i);
        OA_TRY(oa__locate_error(loader, entry.key, add_name(loader, entry.key->text, err), err));
        if (!kind_of(entry.node)->names_graph)
            OA_TRY(load_entry(loader, i, err));
    }
    return OA_OK;
}

oa_status oa__load_unused_tools(oa__loader *loader, oa_error **err) {
    for (size_t i = 0; i < oa_value_count(loader->tool_names); i++)
        OA_TRY(load_entry(loader, i, err));
    return OA_OK;
}

/* The MCP server that a name of the form SERVER.TOOL begins with, or NULL. */
static const oa__tool_source *server_of(const oa__loader *loader, const char *name) {
    for (const char *dot = name; dot && (dot = strchr(dot, '.')) && dot[1]; dot++) {
        size_t index = oa__value_index_of(loader->tool_names, name, (size_t)(dot - name));
        if (index != OA__NOT_FOUND && loader->tools[index].server)
            return &loader->tools[index];
    }
    return NULL;
}

oa_status oa__find_tool(oa__part *part, oa__item *name, oa__tool_source *out, oa_error **err) {
    oa__loader *loader = part->loader;
    const oa__tool_source *server = server_of(loader, oa__text_of(name));
    if (server && !oa_value_find(loader->tool_names, name->text)) {
        *out = *server;
        out->name = oa__text_of(name);
        OA_TRY(oa__arena_keep_value(loader->arena, oa_value_ref(name->text), err));
    } else {
        size_t index = 0;
        OA_TRY(oa__look_up(loader, name, "tool", loader->tool_names, &index, err));
        OA_TRY(load_entry(loader, index, err));
        *out = loader->tools[index];
        if (oa__source_is_graph(out))
            oa_builder_keep(part->builder, oa_tool_ref(out->tool), release_oa_tool);
    }
    return oa__check_bound_fields(part, name, out, err);
}
