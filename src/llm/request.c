#include "llm/request.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/options.h"
#include "llm/message.h"

#define INVALID(err, ...) oa__fail_as(err, "provider_invalid_request", NULL, __VA_ARGS__)

static bool is_integer(const oa_value *value) {
    return oa_value_kind(value) == OA_KIND_INT;
}

static bool is_number(const oa_value *value) {
    return is_integer(value) || oa_value_kind(value) == OA_KIND_FLOAT;
}

static bool is_string_list(const oa_value *value) {
    for (size_t i = 0; i < oa_value_count(value); i++)
        if (!oa_value_string(oa_value_at(value, i)))
            return false;
    return oa_value_kind(value) == OA_KIND_LIST;
}

static const struct {
    const char *name;
    bool (*accepts)(const oa_value *value);
    const char *expected;
} settings[OA__SETTING_COUNT] = {
    [OA__TEMPERATURE] = {"temperature", is_number, "a number"},
    [OA__MAX_TOKENS] = {"max_tokens", is_integer, "an integer"},
    [OA__TOP_P] = {"top_p", is_number, "a number"},
    [OA__SEED] = {"seed", is_integer, "an integer"},
    [OA__FREQUENCY_PENALTY] = {"frequency_penalty", is_number, "a number"},
    [OA__PRESENCE_PENALTY] = {"presence_penalty", is_number, "a number"},
    [OA__STOP_SEQUENCES] = {"stop_sequences", is_string_list, "a list of strings"},
};

const char *oa__setting_name(oa__setting setting) {
    return settings[setting].name;
}

static oa_status apply_setting(const oa_value *key, const oa_value *value, oa_value **declared,
                               oa_value **extras, oa_error **err) {
    for (size_t i = 0; i < OA__SETTING_COUNT; i++) {
        if (!oa__value_is(key, settings[i].name))
            continue;
        if (!settings[i].accepts(value))
            return INVALID(err, "config: %s must be %s", settings[i].name, settings[i].expected);
        /* Telemetry types these as doubles, and 1 and 1.0 must give the same bytes. */
        if (settings[i].accepts == is_number)
            return oa_value_set_take(declared, settings[i].name,
                                     OA_TEMP(oa_value_new_float(oa_value_float(value))), err);
        return oa_value_put(declared, key, value, err);
    }
    if (!oa__value_is(key, "extras"))
        return oa_value_put(extras, key, value, err);
    if (oa_value_kind(value) != OA_KIND_MAP)
        return INVALID(err, "config: extras must be a map");
    for (size_t i = 0; i < oa_value_count(value); i++)
        if (oa__present(oa_value_at(value, i)))
            OA_TRY(oa_value_put(extras, oa_value_key_at(value, i), oa_value_at(value, i), err));
    return OA_OK;
}

oa_status oa__request_configure(oa_value **request, const oa_value *config, oa_error **err) {
    if (!oa__present(config))
        return OA_OK;
    if (oa_value_kind(config) != OA_KIND_MAP)
        return INVALID(err, "a config must be a map");
    OA_AUTO(oa_value) declared = oa_value_ref(oa_value_get(*request, "config"));
    OA_AUTO(oa_value) extras = oa_value_ref(oa_value_get(*request, "extras"));
    for (size_t i = 0; i < oa_value_count(config); i++)
        if (oa__present(oa_value_at(config, i)))
            OA_TRY(apply_setting(oa_value_key_at(config, i), oa_value_at(config, i), &declared,
                                 &extras, err));
    OA_TRY(oa_value_set(request, "config", declared, err));
    return oa_value_set(request, "extras", extras, err);
}

static oa_status compile_object_schema(const oa_value *document, const char *what, oa__schema **out,
                                       oa_error **err) {
    if (!oa__field_is(document, "type", "object"))
        return INVALID(err, "%s must be a JSON Schema with \"type\": \"object\"", what);
    OA_AUTO(oa_error) fault = NULL;
    oa_status status = oa__schema_compile(document, out, &fault);
    if (status == OA_ERR_NOMEM)
        return oa__nomem(err);
    return status ? INVALID(err, "%s: %s", what, oa_error_summary(fault)) : OA_OK;
}

static oa_status expect_tool(const oa_value *tool, size_t index, oa__expectations *expectations,
                             oa_error **err) {
    const oa_value *name = oa__field_text(tool, "name");
    const oa_value *description = oa__field(tool, "description");
    if (!name || (description && !oa_value_string(description)))
        return INVALID(err, "its name and description must be strings");
    if (oa_value_find(expectations->tool_places, name))
        return INVALID(err, "an earlier tool has the same name");
    OA_AUTO(oa_value) place = oa_value_new_int((int64_t)index);
    OA_TRY(oa_value_put(&expectations->tool_places, name, place, err));
    return compile_object_schema(oa_value_get(tool, "parameters"), "parameters",
                                 &expectations->parameters[index], err);
}

static oa_status expect_tools(const oa_value *tools, oa__expectations *expectations,
                              oa_error **err) {
    if (!tools)
        return OA_OK;
    if (oa_value_kind(tools) != OA_KIND_LIST)
        return INVALID(err, "tools must be a list");
    expectations->parameters =
        (oa__schema **)oa__calloc(oa_value_count(tools), sizeof(oa__schema *));
    OA_TRY(oa__made((void *)expectations->parameters, err));
    expectations->count = oa_value_count(tools);
    for (size_t i = 0; i < expectations->count; i++) {
        oa_status status = expect_tool(oa_value_at(tools, i), i, expectations, err);
        if (status)
            return oa_error_wrap(err, status, "tool %zu", i + 1);
    }
    return OA_OK;
}

static oa_status check_tool_choice(const oa_value *choice, const oa__expectations *expectations,
                                   oa_error **err) {
    if (!choice || oa__value_is(choice, "auto") || oa__value_is(choice, "none"))
        return OA_OK;
    if (oa__value_is(choice, "required"))
        return expectations->count ? OA_OK : INVALID(err, "tool_choice \"required\" needs tools");
    const oa_value *name = oa__field_text(choice, "name");
    if (!name || !oa__field_is(choice, "type", "tool"))
        return INVALID(err, "tool_choice must be auto, required, none or {type: tool, name}");
    if (!oa_value_find(expectations->tool_places, name))
        return INVALID(err, "tool_choice names a tool that is not among the tools");
    return OA_OK;
}

/* A mistake in the schedule should not wait for the first retry to show itself. */
static oa_status check_overrides(const oa_value *overrides, const oa_value *request,
                                 oa_error **err) {
    if (overrides && oa_value_kind(overrides) != OA_KIND_LIST)
        return INVALID(err, "per_attempt_override must be a list of configs");
    for (size_t i = 0; i < oa_value_count(overrides); i++) {
        OA_AUTO(oa_value) trial = oa_value_ref(request);
        OA_TRY(oa__request_configure(&trial, oa_value_at(overrides, i), err));
    }
    return OA_OK;
}

static oa_status check_depth(const oa_llm_request *given, oa_error **err) {
    const oa_value *parts[] = {given->messages,        given->tools,
                               given->tool_choice,     given->config,
                               given->response_schema, given->per_attempt_override};
    for (size_t i = 0; i < OA__COUNT(parts); i++)
        if (parts[i] && oa__value_depth(parts[i]) > OA__LLM_MAX_DEPTH)
            return INVALID(err, "the request nests more than %d deep", OA__LLM_MAX_DEPTH);
    return OA_OK;
}

oa_status oa__request_read(const oa_llm_request *given, oa_value **out,
                           oa__expectations *expectations, oa_error **err) {
    OA_TRY(check_depth(given, err));
    const oa_value *tools = oa__present(given->tools);
    const oa_value *choice = oa__present(given->tool_choice);
    const oa_value *schema = oa__present(given->response_schema);
    *out = oa_value_pack("{s:v, s:v?, s:v?, s:v?, s:{}, s:{}, s:b}", "messages", given->messages,
                         "tools", oa_value_count(tools) ? tools : NULL, "tool_choice", choice,
                         "response_schema", schema, "config", "extras", "stream",
                         oa__switch_is_on(given->stream, false));
    OA_TRY(oa__made(*out, err));
    OA_TRY(oa__request_configure(out, given->config, err));
    OA_TRY(check_overrides(oa__present(given->per_attempt_override), *out, err));
    OA_TRY(oa__messages_check(given->messages, err));
    OA_TRY(expect_tools(tools, expectations, err));
    OA_TRY(check_tool_choice(choice, expectations, err));
    return schema ? compile_object_schema(schema, "response_schema", &expectations->output, err)
                  : OA_OK;
}

void oa__expectations_clear(oa__expectations *expectations) {
    oa__schema_free(expectations->output);
    oa_value_free(expectations->tool_places);
    for (size_t i = 0; i < expectations->count; i++)
        oa__schema_free(expectations->parameters[i]);
    oa__free((void *)expectations->parameters);
    *expectations = (oa__expectations){0};
}
