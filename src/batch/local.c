/* Runs a batch on this machine, for oa_batch_run(). Each thread of a pool takes the next row that
 * is due, while the host's thread reports progress and refreshes the output. */
#include "base/clock.h"
#include "base/error.h"
#include "base/thread.h"
#include "batch/batch.h"
#include "batch/worker_pool.h"

#include <sys/param.h>

typedef struct local_run {
    oa_batch *batch;
    oa__runner runner;
    pthread_mutex_t reading; /* for the batch's jobs, and `postponed` */
    oa_value *postponed;     /* a list of the jobs to do again */
    pthread_mutex_t mutex;   /* for the rest, and the batch's `pause` */
    oa__batch_progress progress;
    oa__first_failures failures;
    oa_error *trouble;
} local_run;

static void local_run_clear(local_run *self) {
    oa__runner_close(&self->runner);
    oa__first_failures_clear(&self->failures);
    oa_error_free(self->trouble);
    oa_value_free(self->postponed);
}

static void note_trouble(local_run *self, const oa_error *error) {
    OA__LOCKED(&self->mutex);
    if (!self->trouble)
        self->trouble = oa_error_ref(error);
}

static bool is_halted(local_run *self) {
    OA__LOCKED(&self->mutex);
    return self->trouble || self->batch->pause;
}

static void note_ending(local_run *self, const oa_value *job, const oa__row_ending *ending) {
    OA__LOCKED(&self->mutex);
    self->progress.done += ending->status != OA__ROW_PENDING;
    self->progress.failed += ending->status == OA__ROW_FAILED;
    self->progress.spent += ending->cost;
    if (!self->batch->pause)
        self->batch->pause = ending->pause;
    /* So that nobody waits for the summary to learn that every row is failing, or why. */
    const char *category = oa_error_derived_category(ending->error);
    if (category &&
        (ending->status == OA__ROW_FAILED || (ending->pause && ending->pause != OA__PAUSE_BUDGET)))
        oa__first_failures_add(&self->failures, category, oa_value_int(oa_value_get(job, "row")),
                               ending->error);
}

static oa_status take_job(local_run *self, oa_value **job, bool *is_fresh, oa_error **err) {
    OA__LOCKED(&self->reading);
    size_t count = oa_value_count(self->postponed);
    *is_fresh = count == 0;
    if (*is_fresh)
        return oa__batch_next_job(self->batch, job, err);
    *job = oa_value_ref(oa_value_at(self->postponed, count - 1));
    return oa_value_slice(&self->postponed, 0, count - 1, err);
}

static oa_status run_job(local_run *self, const oa_value *job, bool is_fresh, oa_error **err) {
    __attribute__((cleanup(oa__row_ending_clear))) oa__row_ending ending = {0};
    OA_TRY(oa__runner_run(&self->runner, job, is_fresh, &ending, err));
    note_ending(self, job, &ending);
    if (!ending.is_postponed)
        return OA_OK;
    OA__LOCKED(&self->reading);
    return oa_value_append(&self->postponed, job, err);
}

static bool may_go_on(local_run *self) {
    return oa__runner_admit(&self->runner) && !is_halted(self);
}

static bool work(void *data) {
    local_run *self = data;
    OA_AUTO(oa_value) job = NULL;
    OA_AUTO(oa_error) error = NULL;
    bool is_fresh = false;
    if (may_go_on(self) && (take_job(self, &job, &is_fresh, &error) != OA_OK ||
                            (job && run_job(self, job, is_fresh, &error) != OA_OK)))
        note_trouble(self, error);
    return job != NULL;
}

static oa__batch_progress read_progress(local_run *self) {
    OA__LOCKED(&self->mutex);
    return self->progress;
}

static void report(local_run *self, bool ended) {
    oa__first_failures_send(&self->failures, &self->batch->listener);
    oa__send_progress(&self->batch->listener, read_progress(self), ended);
}

static oa_status save_progress(local_run *self, oa_error **err) {
    OA_TRY(oa__runner_save_pins(&self->runner, err));
    int64_t done = read_progress(self).done;
    if (!oa__batch_refresh_is_due(self->batch, done))
        return OA_OK;
    OA__LOCKED(&self->reading);
    return oa__batch_refresh_output(self->batch, done, err);
}

static void tick(void *data) {
    local_run *self = data;
    report(self, false);
    OA_AUTO(oa_error) error = NULL;
    if (save_progress(self, &error) != OA_OK)
        note_trouble(self, error);
}

static oa_status run_jobs(local_run *self, oa_error **err) {
    oa__spend *spend = self->batch->spend;
    if (spend && !self->batch->waves) /* whose spending stays exact after a kill */
        oa__spend_begin_blocks(spend);
    /* A thread may postpone its job after the others have found none and ended. */
    do
        OA_TRY(oa__worker_pool_run(&self->runner.concurrency, work, tick, self, err));
    while (oa_value_count(self->postponed) > 0 && may_go_on(self));
    self->batch->spent_here = self->progress.spent - self->batch->spent_before;
    OA_AUTO(oa_error) error = NULL;
    if (spend && !oa__is_store_outage(self->trouble) &&
        oa__spend_end_blocks(spend, &error) != OA_OK)
        note_trouble(self, error);
    report(self, true);
    return self->trouble ? oa__fail_again(err, self->trouble)
                         : oa__runner_save_pins(&self->runner, err);
}

static oa_status run_here(oa_batch *batch, void *data, oa_error **err) {
    (void)data;
    int64_t unended = batch->before.rows[OA__ROW_PENDING] + batch->before.rows[OA__ROW_SUSPENDED];
    int64_t total = batch->before.due;
    if (batch->waves)
        total = MAX(total, MIN(total + batch->before.waiting, unended));
    uint64_t threads = batch->waves ? batch->concurrency : MIN((uint64_t)total, batch->concurrency);
    if (threads == 0)
        return OA_OK;
    __attribute__((cleanup(local_run_clear)))
    local_run self = {.batch = batch,
                      .reading = PTHREAD_MUTEX_INITIALIZER,
                      .mutex = PTHREAD_MUTEX_INITIALIZER,
                      .progress = {.total = total,
                                   .spent = batch->spent_before,
                                   .started_ns = oa__monotonic_ns()},
                      .failures = OA__FIRST_FAILURES_INIT};
    oa__runner_options options = {.pipeline = batch->pipeline,
                                  .saved = &batch->saved,
                                  .cancel = batch->cancel,
                                  .concurrency = threads,
                                  .waves = batch->waves,
                                  .max_failures = batch->max_failures,
                                  .pins = oa_value_count(batch->pins),
                                  .is_store_private = !batch->has_store};
    OA_TRY(oa__runner_open(&self.runner, options, err));
    for (bool has_jobs = true; has_jobs;) {
        OA_TRY(run_jobs(&self, err));
        has_jobs = false;
        if (batch->waves && may_go_on(&self))
            OA_TRY(oa__waves_advance(batch->waves, self.progress.done, &has_jobs, err));
    }
    return OA_OK;
}

oa_status oa_batch_run(oa_batch *batch, oa_value **summary, oa_error **err) {
    return oa__batch_execute(batch, run_here, NULL, summary, err);
}
