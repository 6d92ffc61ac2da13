/* Turns a provider's reply into the response that a caller receives, and checks it against the
 * request's tools and schema. complete.c calls it for each reply, and agents and nodes read answers
 * through it. It assumes nothing about the reply. */
#include "llm/response.h"

#include "base/error.h"
#include "base/log.h"
#include "base/memory.h"
#include "llm/message.h"
#include "provider/usage.h"

#include <string.h>

static const oa_value *sound(const oa_value *usage, const char *counter) {
    const oa_value *count = oa_value_get(usage, counter);
    return oa__token_count(count) >= 0 ? count : NULL;
}

static oa_value *sound_usage(const oa_value *usage) {
    return oa_value_pack(
        "{s:v, s:v, s:v, s:v?, s:v?, s:v?, s:v?}", "prompt_tokens", sound(usage, "prompt_tokens"),
        "completion_tokens", sound(usage, "completion_tokens"), "total_tokens",
        sound(usage, "total_tokens"), "cached_tokens", sound(usage, "cached_tokens"),
        "cache_creation_tokens", sound(usage, "cache_creation_tokens"), "cache_creation_1h_tokens",
        sound(usage, "cache_creation_1h_tokens"), "reasoning_tokens",
        sound(usage, "reasoning_tokens"));
}

static bool is_finish_reason(const oa_value *reason) {
    static const char *const known[] = {"stop", "length", "tool_calls", "content_filter", "error"};
    for (size_t i = 0; i < OA__COUNT(known); i++)
        if (oa__value_is(reason, known[i]))
            return true;
    return false;
}

oa_status oa__response_read(const oa_value *reply, bool lenient, oa_value **out, oa_error **err) {
    const oa_value *message = oa_value_get(reply, "message");
    const oa_value *reason = oa_value_get(reply, "finish_reason");
    const oa_value *raw = oa__field(reply, "raw");
    if (!oa__field_is(message, "role", "assistant") || !is_finish_reason(reason))
        return oa__fail_as(err, "provider_invalid_response", NULL,
                           "the reply lacks an assistant message or a known finish_reason");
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
    bool filtered = oa__field_is(response, "finish_reason", "content_filter");
    return filtered ? "a refusal or a content filter" : NULL;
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

static oa_status verify_message(const oa_value *response, const oa__expectations *expectations,
                                oa_error **err) {
    OA_AUTO(oa_error) fault = NULL;
    oa_status status = check_message(oa_value_get(response, "message"), expectations, &fault);
    if (status == OA_OK)
        return OA_OK;
    OA_AUTO(oa_value) fields = oa_value_pack("{s:v}", "response", response);
    if (status == OA_ERR_NOMEM || !fields)
        return oa__nomem(err);
    oa_error_options options = {.message = oa_value_string(oa_error_message(fault)),
                                .fields = fields};
    return fail_invalid(response, "provider_invalid_response", "message", &options, fault, err);
}

/* Narrows the text to what follows a <think> block, and then to what a code fence encloses. */
static oa_value *parse_unwrapped(const char *text) {
    const char *thought = strstr(text, "</think>");
    if (thought)
        text = thought + strlen("</think>");
    oa_value *bare = oa__json_or_null(text, strlen(text));
    const char *start = strstr(text, "```");
    if (!bare || oa__present(bare) || !start)
        return bare;
    oa_value_free(bare);
    start += strcspn(start, "{\n");
    const char *end = strstr(start, "\n```");
    if (!end)
        end = strstr(start, "```");
    return oa__json_or_null(start, end ? (size_t)(end - start) : strlen(start));
}

static oa_status parse_output(const oa_value *text, bool lenient, oa_value **out, oa_error **err) {
    oa_status status = oa_value_parse_json(oa_value_string(text), oa_value_count(text), out, err);
    if (status == OA_OK && oa__value_depth(*out) > OA__MESSAGE_MAX_DEPTH)
        return oa_fail(err, OA_ERR_LIMIT, "it nests more than %d deep", OA__MESSAGE_MAX_DEPTH);
    if (status == OA_OK || status == OA_ERR_NOMEM)
        return status;
    if (lenient) {
        *out = parse_unwrapped(oa_value_string(text));
        OA_TRY(oa__made(*out, err));
    }
    return oa__present(*out) ? OA_OK : oa_error_wrap(err, status, "it is not JSON");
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
    oa_status status = parse_output(oa_value_get(*response, "text"), lenient, &parsed, &fault);
    if (status == OA_OK)
        status = oa__schema_validate(schema, parsed, &fault);
    if (status == OA_ERR_NOMEM)
        return oa__nomem(err);
    return status ? reject_output(*response, request, fault, err)
                  : oa_value_set(response, "parsed", parsed, err);
}

oa_status oa__response_verify(oa_value **response, const oa_value *request,
                              const oa__expectations *expectations, bool lenient, oa_error **err) {
    const oa_value *message = oa_value_get(*response, "message");
    bool degraded = oa__field_is(*response, "finish_reason", "error");
    if (degraded && lenient)
        return oa__fail_as(err, "provider_unavailable", NULL,
                           "the model gave up partway, or for a reason that is not known");
    if (oa_value_count(oa_value_get(message, "tool_calls")) > 0)
        return degraded ? OA_OK : verify_message(*response, expectations, err);
    if (expectations->output)
        return verify_output(response, request, expectations->output, lenient, err);
    /* A reply that was cut off or filtered may well be empty, and its finish reason says why. */
    bool may_be_empty = lenient || !oa__field_is(*response, "finish_reason", "stop");
    if (degraded || (may_be_empty && oa_value_count(oa_value_get(message, "content")) == 0))
        return OA_OK;
    return verify_message(*response, expectations, err);
}

oa_status oa__response_answer(const oa_value *response, const char *node, const oa_value **out,
                              oa_error **err) {
    const oa_value *parsed = oa_value_get(response, "parsed");
    *out = parsed ? parsed : oa_value_get(response, "text");
    const char *cause = cut_off_by(response);
    if (parsed || !cause)
        return OA_OK;
    if (oa_value_count(*out) == 0)
        return oa__fail_as(err, "provider_invalid_response", NULL,
                           "%s cut the model's reply off before it had any text", cause);
    oa__log(OA_LOG_WARNING, "node \"%s\": %s cut the model's reply off", node, cause);
    return OA_OK;
}

oa_status oa__response_record(const oa_value *response, oa_value **messages, oa_error **err) {
    const oa_value *message = oa_value_get(response, "message");
    bool empty = oa_value_count(oa_value_get(message, "content")) == 0 &&
                 oa_value_count(oa_value_get(message, "tool_calls")) == 0;
    return empty ? OA_OK : oa_value_append(messages, message, err);
}
