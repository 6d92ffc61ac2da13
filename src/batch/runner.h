/* Runs rows, for a batch on this machine and for a cluster's worker. A job is the map {row, run_id,
 * input, metadata, epoch}, where `epoch` is that of the run when the job was made, or 0. Doing a
 * job again, here or in another process, continues or finds the same run. Threads: synchronised. */
#ifndef OA_BATCH_RUNNER_H
#define OA_BATCH_RUNNER_H

#include <openarmature/batch.h>
#include <openarmature/pipeline_telemetry.h>

typedef enum oa__row_status {
    OA__ROW_PENDING,
    OA__ROW_COMPLETED,
    OA__ROW_FAILED,
    OA__ROW_SUSPENDED,
    OA__ROW_STATUSES
} oa__row_status;

typedef struct oa__runner {
    oa_graph *graph;
    oa_value *labels;
    oa_telemetry *telemetry;
    const oa_cancel *cancel;
} oa__runner;

typedef struct oa__row_ending {
    /* Any but OA__ROW_PENDING is in the store. A row stays pending if it was cancelled, if it met a
     * reason to stop (oa_error_stop_reason), or if another process took it. */
    oa__row_status status;
    double cost; /* of this attempt */
    oa_error *error;
} oa__row_ending;

/* `record` is the run's, or NULL. One that was interrupted is pending. */
oa__row_status oa__row_status_of(const oa_value *record);
double oa__row_cost_of(const oa_value *record);
void oa__row_ending_clear(oa__row_ending *ending);

/* Checks how many rows are to run at once, and gives the default for 0. */
OA_CHECKED oa_status oa__runner_concurrency(uint64_t wanted, uint64_t *out, oa_error **err);
OA_CHECKED oa_status oa__runner_open(oa__runner *runner, const oa_pipeline *pipeline,
                                     const char *batch_id, const oa_cancel *cancel, oa_error **err);
/* Flushes the telemetry. */
void oa__runner_close(oa__runner *runner);

/* Waits until the observers and the exporters have room for another row. False once cancelled. */
bool oa__runner_admit(const oa__runner *runner);
/* Fails only for what is not the row's fault, such as the store. */
OA_CHECKED oa_status oa__runner_run(const oa__runner *runner, const oa_value *job,
                                    oa__row_ending *ending, oa_error **err);
/* Ends a job as failed without running it, unless it has ended. */
OA_CHECKED oa_status oa__runner_give_up(const oa__runner *runner, const oa_value *job,
                                        const oa_error *reason, oa__row_ending *ending,
                                        oa_error **err);

#endif
