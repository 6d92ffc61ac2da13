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
/* For HTTP, an event queue and an exporter, which start when they are first needed. */
#define SPARE_THREADS 3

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
static size_t idle_count;

bool oa__cond_wait(pthread_cond_t *cond, pthread_mutex_t *mutex, uint64_t deadline_ns) {
    if (deadline_ns == OA__NO_DEADLINE)
        return pthread_cond_wait(cond, mutex) == 0;
    struct timespec deadline = oa__timespec_from_ns(deadline_ns);
    return pthread_cond_clockwait(cond, mutex, CLOCK_MONOTONIC, &deadline) != ETIMEDOUT;
}

static void list(worker *self) {
    LIST_INSERT_HEAD(&idle_workers, self, link);
    idle_count++;
}

static void unlist(worker *self) {
    LIST_REMOVE(self, link);
    idle_count--;
}

static void become_idle(worker *self) {
    OA__LOCKED(&idle_mutex);
    self->task = NULL;
    atomic_store(&self->assigned.state, 0);
    list(self);
}

/* False if a task came just as the worker was giving up. */
static bool retire(worker *self) {
    OA__LOCKED(&idle_mutex);
    if (self->task)
        return false;
    unlist(self);
    return true;
}

static bool await_task(worker *self) {
    if (oa__latch_wait(&self->assigned, NULL, oa__deadline_after(IDLE_MS), NULL) == OA_OK)
        return true;
    return !retire(self) && oa__latch_wait(&self->assigned, NULL, OA__NO_DEADLINE, NULL) == OA_OK;
}

static void *work(void *argument) {
    worker *self = argument;
    while (await_task(self)) {
        self->task(self->argument);
        become_idle(self);
    }
    free(self);
    return NULL;
}

/* Gives the task to an idle thread, if more than `spare` are idle. */
static bool assign(void (*task)(void *), void *argument, size_t spare) {
    pthread_mutex_lock(&idle_mutex);
    worker *chosen = idle_count > spare ? LIST_FIRST(&idle_workers) : NULL;
    if (chosen) {
        unlist(chosen);
        chosen->task = task;
        chosen->argument = argument;
    }
    pthread_mutex_unlock(&idle_mutex);
    if (chosen)
        oa__latch_open(&chosen->assigned);
    return chosen != NULL;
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

/* Starts a thread for `task`, or an idle one if that is NULL. Gives 0 or an errno value. */
static int add_worker(void (*task)(void *), void *argument) {
    worker *added = malloc(sizeof *added);
    if (!added)
        return ENOMEM;
    *added = (worker){.task = task, .argument = argument};
    int problem = 0;
    if (task) {
        oa__latch_open(&added->assigned);
        problem = start_thread(added);
    } else {
        OA__LOCKED(&idle_mutex); /* so that it cannot retire before it is listed */
        problem = start_thread(added);
        if (!problem)
            list(added);
    }
    if (problem)
        free(added);
    return problem;
}

oa_status oa__thread_run(void (*task)(void *argument), void *argument, oa_error **err) {
    int problem = assign(task, argument, 0) ? 0 : add_worker(task, argument);
    if (!problem)
        return OA_OK;
    return oa__fail_errno(err, OA_ERR_NOMEM, problem,
                          "cannot start another thread; check `ulimit -u`, `ulimit -v` and any "
                          "container's limit on processes");
}

static bool has_spare_threads(void) {
    OA__LOCKED(&idle_mutex);
    return idle_count >= SPARE_THREADS;
}

bool oa__thread_run_if_spare(void (*task)(void *argument), void *argument) {
    if (assign(task, argument, SPARE_THREADS))
        return true;
    while (!has_spare_threads())
        if (add_worker(NULL, NULL))
            return false;
    return add_worker(task, argument) == 0;
}
