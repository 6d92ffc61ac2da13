/* The events of a tool call (tool_call.h), which nodes and the agent loop begin and end around a
 * tool. It assumes that one thread at a time uses a call. */
#include <openarmature/tool_call.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/random.h"
#include "graph/events/call.h"

struct oa_tool_call {
    oa__call *call;
    oa_value *request; /* NULL once the call has ended */
    uint64_t start_ns;
};

oa_tool_call *oa_tool_call_begin(oa_step *step, const char *tool_name, const char *tool_call_id,
                                 const oa_value *arguments) {
    OA_AUTO(oa_value) opening = oa_value_pack("{s:s}", "tool_call_id", tool_call_id);
    OA_AUTO(oa__call) call =
        oa__call_open_with(step ? step : oa_step_current(), OA_SCOPE_TOOL, tool_name, opening);
    if (!call)
        return NULL;
    char call_id[OA__UUID_SIZE];
    oa__uuid_new(call_id);
    OA_AUTO(oa_value) request =
        oa_value_pack("{s:s, s:s, s:s, s:v}", "call_id", call_id, "tool_name", tool_name,
                      "tool_call_id", tool_call_id, "arguments", arguments);
    oa_tool_call *tool = request ? OA__NEW(oa_tool_call) : NULL;
    if (tool)
        *tool = (oa_tool_call){OA_MOVE(call), OA_MOVE(request), oa__monotonic_ns()};
    return tool;
}

static oa_value *outcome_fields(double latency_ms, const oa_value *result, const oa_error *error) {
    if (!error)
        return oa_value_pack("{s:f, s:v}", "latency_ms", latency_ms, "result", result);
    size_t length = 0;
    const char *text = oa__error_text(error, &length);
    return oa_value_pack("{s:f, s:s, s:t}", "latency_ms", latency_ms, "error_type",
                         oa_error_type(error), "error_message", oa_value_new_text(text, length));
}

void oa_tool_call_end(oa_tool_call *call, const oa_value *result, const oa_error *error) {
    if (!call || !call->request)
        return;
    double latency_ms = (double)(oa__monotonic_ns() - call->start_ns) / (double)OA__NS_PER_MS;
    OA_AUTO(oa_value) fields = OA_MOVE(call->request);
    OA_AUTO(oa_value) outcome = outcome_fields(latency_ms, result, error);
    bool whole = outcome && oa_value_extend(&fields, outcome, NULL) == OA_OK;
    oa__call_close(call->call, fields, error);
    if (whole)
        oa__call_emit(call->call, error ? OA_EVENT_TOOL_CALL_FAILED : OA_EVENT_TOOL_CALL, fields,
                      error);
}

oa_status oa__tool_call_enclose_next(const oa_tool_call *call, oa_step *step, const oa_value *state,
                                     oa_error **err) {
    return oa__call_enclose_next(call ? call->call : NULL, step, state, err);
}

void oa__tool_call_pause(oa_tool_call *call) {
    OA_AUTO(oa_value) fields = call ? OA_MOVE(call->request) : NULL;
    if (fields)
        oa__call_close(call->call, fields, NULL);
}

void oa_tool_call_traceparent(const oa_tool_call *call, char traceparent[OA_TRACEPARENT_SIZE]) {
    oa__call_traceparent(call ? call->call : NULL, oa_step_current(), traceparent);
}

void oa_tool_call_free(oa_tool_call *call) {
    if (!call)
        return;
    OA_AUTO(oa_error) error = NULL;
    if (call->request && oa__fail_as(&error, "cancelled", NULL, "the tool call was abandoned"))
        oa_tool_call_end(call, NULL, error);
    oa__call_free(call->call);
    oa__free(call);
}
