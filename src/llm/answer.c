/* Decides whether a reply is whole enough to act on. The agent's loop and the `llm` node call it,
 * before they run a tool or write a result. It assumes a response that response.c has made. */
#include "llm/answer.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/value/builders.h"
#include "graph/events/call.h"

#include <string.h>

typedef struct shortfall {
    const char *type, *summary;
} shortfall;

static size_t call_count(const oa_value *message) {
    return oa_value_count(oa_value_get(message, "tool_calls"));
}

/* Both are NULL for a whole reply. */
static shortfall find_shortfall(const oa_value *response) {
    const char *text = oa_value_string(oa_value_get(response, "text"));
    if (oa__field_is(response, "stop_reason", "refusal"))
        return (shortfall){"reply_refused", "the model refused to answer"};
    if (oa__field_is(response, "finish_reason", "content_filter"))
        return (shortfall){"reply_filtered", "a content filter stopped the model's reply"};
    if (oa__field_is(response, "finish_reason", "length"))
        return (shortfall){"reply_cut_off",
                           "max_tokens or the context's size cut the model's reply off"};
    if (oa__field_is(response, "finish_reason", "error"))
        return (shortfall){"reply_cut_off", "the model gave up partway through its reply"};
    bool is_blank = strspn(text, " \t\r\n") == oa_value_count(oa_value_get(response, "text"));
    if (is_blank && call_count(oa_value_get(response, "message")) == 0)
        return (shortfall){"reply_empty", "the model's reply is empty"};
    return (shortfall){NULL, NULL};
}

static oa_status reject(const oa_value *response, shortfall found, bool has_schema,
                        oa_error **err) {
    const oa_value *reason = oa_value_get(response, "finish_reason");
    const char *word = oa_value_string(oa_value_get(response, "stop_reason"));
    bool refused = oa__field_is(response, "stop_reason", "refusal");
    OA_AUTO(oa_value) fields = oa_value_pack("{s:v}", "finish_reason", reason);
    OA_TRY(oa__made(fields, err));
    oa_error_options options = {
        .type = found.type,
        .message = refused ? oa_value_string(oa__field_text(response, "text")) : NULL,
        .fields = fields};
    bool has_text = !has_schema && oa__field_text(response, "text");
    return oa__fail_as(err, "provider_invalid_response", &options, "%s (%s)%s", found.summary,
                       word ? word : oa_value_string(reason),
                       has_text ? "; allow_incomplete accepts such text" : "");
}

oa_status oa__answer_accept(oa_step *step, oa_value **response, bool allow_incomplete,
                            bool has_schema, oa_error **err) {
    shortfall found = find_shortfall(*response);
    if (!found.type)
        return OA_OK;
    if (!allow_incomplete || (has_schema && !oa_value_get(*response, "parsed")))
        return reject(*response, found, has_schema, err);
    oa_value *message = oa_value_ref(oa_value_get(*response, "message"));
    oa__map_drop(&message, "tool_calls");
    if (oa__field_is(*response, "stop_reason", "refusal"))
        oa__map_put(&message, "finish_reason", oa_value_new_string("content_filter"));
    else
        oa__map_put_ref(&message, "finish_reason", oa_value_get(*response, "finish_reason"));
    OA_TRY(oa_value_set_take(response, "message", &message, err));
    return oa__step_note_incomplete(
        step, oa_value_get(*response, "text"),
        oa_value_get(oa_value_get(*response, "message"), "finish_reason"), err);
}

const oa_value *oa__answer_of(const oa_value *response) {
    const oa_value *parsed = oa_value_get(response, "parsed");
    return parsed ? parsed : oa_value_get(response, "text");
}

oa_status oa__answer_record(const oa_value *response, oa_value **messages, oa_error **err) {
    const oa_value *message = oa_value_get(response, "message");
    bool empty = oa_value_count(oa_value_get(message, "content")) == 0 && call_count(message) == 0;
    return empty ? OA_OK : oa_value_append(messages, message, err);
}
