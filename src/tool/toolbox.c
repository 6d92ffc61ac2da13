/* Lists and finds the tools of an agent or a `tool` node, which call it as they run. It assumes
 * that an MCP server's tools are known only once the server has answered. */
#include "tool/toolbox.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/value/builders.h"
#include "tool/mcp/server.h"
#include "tool/offered_schema.h"
#include "tool/program.h"
#include "tool/tool.h"

#include <string.h>

enum {
    MAX_OFFERED_NAME_BYTES = 64,
    NAME_HASH_BYTES = 4
};

const oa__tool_policy *oa__source_policy(const oa__tool_source *source) {
    if (source->tool)
        return source->tool->policy;
    return source->policy ? source->policy->others : NULL;
}

static oa__tool_policy *policy_of(const oa__server_policy *policy, const char *name) {
    size_t index =
        policy->names ? oa__value_index_of(policy->names, name, strlen(name)) : OA__NOT_FOUND;
    return index == OA__NOT_FOUND ? policy->others : policy->chosen[index];
}

static bool any_policy(const oa__tool_source *source, bool (*holds)(const oa__tool_policy *)) {
    if (source->policy && source->name)
        return holds(policy_of(source->policy, source->name));
    for (size_t i = 0; source->policy && i < oa_value_count(source->policy->names); i++)
        if (holds(source->policy->chosen[i]))
            return true;
    return holds(oa__source_policy(source));
}

bool oa__source_is_parallel(const oa__tool_source *source) {
    return any_policy(source, oa__policy_is_parallel);
}

bool oa__source_is_graph(const oa__tool_source *source) {
    return source->tool && source->tool->graph;
}

oa_status oa__source_check_program(const oa__tool_source *source, oa_error **err) {
    return source->program ? oa__program_check(source->program, source->directory, err) : OA_OK;
}

static bool has_name(const oa_value *description, const oa_value *name) {
    return oa_value_equal(oa_value_get(description, "name"), name);
}

static bool has_parameter(const oa_value *description, const oa_value *name) {
    return oa__declares(oa_value_get(description, "parameters"), name);
}

/* The first key of `names` that none of the tools has, or NULL. */
static const char *first_unknown(const oa_value *names, const oa_value *tools,
                                 bool (*has)(const oa_value *, const oa_value *)) {
    for (size_t k = 0; k < oa_value_count(names); k++) {
        size_t i = 0;
        while (i < oa_value_count(tools) && !has(oa_value_at(tools, i), oa_value_key_at(names, k)))
            i++;
        if (i == oa_value_count(tools))
            return oa_value_string(oa_value_key_at(names, k));
    }
    return NULL;
}

/* A misspelt name in the policy would leave a tool unguarded. */
static oa_status list_tools(const oa__tool_source *source, const oa_cancel *cancel, oa_value **out,
                            oa_error **err) {
    OA_TRY(oa_mcp_list_tools(source->server, cancel, out, err));
    if (!source->policy)
        return OA_OK;
    const char *unknown = first_unknown(source->policy->names, *out, has_name);
    if (unknown)
        return oa_fail(err, OA_ERR_NOT_FOUND,
                       "\"%.200s\" has settings, but is not one of the MCP server's tools",
                       unknown);
    unknown = first_unknown(oa__policy_bound(source->policy->others), *out, has_parameter);
    if (unknown)
        return oa_fail(err, OA_ERR_NOT_FOUND,
                       "\"%.200s\" is bound, but no tool of the MCP server has that parameter",
                       unknown);
    return OA_OK;
}

oa_status oa__source_tool(const oa__tool_source *source, const oa_cancel *cancel, oa_tool **out,
                          oa_error **err) {
    if (source->tool) {
        *out = oa_tool_ref(source->tool);
        return OA_OK;
    }
    if (!source->policy)
        return oa_mcp_find_tool(source->server, source->name, cancel, out, err);
    OA_AUTO(oa_value) listed = NULL;
    OA_AUTO(oa_tool) plain = NULL;
    OA_TRY(list_tools(source, cancel, &listed, err));
    OA_TRY(oa_mcp_find_tool(source->server, source->name, cancel, &plain, err));
    return oa__tool_derive(plain, policy_of(source->policy, source->name), out, err);
}

/* A name that is too long ends in a hash of the whole, so that it stays apart from its like. */
static oa_value *offered_name_of(const oa_value *description) {
    static const char accepted[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-";
    const char *own = oa_value_string(oa_value_get(description, "name"));
    char name[MAX_OFFERED_NAME_BYTES + 1] = "";
    for (size_t i = 0; own[i] && i < MAX_OFFERED_NAME_BYTES; i++)
        name[i] = (char)(strchr(accepted, own[i]) ? own[i] : '_');
    if (strlen(own) > MAX_OFFERED_NAME_BYTES) {
        uint8_t digest[OA__SHA256_BYTES];
        oa__sha256(own, strlen(own), digest);
        oa__hex_encode(digest, NAME_HASH_BYTES,
                       &name[MAX_OFFERED_NAME_BYTES - 2 * NAME_HASH_BYTES]);
    }
    return oa_value_new_string(name);
}

static oa_status describe_all(const oa__tool_source *source, const oa_cancel *cancel,
                              oa_value **out, oa_error **err) {
    OA_TRY(list_tools(source, cancel, out, err));
    for (size_t i = 0; oa__policy_bound(oa__source_policy(source)) && i < oa_value_count(*out);
         i++) {
        OA_AUTO(oa_value) description = oa_value_ref(oa_value_at(*out, i));
        OA_TRY(oa__policy_hide_bound(oa__source_policy(source), &description, err));
        OA_TRY(oa_value_set_at(out, i, description, err));
    }
    return OA_OK;
}

static oa_status describe(const oa__tool_source *source, const oa_cancel *cancel, oa_value **out,
                          oa_error **err) {
    if (source->server && !source->name)
        return describe_all(source, cancel, out, err);
    OA_AUTO(oa_tool) tool = NULL;
    OA_TRY(oa__source_tool(source, cancel, &tool, err));
    return oa_value_append(out, oa_tool_describe(tool), err);
}

/* `taken` maps each offered name to the tool's own. A tool that is listed twice is offered once. */
static oa_status offer(const oa_value *description, oa_value **taken, oa_value **list,
                       oa_error **err) {
    const oa_value *own = oa_value_get(description, "name");
    OA_AUTO(oa_value) name = offered_name_of(description);
    OA_TRY(oa__made(name, err));
    const oa_value *earlier = oa_value_find(*taken, name);
    if (earlier && oa_value_equal(earlier, own))
        return OA_OK;
    if (earlier)
        return oa_fail(err, OA_ERR_INVALID,
                       "a model would see both \"%s\" and \"%s\" as \"%s\"; rename one",
                       oa_value_string(earlier), oa_value_string(own), oa_value_string(name));
    OA_TRY(oa_value_put(taken, name, own, err));
    OA_AUTO(oa_value) parameters = NULL;
    OA_TRY(oa__offered_schema(oa_value_get(description, "parameters"), &parameters, err));
    oa_value *offered = oa_value_ref(description);
    oa__map_put_ref(&offered, "parameters", parameters);
    oa__map_put_ref(&offered, "name", name);
    return oa_value_append_take(list, &offered, err);
}

oa_status oa__toolbox_offer(const oa__toolbox *box, const oa_cancel *cancel, oa_value **out,
                            oa_error **err) {
    OA_AUTO(oa_value) taken = NULL;
    OA_AUTO(oa_value) list = NULL;
    for (size_t i = 0; i < box->count; i++) {
        OA_AUTO(oa_value) descriptions = NULL;
        OA_TRY(oa__source_check_program(&box->sources[i], err));
        OA_TRY(describe(&box->sources[i], cancel, &descriptions, err));
        for (size_t k = 0; k < oa_value_count(descriptions); k++)
            OA_TRY(offer(oa_value_at(descriptions, k), &taken, &list, err));
    }
    *out = OA_MOVE(list);
    return OA_OK;
}

static oa_status find_in(oa__tool_source source, const oa_value *offered_name,
                         const oa_cancel *cancel, oa_tool **out, oa_error **err) {
    OA_AUTO(oa_value) descriptions = NULL;
    OA_TRY(describe(&source, cancel, &descriptions, err));
    for (size_t i = 0; i < oa_value_count(descriptions); i++) {
        OA_AUTO(oa_value) name = offered_name_of(oa_value_at(descriptions, i));
        OA_TRY(oa__made(name, err));
        source.name = oa_value_string(oa_value_get(oa_value_at(descriptions, i), "name"));
        if (oa_value_equal(name, offered_name))
            return oa__source_tool(&source, cancel, out, err);
    }
    return OA_OK;
}

oa_status oa__toolbox_find(const oa__toolbox *box, const oa_value *offered_name,
                           const oa_cancel *cancel, oa_tool **out, oa_error **err) {
    *out = NULL;
    for (size_t i = 0; i < box->count && !*out; i++)
        OA_TRY(find_in(box->sources[i], offered_name, cancel, out, err));
    return OA_OK;
}
