/* Turns a provider's reply into the response that a caller receives, and checks it against the
 * request's tools and schema. complete.c calls it for each reply. It assumes nothing about the
 * reply. */
#include "llm/response.h"

#include "base/error.h"
#include "base/memory.h"
#include "llm/message.h"
#include "llm/output.h"
#include "llm/think_tags.h"
#include "provider/usage.h"

#include <string.h>

#define MAX_STOP_REASON_LENGTH 64

static const oa_value *sound(const oa_value *usage, const char *counter) {
    const oa_value *count = oa_value_get(usage, counter);
    return oa__token_count(count) >= 0 ? count : NULL;
}

static oa_value *sound_usage(const oa_value *usage) {
    return oa_value_pack(
        "{s:v, s:v, s:v, s:v?, s:v?, s:v?}", "prompt_tokens", sound(usage, "prompt_tokens"),
        "completion_tokens", sound(usage, "completion_tokens"), "total_tokens",
        sound(usage, "total_tokens"), "cached_tokens", sound(usage, "cached_tokens"),
        "cache_creation_tokens", sound(usage, "cache_creation_tokens"), "reasoning_tokens",
        sound(usage, "reasoning_tokens"));
}

static bool is_finish_reason(const oa_value *reason) {
    static const char *const known[] = {"stop", "length", "tool_calls", "content_filter", "error"};
    for (size_t i = 0; i < OA__COUNT(known); i++)
        if (oa__value_is(reason, known[i]))
            return true;
    return false;
}

/* It goes into summaries, so it must look like a code, and not like prose. */
static const oa_value *sound_stop_reason(const oa_value *reply) {
    static const char letters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
    const oa_value *word = oa__field_text(reply, "stop_reason");
    size_t length = word ? strspn(oa_value_string(word), letters) : 0;
    return length == oa_value_count(word) && length <= MAX_STOP_REASON_LENGTH ? word : NULL;
}

oa_status oa__response_read(const oa_value *reply, bool lenient, oa_value **out, oa_error **err) {
    const oa_value *given = oa_value_get(reply, "message");
    const oa_value *reason = oa_value_get(reply, "finish_reason");
    const oa_value *raw = oa__field(reply, "raw");
    if (!oa__field_is(given, "role", "assistant") || !is_finish_reason(reason))
        return oa__fail_as(err, "provider_invalid_response", NULL,
                           "the reply lacks an assistant message or a known finish_reason");
    OA_AUTO(oa_value) message = lenient ? oa__think_separate(given) : oa_value_ref(given);
    OA_TRY(oa__made(message, err));
    /* Many servers say "stop" after a tool call, and OpenAI does after a forced one. */
    bool calls_tools = lenient && oa__value_is(reason, "stop") &&
                       oa_value_count(oa_value_get(message, "tool_calls")) > 0;
    *out =
        oa_value_pack("{s:v, s:s, s:t, s:t, s:v?, s:v?, s:t}", "message", message, "finish_reason",
                      calls_tools ? "tool_calls" : oa_value_string(reason), "usage",
                      sound_usage(oa_value_get(reply, "usage")), "text", oa__message_text(message),
                      "response_id", oa__field_text(reply, "response_id"), "response_model",
                      oa__field_text(reply, "response_model"), "raw",
                      raw ? oa_value_ref(raw) : oa_value_new_map());
    oa__map_put_ref(out, "stop_reason", sound_stop_reason(reply));
    if (lenient)
        oa__map_put_ref(out, "fault", oa__field_text(reply, "fault"));
    return oa__made(*out, err);
}

static oa_status check_tool_call(const oa_value *call, const oa__expectations *expectations,
                                 oa_error **err) {
    const oa_value *place = oa_value_find(expectations->tool_places, oa_value_get(call, "name"));
    const oa_value *arguments = oa_value_get(call, "arguments");
    if (!place)
        return oa_fail(err, OA_ERR_INVALID, "it names a tool that was not offered");
    if (oa_value_kind(arguments) != OA_KIND_MAP)
        return oa_fail(err, OA_ERR_INVALID, "its arguments are not a whole JSON object");
    return oa__schema_validate(expectations->parameters[oa_value_int(place)], arguments, err);
}

static oa_status check_message(const oa_value *message, const oa__expectations *expectations,
                               oa_error **err) {
    OA_TRY(oa__message_check(message, err));
    const oa_value *calls = oa_value_get(message, "tool_calls");
    for (size_t i = 0; i < oa_value_count(calls); i++) {
        oa_status status = check_tool_call(oa_value_at(calls, i), expectations, err);
        if (status)
            return oa_error_wrap(err, status, "tool call %zu", i + 1);
    }
    return OA_OK;
}

/* Why a reply stopped short, in words. NULL if it did not. */
static const char *cut_off_by(const oa_value *response) {
    if (oa__field_is(response, "finish_reason", "length"))
        return "max_tokens";
    if (oa__field_is(response, "stop_reason", "refusal"))
        return "a refusal";
    bool filtered = oa__field_is(response, "finish_reason", "content_filter");
    return filtered ? "a content filter" : NULL;
}

static oa_status fail_invalid(const oa_value *response, const char *category, const char *what,
                              const oa_error_options *options, const oa_error *fault,
                              oa_error **err) {
    const char *cause = cut_off_by(response);
    if (cause)
        return oa__fail_as(err, category, options, "the model's %s is invalid (%s cut it off): %s",
                           what, cause, oa_error_summary(fault));
    return oa__fail_as(err, category, options, "the model's %s is invalid: %s", what,
                       oa_error_summary(fault));
}

static oa_value *parameters_of(const oa_value *tool, const void *context) {
    (void)context;
    return oa_value_pack("v", oa_value_get(tool, "parameters"));
}

static oa_status verify_message(const oa_value *response, const oa_value *request,
                                const oa__expectations *expectations, oa_error **err) {
    OA_AUTO(oa_error) fault = NULL;
    oa_status status = check_message(oa_value_get(response, "message"), expectations, &fault);
    if (status == OA_OK)
        return OA_OK;
    OA_AUTO(oa_value) fields =
        oa_value_pack("{s:v, s:t}", "response", response, "parameters",
                      oa__list_convert(oa_value_get(request, "tools"), parameters_of, NULL));
    if (status == OA_ERR_NOMEM || !fields)
        return oa__nomem(err);
    oa_error_options options = {.message = oa_value_string(oa_error_message(fault)),
                                .fields = fields};
    return fail_invalid(response, "provider_invalid_response", "message", &options, fault, err);
}

static oa_status reject_output(const oa_value *response, const oa_value *request,
                               const oa_error *fault, oa_error **err) {
    size_t length = 0;
    const char *description = oa__error_text(fault, &length);
    OA_AUTO(oa_value) fields = oa_value_pack(
        "{s:v, s:v, s:t, s:v, s:v}", "response_schema", oa_value_get(request, "response_schema"),
        "output_content", oa_value_get(response, "text"), "error_message",
        oa_value_new_text(description, length), "finish_reason",
        oa_value_get(response, "finish_reason"), "usage", oa_value_get(response, "usage"));
    OA_TRY(oa__made(fields, err));
    oa_error_options options = {.message = description, .message_length = length, .fields = fields};
    return fail_invalid(response, "structured_output_invalid", "output", &options, fault, err);
}

static oa_status verify_output(oa_value **response, const oa_value *request,
                               const oa__schema *schema, bool lenient, oa_error **err) {
    OA_AUTO(oa_error) fault = NULL;
    OA_AUTO(oa_value) parsed = NULL;
    oa_status status =
        oa__output_read(oa_value_get(*response, "text"), schema, lenient, &parsed, &fault);
    if (status == OA_ERR_NOMEM)
        return oa__nomem(err);
    return status ? reject_output(*response, request, fault, err)
                  : oa_value_set(response, "parsed", parsed, err);
}

/* A wire's `fault` is the category that its server's word stands for. */
static oa_status fail_degraded(const oa_value *response, const oa_value *request, oa_error **err) {
    const char *word = oa_value_string(oa_value_get(response, "stop_reason"));
    const char *category = oa_value_string(oa_value_get(response, "fault"));
    if (!oa__field_is(response, "fault", "structured_output_invalid"))
        return oa__fail_as(err, category ? category : "provider_unavailable",
                           &(oa_error_options){.type = word}, "the model ended its reply early%s%s",
                           word ? ", for the reason " : "", word ? word : "");
    OA_AUTO(oa_error) fault = NULL;
    if (oa_fail(&fault, OA_ERR_INVALID, "the server could not make it fit the schema (%s)",
                word ? word : "error") == OA_ERR_NOMEM)
        return oa__nomem(err);
    return reject_output(response, request, fault, err);
}

oa_status oa__response_verify(oa_value **response, const oa_value *request,
                              const oa__expectations *expectations, bool lenient, oa_error **err) {
    const oa_value *message = oa_value_get(*response, "message");
    bool degraded = oa__field_is(*response, "finish_reason", "error");
    if (degraded && lenient)
        return fail_degraded(*response, request, err);
    if (oa_value_count(oa_value_get(message, "tool_calls")) > 0)
        return degraded ? OA_OK : verify_message(*response, request, expectations, err);
    /* A reply that was cut off or filtered may well be empty, and its finish reason says why. */
    bool empty = oa_value_count(oa_value_get(message, "content")) == 0;
    if (empty && !lenient && !degraded && !cut_off_by(*response))
        return verify_message(*response, request, expectations, err);
    if (expectations->output)
        return verify_output(response, request, expectations->output, lenient, err);
    return degraded || empty ? OA_OK : verify_message(*response, request, expectations, err);
}
