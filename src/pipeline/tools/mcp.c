/* Loads an entry of `tools` that is an MCP server. tools.c calls it. It connects to nothing. */
#include "pipeline/checks/checks.h"
#include "pipeline/tools/kinds.h"

static const oa__key_rule address_rules[] = {
    {"command", OA__TEXT_LIST, OA__EXPANDED,
     .help = "The program that serves on standard input and output, and its arguments."},
    {"env", OA__TEXT_MAP, OA__EXPANDED,
     .help = "With `command`: variables added to a minimal environment."},
    {"url", OA__TEXT, OA__EXPANDED, .help = "In place of `command`, the server's HTTP endpoint."},
    {"headers", OA__TEXT_MAP, OA__EXPANDED, .help = "With `url`: more HTTP headers."},
    {0},
};

const oa__key_rule oa__mcp_tool_rules[] = {
    {"mcp", OA__MAP, OA__REQUIRED, .help = "An MCP server, whose tools this entry brings in.",
     .map = OA__KEYS("mcp_server", address_rules)},
    OA__TOOL_TIMEOUT_RULE,
    OA__TOOL_OUTPUT_RULE,
    {0},
};

oa_status oa__load_mcp_server(oa__loader *loader, oa__yaml_entry entry, const oa_value *settings,
                              oa__tool_source *out, oa_error **err) {
    const oa_value *address = NULL;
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
                              .max_output_bytes = oa__setting_count(settings, "max_output_bytes")};
    OA_TRY(oa__locate_error(loader, entry.key, oa_mcp_open(&options, &out->server, err), err));
    return oa__check_tool(loader, oa__given(entry.node, "mcp"), address, err);
}
