/* Reads a batch's rows in order, each with its run from the store, to count them or to hand out
 * those that are due. It assumes that the row index is built, and that one thread calls it at a
 * time. */
#include "batch/batch.h"

#include "base/memory.h"
#include "batch/scripted_rows.h"
#include "graph/build/definition.h"
#include "graph/durable/record.h"
#include "graph/durable/store_handle.h"
#include "graph/durable/waits.h"
#include "table/cells.h"

#include <string.h>
#include <sys/param.h>

void oa__batch_row_clear(oa__batch_row *row) {
    oa__input_row_clear(&row->content);
    oa_value_free(OA_MOVE(row->record));
    row->number = 0;
    row->is_unread = false;
    row->erased_cost = 0;
}

void oa__batch_counts_clear(oa__batch_counts *counts) {
    oa_value_free(counts->failures);
    oa_value_free(counts->suspended);
    *counts = (oa__batch_counts){0};
}

static oa_status was_erased(const oa_batch *batch, const char *run_id, bool *is_erased,
                            oa_error **err) {
    OA_AUTO(oa_value) cost = NULL;
    OA_TRY(oa__erased_run_cost(&batch->saved, run_id, &cost, err));
    *is_erased = cost != NULL;
    return OA_OK;
}

oa_status oa__batch_row_is_erased(const oa_batch *batch, const oa__row_entry *entry,
                                  bool *is_erased, oa_error **err) {
    char run_id[OA__BATCH_KEY_SIZE];
    oa__row_run_id(run_id, &batch->saved, entry);
    OA_TRY(was_erased(batch, run_id, is_erased, err));
    if (*is_erased || !oa__row_origin_id(run_id, &batch->saved, entry))
        return OA_OK;
    return was_erased(batch, run_id, is_erased, err);
}

static oa_status refuse_if_erased(const oa_batch *batch, oa__batch_row *row, oa_error **err) {
    bool is_erased = false;
    OA_TRY(oa__batch_row_is_erased(batch, &row->entry, &is_erased, err));
    if (!is_erased)
        return OA_OK;
    OA_AUTO(oa_value) cost = NULL;
    OA_TRY(oa__erased_run_cost(&batch->saved, row->run_id, &cost, err));
    row->erased_cost = oa_value_float(cost);
    row->status = OA__ROW_FAILED;
    if (row->is_unread)
        return OA_OK;
    oa_status status =
        oa_fail(&row->content.raw.problem, OA_ERR_INVALID,
                "the row was erased, and is not run again: remove it from the input");
    return status == OA_ERR_NOMEM ? oa__nomem(err) : OA_OK;
}

static oa_status look_up(const oa_batch *batch, oa__batch_row *row, oa_error **err) {
    OA_AUTO(oa_value) own = OA_MOVE(row->content.metadata);
    row->content.metadata = batch->metadata ? oa_value_ref(batch->metadata) : oa_value_new_map();
    OA_TRY(oa_value_extend(&row->content.metadata, own, err));
    row->status = OA__ROW_FAILED;
    OA_TRY(oa__row_index_get(&batch->index, row->number, &row->entry, err));
    if (row->content.raw.problem && !oa__row_was_valid(&batch->index, &row->entry))
        return OA_OK;
    oa__row_run_id(row->run_id, &batch->saved, &row->entry);
    bool may_have_run =
        row->number <= batch->last_job_row || row->entry.execution < batch->saved.execution;
    if (may_have_run)
        OA_TRY(oa__row_load_run(&batch->saved, row->run_id, &row->record, err));
    /* A run stands, though its file has been moved away since. */
    if (row->record)
        oa_error_free(OA_MOVE(row->content.raw.problem));
    row->is_unread = row->content.raw.problem != NULL;
    if (!row->is_unread)
        row->status = oa__row_status_of(row->record);
    return may_have_run && !row->record ? refuse_if_erased(batch, row, err) : OA_OK;
}

/* Reads the next row whose number is at least `from`. */
static oa_status read_row(oa_batch *batch, int64_t from, oa__batch_row *row, oa_error **err) {
    oa__batch_row_clear(row);
    do {
        OA_TRY(oa__batch_input_read(&batch->table, &row->content, err));
        if (!row->content.raw.cells)
            return OA_OK;
    } while (++batch->position < from);
    row->number = batch->position;
    row->is_unchecked = row->number > batch->index.rows;
    if (row->is_unchecked) {
        row->status = OA__ROW_PENDING;
        oa_error_free(OA_MOVE(row->content.raw.problem));
        return OA_OK;
    }
    OA_TRY(oa__batch_input_convert(&batch->table, &row->content, err));
    return look_up(batch, row, err);
}

static oa_status start_over(oa_batch *batch, oa_error **err) {
    batch->position = 0;
    return oa__batch_input_rewind(&batch->table, err);
}

oa_status oa__batch_selects(const oa_batch *batch, const oa_value *metadata, bool *selects,
                            oa_error **err) {
    const oa_value *where = batch->where;
    *selects = true;
    for (size_t i = 0; *selects && i < oa_value_count(where); i++) {
        const oa_value *entry = oa_value_find(metadata, oa_value_key_at(where, i));
        OA_AUTO(oa_value) text = NULL;
        if (entry)
            OA_TRY(oa__cell_as_text(entry, &text, err));
        *selects = oa_value_equal(text, oa_value_at(where, i));
    }
    return OA_OK;
}

/* A row is due if it is pending, is to be retried, or has a wait that has expired or that a vendor
 * has answered, and has the metadata that `where` asks for. */
static oa_status check_due(const oa_batch *batch, const oa__batch_row *row, bool *is_due,
                           oa_error **err) {
    const oa_value *metadata =
        row->record ? oa_value_get(row->record, "metadata") : row->content.metadata;
    bool is_retried = batch->retries_failed && row->status == OA__ROW_FAILED && row->record;
    bool is_pending = row->status == OA__ROW_PENDING && !oa_record_waits_for_vendor(row->record);
    OA_AUTO(oa_value) answered = NULL;
    OA_TRY(oa__waves_signals(batch->waves, row->record, &answered, err));
    *is_due = answered || (!batch->takes_only_answered &&
                           (is_pending || is_retried || oa__waits_have_expired(row->record)));
    /* A fork that this execution planned was selected by the metadata of its original. */
    bool is_selected = row->entry.origin_row && row->entry.execution == batch->saved.execution;
    return *is_due && !is_selected ? oa__batch_selects(batch, metadata, is_due, err) : OA_OK;
}

oa_status oa__batch_count_failure(oa__batch_counts *counts, const char *category, int64_t count,
                                  int64_t row, const char *run_id, const char *message,
                                  oa_error **err) {
    category = category ? category : "unknown";
    OA_AUTO(oa_value) group = oa_value_ref(oa_value_get(counts->failures, category));
    if (!group)
        group = oa_value_pack("{s:I, s:s, s:s}", "row", row, "run_id", run_id, "message", message);
    OA_TRY(oa__made(group, err));
    oa_value *total = oa_value_new_int(oa_value_int(oa_value_get(group, "count")) + count);
    OA_TRY(oa_value_set_take(&group, "count", &total, err));
    return oa_value_set(&counts->failures, category, group, err);
}

/* `count` rows have failed as this one has. */
static oa_status count_failure(oa__batch_counts *counts, const oa__batch_row *row, int64_t count,
                               oa_error **err) {
    const oa_error *problem = row->content.raw.problem;
    const oa_value *error = oa_value_get(row->record, "error");
    const char *category =
        problem ? OA__INVALID_ROW : oa_value_string(oa_value_get(error, "category"));
    counts->invalid += problem ? count : 0;
    const char *message =
        problem ? oa_error_summary(problem) : oa_value_string(oa_value_get(error, "message"));
    return oa__batch_count_failure(counts, category, count, row->number,
                                   problem ? NULL : row->run_id, message, err);
}

static double text_bytes(const oa_value *value) {
    if (oa_value_string(value))
        return (double)oa_value_count(value);
    double bytes = 0;
    for (size_t i = 0; i < oa_value_count(value); i++)
        bytes += text_bytes(oa_value_at(value, i));
    return bytes;
}

static oa_status count(const oa_batch *batch, const oa__batch_row *row, oa__batch_counts *counts,
                       oa_error **err) {
    counts->rows[row->status]++;
    counts->unchecked += row->is_unchecked;
    if (row->is_unchecked)
        return OA_OK;
    counts->unread += row->is_unread;
    counts->waiting += oa_record_waits_for_vendor(row->record);
    counts->cost += oa__row_cost_of(row->record) + row->erased_cost;
    counts->scripted += oa__row_is_scripted(row->record);
    if (row->status == OA__ROW_COMPLETED) {
        counts->completed_cost += oa__row_cost_of(row->record);
        counts->outdated += oa_value_float(oa_value_get(row->record, "last_saved_at")) <
                            oa_value_float(oa_value_get(batch->saved.entry, "changed_at"));
    }
    if (row->status == OA__ROW_SUSPENDED && !counts->suspended)
        counts->suspended = oa_value_ref(oa_value_get(row->record, "run_id"));
    bool is_due = false;
    OA_TRY(check_due(batch, row, &is_due, err));
    if (is_due && (uint64_t)counts->due < batch->limit) {
        if (counts->due++ == 0)
            counts->first_due = row->number;
        counts->due_bytes += text_bytes(row->content.input);
    }
    return row->status == OA__ROW_FAILED ? count_failure(counts, row, 1, err) : OA_OK;
}

oa_status oa__batch_count_rows(oa_batch *batch, oa__batch_row_fn visit, oa__batch_counts *counts,
                               oa_error **err) {
    OA__BATCH_ROW(row);
    OA_TRY(start_over(batch, err));
    OA_TRY(read_row(batch, 0, &row, err));
    while (row.number) {
        /* What was done before a cancellation is still to be written. */
        OA_TRY(oa_cancel_check(batch->is_ending ? NULL : batch->cancel, err));
        OA_TRY(count(batch, &row, counts, err));
        if (visit)
            OA_TRY(visit(batch, &row, err));
        OA_TRY(read_row(batch, 0, &row, err));
    }
    return start_over(batch, err);
}

typedef struct summary_count {
    const oa_batch *batch;
    oa__batch_counts *counts;
} summary_count;

/* Summaries come in no order of the rows, and only a completed row counts the same in any. A run's
 * id ends with its row's number, unless the row has moved since. */
static oa_status count_if_completed(const oa_value *summary, void *data, oa_error **err) {
    const summary_count *self = data;
    const oa_batch *batch = self->batch;
    const char *run_id = oa_value_string(oa_value_get(summary, "run_id"));
    OA_TRY(oa_cancel_check(batch->cancel, err));
    OA__BATCH_ROW(row);
    row.number = oa__row_in_run_id(run_id);
    row.status = oa__row_status_of(summary);
    if (row.status != OA__ROW_COMPLETED || row.number < 1 || row.number > batch->index.rows)
        return OA_OK;
    OA_TRY(oa__row_index_get(&batch->index, row.number, &row.entry, err));
    oa__row_run_id(row.run_id, &batch->saved, &row.entry);
    if (!oa__row_was_valid(&batch->index, &row.entry) || strcmp(row.run_id, run_id) != 0 ||
        isset(batch->completed, row.number))
        return OA_OK;
    setbit(batch->completed, row.number);
    row.record = oa_value_ref(summary);
    return count(batch, &row, self->counts, err);
}

static oa_status count_completed(summary_count *self, oa_error **err) {
    const oa__batch_record *saved = &self->batch->saved;
    if (!saved->entry || !saved->store->backend.list || oa__batch_has_unmarked_runs(saved))
        return OA_OK;
    OA_AUTO(oa_value) labels = oa_value_pack("{s:s}", "batch", saved->id);
    OA_TRY(oa__made(labels, err));
    return oa_store_list(saved->store, &(oa_run_filter){.labels = labels}, count_if_completed, self,
                         err);
}

/* The table is needed only to say what is wrong with a row, and for `where`. */
static oa_status find_row(oa_batch *batch, int64_t number, oa__batch_row *row, oa_error **err) {
    oa__row_entry entry;
    OA_TRY(oa__row_index_get(&batch->index, number, &entry, err));
    if (!oa__row_was_valid(&batch->index, &entry) || oa_value_count(batch->where) > 0)
        return read_row(batch, number, row, err);
    oa__batch_row_clear(row);
    row->number = number;
    return look_up(batch, row, err);
}

oa_status oa__batch_count_from_index(oa_batch *batch, oa__batch_counts *counts, oa_error **err) {
    batch->completed = oa__calloc((size_t)batch->index.rows / NBBY + 1, 1);
    OA_TRY(oa__made(batch->completed, err));
    OA_TRY(count_completed(&(summary_count){batch, counts}, err));
    OA__BATCH_ROW(row);
    OA_TRY(start_over(batch, err));
    for (int64_t number = 1; number <= batch->index.rows; number++) {
        OA_TRY(oa_cancel_check(batch->cancel, err));
        if (isset(batch->completed, number))
            continue;
        OA_TRY(find_row(batch, number, &row, err));
        OA_TRY(count(batch, &row, counts, err));
    }
    return start_over(batch, err);
}

oa_status oa__batch_count_failures(oa_batch *batch, const oa_value *groups,
                                   oa__batch_counts *counts, oa_error **err) {
    OA__BATCH_ROW(row);
    OA_TRY(start_over(batch, err));
    for (size_t i = 0; i < oa_value_count(groups); i++) {
        const oa_value *group = oa_value_at(groups, i);
        int64_t rows = oa_value_int(oa_value_get(group, "count"));
        counts->rows[OA__ROW_FAILED] += rows;
        OA_TRY(find_row(batch, oa_value_int(oa_value_get(group, "row")), &row, err));
        OA_TRY(count_failure(counts, &row, rows, err));
    }
    return start_over(batch, err);
}

oa_status oa__batch_add_answered_rows(oa_batch *batch, oa__batch_counts *counts, oa_error **err) {
    batch->takes_only_answered = true;
    batch->limit = OA_UNLIMITED;
    OA_TRY(oa__batch_count_rows(batch, NULL, counts, err));
    batch->before.due = (int64_t)batch->jobs + counts->due;
    batch->before.first_due = counts->first_due;
    return OA_OK;
}

/* A worker has another working directory, and may lack a file. One that has only just gone leaves
 * its row without a job, and the output's reading of the row will say why. */
static oa_status pin_files(const oa_batch *batch, oa__batch_row *row, bool *has_files,
                           oa_error **err) {
    oa_status status = oa__state_change_files(&batch->table.graph->fields, &row->content.input,
                                              oa__file_pin, NULL, NULL);
    *has_files = status == OA_OK;
    return status == OA_ERR_NOMEM ? oa__nomem(err) : OA_OK;
}

/* Workers ask for jobs. If they loaded the runs between two due rows, each would be left with as
 * much freed memory as the store's cache takes. */
static int64_t next_maybe_due(const oa_batch *batch) {
    int64_t number = MAX(batch->before.first_due, batch->position + 1);
    while (batch->completed && number <= batch->index.rows && isset(batch->completed, number))
        number++;
    return number;
}

oa_status oa__batch_next_job(oa_batch *batch, oa_value **job, oa_error **err) {
    *job = NULL;
    if (batch->jobs == (uint64_t)batch->before.due)
        return OA_OK;
    OA__BATCH_ROW(row);
    for (bool is_due = false; !is_due;) {
        OA_TRY(read_row(batch, next_maybe_due(batch), &row, err));
        if (!row.number || row.is_unchecked || oa_cancel_check(batch->cancel, NULL) != OA_OK)
            return OA_OK;
        OA_TRY(check_due(batch, &row, &is_due, err));
        if (is_due)
            OA_TRY(pin_files(batch, &row, &is_due, err));
    }
    batch->jobs++;
    if (row.number > batch->last_job_row)
        batch->last_job_row = row.number;
    char origin[OA__BATCH_KEY_SIZE];
    bool forks = oa__row_origin_id(origin, &batch->saved, &row.entry);
    *job = oa_value_pack("{s:I, s:s, s:v, s:v, s:I, s:s?, s:v?, s:v?}", "row", row.number, "run_id",
                         row.run_id, "input", row.content.input, "metadata", row.content.metadata,
                         "epoch", oa__record_epoch(row.record), "fork", forks ? origin : NULL,
                         "fork_from", forks ? oa__rerun_node_of(batch, &row.entry) : NULL, "labels",
                         row.content.labels);
    return oa__made(*job, err);
}
