/* `renders_prompt` and `renders_prompt_group`, from the records under `prompt_backend`. */
#include "telemetry.h"

static const oa_value *prompt_record(const fx *name) {
    const fx *backend = fx_get(fx_case(), "prompt_backend");
    fx_choice(fx_get(backend, "type"), "filesystem|mock_with_langfuse_reference");
    return fx_value(fx_get(fx_get(backend, "prompts"), fx_string(name)));
}

const oa_value *rendered_prompt(const fx *name) {
    OA_AUTO(oa_prompt) prompt = NULL;
    oa_value *rendered = NULL;
    MUST(oa_prompt_new(prompt_record(name), &prompt, WHY));
    MUST(oa_prompt_render(prompt, fx_value(fx_get(fx_case(), "render_variables")), NULL, &rendered,
                          WHY));
    return keep(rendered);
}

static oa_status use(oa_llm_request *request, const oa_value *rendered) {
    request->prompt = rendered;
    request->messages = oa_value_get(rendered, "messages");
    return OA_OK;
}

static oa_status render_one(oa_llm_request *request, const fx *name, oa_error **err) {
    (void)err;
    return use(request, rendered_prompt(name));
}

static oa_status render_group(oa_llm_request *request, const fx *spec, oa_error **err) {
    const oa_value *members = NULL;
    oa_value *group = NULL;
    FX_EACH (name, fx_get(spec, "members"))
        push(&members, rendered_prompt(name));
    OA_TRY(oa_prompt_group(fx_string(fx_get(spec, "group_name")), members, &group, err));
    return use(request, last_of(where(oa_value_get(keep(group), "members"), "name",
                                      fx_value(fx_get(spec, "active_prompt")))));
}

REGISTER(llm_directive, "observability", {"renders_prompt", render_one},
         {"renders_prompt_group", render_group});
