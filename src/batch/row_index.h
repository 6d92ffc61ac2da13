/* Which run belongs to each row. A row keeps its run for as long as its content stays the same,
 * wherever in the file it moves. The row index is held in a temporary file, and saved in pages.
 *
 * It may end before the table does. The rows after it are *unchecked*: they are pending, and a
 * later execution takes them as it takes rows that were added at the end. */
#ifndef OA_BATCH_ROW_INDEX_H
#define OA_BATCH_ROW_INDEX_H

#include "batch/batch_record.h"
#include "batch/input.h"

/* The run's id is BATCH-EXECUTION-ROW, from when the row was first seen or was last given a new
 * run. */
typedef struct oa__row_entry {
    int64_t digest, execution, row;
    int64_t origin_execution, origin_row; /* of the run that it is a fork of, or 0 */
} oa__row_entry;

typedef struct oa__row_index {
    FILE *file;
    int64_t rows;
    int64_t invalid_digest; /* that of each row that cannot run */
    uint64_t problems;    /* a sum of the digests of their reasons, which may lie in other files */
    int64_t fresh;        /* rows that the batch record does not have */
    int64_t first_change; /* the first row to differ from the batch record's, or 0; more rows are
                             none */
    int64_t restarted;    /* those of the fresh rows that canned replies had answered */
    int64_t dropped;      /* how many of the earlier rows are gone, or have changed */
    double dropped_cost;  /* of the runs whose rows have changed or gone */
    double share_read;    /* of the table's bytes: 1 unless there are unchecked rows */
} oa__row_index;

/* Reads the table and compares it with the batch record, which it leaves as it is. If no row has
 * changed, it stops at the end of the first page by which it has added `wanted` rows that can run.
 */
OA_CHECKED oa_status oa__row_index_build(oa__row_index *index, oa__batch_input *table,
                                         const oa__batch_record *saved, uint64_t wanted,
                                         const oa_cancel *cancel, oa_error **err);
/* Gives a new run to each row whose run used a canned reply. */
OA_CHECKED oa_status oa__row_index_restart_scripted(oa__row_index *index,
                                                    const oa__batch_record *saved,
                                                    const oa_cancel *cancel, oa_error **err);
/* Gives the row a new run, which is to be a fork of its present one or, with `same_origin`, of the
 * run that that was to be a fork of. */
OA_CHECKED oa_status oa__row_index_fork(oa__row_index *index, const oa__batch_record *saved,
                                        int64_t row, bool same_origin, oa_error **err);
OA_CHECKED oa_status oa__row_index_save(oa__row_index *index, oa__batch_record *saved,
                                        oa_error **err);
void oa__row_run_id(char run_id[OA__BATCH_KEY_SIZE], const oa__batch_record *saved,
                    const oa__row_entry *entry);
/* False, with nothing written, unless the row's run is a fork. */
bool oa__row_origin_id(char run_id[OA__BATCH_KEY_SIZE], const oa__batch_record *saved,
                       const oa__row_entry *entry);
/* The number that the row had when it got this run, or 0 if the id has none. */
int64_t oa__row_in_run_id(const char *run_id);
void oa__row_index_close(oa__row_index *index);

/* `row` counts from 1. */
OA_CHECKED oa_status oa__row_index_get(const oa__row_index *index, int64_t row, oa__row_entry *out,
                                       oa_error **err);

/* A digest of all that the row's run depends on, in which a file counts by its content. A file that
 * cannot be read gives the row a problem. */
OA_CHECKED oa_status oa__row_digest(const oa__batch_input *table, oa__input_row *row, int64_t *out,
                                    oa_error **err);
/* Whether the row could run when the index was built. */
bool oa__row_was_valid(const oa__row_index *index, const oa__row_entry *entry);

/* The row of each run, as the store has them, for a reader that has no table. */
typedef struct oa__row_runs {
    const oa__batch_record *saved;
    int64_t *executions; /* in the id of each row's run, or 0 if the row has moved since */
    size_t count, capacity;
    oa_value *moved; /* the numbers of those rows, by the ids of their runs */
} oa__row_runs;

OA_CHECKED oa_status oa__row_runs_load(oa__row_runs *runs, const oa__batch_record *saved,
                                       oa_error **err);
/* 0 if no row has this run. */
int64_t oa__row_runs_find(const oa__row_runs *runs, const char *run_id);
void oa__row_runs_clear(oa__row_runs *runs);

#endif
