#include "llm/report.h"

#include "base/clock.h"
#include "base/error.h"
#include "llm/record.h"
#include "llm/redact.h"
#include "net/failure.h"

static oa_value *pick(const oa_value *record, const char *const *keys) {
    oa_value *picked = oa_value_new_map();
    for (; *keys; keys++)
        oa__record_put(&picked, *keys, oa_value_pack("v", oa_value_get(record, *keys)));
    return picked;
}

static oa_value *redact_message(const oa_value *message, const void *unused) {
    (void)unused;
    oa_value *shown = oa__images_redact(message);
    oa__record_drop(&shown, "replay");
    return shown;
}

static oa_value *plain_tool_call(const oa_value *call, const void *unused) {
    (void)unused;
    return pick(call, (const char *const[]){"id", "name", "arguments", NULL});
}

static void put_or_null(oa_value **fields, const char *key, const oa_value *value) {
    oa__record_put(fields, key, value ? oa_value_ref(value) : oa_value_new_null());
}

static void add_request(oa_value **fields, const oa_value *request) {
    oa__record_put(fields, "input_messages",
                   oa__record_map(oa_value_get(request, "messages"), redact_message, NULL));
    oa__record_put(fields, "request_params",
                   request ? oa_value_ref(oa_value_get(request, "config")) : oa_value_new_map());
    oa__record_put(fields, "request_extras",
                   request ? oa_value_ref(oa_value_get(request, "extras")) : oa_value_new_map());
}

static void add_prompt(oa_value **fields, const oa_value *prompt) {
    static const char *const identity[] = {"name",          "version",       "label",
                                           "template_hash", "rendered_hash", NULL};
    static const char *const group[] = {"group_name", NULL};
    static const char *const bounds[] = {"input_max_tokens", "total_max_tokens", NULL};
    const oa_value *budget = oa__field(prompt, "token_budget");
    oa__record_put(fields, "active_prompt",
                   oa__field(prompt, "name") ? pick(prompt, identity) : oa_value_new_null());
    oa__record_put(fields, "active_prompt_group",
                   oa__field(prompt, "group_name") ? pick(prompt, group) : oa_value_new_null());
    oa__record_put(fields, "token_budget", budget ? pick(budget, bounds) : oa_value_new_null());
    put_or_null(fields, "observability_entities", oa_value_get(prompt, "observability_entities"));
}

static void add_response(oa_value **fields, const oa_value *response) {
    static const char *const copied[] = {"response_id", "response_model", "finish_reason", "usage",
                                         NULL};
    for (const char *const *key = copied; *key; key++)
        put_or_null(fields, *key, oa_value_get(response, *key));
    put_or_null(fields, "output_content", oa__field_text(response, "text"));
    const oa_value *calls = oa_value_get(oa_value_get(response, "message"), "tool_calls");
    oa__record_put(fields, "output_tool_calls",
                   oa_value_count(calls) ? oa__record_map(calls, plain_tool_call, NULL)
                                         : oa_value_new_null());
}

static void add_error(oa_value **fields, const oa_error *error) {
    size_t length = 0;
    const char *text = oa__error_text(error, &length);
    oa__record_put(fields, "error_category", oa_value_new_string(oa_error_category(error)));
    oa__record_put(fields, "error_type", oa_value_new_string(oa_error_type(error)));
    oa__record_put(fields, "error_message", oa_value_new_text(text, length));
}

static void add_figures(oa_value **fields, const oa__llm_report *report) {
    double latency_ms = (double)(oa__monotonic_ns() - report->started_ns) / (double)OA__NS_PER_MS;
    oa__record_put(fields, "latency_ms", oa_value_new_float(latency_ms));
    oa__record_put(fields, "cost",
                   report->cost >= 0 ? oa_value_new_float(report->cost) : oa_value_new_null());
    oa__record_put(fields, "first_token_time_ns",
                   report->first_token_time_ns
                       ? oa_value_new_int((int64_t)report->first_token_time_ns)
                       : oa_value_new_null());
    oa__record_put(fields, "llm_attempt_index", oa_value_new_int(report->attempt_index));
    oa__record_put(fields, "retry_reason", oa_value_new_string(report->retry_reason));
}

oa_value *oa__llm_report_fields(const oa__llm_report *report) {
    bool answered = !report->error || oa__error_is(report->error, "structured_output_invalid");
    oa_value *fields = oa_value_ref(report->identity);
    add_request(&fields, report->request);
    add_prompt(&fields, report->prompt);
    add_response(&fields, answered ? report->response : NULL);
    add_figures(&fields, report);
    if (report->error)
        add_error(&fields, report->error);
    return fields;
}
