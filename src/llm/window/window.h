/* The window is the part of a long conversation that a model is sent (docs/conversations.md).
 *
 * It needs no storage of its own. Where a conversation is cut follows from its messages. What
 * cannot be worked out again, a summary or a cut that a server forced, is noted on the reply that
 * follows, under `history`, and so goes wherever the conversation does:
 *
 *     {max_tokens, kept, summary?}    `kept` counts the messages between the cut and that reply */
#ifndef OA_LLM_WINDOW_WINDOW_H
#define OA_LLM_WINDOW_WINDOW_H

#include "llm/complete.h"

/* Zero sends every conversation whole. */
typedef struct oa__window {
    uint64_t max_tokens;           /* OA_UNLIMITED: as many as the server takes */
    oa__chat_model summarizer;     /* without an `llm`, old turns are left out */
    const oa_retry_options *retry; /* of the summarizer */
} oa__window;

/* oa__llm_complete_over() with as much of the request's messages as the window allows. */
OA_CHECKED oa_status oa__window_complete(const oa__window *window, oa__chat_model model,
                                         const oa_llm_request *request, oa_value **out,
                                         oa_error **err);

/* summary.c */

/* Adds the messages from `start` up to `end` to `*summary`, which is text or NULL. */
OA_CHECKED oa_status oa__summary_extend(const oa__window *window, const oa_llm_request *request,
                                        size_t start, size_t end, oa_value **summary,
                                        oa_error **err);

/* too_long.c */

bool oa__error_is_too_long(const oa_error *error);
/* The part of such a request that the server says it would take, or 1 if it does not say. */
double oa__too_long_share(const oa_error *error);

#endif
