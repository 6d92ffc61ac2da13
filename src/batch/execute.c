/* Takes a batch through one execution: compares the pipeline and the rows with
 * what the store knows, records the start, has the rows run, and writes the output. local.c and the
 * cluster call it, and differ only in where the rows run. */
#include "batch/batch.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/memory.h"
#include "batch/changes.h"
#include "batch/replaced_runs.h"
#include "batch/scripted_rows.h"
#include "graph/durable/record.h"
#include "graph/durable/store_handle.h"

#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

/* 1.0.0 stored no model, so only its rows can show that the model was once canned replies. */
static oa_status check_unmarked_runs(oa_batch *batch, oa_error **err) {
    if (batch->change || !oa__batch_has_unmarked_runs(&batch->saved) ||
        oa__has_scripted_model(batch->pipeline))
        return OA_OK;
    OA_TRY(oa__row_index_restart_scripted(&batch->index, &batch->saved, batch->cancel, err));
    if (batch->index.restarted == 0)
        return OA_OK;
    batch->change = oa_value_new_string("the model (from canned replies to a server)");
    return oa__made(batch->change, err);
}

static oa_status check_changes(oa_batch *batch, oa_error **err) {
    oa__row_index *index = &batch->index;
    OA_TRY(oa__batch_changes(&batch->saved, batch->pipeline, batch->cancel, &batch->change,
                             &batch->pins, err));
    OA_TRY(check_unmarked_runs(batch, err));
    if (batch->allows_changes)
        return batch->change
                   ? oa__row_index_restart_scripted(index, &batch->saved, batch->cancel, err)
                   : OA_OK;
    if (batch->change && !batch->rerun.name)
        return oa_fail(err, OA_ERR_CONFLICT,
                       "since this batch last ran, these have changed: %s. Add --allow-changes to "
                       "go on with the rows that are left and any that canned replies answered, or "
                       "--rerun-from NODE to run every row again from a node, or choose another "
                       "--output to start again",
                       oa_value_string(batch->change));
    /* A new file takes its place among the others by its name, and so moves those after it. */
    if (index->first_change && (index->dropped > 0 || !batch->table.file.is_folder))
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

static bool has_work(const oa_batch *batch) {
    return batch->before.due + batch->before.waiting > 0;
}

static void warn_of_surprises(const oa_batch *batch) {
    if (oa_value_count(batch->where) > 0 && !has_work(batch))
        oa__log(OA_LOG_WARNING, "--where selects no row that is %s%s",
                batch->retries_failed ? "failed or pending" : "pending; see ",
                batch->retries_failed ? "" : "--retry-failed");
    if (batch->index.restarted > 0)
        oa__send_notice(&batch->listener,
                        "Rows that canned replies answered start again: %" PRId64 ".",
                        batch->index.restarted);
    if (batch->change && !has_work(batch))
        oa__log(OA_LOG_WARNING,
                "no row is due, so every result is from before these changed: %s. To use the "
                "changes, add --retry-failed or --rerun-from NODE, or choose another --output",
                oa_value_string(batch->change));
}

/* A dry run lists every bad row, an evaluation scores every case, and `where` may select any. */
static uint64_t rows_wanted(const oa_batch *batch) {
    bool needs_all = batch->is_dry_run || batch->table.given || oa_value_count(batch->where) > 0;
    return needs_all ? OA_UNLIMITED : batch->limit;
}

static oa_status count_before(oa_batch *batch, oa_error **err) {
    if (batch->is_dry_run)
        return oa__batch_count_rows(batch, send_if_invalid, &batch->before, err);
    OA_TRY(oa__finished_check(batch, err));
    return batch->is_unchanged && !batch->retries_failed
               ? oa__finished_counts(batch, &batch->before, err)
               : oa__batch_count_from_index(batch, &batch->before, err);
}

/* Learns how the batch stands, and changes nothing in the store. */
static oa_status examine(oa_batch *batch, oa_error **err) {
    uint64_t began_ns = oa__monotonic_ns();
    OA_TRY(oa__row_index_build(&batch->index, &batch->table, &batch->saved, rows_wanted(batch),
                               batch->cancel, err));
    OA_TRY(check_changes(batch, err));
    OA_TRY(oa__rerun_plan(batch, err));
    oa_value *columns = NULL;
    if (!batch->table.given)
        OA_TRY(oa__batch_input_describe(&batch->table, &columns, err));
    oa__send_event(&batch->listener, OA_BATCH_COLUMNS, columns, NULL);
    OA_TRY(count_before(batch, err));
    oa__batch_plan_refresh(batch, began_ns, batch->index.share_read);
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

/* Gives the keys of the batch's entry that describe its pipeline. A change counts only once a row
 * runs under it, and so until then there are none. */
static oa_status describe_pipeline(oa_batch *batch, oa_value **out, oa_error **err) {
    if (batch->change && !has_work(batch))
        return OA_OK;
    OA_AUTO(oa_value) kept = OA_MOVE(batch->pins);
    OA_TRY(oa_pipeline_pin_prompts(batch->pipeline, kept, batch->cancel, &batch->pins, err));
    OA_AUTO(oa_value) now = oa_value_new_float((double)oa__wall_clock_ns() / OA__NS_PER_S);
    OA_TRY(oa__made(now, err));
    *out = oa_value_pack("{s:v, s:v, s:v?, s:v?}", "sources",
                         oa_value_get(oa_pipeline_describe(batch->pipeline), "sources"), "prompts",
                         batch->pins, "change", batch->change, "changed_at",
                         batch->change ? now : NULL);
    return oa__made(*out, err);
}

static oa_status begin(oa_batch *batch, oa_error **err) {
    oa__batch_record *saved = &batch->saved;
    OA_AUTO(oa_value) pipeline = NULL;
    OA_TRY(describe_pipeline(batch, &pipeline, err));
    OA_TRY(oa__spend_carry_over(saved, batch->spent_before, err));
    oa_value *budget = batch->spend ? oa_value_new_float(batch->budget_limit) : oa_value_new_null();
    OA_AUTO(oa_value) changes =
        oa_value_pack("{s:s, s:s, s:t, s:b}", "output", batch->output.target, "from_store",
                      batch->output.from_store, "budget", budget, "finished", false);
    OA_TRY(oa__made(changes, err));
    if (batch->waves)
        OA_TRY(oa_value_set(&changes, OA__HAS_WAVES_KEY, oa_value_new_bool(true), err));
    OA_TRY(oa__rerun_describe(batch, &changes, err));
    OA_TRY(oa__batch_record_update(saved, OA_MOVE(changes), err));
    OA_TRY(stop_earlier_workers(saved, err));
    char counts[OA__BATCH_KEY_SIZE];
    (void)snprintf(counts, sizeof counts, OA__FAILURE_COUNTS, saved->id);
    OA_TRY(oa__batch_remove_parts(saved->store, counts, NULL, err));
    if (batch->spend)
        oa__spend_attach(batch->spend, saved, batch->cancel);
    /* The rows come first, or a crash here would leave canned results under a real model. */
    OA_TRY(oa__row_index_save(&batch->index, saved, err));
    if (!batch->budget)
        OA_TRY(oa__spend_set_outside_runs(saved, batch->spent_before - batch->before.cost, err));
    if (saved->store->backend.list)
        OA_TRY(oa__cancel_replaced_runs(&batch->index, saved, err));
    if (!pipeline)
        return OA_OK;
    OA_TRY(oa__batch_record_update(saved, OA_MOVE(pipeline), err));
    return oa__late_pins_remove(saved, err);
}

/* Results that no longer count leave the output before anything else happens. */
static oa_status withdraw_results(oa_batch *batch, oa_error **err) {
    bool has_any = batch->index.first_change || batch->index.restarted || batch->rerun.planned;
    return has_any && batch->before.due > 0 ? oa__batch_refresh_output(batch, 0, err) : OA_OK;
}

/* A batch too small for a streak of failures has no other rows to tell by. So if the model's server
 * has failed every one in the same way, it gets the blame, the first time. */
static oa__pause pause_for_all(const oa_batch *batch, const oa__batch_counts *counts) {
    if (batch->jobs == 0 || batch->max_failures || counts->waiting > 0 ||
        counts->rows[OA__ROW_COMPLETED] + counts->rows[OA__ROW_SUSPENDED] > 0)
        return OA__PAUSE_NONE;
    int64_t rows = counts->rows[OA__ROW_FAILED] - counts->invalid;
    for (size_t i = 0; i < oa_value_count(counts->failures); i++) {
        const char *category = oa_value_string(oa_value_key_at(counts->failures, i));
        if (strcmp(category, OA__INVALID_ROW) != 0 &&
            oa_value_int(oa_value_get(oa_value_at(counts->failures, i), "count")) == rows)
            return oa__pause_for_every_row(category, rows);
    }
    return OA__PAUSE_NONE;
}

static oa_status put_back_if_new(oa_batch *batch, const oa__batch_row *row, oa_error **err) {
    if (row->status != OA__ROW_FAILED || oa__record_epoch(row->record) != 1)
        return OA_OK;
    return oa__row_put_back(batch->store, row->record, err);
}

static oa_status count_spending(const oa_batch *batch, const oa__batch_counts *counts,
                                oa_error **err) {
    double spent = 0;
    OA_TRY(oa__spend_by_now(&batch->saved, counts->cost, &spent, err));
    /* The runs show less than was spent, if one was erased meanwhile. */
    return oa__spend_add(&batch->saved, fmax(spent - batch->spent_before, batch->spent_here), err);
}

static oa_status write_results(oa_batch *batch, oa__batch_counts *counts, oa_error **err) {
    batch->is_ending = true;
    oa_status written = oa__batch_write_output(batch, counts, err);
    /* What was spent counts even if it could not be shown. */
    if (!batch->budget && (written == OA_OK || !oa__is_store_outage(*err)))
        OA_TRY(count_spending(batch, counts, err));
    oa__pause pause = pause_for_all(batch, counts);
    if (written != OA_OK || !pause)
        return written;
    int64_t failed = counts->rows[OA__ROW_FAILED];
    oa__batch_counts_clear(counts);
    OA_TRY(oa__batch_count_rows(batch, put_back_if_new, counts, err));
    oa__batch_counts_clear(counts);
    OA_TRY(oa__batch_write_output(batch, counts, err));
    if (counts->rows[OA__ROW_FAILED] < failed)
        batch->pause = pause;
    return OA_OK;
}

static oa_status finish(oa_batch *batch, const oa_error *trouble, oa_value **summary,
                        oa_error **err) {
    __attribute__((cleanup(oa__batch_counts_clear))) oa__batch_counts counts = {0};
    OA_AUTO(oa_error) failure = NULL;
    /* Whatever stopped the rows, those that are done are written, unless the store is away. */
    if (!oa__is_store_outage(trouble) && write_results(batch, &counts, &failure) == OA_OK &&
        oa__batch_end_output(batch, &counts, &failure) == OA_OK) {
        OA_TRY(oa__batch_summarize(batch, &counts, summary, err));
        return trouble ? oa__fail_again(err, trouble) : OA_OK;
    }
    if (trouble && failure)
        oa__send_event(&batch->listener, OA_BATCH_FAILURE, NULL, trouble);
    const oa_error *cause = failure ? failure : trouble;
    *summary = oa_value_pack("{s:s, s:b, s:s}", "id", batch->saved.id, "written", false, "paused",
                             oa__is_store_outage(cause) ? oa__pause_name(OA__PAUSE_STORE) : NULL);
    return oa__fail_again(err, cause);
}

/* Connections stay open after their rows, and could leave no descriptor for the output. So those
 * that it takes, for the new file, the old one and a workbook's sheets, are held while the rows
 * run. */
static oa_status run_with_reserve(oa_batch *batch, oa__run_rows_fn run_rows, void *data,
                                  oa_error **err) {
    int reserve[4];
    for (size_t i = 0; i < OA__COUNT(reserve); i++)
        reserve[i] = open("/", O_RDONLY | O_CLOEXEC);
    oa_status status = run_rows(batch, data, err);
    for (size_t i = 0; i < OA__COUNT(reserve); i++)
        if (reserve[i] >= 0)
            close(reserve[i]);
    return status;
}

static oa_status execute(oa_batch *batch, oa__run_rows_fn run_rows, void *data, oa_value **summary,
                         oa_error **err) {
    OA_TRY(examine(batch, err));
    if (batch->is_dry_run)
        return oa__batch_summarize(batch, &batch->before, summary, err);
    OA_TRY(begin(batch, err));
    OA_AUTO(oa_error) trouble = NULL;
    oa_status status = withdraw_results(batch, &trouble);
    if (status == OA_OK)
        status = run_with_reserve(batch, run_rows, data, &trouble);
    return finish(batch, status == OA_OK ? NULL : trouble, summary, err);
}

oa_status oa__batch_execute(oa_batch *batch, oa__run_rows_fn run_rows, void *data,
                            oa_value **summary, oa_error **err) {
    *summary = NULL;
    if (batch->has_started)
        return oa_fail(err, OA_ERR_INVALID,
                       "this batch has been run: open it again to continue it");
    batch->has_started = true;
    oa_status status = execute(batch, run_rows, data, summary, err);
    oa__batch_unlock(batch);
    return status;
}
