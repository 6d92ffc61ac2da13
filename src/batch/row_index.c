/* Builds the row index by comparing each row's digest with the index that an earlier execution
 * saved. execute.c calls it before any row runs. Only the entries that changed place are held in
 * memory. */
#include "batch/row_index.h"

#include "base/memory.h"
#include "batch/digest.h"
#include "batch/runner.h"
#include "batch/scripted_rows.h"
#include "graph/build/definition.h"
#include "table/temp_file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define PAGE_PREFIX "%s/rows/%" PRId64 "/"

enum {
    PAGE_ROWS = 1000
};

typedef struct comparison {
    const oa__batch_record *saved;
    int64_t saved_rows;
    uint64_t added;           /* the rows after those that can run */
    oa_value *page;           /* of the saved row index, which is read in order */
    oa__row_entry *displaced; /* the saved entries whose place now holds something else */
    size_t displaced_count, displaced_capacity;
} comparison;

static void comparison_clear(comparison *self) {
    oa_value_free(self->page);
    oa__free(self->displaced);
}

static off_t offset_of(int64_t row) {
    return (off_t)(row - 1) * (off_t)sizeof(oa__row_entry);
}

oa_status oa__row_index_get(const oa__row_index *index, int64_t row, oa__row_entry *out,
                            oa_error **err) {
    *out = (oa__row_entry){0};
    flockfile(index->file);
    /* Most entries are read in order, and a seek costs a system call even if it stays in place. */
    bool whole = (ftello(index->file) == offset_of(row) ||
                  fseeko(index->file, offset_of(row), SEEK_SET) == 0) &&
                 fread(out, sizeof *out, 1, index->file) == 1;
    funlockfile(index->file);
    return whole ? OA_OK : oa__temp_file_failed(err);
}

void oa__row_run_id(char run_id[OA__BATCH_KEY_SIZE], const oa__batch_record *saved,
                    const oa__row_entry *entry) {
    (void)snprintf(run_id, OA__BATCH_KEY_SIZE, "%s-%" PRId64 "-%" PRId64, saved->id,
                   entry->execution, entry->row);
}

bool oa__row_origin_id(char run_id[OA__BATCH_KEY_SIZE], const oa__batch_record *saved,
                       const oa__row_entry *entry) {
    oa__row_entry origin = {.execution = entry->origin_execution, .row = entry->origin_row};
    if (origin.row)
        oa__row_run_id(run_id, saved, &origin);
    return origin.row != 0;
}

static oa_status write_entry(oa__row_index *index, oa__row_entry entry, oa_error **err) {
    return fwrite(&entry, sizeof entry, 1, index->file) == 1 ? OA_OK : oa__temp_file_failed(err);
}

/* A stream needs a seek between reading and writing, and it sends out what was written. */
static oa_status seek_entry(oa__row_index *index, int64_t row, oa_error **err) {
    return fseeko(index->file, offset_of(row), SEEK_SET) == 0 ? OA_OK : oa__temp_file_failed(err);
}

static oa_status set_entry(oa__row_index *index, int64_t row, oa__row_entry entry, oa_error **err) {
    OA_TRY(seek_entry(index, row, err));
    OA_TRY(write_entry(index, entry, err));
    return seek_entry(index, row + 1, err);
}

static void name_page(char key[OA__BATCH_KEY_SIZE], const char *id, int64_t execution,
                      int64_t row) {
    (void)snprintf(key, OA__BATCH_KEY_SIZE, PAGE_PREFIX "%" PRId64, id, execution,
                   (row - 1) / PAGE_ROWS);
}

static oa_status read_saved(comparison *self, int64_t row, oa__row_entry *out, oa_error **err) {
    const oa__batch_record *saved = self->saved;
    size_t position = (size_t)((row - 1) % PAGE_ROWS);
    if (position == 0) {
        char key[OA__BATCH_KEY_SIZE];
        name_page(key, saved->id, oa_value_int(oa_value_get(saved->entry, OA__ROW_INDEX_KEY)), row);
        oa_value_free(OA_MOVE(self->page));
        OA_TRY(oa_store_get(saved->store, OA__BATCH_PARTS, key, &self->page, err));
    }
    const oa_value *old = oa_value_at(self->page, position);
    *out = (oa__row_entry){oa_value_int(oa_value_at(old, 0)), oa_value_int(oa_value_at(old, 1)),
                           oa_value_int(oa_value_at(old, 2)), oa_value_int(oa_value_at(old, 3)),
                           oa_value_int(oa_value_at(old, 4))};
    return old ? OA_OK : oa_fail(err, OA_ERR_IO, "the store has lost this batch's list of rows");
}

int64_t oa__row_in_run_id(const char *run_id) {
    const char *dash = run_id ? strrchr(run_id, '-') : NULL;
    return dash ? strtoll(dash + 1, NULL, 10) : 0;
}

oa_status oa__row_runs_load(oa__row_runs *runs, const oa__batch_record *saved, oa_error **err) {
    __attribute__((cleanup(comparison_clear))) comparison reading = {saved};
    runs->saved = saved;
    for (int64_t row = 1; row <= oa_value_int(oa_value_get(saved->entry, "rows")); row++) {
        oa__row_entry entry;
        OA_TRY(read_saved(&reading, row, &entry, err));
        OA_TRY(OA__RESERVE(runs->executions, runs->capacity, (size_t)row, err));
        runs->executions[runs->count++] = entry.row == row ? entry.execution : 0;
        if (entry.row == row)
            continue;
        char run_id[OA__BATCH_KEY_SIZE];
        oa__row_run_id(run_id, saved, &entry);
        OA_TRY(oa_value_set_take(&runs->moved, run_id, OA_TEMP(oa_value_new_int(row)), err));
    }
    return OA_OK;
}

int64_t oa__row_runs_find(const oa__row_runs *runs, const char *run_id) {
    int64_t row = oa__row_in_run_id(run_id);
    char own_id[OA__BATCH_KEY_SIZE];
    if (row >= 1 && (size_t)row <= runs->count && runs->executions[row - 1]) {
        oa__row_run_id(own_id, runs->saved,
                       &(oa__row_entry){.execution = runs->executions[row - 1], .row = row});
        if (!strcmp(own_id, run_id))
            return row;
    }
    return row ? oa_value_int(oa_value_get(runs->moved, run_id)) : 0;
}

void oa__row_runs_clear(oa__row_runs *runs) {
    oa__free(runs->executions);
    oa_value_free(runs->moved);
}

static oa_status set_aside(oa__row_index *index, comparison *self, int64_t row, oa__row_entry old,
                           oa_error **err) {
    if (!index->first_change)
        index->first_change = row;
    OA_TRY(OA__RESERVE(self->displaced, self->displaced_capacity, self->displaced_count + 1, err));
    self->displaced[self->displaced_count++] = old;
    return OA_OK;
}

oa_status oa__row_digest(const oa__batch_input *table, oa__input_row *row, int64_t *out,
                         oa_error **err) {
    OA__FILES(files);
    files.allows_paths = true;
    OA_AUTO(oa_value) input = oa_value_ref(row->input);
    if (!row->raw.problem && oa__state_change_files(&table->graph->fields, &input, oa__files_admit,
                                                    &files, &row->raw.problem) == OA_ERR_NOMEM)
        return oa__nomem(err);
    /* Rows that cannot run have nothing to lose, and all look alike. */
    OA_AUTO(oa_value) content = row->raw.problem
                                    ? oa_value_new_null()
                                    : oa_value_pack(row->raw.version ? "[v, v, v]" : "[v, v]",
                                                    input, row->metadata, row->raw.version);
    OA_TRY(oa__made(content, err));
    return oa__digest_value(content, out, err);
}

bool oa__row_was_valid(const oa__row_index *index, const oa__row_entry *entry) {
    return entry->digest != index->invalid_digest;
}

static oa_status add_row(oa__row_index *index, comparison *self, int64_t digest, oa_error **err) {
    oa__row_entry entry = {
        .digest = digest, .execution = self->saved->execution, .row = ++index->rows};
    if (entry.row <= self->saved_rows) {
        oa__row_entry old;
        OA_TRY(read_saved(self, entry.row, &old, err));
        if (old.digest == entry.digest)
            return write_entry(index, old, err);
        OA_TRY(set_aside(index, self, entry.row, old, err));
    } else {
        self->added += oa__row_was_valid(index, &entry);
    }
    index->fresh++;
    return write_entry(index, entry, err);
}

static oa_status add_problem(oa__row_index *index, const oa_error *problem, oa_error **err) {
    OA_AUTO(oa_value) text = oa_value_new_string(oa_error_summary(problem));
    int64_t digest = 0;
    OA_TRY(oa__made(text, err));
    OA_TRY(oa__digest_value(text, &digest, err));
    index->problems += (uint64_t)digest;
    return OA_OK;
}

static int by_digest(const void *left, const void *right) {
    int64_t first = ((const oa__row_entry *)left)->digest;
    int64_t second = ((const oa__row_entry *)right)->digest;
    return (first > second) - (first < second);
}

/* The displaced entries are sorted, and those that are taken come first among their equals and have
 * no row. */
static oa__row_entry *find_displaced(const comparison *self, int64_t digest) {
    size_t low = 0;
    for (size_t high = self->displaced_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const oa__row_entry *match = &self->displaced[middle];
        if (match->digest < digest || (match->digest == digest && !match->row))
            low = middle + 1;
        else
            high = middle;
    }
    return low < self->displaced_count && self->displaced[low].digest == digest
               ? &self->displaced[low]
               : NULL;
}

static oa_status follow_moves(oa__row_index *index, comparison *self, oa_error **err) {
    qsort(self->displaced, self->displaced_count, sizeof *self->displaced, by_digest);
    for (int64_t row = index->first_change; row <= index->rows; row++) {
        oa__row_entry entry;
        OA_TRY(oa__row_index_get(index, row, &entry, err));
        oa__row_entry *match = find_displaced(self, entry.digest);
        if (entry.execution != self->saved->execution || !match)
            continue;
        OA_TRY(set_entry(index, row, *match, err));
        match->row = 0;
        index->fresh--;
    }
    return OA_OK;
}

static oa_status count_dropped(oa__row_index *index, const comparison *self, oa_error **err) {
    for (size_t i = 0; i < self->displaced_count; i++) {
        if (!self->displaced[i].row)
            continue;
        index->dropped++;
        char run_id[OA__BATCH_KEY_SIZE];
        oa__row_run_id(run_id, self->saved, &self->displaced[i]);
        OA_AUTO(oa_value) record = NULL;
        OA_TRY(oa_store_load_run(self->saved->store, run_id, &record, err));
        OA_AUTO(oa_value) erased_cost = NULL;
        if (!record)
            OA_TRY(oa__erased_run_cost(self->saved, run_id, &erased_cost, err));
        index->dropped_cost += oa__row_cost_of(record) + oa_value_float(erased_cost);
    }
    return OA_OK;
}

/* After a change, a row that has a run may have moved anywhere. */
static bool has_enough(const oa__row_index *index, const comparison *self, uint64_t wanted) {
    return self->added >= wanted && index->rows % PAGE_ROWS == 0 && !index->first_change;
}

oa_status oa__row_index_build(oa__row_index *index, oa__batch_input *table,
                              const oa__batch_record *saved, uint64_t wanted,
                              const oa_cancel *cancel, oa_error **err) {
    OA_TRY(oa__temp_file_open(&index->file, err));
    OA_TRY(oa__digest_value(oa_value_new_null(), &index->invalid_digest, err));
    __attribute__((cleanup(comparison_clear)))
    comparison self = {saved, oa_value_int(oa_value_get(saved->entry, "rows"))};
    __attribute__((cleanup(oa__input_row_clear))) oa__input_row row = {0};
    OA_TRY(oa__batch_input_rewind(table, err));
    OA_TRY(oa__batch_input_next(table, &row, err));
    while (row.raw.cells && !has_enough(index, &self, wanted)) {
        OA_TRY(oa_cancel_check(cancel, err));
        int64_t digest = 0;
        OA_TRY(oa__row_digest(table, &row, &digest, err));
        OA_TRY(add_row(index, &self, digest, err));
        if (row.raw.problem)
            OA_TRY(add_problem(index, row.raw.problem, err));
        OA_TRY(oa__batch_input_next(table, &row, err));
    }
    const oa__text_copy *text = &table->file.text;
    index->share_read = row.raw.cells ? (double)text->place.offset / (double)text->size : 1;
    OA_TRY(seek_entry(index, 1, err));
    for (int64_t removed = index->rows + 1; removed <= self.saved_rows; removed++) {
        oa__row_entry old;
        OA_TRY(read_saved(&self, removed, &old, err));
        OA_TRY(set_aside(index, &self, removed, old, err));
    }
    if (self.displaced)
        OA_TRY(follow_moves(index, &self, err));
    return count_dropped(index, &self, err);
}

oa_status oa__row_index_restart_scripted(oa__row_index *index, const oa__batch_record *saved,
                                         const oa_cancel *cancel, oa_error **err) {
    for (int64_t row = 1; row <= index->rows; row++) {
        oa__row_entry entry;
        OA_TRY(oa_cancel_check(cancel, err));
        OA_TRY(oa__row_index_get(index, row, &entry, err));
        char run_id[OA__BATCH_KEY_SIZE];
        oa__row_run_id(run_id, saved, &entry);
        OA_AUTO(oa_value) record = NULL;
        if (entry.execution < saved->execution)
            OA_TRY(oa__row_load_run(saved, run_id, &record, err));
        if (!oa__row_is_scripted(record))
            continue;
        OA_TRY(set_entry(index, row, (oa__row_entry){entry.digest, saved->execution, row}, err));
        index->dropped_cost += oa__row_cost_of(record);
        index->fresh++;
        index->restarted++;
    }
    return OA_OK;
}

oa_status oa__row_index_fork(oa__row_index *index, const oa__batch_record *saved, int64_t row,
                             bool same_origin, oa_error **err) {
    oa__row_entry old;
    OA_TRY(oa__row_index_get(index, row, &old, err));
    index->fresh++;
    return set_entry(index, row,
                     (oa__row_entry){old.digest, saved->execution, row,
                                     same_origin ? old.origin_execution : old.execution,
                                     same_origin ? old.origin_row : old.row},
                     err);
}

static oa_status save_page(const oa__row_index *index, const oa__batch_record *saved, int64_t first,
                           oa_error **err) {
    OA_AUTO(oa_value) page = NULL;
    for (int64_t row = first; row < first + PAGE_ROWS && row <= index->rows; row++) {
        oa__row_entry entry;
        OA_TRY(oa__row_index_get(index, row, &entry, err));
        oa_value *item =
            oa_value_pack(entry.origin_row ? "[I, I, I, I, I]" : "[I, I, I]", entry.digest,
                          entry.execution, entry.row, entry.origin_execution, entry.origin_row);
        OA_TRY(oa_value_append_take(&page, &item, err));
    }
    char key[OA__BATCH_KEY_SIZE];
    name_page(key, saved->id, saved->execution, first);
    return oa__document_put(saved->store, OA__BATCH_PARTS, key, page, err);
}

/* The new pages take effect together, when the batch record names them. */
oa_status oa__row_index_save(oa__row_index *index, oa__batch_record *saved, oa_error **err) {
    if (!index->fresh && !index->first_change)
        return OA_OK;
    for (int64_t first = 1; first <= index->rows; first += PAGE_ROWS)
        OA_TRY(save_page(index, saved, first, err));
    OA_TRY(oa__batch_record_update(saved,
                                   oa_value_pack("{s:I, s:I, s:i}", OA__ROW_INDEX_KEY,
                                                 saved->execution, "rows", index->rows,
                                                 OA__UNCHECKED_ROWS_KEY, 0),
                                   err));
    char all[OA__BATCH_KEY_SIZE];
    char current[OA__BATCH_KEY_SIZE];
    (void)snprintf(all, sizeof all, "%s/rows/", saved->id);
    (void)snprintf(current, sizeof current, PAGE_PREFIX, saved->id, saved->execution);
    return oa__batch_remove_parts(saved->store, all, current, err);
}

void oa__row_index_close(oa__row_index *index) {
    if (index->file)
        fclose(index->file);
}
