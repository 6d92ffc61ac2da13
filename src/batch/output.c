/* Writes a batch's output from the store, as JSON Lines or as CSV, with a line for each row in the
 * order of the table. It is called now and then while rows run, and once they have stopped, on the
 * host's thread and with the output's lock held. */
#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/memory.h"
#include "batch/batch.h"
#include "batch/scripted_rows.h"
#include "table/csv_writer.h"

enum {
    MIN_REFRESH_MS = 500,
    /* The wait between refreshes, as a multiple of the time that one takes. */
    REFRESH_SPACING = 40
};

static oa_value *describe_unstarted(const oa__batch_row *row) {
    const oa_error *problem = row->content.raw.problem;
    OA_AUTO(oa_value) error = problem
                                  ? oa_value_pack("{s:s, s:s, s:n}", "category", OA__INVALID_ROW,
                                                  "message", oa_error_summary(problem), "node")
                                  : NULL;
    if (problem && !error)
        return NULL;
    return oa_value_pack("{s:s, s:n, s:n, s:n, s:n, s:v, s:{}, s:{s:n, s:n, s:n}, s:v?}", "status",
                         problem ? "failed" : "pending", "run_id", "invocation_id",
                         "correlation_id", "trace_id", "metadata", row->content.metadata, "state",
                         "usage", "input_tokens", "output_tokens", "cost", "error", error);
}

static oa_status describe(const oa_batch *batch, const oa__batch_row *row, oa_value **out,
                          oa_error **err) {
    if (!row->record)
        return oa__made(*out = describe_unstarted(row), err);
    OA_TRY(oa_pipeline_stored_result(batch->pipeline, row->record, out, err));
    if (row->status != OA__ROW_PENDING)
        return OA_OK;
    OA_TRY(oa_value_remove(out, "error", err));
    return oa_value_set_take(out, "status", OA_TEMP(oa_value_new_string("pending")), err);
}

static oa_status make_line(const oa_batch *batch, const oa__batch_row *row, oa_value **line,
                           oa_error **err) {
    OA_AUTO(oa_value) result = NULL;
    OA_TRY(describe(batch, row, &result, err));
    OA_TRY(oa__made(*line = oa_value_pack("{s:I}", "row", row->number), err));
    return oa_value_extend(line, result, err);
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

static oa_status write_json(oa_batch *batch, const oa__batch_row *row, oa_error **err) {
    OA_AUTO(oa_value) line = NULL;
    OA_TRY(make_line(batch, row, &line, err));
    oa_status status = oa_value_print(line, batch->output.file, err);
    return status ? oa_error_wrap(err, status, "%s", batch->output.target) : OA_OK;
}

static const oa_value *output_fields(const oa_batch *batch) {
    return oa_value_get(oa_pipeline_describe(batch->pipeline), "output");
}

/* Puts names before those in `*header`. One that is there already gets the prefix. */
static oa_status prepend_names(const oa_value *names, const char *prefix, oa_value **header,
                               oa_error **err) {
    OA_AUTO(oa_value) later = OA_MOVE(*header);
    for (size_t i = 0; i < oa_value_count(names); i++) {
        const oa_value *name = oa_value_at(names, i);
        bool is_taken = false;
        for (size_t j = 0; j < oa_value_count(later); j++)
            is_taken = is_taken || oa_value_equal(name, oa_value_at(later, j));
        OA__AUTO(char) text = oa__format("%s%s", is_taken ? prefix : "", oa_value_string(name));
        OA_TRY(oa__made(text, err));
        OA_TRY(oa_value_append_take(header, OA_TEMP(oa_value_new_string(text)), err));
    }
    return oa_value_extend(header, later, err);
}

static bool has_scripted_column(const oa_batch *batch) {
    return batch->before.scripted > 0 || oa__has_scripted_model(batch->pipeline);
}

static oa_status write_header(const oa_batch *batch, oa_error **err) {
    OA_AUTO(oa_value) header = has_scripted_column(batch)
                                   ? oa_value_pack("[s, s, s]", "status", "error", "scripted")
                                   : oa_value_pack("[s, s]", "status", "error");
    OA_TRY(oa__made(header, err));
    OA_TRY(prepend_names(output_fields(batch), "output.", &header, err));
    OA_TRY(prepend_names(batch->table.file.columns, "input.", &header, err));
    if (batch->writes_bom) /* without it, Excel reads UTF-8 as the local code page */
        fputs(OA__BYTE_ORDER_MARK, batch->output.file);
    return oa__csv_write_row(header, batch->output.file, err);
}

static oa_status add_cell(oa_value **cells, const oa_value *cell, oa_error **err) {
    return oa_value_append_take(cells, OA_TEMP(oa_value_pack("v", cell)), err);
}

static oa_value *error_cell(const oa_value *error) {
    if (!error)
        return oa_value_new_null();
    const char *category = oa_value_string(oa_value_get(error, "category"));
    OA__AUTO(char) text = oa__format("%s: %s", category ? category : "unknown",
                                     oa_value_string(oa_value_get(error, "message")));
    return text ? oa_value_new_string(text) : NULL;
}

static oa_status write_csv(oa_batch *batch, const oa__batch_row *row, oa_error **err) {
    const oa__table *file = &batch->table.file;
    OA_AUTO(oa_value) result = NULL;
    OA_AUTO(oa_value) cells = NULL;
    OA_TRY(describe(batch, row, &result, err));
    for (size_t i = 0; i < oa_value_count(file->columns); i++)
        OA_TRY(add_cell(&cells, oa__table_cell_as_written(file, &row->content.raw, i), err));
    /* The defaults of a row that has not completed would pass for its results. */
    const oa_value *state = row->status == OA__ROW_COMPLETED ? oa_value_get(result, "state") : NULL;
    for (size_t i = 0; i < oa_value_count(output_fields(batch)); i++)
        OA_TRY(add_cell(&cells, oa_value_find(state, oa_value_at(output_fields(batch), i)), err));
    OA_TRY(add_cell(&cells, oa_value_get(result, "status"), err));
    OA_TRY(oa_value_append_take(&cells, OA_TEMP(error_cell(oa_value_get(result, "error"))), err));
    if (has_scripted_column(batch))
        OA_TRY(add_cell(&cells, oa_value_get(result, "scripted"), err));
    return oa__csv_write_row(cells, batch->output.file, err);
}

static oa_status write_all(oa_batch *batch, oa__batch_counts *counts, oa_error **err) {
    bool is_csv = oa__table_has_extension(batch->output_path, ".csv");
    OA_TRY(oa__output_file_begin(&batch->output, err));
    if (is_csv)
        OA_TRY(write_header(batch, err));
    OA_TRY(oa__batch_count_rows(batch, is_csv ? write_csv : write_json, counts, err));
    bool finished =
        batch->is_ending && counts->rows[OA__ROW_PENDING] + counts->rows[OA__ROW_SUSPENDED] == 0;
    return oa__output_file_publish(&batch->output, &batch->saved, finished, err);
}

oa_status oa__batch_write_output(oa_batch *batch, oa__batch_counts *counts, oa_error **err) {
    if (!batch->output_path)
        return oa__batch_count_rows(batch, NULL, counts, err);
    oa_status status = write_all(batch, counts, err);
    oa__output_file_discard(&batch->output);
    return status;
}

void oa__batch_plan_refresh(oa_batch *batch, uint64_t began_ns) {
    uint64_t wait_ms = (oa__monotonic_ns() - began_ns) * REFRESH_SPACING / OA__NS_PER_MS;
    batch->refresh.due_ns = oa__deadline_after(wait_ms > MIN_REFRESH_MS ? wait_ms : MIN_REFRESH_MS);
}

bool oa__batch_refresh_is_due(const oa_batch *batch, int64_t done) {
    return batch->output_path && done != batch->refresh.done &&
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
    oa__batch_plan_refresh(batch, began_ns);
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
