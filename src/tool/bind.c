/* Applies a policy's `bind`: hides those arguments from models, and sets them for each call. call.c
 * and toolbox.c call it. It assumes that a model may send a bound argument all the same, and that
 * an empty value, such as a tenant's, would widen what the tool reaches. */
#include "base/error.h"
#include "base/value/builders.h"
#include "graph/run/invocation.h"
#include "tool/tool.h"

#include <string.h>

/* The keywords under which other schemas of the same object stand. */
static const char *const alternatives[] = {"allOf", "anyOf", "oneOf"};

bool oa__declares(const oa_value *parameters, const oa_value *name) {
    const oa_value *required = oa_value_get(parameters, "required");
    for (size_t i = 0; i < oa_value_count(required); i++)
        if (oa_value_equal(oa_value_at(required, i), name))
            return true;
    for (size_t k = 0; k < OA__COUNT(alternatives); k++) {
        const oa_value *schemas = oa_value_get(parameters, alternatives[k]);
        for (size_t i = 0; i < oa_value_count(schemas); i++)
            if (oa__declares(oa_value_at(schemas, i), name))
                return true;
    }
    return oa_value_find(oa_value_get(parameters, "properties"), name) != NULL;
}

oa_status oa__policy_drop_bound(const oa__tool_policy *policy, oa_value **arguments,
                                oa_error **err) {
    const oa_value *bound = oa__policy_bound(policy);
    for (size_t i = 0; oa_value_kind(*arguments) == OA_KIND_MAP && i < oa_value_count(bound); i++)
        OA_TRY(oa_value_remove(arguments, oa_value_string(oa_value_key_at(bound, i)), err));
    return OA_OK;
}

static oa_value *unless_bound(const oa_value *name, const void *bound) {
    return oa_value_find(bound, name) ? oa_value_new_null() : oa_value_ref(name);
}

/* NULL if memory ran out. */
static oa_value *without_bound(const oa_value *schema, const void *context) {
    const oa__tool_policy *policy = context;
    oa_value *hidden = oa_value_ref(schema);
    OA_AUTO(oa_value) properties = oa_value_ref(oa_value_get(schema, "properties"));
    if (properties)
        oa__map_put(&hidden, "properties",
                    oa__policy_drop_bound(policy, &properties, NULL) ? NULL : OA_MOVE(properties));
    if (oa_value_get(schema, "required"))
        oa__map_put(
            &hidden, "required",
            oa__list_convert(oa_value_get(schema, "required"), unless_bound, policy->bound));
    for (size_t k = 0; k < OA__COUNT(alternatives); k++)
        if (oa_value_get(schema, alternatives[k]))
            oa__map_put(
                &hidden, alternatives[k],
                oa__list_convert(oa_value_get(schema, alternatives[k]), without_bound, policy));
    return hidden;
}

oa_status oa__policy_hide_bound(const oa__tool_policy *policy, oa_value **description,
                                oa_error **err) {
    if (!oa__policy_bound(policy))
        return OA_OK;
    oa_value *hidden = without_bound(oa_value_get(*description, "parameters"), policy);
    return oa_value_set_take(description, "parameters", &hidden, err);
}

oa_status oa__policy_editable(const oa_tool *tool, const oa_value *arguments, oa_value **out,
                              oa_error **err) {
    const oa_value *bound = oa__policy_bound(tool->policy);
    *out = oa_value_ref(oa_value_get(tool->description, "parameters"));
    OA_AUTO(oa_value) properties = oa_value_ref(oa_value_get(*out, "properties"));
    for (size_t i = 0; i < oa_value_count(bound); i++) {
        const oa_value *name = oa_value_key_at(bound, i);
        OA_AUTO(oa_value) fixed = oa_value_pack("{s:v}", "const", oa_value_find(arguments, name));
        OA_TRY(oa_value_put(&properties, name, fixed, err));
    }
    return oa_value_count(bound) ? oa_value_set(out, "properties", properties, err) : OA_OK;
}

static bool is_blank(const oa_value *value) {
    const char *text = oa_value_string(value);
    return text ? text[strspn(text, " \t\r\n")] == '\0' : !oa__present(value);
}

static oa_status refuse_blank(const oa__buffer *before, const oa_value *value, oa_value **out,
                              oa_error **err) {
    (void)before, (void)out;
    return is_blank(value) ? oa_fail(err, OA_ERR_INVALID, "its value is empty") : OA_OK;
}

/* A list or a map with nothing in it would filter nothing. */
static oa_status check_filled(const oa_value *value, oa_error **err) {
    bool has_members = oa_value_kind(value) == OA_KIND_LIST || oa_value_kind(value) == OA_KIND_MAP;
    if (!has_members || oa_value_count(value) == 0)
        return refuse_blank(NULL, has_members ? NULL : value, NULL, err);
    for (size_t i = 0; i < oa_value_count(value); i++) {
        const char *key = oa_value_string(oa_value_key_at(value, i));
        oa_status status = check_filled(oa_value_at(value, i), err);
        if (status)
            return key ? oa_error_wrap(err, status, "\"%.80s\"", key) : status;
    }
    return OA_OK;
}

/* An agent's own fields are no concern of its tools, so they see those of the graph around it. */
static const oa_value *state_for(const oa_step *step) {
    const oa__frame *frame = step && step->dispatch ? step->dispatch->frame : NULL;
    if (frame && !frame->graph->is_agent)
        return oa_step_state(step);
    while (frame && frame->graph->is_agent)
        frame = frame->parent;
    return frame ? frame->state : NULL;
}

static oa_status render(const oa__tool_policy *policy, const oa_step *step, oa_value **out,
                        oa_error **err) {
    OA_AUTO(oa_value) meta = NULL;
    OA_TRY(oa_value_set(&meta, "meta", oa_step_metadata(step), err));
    oa__template_names names = {{state_for(step), meta}};
    OA_AUTO(oa_error) problem = NULL;
    oa_status status = oa__value_template_render(policy->bind, &names, refuse_blank, out, &problem);
    if (status == OA_OK)
        status = check_filled(*out, &problem);
    if (status == OA_OK || status == OA_ERR_NOMEM)
        return status ? oa__nomem(err) : OA_OK;
    return oa_fail_with(err, OA_ERR_INVALID, &(oa_error_options){.type = OA__BIND_FAILED},
                        "cannot bind %s", oa_error_summary(problem));
}

oa_status oa__policy_drop_undeclared(const oa_tool *tool, oa_value **arguments, oa_error **err) {
    const oa_value *bound = oa__policy_bound(tool->policy);
    /* What a reference leads to may declare any of them. */
    if (oa_value_get(tool->parameters, "$ref"))
        return OA_OK;
    for (size_t i = 0; i < oa_value_count(bound); i++)
        if (!oa__declares(tool->parameters, oa_value_key_at(bound, i)))
            OA_TRY(oa_value_remove(arguments, oa_value_string(oa_value_key_at(bound, i)), err));
    return OA_OK;
}

oa_status oa__policy_bind(const oa_tool *tool, const oa_step *step, oa_value **arguments,
                          oa_error **err) {
    if (!oa_value_count(oa__policy_bound(tool->policy)) || oa_value_kind(*arguments) != OA_KIND_MAP)
        return OA_OK;
    OA_AUTO(oa_value) values = NULL;
    OA_TRY(render(tool->policy, step, &values, err));
    /* One policy covers all of a server's tools, of which some refuse what they do not declare. */
    const oa_value *others = oa_value_get(tool->parameters, "additionalProperties");
    if (tool->is_remote && oa_value_kind(others) == OA_KIND_BOOL && !oa_value_bool(others))
        OA_TRY(oa__policy_drop_undeclared(tool, &values, err));
    OA_TRY(oa__policy_drop_bound(tool->policy, arguments, err));
    return oa_value_extend(arguments, values, err);
}

static bool points_into(const char *pointer, const oa_value *name) {
    return pointer && *pointer == '/' && strcspn(pointer + 1, "/") == oa_value_count(name) &&
           strncmp(pointer + 1, oa_value_string(name), oa_value_count(name)) == 0;
}

oa_status oa__policy_check_violations(const oa__tool_policy *policy, const oa_error *violations,
                                      oa_error **err) {
    const oa_value *bound = oa__policy_bound(policy);
    const oa_value *list = oa_value_get(oa_error_fields(violations), "violations");
    for (size_t k = 0; k < oa_value_count(bound); k++) {
        const oa_value *name = oa_value_key_at(bound, k);
        for (size_t i = 0; i < oa_value_count(list); i++) {
            const oa_value *violation = oa_value_at(list, i);
            if (points_into(oa_value_string(oa_value_get(violation, "pointer")), name))
                return oa_fail_with(
                    err, OA_ERR_INVALID, &(oa_error_options){.type = OA__BIND_FAILED},
                    "cannot bind \"%.80s\": its value does not fit the parameter's \"%s\"",
                    oa_value_string(name), oa_value_string(oa_value_get(violation, "keyword")));
        }
    }
    return OA_OK;
}
