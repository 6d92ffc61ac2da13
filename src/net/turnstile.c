#include "net/turnstile.h"

#include "base/cancel.h"
#include "base/clock.h"
#include "base/thread.h"

typedef struct oa__waiter {
    TAILQ_ENTRY(oa__waiter) link;
    oa__latch latch; /* opened and shut again only under the mutex */
} waiter;

void oa__turnstile_init(oa__turnstile *turnstile) {
    pthread_mutex_init(&turnstile->mutex, NULL);
    TAILQ_INIT(&turnstile->waiters);
}

void oa__turnstile_destroy(oa__turnstile *turnstile) {
    pthread_mutex_destroy(&turnstile->mutex);
}

void oa__turnstile_nudge(oa__turnstile *turnstile) {
    OA__LOCKED(&turnstile->mutex);
    if (!TAILQ_EMPTY(&turnstile->waiters))
        oa__latch_open(&TAILQ_FIRST(&turnstile->waiters)->latch);
}

static void join(oa__turnstile *turnstile, waiter *self) {
    OA__LOCKED(&turnstile->mutex);
    TAILQ_INSERT_TAIL(&turnstile->waiters, self, link);
}

static void leave(oa__turnstile *turnstile, waiter *self) {
    OA__LOCKED(&turnstile->mutex);
    waiter *next = TAILQ_NEXT(self, link);
    if (next && TAILQ_FIRST(&turnstile->waiters) == self)
        oa__latch_open(&next->latch);
    TAILQ_REMOVE(&turnstile->waiters, self, link);
}

/* Shutting the latch before asking means that a nudge during the asking is not lost. */
static bool take_turn(oa__turnstile *turnstile, waiter *self) {
    OA__LOCKED(&turnstile->mutex);
    atomic_store(&self->latch.state, 0);
    return TAILQ_FIRST(&turnstile->waiters) == self;
}

static oa_status wait_in_line(oa__turnstile *turnstile, waiter *self, oa__admit_fn admit,
                              void *data, const oa_cancel *cancel, oa_error **err) {
    for (;;) {
        OA_TRY(oa_cancel_check(cancel, err));
        uint64_t again_ns = OA__NO_DEADLINE;
        if (take_turn(turnstile, self)) {
            again_ns = 0;
            OA_TRY(admit(data, &again_ns, err));
            if (again_ns == 0)
                return OA_OK;
        }
        if (oa__latch_wait(&self->latch, cancel, again_ns, NULL) == OA_ERR_CANCELLED)
            return oa_cancel_check(cancel, err);
    }
}

oa_status oa__turnstile_pass(oa__turnstile *turnstile, oa__admit_fn admit, void *data,
                             const oa_cancel *cancel, oa_error **err) {
    waiter self = {0};
    join(turnstile, &self);
    oa_status status = wait_in_line(turnstile, &self, admit, data, cancel, err);
    leave(turnstile, &self);
    return status;
}
