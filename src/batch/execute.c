/* Takes a batch through one execution: locks the output, compares the pipeline and the rows with
 * what the store knows, records the start, has the rows run, and writes the output. local.c and the
 * cluster call it, and differ only in where the rows run. */
#include "batch/batch.h"

#include "base/error.h"
#include "base/log.h"
#include "graph/durable/store_handle.h"

#include <inttypes.h>

static const oa_value *fingerprint_of(const oa_batch *batch) {
    return oa_value_get(oa_pipeline_describe(batch->pipeline), "fingerprint");
}

static oa_status check_changes(const oa_batch *batch, oa_error **err) {
    const oa_value *fingerprint = oa_value_get(batch->saved.entry, "fingerprint");
    const oa__row_index *index = &batch->index;
    if (batch->allows_changes)
        return OA_OK;
    if (fingerprint && !oa_value_equal(fingerprint, fingerprint_of(batch)))
        return oa_fail(
            err, OA_ERR_CONFLICT,
            "the pipeline %s has changed since this batch began: add --allow-changes to "
            "use it for the rows that are left, or choose another --output to start again",
            batch->pipeline_path);
    if (index->first_change)
        return oa_fail(err, OA_ERR_CONFLICT,
                       "%s, or which of its columns are used, has changed since this batch began, "
                       "first in row %" PRId64 ": with --allow-changes, %" PRId64 " of its %" PRId64
                       " rows will start afresh",
                       batch->table.path, index->first_change, index->fresh, index->rows);
    return OA_OK;
}

static oa_status send_if_invalid(oa_batch *batch, const oa__batch_row *row, oa_error **err) {
    (void)err;
    if (row->content.raw.problem)
        oa__send_event(&batch->listener, OA_BATCH_INVALID_ROW,
                       oa_value_pack("{s:I}", "row", row->number), row->content.raw.problem);
    return OA_OK;
}

static void warn_of_surprises(const oa_batch *batch) {
    if (oa_value_count(batch->where) > 0 && batch->before.due == 0)
        oa__log(OA_LOG_WARNING, "--where selects no row that is %s",
                batch->retries_failed ? "failed or pending" : "pending; see --retry-failed");
    const oa_value *last_budget = oa_value_get(batch->saved.entry, "budget");
    if (!batch->budget && batch->before.due > 0 && oa_value_kind(last_budget) == OA_KIND_FLOAT)
        oa__log(OA_LOG_WARNING,
                "this batch last had --budget %g; without one, nothing limits its cost",
                oa_value_float(last_budget));
}

/* Learns how the batch stands, and changes nothing in the store. */
static oa_status examine(oa_batch *batch, oa_error **err) {
    oa_store *store = oa_graph_checkpointer(oa_pipeline_graph(batch->pipeline));
    oa__output_file *output = &batch->output;
    OA_TRY(oa__output_file_locate(output, batch->output_path, store->file, err));
    if (!batch->is_dry_run)
        OA_TRY(oa__output_file_lock(output, err));
    OA_TRY(oa__output_file_inspect(output, err));
    OA_TRY(oa__batch_record_find(&batch->saved, store, output->target, output->from_store,
                                 output->digest, err));
    OA_TRY(oa__row_index_build(&batch->index, &batch->table, &batch->saved, batch->cancel, err));
    OA_TRY(check_changes(batch, err));
    oa_value *columns = NULL;
    OA_TRY(oa__batch_input_describe(&batch->table, &columns, err));
    oa__send_event(&batch->listener, OA_BATCH_COLUMNS, columns, NULL);
    OA_TRY(oa__batch_count_rows(batch, batch->is_dry_run ? send_if_invalid : NULL, &batch->before,
                                err));
    warn_of_surprises(batch);
    return oa__spend_so_far(&batch->saved, batch->before.cost + batch->index.dropped_cost,
                            &batch->spent_before, err);
}

/* Workers may still be running what an earlier execution gave them, and take a moment to notice. */
static oa_status stop_earlier_workers(const oa__batch_record *saved, oa_error **err) {
    OA_AUTO(oa_value) announcement = NULL;
    OA_TRY(oa_store_get(saved->store, OA__BATCH_ANNOUNCEMENTS, saved->id, &announcement, err));
    if (!announcement)
        return OA_OK;
    OA_TRY(
        oa__spend_close(saved, oa_value_int(oa_value_get(announcement, OA__EXECUTION_KEY)), err));
    return oa__document_put(saved->store, OA__BATCH_ANNOUNCEMENTS, saved->id, NULL, err);
}

static oa_status begin(oa_batch *batch, oa_error **err) {
    oa__batch_record *saved = &batch->saved;
    OA_AUTO(oa_value) pins = NULL;
    OA_TRY(oa_pipeline_pin_prompts(batch->pipeline, oa_value_get(saved->entry, "prompts"),
                                   batch->cancel, &pins, err));
    OA_TRY(oa__spend_carry_over(saved, batch->spent_before, err));
    oa_value *budget =
        batch->budget ? oa_value_new_float(batch->budget_limit) : oa_value_new_null();
    oa_value *changes =
        oa_value_pack("{s:s, s:s, s:v, s:v, s:t, s:b}", "output", batch->output.target,
                      "from_store", batch->output.from_store, "fingerprint", fingerprint_of(batch),
                      "prompts", pins, "budget", budget, "finished", false);
    OA_TRY(oa__batch_record_update(saved, changes, err));
    OA_TRY(stop_earlier_workers(saved, err));
    if (batch->spend)
        oa__spend_attach(batch->spend, saved, batch->cancel);
    return oa__row_index_save(&batch->index, saved, err);
}

static oa_status finish(oa_batch *batch, oa_value **summary, oa_error **err) {
    __attribute__((cleanup(oa__batch_counts_clear))) oa__batch_counts counts = {0};
    oa_status status = oa__batch_write_output(batch, &counts, err);
    if (status == OA_OK)
        return oa__batch_summarize(batch, &counts, summary, err);
    *summary = oa_value_pack("{s:s, s:b}", "id", batch->saved.id, "written", false);
    return status;
}

oa_status oa__batch_execute(oa_batch *batch, oa__run_rows_fn run_rows, void *data,
                            oa_value **summary, oa_error **err) {
    *summary = NULL;
    if (batch->has_started)
        return oa_fail(err, OA_ERR_INVALID,
                       "this batch has been run: open it again to continue it");
    batch->has_started = true;
    OA_TRY(examine(batch, err));
    if (batch->is_dry_run)
        return oa__batch_summarize(batch, &batch->before, summary, err);
    OA_TRY(begin(batch, err));
    /* Whatever stops the rows, those that are done are written if they can be. */
    OA_AUTO(oa_error) trouble = NULL;
    oa_status ran = run_rows(batch, data, &trouble);
    oa_status finished = finish(batch, summary, err);
    if (ran == OA_OK)
        return finished;
    if (finished == OA_OK)
        return oa__fail_again(err, trouble);
    oa__send_event(&batch->listener, OA_BATCH_FAILURE, NULL, trouble);
    return finished;
}
