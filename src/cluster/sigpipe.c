/* Blocks and unblocks SIGPIPE on the calling thread, for the public functions of a cluster. */
#include "cluster/sigpipe.h"

#include <signal.h>

static sigset_t only_sigpipe(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    return signals;
}

bool oa__sigpipe_block(void) {
    sigset_t signals = only_sigpipe();
    sigset_t before;
    pthread_sigmask(SIG_BLOCK, &signals, &before);
    return sigismember(&before, SIGPIPE);
}

void oa__sigpipe_restore(const bool *was_blocked) {
    if (*was_blocked)
        return;
    sigset_t signals = only_sigpipe();
    sigtimedwait(&signals, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}
