/* Makes one call of a tool: binds and checks its arguments, seeks approval, and reports it to the
 * record and to observers. Users, agents and `tool` nodes call it. It assumes that a model wrote
 * the arguments, and that calls overlap. */
#include "graph/events/call.h"
#include "base/error.h"
#include "base/options.h"
#include "base/random.h"
#include "base/value/builders.h"
#include "graph/calls/call_entry.h"
#include "graph/calls/labels.h"
#include "tool/approval.h"
#include "tool/graph.h"
#include "tool/tool.h"

typedef struct call {
    const oa_tool *tool;
    oa_tool_request request;
    char id[OA_ID_SIZE];
    oa_value *arguments; /* those of the request, which are bound */
    oa_value *earlier;   /* the call on record that answers this one, or NULL */
    oa_tool_call *shown;
} call;

#define CALL(name) __attribute__((cleanup(call_clear))) call name = {0}

static void call_clear(call *self) {
    oa_value_free(self->arguments);
    oa_value_free(self->earlier);
    oa_tool_call_free(self->shown);
}

static oa_status check_arguments(const oa_tool *tool, const oa_value *arguments, oa_error **err) {
    oa_error_options options = {.type = "invalid_arguments"};
    if (oa_value_kind(arguments) != OA_KIND_MAP)
        return oa_fail_with(err, OA_ERR_INVALID, &options, "the arguments must be a map");
    OA_AUTO(oa_value) declared = oa_value_ref(arguments);
    OA_TRY(oa__policy_drop_undeclared(tool, &declared, err));
    oa_status status = oa__schema_validate(tool->schema, declared, err);
    if (status != OA_ERR_INVALID)
        return status;
    OA_AUTO(oa_error) violations = OA_MOVE(*err);
    OA_TRY(oa__policy_check_violations(tool->policy, violations, err));
    options.message = oa__error_text(violations, &options.message_length);
    /* By the parameters, telemetry tells their keys from those that a model invented. */
    OA_AUTO(oa_value) fields = oa_value_ref(oa_error_fields(violations));
    OA_TRY(oa_value_set(&fields, "parameters", tool->parameters, err));
    options.fields = fields;
    return oa_fail_with(err, status, &options, "the arguments do not fit its parameters");
}

static oa_status perform(const call *self, oa_value **result, oa_error **err) {
    const oa_tool *tool = self->tool;
    OA_TRY(check_arguments(tool, self->arguments, err));
    if (tool->graph)
        return oa__graph_tool_run(tool, &self->request, self->shown, result, err);
    OA_TRY(oa__error_settle(err, tool->function(&self->request, result, err)));
    if (!*result)
        *result = oa_value_new_null();
    return OA_OK;
}

static oa_status repeat(oa__call_entry *entry, const oa_value *earlier, oa_value **result,
                        oa_error **err) {
    oa__call_entry_repeat(entry, "record", earlier);
    if (oa__field(earlier, "error"))
        return oa__call_error_raise(oa__field(earlier, "error"), err);
    *result = oa_value_pack("v", oa_value_get(earlier, "reply"));
    return OA_OK;
}

/* A graph runs even in a replay, which answers the calls inside it. */
static oa_status record_call(const call *self, oa_value **result, oa_error **err) {
    const oa_tool_request *request = &self->request;
    OA_TRY(oa_cancel_check(request->cancel, err));
    OA__CALL_ENTRY(entry);
    OA_TRY(oa__call_entry_begin(&entry, request->step, "tool",
                                oa_value_get(self->tool->description, "name"), self->arguments,
                                err));
    OA_AUTO(oa_error) failure = NULL;
    if (oa__call_entry_replays(&entry) && !self->tool->graph)
        OA_TRY(oa__call_entry_replay(&entry, request->cancel, result, &failure, err));
    else if (self->earlier ? repeat(&entry, self->earlier, result, &failure)
                           : perform(self, result, &failure))
        oa_value_free(OA_MOVE(*result));
    if (self->tool->graph && failure && oa_error_status(failure) == OA_ERR_SUSPENDED)
        return oa__fail_again(err, failure); /* it ends once the run has resumed */
    if (entry.step && request->tool_call_id)
        oa__map_put(&entry.facts, "tool_call_id", oa_value_new_string(request->tool_call_id));
    OA_TRY(oa__call_entry_end(&entry, *result, failure, err));
    return oa__fail_again(err, failure);
}

static void begin_showing(call *self) {
    self->shown = oa_tool_call_begin(self->request.step, oa__tool_name(self->tool),
                                     self->request.tool_call_id, self->arguments);
}

static oa_status show_call(call *self, oa_value **out, oa_error **err) {
    char traceparent[OA_TRACEPARENT_SIZE];
    begin_showing(self);
    oa_tool_call_traceparent(self->shown, traceparent);
    self->request.traceparent = traceparent;
    OA_AUTO(oa_value) result = NULL;
    oa__step_note_tool(self->request.step);
    oa_status status = record_call(self, &result, err);
    self->request.traceparent = NULL;
    if (status == OA_ERR_SUSPENDED && self->tool->graph)
        oa__tool_call_pause(self->shown);
    else
        oa_tool_call_end(self->shown, result, *err);
    if (status == OA_OK)
        *out = OA_MOVE(result);
    return status;
}

/* Nobody is asked about a call that could not be made. It is shown as a failed call, so that its
 * error is masked as any other's is. */
static oa_status check_before_approval(call *self, oa_error **err) {
    oa_status status = check_arguments(self->tool, self->arguments, err);
    if (status == OA_OK)
        return OA_OK;
    begin_showing(self);
    oa_tool_call_end(self->shown, NULL, *err);
    return status;
}

/* What is bound comes after the rest, so it wins even where a reader ignores the case of keys. */
static oa_status bind_arguments(call *self, const oa_value *given, oa_error **err) {
    OA_AUTO(oa_value) arguments = given ? oa_value_ref(given) : oa_value_new_map();
    OA_TRY(oa__policy_bind(self->tool, self->request.step, &arguments, err));
    oa__value_assign(&self->arguments, arguments);
    self->request.arguments = self->arguments;
    return OA_OK;
}

static oa_status must_ask(call *self, bool *asks, oa_error **err) {
    const oa_tool *tool = self->tool;
    if (self->earlier || (!tool->needs_approval && !oa__policy_may_ask(tool->policy)) ||
        oa__tool_is_approved(self->request.step, oa_value_get(tool->description, "name")))
        return OA_OK;
    OA_TRY(check_before_approval(self, err));
    *asks = tool->needs_approval;
    return *asks ? OA_OK : oa__policy_asks(tool, &self->request, asks, err);
}

/* A step that starts over may make another call than before, as when a model chooses it. That one
 * must not pass for a repeat, so the id covers the tool and the arguments as well as the step. */
static oa_status make_call_id(call *self, oa_error **err) {
    self->request.call_id = self->id;
    if (!self->request.step) {
        oa__uuid_new(self->id);
        return OA_OK;
    }
    uint8_t digest[OA__SHA256_BYTES];
    oa_step_idempotency_key(self->request.step, self->id);
    OA_TRY(oa__request_digest(self->tool->description, &self->request, digest, err));
    oa__uuid_format(digest, self->id);
    return OA_OK;
}

static oa_status admit(call *self, const oa_value *arguments, oa_value **denial, oa_error **err) {
    const oa_tool *tool = self->tool;
    OA_TRY(bind_arguments(self, arguments, err));
    if (!self->request.call_id)
        OA_TRY(make_call_id(self, err));
    if (!tool->graph)
        OA_TRY(oa__earlier_tool_call(self->request.step, oa_value_get(tool->description, "name"),
                                     self->arguments, &self->earlier, err));
    bool asks = false;
    const oa_value *answer = NULL;
    OA_TRY(must_ask(self, &asks, err));
    OA_TRY(oa__approval_seek(tool, &self->request, asks, &answer, err));
    if (answer && !oa__field_is(answer, "decision", "approve")) {
        *denial =
            oa_value_pack("{s:b, s:v?}", "denied", true, "reason", oa__field(answer, "reason"));
        return oa__made(*denial, err);
    }
    const oa_value *edited = oa__field(answer, "arguments");
    return edited ? bind_arguments(self, edited, err) : OA_OK;
}

static void prepare(call *self, const oa_tool *tool, const oa_tool_run_options *options) {
    oa_step *step = options->step ? options->step : oa_step_current();
    self->tool = tool;
    self->request =
        (oa_tool_request){.data = tool->data,
                          .step = step,
                          .cancel = options->cancel ? options->cancel : oa_step_cancel(step),
                          .call_id = options->call_id,
                          .tool_call_id = options->tool_call_id};
}

/* Passes on `*failure`, if there is one, with the tool's name. */
static oa_status blame(const oa_tool *tool, oa_status status, oa_error **failure, oa_error **err) {
    if (status == OA_OK)
        return OA_OK;
    return oa_error_wrap(err, oa__fail_again(err, *failure), "tool \"%s\"", oa__tool_name(tool));
}

static oa_status run(call *self, const oa_value *arguments, oa_value **out, oa_error **err) {
    if (self->tool->graph)
        return self->tool->function(&self->request, out, err);
    OA_TRY(admit(self, arguments, out, err));
    return *out ? OA_OK : show_call(self, out, err);
}

oa_status oa_tool_run_sized(const oa_tool *tool, const oa_value *arguments,
                            const oa_tool_run_options *options, size_t size, oa_value **out,
                            oa_error **err) {
    *out = NULL;
    oa_tool_run_options known;
    OA_TRY(OA__READ_OPTIONS(known, options, size, err));
    CALL(self);
    OA_AUTO(oa_error) failure = NULL;
    prepare(&self, tool, &known);
    return blame(tool, run(&self, arguments, out, &failure), &failure, err);
}

oa_status oa__tool_admit(const oa_tool *tool, const oa_value *arguments,
                         const oa_tool_run_options *options, oa_value **admitted, oa_value **denial,
                         oa_error **err) {
    CALL(self);
    OA_AUTO(oa_error) failure = NULL;
    prepare(&self, tool, options);
    OA_TRY(blame(tool, admit(&self, arguments, denial, &failure), &failure, err));
    *admitted = *denial ? NULL : oa_value_ref(self.arguments);
    return OA_OK;
}

oa_status oa__tool_call_graph(const oa_tool *tool, const oa_value *admitted,
                              const oa_tool_run_options *options, oa_value **out, oa_error **err) {
    CALL(self);
    OA_AUTO(oa_error) failure = NULL;
    prepare(&self, tool, options);
    oa__step_take_number(self.request.step);
    self.request.arguments = self.arguments = oa_value_ref(admitted);
    return blame(tool, show_call(&self, out, &failure), &failure, err);
}
