/* Cancel tokens, and the waits that they end.
 *
 * A token only points at its parent, so making one costs nothing and it can live on the stack.
 * Waiters are listed in one place, under a lock that a cancellation never waits for. That is
 * what lets a signal handler cancel a token and wake them. */
#ifndef OA_BASE_CANCEL_H
#define OA_BASE_CANCEL_H

#include <openarmature/cancel.h>

#include <poll.h>
#include <stdatomic.h>

struct oa_cancel {
    const oa_cancel *parent;
    uint64_t deadline_ns; /* the earliest of its own and its ancestors', or OA__NO_DEADLINE */
    atomic_bool requested;
};

void oa__cancel_init(oa_cancel *cancel, const oa_cancel *parent, uint64_t deadline_ns);

/* A one-way gate with one waiter. Zero is shut. The waiter may free it as soon as it finds it
 * open, even while oa__latch_open() is still returning. */
typedef struct oa__latch {
    atomic_uint state;
} oa__latch;

void oa__latch_open(oa__latch *latch);
/* OA_OK once the latch is open. Otherwise OA_ERR_CANCELLED or OA_ERR_TIMEOUT, whether the deadline
 * was the token's or this call's: oa_cancel_check() tells them apart. `cancel` may be NULL. */
OA_CHECKED oa_status oa__latch_wait(oa__latch *latch, const oa_cancel *cancel, uint64_t deadline_ns,
                                    oa_error **err);

#define OA__POLL_MAX_FDS 8
/* poll(2) that ends as oa__latch_wait() does. OA_OK when some descriptor is ready. */
OA_CHECKED oa_status oa__cancel_poll(const oa_cancel *cancel, struct pollfd *fds, size_t count,
                                     uint64_t deadline_ns, oa_error **err);

#endif
