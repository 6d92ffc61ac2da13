/* The public oa_tool: a name, a schema and a function. Users and each kind of tool make one here,
 * and call.c runs it. A tool never changes once its maker has handed it out. */
#include "tool/tool.h"

#include "base/options.h"
#include "base/value/builders.h"

static oa_status define(oa_tool *tool, const oa_tool_options *options, oa_error **err) {
    if (!tool->function || !options->name || !*options->name)
        return oa_fail(err, OA_ERR_INVALID, "a tool needs a name and a function");
    oa_value *parameters = options->parameters
                               ? oa_value_ref(options->parameters)
                               : oa_value_pack("{s:s, s:{}}", "type", "object", "properties");
    tool->description =
        oa_value_pack("{s:s, s:s, s:t}", "name", options->name, "description",
                      options->description ? options->description : "", "parameters", parameters);
    OA_TRY(oa__made(tool->description, err));
    tool->parameters = oa_value_ref(parameters);
    oa_status status = oa__schema_compile(parameters, &tool->schema, err);
    return status ? oa_error_wrap(err, status, "the parameters of \"%s\"", options->name) : OA_OK;
}

oa_status oa_tool_new_sized(oa_tool_fn function, const oa_tool_options *options, size_t size,
                            oa_tool **out, oa_error **err) {
    *out = NULL;
    oa_tool_options known;
    oa_status status = OA__READ_OPTIONS(known, options, size, err);
    OA_AUTO(oa_tool) tool = OA__NEW_OWNER(oa_tool, known.data, known.free_data);
    OA_TRY(oa__made(tool, err));
    *tool = (oa_tool){.refs = 1,
                      .function = function,
                      .data = known.data,
                      .free_data = known.free_data,
                      .needs_approval = oa__switch_is_on(known.approval, false)};
    OA_TRY(status);
    OA_TRY(define(tool, &known, err));
    *out = OA_MOVE(tool);
    return OA_OK;
}

oa_status oa__tool_derive(oa_tool *base, oa__tool_policy *policy, oa_tool **out, oa_error **err) {
    OA_AUTO(oa_value) description = oa_value_ref(base->description);
    OA_TRY(oa__policy_hide_bound(policy, &description, err));
    oa_tool *tool = OA__NEW(oa_tool);
    OA_TRY(oa__made(tool, err));
    *tool = (oa_tool){.refs = 1,
                      .description = OA_MOVE(description),
                      .parameters = base->parameters,
                      .schema = base->schema,
                      .function = base->function,
                      .data = base->data,
                      .needs_approval = base->needs_approval,
                      .is_remote = base->is_remote,
                      .graph = base->graph,
                      .policy = oa__tool_policy_ref(policy),
                      .base = oa_tool_ref(base)};
    *out = tool;
    return OA_OK;
}

oa_status oa_tool_with_policy_sized(oa_tool *tool, const oa_tool_policy *policy, size_t size,
                                    oa_tool **out, oa_error **err) {
    *out = NULL;
    oa_tool_policy known;
    OA_TRY(OA__READ_OPTIONS(known, policy, size, err));
    if (!tool || tool->policy)
        return oa_fail(err, OA_ERR_INVALID, "a policy needs a tool that has none yet");
    OA_AUTO(oa__tool_policy) compiled = NULL;
    OA_TRY(oa__tool_policy_new(&known, &compiled, err));
    OA_TRY(oa__policy_check_tool(compiled, tool, err));
    return oa__tool_derive(tool, compiled, out, err);
}

oa_tool *oa_tool_ref(oa_tool *tool) {
    if (tool)
        oa__retain(&tool->refs);
    return tool;
}

void oa_tool_free(oa_tool *tool) {
    if (!tool || !oa__release(&tool->refs))
        return;
    if (tool->free_data)
        tool->free_data(tool->data);
    if (!tool->base) {
        oa__schema_free(tool->schema);
        oa_value_free(tool->parameters);
    }
    oa_tool_free(tool->base);
    oa__tool_policy_free(tool->policy);
    oa_value_free(tool->description);
    oa__free(tool);
}

const oa_value *oa_tool_describe(const oa_tool *tool) {
    return tool ? tool->description : NULL;
}

const char *oa__tool_name(const oa_tool *tool) {
    return oa_value_string(oa_value_get(tool->description, "name"));
}
