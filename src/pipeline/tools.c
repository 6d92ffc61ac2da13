/* Loads the entries of `tools`, after those of the host program, and finds a tool by name.
 * pipeline.c loads them before the `agent` and `tool` nodes look them up. No command or MCP server
 * is started yet. */
#include "graph/calls/replaying.h"
#include "pipeline/checks/checks.h"
#include "pipeline/keys.h"

#include <string.h>

OA__DEFINE_RELEASE(oa_tool);
OA__DEFINE_RELEASE(oa_mcp);

static const oa__key_rule rules[] = {
    {"command", OA__TEXT_LIST, OA__REQUIRED | OA__EXPANDED,
     .help = "The program and its arguments. It starts without a shell, in this file's folder."},
    {"description", OA__TEXT, OA__EXPANDED, .help = "Tells a model what the tool does."},
    {"parameters", OA__SCHEMA, OA__EXPANDED,
     .help =
         "The JSON Schema of the arguments, which arrive on standard input, or the path of one."},
    {"env", OA__TEXT_MAP, OA__EXPANDED, .help = "Variables added to a minimal environment."},
    {"approval", OA__BOOL, OA__EXPANDED,
     .help = "Pause before each call, until someone approves or denies it."},
    {0},
};

static const oa__key_rule limit_rules[] = {
    {"timeout_s", OA__POSITIVE, OA__EXPANDED, .help = "Seconds for one call: 300 by default."},
    {"max_output_bytes", OA__COUNTING, OA__EXPANDED,
     .help = "The most output to accept: 16 MiB by default."},
    {0},
};

static oa_status add_source(oa__loader *loader, const oa_value *name, oa__tool_source source,
                            oa_error **err) {
    if (oa_value_find(loader->tool_names, name))
        return oa_fail(err, OA_ERR_INVALID, "the host program already has a tool named \"%s\"",
                       oa_value_string(name));
    loader->tools[oa_value_count(loader->tool_names)] = source;
    return oa_value_put(&loader->tool_names, name, oa_value_new_null(), err);
}

/* Takes the tool. */
static oa_status add_tool(oa__loader *loader, oa_tool *tool, oa_error **err) {
    OA_TRY(oa__arena_keep(loader->arena, tool, release_oa_tool, err));
    return add_source(loader, oa_value_get(oa_tool_describe(tool), "name"),
                      (oa__tool_source){.tool = tool}, err);
}

static oa_status load_command(oa__loader *loader, oa__yaml_entry entry, oa_error **err) {
    const oa_value *settings = NULL;
    OA_TRY(oa__read_more_keys(&loader->main, entry.node, rules, limit_rules, &settings, err));
    oa_command_options options = {.name = oa__text_of(entry.key),
                                  .description = oa__setting_text(settings, "description"),
                                  .parameters = oa_value_get(settings, "parameters"),
                                  .command = oa_value_get(settings, "command"),
                                  .env = oa_value_get(settings, "env"),
                                  .directory = oa__directory_of(entry.node, "command"),
                                  .timeout_ms = oa__setting_ms(settings, "timeout_s"),
                                  .max_output_bytes =
                                      oa__setting_count(settings, "max_output_bytes"),
                                  .approval = oa__setting_switch(settings, "approval")};
    oa_tool *tool = NULL;
    OA_TRY(oa__locate_error(loader, entry.key, oa_tool_open_command(&options, &tool, err), err));
    OA_TRY(oa__locate_error(loader, entry.key, add_tool(loader, tool, err), err));
    oa__tool_source *added = &loader->tools[oa_value_count(loader->tool_names) - 1];
    char *directory = oa__strdup(options.directory);
    OA_TRY(oa__arena_keep(loader->arena, directory, oa__free, err));
    if (!oa__recording_replays(loader->options.recording)) /* which starts no program */
        added->program = oa_value_string(oa_value_at(options.command, 0));
    added->directory = directory;
    return oa__check_tool(loader, entry.node, settings, err);
}

static const oa__key_rule address_rules[] = {
    {"command", OA__TEXT_LIST, OA__EXPANDED,
     .help = "The program that serves on standard input and output, and its arguments."},
    {"env", OA__TEXT_MAP, OA__EXPANDED,
     .help = "With `command`: variables added to a minimal environment."},
    {"url", OA__TEXT, OA__EXPANDED, .help = "In place of `command`, the server's HTTP endpoint."},
    {"headers", OA__TEXT_MAP, OA__EXPANDED, .help = "With `url`: more HTTP headers."},
    {0},
};

static const oa__key_rule server_rules[] = {
    {"mcp", OA__MAP, OA__REQUIRED, .help = "An MCP server, whose tools this entry brings in.",
     .map = OA__KEYS("mcp_server", address_rules)},
    {"approval", OA__BOOL, OA__EXPANDED,
     .help = "Pause for approval before each call, or before calls of the tools in a list.",
     .keywords = "{type: [boolean, string, array], items: {type: [string, number, boolean]}}"},
    {0},
};

const oa__key_map oa__tool_map = {"tool", server_rules, limit_rules,
                                  .otherwise = OA__KEYS("command_tool", rules, limit_rules)};

static oa_status load_server(oa__loader *loader, oa__yaml_entry entry, oa_error **err) {
    bool by_name = oa__is(oa__given(entry.node, "approval"), OA_KIND_LIST);
    oa__key_rule exact[] = {server_rules[0], server_rules[1], {0}};
    exact[1].shape = by_name ? OA__TEXT_LIST : OA__BOOL;
    const oa_value *settings = NULL;
    const oa_value *address = NULL;
    OA_TRY(oa__read_more_keys(&loader->main, entry.node, exact, limit_rules, &settings, err));
    OA_TRY(
        oa__read_keys(&loader->main, oa__given(entry.node, "mcp"), address_rules, &address, err));
    oa_mcp_options options = {.name = oa__text_of(entry.key),
                              .command = oa_value_get(address, "command"),
                              .env = oa_value_get(address, "env"),
                              .directory =
                                  oa__directory_of(oa__given(entry.node, "mcp"), "command"),
                              .url = oa__setting_text(address, "url"),
                              .headers = oa_value_get(address, "headers"),
                              .http = loader->options.http,
                              .timeout_ms = oa__setting_ms(settings, "timeout_s"),
                              .max_output_bytes = oa__setting_count(settings, "max_output_bytes"),
                              .approval_for = by_name ? oa_value_get(settings, "approval") : NULL,
                              .approval = oa__setting_switch(settings, "approval")};
    oa__tool_source source = {0};
    OA_TRY(oa__locate_error(loader, entry.key, oa_mcp_open(&options, &source.server, err), err));
    OA_TRY(oa__arena_keep(loader->arena, source.server, release_oa_mcp, err));
    OA_TRY(oa__check_tool(loader, oa__given(entry.node, "mcp"), address, err));
    return oa__locate_error(loader, entry.key, add_source(loader, entry.key->text, source, err),
                            err);
}

oa_status oa__load_tools(oa__loader *loader, oa_error **err) {
    oa__item *tools = oa__given(loader->root, "tools");
    size_t count = loader->options.tool_count + oa__count_of(tools);
    loader->tools = oa__arena_calloc(loader->arena, count, sizeof *loader->tools);
    OA_TRY(oa__made(loader->tools, err));
    for (size_t i = 0; i < loader->options.tool_count; i++)
        OA_TRY(add_tool(loader, oa_tool_ref(loader->options.tools[i]), err));
    for (size_t i = 0; i < oa__count_of(tools); i++) {
        oa__yaml_entry entry = tools->entries[i];
        OA_TRY((oa__yaml_key(entry.node, "mcp") ? load_server : load_command)(loader, entry, err));
    }
    return OA_OK;
}

/* The MCP server that a name of the form SERVER.TOOL begins with, or NULL. */
static oa_mcp *server_of(const oa__loader *loader, const char *name) {
    for (const char *dot = name; dot && (dot = strchr(dot, '.')) && dot[1]; dot++) {
        size_t index = oa__value_index_of(loader->tool_names, name, (size_t)(dot - name));
        if (index != OA__NOT_FOUND && loader->tools[index].server)
            return loader->tools[index].server;
    }
    return NULL;
}

oa_status oa__find_tool(oa__part *part, oa__item *name, oa__tool_source *out, oa_error **err) {
    const oa__loader *loader = part->loader;
    *out = (oa__tool_source){.server = server_of(loader, oa__text_of(name)),
                             .name = oa__text_of(name)};
    if (out->server && !oa_value_find(loader->tool_names, name->text)) {
        OA_TRY(oa__arena_keep_value(loader->arena, oa_value_ref(name->text), err));
    } else {
        size_t index = 0;
        OA_TRY(oa__look_up(loader, name, "tool", loader->tool_names, &index, err));
        *out = loader->tools[index];
    }
    if (oa__source_needs_approval(out))
        part->pause = name;
    return OA_OK;
}
