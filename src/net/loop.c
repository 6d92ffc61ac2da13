/* Runs the one thread that drives every transfer, through libcurl's socket API on libevent. The
 * rest of src/net hands it transfers from any thread. It assumes that nothing on its own thread
 * blocks. */
#include "net/loop.h"

#include "base/cancel.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/thread.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* libcurl walks all of a multi handle's connections for each transfer, so one handle takes
 * quadratic time. Transfers are spread over groups, each with a handle and connections of its own.
 */
enum {
    GROUP_TRANSFERS = 100,
    GROUP_CONNECTIONS = 128,
    GROUP_IDLE_S = 60,
    BASE_DESCRIPTORS = 3 /* libevent's: one for epoll, and a pipe */
};

typedef struct oa__transfer_group {
    oa__loop *loop;
    CURLM *multi;
    struct event *timer;  /* libcurl's */
    struct event *expiry; /* closes the group once it has been idle */
    size_t transfers;
    TAILQ_ENTRY(oa__transfer_group) link;
} oa__transfer_group;

struct oa__loop {
    struct event_base *base;
    struct event *wake;
    int wake_fd;
    TAILQ_HEAD(, oa__transfer_group) groups;
    oa__latch stopped;

    pthread_mutex_t mutex; /* guards what follows, and the flags of every job */
    TAILQ_HEAD(, oa__loop_job) inbox;
    bool stopping;
};

static pthread_mutex_t shared_mutex = PTHREAD_MUTEX_INITIALIZER;
static oa__loop *shared_loop;
static size_t shared_users;

static void finish(oa__loop *loop, oa__loop_job *job, CURLcode result) {
    if (job->group) {
        curl_multi_remove_handle(job->group->multi, job->easy);
        if (--job->group->transfers == 0)
            event_add(job->group->expiry, &(struct timeval){.tv_sec = GROUP_IDLE_S});
    }
    pthread_mutex_lock(&loop->mutex);
    job->finished = true;
    if (job->queued)
        TAILQ_REMOVE(&loop->inbox, job, link);
    pthread_mutex_unlock(&loop->mutex);
    job->on_done(job, result);
}

static void drive(oa__transfer_group *group, curl_socket_t socket, int ready) {
    int count = 0;
    curl_multi_socket_action(group->multi, socket, ready, &count);
    for (CURLMsg *message; (message = curl_multi_info_read(group->multi, &count));) {
        void *job = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &job);
        finish(group->loop, job, message->data.result);
    }
}

static void on_socket_ready(evutil_socket_t socket, short events, void *group) {
    drive(group, socket,
          (events & EV_READ ? CURL_CSELECT_IN : 0) | (events & EV_WRITE ? CURL_CSELECT_OUT : 0));
}

static void on_timer(evutil_socket_t socket, short events, void *group) {
    (void)socket, (void)events;
    drive(group, CURL_SOCKET_TIMEOUT, 0);
}

/* Reporting a failure would end every transfer of the group. Left unwatched, only the one that
 * owns this socket times out. */
static int watch_socket(CURL *easy, curl_socket_t socket, int wanted, void *data, void *watcher) {
    (void)easy;
    oa__transfer_group *group = data;
    if (watcher)
        event_free(watcher);
    if (wanted == CURL_POLL_REMOVE)
        return 0;
    int events = (wanted & CURL_POLL_IN ? EV_READ : 0) | (wanted & CURL_POLL_OUT ? EV_WRITE : 0);
    watcher =
        event_new(group->loop->base, socket, (short)(events | EV_PERSIST), on_socket_ready, group);
    if (watcher)
        event_add(watcher, NULL);
    curl_multi_assign(group->multi, socket, watcher);
    return 0;
}

static int set_timer(CURLM *multi, long ms, void *data) {
    (void)multi;
    oa__transfer_group *group = data;
    if (ms < 0)
        evtimer_del(group->timer);
    else
        event_add(group->timer, &(struct timeval){ms / 1000, ms % 1000 * 1000});
    return 0;
}

static void group_free(oa__transfer_group *group) {
    TAILQ_REMOVE(&group->loop->groups, group, link);
    curl_multi_cleanup(group->multi);
    if (group->timer)
        event_free(group->timer);
    if (group->expiry)
        event_free(group->expiry);
    oa__free(group);
}

static void on_expiry(evutil_socket_t socket, short events, void *data) {
    (void)socket, (void)events;
    oa__transfer_group *group = data;
    if (group->transfers == 0)
        group_free(group);
}

static oa__transfer_group *group_new(oa__loop *loop) {
    oa__transfer_group *made = OA__NEW(oa__transfer_group);
    if (!made)
        return NULL;
    made->loop = loop;
    TAILQ_INSERT_TAIL(&loop->groups, made, link);
    made->multi = curl_multi_init();
    made->timer = evtimer_new(loop->base, on_timer, made);
    made->expiry = evtimer_new(loop->base, on_expiry, made);
    if (!made->multi || !made->timer || !made->expiry) {
        group_free(made);
        return NULL;
    }
    curl_multi_setopt(made->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(made->multi, CURLMOPT_SOCKETDATA, made);
    curl_multi_setopt(made->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(made->multi, CURLMOPT_TIMERDATA, made);
    curl_multi_setopt(made->multi, CURLMOPT_MAXCONNECTS, (long)GROUP_CONNECTIONS);
    return made;
}

/* The earliest with room, so that light traffic keeps to one set of warm connections. */
static oa__transfer_group *choose_group(oa__loop *loop) {
    for (oa__transfer_group *group = TAILQ_FIRST(&loop->groups); group;
         group = TAILQ_NEXT(group, link))
        if (group->transfers < GROUP_TRANSFERS)
            return group;
    return group_new(loop);
}

static void begin(oa__loop *loop, oa__loop_job *job) {
    oa__transfer_group *group = choose_group(loop);
    if (!group || curl_multi_add_handle(group->multi, job->easy) != CURLM_OK) {
        finish(loop, job, CURLE_OUT_OF_MEMORY);
        return;
    }
    job->group = group;
    group->transfers++;
}

static oa__loop_job *take_job(oa__loop *loop, bool *abandoned) {
    OA__LOCKED(&loop->mutex);
    if (loop->stopping)
        event_base_loopbreak(loop->base);
    oa__loop_job *job = TAILQ_FIRST(&loop->inbox);
    if (job) {
        TAILQ_REMOVE(&loop->inbox, job, link);
        job->queued = false;
        *abandoned = job->abandoned;
    }
    return job;
}

static void on_wake(evutil_socket_t fd, short events, void *loop) {
    (void)events;
    eventfd_read(fd, &(eventfd_t){0});
    bool abandoned = false;
    for (oa__loop_job *job; (job = take_job(loop, &abandoned));) {
        if (abandoned)
            finish(loop, job, CURLE_ABORTED_BY_CALLBACK);
        else
            begin(loop, job);
    }
}

static void post(oa__loop *loop, oa__loop_job *job, bool abandon) {
    pthread_mutex_lock(&loop->mutex);
    bool asleep = TAILQ_EMPTY(&loop->inbox);
    job->abandoned = abandon;
    if (!job->finished && !job->queued) {
        TAILQ_INSERT_TAIL(&loop->inbox, job, link);
        job->queued = true;
    }
    pthread_mutex_unlock(&loop->mutex);
    if (asleep)
        eventfd_write(loop->wake_fd, 1);
}

void oa__loop_start(oa__loop *loop, oa__loop_job *job) {
    curl_easy_setopt(job->easy, CURLOPT_PRIVATE, job);
    post(loop, job, false);
}

void oa__loop_abandon(oa__loop *loop, oa__loop_job *job) {
    post(loop, job, true);
}

/* Connections are closed here too, because saying goodbye over TLS can raise SIGPIPE. */
static void run(void *data) {
    oa__loop *loop = data;
    event_base_dispatch(loop->base);
    for (oa__transfer_group *group = TAILQ_FIRST(&loop->groups), *next; group; group = next) {
        next = TAILQ_NEXT(group, link);
        group_free(group);
    }
    oa__latch_open(&loop->stopped);
}

static void oa__loop_free(oa__loop *loop) {
    if (loop->wake)
        event_free(loop->wake);
    if (loop->base)
        event_base_free(loop->base);
    if (loop->wake_fd >= 0)
        close(loop->wake_fd);
    pthread_mutex_destroy(&loop->mutex);
    oa__free(loop);
}
OA_DEFINE_AUTO(oa__loop);

/* libevent ends the process if it cannot make its pipe, so this looks first. It sets errno. */
static bool has_room_for_base(int any_descriptor) {
    int spares[BASE_DESCRIPTORS];
    size_t count = 0;
    while (count < BASE_DESCRIPTORS &&
           (spares[count] = fcntl(any_descriptor, F_DUPFD_CLOEXEC, 0)) >= 0)
        count++;
    for (size_t i = 0; i < count; i++)
        close(spares[i]);
    return count == BASE_DESCRIPTORS;
}

/* Other threads reach the loop through an eventfd, which spares the host program libevent's
 * process-wide locking. */
static oa_status loop_new(oa__loop **out, oa_error **err) {
    OA_AUTO(oa__loop) loop = OA__NEW(oa__loop);
    OA_TRY(oa__made(loop, err));
    pthread_mutex_init(&loop->mutex, NULL);
    TAILQ_INIT(&loop->groups);
    TAILQ_INIT(&loop->inbox);
    loop->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (loop->wake_fd < 0 || !has_room_for_base(loop->wake_fd) || !(loop->base = event_base_new()))
        return oa__fail_errno(err, OA_ERR_IO, errno, "cannot start the HTTP thread");
    loop->wake = event_new(loop->base, loop->wake_fd, EV_READ | EV_PERSIST, on_wake, loop);
    if (!loop->wake || event_add(loop->wake, NULL) != 0)
        return oa__nomem(err);
    OA_TRY(oa__thread_run(run, loop, err));
    *out = OA_MOVE(loop);
    return OA_OK;
}

oa_status oa__loop_acquire(oa__loop **out, oa_error **err) {
    static bool curl_is_ready; /* never undone, since the host may use libcurl too */
    *out = NULL;
    OA__LOCKED(&shared_mutex);
    if (!curl_is_ready && curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return oa_fail(err, OA_ERR_FAILED, "cannot initialise libcurl");
    curl_is_ready = true;
    if (!shared_loop)
        OA_TRY(loop_new(&shared_loop, err));
    shared_users++;
    *out = shared_loop;
    return OA_OK;
}

void oa__loop_release(oa__loop *loop) {
    OA__LOCKED(&shared_mutex);
    if (--shared_users > 0)
        return;
    shared_loop = NULL;
    pthread_mutex_lock(&loop->mutex);
    loop->stopping = true;
    pthread_mutex_unlock(&loop->mutex);
    eventfd_write(loop->wake_fd, 1);
    if (oa__latch_wait(&loop->stopped, NULL, OA__NO_DEADLINE, NULL) == OA_OK)
        oa__loop_free(loop);
}
