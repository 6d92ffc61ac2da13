/* Validates what a caller gives, turns it into the request that a provider receives, and compiles
 * the schemas that the reply must fit. complete.c calls it once for each call. Everything later
 * assumes that these checks passed. */
#include "llm/request.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/options.h"
#include "graph/events/call.h"
#include "graph/run/step_files.h"
#include "llm/file_blocks.h"
#include "llm/history.h"
#include "llm/message.h"
#include "llm/orderly.h"
#include "llm/schemas.h"
#include "provider/config.h"

#define INVALID(err, ...) oa__fail_as(err, "provider_invalid_request", NULL, __VA_ARGS__)

static const oa__config_field settings[OA__SETTING_COUNT + 1] = {
    [OA__TEMPERATURE] = {"temperature", OA_KIND_FLOAT},
    [OA__MAX_TOKENS] = {"max_tokens", OA_KIND_INT},
    [OA__TOP_P] = {"top_p", OA_KIND_FLOAT},
    [OA__SEED] = {"seed", OA_KIND_INT},
    [OA__FREQUENCY_PENALTY] = {"frequency_penalty", OA_KIND_FLOAT},
    [OA__PRESENCE_PENALTY] = {"presence_penalty", OA_KIND_FLOAT},
    [OA__STOP_SEQUENCES] = {"stop_sequences", OA_KIND_LIST},
};

const char *oa__setting_name(oa__setting setting) {
    return settings[setting].name;
}

oa_status oa__request_configure(oa_value **request, const oa_value *config, oa_error **err) {
    return oa__config_apply(request, config, settings, err);
}

static oa_status compile_object_schema(const oa_value *document, const char *what, oa__schema **out,
                                       oa_error **err) {
    if (!oa__schema_is_of_object(document))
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
        if (parts[i] && oa__value_depth(parts[i]) > OA__MESSAGE_MAX_DEPTH)
            return INVALID(err, "the request nests more than %d deep", OA__MESSAGE_MAX_DEPTH);
    return OA_OK;
}

static oa_status repair_history(oa_value **request, oa_error **err) {
    oa_value *messages = NULL;
    OA_TRY(oa__history_repair(oa_value_get(*request, "messages"), OA__HISTORY_ANY, &messages, err));
    return oa_value_set_take(request, "messages", &messages, err);
}

static oa_status read_files(const oa_step *step, oa_value **request, oa_error **err) {
    OA_AUTO(oa_value) messages = oa_value_ref(oa_value_get(*request, "messages"));
    OA_TRY(oa__messages_read_files(oa__step_files(step), &messages, err));
    return oa_value_set(request, "messages", messages, err);
}

/* Each turn of an agent has the last one's messages again, and need not read those. */
static bool is_orderly(const oa_llm_request *given) {
    oa_value *memo = oa__step_swap_memo(given->step, NULL);
    bool orderly = oa__messages_are_orderly(given->messages, &memo);
    oa_value_free(oa__step_swap_memo(given->step, memo));
    return orderly;
}

oa_status oa__request_read(const oa_llm_request *given, bool lenient, oa_value **out,
                           oa__expectations *expectations, oa_error **err) {
    OA_TRY(check_depth(given, err));
    const oa_value *tools = oa__present(given->tools);
    const oa_value *choice = oa__present(given->tool_choice);
    const oa_value *schema = oa__present(given->response_schema);
    *out = oa_value_pack("{s:v, s:v?, s:v?, s:v?, s:{}, s:{}, s:b}", "messages", given->messages,
                         "tools", oa_value_count(tools) ? tools : NULL, "tool_choice", choice,
                         "response_schema", schema, "config", "extras", "stream",
                         oa__switch_is_on(given->stream, false));
    if (given->prompt_cache == OA_ON)
        oa__map_put(out, "prompt_cache", oa_value_new_bool(true));
    OA_TRY(oa__made(*out, err));
    OA_TRY(oa__request_configure(out, given->config, err));
    OA_TRY(check_overrides(oa__present(given->per_attempt_override), *out, err));
    /* Messages that have blocks, and so may have files, do not count as orderly. */
    if (!is_orderly(given)) {
        if (lenient)
            OA_TRY(repair_history(out, err));
        OA_TRY(oa__messages_check(oa_value_get(*out, "messages"), err));
        OA_TRY(read_files(given->step, out, err));
    }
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
