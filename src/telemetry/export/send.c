/* Gets one batch to its backend: again while that is busy, and in smaller parts if need be. queue.c
 * calls it, on its background task, where it may block until the queue is stopped. scores.c
 * uses the retries alone. */
#include "base/clock.h"
#include "base/random.h"
#include "telemetry/export/exporter.h"

enum {
    FIRST_BACKOFF_MS = 250,
    MAX_BACKOFF_MS = 5000
};

struct delivery {
    oa__export_queue *queue; /* or NULL */
    const oa__route *route;
    const oa_cancel *cancel;
    uint64_t deadline_ns;
    uint64_t granted_ms; /* how long it has waited because the backend asked */
    bool given_up;
};

/* How long to wait before the next try, or 0 if there is to be none. */
static uint64_t plan_retry(struct delivery *delivery, const oa__answer *answer,
                           uint64_t backoff_ms) {
    uint64_t wait_ms = backoff_ms - backoff_ms / 5 + oa__random_below(backoff_ms * 2 / 5);
    if (answer->retry_after_ms <= wait_ms)
        return oa__deadline_after(wait_ms) < delivery->deadline_ns ? wait_ms : 0;
    uint64_t left_ms = OA__EXPORT_MAX_RETRY_AFTER_MS - delivery->granted_ms;
    wait_ms = answer->retry_after_ms < left_ms ? answer->retry_after_ms : left_ms;
    delivery->granted_ms += wait_ms;
    if (__builtin_add_overflow(delivery->deadline_ns, wait_ms * OA__NS_PER_MS,
                               &delivery->deadline_ns))
        delivery->deadline_ns = OA__NO_DEADLINE;
    return wait_ms;
}

static void post_with_retries(struct delivery *delivery, const oa__buffer *body,
                              oa__answer *answer) {
    for (uint64_t backoff_ms = FIRST_BACKOFF_MS;; backoff_ms *= 2) {
        backoff_ms = backoff_ms < MAX_BACKOFF_MS ? backoff_ms : MAX_BACKOFF_MS;
        oa__export_post(delivery->route, body, delivery->cancel, answer);
        bool again = answer->verdict == OA__TRY_AGAIN;
        uint64_t wait_ms = again ? plan_retry(delivery, answer, backoff_ms) : 0;
        if (delivery->queue)
            oa__export_queue_record_answer(delivery->queue, answer,
                                           wait_ms ? oa__deadline_after(wait_ms) : 0);
        if (wait_ms == 0 || oa_cancel_sleep(delivery->cancel, wait_ms, NULL) != OA_OK)
            break;
    }
    delivery->given_up = answer->down || answer->verdict == OA__TRY_AGAIN;
}

/* False if the items are too large for one request. */
static bool try_whole(struct delivery *delivery, oa__pb_view items, uint64_t count,
                      uint64_t *taken) {
    const oa__route *route = delivery->route;
    OA__BUFFER(body);
    oa__export_encode(&body, route, items);
    if (count > 1 && body.length > route->batch_bytes) /* as JSON may be */
        return false;
    if (route->gzip)
        oa__export_compress(&body);
    oa__answer answer;
    post_with_retries(delivery, &body, &answer);
    if (answer.verdict == OA__ACCEPTED && answer.rejected < count)
        *taken = count - answer.rejected;
    return answer.verdict != OA__TOO_LARGE;
}

static uint64_t deliver(struct delivery *delivery, oa__pb_view items, uint64_t count);

static uint64_t deliver_halves(struct delivery *delivery, oa__pb_view items, uint64_t count) {
    oa__export_queue_shrink_batches(delivery->queue, items.length / 2);
    oa__pb_view second = items;
    for (uint64_t i = 0; i < count / 2; i++)
        oa__pb_next(&second, &(oa__pb_field){0});
    oa__pb_view first = {items.bytes, items.length - second.length};
    uint64_t taken = deliver(delivery, first, count / 2);
    return taken + deliver(delivery, second, count - count / 2);
}

/* Halves the item, or failing that takes off what it can. */
static uint64_t deliver_cut(struct delivery *delivery, oa__pb_view item) {
    OA__BUFFER(smaller);
    oa__signal signal = delivery->route->signal;
    if (!oa__otlp_cut(&smaller, signal, item, item.length / 2) &&
        !oa__otlp_cut(&smaller, signal, item, item.length - item.length / 8))
        return 0;
    return deliver(delivery, oa__pb_view_of(&smaller), 1);
}

static uint64_t deliver(struct delivery *delivery, oa__pb_view items, uint64_t count) {
    uint64_t taken = 0;
    if (delivery->given_up || try_whole(delivery, items, count, &taken))
        return taken;
    return count > 1 ? deliver_halves(delivery, items, count) : deliver_cut(delivery, items);
}

uint64_t oa__export_send(oa__export_queue *queue, const oa__route *route, oa__pb_view items,
                         uint64_t count, const oa_cancel *cancel) {
    struct delivery delivery = {queue, route, cancel, oa__deadline_after(route->batch_timeout_ms)};
    return deliver(&delivery, items, count);
}

void oa__export_send_body(const oa__route *route, const oa__buffer *body, const oa_cancel *cancel,
                          oa__answer *out) {
    struct delivery delivery = {NULL, route, cancel, oa__deadline_after(route->batch_timeout_ms)};
    post_with_retries(&delivery, body, out);
}
