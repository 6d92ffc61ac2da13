/* libnats has the whole process ignore SIGPIPE, which its TLS writes can raise. cluster.c gives the
 * host its own setting back, so a host's thread must block the signal while it uses libnats.
 * libnats' threads inherit that, and the library's own block it anyway. */
#ifndef OA_CLUSTER_SIGPIPE_H
#define OA_CLUSTER_SIGPIPE_H

#include <stdbool.h>

/* Blocks it on this thread until the scope ends, and drops any that came meanwhile. */
#define OA__WITHOUT_SIGPIPE()                                                        \
    __attribute__((cleanup(oa__sigpipe_restore), unused)) bool sigpipe_was_blocked = \
        oa__sigpipe_block()

bool oa__sigpipe_block(void);
void oa__sigpipe_restore(const bool *was_blocked);

#endif
