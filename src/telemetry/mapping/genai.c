/* Reshapes messages as `gen_ai.input.messages` and `gen_ai.output.messages` want them. gate.c calls
 * it with the fields of an event, whose inline images are already redacted. The messages may be
 * those of a request that was refused as invalid. */
#include "telemetry/mapping/genai.h"

#include "base/value/builders.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

bool oa__genai_opted_in(void) {
    static const char wanted[] = "gen_ai_latest_experimental";
    const char *at = getenv("OTEL_SEMCONV_STABILITY_OPT_IN");
    while (at && *(at += strspn(at, ", \t"))) {
        size_t length = strcspn(at, ", \t");
        if (length == strlen(wanted) && strncasecmp(at, wanted, length) == 0)
            return true;
        at += length;
    }
    return false;
}

static oa_value *text_part(const char *type, const oa_value *text) {
    return oa_value_count(text) ? oa_value_pack("{s:s, s:v}", "type", type, "content", text)
                                : oa_value_new_null();
}

/* The conventions let any other part through under a type of its own. */
static oa_value *block_part(const oa_value *block, const void *unused) {
    (void)unused;
    if (oa__field_is(block, "type", "text"))
        return text_part("text", oa_value_get(block, "text"));
    if (oa__field_is(block, "type", "thinking"))
        return text_part("reasoning", oa_value_get(block, "text"));
    const oa_value *url = oa__field_text(oa_value_get(block, "source"), "url");
    if (url)
        return oa_value_pack("{s:s, s:v, s:v?, s:v}", "type", "uri", "modality",
                             oa_value_get(block, "type"), "mime_type",
                             oa__field(block, "media_type"), "uri", url);
    return oa_value_ref(block);
}

static oa_value *tool_call_part(const oa_value *call, const void *unused) {
    (void)unused;
    return oa_value_pack("{s:s, s:v, s:v, s:v}", "type", "tool_call", "id",
                         oa_value_get(call, "id"), "name", oa_value_get(call, "name"), "arguments",
                         oa_value_get(call, "arguments"));
}

static oa_value *parts_of(const oa_value *content, const oa_value *tool_calls) {
    oa_value *parts = oa_value_new_list();
    if (oa_value_kind(content) == OA_KIND_LIST)
        oa__list_push_each(&parts, content, block_part, NULL);
    else
        oa__list_push(&parts, text_part("text", content));
    oa__list_push_each(&parts, tool_calls, tool_call_part, NULL);
    return parts;
}

static oa_value *input_message(const oa_value *message, const void *unused) {
    (void)unused;
    const oa_value *content = oa_value_get(message, "content");
    oa_value *parts =
        oa__field_is(message, "role", "tool")
            ? oa_value_pack("[{s:s, s:v, s:v}]", "type", "tool_call_response", "id",
                            oa_value_get(message, "tool_call_id"), "response", content)
            : parts_of(content, oa_value_get(message, "tool_calls"));
    return oa_value_pack("{s:v, s:t}", "role", oa_value_get(message, "role"), "parts", parts);
}

oa_value *oa__genai_input_messages(const oa_value *messages) {
    return oa__present(messages) ? oa__list_convert(messages, input_message, NULL)
                                 : oa_value_new_null();
}

oa_value *oa__genai_output_messages(const oa_value *text, const oa_value *tool_calls,
                                    const oa_value *finish_reason) {
    if (!oa_value_string(finish_reason))
        return oa_value_new_null();
    const char *reason =
        oa__value_is(finish_reason, "tool_calls") ? "tool_call" : oa_value_string(finish_reason);
    return oa_value_pack("[{s:s, s:t, s:s}]", "role", "assistant", "parts",
                         parts_of(text, tool_calls), "finish_reason", reason);
}
