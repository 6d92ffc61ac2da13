/* Runs a batch's rows side by side on the library's cached threads, for local.c and for a cluster's
 * workers. The pool lives on the caller's stack, and a thread's last use of it is to count itself
 * out. */
#include "batch/worker_pool.h"

#include "base/cancel.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"

#include <sys/resource.h>

enum {
    TICK_MS = 100,
    SPARE_FILES = 24,
    FILES_PER_ROW = 2
};

typedef struct worker_pool {
    atomic_size_t *size;
    bool (*work)(void *data);
    void *data;
    atomic_size_t busy; /* the caller counts as one until it has started the rest */
    atomic_size_t numbered;
    pthread_mutex_t starting; /* held until the size is known */
    oa__latch done;
} worker_pool;

static void leave(worker_pool *pool) {
    if (--pool->busy == 0)
        oa__latch_open(&pool->done);
}

static void serve(void *data) {
    worker_pool *pool = data;
    pthread_mutex_lock(&pool->starting);
    pthread_mutex_unlock(&pool->starting);
    size_t number = pool->numbered++;
    while (number < *pool->size && pool->work(pool->data))
        continue;
    leave(pool);
}

static void warn_of_size(size_t size) {
    oa__log(OA_LOG_WARNING,
            "the system limits threads or open files (see `ulimit`), so going on with %zu row%s at "
            "once",
            size, size == 1 ? "" : "s");
}

void oa__worker_pool_shrink(atomic_size_t *size, size_t seen) {
    if (seen > 1 && atomic_compare_exchange_strong(size, &seen, seen / 2))
        warn_of_size(seen / 2);
}

/* Connections stay open between calls, and must leave room for the store and the output. */
static size_t most_for_open_files(void) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0)
        return SIZE_MAX;
    return files.rlim_cur > SPARE_FILES + FILES_PER_ROW
               ? (files.rlim_cur - SPARE_FILES) / FILES_PER_ROW
               : 1;
}

static size_t start_threads(worker_pool *pool) {
    OA__LOCKED(&pool->starting);
    size_t wanted = *pool->size;
    size_t allowed = wanted < most_for_open_files() ? wanted : most_for_open_files();
    size_t started = 0;
    for (; started < allowed; started++) {
        pool->busy++;
        if (oa__thread_run(serve, pool, NULL) != OA_OK) {
            pool->busy--;
            allowed = (started + 1) / 2; /* rows need threads and processes of their own */
            break;
        }
    }
    if (allowed > 0 && allowed < wanted) {
        *pool->size = allowed;
        warn_of_size(allowed);
    }
    return started;
}

oa_status oa__worker_pool_run(atomic_size_t *size, bool (*work)(void *data),
                              void (*tick)(void *data), void *data, oa_error **err) {
    worker_pool pool = {size, work, data, 1, .starting = PTHREAD_MUTEX_INITIALIZER};
    size_t started = start_threads(&pool);
    leave(&pool);
    while (oa__latch_wait(&pool.done, NULL, oa__deadline_after(TICK_MS), NULL) != OA_OK)
        tick(data);
    return started ? OA_OK
                   : oa_fail(err, OA_ERR_LIMIT, "the system allows no thread to run rows on");
}
