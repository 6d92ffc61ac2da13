/* How far a batch has come: a bar on a terminal, and elsewhere a plain line now and then.
 * Threads: one at a time. */
#ifndef CLI_BATCH_PROGRESS_H
#define CLI_BATCH_PROGRESS_H

#include "command.h"

typedef struct batch_progress {
    int64_t total, done, failed; /* of the rows that run in this sitting */
    double spent;                /* by the whole batch */
    bool has_bar;
    uint64_t started_ms, next_line_ms;
} batch_progress;

batch_progress progress_start(int64_t total, double spent);
void progress_show(batch_progress *progress);
/* Makes way for other lines. */
void progress_erase(const batch_progress *progress);

/* The precision with which to print a sum of money through "%.*f". */
int money_digits(double amount);

#endif
