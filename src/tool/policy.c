/* Compiles a tool's policy, checks it against the tool, and decides whether a call needs approval.
 * tool.c, call.c and the loader of pipeline files call it. bind.c applies its `bind`. */
#include "tool/policy.h"

#include "base/log.h"
#include "base/suggest.h"
#include "base/value/builders.h"
#include "tool/tool.h"

/* Shorter names, such as `id` and `ip`, are alike by chance. */
#define MIN_MISSPELT_LENGTH 4

static oa_status compile(oa__tool_policy *policy, const oa_tool_policy *given, oa_error **err) {
    if (policy->bound && oa_value_kind(policy->bound) != OA_KIND_MAP)
        return oa_fail(err, OA_ERR_INVALID, "bind must be a map from arguments to values");
    oa_status status = oa__value_template_compile(policy->bound, OA__TEMPLATE_VALUE,
                                                  &policy->bind_variables, &policy->bind, err);
    if (status)
        return oa_error_wrap(err, status, "bind");
    if (given->approval_when)
        status = oa__template_compile(given->approval_when, OA_TERMINATED, OA__TEMPLATE_EXPRESSION,
                                      &policy->approval_when, err);
    return status ? oa_error_wrap(err, status, "the condition for approval") : OA_OK;
}

oa_status oa__tool_policy_new(const oa_tool_policy *given, oa__tool_policy **out, oa_error **err) {
    OA_AUTO(oa__tool_policy) policy = OA__NEW(oa__tool_policy);
    OA_TRY(oa__made(policy, err));
    *policy = (oa__tool_policy){.refs = 1,
                                .bound = oa_value_ref(oa__present(given->bind)),
                                .expires_s = given->expires_s,
                                .approval = given->approval == OA_ON,
                                .parallel = given->parallel == OA_ON};
    OA_TRY(compile(policy, given, err));
    *out = OA_MOVE(policy);
    return OA_OK;
}

oa__tool_policy *oa__tool_policy_ref(oa__tool_policy *policy) {
    oa__retain(&policy->refs);
    return policy;
}

void oa__tool_policy_free(oa__tool_policy *policy) {
    if (!policy || !oa__release(&policy->refs))
        return;
    oa_value_free(policy->bound);
    oa__value_template_free(policy->bind);
    oa_value_free(policy->bind_variables);
    oa__template_free(policy->approval_when);
    oa__free(policy);
}

const oa_value *oa__policy_bound(const oa__tool_policy *policy) {
    return policy ? policy->bound : NULL;
}

bool oa__policy_is_parallel(const oa__tool_policy *policy) {
    return policy && policy->parallel;
}

bool oa__policy_may_ask(const oa__tool_policy *policy) {
    return policy && (policy->approval || policy->approval_when);
}

/* A misspelt name would leave the real parameter to the model. */
static oa_status check_spelling(const oa__tool_policy *policy, const oa_tool *tool,
                                const oa_value *name, oa_error **err) {
    const oa_value *properties = oa_value_get(tool->parameters, "properties");
    if (oa__declares(tool->parameters, name) || oa_value_count(name) < MIN_MISSPELT_LENGTH)
        return OA_OK;
    for (size_t i = 0; oa_value_key_at(properties, i); i++) {
        const oa_value *like = oa_value_key_at(properties, i);
        if (!oa_value_find(policy->bound, like) &&
            oa__edit_distance(oa_value_string(name), oa_value_string(like)) <= 1)
            return oa_fail(err, OA_ERR_INVALID,
                           "\"%.80s\" is bound, which leaves the parameter \"%.80s\" to the model; "
                           "correct the name, or declare both",
                           oa_value_string(name), oa_value_string(like));
    }
    return OA_OK;
}

static oa_status check_condition(const oa__tool_policy *policy, const oa_tool *tool,
                                 const oa_value *used, oa_error **err) {
    for (size_t i = 0; i < oa_value_count(used); i++) {
        const oa_value *name = oa_value_key_at(used, i);
        if (oa__value_is(name, "meta") || oa__declares(tool->parameters, name) ||
            oa_value_find(policy->bound, name))
            continue;
        oa_status status = oa__fail_unknown("parameter", oa_value_string(name),
                                            oa_value_get(tool->parameters, "properties"), err);
        return oa_error_wrap(err, status,
                             "approval must be true, false or a condition over the parameters");
    }
    return OA_OK;
}

oa_status oa__policy_check_tool(const oa__tool_policy *policy, const oa_tool *tool,
                                oa_error **err) {
    const oa_value *used =
        policy->approval_when ? oa__template_variables(policy->approval_when) : NULL;
    for (size_t i = 0; i < oa_value_count(policy->bound); i++) {
        const oa_value *name = oa_value_key_at(policy->bound, i);
        OA_TRY(check_spelling(policy, tool, name, err));
        if (tool->check_bound && !oa_value_find(used, name))
            OA_TRY(tool->check_bound(tool, name, err));
    }
    return check_condition(policy, tool, used, err);
}

/* A model cannot replace the metadata by inventing an argument of that name. */
oa_status oa__call_names(const oa_value *parameters, const oa_tool_request *request,
                         oa_value **meta, oa__template_names *out, oa_error **err) {
    const oa_value *properties = oa_value_get(parameters, "properties");
    if (!oa_value_get(properties, "meta"))
        OA_TRY(oa_value_set(meta, "meta", oa_step_metadata(request->step), err));
    *out = (oa__template_names){{*meta, request->arguments}, properties};
    return OA_OK;
}

oa_status oa__policy_asks(const oa_tool *tool, const oa_tool_request *request, bool *out,
                          oa_error **err) {
    const oa__tool_policy *policy = tool->policy;
    *out = policy && policy->approval;
    if (*out || !policy || !policy->approval_when)
        return OA_OK;
    OA_AUTO(oa_value) meta = NULL;
    oa__template_names names;
    OA_TRY(oa__call_names(tool->parameters, request, &meta, &names, err));
    OA_AUTO(oa_error) problem = NULL;
    oa_status status =
        oa__template_test(policy->approval_when, names.maps, OA__COUNT(names.maps), out, &problem);
    if (status == OA_OK || status == OA_ERR_NOMEM)
        return status ? oa__nomem(err) : OA_OK;
    *out = true;
    if (!oa_step_signal(request->step))
        oa__log(
            OA_LOG_WARNING,
            "a call of \"%.200s\" needs approval, since its condition cannot be computed: %.300s",
            oa__tool_name(tool), oa_error_summary(problem));
    return OA_OK;
}
