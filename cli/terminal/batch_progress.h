/* Shows the events of a batch or a worker on standard error. Progress is a bar on a terminal, and
 * elsewhere a plain line now and then. Threads: one at a time. */
#ifndef CLI_BATCH_PROGRESS_H
#define CLI_BATCH_PROGRESS_H

#include "command.h"

typedef struct cli_batch_display {
    const char *rows_path;
    bool shows_bar; /* now, so that it must make way for other lines */
    uint64_t next_line_ms;
} cli_batch_display;

/* An oa_batch_event_fn, whose data is a cli_batch_display. */
void cli_show_batch_event(oa_batch_event event, const oa_value *facts, const oa_error *error,
                          void *display);

/* The precision with which to print a sum of money through "%.*f". */
int cli_money_digits(double amount);

#endif
