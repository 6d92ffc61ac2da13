/* Loads and runs an `llm` node, which writes one reply of a chat model to the state. node.c calls
 * it. It relies on chat.c for the keys and the request. */
#include "llm/answer.h"
#include "pipeline/checks/checks.h"
#include "pipeline/nodes/chat.h"

static oa_status run(oa_step *step, oa_error **err) {
    const oa__chat *chat = oa_step_data(step);
    OA__CHAT_TURN(turn);
    OA_AUTO(oa_value) response = NULL;
    OA_TRY(oa__chat_begin(chat, step, oa_step_state(step), &turn, err));
    OA_TRY(oa_llm_complete(chat->model->llm, &turn.request, &response, err));
    OA_TRY(oa__answer_accept(&response, chat->allow_incomplete, chat->schema != NULL, err));
    OA_TRY(oa__write_result(step, chat->into, oa__answer_of(response), err));
    OA_TRY(oa__answer_record(response, &turn.new_messages, err));
    return oa__write_result(step, chat->messages_into, turn.new_messages, err);
}

const oa__key_map oa__llm_map = {"llm", oa__chat_rules};

oa_status oa__add_llm_node(oa__part *part, const char *name, oa__item *body, oa_error **err) {
    const oa__chat *chat = NULL;
    OA_TRY(oa__chat_load(part, body, NULL, &chat, NULL, err));
    OA_TRY(oa__check_result_is_used(part->loader, body, err));
    oa_builder_add_node(part->builder, name, run, (void *)chat);
    return OA_OK;
}
