/* One execution of a batch: its table, and what the store knows of each of its rows. */
#ifndef OA_BATCH_BATCH_H
#define OA_BATCH_BATCH_H

#include "batch/events.h"
#include "batch/output_file.h"
#include "batch/row_index.h"
#include "batch/runner.h"
#include "batch/spend.h"

#define OA__INVALID_ROW "invalid_row"

typedef struct oa__batch_counts {
    int64_t rows[OA__ROW_STATUSES];
    int64_t invalid; /* those of the failed rows that never ran */
    int64_t due, first_due;
    double due_bytes;
    double cost, completed_cost;
    oa_value *failures;  /* {CATEGORY: {count, row, run_id, message}}, with the first of each */
    oa_value *suspended; /* the run id of the first such row */
} oa__batch_counts;

struct oa_batch {
    /* From the options, with their defaults filled in. */
    char *output_path;
    const oa_cancel *cancel;
    oa__batch_listener listener;
    oa_value *metadata, *where;
    uint64_t concurrency, limit;
    double budget_limit;
    bool has_store, retries_failed, allows_changes, is_dry_run, writes_bom;

    char *pipeline_path;
    oa_pipeline *pipeline;
    oa_budget *budget; /* keeps `spend` alive */
    oa__spend *spend;  /* NULL if there is no budget */
    oa__batch_input table;
    oa__row_index index;
    oa__batch_record saved;
    oa__output_file output;
    oa__batch_counts before; /* as this execution found it */
    double spent_before;

    int64_t position; /* the row that was read last */
    uint64_t jobs;    /* how many have been handed out */
    bool has_started; /* it is run only once */
    bool has_worked;  /* so that even rows that were new may have runs */
    oa_stop_reason stop_reason;
};

typedef struct oa__batch_row {
    oa__input_row content; /* its metadata includes the batch's */
    int64_t number;        /* 0 after the last */
    char run_id[OA__BATCH_KEY_SIZE];
    oa_value *record;
    oa__row_status status;
} oa__batch_row;

#define OA__BATCH_ROW(name) __attribute__((cleanup(oa__batch_row_clear))) oa__batch_row name = {0}
void oa__batch_row_clear(oa__batch_row *row);
void oa__batch_counts_clear(oa__batch_counts *counts);

/* rows.c */

/* Reads every row with its run, counts it, and shows it to `visit`, if any. */
typedef oa_status (*oa__batch_row_fn)(oa_batch *batch, const oa__batch_row *row, oa_error **err);
OA_CHECKED oa_status oa__batch_count_rows(oa_batch *batch, oa__batch_row_fn visit,
                                          oa__batch_counts *counts, oa_error **err);

/* After the rows were counted, gives a job (runner.h) for each row that is due, and then NULL. */
OA_CHECKED oa_status oa__batch_next_job(oa_batch *batch, oa_value **job, oa_error **err);

/* execute.c */

/* Runs the rows that are due, of which there may be none, and sets the batch's `stop_reason`. */
typedef oa_status (*oa__run_rows_fn)(oa_batch *batch, void *data, oa_error **err);
/* oa_batch_run(), with a choice of where the rows run. */
OA_CHECKED oa_status oa__batch_execute(oa_batch *batch, oa__run_rows_fn run_rows, void *data,
                                       oa_value **summary, oa_error **err);

/* output.c: counts what was spent without a budget, and replaces the output. */
OA_CHECKED oa_status oa__batch_write_output(oa_batch *batch, oa__batch_counts *counts,
                                            oa_error **err);

/* summary.c: gives the summary of oa_batch_run(). */
OA_CHECKED oa_status oa__batch_summarize(const oa_batch *batch, const oa__batch_counts *counts,
                                         oa_value **out, oa_error **err);

#endif
