/* Loads and runs an `llm` node, which writes one reply of a chat model to the state. node.c calls
 * it. It relies on chat.c for the keys and the request. */
#include "llm/answer.h"
#include "pipeline/checks/checks.h"
#include "pipeline/nodes/chat.h"

typedef struct llm_node {
    const oa__chat *chat;
    oa__tool_source tool_ahead; /* zeros, or one without which the reply would be wasted */
} llm_node;

static oa_status run(oa_step *step, oa_error **err) {
    const llm_node *node = oa_step_data(step);
    const oa__chat *chat = node->chat;
    OA_TRY(oa__source_check_program(&node->tool_ahead, err));
    OA__CHAT_TURN(turn);
    OA_AUTO(oa_value) response = NULL;
    OA_TRY(oa__chat_begin(chat, step, oa_step_state(step), &turn, err));
    OA_TRY(oa__chat_complete(&turn, &response, err));
    OA_TRY(oa__answer_accept(step, &response, chat->allow_incomplete, chat->schema != NULL, err));
    OA_AUTO(oa_value) no_calls = NULL;
    OA_TRY(oa__handoffs_read(chat->handoffs, step, &response, &no_calls, err));
    OA_TRY(oa__write_result(step, chat->into, oa__answer_of(response), err));
    OA_TRY(oa__answer_record(response, &turn.new_messages, err));
    return oa__write_result(step, chat->messages_into, turn.new_messages, err);
}

const oa__key_map oa__llm_map = {"llm", oa__chat_rules};

/* The name of the tool that surely runs after the node, with nothing between that could make its
 * program, and nothing to catch its failure. NULL if there is none. */
static oa__item *find_tool_ahead(const oa__part *part, const char *name) {
    oa__item *node = oa__yaml_get(part->nodes, name);
    for (size_t i = 0; i < oa__count_of(part->nodes); i++) {
        oa__item *next = oa__given(node, "next");
        node = oa__is(next, OA_KIND_STRING) ? oa__given(part->nodes, oa__text_of(next)) : NULL;
        if (!oa__given(node, "llm") && !oa__given(node, "set"))
            break;
    }
    oa__item *tool = oa__given(oa__given(node, "tool"), "name");
    return oa__is(tool, OA_KIND_STRING) && !oa__given(node, "on_failure") ? tool : NULL;
}

oa_status oa__add_llm_node(oa__part *part, const char *name, oa__item *body, oa_error **err) {
    oa__loader *loader = part->loader;
    llm_node *node = OA__ARENA_NEW(loader->arena, llm_node);
    OA_TRY(oa__made(node, err));
    OA_TRY(oa__chat_load(part, name, body, NULL, &node->chat, NULL, err));
    OA_TRY(oa__check_result_is_used(loader, body, err));
    bool may_lack_one = oa_value_count(loader->missing_files) > 0 && !loader->dry_run;
    oa__item *tool = may_lack_one ? find_tool_ahead(part, name) : NULL;
    if (tool)
        OA_TRY(oa__find_tool(part, tool, &node->tool_ahead, err));
    oa_builder_add_node(part->builder, name, run, node);
    oa__handoffs_wrap(node->chat->handoffs, part->builder, NULL);
    return OA_OK;
}
