/* Loads an entry of `tools` that is a command. tools.c calls it. It starts nothing. */
#include "graph/calls/replaying.h"
#include "pipeline/checks/checks.h"
#include "pipeline/tools/kinds.h"

const oa__key_rule oa__command_tool_rules[] = {
    {"command", OA__TEXT_LIST, OA__REQUIRED | OA__EXPANDED,
     .help = "The program and its arguments. It starts without a shell, in this file's folder."},
    OA__TOOL_DESCRIPTION_RULE,
    {"parameters", OA__SCHEMA, OA__EXPANDED,
     .help =
         "The JSON Schema of the arguments, which arrive on standard input, or the path of one."},
    {"env", OA__TEXT_MAP, OA__EXPANDED, .help = "Variables added to a minimal environment."},
    OA__TOOL_TIMEOUT_RULE,
    OA__TOOL_OUTPUT_RULE,
    {0},
};

oa_status oa__load_command_tool(oa__loader *loader, oa__yaml_entry entry, const oa_value *settings,
                                oa__tool_source *out, oa_error **err) {
    oa_command_options options = {.name = oa__text_of(entry.key),
                                  .description = oa__setting_text(settings, "description"),
                                  .parameters = oa_value_get(settings, "parameters"),
                                  .command = oa_value_get(settings, "command"),
                                  .env = oa_value_get(settings, "env"),
                                  .directory = oa__directory_of(entry.node, "command"),
                                  .timeout_ms = oa__setting_ms(settings, "timeout_s"),
                                  .max_output_bytes =
                                      oa__setting_count(settings, "max_output_bytes")};
    OA_TRY(
        oa__locate_error(loader, entry.key, oa_tool_open_command(&options, &out->tool, err), err));
    char *directory = oa__strdup(options.directory);
    OA_TRY(oa__arena_keep(loader->arena, directory, oa__free, err));
    if (!oa__recording_replays(loader->options.recording)) /* which starts no program */
        out->program = oa_value_string(oa_value_at(options.command, 0));
    out->directory = directory;
    return oa__check_tool(loader, entry.node, settings, err);
}
