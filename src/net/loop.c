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
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* libcurl walks all of a multi handle's connections for each transfer, so one handle takes
 * quadratic time. Transfers are spread over lanes, each with a handle and connections of its own.
 */
enum {
    LANE_TRANSFERS = 100,
    LANE_CONNECTIONS = 128,
    LANE_IDLE_S = 60
};

typedef struct oa__lane {
    oa__loop *loop;
    CURLM *multi;
    struct event *timer;  /* libcurl's */
    struct event *expiry; /* closes the lane once it has been idle */
    size_t transfers;
    TAILQ_ENTRY(oa__lane) link;
} oa__lane;

struct oa__loop {
    struct event_base *base;
    struct event *wake;
    int wake_fd;
    TAILQ_HEAD(, oa__lane) lanes;
    oa__latch stopped;

    pthread_mutex_t mutex; /* guards what follows, and the flags of every job */
    TAILQ_HEAD(, oa__loop_job) inbox;
    bool stopping;
};

static pthread_mutex_t shared_mutex = PTHREAD_MUTEX_INITIALIZER;
static oa__loop *shared_loop;
static size_t shared_users;

static void finish(oa__loop *loop, oa__loop_job *job, CURLcode result) {
    if (job->lane) {
        curl_multi_remove_handle(job->lane->multi, job->easy);
        if (--job->lane->transfers == 0)
            event_add(job->lane->expiry, &(struct timeval){.tv_sec = LANE_IDLE_S});
    }
    pthread_mutex_lock(&loop->mutex);
    job->finished = true;
    if (job->queued)
        TAILQ_REMOVE(&loop->inbox, job, link);
    pthread_mutex_unlock(&loop->mutex);
    job->on_done(job, result);
}

static void drive(oa__lane *lane, curl_socket_t socket, int ready) {
    int count = 0;
    curl_multi_socket_action(lane->multi, socket, ready, &count);
    for (CURLMsg *message; (message = curl_multi_info_read(lane->multi, &count));) {
        void *job = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &job);
        finish(lane->loop, job, message->data.result);
    }
}

static void on_socket_ready(evutil_socket_t socket, short events, void *lane) {
    drive(lane, socket,
          (events & EV_READ ? CURL_CSELECT_IN : 0) | (events & EV_WRITE ? CURL_CSELECT_OUT : 0));
}

static void on_timer(evutil_socket_t socket, short events, void *lane) {
    (void)socket, (void)events;
    drive(lane, CURL_SOCKET_TIMEOUT, 0);
}

/* Reporting a failure would end every transfer of the lane. Left unwatched, only the one that
 * owns this socket times out. */
static int watch_socket(CURL *easy, curl_socket_t socket, int wanted, void *data, void *watcher) {
    (void)easy;
    oa__lane *lane = data;
    if (watcher)
        event_free(watcher);
    if (wanted == CURL_POLL_REMOVE)
        return 0;
    int events = (wanted & CURL_POLL_IN ? EV_READ : 0) | (wanted & CURL_POLL_OUT ? EV_WRITE : 0);
    watcher =
        event_new(lane->loop->base, socket, (short)(events | EV_PERSIST), on_socket_ready, lane);
    if (watcher)
        event_add(watcher, NULL);
    curl_multi_assign(lane->multi, socket, watcher);
    return 0;
}

static int set_timer(CURLM *multi, long ms, void *data) {
    (void)multi;
    oa__lane *lane = data;
    if (ms < 0)
        evtimer_del(lane->timer);
    else
        event_add(lane->timer, &(struct timeval){ms / 1000, ms % 1000 * 1000});
    return 0;
}

static void lane_free(oa__lane *lane) {
    TAILQ_REMOVE(&lane->loop->lanes, lane, link);
    curl_multi_cleanup(lane->multi);
    if (lane->timer)
        event_free(lane->timer);
    if (lane->expiry)
        event_free(lane->expiry);
    oa__free(lane);
}

static void on_expiry(evutil_socket_t socket, short events, void *data) {
    (void)socket, (void)events;
    oa__lane *lane = data;
    if (lane->transfers == 0)
        lane_free(lane);
}

static oa__lane *lane_new(oa__loop *loop) {
    oa__lane *made = OA__NEW(oa__lane);
    if (!made)
        return NULL;
    made->loop = loop;
    TAILQ_INSERT_TAIL(&loop->lanes, made, link);
    made->multi = curl_multi_init();
    made->timer = evtimer_new(loop->base, on_timer, made);
    made->expiry = evtimer_new(loop->base, on_expiry, made);
    if (!made->multi || !made->timer || !made->expiry) {
        lane_free(made);
        return NULL;
    }
    curl_multi_setopt(made->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(made->multi, CURLMOPT_SOCKETDATA, made);
    curl_multi_setopt(made->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(made->multi, CURLMOPT_TIMERDATA, made);
    curl_multi_setopt(made->multi, CURLMOPT_MAXCONNECTS, (long)LANE_CONNECTIONS);
    return made;
}

/* The earliest with room, so that light traffic keeps to one set of warm connections. */
static oa__lane *choose_lane(oa__loop *loop) {
    for (oa__lane *lane = TAILQ_FIRST(&loop->lanes); lane; lane = TAILQ_NEXT(lane, link))
        if (lane->transfers < LANE_TRANSFERS)
            return lane;
    return lane_new(loop);
}

static void begin(oa__loop *loop, oa__loop_job *job) {
    oa__lane *lane = choose_lane(loop);
    if (!lane || curl_multi_add_handle(lane->multi, job->easy) != CURLM_OK) {
        finish(loop, job, CURLE_OUT_OF_MEMORY);
        return;
    }
    job->lane = lane;
    lane->transfers++;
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
    for (oa__lane *lane = TAILQ_FIRST(&loop->lanes), *next; lane; lane = next) {
        next = TAILQ_NEXT(lane, link);
        lane_free(lane);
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

/* Other threads reach the loop through an eventfd, which spares the host program libevent's
 * process-wide locking. */
static oa_status loop_new(oa__loop **out, oa_error **err) {
    OA_AUTO(oa__loop) loop = OA__NEW(oa__loop);
    OA_TRY(oa__made(loop, err));
    pthread_mutex_init(&loop->mutex, NULL);
    TAILQ_INIT(&loop->lanes);
    TAILQ_INIT(&loop->inbox);
    loop->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (loop->wake_fd < 0 || !(loop->base = event_base_new()))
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
