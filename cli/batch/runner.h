/* Runs rows, for `oa batch` and for `oa worker`. A job is the map {row, run_id, input, metadata,
 * epoch}, where `epoch` is that of the run when the job was made, or 0. Doing a job again, here or
 * in another process, continues or finds the same run. Threads: synchronised. */
#ifndef CLI_BATCH_RUNNER_H
#define CLI_BATCH_RUNNER_H

#include "arguments.h"

#define RUNNER_DEFAULT_CONCURRENCY 8
#define RUNNER_MAX_CONCURRENCY 4096

/* clang-format off */
#define RUNNER_CONCURRENCY_OPTION {"concurrency", "N", "How many rows run at once (default: 8)"}
/* clang-format on */

typedef enum row_status {
    ROW_PENDING,
    ROW_COMPLETED,
    ROW_FAILED,
    ROW_SUSPENDED,
    ROW_STATUSES
} row_status;

typedef struct row_runner {
    oa_graph *graph;
    oa_value *labels;
    oa_telemetry *telemetry;
    const oa_cancel *cancel;
} row_runner;

typedef struct row_ending {
    /* Any but ROW_PENDING is in the store. A row stays pending if it was cancelled, if it met a
     * reason to stop (oa_error_stop_reason), or if another process took it. */
    row_status status;
    double cost; /* of this attempt */
    oa_error *error;
} row_ending;

/* `record` is the run's, or NULL. One that was interrupted is pending. */
row_status row_status_of(const oa_value *record);
double row_cost_of(const oa_value *record);
void row_ending_clear(row_ending *ending);

OA_CHECKED oa_status runner_read_concurrency(const cli_arguments *arguments, uint64_t *out,
                                             oa_error **err);
OA_CHECKED oa_status runner_open(row_runner *runner, const oa_pipeline *pipeline,
                                 const char *batch_id, const oa_cancel *cancel, oa_error **err);
/* Flushes the telemetry. */
void runner_close(row_runner *runner);

/* Waits until the observers and the exporters have room for another row. False once cancelled. */
bool runner_admit(const row_runner *runner);
/* Fails only for what is not the row's fault, such as the store. */
OA_CHECKED oa_status runner_run(const row_runner *runner, const oa_value *job, row_ending *ending,
                                oa_error **err);
/* Ends a job as failed without running it, unless it has ended. */
OA_CHECKED oa_status runner_give_up(const row_runner *runner, const oa_value *job,
                                    const oa_error *reason, row_ending *ending, oa_error **err);

#endif
