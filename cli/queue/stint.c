#include "stint.h"

#include "batch/crew.h"
#include "clock.h"
#include "terminal.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    FETCH_MS = 1000,
    REVIEW_MS = 250,
    IDLE_MS = 5000,
    RETRY_MS = 500,
    RENEWALS_PER_LEASE = 4
};

typedef struct stint {
    stint_terms terms;
    const char *stream;
    atomic_bool is_over, is_paused;
    atomic_uint_least64_t reviewed_ms, fetched_ms;
    atomic_size_t seats, finished;
    pthread_rwlock_t company; /* a suspect row takes it for writing */
    pthread_mutex_t mutex;    /* for `held` */
    natsMsg **held;           /* by each thread */
    uint64_t renewed_ms;
} stint;

static void hold(stint *self, size_t seat, natsMsg *message) {
    pthread_mutex_lock(&self->mutex);
    self->held[seat] = message;
    pthread_mutex_unlock(&self->mutex);
}

/* This waits for nothing but the socket, so a slow store costs no lease. */
static void renew_leases(void *data) {
    stint *self = data;
    uint64_t lease_ms = (uint64_t)oa_value_int(oa_value_get(self->terms.offer, "lease_ms"));
    if (cli_now_ms() - self->renewed_ms < lease_ms / RENEWALS_PER_LEASE)
        return;
    self->renewed_ms = cli_now_ms();
    pthread_mutex_lock(&self->mutex);
    for (size_t i = 0; i < self->terms.concurrency; i++)
        if (self->held[i])
            natsMsg_InProgress(self->held[i], NULL);
    pthread_mutex_unlock(&self->mutex);
}

static bool is_withdrawn(const stint *self) {
    const batch_ledger *ledger = self->terms.ledger;
    OA_AUTO(oa_value) offer = NULL;
    return oa_store_get(ledger->store, LEDGER_OFFERS, ledger->id, &offer, NULL) == OA_OK &&
           oa_value_int(oa_value_get(offer, "sitting")) != ledger->sitting;
}

static bool is_exhausted(const stint *self) {
    uint64_t fetched_ms = self->fetched_ms;
    if (cli_now_ms() - fetched_ms < IDLE_MS)
        return false;
    queue_depth depth = {0};
    oa_status status = queue_measure(self->terms.queue, self->stream, &depth, NULL);
    return status != OA_ERR_IO && depth.left == 0;
}

/* Whichever thread comes by first looks for all of them. */
static bool goes_on(stint *self) {
    uint64_t reviewed_ms = self->reviewed_ms;
    if (cli_now_ms() - reviewed_ms >= REVIEW_MS &&
        atomic_compare_exchange_strong(&self->reviewed_ms, &reviewed_ms, cli_now_ms()) &&
        (is_withdrawn(self) || is_exhausted(self)))
        self->is_over = true;
    return !self->is_over && runner_admit(self->terms.runner);
}

/* A strike is written before the row runs, and taken back if the worker is still there after. */
static oa_status run_suspect(stint *self, const oa_value *job, row_ending *ending, oa_error **err) {
    const batch_ledger *ledger = self->terms.ledger;
    char key[LEDGER_KEY_SIZE];
    (void)snprintf(key, sizeof key, QUEUE_STRIKES, ledger->id, ledger->sitting,
                   cli_text_at(job, "run_id"));
    oa_status status =
        oa_store_add(ledger->store, LEDGER_PARTS, key, 1, STINT_MAX_STRIKES, NULL, err);
    if (status == OA_ERR_LIMIT) {
        OA_AUTO(oa_error) reason = NULL;
        status =
            oa_fail_with(&reason, OA_ERR_FAILED, &(oa_error_options){.category = "worker_lost"},
                         "each worker that ran this row died or stopped answering");
        return status == OA_ERR_NOMEM
                   ? cli_made(NULL, err)
                   : runner_give_up(self->terms.runner, job, reason, ending, err);
    }
    OA_TRY(status);
    status = runner_run(self->terms.runner, job, ending, err);
    OA_TRY(oa_store_add(ledger->store, LEDGER_PARTS, key, -1, INT64_MAX, NULL, err));
    return status;
}

static bool is_suspect(natsMsg *message) {
    jsMsgMetaData *facts = NULL;
    bool suspect = natsMsg_GetMetaData(&facts, message) == NATS_OK &&
                   facts->NumDelivered >= STINT_SUSPECT_DELIVERY;
    jsMsgMetaData_Destroy(facts);
    return suspect;
}

static oa_status run_job(stint *self, const oa_value *job, bool suspect, row_ending *ending,
                         oa_error **err) {
    (suspect ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&self->company);
    oa_status status = suspect ? run_suspect(self, job, ending, err)
                               : runner_run(self->terms.runner, job, ending, err);
    pthread_rwlock_unlock(&self->company);
    return status;
}

static oa_status pause_batch(stint *self, const oa_error *error, oa_error **err) {
    const batch_ledger *ledger = self->terms.ledger;
    char key[LEDGER_KEY_SIZE];
    (void)snprintf(key, sizeof key, QUEUE_PAUSE, ledger->id, ledger->sitting);
    OA_AUTO(oa_value) pause =
        oa_value_pack("{s:i, s:s}", "reason", (int)oa_error_stop_reason(error), "message",
                      oa_error_summary(error));
    OA_TRY(cli_made(pause, err));
    OA_TRY(ledger_put(ledger->store, LEDGER_PARTS, key, pause, err));
    self->is_over = true;
    if (!atomic_exchange(&self->is_paused, true))
        cli_say("Batch %s pauses: %s", ledger->id, oa_error_summary(error));
    return OA_OK;
}

/* A row that another worker has taken gets no answer, which would end that worker's lease too. */
static oa_status handle(stint *self, natsMsg *message, oa_error **err) {
    OA_AUTO(oa_value) job = NULL;
    if (queue_read_message(message, &job, NULL) == OA_ERR_NOMEM)
        return cli_made(NULL, err);
    if (!cli_text_at(job, "run_id")) {
        natsMsg_Term(message, NULL);
        return oa_fail(err, OA_ERR_INVALID, "dropped a message that is not a row");
    }
    __attribute__((cleanup(row_ending_clear))) row_ending ending = {0};
    OA_TRY(run_job(self, job, is_suspect(message), &ending, err));
    bool pauses = oa_error_stop_reason(ending.error) != OA_STOP_NONE;
    if (pauses)
        OA_TRY(pause_batch(self, ending.error, err));
    OA_AUTO(oa_value) notice =
        oa_value_pack("{s:b, s:f}", "failed", ending.status == ROW_FAILED, "cost", ending.cost);
    queue_notify(self->terms.queue, self->stream, notice);
    self->finished += ending.status != ROW_PENDING;
    if (ending.status != ROW_PENDING || pauses)
        natsMsg_Ack(message, NULL);
    else if (oa_cancel_check(self->terms.runner->cancel, NULL) != OA_OK)
        natsMsg_Nak(message, NULL);
    return OA_OK;
}

static void rest(const stint *self) {
    oa_status ignored = oa_cancel_sleep(self->terms.runner->cancel, RETRY_MS, NULL);
    (void)ignored;
}

/* A row that could not be handled comes again when its lease ends. */
static void take_one(stint *self, size_t seat, natsSubscription *subscription) {
    natsMsgList fetched = {0};
    natsStatus status = natsSubscription_Fetch(&fetched, subscription, 1, FETCH_MS, NULL);
    if (status != NATS_OK) {
        if (status != NATS_TIMEOUT)
            rest(self);
        return;
    }
    self->fetched_ms = cli_now_ms();
    OA_AUTO(oa_error) problem = NULL;
    hold(self, seat, fetched.Msgs[0]);
    oa_status handled = handle(self, fetched.Msgs[0], &problem);
    hold(self, seat, NULL);
    natsMsgList_Destroy(&fetched);
    if (handled != OA_OK) {
        cli_say("oa: warning: %s", oa_error_summary(problem));
        rest(self);
    }
}

static void work(void *data) {
    stint *self = data;
    size_t seat = self->seats++;
    natsSubscription *subscription = NULL;
    while (goes_on(self)) {
        if (subscription)
            take_one(self, seat, subscription);
        else if (queue_join(self->terms.queue, self->stream, &subscription, NULL) != OA_OK)
            rest(self);
    }
    natsSubscription_Destroy(subscription);
}

oa_status stint_serve(const stint_terms *terms, bool *paused, oa_error **err) {
    stint self = {.terms = *terms,
                  .stream = cli_text_at(terms->offer, "stream"),
                  .fetched_ms = cli_now_ms(),
                  .company = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
                  .mutex = PTHREAD_MUTEX_INITIALIZER,
                  .held = calloc(terms->concurrency, sizeof(natsMsg *))};
    OA_TRY(cli_made(self.held, err));
    cli_say("Working on batch %s.", terms->ledger->id);
    oa_status status = crew_run(terms->concurrency, work, renew_leases, &self, err);
    cli_say("Left batch %s. Rows done here: %zu.", terms->ledger->id, (size_t)self.finished);
    free(self.held);
    *paused = self.is_paused;
    return status;
}
