/* Builds the fields that llm.h promises to observers, for an attempt's scope and for the call's
 * typed event. provider/model_call.c asks for them, and only when the run is observed. The request
 * may be one that was refused as invalid. */
#include "llm/attempt.h"

#include "base/value/builders.h"
#include "graph/events/call.h"
#include "llm/redact.h"
#include "provider/failure.h"

static oa_value *redact_message(const oa_value *message, const void *unused) {
    (void)unused;
    oa_value *shown = oa__images_redact(message);
    oa__map_drop(&shown, "replay");
    return shown;
}

static oa_value *plain_tool_call(const oa_value *call, const void *unused) {
    (void)unused;
    return oa__map_pick(call, (const char *const[]){"id", "name", "arguments", NULL});
}

static void put_or_null(oa_value **fields, const char *key, const oa_value *value) {
    oa__map_put(fields, key, value ? oa_value_ref(value) : oa_value_new_null());
}

static void add_prompt(oa_value **fields, const oa_value *prompt) {
    static const char *const bounds[] = {"input_max_tokens", "total_max_tokens", NULL};
    const oa_value *budget = oa__field(prompt, "token_budget");
    oa__call_put_prompt(fields, prompt);
    oa__map_put(fields, "token_budget",
                budget ? oa__map_pick(budget, bounds) : oa_value_new_null());
    put_or_null(fields, "observability_entities", oa_value_get(prompt, "observability_entities"));
}

static void add_response(oa_value **fields, const oa_value *response) {
    static const char *const copied[] = {"response_id", "response_model", "finish_reason", "usage",
                                         NULL};
    for (const char *const *key = copied; *key; key++)
        put_or_null(fields, *key, oa_value_get(response, *key));
    put_or_null(fields, "output_content", oa__field_text(response, "text"));
    const oa_value *calls = oa_value_get(oa_value_get(response, "message"), "tool_calls");
    oa__map_put(fields, "output_tool_calls",
                oa_value_count(calls) ? oa__list_convert(calls, plain_tool_call, NULL)
                                      : oa_value_new_null());
}

oa_value *oa__llm_describe(const oa__model_call *call, bool whole) {
    const oa_llm_attempt *self = (const oa_llm_attempt *)call;
    const oa_value *request = whole ? self->original : call->request;
    bool answered = !call->error || oa__error_is(call->error, "structured_output_invalid");
    oa_value *fields = oa__model_call_identity(call);
    oa__map_put(&fields, "input_messages",
                oa__list_convert(oa_value_get(request, "messages"), redact_message, NULL));
    oa__call_put_request(&fields, request);
    add_prompt(&fields, self->given.prompt);
    add_response(&fields, answered ? call->reply : NULL);
    oa__map_put(&fields, "first_token_time_ns",
                self->first_token_time_ns ? oa_value_new_int((int64_t)self->first_token_time_ns)
                                          : oa_value_new_null());
    oa__map_put(&fields, "llm_attempt_index", oa_value_new_int(call->attempt_index));
    oa__map_put(&fields, "retry_reason", oa_value_new_string(self->retry_reason));
    oa__call_put_ending(&fields, whole ? call->started_ns : call->scope_opened_ns,
                        whole ? call->cost : call->attempt_cost, call->error);
    return fields;
}
