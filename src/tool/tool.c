/* The public oa_tool: a name, a schema and a function, with the checks and the reporting around
 * each call. Users, agents and `tool` nodes call it. It assumes that a model wrote the arguments,
 * and that calls overlap. */
#include "base/error.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/random.h"
#include "base/value/builders.h"
#include "graph/calls/call_entry.h"
#include "graph/calls/labels.h"
#include "graph/events/call.h"
#include "schema/schema.h"
#include "tool/approval.h"

#include <openarmature/tool.h>
#include <openarmature/tool_call.h>

struct oa_tool {
    oa__refs refs;
    oa_value *description;
    oa__schema *schema;
    oa_tool_fn function;
    void *data;
    oa_free_fn free_data;
    bool needs_approval;
};

static oa_status define(oa_tool *tool, const oa_tool_options *options, oa_error **err) {
    if (!tool->function || !options->name || !*options->name)
        return oa_fail(err, OA_ERR_INVALID, "a tool needs a name and a function");
    oa_value *parameters = options->parameters
                               ? oa_value_ref(options->parameters)
                               : oa_value_pack("{s:s, s:{}}", "type", "object", "properties");
    tool->description =
        oa_value_pack("{s:s, s:s, s:t}", "name", options->name, "description",
                      options->description ? options->description : "", "parameters", parameters);
    OA_TRY(oa__made(tool->description, err));
    oa_status status = oa__schema_compile(parameters, &tool->schema, err);
    return status ? oa_error_wrap(err, status, "the parameters of \"%s\"", options->name) : OA_OK;
}

oa_status oa_tool_new_sized(oa_tool_fn function, const oa_tool_options *options, size_t size,
                            oa_tool **out, oa_error **err) {
    *out = NULL;
    oa_tool_options known;
    oa_status status = OA__READ_OPTIONS(known, options, size, err);
    OA_AUTO(oa_tool) tool = OA__NEW_OWNER(oa_tool, known.data, known.free_data);
    OA_TRY(oa__made(tool, err));
    *tool = (oa_tool){.refs = 1,
                      .function = function,
                      .data = known.data,
                      .free_data = known.free_data,
                      .needs_approval = oa__switch_is_on(known.approval, false)};
    OA_TRY(status);
    OA_TRY(define(tool, &known, err));
    *out = OA_MOVE(tool);
    return OA_OK;
}

oa_tool *oa_tool_ref(oa_tool *tool) {
    if (tool)
        oa__retain(&tool->refs);
    return tool;
}

void oa_tool_free(oa_tool *tool) {
    if (!tool || !oa__release(&tool->refs))
        return;
    if (tool->free_data)
        tool->free_data(tool->data);
    oa__schema_free(tool->schema);
    oa_value_free(tool->description);
    oa__free(tool);
}

const oa_value *oa_tool_describe(const oa_tool *tool) {
    return tool ? tool->description : NULL;
}

bool oa__tool_needs_approval(const oa_tool *tool) {
    return tool->needs_approval;
}

static const char *name_of(const oa_tool *tool) {
    return oa_value_string(oa_value_get(tool->description, "name"));
}

static oa_status check_arguments(const oa_tool *tool, const oa_value *arguments, oa_error **err) {
    oa_error_options options = {.type = "invalid_arguments"};
    if (oa_value_kind(arguments) != OA_KIND_MAP)
        return oa_fail_with(err, OA_ERR_INVALID, &options, "the arguments must be a map");
    oa_status status = oa__schema_validate(tool->schema, arguments, err);
    if (status != OA_ERR_INVALID)
        return status;
    OA_AUTO(oa_error) violations = OA_MOVE(*err);
    options.message = oa__error_text(violations, &options.message_length);
    /* By the parameters, telemetry tells their keys from those that a model invented. */
    OA_AUTO(oa_value) fields = oa_value_ref(oa_error_fields(violations));
    OA_TRY(oa_value_set(&fields, "parameters", oa_value_get(tool->description, "parameters"), err));
    options.fields = fields;
    return oa_fail_with(err, status, &options, "the arguments do not fit its parameters");
}

static oa_status perform(const oa_tool *tool, const oa_tool_request *request, oa_value **result,
                         oa_error **err) {
    OA_TRY(check_arguments(tool, request->arguments, err));
    OA_TRY(oa__error_settle(err, tool->function(request, result, err)));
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

/* `earlier`, if there is one, is the call on record that answers this one. */
static oa_status call(const oa_tool *tool, const oa_tool_request *request, const oa_value *earlier,
                      oa_value **result, oa_error **err) {
    OA_TRY(oa_cancel_check(request->cancel, err));
    OA__CALL_ENTRY(entry);
    OA_TRY(oa__call_entry_begin(&entry, request->step, "tool",
                                oa_value_get(tool->description, "name"), request->arguments, err));
    OA_AUTO(oa_error) failure = NULL;
    if (oa__call_entry_replays(&entry))
        OA_TRY(oa__call_entry_replay(&entry, request->cancel, result, &failure, err));
    else if (earlier ? repeat(&entry, earlier, result, &failure)
                     : perform(tool, request, result, &failure))
        oa_value_free(OA_MOVE(*result));
    if (entry.step && request->tool_call_id)
        oa__map_put(&entry.facts, "tool_call_id", oa_value_new_string(request->tool_call_id));
    OA_TRY(oa__call_entry_end(&entry, *result, failure, err));
    return oa__fail_again(err, failure);
}

static oa_status show_call(const oa_tool *tool, oa_tool_request request, const oa_value *earlier,
                           oa_value **out, oa_error **err) {
    char traceparent[OA_TRACEPARENT_SIZE];
    OA_AUTO(oa_tool_call) shown =
        oa_tool_call_begin(request.step, name_of(tool), request.tool_call_id, request.arguments);
    oa_tool_call_traceparent(shown, traceparent);
    request.traceparent = traceparent;
    OA_AUTO(oa_value) result = NULL;
    oa__step_note_tool(request.step);
    oa_status status = call(tool, &request, earlier, &result, err);
    oa_tool_call_end(shown, result, *err);
    if (status == OA_OK)
        *out = OA_MOVE(result);
    return status;
}

/* Nobody is asked about a call that could not be made. It is shown as a failed call, so that its
 * error is masked as any other's is. */
static oa_status check_before_approval(const oa_tool *tool, const oa_tool_request *request,
                                       oa_error **err) {
    oa_status status = check_arguments(tool, request->arguments, err);
    if (status == OA_OK)
        return OA_OK;
    OA_AUTO(oa_tool_call) shown =
        oa_tool_call_begin(request->step, name_of(tool), request->tool_call_id, request->arguments);
    oa_tool_call_end(shown, NULL, *err);
    return status;
}

static oa_status run(const oa_tool *tool, oa_tool_request *request, oa_value **out,
                     oa_error **err) {
    const oa_value *answer = NULL;
    const oa_value *name = oa_value_get(tool->description, "name");
    OA_AUTO(oa_value) earlier = NULL;
    OA_TRY(oa__earlier_tool_call(request->step, name, request->arguments, &earlier, err));
    bool asks = tool->needs_approval && !earlier && !oa__tool_is_approved(request->step, name);
    if (asks)
        OA_TRY(check_before_approval(tool, request, err));
    OA_TRY(oa__approval_seek(tool->description, request, asks, &answer, err));
    if (answer && !oa__field_is(answer, "decision", "approve")) {
        *out = oa_value_pack("{s:b, s:v?}", "denied", true, "reason", oa__field(answer, "reason"));
        return oa__made(*out, err);
    }
    if (oa__field(answer, "arguments"))
        request->arguments = oa__field(answer, "arguments");
    return show_call(tool, *request, earlier, out, err);
}

/* A step that starts over may make another call than before, as when a model chooses it. That one
 * must not pass for a repeat, so the id covers the tool and the arguments as well as the step. */
static oa_status write_call_id(const oa_tool *tool, oa_tool_request request, char id[OA_ID_SIZE],
                               oa_error **err) {
    if (!request.step) {
        oa__uuid_new(id);
        return OA_OK;
    }
    uint8_t digest[OA__SHA256_BYTES];
    oa_step_idempotency_key(request.step, id);
    request.call_id = id;
    OA_TRY(oa__request_digest(tool->description, &request, digest, err));
    oa__uuid_format(digest, id);
    return OA_OK;
}

oa_status oa_tool_run_sized(const oa_tool *tool, const oa_value *arguments,
                            const oa_tool_run_options *options, size_t size, oa_value **out,
                            oa_error **err) {
    *out = NULL;
    oa_tool_run_options known;
    OA_TRY(OA__READ_OPTIONS(known, options, size, err));
    oa_step *step = known.step ? known.step : oa_step_current();
    char key[OA_ID_SIZE];
    oa_tool_request request = {.arguments = arguments ? arguments : oa_value_new_map(),
                               .data = tool->data,
                               .step = step,
                               .cancel = known.cancel ? known.cancel : oa_step_cancel(step),
                               .call_id = known.call_id ? known.call_id : key,
                               .tool_call_id = known.tool_call_id};
    if (!known.call_id)
        OA_TRY(write_call_id(tool, request, key, err));

    OA_AUTO(oa_error) failure = NULL;
    if (run(tool, &request, out, &failure) == OA_OK)
        return OA_OK;
    return oa_error_wrap(err, oa__fail_again(err, failure), "tool \"%s\"", name_of(tool));
}
