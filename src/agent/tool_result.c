/* Words the result or the failure of a tool call for the model, and cuts it to size. tool_calls.c
 * calls it for every kind of tool. */
#include "agent/tool_result.h"

#include "base/format/json.h"
#include "base/text.h"
#include "base/value/builders.h"

#include <openarmature/agent.h>

static void tell_of_edit(const oa_value *edited, oa__buffer *text) {
    oa__buffer_append_string(text, "The person who approved this call changed its arguments to ");
    oa__json_write(text, edited, 0);
    oa__buffer_append_string(text, "\n\n");
}

static void tell_of_failure(const oa_error *failure, oa__buffer *text) {
    oa__buffer_format(text, "Error: %s", oa_error_summary(failure));
    if (oa_error_message(failure)) {
        oa__buffer_append_byte(text, '\n');
        oa__buffer_append_text(text, oa_error_message(failure));
    }
}

/* Cuts what follows `start`. The mark lets the model ask for less, and not take a part for all. */
static void cut_result(oa__buffer *text, size_t start, uint64_t limit) {
    if (text->failed || text->length - start <= limit)
        return;
    size_t length = text->length - start;
    size_t kept = oa__utf8_floor(text->bytes + start, length, (size_t)limit);
    oa__buffer_truncate(text, start + kept);
    oa__buffer_format(text, "\n[The result is cut here: these are the first %zu of its %zu bytes.]",
                      kept, length);
}

oa_value *oa__tool_result_message(const oa__tool_result *result, uint64_t max_bytes) {
    OA__BUFFER(text);
    if (result->edited)
        tell_of_edit(result->edited, &text);
    size_t start = text.length;
    if (result->failure)
        tell_of_failure(result->failure, &text);
    else if (oa_value_string(result->value))
        oa__buffer_append_text(&text, result->value);
    else if (result->value)
        oa__json_write(&text, result->value, 0);
    if (result->failure || result->value)
        cut_result(&text, start, max_bytes ? max_bytes : OA_DEFAULT_MAX_RESULT_BYTES);
    else
        oa__buffer_append_string(&text, "Error: there is no tool of that name");
    return oa_value_pack("{s:s, s:v, s:t, s:v?}", "role", "tool", "tool_call_id",
                         oa_value_get(result->call, "id"), "content", oa__buffer_value(&text),
                         "is_error", result->value ? NULL : oa_value_new_bool(true));
}
