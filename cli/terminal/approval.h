/* Asking the person at the terminal whether a tool may run. */
#ifndef CLI_APPROVAL_H
#define CLI_APPROVAL_H

#include "command.h"

/* Whether the run is paused for the approval of a tool call. */
bool cli_awaits_approval(const oa_outcome *outcome);
/* Whether standard input and standard error are a terminal that this process may read. */
bool cli_can_ask(void);
/* Shows the call, and gives the signal that answers it. `*out` is NULL if the person leaves it for
 * later, ends the input or interrupts. */
OA_CHECKED oa_status cli_ask_approval(const oa_outcome *outcome, oa_value **out, oa_error **err);

#endif
