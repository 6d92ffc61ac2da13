/* The headers and event fields that every kind of model call fills in the same way. Providers call
 * it through call.h, which says what they may leave NULL. */
#include "base/clock.h"
#include "base/error.h"
#include "base/value/builders.h"
#include "graph/events/call.h"

oa_value *oa__call_headers(const oa__call *call, const oa_step *step) {
    char traceparent[OA_TRACEPARENT_SIZE];
    oa__call_traceparent(call, step, traceparent);
    return oa_value_pack("{s:s?, s:s?}", "traceparent", *traceparent ? traceparent : NULL,
                         "tracestate", oa__step_tracestate(step));
}

void oa__call_put_request(oa_value **fields, const oa_value *request) {
    oa__map_put(fields, "request_params",
                request ? oa_value_ref(oa_value_get(request, "config")) : oa_value_new_map());
    oa__map_put(fields, "request_extras",
                request ? oa_value_ref(oa_value_get(request, "extras")) : oa_value_new_map());
}

void oa__call_put_prompt(oa_value **fields, const oa_value *prompt) {
    static const char *const identity[] = {"name",          "version",       "label",
                                           "template_hash", "rendered_hash", NULL};
    static const char *const group[] = {"group_name", NULL};
    oa__map_put(fields, "active_prompt",
                oa__field(prompt, "name") ? oa__map_pick(prompt, identity) : oa_value_new_null());
    oa__map_put(fields, "active_prompt_group",
                oa__field(prompt, "group_name") ? oa__map_pick(prompt, group)
                                                : oa_value_new_null());
}

void oa__call_put_ending(oa_value **fields, uint64_t started_ns, double cost,
                         const oa_error *error) {
    double latency_ms = (double)(oa__monotonic_ns() - started_ns) / (double)OA__NS_PER_MS;
    oa__map_put(fields, "latency_ms", oa_value_new_float(latency_ms));
    oa__map_put(fields, "cost", cost >= 0 ? oa_value_new_float(cost) : oa_value_new_null());
    if (!error)
        return;
    size_t length = 0;
    const char *text = oa__error_text(error, &length);
    oa__map_put(fields, "error_category", oa_value_new_string(oa_error_category(error)));
    oa__map_put(fields, "error_type", oa_value_new_string(oa_error_type(error)));
    oa__map_put(fields, "error_message", oa_value_new_text(text, length));
}
