/* A batch's output, written from the store as JSON Lines or as CSV. */
#include "batch.h"
#include "cells.h"
#include "spend.h"

#include <csv.h>
#include <stdlib.h>
#include <string.h>

static oa_value *describe_unstarted(const batch_row *row) {
    const oa_error *problem = row->content.raw.problem;
    OA_AUTO(oa_value) error = problem
                                  ? oa_value_pack("{s:s, s:s, s:n}", "category", BATCH_INVALID_ROW,
                                                  "message", oa_error_summary(problem), "node")
                                  : NULL;
    if (problem && !error)
        return NULL;
    return oa_value_pack("{s:s, s:n, s:n, s:n, s:n, s:v, s:{}, s:{s:n, s:n, s:n}, s:v?}", "status",
                         problem ? "failed" : "pending", "run_id", "invocation_id",
                         "correlation_id", "trace_id", "metadata", row->content.metadata, "state",
                         "usage", "input_tokens", "output_tokens", "cost", "error", error);
}

static oa_status describe(const batch_state *batch, const batch_row *row, oa_value **out,
                          oa_error **err) {
    if (!row->record)
        return cli_made(*out = describe_unstarted(row), err);
    OA_TRY(oa_pipeline_stored_result(batch->pipeline, row->record, out, err));
    if (row->status != ROW_PENDING)
        return OA_OK;
    OA_TRY(oa_value_remove(out, "error", err));
    return oa_value_set_take(out, "status", OA_TEMP(oa_value_new_string("pending")), err);
}

static oa_status write_json(batch_state *batch, const batch_row *row, oa_error **err) {
    OA_AUTO(oa_value) result = NULL;
    OA_TRY(describe(batch, row, &result, err));
    OA_AUTO(oa_value) line = oa_value_pack("{s:I}", "row", row->number);
    OA_TRY(cli_made(line, err));
    OA_TRY(oa_value_extend(&line, result, err));
    oa_status status = oa_value_print(line, batch->draft.file, err);
    return status ? oa_error_wrap(err, status, "%s", batch->draft.target) : OA_OK;
}

/* A spreadsheet may drop spaces and control characters as it reads. A negative number is harmless,
 * and should stay a number. */
static bool looks_like_formula(const char *text, size_t length) {
    const char *first = text;
    const char *end = text + length;
    while (first < end && (unsigned char)*first <= ' ')
        first++;
    if (*first == '-' && first + 1 < end && first + 1 + strspn(first + 1, "0123456789.,") == end)
        return false;
    return (*first && strchr("=+-@", *first)) || *text == '\t' || *text == '\r';
}

static oa_status write_cell(const oa_value *cell, FILE *file, oa_error **err) {
    if (oa_value_kind(cell) == OA_KIND_NULL)
        return OA_OK;
    OA_AUTO(oa_value) text = NULL;
    OA_TRY(cell_as_text(cell, &text, err));
    size_t length = oa_value_count(text);
    char *marked = malloc(length + 1);
    OA_TRY(cli_made(marked, err));
    *marked = '\'';
    memcpy(marked + 1, oa_value_string(text), length);
    size_t mark = oa_value_string(cell) && looks_like_formula(oa_value_string(cell), length);
    (void)csv_fwrite(file, marked + 1 - mark, length + mark); /* the draft checks for errors */
    free(marked);
    return OA_OK;
}

static oa_status write_cells(const oa_value *cells, FILE *file, oa_error **err) {
    for (size_t i = 0; i < oa_value_count(cells); i++) {
        OA_TRY(write_cell(oa_value_at(cells, i), file, err));
        fputs(i + 1 < oa_value_count(cells) ? "," : "\r\n", file);
    }
    return OA_OK;
}

static const oa_value *output_fields(const batch_state *batch) {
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
        char *text = NULL;
        if (asprintf(&text, "%s%s", is_taken ? prefix : "", oa_value_string(name)) < 0)
            return cli_made(NULL, err);
        oa_value *unique = oa_value_new_string(text);
        free(text);
        OA_TRY(oa_value_append_take(header, &unique, err));
    }
    return oa_value_extend(header, later, err);
}

static oa_status write_header(const batch_state *batch, oa_error **err) {
    OA_AUTO(oa_value) header = oa_value_pack("[s, s]", "status", "error");
    OA_TRY(cli_made(header, err));
    OA_TRY(prepend_names(output_fields(batch), "output.", &header, err));
    OA_TRY(prepend_names(batch->table.file.columns, "input.", &header, err));
    return write_cells(header, batch->draft.file, err);
}

static oa_status add_cell(oa_value **cells, const oa_value *cell, oa_error **err) {
    return oa_value_append_take(cells, OA_TEMP(oa_value_pack("v", cell)), err);
}

static oa_value *error_cell(const oa_value *error) {
    const char *category = cli_text_at(error, "category");
    char *text = NULL;
    if (error && asprintf(&text, "%s: %s", category ? category : "unknown",
                          cli_text_at(error, "message")) < 0)
        return NULL;
    oa_value *cell = oa_value_new_string(text);
    free(text);
    return cell;
}

static oa_status write_csv(batch_state *batch, const batch_row *row, oa_error **err) {
    const row_file *file = &batch->table.file;
    OA_AUTO(oa_value) result = NULL;
    OA_AUTO(oa_value) cells = NULL;
    OA_TRY(describe(batch, row, &result, err));
    for (size_t i = 0; i < oa_value_count(file->columns); i++)
        OA_TRY(add_cell(&cells, rows_cell(file, &row->content.raw, i), err));
    /* The defaults of a row that has not completed would pass for its results. */
    const oa_value *state = row->status == ROW_COMPLETED ? oa_value_get(result, "state") : NULL;
    for (size_t i = 0; i < oa_value_count(output_fields(batch)); i++)
        OA_TRY(add_cell(&cells, oa_value_find(state, oa_value_at(output_fields(batch), i)), err));
    OA_TRY(add_cell(&cells, oa_value_get(result, "status"), err));
    OA_TRY(oa_value_append_take(&cells, OA_TEMP(error_cell(oa_value_get(result, "error"))), err));
    return write_cells(cells, batch->draft.file, err);
}

oa_status batch_write_output(batch_state *batch, batch_tally *tally, oa_error **err) {
    bool is_csv = rows_has_extension(cli_value(batch->arguments, "output"), ".csv");
    batch->has_worked = true;
    if (is_csv)
        OA_TRY(write_header(batch, err));
    OA_TRY(batch_survey(batch, is_csv ? write_csv : write_json, tally, err));
    /* Publishing gives up the lock, so nothing is written to the store after it. */
    if (batch->budget < 0)
        OA_TRY(spend_add(&batch->ledger, tally->cost - batch->before.cost, err));
    bool finished = tally->rows[ROW_PENDING] + tally->rows[ROW_SUSPENDED] == 0;
    return draft_publish(&batch->draft, &batch->ledger, finished, err);
}
