#include "batch.h"

#include "cells.h"

void batch_row_clear(batch_row *row) {
    table_row_clear(&row->content);
    oa_value_free(OA_MOVE(row->record));
    row->number = 0;
}

void batch_tally_clear(batch_tally *tally) {
    oa_value_free(tally->failures);
    oa_value_free(tally->suspended);
}

static oa_status look_up(const batch_state *batch, batch_row *row, oa_error **err) {
    OA_AUTO(oa_value) own = OA_MOVE(row->content.metadata);
    row->content.metadata = batch->metadata ? oa_value_ref(batch->metadata) : oa_value_new_map();
    OA_TRY(oa_value_extend(&row->content.metadata, own, err));
    row->status = ROW_FAILED;
    if (row->content.raw.problem)
        return OA_OK;
    roster_entry entry;
    OA_TRY(roster_get(&batch->roster, row->number, &entry, err));
    roster_name_run(row->run_id, &batch->ledger, &entry);
    if (batch->has_worked || entry.sitting < batch->ledger.sitting)
        OA_TRY(oa_store_load_run(batch->ledger.store, row->run_id, &row->record, err));
    row->status = row_status_of(row->record);
    return OA_OK;
}

/* Reads the next row whose number is at least `from`. */
static oa_status read_row(batch_state *batch, int64_t from, batch_row *row, oa_error **err) {
    batch_row_clear(row);
    do {
        OA_TRY(table_next(&batch->table, &row->content, err));
        if (!row->content.raw.cells)
            return OA_OK;
    } while (++batch->position < from);
    row->number = batch->position;
    return look_up(batch, row, err);
}

static oa_status start_over(batch_state *batch, oa_error **err) {
    batch->position = 0;
    return rows_rewind(&batch->table.file, err);
}

static bool is_selected(const oa_value *where, const oa_value *metadata) {
    for (size_t i = 0; i < oa_value_count(where); i++) {
        const oa_value *entry = oa_value_find(metadata, oa_value_key_at(where, i));
        OA_AUTO(oa_value) text = NULL;
        if (!entry || cell_as_text(entry, &text, NULL) != OA_OK ||
            !oa_value_equal(text, oa_value_at(where, i)))
            return false;
    }
    return true;
}

static bool is_due(const batch_state *batch, const batch_row *row) {
    bool is_retried = batch->retries_failed && row->status == ROW_FAILED && row->record;
    return (row->status == ROW_PENDING || is_retried) &&
           is_selected(batch->where,
                       row->record ? oa_value_get(row->record, "metadata") : row->content.metadata);
}

static oa_status count_failure(batch_tally *tally, const batch_row *row, oa_error **err) {
    const oa_error *problem = row->content.raw.problem;
    const oa_value *error = oa_value_get(row->record, "error");
    const char *category = problem ? BATCH_INVALID_ROW : cli_text_at(error, "category");
    category = category ? category : "unknown";
    tally->invalid += problem != NULL;
    OA_AUTO(oa_value) group = oa_value_ref(oa_value_get(tally->failures, category));
    if (!group)
        group = oa_value_pack("{s:I, s:s, s:s}", "row", row->number, "run_id",
                              problem ? NULL : row->run_id, "message",
                              problem ? oa_error_summary(problem) : cli_text_at(error, "message"));
    OA_TRY(cli_made(group, err));
    oa_value *count = oa_value_new_int(oa_value_int(oa_value_get(group, "count")) + 1);
    OA_TRY(oa_value_set_take(&group, "count", &count, err));
    return oa_value_set(&tally->failures, category, group, err);
}

static double text_bytes(const oa_value *value) {
    if (oa_value_string(value))
        return (double)oa_value_count(value);
    double bytes = 0;
    for (size_t i = 0; i < oa_value_count(value); i++)
        bytes += text_bytes(oa_value_at(value, i));
    return bytes;
}

static oa_status count(const batch_state *batch, const batch_row *row, batch_tally *tally,
                       oa_error **err) {
    tally->rows[row->status]++;
    tally->cost += row_cost_of(row->record);
    if (row->status == ROW_COMPLETED)
        tally->completed_cost += row_cost_of(row->record);
    if (row->status == ROW_SUSPENDED && !tally->suspended)
        tally->suspended = oa_value_ref(oa_value_get(row->record, "run_id"));
    if ((uint64_t)tally->due < batch->limit && is_due(batch, row)) {
        if (tally->due++ == 0)
            tally->first_due = row->number;
        tally->due_bytes += text_bytes(row->content.input);
    }
    return row->status == ROW_FAILED ? count_failure(tally, row, err) : OA_OK;
}

oa_status batch_survey(batch_state *batch, batch_row_fn visit, batch_tally *tally, oa_error **err) {
    BATCH_ROW(row);
    OA_TRY(start_over(batch, err));
    OA_TRY(read_row(batch, 0, &row, err));
    while (row.number) {
        /* What was done before a signal is still to be written. */
        OA_TRY(oa_cancel_check(batch->has_worked ? NULL : batch->cancel, err));
        OA_TRY(count(batch, &row, tally, err));
        if (visit)
            OA_TRY(visit(batch, &row, err));
        OA_TRY(read_row(batch, 0, &row, err));
    }
    return start_over(batch, err);
}

oa_status batch_next_job(batch_state *batch, oa_value **job, oa_error **err) {
    *job = NULL;
    if (batch->jobs == (uint64_t)batch->before.due)
        return OA_OK;
    BATCH_ROW(row);
    do {
        OA_TRY(read_row(batch, batch->before.first_due, &row, err));
        if (!row.number || oa_cancel_check(batch->cancel, NULL) != OA_OK)
            return OA_OK;
    } while (!is_due(batch, &row));
    batch->jobs++;
    *job = oa_value_pack("{s:I, s:s, s:v, s:v, s:I}", "row", row.number, "run_id", row.run_id,
                         "input", row.content.input, "metadata", row.content.metadata, "epoch",
                         oa_value_int(oa_value_get(row.record, "epoch")));
    return cli_made(*job, err);
}

oa_status batch_pin_prompts(batch_state *batch, oa_error **err) {
    const oa_value *saved = oa_value_get(batch->ledger.entry, "prompts");
    OA_AUTO(oa_value) pins = NULL;
    OA_TRY(oa_pipeline_pin_prompts(batch->pipeline, NULL, NULL, &pins, err));
    if (oa_value_count(pins) == oa_value_count(saved))
        return OA_OK;
    return ledger_update(&batch->ledger, oa_value_pack("{s:v}", "prompts", pins), err);
}
