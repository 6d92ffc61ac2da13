/* Makes the tool calls of a turn. loop.c adds these functions to the agent's graph, and to the
 * graph that makes one of several parallel calls. It assumes that the engine saves each step, so it
 * keeps no progress outside the state. */
#include "agent/loop.h"
#include "agent/tool_result.h"
#include "base/error.h"
#include "base/value/builders.h"
#include "provider/failure.h"
#include "tool/graph.h"
#include "tool/tool.h"

#include <inttypes.h>
#include <string.h>

static bool failed_to_bind(const oa_error *failure) {
    for (; failure; failure = oa_error_cause(failure))
        if (oa_error_type(failure) && strcmp(oa_error_type(failure), OA__BIND_FAILED) == 0)
            return true;
    return false;
}

/* The others are the run's own troubles, which no other call would get round. */
static bool is_for_the_model(const oa_step *step, const oa_error *failure) {
    oa_status status = oa_error_status(failure);
    return status != OA_ERR_NOMEM && status != OA_ERR_SUSPENDED &&
           oa_cancel_check(oa_step_cancel(step), NULL) == OA_OK &&
           !oa__error_needs_a_person(failure) && !failed_to_bind(failure);
}

/* The graph for one parallel call has that alone. */
static const oa_value *current_call(const oa_step *step) {
    const oa_value *own = oa_step_get(step, "call");
    return own ? own : oa_value_at(oa_step_get(step, "calls"), 0);
}

/* Arguments that were not JSON are null, which the tool refuses. NULL would be an empty map. */
static const oa_value *arguments_of(const oa_value *call) {
    const oa_value *given = oa_value_get(call, "arguments");
    return given ? given : oa_value_new_null();
}

static oa_tool_run_options options_for(oa_step *step) {
    return (oa_tool_run_options){
        .step = step, .tool_call_id = oa_value_string(oa_value_get(current_call(step), "id"))};
}

static oa_status drop_calls(oa_step *step, size_t count, oa_error **err) {
    OA_AUTO(oa_value) rest = oa_value_ref(oa_step_get(step, "calls"));
    OA_TRY(oa_value_slice(&rest, count, SIZE_MAX, err));
    return oa_step_write(step, "calls", rest, err);
}

/* Ends the current call. */
static oa_status deliver(oa_step *step, oa__tool_result result, oa_error **err) {
    const oa__agent_plan *plan = oa_step_data(step);
    if (result.failure && !is_for_the_model(step, result.failure))
        return oa__fail_again(err, result.failure);
    result.call = current_call(step);
    OA_AUTO(oa_value) message = oa__tool_result_message(&result, plan->max_result_bytes);
    OA_TRY(oa__made(message, err));
    if (oa_step_get(step, "call"))
        return oa_step_write(step, "result", message, err);
    OA_TRY(oa_step_write_take(step, "new_messages", OA_TEMP(oa_value_pack("[v]", message)), err));
    return drop_calls(step, 1, err);
}

/* Gives the arguments of the person who approved the call, if they differ from the model's. Neither
 * counts for what is bound, which the model is not to see. */
static oa_status find_edit(const oa_step *step, const oa_tool *tool, oa_value **out,
                           oa_error **err) {
    OA_AUTO(oa_value) edited = oa_value_ref(oa__field(oa_step_signal(step), "arguments"));
    if (!edited || !oa__field_is(oa_step_signal(step), "decision", "approve"))
        return OA_OK;
    OA_AUTO(oa_value) asked = oa_value_ref(arguments_of(current_call(step)));
    OA_TRY(oa__policy_drop_bound(tool->policy, &edited, err));
    OA_TRY(oa__policy_drop_bound(tool->policy, &asked, err));
    *out = oa_value_equal(edited, asked) ? NULL : OA_MOVE(edited);
    return OA_OK;
}

static oa_status run_tool(oa_step *step, const oa_tool *tool, oa_error **err) {
    const oa_value *arguments = arguments_of(current_call(step));
    oa_tool_run_options options = options_for(step);
    OA_AUTO(oa_value) edited = NULL;
    OA_TRY(find_edit(step, tool, &edited, err));
    OA_AUTO(oa_value) admitted = NULL;
    OA_AUTO(oa_value) value = NULL;
    OA_AUTO(oa_error) failure = NULL;
    oa_status status = tool->graph
                           ? oa__tool_admit(tool, arguments, &options, &admitted, &value, &failure)
                           : oa_tool_run(tool, arguments, &options, &value, &failure);
    if (status || !admitted)
        return deliver(
            step, (oa__tool_result){.edited = edited, .value = value, .failure = failure}, err);
    oa_value *next = oa_value_pack("{s:s, s:v, s:v?}", "node", oa__graph_tool_node(tool),
                                   "arguments", admitted, "edited", edited);
    return oa_step_write_take(step, "admitted", &next, err);
}

oa_status oa__agent_call_graph(oa_step *step, oa_error **err) {
    const oa__agent_plan *plan = oa_step_data(step);
    const oa_value *admitted = oa_step_get(step, "admitted");
    const oa__tool_source *source = plan->tools.sources;
    while (!oa__source_is_graph(source) ||
           strcmp(oa__graph_tool_node(source->tool), oa_step_node_name(step)) != 0)
        source++;
    oa_tool_run_options options = options_for(step);
    OA_AUTO(oa_value) value = NULL;
    OA_AUTO(oa_error) failure = NULL;
    oa_status status = oa__tool_call_graph(source->tool, oa_value_get(admitted, "arguments"),
                                           &options, &value, &failure);
    OA_TRY(oa_step_write(step, "admitted", oa_value_new_null(), err));
    return deliver(step,
                   (oa__tool_result){.edited = oa__field(admitted, "edited"),
                                     .value = value,
                                     .failure = status ? failure : NULL},
                   err);
}

static oa_status find_tool(const oa_step *step, const oa_value *call, oa_tool **out,
                           oa_error **err) {
    const oa__agent_plan *plan = oa_step_data(step);
    return oa__toolbox_find(&plan->tools, oa_value_get(call, "name"), oa_step_cancel(step), out,
                            err);
}

oa_status oa__agent_make_call(oa_step *step, oa_error **err) {
    OA_AUTO(oa_tool) tool = NULL;
    OA_TRY(find_tool(step, current_call(step), &tool, err));
    return tool ? run_tool(step, tool, err) : deliver(step, (oa__tool_result){0}, err);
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

/* Gives the calls at the head of the list that may overlap. Any other call keeps its place between
 * those before and after it, since the model may count on that order. */
static oa_status list_parallel(const oa_step *step, oa_value **out, oa_error **err) {
    const oa_value *calls = oa_step_get(step, "calls");
    for (size_t i = 0; i < oa_value_count(calls); i++) {
        OA_AUTO(oa_tool) tool = NULL;
        OA_TRY(find_tool(step, oa_value_at(calls, i), &tool, err));
        if (!tool || !oa__policy_is_parallel(tool->policy))
            break;
        OA_TRY(oa_value_append(out, oa_value_at(calls, i), err));
    }
    return OA_OK;
}

oa_status oa__agent_take_calls(oa_step *step, oa_error **err) {
    OA_TRY(check_turns(step, err));
    const oa_value *earlier = oa_step_get(step, "together");
    OA_AUTO(oa_value) together = NULL;
    if (earlier && !oa_step_signal(step)) /* an answer is for the call at this very step */
        OA_TRY(list_parallel(step, &together, err));
    if (oa_value_count(together) > 1) {
        OA_TRY(oa_step_write(step, "together", together, err));
        return drop_calls(step, oa_value_count(together), err);
    }
    if (oa_value_count(earlier) > 0)
        OA_TRY(oa_step_write(step, "together", oa_value_new_list(), err));
    return oa__agent_make_call(step, err);
}
