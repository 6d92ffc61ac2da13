#include "stint.h"

#include "batch/crew.h"
#include "clock.h"
#include "intake.h"
#include "offer.h"
#include "terminal/terminal.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>

enum {
    REVIEW_MS = 250,
    IDLE_MS = 2000,
    AFTER_TROUBLE_MS = 500
};

typedef struct stint {
    stint_terms terms;
    row_intake *intake;
    oa_cancel *closing; /* no more rows are taken, and those that run go on */
    uint64_t reviewed_ms;
    atomic_uint_least64_t taken_ms;
    atomic_size_t finished;
    pthread_rwlock_t company; /* a suspect row takes it for writing */
    pthread_mutex_t mutex;    /* for `topics` */
    oa_value *topics;         /* the keys of a map: the kinds of error that have been told */
} stint;

static bool is_exhausted(const stint *self) {
    uint64_t taken_ms = self->taken_ms;
    if (cli_now_ms() - taken_ms < IDLE_MS)
        return false;
    queue_depth depth = {0};
    return queue_check(self->terms.queue->server, NULL) != OA_OK ||
           (queue_measure(self->terms.queue, &depth, NULL) != OA_ERR_IO && depth.left == 0);
}

static void review(void *data) {
    stint *self = data;
    if (cli_now_ms() - self->reviewed_ms < REVIEW_MS)
        return;
    OA_AUTO(oa_value) halt = offer_read_halt(self->terms.ledger);
    if (offer_is_withdrawn(self->terms.ledger))
        oa_cancel_request(self->terms.cancel);
    else if (halt || is_exhausted(self))
        oa_cancel_request(self->closing);
    self->reviewed_ms = cli_now_ms();
}

/* Tells the first error of each kind, here in full and to the batch as its summary. */
static void tell(stint *self, int64_t row, oa_error *error) {
    const char *topic = oa_error_derived_category(error);
    topic = topic ? topic : oa_status_name(oa_error_status(error));
    pthread_mutex_lock(&self->mutex);
    bool is_new = !oa_value_get(self->topics, topic) &&
                  oa_value_set(&self->topics, topic, oa_value_new_null(), NULL) == OA_OK;
    pthread_mutex_unlock(&self->mutex);
    OA_AUTO(oa_error) located = oa_error_ref(error);
    if (!is_new || !oa_error_wrap(&located, OA_ERR_FAILED, "row %" PRId64, row))
        return;
    cli_report(located);
    queue_notify(self->terms.queue,
                 oa_value_pack("{s:s, s:s}", "topic", topic, "text", oa_error_summary(located)));
}

static oa_status give_up(stint *self, const oa_value *job, row_ending *ending, oa_error **err) {
    OA_AUTO(oa_error) reason = NULL;
    if (oa_fail_with(&reason, OA_ERR_FAILED, &(oa_error_options){.category = "worker_lost"},
                     "each worker that ran this row died, froze or could not save it") ==
        OA_ERR_NOMEM)
        return cli_made(NULL, err);
    return runner_give_up(self->terms.runner, job, reason, ending, err);
}

/* A strike is written before the row runs, and taken back if the worker comes through. */
static oa_status run_suspect(stint *self, const oa_value *job, row_ending *ending, oa_error **err) {
    oa_status status = offer_strike(self->terms.ledger, job, 1, err);
    if (status != OA_OK)
        return status == OA_ERR_LIMIT ? give_up(self, job, ending, err) : status;
    OA_TRY(runner_run(self->terms.runner, job, ending, err));
    return offer_strike(self->terms.ledger, job, -1, err);
}

static oa_status run_job(stint *self, const oa_value *job, bool is_suspect, row_ending *ending,
                         oa_error **err) {
    (is_suspect ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&self->company);
    oa_status status = is_suspect ? run_suspect(self, job, ending, err)
                                  : runner_run(self->terms.runner, job, ending, err);
    pthread_rwlock_unlock(&self->company);
    return status;
}

/* The row stays pending in the store, and the next sitting publishes it again. */
static row_answer halt(stint *self, const oa_error *error) {
    if (offer_halt(self->terms.ledger, error, NULL) != OA_OK)
        return ANSWER_NOTHING;
    oa_cancel_request(self->closing);
    return ANSWER_DONE;
}

/* The store may be back by the time that the row is. Any other trouble would only come again. */
static row_answer answer_trouble(stint *self, const oa_error *trouble) {
    oa_status status = oa_error_status(trouble);
    if (status != OA_ERR_IO && status != OA_ERR_TIMEOUT && status != OA_ERR_CONFLICT)
        return halt(self, trouble);
    if (oa_cancel_sleep(self->closing, AFTER_TROUBLE_MS, NULL) != OA_OK)
        return ANSWER_PASS_ON;
    return ANSWER_NOTHING;
}

/* A row that another worker has taken gets no answer, which would end that worker's lease too. */
static row_answer answer_ending(stint *self, const row_ending *ending) {
    if (ending->status != ROW_PENDING) {
        self->finished++;
        return ANSWER_DONE;
    }
    if (oa_error_stop_reason(ending->error))
        return halt(self, ending->error);
    return oa_cancel_check(self->terms.cancel, NULL) == OA_OK ? ANSWER_NOTHING : ANSWER_PASS_ON;
}

static row_answer handle(stint *self, const row_delivery *delivery) {
    OA_AUTO(oa_value) job = NULL;
    OA_AUTO(oa_error) trouble = NULL;
    __attribute__((cleanup(row_ending_clear))) row_ending ending = {0};
    oa_status status = queue_read_message(delivery->message, &job, &trouble);
    int64_t row = oa_value_int(oa_value_get(job, "row"));
    if (status == OA_OK)
        status = offer_redeem(self->terms.ledger, &job, &trouble);
    if (status == OA_OK)
        status = run_job(self, job, delivery->number >= STINT_SUSPECT_DELIVERY, &ending, &trouble);
    if (status != OA_OK) {
        tell(self, row, trouble);
        return answer_trouble(self, trouble);
    }
    bool has_failed = ending.status == ROW_FAILED && ending.error;
    if (has_failed || oa_error_stop_reason(ending.error))
        tell(self, row, ending.error);
    if (has_failed || ending.cost > 0)
        queue_notify(self->terms.queue,
                     oa_value_pack("{s:b, s:f}", "failed", has_failed, "cost", ending.cost));
    return answer_ending(self, &ending);
}

static void work(void *data) {
    stint *self = data;
    row_delivery delivery;
    while (runner_admit(self->terms.runner) && intake_take(self->intake, &delivery)) {
        self->taken_ms = cli_now_ms();
        intake_give_back(self->intake, &delivery, handle(self, &delivery));
    }
}

oa_status stint_serve(const stint_terms *terms, oa_error **err) {
    OA_AUTO(oa_cancel) closing = oa_cancel_new(terms->cancel, OA_UNLIMITED);
    OA_TRY(cli_made(closing, err));
    OA_AUTO(row_intake) intake = NULL;
    OA_TRY(intake_open(terms->queue, terms->lease_ms, closing, &intake, err));
    stint self = {.terms = *terms,
                  .intake = intake,
                  .closing = closing,
                  .taken_ms = cli_now_ms(),
                  .company = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
                  .mutex = PTHREAD_MUTEX_INITIALIZER};
    cli_say("Working on batch %s.", terms->ledger->id);
    oa_status status = crew_run(terms->concurrency, work, review, &self, err);
    cli_say("Left batch %s. Rows done here: %zu.", terms->ledger->id, (size_t)self.finished);
    oa_value_free(self.topics);
    return status;
}
