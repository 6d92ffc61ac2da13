/* Writes a batch's output from the store, with each row in the order of the table. It is called now
 * and then while rows run, and once they have stopped, on the host's thread and with the output's
 * lock held. */
#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/memory.h"
#include "batch/batch.h"
#include "batch/scripted_rows.h"
#include "table/xlsx/workbook.h"

#include <inttypes.h>
#include <math.h>

enum {
    MIN_REFRESH_MS = 500,
    /* The wait between refreshes, as a multiple of the time that one takes. */
    REFRESH_SPACING = 40,
    /* So that one slow moment, such as a wait for the store, does not leave a small output stale.
     */
    MAX_REFRESH_MS_PER_ROW = 1000
};

/* What has been printed cannot be replaced. */
static bool can_refresh(const oa_batch *batch) {
    return batch->output_path && !batch->output.is_stdout;
}

static oa_status find_metadata(const oa_batch *batch, const oa__batch_row *row, oa_value **out,
                               oa_error **err) {
    if (!row->is_unchecked)
        return oa__made(*out = oa_value_ref(row->content.metadata), err);
    *out = batch->metadata ? oa_value_ref(batch->metadata) : oa_value_new_map();
    oa_status status = oa__batch_input_add_metadata(&batch->table, &row->content.raw, out, NULL);
    return status == OA_ERR_NOMEM ? oa__nomem(err) : OA_OK;
}

static oa_value *new_unstarted(const oa_error *problem) {
    OA_AUTO(oa_value) error = problem
                                  ? oa_value_pack("{s:s, s:s, s:n}", "category", OA__INVALID_ROW,
                                                  "message", oa_error_summary(problem), "node")
                                  : NULL;
    if (problem && !error)
        return NULL;
    return oa_value_pack("{s:n, s:s, s:n, s:n, s:n, s:n, s:n, s:{}, s:{s:n, s:n, s:n}, s:v?}",
                         "row", "status", problem ? "failed" : "pending", "run_id", "invocation_id",
                         "correlation_id", "trace_id", "metadata", "state", "usage", "input_tokens",
                         "output_tokens", "cost", "error", error);
}

/* Leaves the row's number and its metadata null, so that all pending rows can share one value. */
static oa_status describe_unstarted(oa_batch *batch, const oa__batch_row *row, oa_value **out,
                                    oa_error **err) {
    const oa_error *problem = row->content.raw.problem;
    if (!problem && !batch->pending)
        batch->pending = new_unstarted(NULL);
    return oa__made(*out = problem ? new_unstarted(problem) : oa_value_ref(batch->pending), err);
}

static oa_status describe(oa_batch *batch, const oa__batch_row *row, oa_value **out,
                          oa_error **err) {
    if (!row->record)
        return describe_unstarted(batch, row, out, err);
    OA_TRY(oa_pipeline_stored_result(batch->pipeline, row->record, out, err));
    if (row->status != OA__ROW_PENDING)
        return OA_OK;
    OA_TRY(oa_value_remove(out, "error", err));
    return oa_value_set_take(out, "status", OA_TEMP(oa_value_new_string("pending")), err);
}

static oa_status make_line(oa_batch *batch, const oa__batch_row *row, oa_value **line,
                           oa_error **err) {
    OA_AUTO(oa_value) result = NULL;
    OA_TRY(describe(batch, row, &result, err));
    if (row->record) {
        OA_TRY(oa__made(*line = oa_value_pack("{s:I}", "row", row->number), err));
        return oa_value_extend(line, result, err);
    }
    OA_AUTO(oa_value) metadata = NULL;
    OA_TRY(find_metadata(batch, row, &metadata, err));
    *line = OA_MOVE(result);
    OA_TRY(oa_value_set_take(line, "row", OA_TEMP(oa_value_new_int(row->number)), err));
    return oa_value_set(line, "metadata", metadata, err);
}

static oa_status list_line(oa_batch *batch, const oa__batch_row *row, oa_error **err) {
    OA_AUTO(oa_value) line = NULL;
    OA_TRY(make_line(batch, row, &line, err));
    return batch->listing.visit(line, batch->listing.data, err);
}

oa_status oa_batch_list_results(oa_batch *batch, oa_summary_fn visit, void *data, oa_error **err) {
    if (!batch->is_ending)
        return oa_fail(err, OA_ERR_INVALID, "this batch has not been run, so it has no results");
    batch->listing.visit = visit;
    batch->listing.data = data;
    __attribute__((cleanup(oa__batch_counts_clear))) oa__batch_counts counts = {0};
    return oa__batch_count_rows(batch, list_line, &counts, err);
}

static oa_status name_output(const oa_batch *batch, oa_status status, oa_error **err) {
    const char *name = batch->output.is_stdout ? "standard output" : batch->output.target;
    return status ? oa_error_wrap(err, status, "cannot write %s", name) : OA_OK;
}

/* Cells show neither a row's number nor its metadata. */
static oa_status write_row(oa_batch *batch, const oa__batch_row *row, oa_error **err) {
    OA_AUTO(oa_value) line = NULL;
    OA_TRY(oa__table_format_is_json(batch->layout.format) ? make_line(batch, row, &line, err)
                                                          : describe(batch, row, &line, err));
    return name_output(
        batch, oa__output_layout_write(&batch->layout, &row->content.raw, line, batch->writer, err),
        err);
}

static oa_status write_rows(oa_batch *batch, oa__batch_counts *counts, oa_error **err) {
    __attribute__((cleanup(oa__table_writer_close))) oa__table_writer writer = {0};
    OA_TRY(oa__output_file_begin(&batch->output, err));
    oa_status status =
        oa__table_writer_open(&writer, batch->output.file, batch->layout.format, err);
    if (status == OA_OK)
        status = oa__output_layout_begin(&batch->layout, &writer, err);
    OA_TRY(name_output(batch, status, err));
    batch->writer = &writer;
    status = oa__batch_count_rows(batch, write_row, counts, err);
    batch->writer = NULL;
    counts->sheets = writer.workbook.sheet_count;
    counts->long_texts = writer.workbook.long_text_count;
    if (status != OA_OK || oa__output_layout_is_outgrown(&batch->layout))
        return status;
    return name_output(batch, oa__table_writer_finish(&writer, err), err);
}

static oa_status keep_output(oa_batch *batch, oa__batch_counts *counts, oa_error **err) {
    oa__batch_counts_clear(counts);
    *counts = batch->before;
    counts->failures = oa_value_ref(batch->before.failures);
    counts->suspended = oa_value_ref(batch->before.suspended);
    return oa__batch_record_update(&batch->saved, oa_value_pack("{s:b}", "finished", true), err);
}

/* The columns of flattened results show only once all of them have been read. */
static oa_status write_all(oa_batch *batch, oa__batch_counts *counts, oa_error **err) {
    if (batch->is_unchanged && batch->before.due == 0)
        return keep_output(batch, counts, err);
    OA_AUTO(oa_value) runs = NULL;
    if (batch->is_ending)
        OA_TRY(oa__finished_digest_runs(batch, &runs, err));
    oa__output_layout *layout = &batch->layout;
    layout->has_scripted_column =
        batch->before.scripted > 0 || oa__has_scripted_model(batch->pipeline);
    oa__output_layout_reset(layout);
    do {
        oa__batch_counts_clear(counts);
        OA_TRY(write_rows(batch, counts, err));
    } while (oa__output_layout_is_outgrown(layout));
    /* A wave may outlive its rows, and has yet to be counted and deleted at its vendor. */
    bool has_open_wave = batch->waves && batch->waves->open > 0;
    bool finished = batch->is_ending && !has_open_wave &&
                    counts->rows[OA__ROW_PENDING] + counts->rows[OA__ROW_SUSPENDED] == 0;
    OA_TRY(oa__output_file_publish(&batch->output, &batch->saved, finished, err));
    return finished && runs ? oa__finished_save(batch, runs, counts, err) : OA_OK;
}

static oa_status save_unchecked(oa__batch_record *saved, int64_t rows, oa_error **err) {
    if (rows == oa_value_int(oa_value_get(saved->entry, OA__UNCHECKED_ROWS_KEY)))
        return OA_OK;
    return oa__batch_record_update(saved, oa_value_pack("{s:I}", OA__UNCHECKED_ROWS_KEY, rows),
                                   err);
}

oa_status oa__batch_write_output(oa_batch *batch, oa__batch_counts *counts, oa_error **err) {
    oa_status status = batch->output_path ? write_all(batch, counts, err)
                                          : oa__batch_count_rows(batch, NULL, counts, err);
    if (status == OA_OK)
        return save_unchecked(&batch->saved, counts->unchecked, err);
    oa__output_file_discard(&batch->output);
    return status;
}

oa_status oa__batch_end_output(oa_batch *batch, const oa__batch_counts *counts, oa_error **err) {
    if (counts->sheets > 1)
        oa__log(OA_LOG_WARNING, "a sheet holds %d rows, so the results fill %zu sheets",
                OA__SHEET_MAX_ROWS, counts->sheets);
    if (counts->long_texts > 0)
        oa__log(OA_LOG_WARNING,
                "texts that pass the %d characters of a cell are cut with a mark, and are whole in "
                "the sheet \"%s\": %" PRId64,
                OA__SHEET_MAX_CELL_UNITS, OA__LONG_TEXTS_SHEET, counts->long_texts);
    return batch->output.is_stdout ? oa__output_file_print(&batch->output, err) : OA_OK;
}

void oa__batch_plan_refresh(oa_batch *batch, uint64_t began_ns, double share) {
    double reading_ms = (double)(oa__monotonic_ns() - began_ns) / OA__NS_PER_MS;
    double most_ms = (double)batch->index.rows * MAX_REFRESH_MS_PER_ROW;
    uint64_t wait_ms = (uint64_t)(fmin(reading_ms * REFRESH_SPACING, most_ms) / share);
    batch->refresh.due_ns = oa__deadline_after(wait_ms > MIN_REFRESH_MS ? wait_ms : MIN_REFRESH_MS);
}

bool oa__batch_refresh_is_due(const oa_batch *batch, int64_t done) {
    return can_refresh(batch) && done != batch->refresh.done &&
           oa__monotonic_ns() >= batch->refresh.due_ns;
}

oa_status oa__batch_refresh_output(oa_batch *batch, int64_t done, oa_error **err) {
    oa__text_copy *text = &batch->table.file.text;
    oa__text_place place = text->place;
    int64_t position = batch->position;
    uint64_t began_ns = oa__monotonic_ns();
    __attribute__((cleanup(oa__batch_counts_clear))) oa__batch_counts counts = {0};
    OA_AUTO(oa_error) failure = NULL;
    oa_status status = oa__batch_write_output(batch, &counts, &failure);
    oa__batch_plan_refresh(batch, began_ns, 1);
    batch->position = position;
    OA_TRY(oa__text_copy_seek(text, place, err));
    if (status == OA_OK) {
        batch->refresh.done = done;
    } else if (status == OA_ERR_NOMEM || oa__is_store_outage(failure)) {
        return oa__fail_again(err, failure);
    } else if (status != OA_ERR_CANCELLED && !batch->refresh.has_warned) {
        batch->refresh.has_warned = true;
        oa__log(OA_LOG_WARNING, "the rows go on, but the output is behind: %s",
                oa_error_summary(failure));
    }
    return OA_OK;
}
