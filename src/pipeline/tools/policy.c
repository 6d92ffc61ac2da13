/* Loads the keys that every entry of `tools` may have: `bind`, `expires_s`, `approval` and
 * `parallel`. tools.c calls it once the entry's tool or MCP server is made. For a server, the last
 * two may name chosen tools, which only a connection can check. */
#include "base/value/builders.h"
#include "pipeline/checks/checks.h"
#include "pipeline/tools/kinds.h"

#include <string.h>

OA__DEFINE_RELEASE(oa__tool_policy);

#define BIND_RULE                                                                                 \
    {                                                                                             \
        "bind", OA__MAP,                                                                          \
            .help = "Arguments that the model neither sees nor sets. Strings are templates over " \
                    "the state and `meta`."                                                       \
    }

#define EXPIRES_RULE                                                                         \
    {                                                                                        \
        "expires_s", OA__POSITIVE, OA__EXPANDED,                                             \
            .help = "A call that nobody approves within this many seconds counts as denied." \
    }

const oa__key_rule oa__tool_policy_rules[] = {
    {"approval", OA__ANY, OA__EXPANDED,
     .help = "Pause until someone approves: true, or a condition such as `amount > 100`.",
     .keywords = "{type: [boolean, string]}"},
    EXPIRES_RULE,
    BIND_RULE,
    {"parallel", OA__BOOL, OA__EXPANDED,
     .help = "A call may overlap with other such calls of the same turn."},
    {0},
};

const oa__key_rule oa__server_policy_rules[] = {
    {"approval", OA__ANY, OA__EXPANDED,
     .help =
         "Pause until someone approves: true, a condition, a list of tools, or a map from tools "
         "to conditions.",
     .keywords =
         "{type: [boolean, string, array, object], items: {type: [string, number, boolean]}, "
         "additionalProperties: {type: [boolean, string]}}"},
    EXPIRES_RULE,
    BIND_RULE,
    {"parallel", OA__ANY, OA__EXPANDED,
     .help = "Calls may overlap with other such calls of the same turn: true, or a list of tools.",
     .keywords = "{type: [boolean, string, array], items: {type: [string, number, boolean]}}"},
    {0},
};

/* `setting` is NULL, a boolean or a condition. */
static oa_status read_approval(const oa__loader *loader, oa__item *place, const oa_value *setting,
                               oa_tool_policy *policy, oa_error **err) {
    policy->approval = oa_value_bool(setting) ? OA_ON : OA_OFF;
    policy->approval_when = oa_value_string(setting);
    if (!setting || oa_value_kind(setting) == OA_KIND_BOOL)
        return OA_OK;
    if (!policy->approval_when || strncmp(policy->approval_when, "{{", 2) == 0)
        return oa__refuse(loader, place, err,
                          "\"approval\" must be true or false, or a condition without {{ }}, such "
                          "as: amount > 100");
    OA_AUTO(oa__template) condition = NULL;
    oa_status status = oa__template_compile(policy->approval_when, OA_TERMINATED,
                                            OA__TEMPLATE_EXPRESSION, &condition, err);
    return oa__locate_error(loader, place, status, err);
}

static oa_status apply_to_tool(oa__loader *loader, oa__yaml_entry entry, const oa_value *settings,
                               oa_tool_policy policy, oa_tool **tool, oa_error **err) {
    OA_TRY(read_approval(loader, oa__given(entry.node, "approval"),
                         oa_value_get(settings, "approval"), &policy, err));
    OA_AUTO(oa_tool) plain = OA_MOVE(*tool);
    return oa__locate_error(loader, entry.key, oa_tool_with_policy(plain, &policy, tool, err), err);
}

/* Gives a setting that names tools as a map from each to its value, and adds them to `*names`. Any
 * other setting gives NULL. */
static oa_status read_chosen(const oa__loader *loader, oa__item *item, const oa_value *setting,
                             oa_value **out, oa_value **names, oa_error **err) {
    if (oa_value_kind(setting) == OA_KIND_MAP)
        *out = oa_value_ref(setting);
    if (oa_value_kind(setting) == OA_KIND_LIST)
        *out = oa_value_new_map();
    for (size_t i = 0; oa_value_kind(setting) == OA_KIND_LIST && i < oa_value_count(setting); i++) {
        oa__item *name = item->count ? item->entries[i].node : item;
        if (!name->text)
            return oa__refuse(loader, name, err, "this must be a list of the server's tools");
        const oa_value *expanded = oa_value_at(setting, i);
        OA_TRY(oa_value_put(out, oa_value_string(expanded) ? expanded : name->text,
                            oa_value_new_bool(true), err));
    }
    return oa_value_extend(names, *out, err);
}

/* The settings of a server's entry. Each map is NULL if its setting holds for all tools. */
typedef struct server_settings {
    oa__yaml_entry entry;
    const oa_value *all;
    oa_tool_policy shared;
    oa_value *approval, *parallel, *names;
} server_settings;

static void server_settings_clear(server_settings *self) {
    oa_value_free(self->approval);
    oa_value_free(self->parallel);
    oa_value_free(self->names);
}

/* A NULL `name` stands for the tools that no setting names. */
static oa_status compile_for(oa__loader *loader, const server_settings *given, const oa_value *name,
                             oa__tool_policy **out, oa_error **err) {
    oa_tool_policy policy = given->shared;
    const oa_value *approval = oa_value_get(given->all, "approval");
    if (given->approval)
        approval = name ? oa_value_find(given->approval, name) : NULL;
    if (name && oa_value_bool(oa_value_find(given->parallel, name)))
        policy.parallel = OA_ON;
    OA_TRY(read_approval(loader, oa__given(given->entry.node, "approval"), approval, &policy, err));
    OA_TRY(oa__locate_error(loader, given->entry.key, oa__tool_policy_new(&policy, out, err), err));
    return oa__arena_keep(loader->arena, *out, release_oa__tool_policy, err);
}

static oa_status compile_chosen(oa__loader *loader, const server_settings *given,
                                oa__server_policy *policy, oa_error **err) {
    size_t count = oa_value_count(given->names);
    policy->chosen =
        (oa__tool_policy **)oa__arena_calloc(loader->arena, count, sizeof *policy->chosen);
    OA_TRY(oa__made((void *)policy->chosen, err));
    OA_AUTO(oa_value) names = oa_value_new_map();
    for (size_t i = 0; i < count; i++) {
        const oa_value *own = oa_value_key_at(given->names, i);
        OA__AUTO(char) name =
            oa__format("%s.%s", oa__text_of(given->entry.key), oa_value_string(own));
        OA_TRY(oa__made(name, err));
        OA_TRY(oa_value_set(&names, name, oa_value_new_null(), err));
        OA_TRY(compile_for(loader, given, own, &policy->chosen[i], err));
    }
    policy->names = names;
    return oa__arena_keep_value(loader->arena, OA_MOVE(names), err);
}

static oa_status apply_to_server(oa__loader *loader, server_settings *given,
                                 oa__tool_source *source, oa_error **err) {
    oa__item *parallel = oa__given(given->entry.node, "parallel");
    const oa_value *setting = oa_value_get(given->all, "parallel");
    if (setting && oa_value_kind(setting) != OA_KIND_BOOL && oa_value_kind(setting) != OA_KIND_LIST)
        return oa__refuse(loader, parallel, err,
                          "\"parallel\" must be true or false, or a list of the server's tools");
    /* A lone word, such as `yes` or a tool's name, would pass for a condition. */
    const char *approval = oa__setting_text(given->all, "approval");
    if (approval && !strpbrk(approval, " <>=(.|"))
        return oa__refuse(loader, oa__given(given->entry.node, "approval"), err,
                          "\"approval\" must be true or false, a condition, or the server's tools "
                          "in a list or a map");
    OA_TRY(read_chosen(loader, parallel, setting, &given->parallel, &given->names, err));
    OA_TRY(read_chosen(loader, oa__given(given->entry.node, "approval"),
                       oa_value_get(given->all, "approval"), &given->approval, &given->names, err));
    oa__server_policy *policy = OA__ARENA_NEW(loader->arena, oa__server_policy);
    OA_TRY(oa__made(policy, err));
    source->policy = policy;
    OA_TRY(compile_for(loader, given, NULL, &policy->others, err));
    return compile_chosen(loader, given, policy, err);
}

oa_status oa__load_tool_policy(oa__loader *loader, oa__yaml_entry entry, const oa_value *settings,
                               oa__tool_source *out, oa_error **err) {
    OA_AUTO(oa_value) bind = NULL;
    OA_TRY(oa__check_tool_templates(loader, oa__given(entry.node, "bind"), NULL, err));
    if (oa__given(entry.node, "bind"))
        OA_TRY(oa__expand_in_templates(loader, oa__given(entry.node, "bind"), &bind, NULL, err));
    if (oa__given(entry.node, "expires_s") && !oa__given(entry.node, "approval"))
        return oa__refuse(loader, oa__given(entry.node, "expires_s"), err,
                          "\"expires_s\" limits the wait for approval, so it needs \"approval\"; "
                          "to limit a call, use \"timeout_s\"");
    oa_tool_policy policy = {.bind = bind,
                             .parallel = oa__setting_switch(settings, "parallel"),
                             .expires_s = oa_value_float(oa_value_get(settings, "expires_s"))};
    if (out->tool)
        return apply_to_tool(loader, entry, settings, policy, &out->tool, err);
    __attribute__((cleanup(server_settings_clear)))
    server_settings given = {entry, settings, policy};
    return apply_to_server(loader, &given, out, err);
}

oa_status oa__check_bound_fields(const oa__part *part, oa__item *name,
                                 const oa__tool_source *source, oa_error **err) {
    const oa__tool_policy *policy = oa__source_policy(source);
    for (size_t i = 0; policy && i < oa_value_count(policy->bind_variables); i++) {
        const char *read = oa_value_string(oa_value_key_at(policy->bind_variables, i));
        if (strcmp(read, "meta") != 0 && !oa__yaml_key(part->state, read) &&
            !oa_value_bool(oa_value_get(oa_value_at(policy->bind_variables, i), "optional")))
            return oa__refuse(
                part->loader, name, err,
                "this tool's \"bind\" reads \"%.80s\", which is no field of this graph; "
                "the run's metadata is meta.%.80s",
                read, read);
    }
    return OA_OK;
}
