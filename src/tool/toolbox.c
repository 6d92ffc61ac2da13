/* Lists and finds the tools of an agent or a `tool` node, which call it as they run. It assumes
 * that an MCP server's tools are known only once the server has answered. */
#include "tool/toolbox.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/value/builders.h"
#include "tool/approval.h"
#include "tool/mcp/server.h"
#include "tool/offered_schema.h"
#include "tool/program.h"

#include <string.h>

enum {
    MAX_OFFERED_NAME_BYTES = 64,
    NAME_HASH_BYTES = 4
};

bool oa__source_needs_approval(const oa__tool_source *source) {
    return source->tool ? oa__tool_needs_approval(source->tool)
                        : oa__mcp_needs_approval(source->server, source->name);
}

oa_status oa__source_check_program(const oa__tool_source *source, oa_error **err) {
    return source->program ? oa__program_check(source->program, source->directory, err) : OA_OK;
}

oa_status oa__source_tool(const oa__tool_source *source, const oa_cancel *cancel, oa_tool **out,
                          oa_error **err) {
    if (!source->tool)
        return oa_mcp_find_tool(source->server, source->name, cancel, out, err);
    *out = oa_tool_ref(source->tool);
    return OA_OK;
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

static oa_status describe(const oa__tool_source *source, const oa_cancel *cancel, oa_value **out,
                          oa_error **err) {
    if (source->server && !source->name)
        return oa_mcp_list_tools(source->server, cancel, out, err);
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
