/* A tool whose calls the host answers from its own loop (async.h). An agent or a node calls it as
 * any other, and its thread waits meanwhile. It assumes a run whose events the host reads. */
#include <openarmature/async.h>

#include "base/options.h"
#include "graph/events/inbox.h"
#include "graph/run/attempt.h"

static oa_status ask_host(const oa_tool_request *request, oa_value **out, oa_error **err) {
    const oa_step *step = request->step;
    oa__inbox *inbox =
        step && step->dispatch ? oa__queue_inbox(step->dispatch->frame->invocation->queue) : NULL;
    OA_AUTO(oa_scope) scope = inbox ? oa__step_scope(step) : NULL;
    if (inbox)
        OA_TRY(oa__made(scope, err));
    OA_AUTO(oa_value) fields = oa_value_pack(
        "{s:v, s:v, s:s, s:s}", "tool_name", request->data, "arguments", request->arguments,
        "call_id", request->call_id, "tool_call_id", request->tool_call_id);
    OA_TRY(oa__made(fields, err));
    oa_event event = {.kind = OA_EVENT_TOOL_REQUESTED,
                      .scope = scope,
                      .metadata = oa_step_metadata(step),
                      .fields = fields};
    return oa__inbox_ask(inbox, event, request->cancel, out, err);
}

static void free_name(void *name) {
    oa_value_free(name);
}

oa_status oa_tool_open_host_sized(const oa_tool_options *options, size_t size, oa_tool **out,
                                  oa_error **err) {
    *out = NULL;
    oa_tool_options known;
    OA_TRY(OA__READ_OPTIONS(known, options, size, err));
    if (known.data || known.free_data)
        return oa_fail(err, OA_ERR_INVALID, "a tool that the host answers takes no data");
    OA_TRY(oa__made(known.data = oa_value_new_string(known.name ? known.name : ""), err));
    known.free_data = free_name;
    return oa_tool_new(ask_host, &known, out, err);
}
