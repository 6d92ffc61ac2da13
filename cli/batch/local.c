/* A batch on this machine: each thread takes the next row that is due. */
#include "batch.h"
#include "crew.h"
#include "terminal/terminal.h"

#include <inttypes.h>
#include <pthread.h>

typedef struct shift {
    batch_state *batch;
    row_runner runner;
    pthread_mutex_t reading; /* for the batch's jobs */
    pthread_mutex_t mutex;   /* for the rest, and the batch's stop_reason */
    batch_progress progress;
    oa_value *categories; /* the keys of a map: the kinds of failure that have been shown */
    oa_error *trouble;
} shift;

static void shift_clear(shift *self) {
    runner_close(&self->runner);
    oa_value_free(self->categories);
    oa_error_free(self->trouble);
}

static void note_trouble(shift *self, const oa_error *error) {
    pthread_mutex_lock(&self->mutex);
    if (!self->trouble)
        self->trouble = oa_error_ref(error);
    pthread_mutex_unlock(&self->mutex);
}

static bool is_halted(shift *self) {
    pthread_mutex_lock(&self->mutex);
    bool halted = self->trouble || self->batch->stop_reason;
    pthread_mutex_unlock(&self->mutex);
    return halted;
}

/* So that nobody waits for the summary to learn that every row is failing, or why. */
static void show_if_new(shift *self, const oa_value *job, const oa_error *error) {
    const char *category = oa_error_derived_category(error);
    if (!category || oa_value_get(self->categories, category) ||
        oa_value_set(&self->categories, category, oa_value_new_null(), NULL) != OA_OK)
        return;
    OA_AUTO(oa_error) located = oa_error_ref(error);
    progress_erase(&self->progress);
    if (oa_error_wrap(&located, OA_ERR_FAILED, "row %" PRId64,
                      oa_value_int(oa_value_get(job, "row"))))
        cli_report(located);
}

static void note_ending(shift *self, const oa_value *job, const row_ending *ending) {
    oa_stop_reason reason = oa_error_stop_reason(ending->error);
    pthread_mutex_lock(&self->mutex);
    self->progress.done += ending->status != ROW_PENDING;
    self->progress.failed += ending->status == ROW_FAILED;
    self->progress.spent += ending->cost;
    if (!self->batch->stop_reason)
        self->batch->stop_reason = reason;
    if (ending->status == ROW_FAILED || (reason && reason != OA_STOP_BUDGET))
        show_if_new(self, job, ending->error);
    pthread_mutex_unlock(&self->mutex);
}

static oa_status run_rows(shift *self, oa_error **err) {
    while (runner_admit(&self->runner) && !is_halted(self)) {
        OA_AUTO(oa_value) job = NULL;
        pthread_mutex_lock(&self->reading);
        oa_status status = batch_next_job(self->batch, &job, err);
        pthread_mutex_unlock(&self->reading);
        if (!job)
            return status;
        __attribute__((cleanup(row_ending_clear))) row_ending ending = {0};
        OA_TRY(runner_run(&self->runner, job, &ending, err));
        note_ending(self, job, &ending);
    }
    return OA_OK;
}

static void work(void *data) {
    OA_AUTO(oa_error) error = NULL;
    if (run_rows(data, &error) != OA_OK)
        note_trouble(data, error);
}

static void tick(void *data) {
    shift *self = data;
    pthread_mutex_lock(&self->mutex);
    progress_show(&self->progress);
    pthread_mutex_unlock(&self->mutex);
    OA_AUTO(oa_error) error = NULL;
    if (batch_pin_prompts(self->batch, &error) != OA_OK)
        note_trouble(self, error);
}

oa_status batch_run_here(batch_state *batch, oa_error **err) {
    __attribute__((cleanup(shift_clear)))
    shift self = {.batch = batch,
                  .reading = PTHREAD_MUTEX_INITIALIZER,
                  .mutex = PTHREAD_MUTEX_INITIALIZER,
                  .progress = progress_start(batch->before.due, batch->spent_before)};
    uint64_t due = (uint64_t)batch->before.due;
    OA_TRY(runner_open(&self.runner, batch->pipeline, batch->ledger.id, batch->cancel, err));
    OA_TRY(crew_run(due < batch->concurrency ? due : batch->concurrency, work, tick, &self, err));
    progress_erase(&self.progress);
    if (self.trouble)
        return oa_fail(err, oa_error_status(self.trouble), "%s", oa_error_summary(self.trouble));
    return batch_pin_prompts(batch, err);
}
