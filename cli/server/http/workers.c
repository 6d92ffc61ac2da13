/* Runs jobs that may block on a pool of threads, and hands each back to the loop. The pool grows
 * while every thread is busy. It assumes that a job ends soon, as a read of the store does. */
#include "parts.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* As the library's own threads have, whatever `ulimit -s` says. */
#define STACK_BYTES ((size_t)8 << 20)

typedef STAILQ_HEAD(job_queue, http_job) job_queue;

struct http_workers {
    /* The loop's own. */
    pthread_t threads[HTTP_MAX_WORKERS];
    size_t thread_count;
    size_t job_count; /* whose `done` has yet to be called */
    struct event *wake;
    int wake_fd;

    pthread_mutex_t mutex; /* for the rest */
    pthread_cond_t has_work;
    job_queue waiting, finished;
    bool stopping;
};

static void *work(void *data) {
    http_workers *self = data;
    pthread_mutex_lock(&self->mutex);
    while (!self->stopping) {
        http_job *job = STAILQ_FIRST(&self->waiting);
        if (!job) {
            pthread_cond_wait(&self->has_work, &self->mutex);
            continue;
        }
        STAILQ_REMOVE_HEAD(&self->waiting, link);
        pthread_mutex_unlock(&self->mutex);
        job->work(job->data);
        pthread_mutex_lock(&self->mutex);
        if (STAILQ_EMPTY(&self->finished))
            eventfd_write(self->wake_fd, 1);
        STAILQ_INSERT_TAIL(&self->finished, job, link);
    }
    pthread_mutex_unlock(&self->mutex);
    return NULL;
}

static void add_thread(http_workers *self) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    if (pthread_create(&self->threads[self->thread_count], &attributes, work, self) == 0)
        self->thread_count++;
    pthread_attr_destroy(&attributes);
}

static void hand_back(evutil_socket_t fd, short what, void *data) {
    (void)what;
    http_workers *self = data;
    job_queue finished = STAILQ_HEAD_INITIALIZER(finished);
    eventfd_read(fd, &(eventfd_t){0});
    pthread_mutex_lock(&self->mutex);
    STAILQ_CONCAT(&finished, &self->finished);
    pthread_mutex_unlock(&self->mutex);
    for (http_job *job; (job = STAILQ_FIRST(&finished));) {
        STAILQ_REMOVE_HEAD(&finished, link);
        self->job_count--;
        job->done(job->data);
    }
}

void http_server_work(http_server *server, http_job *job) {
    http_workers *self = server->workers;
    if (++self->job_count > self->thread_count && self->thread_count < HTTP_MAX_WORKERS)
        add_thread(self);
    pthread_mutex_lock(&self->mutex);
    STAILQ_INSERT_TAIL(&self->waiting, job, link);
    pthread_mutex_unlock(&self->mutex);
    pthread_cond_signal(&self->has_work);
}

oa_status http_workers_start(http_server *server, oa_error **err) {
    http_workers *self = server->workers = malloc(sizeof *self);
    OA_TRY(cli_made(self, err));
    *self = (http_workers){.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                           .mutex = PTHREAD_MUTEX_INITIALIZER,
                           .has_work = PTHREAD_COND_INITIALIZER,
                           .waiting = STAILQ_HEAD_INITIALIZER(self->waiting),
                           .finished = STAILQ_HEAD_INITIALIZER(self->finished)};
    if (self->wake_fd < 0)
        return oa_fail(err, OA_ERR_IO, "cannot make an eventfd: %s", strerror(errno));
    self->wake = event_new(server->base, self->wake_fd, EV_READ | EV_PERSIST, hand_back, self);
    OA_TRY(cli_made(self->wake, err));
    event_add(self->wake, NULL);
    add_thread(self);
    return self->thread_count ? OA_OK
                              : oa_fail(err, OA_ERR_NOMEM, "there is no thread to serve on");
}

void http_workers_stop(http_server *server) {
    http_workers *self = server->workers;
    if (!self)
        return;
    while (self->job_count > 0)
        http_server_step(server);
    pthread_mutex_lock(&self->mutex);
    self->stopping = true;
    pthread_cond_broadcast(&self->has_work);
    pthread_mutex_unlock(&self->mutex);
    for (size_t i = 0; i < self->thread_count; i++)
        pthread_join(self->threads[i], NULL);
    if (self->wake)
        event_free(self->wake);
    if (self->wake_fd >= 0)
        close(self->wake_fd);
    free(OA_MOVE(server->workers));
}
