/* The keys of a node that talks to a chat model, and the request that they make of a state. */
#ifndef OA_PIPELINE_NODES_CHAT_H
#define OA_PIPELINE_NODES_CHAT_H

#include "agent/handoff.h"
#include "llm/window/window.h"
#include "pipeline/models.h"
#include "pipeline/nodes/node.h"

/* Immutable, and in the arena. A templated value is NULL where the key is absent. */
typedef struct oa__chat {
    const oa__model *model;
    const oa__templated *system, *messages, *user, *config;
    const oa__templated *user_value; /* `user` with its type kept, if it is a lone expression */
    oa_prompt_manager *prompts;
    const oa__templated *prompt_name, *prompt_label, *prompt_variables;
    const oa__templated *reask; /* its `user` */
    bool reasks;
    oa_retry_options retry;
    oa__window window;
    const oa__handoffs *handoffs;
    const oa_value *schema;
    oa_switch stream, prompt_cache;
    bool allow_incomplete;
    const char *into, *messages_into;
} oa__chat;

extern const oa__key_rule oa__chat_rules[];

/* `more`, which may be NULL, has the node's other keys. `settings` may be NULL. */
OA_CHECKED oa_status oa__chat_load(const oa__part *part, const char *name, oa__item *body,
                                   const oa__key_rule *more, const oa__chat **out,
                                   const oa_value **settings, oa_error **err);

/* handoffs.c */

/* `*out` lives in the arena, and is NULL for a node that has no part in any handoff. */
OA_CHECKED oa_status oa__load_handoffs(const oa__part *part, const char *name,
                                       const oa__handoffs **out, oa_error **err);
/* Whether handoffs lead to the node, and nothing else does. */
bool oa__is_only_handed_to(const oa__part *part, const char *name);

/* `request` points at the rest, so the struct must stay where it is. */
typedef struct oa__chat_turn {
    oa_llm_request request;
    const oa__chat *chat;
    const oa_value *state; /* what its templates read */
    oa_value *messages;
    oa_value *new_messages; /* a list with the `user` message, if there is one */
    oa_value *history;      /* what `messages` gave, or a handoff */
    oa_value *config;       /* the prompt's and the node's */
    oa_value *prompt;
} oa__chat_turn;

/* Declares an empty turn that is freed when it goes out of scope. */
#define OA__CHAT_TURN(name) __attribute__((cleanup(oa__chat_turn_free))) oa__chat_turn name = {0}

void oa__chat_turn_free(oa__chat_turn *turn);
OA_CHECKED oa_status oa__chat_begin(const oa__chat *chat, oa_step *step, const oa_value *state,
                                    oa__chat_turn *turn, oa_error **err);
/* Asks the model, with what is the same for every turn: its config, the schema, retries and
 * streaming. */
OA_CHECKED oa_status oa__chat_complete(oa__chat_turn *turn, oa_value **response, oa_error **err);

#endif
