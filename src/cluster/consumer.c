/* Runs one batch's rows on a worker, for worker.c, and decides what to answer the queue for each. A
 * row may be delivered more than once, and the store says whether it is already done. */
#include "cluster/consumer.h"

#include "base/memory.h"
#include "batch/worker_pool.h"
#include "cluster/announcement.h"
#include "cluster/cluster.h"
#include "cluster/row_fetcher.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    /* From this delivery on, a row runs alone in its worker, so that a crash can be blamed on it.
     */
    SUSPECT_DELIVERY = 3,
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
    pthread_rwlock_t isolation; /* a suspect row takes it for writing */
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
    OA_AUTO(oa_value) halt = oa__halt_read(self->options.saved);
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

static oa_status give_up(consumer *self, const oa_value *job, oa__row_ending *ending,
                         oa_error **err) {
    OA_AUTO(oa_error) reason = NULL;
    if (oa_fail_with(&reason, OA_ERR_FAILED, &(oa_error_options){.category = "worker_lost"},
                     "each worker that ran this row died, froze or could not save it") ==
        OA_ERR_NOMEM)
        return oa__made(NULL, err);
    return oa__runner_give_up(self->options.runner, job, reason, ending, err);
}

/* A crash is counted before the row runs, and taken back if the worker comes through. */
static oa_status run_suspect(consumer *self, const oa_value *job, oa__row_ending *ending,
                             oa_error **err) {
    oa_status status = oa__crash_count_add(self->options.saved, job, 1, err);
    if (status != OA_OK)
        return status == OA_ERR_LIMIT ? give_up(self, job, ending, err) : status;
    OA_TRY(oa__runner_run(self->options.runner, job, ending, err));
    return oa__crash_count_add(self->options.saved, job, -1, err);
}

static oa_status run_job(consumer *self, const oa_value *job, bool is_suspect,
                         oa__row_ending *ending, oa_error **err) {
    (is_suspect ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&self->isolation);
    oa_status status = is_suspect ? run_suspect(self, job, ending, err)
                                  : oa__runner_run(self->options.runner, job, ending, err);
    pthread_rwlock_unlock(&self->isolation);
    return status;
}

/* The row stays pending in the store, and the next execution publishes it again. */
static oa__row_answer halt(consumer *self, const oa_error *error) {
    if (oa__halt_write(self->options.saved, error, NULL) != OA_OK)
        return OA__ANSWER_NOTHING;
    oa_cancel_request(self->closing);
    return OA__ANSWER_DONE;
}

/* The store may be back by the time that the row is. Any other trouble would only come again. */
static oa__row_answer answer_trouble(consumer *self, const oa_error *trouble) {
    oa_status status = oa_error_status(trouble);
    if (status != OA_ERR_IO && status != OA_ERR_TIMEOUT && status != OA_ERR_CONFLICT)
        return halt(self, trouble);
    if (oa_cancel_sleep(self->closing, AFTER_TROUBLE_MS, NULL) != OA_OK)
        return OA__ANSWER_PASS_ON;
    return OA__ANSWER_NOTHING;
}

/* A row that another worker has taken gets no answer, which would end that worker's lease too. */
static oa__row_answer answer_ending(consumer *self, const oa__row_ending *ending) {
    if (ending->status != OA__ROW_PENDING) {
        self->finished++;
        return OA__ANSWER_DONE;
    }
    if (oa_error_stop_reason(ending->error))
        return halt(self, ending->error);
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
        status = run_job(self, job, delivery->number >= SUSPECT_DELIVERY, &ending, &trouble);
    if (status != OA_OK) {
        tell(self, row, trouble);
        return answer_trouble(self, trouble);
    }
    bool has_failed = ending.status == OA__ROW_FAILED && ending.error;
    if (has_failed || oa_error_stop_reason(ending.error))
        tell(self, row, ending.error);
    if (has_failed || ending.cost > 0)
        oa__queue_notify(self->options.queue,
                         oa_value_pack("{s:b, s:f}", "failed", has_failed, "cost", ending.cost));
    return answer_ending(self, &ending);
}

static void work(void *data) {
    consumer *self = data;
    oa__row_delivery delivery;
    while (oa__runner_admit(self->options.runner) &&
           oa__row_fetcher_take(self->fetcher, &delivery)) {
        self->taken_ms = oa__cluster_now_ms();
        oa__row_fetcher_answer(self->fetcher, &delivery, handle(self, &delivery));
    }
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
                     .isolation = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
                     .failures = OA__FIRST_FAILURES_INIT};
    oa__send_notice(options->listener, "Working on batch %s.", options->saved->id);
    oa_status status = oa__worker_pool_run(options->concurrency, work, review, &self, err);
    oa__first_failures_send(&self.failures, options->listener);
    oa__send_notice(options->listener, "Left batch %s. Rows done here: %zu.", options->saved->id,
                    (size_t)self.finished);
    oa__first_failures_clear(&self.failures);
    return status;
}
