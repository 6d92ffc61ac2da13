/* Runs tasks on a cache of detached threads, for fan-outs, observers, HTTP and exporters. A task
 * may block, so each gets a thread of its own at once, and an idle thread ends after two seconds.
 * Threads do not survive fork(). */
#include "base/thread.h"

#include "base/cancel.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/queue.h>

/* As much as a main thread usually has. Only the pages that a task touches take memory. */
#define STACK_BYTES ((size_t)8 << 20)
#define IDLE_MS 2000

/* From malloc(), because an idle thread may outlive the user's allocator. */
typedef struct worker {
    LIST_ENTRY(worker) link;
    void (*task)(void *argument); /* NULL while the worker is on the idle list */
    void *argument;
    oa__latch assigned;
} worker;

static pthread_mutex_t idle_mutex = PTHREAD_MUTEX_INITIALIZER;
/* The most recent first, so that warm threads are reused and the others time out. */
static LIST_HEAD(, worker) idle_workers;

bool oa__cond_wait(pthread_cond_t *cond, pthread_mutex_t *mutex, uint64_t deadline_ns) {
    if (deadline_ns == OA__NO_DEADLINE)
        return pthread_cond_wait(cond, mutex) == 0;
    struct timespec deadline = oa__timespec_from_ns(deadline_ns);
    return pthread_cond_clockwait(cond, mutex, CLOCK_MONOTONIC, &deadline) != ETIMEDOUT;
}

static void become_idle(worker *self) {
    OA__LOCKED(&idle_mutex);
    self->task = NULL;
    atomic_store(&self->assigned.state, 0);
    LIST_INSERT_HEAD(&idle_workers, self, link);
}

/* False if a task came just as the worker was giving up. */
static bool retire(worker *self) {
    OA__LOCKED(&idle_mutex);
    if (self->task)
        return false;
    LIST_REMOVE(self, link);
    return true;
}

static bool await_task(worker *self) {
    become_idle(self);
    if (oa__latch_wait(&self->assigned, NULL, oa__deadline_after(IDLE_MS), NULL) == OA_OK)
        return true;
    return !retire(self) && oa__latch_wait(&self->assigned, NULL, OA__NO_DEADLINE, NULL) == OA_OK;
}

static void *work(void *argument) {
    worker *self = argument;
    do
        self->task(self->argument);
    while (await_task(self));
    free(self);
    return NULL;
}

static worker *claim_idle(void (*task)(void *), void *argument) {
    OA__LOCKED(&idle_mutex);
    worker *idle = LIST_FIRST(&idle_workers);
    if (idle) {
        LIST_REMOVE(idle, link);
        idle->task = task;
        idle->argument = argument;
    }
    return idle;
}

/* A fault stays deliverable, so that the host's crash handler still runs. */
static void block_asynchronous_signals(sigset_t *old_mask) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT};
    sigset_t mask;
    sigfillset(&mask);
    for (size_t i = 0; i < OA__COUNT(faults); i++)
        sigdelset(&mask, faults[i]);
    pthread_sigmask(SIG_SETMASK, &mask, old_mask);
}

/* Gives 0 or an errno value. */
static int start_thread(worker *self) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    sigset_t mask;
    block_asynchronous_signals(&mask);
    pthread_t thread;
    int problem = pthread_create(&thread, &attributes, work, self);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    pthread_attr_destroy(&attributes);
    return problem;
}

oa_status oa__thread_run(void (*task)(void *argument), void *argument, oa_error **err) {
    worker *chosen = claim_idle(task, argument);
    if (chosen) {
        oa__latch_open(&chosen->assigned);
        return OA_OK;
    }
    chosen = malloc(sizeof *chosen);
    if (!chosen)
        return oa__nomem(err);
    *chosen = (worker){.task = task, .argument = argument};
    int problem = start_thread(chosen);
    if (!problem)
        return OA_OK;
    free(chosen);
    return oa__fail_errno(err, OA_ERR_NOMEM, problem, "cannot start another thread");
}
