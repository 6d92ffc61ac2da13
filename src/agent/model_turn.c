/* The agent's node `model`, which asks the model for one turn. loop.c adds it to the graph. It
 * assumes that the engine saves each step, so it keeps no progress outside the state. */
#include "agent/loop.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/value/builders.h"
#include "llm/answer.h"
#include "llm/message.h"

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
    OA_TRY(oa__handoffs_offer(plan->handoffs, &tools, err));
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

oa_status oa__agent_take_turn(oa_step *step, oa_error **err) {
    const oa__agent_plan *plan = oa_step_data(step);
    OA_AUTO(oa_value) context = oa_value_ref(oa__present(oa_step_get(step, "context")));
    OA_AUTO(oa_value) news = oa_value_ref(oa_step_get(step, "new_messages"));
    if (!context) {
        OA_TRY(plan->begin(plan->data, step, &context, &news, err));
        OA_TRY(oa_step_write(step, "context", context, err));
        OA_TRY(oa_step_write(step, "new_messages", news, err));
        bool passed = false;
        OA_TRY(oa__handoffs_forward(plan->handoffs, step, oa_value_get(context, "messages"),
                                    &passed, err));
        if (passed)
            return OA_OK;
    }
    OA_AUTO(oa_value) response = NULL;
    OA_TRY(ask(step, context, news, &response, err));
    OA_TRY(oa__answer_accept(step, &response, plan->allow_incomplete, plan->has_schema, err));
    OA_AUTO(oa_value) calls = NULL;
    OA_TRY(oa__handoffs_read(plan->handoffs, step, &response, &calls, err));
    int64_t turns = oa_value_int(oa_step_get(step, "turns")) + 1;
    OA_TRY(oa_step_write_take(step, "turns", OA_TEMP(oa_value_new_int(turns)), err));
    OA_AUTO(oa_value) reply = oa_value_new_list();
    OA_TRY(oa__answer_record(response, &reply, err));
    OA_TRY(oa_step_write(step, "new_messages", reply, err));
    if (oa_value_count(calls) > 0)
        return oa_step_write(step, "calls", calls, err);
    return oa_step_write(step, "answer", oa__answer_of(response), err);
}
