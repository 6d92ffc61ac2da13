/* Runs rows, for a batch on this machine and for a cluster's worker. A job is the map {row, run_id,
 * input, metadata, labels?, epoch}, where `epoch` is that of the run when the job was made, or 0.
 * With `fork` and `fork_from`, the run begins as that fork if it can, and else from the input.
 * Doing a job again, here or in another process, continues or finds the same run. Threads:
 * synchronised. */
#ifndef OA_BATCH_RUNNER_H
#define OA_BATCH_RUNNER_H

#include "batch/batch_record.h"
#include "batch/failure_streak.h"
#include "batch/pause.h"
#include "batch/waves/waves.h"

#include <openarmature/batch.h>
#include <openarmature/pipeline_telemetry.h>

typedef enum oa__row_status {
    OA__ROW_PENDING,
    OA__ROW_COMPLETED,
    OA__ROW_FAILED,
    OA__ROW_SUSPENDED,
    OA__ROW_STATUSES
} oa__row_status;

typedef struct oa__runner_options {
    const oa_pipeline *pipeline;
    const oa__batch_record *saved; /* its entry is not used */
    const oa_cancel *cancel;
    struct oa__waves *waves; /* or NULL */
    size_t concurrency;
    int64_t max_failures;  /* 0: a long streak of failures pauses the batch instead */
    size_t pins;           /* how many prompts the batch had pinned when it began */
    bool is_store_private; /* it goes with the batch, so nobody could read spans in it */
} oa__runner_options;

typedef struct oa__runner {
    oa__runner_options options;
    oa_graph *graph;
    oa_value *labels;
    oa_telemetry *telemetry;
    atomic_size_t concurrency; /* for the pool of threads; it falls if the system has no room */
    atomic_uint shortages;     /* met in a row, with one row at a time */
    atomic_uint_least64_t resting_until_ns; /* after a shortage, no row starts before this */
    pthread_rwlock_t running; /* each row reads it, and one that must be alone writes it */
    oa__failure_streak streak;
} oa__runner;

typedef struct oa__row_ending {
    /* Any but OA__ROW_PENDING is in the store. A row stays pending if it was cancelled or
     * postponed, if it met a reason to pause, or if another process took it. */
    oa__row_status status;
    oa__pause pause;
    bool is_postponed; /* the system had no room for it, and the job is to be done again */
    double cost;       /* of this attempt */
    oa_error *error;
} oa__row_ending;

/* `record` is the run's, or NULL. One that was interrupted, or waits for a vendor, is pending. */
oa__row_status oa__row_status_of(const oa_value *record);
double oa__row_cost_of(const oa_value *record);
void oa__row_ending_clear(oa__row_ending *ending);

/* Checks how many rows are to run at once, and gives the default for 0. */
OA_CHECKED oa_status oa__runner_concurrency(uint64_t wanted, uint64_t *out, oa_error **err);
OA_CHECKED oa_status oa__runner_open(oa__runner *runner, oa__runner_options options,
                                     oa_error **err);
/* Flushes the telemetry. */
void oa__runner_close(oa__runner *runner);

/* Waits until the observers and the exporters have room for another row. False once cancelled. */
bool oa__runner_admit(const oa__runner *runner);
/* Fails only for what is not the row's fault, such as the store. A job `is_fresh` if it was made
 * just now and nobody has tried it, so that its `epoch` still shows whether it has a run. */
OA_CHECKED oa_status oa__runner_run(oa__runner *runner, const oa_value *job, bool is_fresh,
                                    oa__row_ending *ending, oa_error **err);
/* Stores the prompts that rows have pinned since the last call. Threads: one at a time. */
OA_CHECKED oa_status oa__runner_save_pins(oa__runner *runner, oa_error **err);

#endif
