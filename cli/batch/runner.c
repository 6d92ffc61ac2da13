#include "runner.h"

#include "stores.h"

#include <string.h>

row_status row_status_of(const oa_value *record) {
    static const char *const names[ROW_STATUSES] = {
        [ROW_COMPLETED] = "completed", [ROW_FAILED] = "failed", [ROW_SUSPENDED] = "suspended"};
    const char *status = cli_text_at(record, "status");
    for (row_status known = ROW_COMPLETED; status && known < ROW_STATUSES; known++)
        if (!strcmp(status, names[known]))
            return known;
    return ROW_PENDING;
}

double row_cost_of(const oa_value *record) {
    return oa_value_float(oa_value_get(oa_value_get(record, "usage"), "cost"));
}

void row_ending_clear(row_ending *ending) {
    oa_error_free(ending->error);
}

oa_status runner_read_concurrency(const cli_arguments *arguments, uint64_t *out, oa_error **err) {
    *out = RUNNER_DEFAULT_CONCURRENCY;
    OA_TRY(cli_read_count(arguments, "concurrency", out, err));
    if (*out > RUNNER_MAX_CONCURRENCY)
        return oa_fail(err, OA_ERR_LIMIT, "--concurrency can be at most %d",
                       RUNNER_MAX_CONCURRENCY);
    return OA_OK;
}

oa_status runner_open(row_runner *runner, const oa_pipeline *pipeline, const char *batch_id,
                      const oa_cancel *cancel, oa_error **err) {
    runner->graph = oa_pipeline_graph(pipeline);
    runner->cancel = cancel;
    runner->labels = oa_value_ref(oa_value_get(oa_pipeline_describe(pipeline), "labels"));
    OA_TRY(
        oa_value_set_take(&runner->labels, "batch", OA_TEMP(oa_value_new_string(batch_id)), err));
    oa_telemetry_options options = {.keep_sending_until = cancel};
    return oa_telemetry_start(pipeline, &options, &runner->telemetry, err);
}

void runner_close(row_runner *runner) {
    oa_telemetry_finish(runner->telemetry, NULL);
    oa_telemetry_free(OA_MOVE(runner->telemetry));
    oa_value_free(OA_MOVE(runner->labels));
}

bool runner_admit(const row_runner *runner) {
    return oa_telemetry_wait(runner->telemetry, runner->cancel, NULL) == OA_OK;
}

static oa_status load(const row_runner *runner, const oa_value *job, oa_value **record,
                      oa_error **err) {
    const char *run_id = cli_text_at(job, "run_id");
    if (!run_id)
        return oa_fail(err, OA_ERR_INVALID, "a job has no run_id");
    return oa_store_load_run(oa_graph_checkpointer(runner->graph), run_id, record, err);
}

static int64_t epoch_of(const oa_value *map) {
    return oa_value_int(oa_value_get(map, "epoch"));
}

/* A failure that the job's maker had seen is one to try again. */
static bool has_ended(const oa_value *job, const oa_value *record) {
    row_status status = row_status_of(record);
    return status == ROW_FAILED ? epoch_of(record) > epoch_of(job) : status != ROW_PENDING;
}

static oa_status amend(const row_runner *runner, const oa_value *record, oa_value *changes,
                       oa_save_reason reason, oa_error **err) {
    OA_AUTO(oa_value) taken = changes;
    OA_AUTO(oa_value) amended = oa_value_ref(record);
    OA_TRY(cli_made(taken, err));
    OA_TRY(oa_value_extend(&amended, taken, err));
    return oa_store_save(oa_graph_checkpointer(runner->graph), amended, reason, err);
}

/* The store has the last word on a run that did not complete, since its saves may have failed. */
static oa_status confirm(const row_runner *runner, const oa_value *job, const oa_outcome *outcome,
                         row_ending *ending, oa_error **err) {
    OA_AUTO(oa_value) record = NULL;
    OA_TRY(load(runner, job, &record, err));
    const char *owner = cli_text_at(record, "invocation_id");
    if (owner && strcmp(owner, oa_outcome_invocation_id(outcome)) != 0)
        return OA_OK;
    if (!owner || !strcmp(cli_text_at(record, "status"), "running"))
        return oa_fail(err, OA_ERR_IO, "run %s was not saved: %s", oa_outcome_run_id(outcome),
                       oa_error_summary(ending->error));
    if (!oa_error_stop_reason(ending->error)) {
        ending->status = row_status_of(record);
        return OA_OK;
    }
    /* It is not the row that is at fault, so it continues without being retried. */
    oa_status status =
        amend(runner, record, oa_value_pack("{s:s}", "status", "cancelled"), OA_SAVE_END, err);
    return status == OA_ERR_CONFLICT ? OA_OK : status;
}

/* A checkpoint that a changed pipeline cannot continue makes way for a new start. */
static oa_status drop_misfit(const row_runner *runner, oa_value **record, oa_error **err) {
    oa_status status = *record ? oa_graph_check_record(runner->graph, *record, err) : OA_OK;
    if (status == OA_OK || status == OA_ERR_NOMEM)
        return status;
    OA_AUTO(oa_value) misfit = OA_MOVE(*record);
    return oa_store_delete(oa_graph_checkpointer(runner->graph),
                           cli_text_at(misfit, "invocation_id"), err);
}

oa_status runner_run(const row_runner *runner, const oa_value *job, row_ending *ending,
                     oa_error **err) {
    OA_AUTO(oa_value) record = NULL;
    OA_TRY(load(runner, job, &record, err));
    if (has_ended(job, record)) {
        ending->status = row_status_of(record);
        return OA_OK;
    }
    OA_TRY(drop_misfit(runner, &record, err));
    oa_invoke_options options = {.metadata = oa_value_get(job, "metadata"),
                                 .labels = runner->labels,
                                 .cancel = runner->cancel};
    *(record ? &options.resume : &options.invocation_id) = cli_text_at(job, "run_id");
    OA_AUTO(oa_outcome) outcome = NULL;
    oa_status status = oa_graph_invoke(runner->graph, oa_value_get(job, "input"), &options,
                                       &outcome, &ending->error);
    if (!outcome && (status == OA_ERR_CONFLICT || status == OA_ERR_CANCELLED))
        return OA_OK;
    if (!outcome)
        return oa_fail(err, status, "%s", oa_error_summary(ending->error));
    ending->cost =
        oa_value_float(oa_value_get(oa_outcome_usage(outcome), "cost")) - row_cost_of(record);
    if (status != OA_OK)
        return confirm(runner, job, outcome, ending, err);
    ending->status = ROW_COMPLETED;
    return OA_OK;
}

oa_status runner_give_up(const row_runner *runner, const oa_value *job, const oa_error *reason,
                         row_ending *ending, oa_error **err) {
    OA_AUTO(oa_value) record = NULL;
    OA_TRY(load(runner, job, &record, err));
    if (!record || has_ended(job, record))
        return runner_run(runner, job, ending, err);
    oa_value *changes = oa_value_pack(
        "{s:I, s:s, s:{s:s, s:s, s:v}}", "epoch", epoch_of(record) + 1, "status", "failed", "error",
        "category", oa_error_category(reason), "message", oa_error_summary(reason), "node",
        oa_value_get(oa_value_at(oa_value_get(record, "frames"), 0), "node"));
    OA_TRY(amend(runner, record, changes, OA_SAVE_CLAIM, err));
    *ending = (row_ending){.status = ROW_FAILED, .error = oa_error_ref(reason)};
    return OA_OK;
}
