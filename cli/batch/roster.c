#include "roster.h"

#include "digest.h"
#include "runner.h"
#include "scratch.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define ROSTER_PREFIX "%s/rows/%" PRId64 "/"

enum {
    PAGE_ROWS = 1000,
    FIRST_SPARES = 64
};

typedef struct comparison {
    const batch_ledger *ledger;
    int64_t saved_rows;
    oa_value *page;       /* of the saved roster, which is read in order */
    roster_entry *spares; /* the saved entries whose place now holds something else */
    size_t spare_count, spare_capacity;
} comparison;

static void comparison_clear(comparison *self) {
    oa_value_free(self->page);
    free(self->spares);
}

static off_t offset_of(int64_t row) {
    return (off_t)(row - 1) * (off_t)sizeof(roster_entry);
}

oa_status roster_get(const row_roster *roster, int64_t row, roster_entry *out, oa_error **err) {
    bool whole = pread(fileno(roster->file), out, sizeof *out, offset_of(row)) == sizeof *out;
    return whole ? OA_OK : scratch_failed(err);
}

void roster_name_run(char run_id[LEDGER_KEY_SIZE], const batch_ledger *ledger,
                     const roster_entry *entry) {
    (void)snprintf(run_id, LEDGER_KEY_SIZE, "%s-%" PRId64 "-%" PRId64, ledger->id, entry->sitting,
                   entry->row);
}

static oa_status roster_set(row_roster *roster, int64_t row, roster_entry entry, oa_error **err) {
    bool whole = pwrite(fileno(roster->file), &entry, sizeof entry, offset_of(row)) == sizeof entry;
    return whole ? OA_OK : scratch_failed(err);
}

static void name_page(char key[LEDGER_KEY_SIZE], const char *id, int64_t sitting, int64_t row) {
    (void)snprintf(key, LEDGER_KEY_SIZE, ROSTER_PREFIX "%" PRId64, id, sitting,
                   (row - 1) / PAGE_ROWS);
}

static oa_status read_saved(comparison *self, int64_t row, roster_entry *out, oa_error **err) {
    const batch_ledger *ledger = self->ledger;
    size_t index = (size_t)((row - 1) % PAGE_ROWS);
    if (index == 0) {
        char key[LEDGER_KEY_SIZE];
        name_page(key, ledger->id, oa_value_int(oa_value_get(ledger->entry, "roster")), row);
        oa_value_free(OA_MOVE(self->page));
        OA_TRY(oa_store_get(ledger->store, LEDGER_PARTS, key, &self->page, err));
    }
    const oa_value *saved = oa_value_at(self->page, index);
    *out = (roster_entry){oa_value_int(oa_value_at(saved, 0)), oa_value_int(oa_value_at(saved, 1)),
                          oa_value_int(oa_value_at(saved, 2))};
    return saved ? OA_OK : oa_fail(err, OA_ERR_IO, "the store has lost this batch's list of rows");
}

static oa_status set_aside(row_roster *roster, comparison *self, int64_t row, roster_entry saved,
                           oa_error **err) {
    if (!roster->first_change)
        roster->first_change = row;
    if (self->spare_count == self->spare_capacity) {
        self->spare_capacity = self->spare_capacity ? 2 * self->spare_capacity : FIRST_SPARES;
        roster_entry *larger = reallocarray(self->spares, self->spare_capacity, sizeof *larger);
        if (!larger)
            return cli_made(NULL, err);
        self->spares = larger;
    }
    self->spares[self->spare_count++] = saved;
    return OA_OK;
}

static oa_status enrol(row_roster *roster, comparison *self, const table_row *row, oa_error **err) {
    roster_entry entry = {.sitting = self->ledger->sitting, .row = ++roster->rows};
    /* Rows that cannot run have nothing to lose, and all look alike. */
    OA_AUTO(oa_value) content =
        row->raw.problem ? oa_value_new_null() : oa_value_pack("[v, v]", row->input, row->metadata);
    OA_TRY(cli_made(content, err));
    OA_TRY(digest_value(content, &entry.digest, err));
    if (entry.row <= self->saved_rows) {
        roster_entry saved;
        OA_TRY(read_saved(self, entry.row, &saved, err));
        if (saved.digest == entry.digest)
            return roster_set(roster, entry.row, saved, err);
        OA_TRY(set_aside(roster, self, entry.row, saved, err));
    }
    roster->fresh++;
    return roster_set(roster, entry.row, entry, err);
}

static int by_digest(const void *left, const void *right) {
    int64_t first = ((const roster_entry *)left)->digest;
    int64_t second = ((const roster_entry *)right)->digest;
    return (first > second) - (first < second);
}

/* The spares are sorted, and those that are taken come first among their equals and have no row. */
static roster_entry *find_spare(const comparison *self, int64_t digest) {
    size_t low = 0;
    for (size_t high = self->spare_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const roster_entry *spare = &self->spares[middle];
        if (spare->digest < digest || (spare->digest == digest && !spare->row))
            low = middle + 1;
        else
            high = middle;
    }
    return low < self->spare_count && self->spares[low].digest == digest ? &self->spares[low]
                                                                         : NULL;
}

static oa_status follow_moves(row_roster *roster, comparison *self, oa_error **err) {
    qsort(self->spares, self->spare_count, sizeof *self->spares, by_digest);
    for (int64_t row = roster->first_change; row <= roster->rows; row++) {
        roster_entry entry;
        OA_TRY(roster_get(roster, row, &entry, err));
        roster_entry *spare = find_spare(self, entry.digest);
        if (entry.sitting != self->ledger->sitting || !spare)
            continue;
        OA_TRY(roster_set(roster, row, *spare, err));
        spare->row = 0;
        roster->fresh--;
    }
    return OA_OK;
}

static oa_status count_dropped(row_roster *roster, const comparison *self, oa_error **err) {
    for (size_t i = 0; i < self->spare_count; i++) {
        if (!self->spares[i].row)
            continue;
        char run_id[LEDGER_KEY_SIZE];
        roster_name_run(run_id, self->ledger, &self->spares[i]);
        OA_AUTO(oa_value) record = NULL;
        OA_TRY(oa_store_load_run(self->ledger->store, run_id, &record, err));
        roster->dropped_cost += row_cost_of(record);
    }
    return OA_OK;
}

oa_status roster_draw_up(row_roster *roster, row_table *table, const batch_ledger *ledger,
                         const oa_cancel *cancel, oa_error **err) {
    OA_TRY(scratch_open(&roster->file, err));
    __attribute__((cleanup(comparison_clear)))
    comparison self = {ledger, oa_value_int(oa_value_get(ledger->entry, "rows"))};
    __attribute__((cleanup(table_row_clear))) table_row row = {0};
    OA_TRY(rows_rewind(&table->file, err));
    OA_TRY(table_next(table, &row, err));
    while (row.raw.cells) {
        OA_TRY(oa_cancel_check(cancel, err));
        OA_TRY(enrol(roster, &self, &row, err));
        OA_TRY(table_next(table, &row, err));
    }
    for (int64_t removed = roster->rows + 1; removed <= self.saved_rows; removed++) {
        roster_entry saved;
        OA_TRY(read_saved(&self, removed, &saved, err));
        OA_TRY(set_aside(roster, &self, removed, saved, err));
    }
    if (self.spares)
        OA_TRY(follow_moves(roster, &self, err));
    return count_dropped(roster, &self, err);
}

static oa_status save_page(const row_roster *roster, const batch_ledger *ledger, int64_t first,
                           oa_error **err) {
    OA_AUTO(oa_value) page = NULL;
    for (int64_t row = first; row < first + PAGE_ROWS && row <= roster->rows; row++) {
        roster_entry entry;
        OA_TRY(roster_get(roster, row, &entry, err));
        oa_value *item = oa_value_pack("[I, I, I]", entry.digest, entry.sitting, entry.row);
        OA_TRY(oa_value_append_take(&page, &item, err));
    }
    char key[LEDGER_KEY_SIZE];
    name_page(key, ledger->id, ledger->sitting, first);
    return ledger_put(ledger->store, LEDGER_PARTS, key, page, err);
}

/* The new pages take effect together, when the ledger names them. */
oa_status roster_save(row_roster *roster, batch_ledger *ledger, oa_error **err) {
    if (!roster->fresh && !roster->first_change)
        return OA_OK;
    for (int64_t first = 1; first <= roster->rows; first += PAGE_ROWS)
        OA_TRY(save_page(roster, ledger, first, err));
    OA_TRY(ledger_update(
        ledger, oa_value_pack("{s:I, s:I}", "roster", ledger->sitting, "rows", roster->rows), err));
    char all[LEDGER_KEY_SIZE];
    char current[LEDGER_KEY_SIZE];
    (void)snprintf(all, sizeof all, "%s/rows/", ledger->id);
    (void)snprintf(current, sizeof current, ROSTER_PREFIX, ledger->id, ledger->sitting);
    return ledger_remove_parts(ledger->store, all, current, err);
}

void roster_close(row_roster *roster) {
    if (roster->file)
        fclose(roster->file);
}
