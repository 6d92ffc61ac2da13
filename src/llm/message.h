/* Messages and their content blocks (llm-provider §3). */
#ifndef OA_LLM_MESSAGE_H
#define OA_LLM_MESSAGE_H

#include "base/value/builders.h"

/* Both fail with `provider_invalid_request`. */
OA_CHECKED oa_status oa__message_check(const oa_value *message, oa_error **err);
/* Each message, their order, and that every tool result answers an earlier call. */
OA_CHECKED oa_status oa__messages_check(const oa_value *messages, oa_error **err);

/* Each call of a conversation has all its messages again, so a message that has passed its
 * check remembers that, its form and its size. */
typedef enum oa__message_form {
    OA__MESSAGE_UNCHECKED,
    OA__MESSAGE_USER_TEXT,      /* its content is a string */
    OA__MESSAGE_ASSISTANT_TEXT, /* likewise, and it calls no tool */
    OA__MESSAGE_CALLS,          /* it calls tools, and has no blocks */
    OA__MESSAGE_RESULT,         /* a tool's, as a string */
    OA__MESSAGE_OTHER
} oa__message_form;
oa__message_form oa__message_form_of(const oa_value *message);
/* oa__text_bytes() for a message. */
size_t oa__message_bytes(const oa_value *message);
/* oa__estimate_tokens() for a list of messages. */
int64_t oa__messages_tokens(const oa_value *messages);
/* Adds a history to `*messages`, which is empty or has one system message. Only the first may be a
 * system message, so if the history begins with its own, that text is joined to the other. */
OA_CHECKED oa_status oa__messages_add_history(oa_value **messages, const oa_value *history,
                                              oa_error **err);

/* The text of the system message, or NULL. */
const oa_value *oa__messages_system(const oa_value *messages);

/* Each of the rest gives NULL if memory ran out. */

/* The content as one string, without reasoning or images. */
oa_value *oa__message_text(const oa_value *message);
/* The content as a list of blocks, whichever form it has. */
oa_value *oa__message_blocks(const oa_value *message);
/* A block of this type, or null if there is neither text nor a signature. */
oa_value *oa__block_new(const char *type, const oa_value *text, const oa_value *signature);
/* Takes a list of blocks, and gives it back, or one string if they are all plain text. */
oa_value *oa__content_of(oa_value *blocks);
/* Takes both. Empty content becomes "", or null beside tool calls. */
oa_value *oa__assistant_message(oa_value *content, oa_value *tool_calls);
/* An id for a tool call that came without one. */
oa_value *oa__tool_call_id(void);

#endif
