/* Builds an agent's graph, and holds its two nodes: one asks the model for a turn, and one makes a
 * tool call of that turn. agent.c and a pipeline's `agent` node call it. It assumes that the engine
 * saves each step, so it keeps no progress outside the state. */
#include "agent/loop.h"

#include "base/error.h"
#include "base/format/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/value/builders.h"
#include "graph/build/agent_mark.h"
#include "llm/answer.h"
#include "llm/message.h"
#include "provider/failure.h"

#include <inttypes.h>

#define TOOL_NODE "tool"

/* A reply whose calls name no tool or have the wrong arguments is one that the model can mend, once
 * the tool step has told it what is wrong. One that could not be sent back is not. */
static const oa_value *mendable_response(const oa_error *failure) {
    const oa_value *response = oa_value_get(oa_error_fields(failure), "response");
    const oa_value *message = oa_value_get(response, "message");
    bool calls_tools = oa_value_count(oa_value_get(message, "tool_calls")) > 0;
    return calls_tools && oa__message_check(message, NULL) == OA_OK ? response : NULL;
}

static oa_status ask(oa_step *step, const oa_value *context, const oa_value *news,
                     oa_value **response, oa_error **err) {
    const oa__agent_plan *plan = oa_step_data(step);
    OA_AUTO(oa_value) tools = NULL;
    OA_TRY(oa__toolbox_offer(&plan->tools, oa_step_cancel(step), &tools, err));
    OA_AUTO(oa_value) messages = oa_value_ref(oa_value_get(context, "messages"));
    OA_TRY(oa_value_extend(&messages, news, err));
    oa_llm_request request = {.messages = messages,
                              .tools = tools,
                              .config = oa_value_get(context, "config"),
                              .prompt = oa__field(context, "prompt"),
                              .step = step,
                              .prompt_cache = plan->prompt_cache == OA_OFF ? OA_OFF : OA_ON};
    OA_AUTO(oa_error) failure = NULL;
    if (plan->complete(plan->data, &request, response, &failure) == OA_OK)
        return OA_OK;
    *response = oa_value_ref(mendable_response(failure));
    return *response ? OA_OK : oa__fail_again(err, failure);
}

static oa_status take_turn(oa_step *step, oa_error **err) {
    const oa__agent_plan *plan = oa_step_data(step);
    OA_AUTO(oa_value) context = oa_value_ref(oa__present(oa_step_get(step, "context")));
    OA_AUTO(oa_value) news = oa_value_ref(oa_step_get(step, "new_messages"));
    if (!context) {
        OA_TRY(plan->begin(plan->data, step, &context, &news, err));
        OA_TRY(oa_step_write(step, "context", context, err));
        OA_TRY(oa_step_write(step, "new_messages", news, err));
    }
    OA_AUTO(oa_value) response = NULL;
    OA_TRY(ask(step, context, news, &response, err));
    OA_TRY(oa__answer_accept(step, &response, plan->allow_incomplete, plan->has_schema, err));
    int64_t turns = oa_value_int(oa_step_get(step, "turns")) + 1;
    OA_TRY(oa_step_write_take(step, "turns", OA_TEMP(oa_value_new_int(turns)), err));
    OA_AUTO(oa_value) reply = oa_value_new_list();
    OA_TRY(oa__answer_record(response, &reply, err));
    OA_TRY(oa_step_write(step, "new_messages", reply, err));
    const oa_value *calls = oa_value_get(oa_value_get(response, "message"), "tool_calls");
    if (oa_value_count(calls) > 0)
        return oa_step_write(step, "calls", calls, err);
    return oa_step_write(step, "answer", oa__answer_of(response), err);
}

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

static oa_status make_call(oa_step *step, oa_error **err) {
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

/* Its data is the node to go to once no call is left, or NULL for the end. */
static oa_status route_calls(oa_route *route, oa_error **err) {
    const char *next =
        oa_value_count(oa_route_get(route, "calls")) ? TOOL_NODE : oa_route_data(route);
    return next ? oa_route_to(route, next, err) : oa_route_end(route);
}

static void add_step(oa_builder *builder, const char *name, oa_step_fn function,
                     const oa__agent_plan *plan, const char *otherwise) {
    oa_builder_add_node(builder, name, function, (void *)plan);
    oa_builder_add_conditional_edge(builder, name, route_calls, (void *)otherwise);
    oa_builder_add_route_target(builder, name, TOOL_NODE, "a call is waiting");
    oa_builder_add_route_target(builder, name, otherwise, NULL);
}

void oa__agent_wire(oa_builder *builder, const oa__agent_plan *plan) {
    oa_field_options nothing = {.default_json = "null"};
    oa_field_options growing = {.default_json = "[]", .reducer = oa_reducer_append()};
    oa_builder_add_field(builder, "answer", "any", &nothing);
    oa_builder_add_field(builder, "new_messages", "list", &growing);
    oa_builder_add_field(builder, "context", "dict", &nothing);
    oa_builder_add_field(builder, "calls", "list", &(oa_field_options){.default_json = "[]"});
    oa_builder_add_field(builder, "turns", "int", &(oa_field_options){.default_json = "0"});
    add_step(builder, OA__AGENT_MODEL_NODE, take_turn, plan, NULL);
    add_step(builder, TOOL_NODE, make_call, plan, OA__AGENT_MODEL_NODE);
    oa_builder_set_entry(builder, OA__AGENT_MODEL_NODE);
    oa__builder_mark_agent(builder);
}
