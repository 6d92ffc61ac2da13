/* Runs a batch's rows side by side on the library's cached threads, for local.c and for a cluster's
 * workers. The pool lives on the caller's stack, and a thread's last use of it is to count itself
 * out. */
#include "batch/worker_pool.h"

#include "base/cancel.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"

enum {
    TICK_MS = 100
};

typedef struct worker_pool {
    void (*work)(void *data);
    void *data;
    atomic_size_t busy; /* the caller counts as one until it has started the rest */
    oa__latch done;
} worker_pool;

static void leave(worker_pool *pool) {
    if (--pool->busy == 0)
        oa__latch_open(&pool->done);
}

static void serve(void *data) {
    worker_pool *pool = data;
    pool->work(pool->data);
    leave(pool);
}

oa_status oa__worker_pool_run(size_t size, void (*work)(void *data), void (*tick)(void *data),
                              void *data, oa_error **err) {
    worker_pool pool = {work, data, 1};
    size_t started = 0;
    for (; started < size; started++) {
        pool.busy++;
        if (oa__thread_run(serve, &pool, NULL) != OA_OK) {
            pool.busy--;
            oa__log(OA_LOG_WARNING, "the system allows only %zu rows at once", started);
            break;
        }
    }
    leave(&pool);
    while (oa__latch_wait(&pool.done, NULL, oa__deadline_after(TICK_MS), NULL) != OA_OK)
        tick(data);
    return started ? OA_OK : oa_fail(err, OA_ERR_NOMEM, "cannot start a thread");
}
