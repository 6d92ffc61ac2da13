/* Holds one signal's batches, within a limit on bytes, and counts what is sent and lost. exporter.c
 * and meter.c add items from any thread, and never wait for a backend. Each item is encoded into
 * the open batch, and a background task, which runs only while there is something to send, sends
 * the batches in order. */
#include "base/cancel.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/thread.h"
#include "net/http.h"
#include "telemetry/export/exporter.h"

#include <inttypes.h>
#include <sys/queue.h>

enum {
    MIN_BATCH_BYTES = 4096, /* however often a backend says "too large" */
    ENVELOPE_BYTES = 64     /* of a request, apart from its resource and items */
};

static const char is_full[] = "the queue is full";

struct batch {
    oa__buffer items;
    uint64_t count;
    uint64_t due_ns;
    STAILQ_ENTRY(batch) link;
};

struct oa__export_queue {
    const oa__route *route;
    char *endpoint; /* without credentials */
    oa_cancel stop;

    pthread_mutex_t mutex; /* guards what follows */
    pthread_cond_t work, progress;
    STAILQ_HEAD(, batch) batches;
    struct batch *open; /* the last of them, while it takes items */
    bool running;
    bool quiet; /* its owner reports the losses */
    bool full;  /* and so it stays until a batch leaves */
    uint64_t batch_bytes;
    uint64_t bytes;          /* waiting or being sent */
    uint64_t added, settled; /* items that entered the queue, and that have left it */
    uint64_t sent, lost, lost_at_flush;
    bool failing, overflowing;                        /* and the log has been told */
    char reason[sizeof((oa__answer *)NULL)->summary]; /* for the latest loss */
    oa__answer answer;
    uint64_t retry_at_ns;
};

static void batch_free(struct batch *batch) {
    oa__buffer_free(&batch->items);
    oa__free(batch);
}

oa__export_queue *oa__export_queue_new(const oa__route *route) {
    OA__BUFFER(endpoint);
    oa__url_describe(&endpoint, route->url);
    oa__export_queue *queue = endpoint.failed ? NULL : OA__NEW(oa__export_queue);
    if (!queue)
        return NULL;
    queue->route = route;
    queue->endpoint = OA_MOVE(endpoint.bytes);
    uint64_t envelope = route->resource.length + ENVELOPE_BYTES;
    queue->batch_bytes = route->batch_bytes > envelope ? route->batch_bytes - envelope : 1;
    oa__cancel_init(&queue->stop, NULL, OA__NO_DEADLINE);
    pthread_mutex_init(&queue->mutex, NULL);
    pthread_cond_init(&queue->work, NULL);
    pthread_cond_init(&queue->progress, NULL);
    STAILQ_INIT(&queue->batches);
    return queue;
}

static bool is_stopping(const oa__export_queue *queue) {
    return oa_cancel_check(&queue->stop, NULL) != OA_OK;
}

/* Called with the mutex held, which it lets go of meanwhile. Of losses in a row only the first is
 * logged, or a backend that is down would fill the log. */
static void lose(oa__export_queue *queue, uint64_t count, const char *reason, bool *logged) {
    char copy[sizeof queue->reason];
    (void)snprintf(copy, sizeof copy, "%s", reason);
    queue->lost += count;
    (void)snprintf(queue->reason, sizeof queue->reason, "%s", copy);
    if (*logged || queue->quiet)
        return;
    *logged = true;
    pthread_mutex_unlock(&queue->mutex);
    oa__log(OA_LOG_WARNING, "%s export to %s is losing %s: %s", queue->route->backend,
            queue->endpoint, oa__signals[queue->route->signal].items, copy);
    pthread_mutex_lock(&queue->mutex);
}

/* Called with the mutex held, which it lets go of meanwhile. */
static void send_first(oa__export_queue *queue) {
    struct batch *batch = STAILQ_FIRST(&queue->batches);
    STAILQ_REMOVE_HEAD(&queue->batches, link);
    if (batch == queue->open)
        queue->open = NULL;
    pthread_mutex_unlock(&queue->mutex);
    uint64_t taken = batch->count == 0
                         ? 0
                         : oa__export_send(queue, queue->route, oa__pb_view_of(&batch->items),
                                           batch->count, &queue->stop);
    pthread_mutex_lock(&queue->mutex);
    if (taken == batch->count)
        queue->failing = false;
    else if (!is_stopping(queue))
        lose(queue, batch->count - taken, queue->answer.summary, &queue->failing);
    queue->sent += taken;
    queue->settled += is_stopping(queue) ? taken : batch->count;
    queue->bytes -= batch->items.length;
    queue->full = false;
    batch_free(batch);
    pthread_cond_broadcast(&queue->progress);
}

static void work(void *data) {
    oa__export_queue *queue = data;
    OA__LOCKED(&queue->mutex);
    for (struct batch *first; !is_stopping(queue) && (first = STAILQ_FIRST(&queue->batches));) {
        if (first == queue->open && oa__monotonic_ns() < first->due_ns)
            oa__cond_wait(&queue->work, &queue->mutex, first->due_ns);
        else
            send_first(queue);
    }
    queue->running = queue->overflowing = false;
    pthread_cond_broadcast(&queue->progress);
}

/* With no thread to be had, the batches wait for the next call. */
static void wake(oa__export_queue *queue) {
    if (queue->running)
        pthread_cond_signal(&queue->work);
    else if (!STAILQ_EMPTY(&queue->batches))
        queue->running = oa__thread_run(work, queue, NULL) == OA_OK;
}

static struct batch *open_batch(oa__export_queue *queue) {
    queue->open = OA__NEW(struct batch);
    if (queue->open) {
        queue->open->due_ns = oa__deadline_after(queue->route->delay_ms);
        STAILQ_INSERT_TAIL(&queue->batches, queue->open, link);
    }
    wake(queue);
    return queue->open;
}

/* Takes the item at `start` out of the open batch, and leaves that usable. */
static void take_back(oa__buffer *items, size_t start) {
    oa__buffer_truncate(items, start);
    items->failed = false;
}

static oa__pb_view item_at(const oa__buffer *items, size_t start) {
    return (oa__pb_view){items->bytes + start, items->length - start};
}

/* An item that could never fit the queue is cut to a size that can. */
static void cut_to_fit(const oa__route *route, oa__buffer *items, size_t start) {
    OA__BUFFER(smaller);
    if (oa__otlp_cut(&smaller, route->signal, item_at(items, start), route->queue_bytes / 2)) {
        take_back(items, start);
        oa__buffer_append(items, smaller.bytes, smaller.length);
    }
}

/* Moves the item that overfilled the open batch into a new one. */
static bool spill(oa__export_queue *queue, size_t start) {
    oa__buffer *full = &queue->open->items;
    oa__pb_view item = item_at(full, start);
    if (open_batch(queue))
        oa__buffer_append(&queue->open->items, item.bytes, item.length);
    take_back(full, start);
    if (queue->open && queue->open->items.failed)
        oa__buffer_free(&queue->open->items);
    return queue->open && queue->open->items.length > 0;
}

/* Why the item was not added, or NULL. */
static const char *add(oa__export_queue *queue, oa__encode_fn encode, const void *item) {
    static const char no_memory[] = "out of memory";
    const oa__route *route = queue->route;
    if (queue->added - queue->settled >= route->queue_items)
        return is_full;
    if (!queue->open && !open_batch(queue))
        return no_memory;
    oa__buffer *items = &queue->open->items;
    size_t start = items->length;
    encode(items, item, route);
    if (!items->failed && items->length - start > route->queue_bytes)
        cut_to_fit(route, items, start);
    size_t size = items->length - start;
    if (items->failed || size > route->queue_bytes - queue->bytes) {
        const char *reason = items->failed ? no_memory : is_full;
        take_back(items, start);
        return reason;
    }
    if (start > 0 && items->length > queue->batch_bytes && !spill(queue, start))
        return no_memory;
    queue->bytes += size;
    queue->added++;
    if (++queue->open->count >= route->batch_items) {
        queue->open = NULL;
        wake(queue);
    }
    return NULL;
}

void oa__export_queue_add(oa__export_queue *queue, oa__encode_fn encode, const void *item) {
    OA__LOCKED(&queue->mutex);
    const char *reason = add(queue, encode, item);
    if (!reason)
        return;
    /* One large item that does not fit is no reason to turn small ones away. */
    queue->full = queue->added - queue->settled >= queue->route->queue_items ||
                  queue->route->queue_bytes - queue->bytes < queue->batch_bytes;
    lose(queue, 1, reason, &queue->overflowing);
}

bool oa__export_queue_drop_if_full(oa__export_queue *queue) {
    OA__LOCKED(&queue->mutex);
    queue->lost += queue->full;
    return queue->full;
}

void oa__export_queue_record_answer(oa__export_queue *queue, const oa__answer *answer,
                                    uint64_t retry_at_ns) {
    OA__LOCKED(&queue->mutex);
    if (is_stopping(queue)) /* being cancelled says nothing of the backend */
        return;
    queue->answer = *answer;
    queue->retry_at_ns = retry_at_ns;
    pthread_cond_broadcast(&queue->progress);
}

void oa__export_queue_shrink_batches(oa__export_queue *queue, size_t max_bytes) {
    OA__LOCKED(&queue->mutex);
    if (max_bytes >= MIN_BATCH_BYTES && max_bytes < queue->batch_bytes)
        queue->batch_bytes = max_bytes;
}

uint64_t oa__export_queue_start_flush(oa__export_queue *queue) {
    OA__LOCKED(&queue->mutex);
    queue->open = NULL;
    wake(queue);
    return queue->added;
}

static const char *why_unsent(const oa__export_queue *queue) {
    return queue->answer.verdict == OA__ACCEPTED ? "no answer yet" : queue->answer.summary;
}

oa_status oa__export_queue_await_flush(oa__export_queue *queue, uint64_t mark, uint64_t deadline_ns,
                                       oa_error **err) {
    const char *backend = queue->route->backend;
    const char *items = oa__signals[queue->route->signal].items;
    OA__LOCKED(&queue->mutex);
    /* There is no use in waiting for a retry that is due after the deadline. */
    while (queue->settled < mark && queue->running && queue->retry_at_ns <= deadline_ns &&
           oa__cond_wait(&queue->progress, &queue->mutex, deadline_ns))
        continue;
    if (queue->settled < mark)
        return oa_fail(err, OA_ERR_TIMEOUT, "%s export to %s has yet to send %" PRIu64 " %s: %s",
                       backend, queue->endpoint, mark - queue->settled, items, why_unsent(queue));
    uint64_t lost = queue->lost - queue->lost_at_flush;
    queue->lost_at_flush = queue->lost;
    if (lost > 0)
        return oa_fail(err, OA_ERR_IO, "%s export to %s lost %" PRIu64 " %s: %s", backend,
                       queue->endpoint, lost, items, queue->reason);
    return OA_OK;
}

double oa__export_queue_backlog(oa__export_queue *queue) {
    OA__LOCKED(&queue->mutex);
    if (queue->answer.down)
        return 0;
    double by_bytes = (double)queue->bytes / (double)queue->route->queue_bytes;
    double by_items = (double)(queue->added - queue->settled) / (double)queue->route->queue_items;
    return by_bytes > by_items ? by_bytes : by_items;
}

static oa_value *describe_answer(const oa__answer *answer) {
    if (!answer->summary[0])
        return oa_value_new_null();
    return oa_value_pack("{s:t, s:s, s:s}", "status",
                         answer->status ? oa_value_new_int(answer->status) : oa_value_new_null(),
                         "summary", answer->summary, "message",
                         answer->message[0] ? answer->message : NULL);
}

oa_value *oa__export_queue_describe(oa__export_queue *queue) {
    const oa__route *route = queue->route;
    OA__LOCKED(&queue->mutex);
    return oa_value_pack("{s:s, s:s, s:s, s:I, s:I, s:I, s:t}", "endpoint", queue->endpoint,
                         "protocol", route->json ? "http/json" : "http/protobuf", "compression",
                         route->gzip ? "gzip" : "none", "sent", (int64_t)queue->sent, "lost",
                         (int64_t)queue->lost, "pending", (int64_t)(queue->added - queue->settled),
                         "last_answer", describe_answer(&queue->answer));
}

static void stop(oa__export_queue *queue) {
    OA__LOCKED(&queue->mutex);
    oa_cancel_request(&queue->stop);
    pthread_cond_signal(&queue->work);
    while (queue->running)
        oa__cond_wait(&queue->progress, &queue->mutex, OA__NO_DEADLINE);
}

void oa__export_queue_stop_logging(oa__export_queue *queue) {
    OA__LOCKED(&queue->mutex);
    queue->quiet = true;
}

void oa__export_queue_free(oa__export_queue *queue) {
    if (!queue)
        return;
    stop(queue);
    uint64_t unsent = queue->added - queue->settled;
    uint64_t lost = queue->lost + unsent;
    if (lost > 0 && !queue->quiet)
        oa__log(OA_LOG_WARNING, "%s export to %s lost %" PRIu64 " of %" PRIu64 " %s: %s",
                queue->route->backend, queue->endpoint, lost, lost + queue->sent,
                oa__signals[queue->route->signal].items,
                unsent > 0 ? why_unsent(queue) : queue->reason);
    for (struct batch *batch = STAILQ_FIRST(&queue->batches), *next; batch; batch = next) {
        next = STAILQ_NEXT(batch, link);
        batch_free(batch);
    }
    pthread_cond_destroy(&queue->work);
    pthread_cond_destroy(&queue->progress);
    pthread_mutex_destroy(&queue->mutex);
    oa__free(queue->endpoint);
    oa__free(queue);
}
