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

/* From now on SIGINT cancels this token and not the process's, and counts as a signal that arrived
 * only until the next call. NULL ends that. Call it on the main thread. */
void cli_divert_interrupt(oa_cancel *token);
/* Whether those signals make a blocked read fail with EINTR. At first they do not. */
void cli_let_signals_end_reads(bool they_do);

#endif
