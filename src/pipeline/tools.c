/* The entries of `tools`, after those of the host program. */
#include "pipeline/keys.h"

OA__DEFINE_RELEASE(oa_tool);

static const oa__key_rule rules[] = {
    {"command", OA__TEXT_LIST, OA__REQUIRED | OA__EXPANDED},
    {"description", OA__TEXT, OA__EXPANDED},
    {"parameters", OA__MAP, OA__EXPANDED},
    {"env", OA__TEXT_MAP, OA__EXPANDED},
    {"timeout_s", OA__POSITIVE, OA__EXPANDED},
    {"max_output_bytes", OA__COUNTING, OA__EXPANDED},
    {0},
};

/* Takes the tool. */
static oa_status add_tool(oa__loader *loader, oa_tool *tool, oa_error **err) {
    OA_TRY(oa__arena_keep(loader->arena, tool, release_oa_tool, err));
    const oa_value *name = oa_value_get(oa_tool_describe(tool), "name");
    if (oa_value_find(loader->tool_names, name))
        return oa_fail(err, OA_ERR_INVALID, "the host program already has a tool named \"%s\"",
                       oa_value_string(name));
    loader->tools[oa_value_count(loader->tool_names)] = tool;
    return oa_value_put(&loader->tool_names, name, oa_value_new_null(), err);
}

static oa_status load_command(oa__loader *loader, oa__yaml_entry entry, oa_error **err) {
    const oa_value *settings = NULL;
    OA_TRY(oa__read_keys(&loader->main, entry.node, rules, &settings, err));
    OA_TRY(oa__check_schema(loader, oa__given(entry.node, "parameters"), err));
    oa_command_options options = {.name = oa__text_of(entry.key),
                                  .description = oa__setting_text(settings, "description"),
                                  .parameters = oa_value_get(settings, "parameters"),
                                  .command = oa_value_get(settings, "command"),
                                  .env = oa_value_get(settings, "env"),
                                  .directory = loader->directory,
                                  .timeout_ms = oa__setting_ms(settings, "timeout_s"),
                                  .max_output_bytes =
                                      oa__setting_count(settings, "max_output_bytes")};
    oa_tool *tool = NULL;
    OA_TRY(oa__blame(loader, entry.key, oa_tool_new_command(&options, &tool, err), err));
    return oa__blame(loader, entry.key, add_tool(loader, tool, err), err);
}

oa_status oa__load_tools(oa__loader *loader, oa_error **err) {
    oa__item *tools = oa__given(loader->root, "tools");
    size_t count = loader->options.tool_count + oa__count_of(tools);
    loader->tools = (oa_tool **)oa__arena_calloc(loader->arena, count, sizeof(oa_tool *));
    OA_TRY(oa__made((void *)loader->tools, err));
    for (size_t i = 0; i < loader->options.tool_count; i++)
        OA_TRY(add_tool(loader, oa_tool_ref(loader->options.tools[i]), err));
    for (size_t i = 0; i < oa__count_of(tools); i++)
        OA_TRY(load_command(loader, tools->entries[i], err));
    return OA_OK;
}

oa_status oa__find_tool(const oa__loader *loader, oa__item *name, oa_tool **out, oa_error **err) {
    size_t index = 0;
    OA_TRY(oa__look_up(loader, name, "tool", loader->tool_names, &index, err));
    *out = loader->tools[index];
    return OA_OK;
}
