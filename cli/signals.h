/* SIGINT, SIGTERM and SIGHUP ask the work to stop, so that it can be saved and continued. */
#ifndef CLI_SIGNALS_H
#define CLI_SIGNALS_H

#include "command.h"

/* Gives the token that those signals cancel, which lasts as long as the process. Another signal, a
 * second or more after the first, ends the process at once. */
OA_CHECKED oa_status cli_catch_signals(const oa_cancel **out, oa_error **err);
/* The same token, for what is opened before the signals are caught. */
OA_CHECKED oa_status cli_stop_token(const oa_cancel **out, oa_error **err);
/* The exit status for the first signal that arrived, or 0. */
int cli_signal_exit_status(void);

#endif
