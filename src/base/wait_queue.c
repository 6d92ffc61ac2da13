/* Lets threads wait their turn, in order of arrival, for something that runs short. Rate limits,
 * the budget and MCP servers use it. Each waiter lives on its caller's stack,
 * so the queue must be empty when it is destroyed. */
#include "base/wait_queue.h"

#include "base/cancel.h"
#include "base/clock.h"
#include "base/thread.h"

typedef struct oa__waiter {
    TAILQ_ENTRY(oa__waiter) link;
    oa__latch latch; /* opened and shut again only under the mutex */
} waiter;

void oa__wait_queue_init(oa__wait_queue *wait_queue) {
    pthread_mutex_init(&wait_queue->mutex, NULL);
    TAILQ_INIT(&wait_queue->waiters);
}

void oa__wait_queue_destroy(oa__wait_queue *wait_queue) {
    pthread_mutex_destroy(&wait_queue->mutex);
}

void oa__wait_queue_nudge(oa__wait_queue *wait_queue) {
    OA__LOCKED(&wait_queue->mutex);
    if (!TAILQ_EMPTY(&wait_queue->waiters))
        oa__latch_open(&TAILQ_FIRST(&wait_queue->waiters)->latch);
}

static void join(oa__wait_queue *wait_queue, waiter *self) {
    OA__LOCKED(&wait_queue->mutex);
    TAILQ_INSERT_TAIL(&wait_queue->waiters, self, link);
}

static void leave(oa__wait_queue *wait_queue, waiter *self) {
    OA__LOCKED(&wait_queue->mutex);
    waiter *next = TAILQ_NEXT(self, link);
    if (next && TAILQ_FIRST(&wait_queue->waiters) == self)
        oa__latch_open(&next->latch);
    TAILQ_REMOVE(&wait_queue->waiters, self, link);
}

/* Shutting the latch before asking means that a nudge during the asking is not lost. */
static bool take_turn(oa__wait_queue *wait_queue, waiter *self) {
    OA__LOCKED(&wait_queue->mutex);
    atomic_store(&self->latch.state, 0);
    return TAILQ_FIRST(&wait_queue->waiters) == self;
}

static oa_status wait_in_line(oa__wait_queue *wait_queue, waiter *self, oa__admit_fn admit,
                              void *data, const oa_cancel *cancel, oa_error **err) {
    for (;;) {
        OA_TRY(oa_cancel_check(cancel, err));
        uint64_t again_ns = OA__NO_DEADLINE;
        if (take_turn(wait_queue, self)) {
            again_ns = 0;
            OA_TRY(admit(data, &again_ns, err));
            if (again_ns == 0)
                return OA_OK;
        }
        if (oa__latch_wait(&self->latch, cancel, again_ns, NULL) == OA_ERR_CANCELLED)
            return oa_cancel_check(cancel, err);
    }
}

oa_status oa__wait_queue_pass(oa__wait_queue *wait_queue, oa__admit_fn admit, void *data,
                              const oa_cancel *cancel, oa_error **err) {
    waiter self = {0};
    join(wait_queue, &self);
    oa_status status = wait_in_line(wait_queue, &self, admit, data, cancel, err);
    leave(wait_queue, &self);
    return status;
}
