/* Showing a turn of `oa chat`: replies on standard output, and tool calls on standard error. */
#ifndef CLI_CHAT_VIEW_H
#define CLI_CHAT_VIEW_H

#include "command.h"

/* For one turn, with its resumes. Zero is a new one. Threads: one at a time, so drain the
 * observer's events before you call the other functions. */
typedef struct cli_chat_view {
    oa_value *call_id;   /* of the model call whose text is being written, or NULL */
    int64_t attempt;     /* of that call */
    oa_value *shown;     /* a list of the replies' texts so far */
    bool is_within_line; /* on standard output */
} cli_chat_view;

void cli_chat_view_clear(cli_chat_view *view);
/* An observer that shows text and calls as they come. The view must outlive its events. */
OA_CHECKED oa_status cli_chat_view_observer(cli_chat_view *view, oa_observer **out, oa_error **err);
/* Shows the assistant's messages in a list, but for those that it has shown already. */
OA_CHECKED oa_status cli_chat_view_show(cli_chat_view *view, const oa_value *messages,
                                        oa_error **err);

#endif
