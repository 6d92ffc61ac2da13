/* Builds the fields that llm.h promises to observers, for an attempt's scope and for the call's
 * typed event. provider/model_call.c asks for them, and only when the run is observed. The request
 * may be one that was refused as invalid. It also logs a schema that a server ignored. */
#include "llm/attempt.h"

#include "base/log.h"
#include "base/value/builders.h"
#include "base/value/items.h"
#include "graph/events/call.h"
#include "llm/redact.h"
#include "provider/failure.h"

static oa_value *redact_messages(const oa_value *messages) {
    OA_AUTO(oa_value) shown =
        oa_value_kind(messages) == OA_KIND_LIST ? oa_value_ref(messages) : oa_value_new_list();
    for (size_t i = 0; (i = oa__list_skip_plain(shown, i)) < oa_value_count(shown); i++) {
        OA_AUTO(oa_value) message = oa__inline_data_redact(oa_value_at(shown, i));
        if (oa_value_get(message, "replay"))
            oa__map_drop(&message, "replay");
        if (message != oa_value_at(shown, i) && oa_value_set_at(&shown, i, message, NULL) != OA_OK)
            return NULL;
    }
    return OA_MOVE(shown);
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
    static const char *const paths[] = {[OA__PATH_NONE] = NULL,
                                        [OA__PATH_NATIVE] = "native",
                                        [OA__PATH_NATIVE_UNENFORCED] = "native_unenforced",
                                        [OA__PATH_TOOL_COERCION] = "tool_coercion",
                                        [OA__PATH_PROMPT_AUGMENTATION] = "prompt_augmentation"};
    const oa_llm_attempt *self = (const oa_llm_attempt *)call;
    const oa_value *request = self->sent ? self->sent : call->request;
    bool answered = !call->error || oa__error_is(call->error, "structured_output_invalid");
    oa_value *fields = oa__model_call_identity(call);
    oa__map_put(&fields, "input_messages", redact_messages(oa_value_get(request, "messages")));
    oa__call_put_request(&fields, request);
    add_prompt(&fields, self->given.prompt);
    add_response(&fields, answered ? call->reply : NULL);
    oa__map_put(&fields, "first_token_time_ns",
                self->first_token_time_ns ? oa_value_new_int((int64_t)self->first_token_time_ns)
                                          : oa_value_new_null());
    if (!answered && (self->streamed.length > 0 || self->streamed.failed))
        oa__map_put(&fields, "streamed_text", oa__buffer_value(&self->streamed));
    oa__map_put(&fields, "llm_attempt_index", oa_value_new_int(call->attempt_index));
    oa__map_put(&fields, "retry_reason", oa_value_new_string(self->retry_reason));
    oa__map_put(&fields, "structured_output_path", oa_value_new_string(paths[self->output_path]));
    oa__call_put_ending(&fields, whole ? call->started_ns : call->scope_opened_ns,
                        whole ? call->cost : call->attempt_cost, call->error);
    return fields;
}

/* A stop sequence may cut even a constrained reply short, with the finish reason "stop". */
static bool has_stop_sequence(const oa_value *request) {
    const oa_value *extras = oa_value_get(request, "extras");
    return oa_value_count(oa_value_get(oa_value_get(request, "config"), "stop_sequences")) ||
           oa_value_count(oa_value_get(extras, "stop")) ||
           oa_value_count(oa_value_get(extras, "stop_sequences")) ||
           oa_value_count(oa_value_get(extras, "stopSequences"));
}

/* Observability §5.5.7. */
void oa__llm_report_ignored_schema(oa_llm_attempt *attempt, const oa_error *failure) {
    static const char warning[] = "the model's server did not enforce the response schema; "
                                  "switch native_structured_output off to put it in the prompt";
    const oa_value *reply = attempt->call.reply;
    if (attempt->output_path != OA__PATH_NATIVE ||
        !oa__error_is(failure, "structured_output_invalid") ||
        !oa__field_is(reply, "finish_reason", "stop") || has_stop_sequence(attempt->sent))
        return;
    const oa_value *text = oa_value_get(reply, "text");
    OA_AUTO(oa_value) output = oa__json_or_null(oa_value_string(text), oa_value_count(text));
    if (!output || oa_value_kind(output) == OA_KIND_MAP)
        return;
    const oa__model_call *call = &oa__llm_outermost(attempt)->call;
    const oa_value *model = oa_value_get(call->answered_by, "model");
    oa__log(OA_LOG_WARNING, "model \"%s\": %s", oa_value_string(model), warning);
    OA_AUTO(oa_value) attributes =
        oa_value_pack("{s:v, s:v, s:s, s:I}", "openarmature.llm.provider",
                      oa_value_get(call->answered_by, "provider"), "openarmature.llm.model", model,
                      "openarmature.llm.call_id", call->id, "openarmature.llm.attempt_index",
                      (int64_t)call->attempt_index);
    if (attributes)
        oa__step_log_named(call->step, "openarmature.structured_output.schema_not_honored",
                           OA_LOG_WARNING, warning, attributes);
}
