/* Runs a batch on this machine, for oa_batch_run(). Each thread of a pool takes the next row that
 * is due, while the host's thread reports progress. */
#include "base/clock.h"
#include "base/thread.h"
#include "batch/batch.h"
#include "batch/worker_pool.h"

typedef struct local_run {
    oa_batch *batch;
    oa__runner runner;
    pthread_mutex_t reading; /* for the batch's jobs */
    pthread_mutex_t mutex;   /* for the rest, and the batch's stop_reason */
    oa__batch_progress progress;
    oa__first_failures failures;
    oa_error *trouble;
} local_run;

static void local_run_clear(local_run *self) {
    oa__runner_close(&self->runner);
    oa__first_failures_clear(&self->failures);
    oa_error_free(self->trouble);
}

static void note_trouble(local_run *self, const oa_error *error) {
    OA__LOCKED(&self->mutex);
    if (!self->trouble)
        self->trouble = oa_error_ref(error);
}

static bool is_halted(local_run *self) {
    OA__LOCKED(&self->mutex);
    return self->trouble || self->batch->stop_reason;
}

static void note_ending(local_run *self, const oa_value *job, const oa__row_ending *ending) {
    oa_stop_reason reason = oa_error_stop_reason(ending->error);
    OA__LOCKED(&self->mutex);
    self->progress.done += ending->status != OA__ROW_PENDING;
    self->progress.failed += ending->status == OA__ROW_FAILED;
    self->progress.spent += ending->cost;
    if (!self->batch->stop_reason)
        self->batch->stop_reason = reason;
    /* So that nobody waits for the summary to learn that every row is failing, or why. */
    const char *category = oa_error_derived_category(ending->error);
    if (category && (ending->status == OA__ROW_FAILED || (reason && reason != OA_STOP_BUDGET)))
        oa__first_failures_add(&self->failures, category, oa_value_int(oa_value_get(job, "row")),
                               ending->error);
}

static oa_status run_rows(local_run *self, oa_error **err) {
    while (oa__runner_admit(&self->runner) && !is_halted(self)) {
        OA_AUTO(oa_value) job = NULL;
        pthread_mutex_lock(&self->reading);
        oa_status status = oa__batch_next_job(self->batch, &job, err);
        pthread_mutex_unlock(&self->reading);
        if (!job)
            return status;
        __attribute__((cleanup(oa__row_ending_clear))) oa__row_ending ending = {0};
        OA_TRY(oa__runner_run(&self->runner, job, &ending, err));
        note_ending(self, job, &ending);
    }
    return OA_OK;
}

static void work(void *data) {
    OA_AUTO(oa_error) error = NULL;
    if (run_rows(data, &error) != OA_OK)
        note_trouble(data, error);
}

/* Saves the prompts that are in use with the batch, if there are new ones. */
static oa_status pin_prompts(oa_batch *batch, oa_error **err) {
    const oa_value *known = oa_value_get(batch->saved.entry, "prompts");
    OA_AUTO(oa_value) pins = NULL;
    OA_TRY(oa_pipeline_pin_prompts(batch->pipeline, NULL, NULL, &pins, err));
    if (oa_value_count(pins) == oa_value_count(known))
        return OA_OK;
    return oa__batch_record_update(&batch->saved, oa_value_pack("{s:v}", "prompts", pins), err);
}

static oa__batch_progress read_progress(local_run *self) {
    OA__LOCKED(&self->mutex);
    return self->progress;
}

static void report(local_run *self, bool ended) {
    oa__first_failures_send(&self->failures, &self->batch->listener);
    oa__send_progress(&self->batch->listener, read_progress(self), ended);
}

static void tick(void *data) {
    local_run *self = data;
    report(self, false);
    OA_AUTO(oa_error) error = NULL;
    if (pin_prompts(self->batch, &error) != OA_OK)
        note_trouble(self, error);
}

static oa_status run_here(oa_batch *batch, void *data, oa_error **err) {
    (void)data;
    uint64_t due = (uint64_t)batch->before.due;
    if (due == 0)
        return OA_OK;
    __attribute__((cleanup(local_run_clear)))
    local_run self = {.batch = batch,
                      .reading = PTHREAD_MUTEX_INITIALIZER,
                      .mutex = PTHREAD_MUTEX_INITIALIZER,
                      .progress = {.total = batch->before.due,
                                   .spent = batch->spent_before,
                                   .started_ns = oa__monotonic_ns()},
                      .failures = OA__FIRST_FAILURES_INIT};
    OA_TRY(oa__runner_open(&self.runner, batch->pipeline, batch->saved.id, batch->cancel, err));
    OA_TRY(oa__worker_pool_run(due < batch->concurrency ? due : batch->concurrency, work, tick,
                               &self, err));
    report(&self, true);
    if (self.trouble)
        return oa_fail(err, oa_error_status(self.trouble), "%s", oa_error_summary(self.trouble));
    return pin_prompts(batch, err);
}

oa_status oa_batch_run(oa_batch *batch, oa_value **summary, oa_error **err) {
    return oa__batch_execute(batch, run_here, NULL, summary, err);
}
