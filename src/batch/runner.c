/* Runs one row as one invocation of the pipeline's graph, starting or resuming its run, and says
 * how it ended. local.c and cluster/consumer.c call it from many threads. The graph has a store,
 * which decides who owns a run. */
#include "batch/runner.h"

#include "base/memory.h"
#include "graph/durable/record.h"

#include <string.h>

enum {
    DEFAULT_CONCURRENCY = 8
};

oa__row_status oa__row_status_of(const oa_value *record) {
    switch (oa__record_status(record)) {
    case OA__RUN_COMPLETED: return OA__ROW_COMPLETED;
    case OA__RUN_FAILED: return OA__ROW_FAILED;
    case OA__RUN_SUSPENDED: return OA__ROW_SUSPENDED;
    default: return OA__ROW_PENDING;
    }
}

double oa__row_cost_of(const oa_value *record) {
    return oa_value_float(oa_value_get(oa_value_get(record, "usage"), "cost"));
}

void oa__row_ending_clear(oa__row_ending *ending) {
    oa_error_free(ending->error);
}

oa_status oa__runner_concurrency(uint64_t wanted, uint64_t *out, oa_error **err) {
    if (wanted > OA_BATCH_MAX_CONCURRENCY)
        return oa_fail(err, OA_ERR_LIMIT, "at most %d rows can run at once",
                       OA_BATCH_MAX_CONCURRENCY);
    *out = wanted ? wanted : DEFAULT_CONCURRENCY;
    return OA_OK;
}

oa_status oa__runner_open(oa__runner *runner, const oa_pipeline *pipeline, const char *batch_id,
                          const oa_cancel *cancel, oa_error **err) {
    runner->graph = oa_pipeline_graph(pipeline);
    runner->cancel = cancel;
    runner->labels = oa_value_ref(oa_value_get(oa_pipeline_describe(pipeline), "labels"));
    OA_TRY(
        oa_value_set_take(&runner->labels, "batch", OA_TEMP(oa_value_new_string(batch_id)), err));
    oa_telemetry_options options = {.keep_sending_until = cancel};
    return oa_telemetry_start(pipeline, &options, &runner->telemetry, err);
}

void oa__runner_close(oa__runner *runner) {
    oa_telemetry_finish(runner->telemetry, NULL);
    oa_telemetry_free(OA_MOVE(runner->telemetry));
    oa_value_free(OA_MOVE(runner->labels));
}

bool oa__runner_admit(const oa__runner *runner) {
    return oa_telemetry_wait(runner->telemetry, runner->cancel, NULL) == OA_OK;
}

static oa_status load(const oa__runner *runner, const oa_value *job, oa_value **record,
                      oa_error **err) {
    const char *run_id = oa_value_string(oa_value_get(job, "run_id"));
    if (!run_id)
        return oa_fail(err, OA_ERR_INVALID, "a job has no run_id");
    return oa_store_load_run(oa_graph_checkpointer(runner->graph), run_id, record, err);
}

/* A failure that the job's maker had seen is one to try again. */
static bool has_ended(const oa_value *job, const oa_value *record) {
    oa__row_status status = oa__row_status_of(record);
    return status == OA__ROW_FAILED
               ? oa__record_epoch(record) > oa_value_int(oa_value_get(job, "epoch"))
               : status != OA__ROW_PENDING;
}

/* The store has the last word on a run that did not complete, since its saves may have failed. */
static oa_status confirm(const oa__runner *runner, const oa_value *job, const oa_outcome *outcome,
                         oa__row_ending *ending, oa_error **err) {
    OA_AUTO(oa_value) record = NULL;
    OA_TRY(load(runner, job, &record, err));
    const char *owner = oa_value_string(oa_value_get(record, "invocation_id"));
    if (owner && strcmp(owner, oa_outcome_invocation_id(outcome)) != 0)
        return OA_OK;
    if (!owner || oa__record_status(record) == OA__RUN_RUNNING)
        return oa_fail(err, OA_ERR_IO, "run %s was not saved: %s", oa_outcome_run_id(outcome),
                       oa_error_summary(ending->error));
    if (!oa_error_stop_reason(ending->error)) {
        ending->status = oa__row_status_of(record);
        return OA_OK;
    }
    /* It is not the row that is at fault, so it continues without being retried. */
    oa_status status =
        oa__stored_run_mark_cancelled(oa_graph_checkpointer(runner->graph), record, err);
    return status == OA_ERR_CONFLICT ? OA_OK : status;
}

/* A checkpoint that a changed pipeline cannot continue makes way for a new start. */
static oa_status drop_incompatible(const oa__runner *runner, oa_value **record, oa_error **err) {
    oa_status status = *record ? oa_graph_check_record(runner->graph, *record, err) : OA_OK;
    if (status == OA_OK || status == OA_ERR_NOMEM)
        return status;
    OA_AUTO(oa_value) incompatible = OA_MOVE(*record);
    return oa_store_delete(oa_graph_checkpointer(runner->graph),
                           oa_value_string(oa_value_get(incompatible, "invocation_id")), err);
}

oa_status oa__runner_run(const oa__runner *runner, const oa_value *job, oa__row_ending *ending,
                         oa_error **err) {
    OA_AUTO(oa_value) record = NULL;
    OA_TRY(load(runner, job, &record, err));
    if (has_ended(job, record)) {
        ending->status = oa__row_status_of(record);
        return OA_OK;
    }
    OA_TRY(drop_incompatible(runner, &record, err));
    oa_invoke_options options = {.metadata = oa_value_get(job, "metadata"),
                                 .labels = runner->labels,
                                 .take_over =
                                     oa__record_status(record) == OA__RUN_RUNNING ? OA_ON : OA_OFF,
                                 .cancel = runner->cancel};
    *(record ? &options.resume : &options.invocation_id) =
        oa_value_string(oa_value_get(job, "run_id"));
    OA_AUTO(oa_outcome) outcome = NULL;
    oa_status status = oa_graph_invoke(runner->graph, oa_value_get(job, "input"), &options,
                                       &outcome, &ending->error);
    if (!outcome && (status == OA_ERR_CONFLICT || status == OA_ERR_CANCELLED))
        return OA_OK;
    if (!outcome)
        return oa_fail(err, status, "%s", oa_error_summary(ending->error));
    ending->cost =
        oa_value_float(oa_value_get(oa_outcome_usage(outcome), "cost")) - oa__row_cost_of(record);
    if (status != OA_OK)
        return confirm(runner, job, outcome, ending, err);
    ending->status = OA__ROW_COMPLETED;
    return OA_OK;
}

oa_status oa__runner_give_up(const oa__runner *runner, const oa_value *job, const oa_error *reason,
                             oa__row_ending *ending, oa_error **err) {
    OA_AUTO(oa_value) record = NULL;
    OA_TRY(load(runner, job, &record, err));
    if (!record || has_ended(job, record))
        return oa__runner_run(runner, job, ending, err);
    OA_TRY(oa__stored_run_abort(oa_graph_checkpointer(runner->graph), record, reason, err));
    *ending = (oa__row_ending){.status = OA__ROW_FAILED, .error = oa_error_ref(reason)};
    return OA_OK;
}
