/* Locks, and the cache of threads that runs all of the library's background work. */
#ifndef OA_BASE_THREAD_H
#define OA_BASE_THREAD_H

#include <openarmature/error.h>

#include <pthread.h>

static inline void oa__unlock_cleanup(pthread_mutex_t **mutex) {
    pthread_mutex_unlock(*mutex);
}
static inline pthread_mutex_t *oa__lock(pthread_mutex_t *mutex) {
    pthread_mutex_lock(mutex);
    return mutex;
}
/* Holds the mutex to the end of the enclosing block. */
#define OA__LOCKED(mutex) \
    __attribute__((cleanup(oa__unlock_cleanup), unused)) pthread_mutex_t *oa_held_ = oa__lock(mutex)

/* Waits on a condition that was initialised with defaults. False once the deadline has passed. */
bool oa__cond_wait(pthread_cond_t *cond, pthread_mutex_t *mutex, uint64_t deadline_ns);

/* Runs `task` at once on an idle thread or a new one, never behind another task. The thread has
 * every asynchronous signal blocked, and ends after some idle time. Fails with OA_ERR_NOMEM if the
 * system has no thread to give. The cache itself holds none of the allocator's memory. */
OA_CHECKED oa_status oa__thread_run(void (*task)(void *argument), void *argument, oa_error **err);
/* The same for work that can do without a thread. It leaves a few idle ones for work that cannot,
 * and gives false if the system has no more. */
bool oa__thread_run_if_spare(void (*task)(void *argument), void *argument);

#endif
