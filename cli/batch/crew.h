/* Threads that all do the same work. */
#ifndef CLI_BATCH_CREW_H
#define CLI_BATCH_CREW_H

#include "command.h"

enum {
    CREW_TICK_MS = 100
};

/* Calls `work` once on each of `size` threads and, until all have returned, `tick` on this one.
 * Fails if no thread starts. With fewer than were asked for, it warns and goes on. */
OA_CHECKED oa_status crew_run(size_t size, void (*work)(void *data), void (*tick)(void *data),
                              void *data, oa_error **err);

#endif
