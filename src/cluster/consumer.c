/* Runs one batch's rows on a worker, for worker.c, and decides what to answer the queue for each. A
 * row may be delivered more than once, and the store says whether it is already done. */
#include "cluster/consumer.h"

#include "base/memory.h"
#include "batch/worker_pool.h"
#include "cluster/announcement.h"
#include "cluster/cluster.h"
#include "cluster/row_fetcher.h"

#include <stdatomic.h>

enum {
    /* A row that crashes workers fails before this, so only one that cannot be started gets here.
     */
    MAX_TROUBLED_DELIVERIES = 20,
    REVIEW_MS = 250,
    IDLE_MS = 2000,
    AFTER_TROUBLE_MS = 500
};

typedef struct consumer {
    oa__consumer_options options;
    oa__row_fetcher *fetcher;
    oa_cancel *closing; /* no more rows are taken, and those that run go on */
    uint64_t reviewed_ms;
    atomic_uint_least64_t taken_ms;
    atomic_size_t finished;
    oa__first_failures failures;
} consumer;

static bool is_exhausted(const consumer *self) {
    uint64_t taken_ms = self->taken_ms;
    if (oa__cluster_now_ms() - taken_ms < IDLE_MS)
        return false;
    oa__queue_depth depth = {0};
    return oa__queue_check(self->options.queue->server, NULL) != OA_OK ||
           (oa__queue_measure(self->options.queue, &depth, NULL) != OA_ERR_IO && depth.left == 0);
}

static void review(void *data) {
    consumer *self = data;
    oa__first_failures_send(&self->failures, self->options.listener);
    if (oa__cluster_now_ms() - self->reviewed_ms < REVIEW_MS)
        return;
    OA_AUTO(oa_value) halt = NULL;
    /* A store that is away is asked again next time. */
    if (oa__runner_save_pins(self->options.runner, NULL) != OA_OK ||
        oa__halt_read(self->options.saved, &halt, NULL) != OA_OK) {
        self->reviewed_ms = oa__cluster_now_ms();
        return;
    }
    if (oa__announcement_is_withdrawn(self->options.saved))
        oa_cancel_request(self->options.cancel);
    else if (halt || is_exhausted(self))
        oa_cancel_request(self->closing);
    self->reviewed_ms = oa__cluster_now_ms();
}

/* Tells the first error of each kind, to the host in full and to the batch as its summary. */
static void tell(consumer *self, int64_t row, oa_error *error) {
    const char *topic = oa_error_derived_category(error);
    topic = topic ? topic : oa_status_name(oa_error_status(error));
    const oa_error *located = oa__first_failures_add(&self->failures, topic, row, error);
    if (located)
        oa__queue_notify(self->options.queue, oa_value_pack("{s:s, s:s}", "topic", topic, "text",
                                                            oa_error_summary(located)));
}

/* The row stays pending in the store, and the next execution publishes it again. */
static oa__row_answer halt(consumer *self, oa__pause pause, const oa_error *error) {
    if (oa__halt_write(self->options.saved, pause, error, NULL) != OA_OK)
        return OA__ANSWER_NOTHING;
    oa_cancel_request(self->closing);
    return OA__ANSWER_DONE;
}

/* The store may be back by the time that the row is. Any other trouble would only come again. */
static oa__row_answer answer_trouble(consumer *self, const oa_error *trouble, uint64_t deliveries) {
    oa_status status = oa_error_status(trouble);
    bool may_pass = status == OA_ERR_IO || status == OA_ERR_TIMEOUT || status == OA_ERR_CONFLICT;
    if (!may_pass || deliveries >= MAX_TROUBLED_DELIVERIES)
        return halt(self, OA__PAUSE_NONE, trouble);
    if (oa_cancel_sleep(self->closing, AFTER_TROUBLE_MS, NULL) != OA_OK)
        return OA__ANSWER_PASS_ON;
    return OA__ANSWER_NOTHING;
}

/* A row that another worker has taken gets no answer, which would end that worker's lease too. */
static oa__row_answer answer_ending(consumer *self, const oa__row_ending *ending) {
    self->finished += ending->status != OA__ROW_PENDING;
    if (ending->pause)
        return halt(self, ending->pause, ending->error);
    if (ending->status != OA__ROW_PENDING)
        return OA__ANSWER_DONE;
    if (ending->is_postponed)
        return OA__ANSWER_PASS_ON;
    return oa_cancel_check(self->options.cancel, NULL) == OA_OK ? OA__ANSWER_NOTHING
                                                                : OA__ANSWER_PASS_ON;
}

static oa__row_answer handle(consumer *self, const oa__row_delivery *delivery) {
    OA_AUTO(oa_value) job = NULL;
    OA_AUTO(oa_error) trouble = NULL;
    __attribute__((cleanup(oa__row_ending_clear))) oa__row_ending ending = {0};
    oa_status status = oa__queue_read_message(delivery->message, &job, &trouble);
    int64_t row = oa_value_int(oa_value_get(job, "row"));
    if (status == OA_OK)
        status = oa__large_job_load(self->options.saved, &job, &trouble);
    if (status == OA_OK)
        status = oa__runner_run(self->options.runner, job, false, &ending, &trouble);
    if (status != OA_OK) {
        tell(self, row, trouble);
        return answer_trouble(self, trouble, delivery->number);
    }
    bool has_failed = ending.status == OA__ROW_FAILED && ending.error;
    if (has_failed || (ending.pause && ending.error))
        tell(self, row, ending.error);
    if (has_failed || ending.cost > 0)
        oa__queue_notify(self->options.queue,
                         oa_value_pack("{s:b, s:f}", "failed", has_failed, "cost", ending.cost));
    return answer_ending(self, &ending);
}

static bool work(void *data) {
    consumer *self = data;
    oa__row_delivery delivery;
    if (!oa__runner_admit(self->options.runner) || !oa__row_fetcher_take(self->fetcher, &delivery))
        return false;
    self->taken_ms = oa__cluster_now_ms();
    oa__row_fetcher_answer(self->fetcher, &delivery, handle(self, &delivery));
    return true;
}

oa_status oa__consumer_run(const oa__consumer_options *options, oa_error **err) {
    OA_AUTO(oa_cancel) closing = oa_cancel_new(options->cancel, OA_UNLIMITED);
    OA_TRY(oa__made(closing, err));
    OA_AUTO(oa__row_fetcher) fetcher = NULL;
    OA_TRY(oa__row_fetcher_open(options->queue, options->lease_ms, closing, &fetcher, err));
    consumer self = {.options = *options,
                     .fetcher = fetcher,
                     .closing = closing,
                     .taken_ms = oa__cluster_now_ms(),
                     .failures = OA__FIRST_FAILURES_INIT};
    oa__send_notice(options->listener, "Working on batch %s.", options->saved->id);
    oa_status status = oa__worker_pool_run(&options->runner->concurrency, work, review, &self, err);
    oa__first_failures_send(&self.failures, options->listener);
    oa__send_notice(options->listener, "Left batch %s. Rows done here: %zu.", options->saved->id,
                    (size_t)self.finished);
    oa__first_failures_clear(&self.failures);
    return status == OA_OK ? oa__runner_save_pins(options->runner, err) : status;
}
