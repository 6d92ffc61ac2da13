/* A run's history without the messages that its calls repeat. */
#ifndef CLI_SHORT_HISTORY_H
#define CLI_SHORT_HISTORY_H

#include "command.h"

/* In each request that repeats many messages, puts `later_messages` in the place of `messages`. */
OA_CHECKED oa_status cli_shorten_history(oa_value **history, oa_error **err);
/* The same for one step. */
OA_CHECKED oa_status cli_shorten_step(oa_value **step, oa_error **err);

#endif
