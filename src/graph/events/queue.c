/* Queues an invocation's events and delivers them in order, as a rule on another thread. Any task
 * may push, and drains wait through the graph's list of queues. No lock is held while an observer
 * runs. */
#include "graph/events/queue.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "graph/events/observer_metadata.h"

#include <sys/queue.h>

/* How long events gather between deliveries, unless the invocation ends or someone drains it. */
#define LINGER_MS 1
#define PATIENT_MS 50
#define NOBODY_WAITS UINT64_MAX

typedef struct chunk {
    struct chunk *next;
    size_t count;
    oa_event events[15]; /* keeps a chunk within malloc's fast sizes */
} chunk;

struct oa__queue_list {
    oa__refs refs;
    pthread_mutex_t lock; /* taken before any queue's */
    oa__queue *first;
};

struct oa__queue {
    oa__queue_list *queue_list;
    oa__queue *previous, *next;       /* under the list's lock */
    LIST_ENTRY(oa__queue) in_patient; /* under that list's lock */
    oa_value *invocation_id;
    oa__observer_list observers;

    pthread_mutex_t lock;
    pthread_cond_t hurry;    /* ends the server's linger */
    pthread_cond_t progress; /* wakes drains */
    size_t holders; /* the invocation, its calls and drains; the last, or the thread, frees it */
    size_t drains;
    bool served;
    chunk *head, *tail;
    uint64_t queued;

    atomic_bool abandoned;
    _Atomic uint64_t delivered;
    _Atomic uint64_t awaited; /* the least count of delivered events that a drain waits for */
};

/* The queues whose observers can all wait. One task gives each that has events a thread now and
 * then, so that a short invocation needs none. */
static struct {
    pthread_mutex_t lock; /* taken before any queue's */
    LIST_HEAD(, oa__queue) queues;
    bool is_watched;
} patient = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool is_patient(const oa__queue *queue) {
    return queue->observers.wanted && !queue->observers.is_urgent;
}

static void ensure_served(oa__queue *queue);

static void watch_patient_queues(void *unused) {
    (void)unused;
    for (bool any = true; any;) {
        (void)!oa_cancel_sleep(NULL, PATIENT_MS, NULL);
        OA__LOCKED(&patient.lock);
        for (oa__queue *queue = LIST_FIRST(&patient.queues); queue;
             queue = LIST_NEXT(queue, in_patient)) {
            pthread_mutex_lock(&queue->lock);
            ensure_served(queue);
            pthread_mutex_unlock(&queue->lock);
        }
        any = patient.is_watched = !LIST_EMPTY(&patient.queues);
    }
}

/* Without a thread to watch it, its events wait for the invocation's end. */
static void list_as_patient(oa__queue *queue) {
    OA__LOCKED(&patient.lock);
    LIST_INSERT_HEAD(&patient.queues, queue, in_patient);
    if (!patient.is_watched)
        patient.is_watched = oa__thread_run(watch_patient_queues, NULL, NULL) == OA_OK;
}

oa__queue_list *oa__queue_list_new(void) {
    oa__queue_list *queue_list = OA__NEW(oa__queue_list);
    if (queue_list)
        *queue_list = (oa__queue_list){.refs = 1, .lock = PTHREAD_MUTEX_INITIALIZER};
    return queue_list;
}

void oa__queue_list_free(oa__queue_list *queue_list) {
    if (queue_list && oa__release(&queue_list->refs)) {
        pthread_mutex_destroy(&queue_list->lock);
        oa__free(queue_list);
    }
}

oa__queue *oa__queue_new(oa__queue_list *queue_list, const oa_value *invocation_id,
                         oa__observer_list *observers) {
    oa__queue *queue = oa__alloc(sizeof *queue);
    if (!queue)
        return NULL;
    *queue = (oa__queue){.queue_list = queue_list,
                         .invocation_id = oa_value_ref(invocation_id),
                         .observers = *observers,
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .hurry = PTHREAD_COND_INITIALIZER,
                         .progress = PTHREAD_COND_INITIALIZER,
                         .holders = 1,
                         .awaited = NOBODY_WAITS};
    *observers = (oa__observer_list){0};
    if (is_patient(queue))
        list_as_patient(queue);
    oa__retain(&queue_list->refs);
    OA__LOCKED(&queue_list->lock);
    queue->next = queue_list->first;
    if (queue_list->first)
        queue_list->first->previous = queue;
    return queue_list->first = queue;
}

static void discard(chunk *chunks) {
    while (chunks) {
        for (size_t i = 0; i < chunks->count; i++)
            oa__event_release(&chunks->events[i]);
        chunk *next = chunks->next;
        oa__free(chunks);
        chunks = next;
    }
}

static void unlist(oa__queue *queue) {
    if (is_patient(queue)) {
        OA__LOCKED(&patient.lock);
        LIST_REMOVE(queue, in_patient);
    }
    OA__LOCKED(&queue->queue_list->lock);
    *(queue->previous ? &queue->previous->next : &queue->queue_list->first) = queue->next;
    if (queue->next)
        queue->next->previous = queue->previous;
}

static void unlock_and_free_if_unused(oa__queue *queue) {
    bool unused = queue->holders == 0 && !queue->served;
    pthread_mutex_unlock(&queue->lock);
    if (!unused)
        return;
    unlist(queue);
    oa__observer_list_clear(&queue->observers);
    oa_value_free(queue->invocation_id);
    pthread_cond_destroy(&queue->hurry);
    pthread_cond_destroy(&queue->progress);
    pthread_mutex_destroy(&queue->lock);
    oa__queue_list_free(queue->queue_list);
    oa__free(queue);
}

static void count_delivery(oa__queue *queue) {
    if (++queue->delivered < queue->awaited)
        return;
    OA__LOCKED(&queue->lock);
    queue->awaited = NOBODY_WAITS;
    pthread_cond_broadcast(&queue->progress);
}

static void deliver_event(const oa__queue *queue, oa_event event) {
    oa__quotable_gather(&event);
    OA_AUTO(oa_value) metadata = oa__observer_metadata_apply(&event);
    event.run_metadata = event.metadata;
    if (metadata)
        event.metadata = metadata;
    oa__observer_list_deliver(&queue->observers, &event);
}

static void deliver(oa__queue *queue, chunk *chunks) {
    while (chunks) {
        for (size_t i = 0; i < chunks->count; i++) {
            if (!queue->abandoned)
                deliver_event(queue, chunks->events[i]);
            oa__event_release(&chunks->events[i]);
            count_delivery(queue);
        }
        chunk *next = chunks->next;
        oa__free(chunks);
        chunks = next;
    }
}

/* Called with the lock held, which it lets go of meanwhile. */
static void deliver_queued(oa__queue *queue) {
    chunk *batch = OA_MOVE(queue->head);
    queue->tail = NULL;
    pthread_mutex_unlock(&queue->lock);
    deliver(queue, batch);
    pthread_mutex_lock(&queue->lock);
}

static void serve(void *argument) {
    oa__queue *queue = argument;
    pthread_mutex_lock(&queue->lock);
    while (queue->head) {
        deliver_queued(queue);
        if (queue->holders == 0 || queue->drains > 0)
            continue;
        if (is_patient(queue))
            break;
        oa__cond_wait(&queue->hurry, &queue->lock, oa__deadline_after(LINGER_MS));
    }
    queue->served = false;
    pthread_cond_broadcast(&queue->progress);
    unlock_and_free_if_unused(queue);
}

/* Without a thread the events stay queued, and the next push tries again. */
static void ensure_served(oa__queue *queue) {
    if (queue->head && !queue->served)
        queue->served = oa__thread_run(serve, queue, NULL) == OA_OK;
}

/* For a holder that is about to wait or let go. Unless a thread is at it, it does the work. */
static void ensure_delivered(oa__queue *queue) {
    if (!is_patient(queue) || queue->drains > 0) /* a drain must be able to time out */
        ensure_served(queue);
    if (queue->served || !queue->head)
        return;
    queue->served = true;
    while (queue->head)
        deliver_queued(queue);
    queue->served = false;
    pthread_cond_broadcast(&queue->progress);
}

oa__queue *oa__queue_ref(oa__queue *queue) {
    OA__LOCKED(&queue->lock);
    queue->holders++;
    return queue;
}

void oa__queue_free(oa__queue *queue) {
    if (!queue)
        return;
    pthread_mutex_lock(&queue->lock);
    if (queue->holders == queue->drains + 1)
        ensure_delivered(queue);
    if (--queue->holders == 0)
        pthread_cond_signal(&queue->hurry);
    unlock_and_free_if_unused(queue);
}

oa__inbox *oa__queue_inbox(const oa__queue *queue) {
    return queue ? queue->observers.inbox : NULL;
}

static bool observers_want(const oa__queue *queue, oa_event_kind kind) {
    return queue && (queue->observers.wanted & OA_EVENT_BIT(kind));
}

bool oa__queue_wants(const oa__queue *queue, oa_event_kind kind) {
    return observers_want(queue, kind) || oa__inbox_wants(oa__queue_inbox(queue), kind);
}

static bool make_room(oa__queue *queue) {
    if (queue->tail && queue->tail->count < OA__COUNT(queue->tail->events))
        return true;
    chunk *added = oa__alloc(sizeof *added);
    if (!added)
        return false;
    added->next = NULL;
    added->count = 0;
    *(queue->tail ? &queue->tail->next : &queue->head) = added;
    queue->tail = added;
    return true;
}

static bool append(oa__queue *queue, oa_event *event) {
    OA__LOCKED(&queue->lock);
    if (queue->abandoned)
        return true;
    if (!make_room(queue))
        return false;
    event->time_ns = oa__scope_now_ns(event->scope);
    oa__event_retain(event);
    queue->tail->events[queue->tail->count++] = *event;
    queue->queued++;
    if (!is_patient(queue))
        ensure_served(queue);
    return true;
}

void oa__queue_push(oa__queue *queue, oa_event event) {
    oa__inbox_push(oa__queue_inbox(queue), event);
    if (!observers_want(queue, event.kind) || append(queue, &event))
        return;
    event.scope->identity->incomplete = true;
    oa__log(OA_LOG_WARNING, "an event was lost: out of memory");
}

/* A queue that a drain holds, and how many of its events the drain covers. */
typedef struct claim {
    oa__queue *queue;
    uint64_t target;
} claim;

typedef struct claims {
    claim *items;
    size_t count;
    size_t capacity;
} claims;

static void claim_queue(oa__queue *queue, claims *held) {
    OA__LOCKED(&queue->lock);
    if (queue->abandoned || (queue->holders == 0 && !queue->served))
        return;
    queue->holders++;
    queue->drains++;
    held->items[held->count++] = (claim){queue, queue->queued};
    ensure_served(queue);
    pthread_cond_signal(&queue->hurry);
}

static oa_status claim_queues(oa__queue_list *queue_list, const char *invocation_id, claims *held,
                              oa_error **err) {
    OA__LOCKED(&queue_list->lock);
    for (oa__queue *queue = queue_list->first; queue; queue = queue->next) {
        if (invocation_id && !oa__value_is(queue->invocation_id, invocation_id))
            continue;
        OA_TRY(OA__RESERVE(held->items, held->capacity, held->count + 1, err));
        claim_queue(queue, held);
    }
    return OA_OK;
}

/* Once an invocation has ended, a drain also waits for the thread to let go. The observers are then
 * released on the draining thread, and not behind its back while the process exits. */
static bool is_drained(claim held) {
    oa__queue *queue = held.queue;
    if (held.target < queue->awaited && queue->delivered < held.target)
        queue->awaited = held.target;
    return queue->abandoned ||
           (queue->delivered >= held.target && !(queue->served && queue->holders == queue->drains));
}

/* Gives how many of the claimed events were not delivered in time. */
static size_t await(claim held, uint64_t deadline_ns, bool abandon) {
    oa__queue *queue = held.queue;
    pthread_mutex_lock(&queue->lock);
    ensure_delivered(queue);
    while (!is_drained(held) && oa__cond_wait(&queue->progress, &queue->lock, deadline_ns))
        continue;
    uint64_t delivered = queue->delivered;
    uint64_t left = delivered < held.target ? held.target - delivered : 0;
    chunk *dropped = NULL;
    if (left > 0 && abandon) {
        queue->abandoned = true;
        dropped = OA_MOVE(queue->head);
        queue->tail = NULL;
        pthread_cond_broadcast(&queue->progress);
    }
    ensure_delivered(queue); /* what came later, in case this is the last holder */
    queue->drains--;
    queue->holders--;
    unlock_and_free_if_unused(queue);
    discard(dropped);
    return left;
}

oa_status oa__queue_list_drain(oa__queue_list *queue_list, const char *invocation_id,
                               uint64_t timeout_ms, size_t *undelivered, oa_error **err) {
    uint64_t deadline_ns = oa__deadline_after(timeout_ms);
    claims held = {0};
    oa_status status = claim_queues(queue_list, invocation_id, &held, err);
    size_t left = 0;
    for (size_t i = 0; i < held.count; i++)
        left += await(held.items[i], deadline_ns, !invocation_id);
    oa__free(held.items);
    if (undelivered)
        *undelivered = left;
    if (status || left == 0)
        return status;
    return oa_fail(err, OA_ERR_TIMEOUT, "%zu events were not delivered in time", left);
}

static size_t backlog_of(oa__queue *queue) {
    OA__LOCKED(&queue->lock);
    bool waits_by_choice = is_patient(queue) && !queue->served;
    return queue->abandoned || waits_by_choice ? 0 : queue->queued - queue->delivered;
}

size_t oa__queue_list_backlog(oa__queue_list *queue_list) {
    OA__LOCKED(&queue_list->lock);
    size_t backlog = 0;
    for (oa__queue *queue = queue_list->first; queue; queue = queue->next)
        backlog += backlog_of(queue);
    return backlog;
}
