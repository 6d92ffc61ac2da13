/* One sitting of `oa batch`: the table, and what the store knows of each of its rows. */
#ifndef CLI_BATCH_BATCH_H
#define CLI_BATCH_BATCH_H

#include "draft.h"
#include "progress.h"
#include "roster.h"
#include "runner.h"

#define BATCH_INVALID_ROW "invalid_row"

typedef struct batch_tally {
    int64_t rows[ROW_STATUSES];
    int64_t invalid; /* those of the failed rows that never ran */
    int64_t due, first_due;
    double due_bytes;
    double cost, completed_cost;
    oa_value *failures;  /* {CATEGORY: {count, row, run_id, message}}, with the first of each */
    oa_value *suspended; /* the run id of the first such row */
} batch_tally;

typedef struct batch_state {
    const cli_arguments *arguments;
    const oa_cancel *cancel;
    oa_value *metadata, *where;
    uint64_t concurrency, limit;
    double budget; /* negative if there is none */
    bool retries_failed;

    oa_pipeline *pipeline;
    row_table table;
    row_roster roster;
    batch_ledger ledger;
    output_draft draft;
    batch_tally before; /* as this sitting found it */
    double spent_before;

    int64_t position; /* the row that was read last */
    uint64_t jobs;    /* how many have been handed out */
    bool has_worked;  /* so that even rows that were new may have runs */
    oa_stop_reason stop_reason;
} batch_state;

typedef struct batch_row {
    table_row content; /* its metadata includes --meta */
    int64_t number;    /* 0 after the last */
    char run_id[LEDGER_KEY_SIZE];
    oa_value *record;
    row_status status;
} batch_row;

#define BATCH_ROW(name) __attribute__((cleanup(batch_row_clear))) batch_row name = {0}
void batch_row_clear(batch_row *row);
void batch_tally_clear(batch_tally *tally);

/* Reads every row with its run, counts it, and shows it to `visit`, if any. */
typedef oa_status (*batch_row_fn)(batch_state *batch, const batch_row *row, oa_error **err);
OA_CHECKED oa_status batch_survey(batch_state *batch, batch_row_fn visit, batch_tally *tally,
                                  oa_error **err);

/* After a survey, gives a job (runner.h) for each row that is due, and then NULL. */
OA_CHECKED oa_status batch_next_job(batch_state *batch, oa_value **job, oa_error **err);
/* Takes the prompts that are in use into the ledger, if there are new ones. */
OA_CHECKED oa_status batch_pin_prompts(batch_state *batch, oa_error **err);

/* Runs the rows that are due on this machine. */
OA_CHECKED oa_status batch_run_here(batch_state *batch, oa_error **err);
/* Counts what was spent without a budget, and replaces the output. */
OA_CHECKED oa_status batch_write_output(batch_state *batch, batch_tally *tally, oa_error **err);

/* Prints what --dry-run promises, after the mapping. */
void batch_print_estimate(const batch_state *batch);
/* Says how the batch stands and what to do next, and gives the exit status. */
int batch_print_summary(const batch_state *batch, const batch_tally *tally);

#endif
