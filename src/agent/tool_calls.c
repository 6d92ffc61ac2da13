/* Makes the tool calls of a turn, and words each result for the model. loop.c adds this to the
 * agent's graph. It assumes that the engine saves each step, so it keeps no progress outside the
 * state. */
#include "agent/loop.h"
#include "base/error.h"
#include "base/format/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/value/builders.h"
#include "provider/failure.h"

#include <inttypes.h>

/* The others are the run's own troubles, which no other call would get round. */
static bool is_for_the_model(const oa_step *step, const oa_error *failure) {
    oa_status status = oa_error_status(failure);
    return status != OA_ERR_NOMEM && status != OA_ERR_SUSPENDED &&
           oa_cancel_check(oa_step_cancel(step), NULL) == OA_OK &&
           !oa__error_needs_a_person(failure);
}

static void tell_of_edit(const oa_step *step, const oa_value *arguments, oa__buffer *text) {
    const oa_value *edited = oa__field(oa_step_signal(step), "arguments");
    if (!edited || oa_value_equal(edited, arguments) ||
        !oa__field_is(oa_step_signal(step), "decision", "approve"))
        return;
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
static void cut_result(const oa__agent_plan *plan, oa__buffer *text, size_t start) {
    uint64_t limit = plan->max_result_bytes ? plan->max_result_bytes : OA_DEFAULT_MAX_RESULT_BYTES;
    if (text->failed || text->length - start <= limit)
        return;
    size_t length = text->length - start;
    size_t kept = oa__utf8_floor(text->bytes + start, length, (size_t)limit);
    oa__buffer_truncate(text, start + kept);
    oa__buffer_format(text, "\n[The result is cut here: these are the first %zu of its %zu bytes.]",
                      kept, length);
}

static oa_status run_tool(oa_step *step, const oa_tool *tool, const oa_value *call,
                          oa__buffer *text, bool *failed, oa_error **err) {
    /* Arguments that were not JSON are null, which the tool refuses. NULL would be an empty map. */
    const oa_value *given = oa_value_get(call, "arguments");
    const oa_value *arguments = given ? given : oa_value_new_null();
    oa_tool_run_options options = {.step = step,
                                   .tool_call_id = oa_value_string(oa_value_get(call, "id"))};
    OA_AUTO(oa_value) result = NULL;
    OA_AUTO(oa_error) failure = NULL;
    if (oa_tool_run(tool, arguments, &options, &result, &failure) != OA_OK &&
        !is_for_the_model(step, failure))
        return oa__fail_again(err, failure);
    tell_of_edit(step, arguments, text);
    *failed = failure != NULL;
    size_t start = text->length;
    if (failure)
        tell_of_failure(failure, text);
    else if (oa_value_string(result))
        oa__buffer_append_text(text, result);
    else
        oa__json_write(text, result, 0);
    cut_result(oa_step_data(step), text, start);
    return OA_OK;
}

/* The turn is saved by now, so a run resumed with a higher limit does not pay for it again. */
static oa_status check_turns(const oa_step *step, oa_error **err) {
    const oa__agent_plan *plan = oa_step_data(step);
    uint64_t limit = plan->max_turns ? plan->max_turns : OA_DEFAULT_MAX_TURNS;
    if ((uint64_t)oa_value_int(oa_step_get(step, "turns")) < limit)
        return OA_OK;
    return oa__fail_as(err, "max_turns_exceeded", NULL,
                       "the model has not answered within max_turns (%" PRIu64 ")", limit);
}

oa_status oa__agent_make_call(oa_step *step, oa_error **err) {
    const oa__agent_plan *plan = oa_step_data(step);
    const oa_value *call = oa_value_at(oa_step_get(step, "calls"), 0);
    OA_TRY(check_turns(step, err));
    OA_AUTO(oa_tool) tool = NULL;
    OA__BUFFER(text);
    OA_TRY(oa__toolbox_find(&plan->tools, oa_value_get(call, "name"), oa_step_cancel(step), &tool,
                            err));
    bool failed = true;
    if (tool)
        OA_TRY(run_tool(step, tool, call, &text, &failed, err));
    else
        oa__buffer_append_string(&text, "Error: there is no tool of that name");
    oa_value *result = oa_value_pack("[{s:s, s:v, s:t, s:v?}]", "role", "tool", "tool_call_id",
                                     oa_value_get(call, "id"), "content", oa__buffer_value(&text),
                                     "is_error", failed ? oa_value_new_bool(true) : NULL);
    OA_TRY(oa_step_write_take(step, "new_messages", &result, err));
    OA_AUTO(oa_value) rest = oa_value_ref(oa_step_get(step, "calls"));
    OA_TRY(oa_value_slice(&rest, 1, SIZE_MAX, err));
    return oa_step_write(step, "calls", rest, err);
}
