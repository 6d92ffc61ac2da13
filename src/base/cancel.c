/* Implements cancel tokens, and the waits on latches, timers and descriptors that a cancellation
 * ends. Every blocking call of the library waits through it. oa_cancel_request() may run in a
 * signal handler, so its path takes no mutex and allocates nothing. It needs Linux's futex and
 * eventfd. */
#include "base/cancel.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"

#include <assert.h>
#include <errno.h>
#include <linux/futex.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The bits of a latch's state. Any change makes its waiter look again. */
enum {
    LATCH_OPEN = 1,
    LATCH_AWAITED = 2,
    LATCH_NUDGED = 4
};

/* The bits of the waiters' lock. */
enum {
    LOCKED = 1,
    CONTENDED = 2,
    WAKES_DUE = 4 /* a token has been cancelled, and the holder must wake its waiters */
};

/* A thread that a cancellation must wake: through its latch, or else through its eventfd. */
typedef struct waiter {
    LIST_ENTRY(waiter) link;
    const oa_cancel *cancel;
    oa__latch *latch;
    int event_fd;
} waiter;

static LIST_HEAD(, waiter) waiters;
static atomic_uint waiters_lock; /* a bare futex, since a signal handler may not use a mutex */

static void futex_wait(atomic_uint *word, unsigned expected, uint64_t deadline_ns) {
    struct timespec deadline = oa__timespec_from_ns(deadline_ns);
    syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, expected,
            deadline_ns == OA__NO_DEADLINE ? NULL : &deadline, NULL, FUTEX_BITSET_MATCH_ANY);
}

static void futex_wake(atomic_uint *word) {
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

static bool is_requested(const oa_cancel *cancel) {
    while (cancel && !atomic_load(&cancel->requested))
        cancel = cancel->parent;
    return cancel != NULL;
}

static void wake(const waiter *sleeper) {
    if (!sleeper->latch)
        eventfd_write(sleeper->event_fd, 1);
    else if (!(atomic_fetch_or(&sleeper->latch->state, LATCH_NUDGED) & LATCH_NUDGED))
        futex_wake(&sleeper->latch->state);
}

static void lock_waiters(void) {
    if (!(atomic_fetch_or(&waiters_lock, LOCKED) & LOCKED))
        return;
    for (unsigned state; (state = atomic_fetch_or(&waiters_lock, LOCKED | CONTENDED)) & LOCKED;)
        futex_wait(&waiters_lock, state | CONTENDED, OA__NO_DEADLINE);
}

static void wake_cancelled(void) {
    for (const waiter *each = LIST_FIRST(&waiters); each; each = LIST_NEXT(each, link))
        if (is_requested(each->cancel))
            wake(each);
}

static void unlock_waiters(void) {
    unsigned state = 0;
    do {
        state = atomic_fetch_and(&waiters_lock, ~(unsigned)WAKES_DUE);
        if (state & WAKES_DUE)
            wake_cancelled();
        state &= ~(unsigned)WAKES_DUE;
    } while (!atomic_compare_exchange_strong(&waiters_lock, &state, 0));
    if (state & CONTENDED)
        futex_wake(&waiters_lock);
}

/* A waiter is listed before it last looks at its token, so it cannot miss a request. */
static void enlist(waiter *self) {
    if (!self->cancel)
        return;
    lock_waiters();
    LIST_INSERT_HEAD(&waiters, self, link);
    unlock_waiters();
}

static void delist(waiter *self) {
    if (!self->cancel)
        return;
    lock_waiters();
    LIST_REMOVE(self, link);
    unlock_waiters();
}

static uint64_t earlier_deadline(const oa_cancel *cancel, uint64_t deadline_ns) {
    return cancel && cancel->deadline_ns < deadline_ns ? cancel->deadline_ns : deadline_ns;
}

void oa__cancel_init(oa_cancel *cancel, const oa_cancel *parent, uint64_t deadline_ns) {
    cancel->parent = parent;
    cancel->deadline_ns = earlier_deadline(parent, deadline_ns);
    atomic_init(&cancel->requested, false);
}

oa_cancel *oa_cancel_new(const oa_cancel *parent, uint64_t timeout_ms) {
    oa_cancel *cancel = OA__NEW(oa_cancel);
    if (cancel)
        oa__cancel_init(cancel, parent, oa__deadline_after(timeout_ms));
    return cancel;
}

void oa_cancel_free(oa_cancel *cancel) {
    oa__free(cancel);
}

void oa_cancel_request(oa_cancel *cancel) {
    if (!cancel || atomic_exchange(&cancel->requested, true))
        return;
    int interrupted_errno = errno;
    /* The holder may be the very thread that a signal interrupted, so it is left the work. */
    if (!(atomic_fetch_or(&waiters_lock, LOCKED | WAKES_DUE) & LOCKED))
        unlock_waiters();
    errno = interrupted_errno;
}

static oa_status check(const oa_cancel *cancel, uint64_t deadline_ns, oa_error **err) {
    if (is_requested(cancel))
        return oa__fail_interrupted(err, OA_ERR_CANCELLED);
    if (deadline_ns != OA__NO_DEADLINE && oa__monotonic_ns() >= deadline_ns)
        return oa__fail_interrupted(err, OA_ERR_TIMEOUT);
    return OA_OK;
}

oa_status oa_cancel_check(const oa_cancel *cancel, oa_error **err) {
    return cancel ? check(cancel, cancel->deadline_ns, err) : OA_OK;
}

/* If the waiter has already gone, the wake-up reaches nobody or is taken for a spurious one. */
void oa__latch_open(oa__latch *latch) {
    if (atomic_fetch_or(&latch->state, LATCH_OPEN) & LATCH_AWAITED)
        futex_wake(&latch->state);
}

static oa_status sleep_on(oa__latch *latch, const oa_cancel *cancel, uint64_t deadline_ns,
                          oa_error **err) {
    for (;;) {
        unsigned state = atomic_fetch_or(&latch->state, LATCH_AWAITED) | LATCH_AWAITED;
        if (state & LATCH_OPEN)
            return OA_OK;
        OA_TRY(check(cancel, deadline_ns, err));
        futex_wait(&latch->state, state, deadline_ns);
    }
}

oa_status oa__latch_wait(oa__latch *latch, const oa_cancel *cancel, uint64_t deadline_ns,
                         oa_error **err) {
    /* A nudge may be left over from an earlier wait under another token. */
    if (atomic_fetch_and(&latch->state, ~(unsigned)LATCH_NUDGED) & LATCH_OPEN)
        return OA_OK;
    waiter self = {.cancel = cancel, .latch = latch};
    enlist(&self);
    oa_status status = sleep_on(latch, cancel, earlier_deadline(cancel, deadline_ns), err);
    delist(&self);
    return status;
}

oa_status oa_cancel_sleep(const oa_cancel *cancel, uint64_t duration_ms, oa_error **err) {
    oa__latch never = {0};
    if (duration_ms)
        (void)!oa__latch_wait(&never, cancel, oa__deadline_after(duration_ms), NULL);
    return oa_cancel_check(cancel, err);
}

/* `fds[count]` is the waiter's eventfd. */
static oa_status poll_until(const oa_cancel *cancel, struct pollfd *fds, size_t count,
                            uint64_t deadline_ns, oa_error **err) {
    for (;;) {
        OA_TRY(oa_cancel_check(cancel, err));
        uint64_t now_ns = oa__monotonic_ns();
        struct timespec left =
            oa__timespec_from_ns(deadline_ns > now_ns ? deadline_ns - now_ns : 0);
        int ready = ppoll(fds, count + 1, deadline_ns == OA__NO_DEADLINE ? NULL : &left, NULL);
        if (ready < 0 && errno != EINTR)
            return oa__fail_errno(err, OA_ERR_IO, errno, "cannot wait for input");
        if (ready > 0 && !fds[count].revents)
            return OA_OK;
        OA_TRY(check(cancel, deadline_ns, err));
    }
}

oa_status oa__cancel_poll(const oa_cancel *cancel, struct pollfd *fds, size_t count,
                          uint64_t deadline_ns, oa_error **err) {
    assert(count <= OA__POLL_MAX_FDS);
    waiter self = {.cancel = cancel, .event_fd = cancel ? eventfd(0, EFD_CLOEXEC) : -1};
    if (cancel && self.event_fd < 0)
        return oa__fail_errno(err, OA_ERR_IO, errno, "cannot wait for input");
    struct pollfd all[OA__POLL_MAX_FDS + 1];
    for (size_t i = 0; i < count; i++)
        all[i] = (struct pollfd){.fd = fds[i].fd, .events = fds[i].events};
    all[count] = (struct pollfd){.fd = self.event_fd, .events = POLLIN};
    enlist(&self);
    oa_status status = poll_until(cancel, all, count, earlier_deadline(cancel, deadline_ns), err);
    delist(&self);
    if (cancel)
        close(self.event_fd);
    for (size_t i = 0; i < count; i++)
        fds[i].revents = all[i].revents;
    return status;
}
