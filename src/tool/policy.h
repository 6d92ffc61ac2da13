/* A compiled oa_tool_policy: what is bound, when a call needs approval, and whether calls overlap.
 * It is immutable, and the tools of one MCP server may share it. */
#ifndef OA_TOOL_POLICY_H
#define OA_TOOL_POLICY_H

#include "base/memory.h"
#include "tool/value_template.h"

#include <openarmature/tool.h>

/* The type of the failure when a bound argument has no value that can be used. */
#define OA__BIND_FAILED "bind_failed"

typedef struct oa__tool_policy {
    oa__refs refs;
    oa_value *bound; /* a map whose keys are the bound arguments, or NULL */
    oa__value_template *bind;
    oa_value *bind_variables; /* what that reads, as oa__template_variables() has it */
    oa__template *approval_when;
    double expires_s;
    bool approval, parallel;
} oa__tool_policy;

OA_CHECKED oa_status oa__tool_policy_new(const oa_tool_policy *given, oa__tool_policy **out,
                                         oa_error **err);
oa__tool_policy *oa__tool_policy_ref(oa__tool_policy *policy);
void oa__tool_policy_free(oa__tool_policy *policy);
OA_DEFINE_AUTO(oa__tool_policy);

/* Refuses names that do not go with the tool's parameters. */
OA_CHECKED oa_status oa__policy_check_tool(const oa__tool_policy *policy, const oa_tool *tool,
                                           oa_error **err);

/* The rest accept a NULL policy, or a tool without one. */

const oa_value *oa__policy_bound(const oa__tool_policy *policy);
bool oa__policy_is_parallel(const oa__tool_policy *policy);
bool oa__policy_may_ask(const oa__tool_policy *policy);
/* Whether this call needs approval. Its arguments are bound, and fit the parameters. */
OA_CHECKED oa_status oa__policy_asks(const oa_tool *tool, const oa_tool_request *request, bool *out,
                                     oa_error **err);

/* What the templates of a call see: its arguments and `meta`. The caller frees `*meta`. */
OA_CHECKED oa_status oa__call_names(const oa_value *parameters, const oa_tool_request *request,
                                    oa_value **meta, oa__template_names *out, oa_error **err);

/* bind.c */

/* Whether a schema of arguments has a property of that name. */
bool oa__declares(const oa_value *parameters, const oa_value *name);
/* Takes the bound arguments out of the `parameters` of a tool's description. */
OA_CHECKED oa_status oa__policy_hide_bound(const oa__tool_policy *policy, oa_value **description,
                                           oa_error **err);
/* The schema of the arguments that a person may put in place of these: bound ones cannot change. */
OA_CHECKED oa_status oa__policy_editable(const oa_tool *tool, const oa_value *arguments,
                                         oa_value **out, oa_error **err);
/* Sets the bound arguments, last, if `*arguments` is a map. `step` may be NULL. */
OA_CHECKED oa_status oa__policy_bind(const oa_tool *tool, const oa_step *step, oa_value **arguments,
                                     oa_error **err);
/* Takes the bound arguments out of a map. */
OA_CHECKED oa_status oa__policy_drop_bound(const oa__tool_policy *policy, oa_value **arguments,
                                           oa_error **err);
/* Takes out only those that the parameters know nothing of. */
OA_CHECKED oa_status oa__policy_drop_undeclared(const oa_tool *tool, oa_value **arguments,
                                                oa_error **err);
/* Fails with OA__BIND_FAILED if a bound argument is among a failed validation's violations. */
OA_CHECKED oa_status oa__policy_check_violations(const oa__tool_policy *policy,
                                                 const oa_error *violations, oa_error **err);

#endif
