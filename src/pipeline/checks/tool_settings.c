/* Finds the mistakes in how a command or an MCP server is started: a template where there is none,
 * and a program that is not there. It also places the mistakes in a tool's own templates. The files
 * of tools/ call it once the keys are read. It starts nothing. */
#include "pipeline/checks/checks.h"

#include "base/value/builders.h"
#include "tool/program.h"

#include <string.h>

static bool is_field(const oa__loader *loader, const oa_value *name) {
    oa__item *graphs = oa__given(loader->root, "graphs");
    for (size_t i = 0; i < oa__count_of(graphs); i++)
        if (oa_value_find(oa__value_of(oa__given(graphs->entries[i].node, "state")), name))
            return true;
    return oa_value_find(oa__value_of(oa__given(loader->root, "state")), name) != NULL;
}

/* Other programs have double braces too: Go's `{{.State}}` does not compile, and `{{name}}` in a
 * script is taken for ours only if the file has that name. */
static oa_status check_text(const oa__loader *loader, oa__item *item, const oa_value *parameters,
                            oa_error **err) {
    const char *text = oa__text_of(item);
    OA_AUTO(oa__template) template = NULL;
    if (!text || !strstr(text, "{{"))
        return OA_OK;
    oa_status status =
        oa__template_compile(text, OA_TERMINATED, OA__TEMPLATE_VALUE, &template, NULL);
    if (status)
        return status == OA_ERR_NOMEM ? oa__nomem(err) : OA_OK;
    const oa_value *used = oa__template_variables(template);
    for (size_t i = 0; i < oa_value_count(used); i++) {
        const oa_value *name = oa_value_key_at(used, i);
        if (!strstr(text, "{{ ") && strncmp(text, "{{", 2) != 0 && !oa__value_is(name, "meta") &&
            !is_field(loader, name) && !oa_value_find(parameters, name))
            continue;
        status = oa_fail(err, OA_ERR_INVALID,
                         "\"{{ %.80s }}\" would be sent as it stands, since this is no template; "
                         "pass the value in the call's arguments or with \"bind\", or write ${VAR} "
                         "for a variable of the environment",
                         oa_value_string(name));
        return oa__locate_error_in(loader, item, oa_value_at(used, i), status, err);
    }
    return OA_OK;
}

oa_status oa__check_tool(oa__loader *loader, oa__item *map, const oa_value *settings,
                         oa_error **err) {
    static const char *const keys[] = {"command", "env", "url", "headers"};
    const oa_value *parameters = oa_value_get(oa_value_get(settings, "parameters"), "properties");
    for (size_t i = 0; i < OA__COUNT(keys); i++) {
        oa__item *item = oa__given(map, keys[i]);
        OA_TRY(check_text(loader, item, parameters, err));
        for (size_t k = 0; k < oa__count_of(item); k++)
            OA_TRY(check_text(loader, item->entries[k].node, parameters, err));
    }
    const char *program = oa_value_string(oa_value_at(oa_value_get(settings, "command"), 0));
    OA_AUTO(oa_error) problem = NULL;
    oa_status status =
        program ? oa__program_check(program, oa__directory_of(map, "command"), &problem) : OA_OK;
    if (status == OA_OK || status == OA_ERR_NOMEM)
        return status ? oa__nomem(err) : OA_OK;
    return oa__note_missing(loader, oa__given(map, "command"), oa_error_summary(problem), err);
}

oa_status oa__check_tool_templates(oa__loader *loader, oa__item *item, const oa_value *known,
                                   oa_error **err) {
    for (size_t i = 0; i < oa__count_of(item); i++)
        OA_TRY(oa__check_tool_templates(loader, item->entries[i].node, known, err));
    if (!oa__is(item, OA_KIND_STRING))
        return OA_OK;
    OA_AUTO(oa__template) template = NULL;
    oa_status status = oa__template_compile(oa__text_of(item), oa_value_count(item->text),
                                            OA__TEMPLATE_TEXT, &template, err);
    if (status)
        return oa__locate_error_in(loader, item, oa_error_fields(*err), status, err);
    const oa_value *used = oa__template_variables(template);
    for (size_t i = 0; known && i < oa_value_count(used); i++) {
        const char *name = oa_value_string(oa_value_key_at(used, i));
        if (!oa_value_get(known, name) && strcmp(name, "meta") != 0)
            return oa__locate_error_in(loader, item, oa_value_at(used, i),
                                       oa__fail_unknown("parameter", name, known, err), err);
    }
    return OA_OK;
}
