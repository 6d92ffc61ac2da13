/* One execution of a batch: its table, and what the store knows of each of its rows. */
#ifndef OA_BATCH_BATCH_H
#define OA_BATCH_BATCH_H

#include "batch/events.h"
#include "batch/layout.h"
#include "batch/output_file.h"
#include "batch/row_index.h"
#include "batch/runner.h"
#include "batch/spend.h"
#include "batch/waves/waves.h"
#include "graph/durable/lease.h"

#define OA__INVALID_ROW "invalid_row"

typedef struct oa__batch_counts {
    int64_t rows[OA__ROW_STATUSES];
    int64_t invalid;   /* those of the failed rows that never ran */
    int64_t unread;    /* those of the invalid rows whose file has gone since they were checked */
    int64_t scripted;  /* rows that used a canned reply */
    int64_t outdated;  /* rows that completed before the pipeline last changed */
    int64_t waiting;   /* those of the pending rows that wait for a vendor's batch */
    int64_t unchecked; /* those of the pending rows that come after the row index */
    int64_t due, first_due;
    double due_bytes;
    double cost, completed_cost;
    oa_value *failures;  /* {CATEGORY: {count, row, run_id, message}}, with the first of each */
    oa_value *suspended; /* the run id of the first such row */
    size_t sheets;       /* that the rows took in a workbook */
    int64_t long_texts;  /* that did not fit in its cells */
} oa__batch_counts;

struct oa_batch {
    /* From the options, with their defaults filled in. */
    char *output_path; /* NULL if it writes nothing */
    const oa_cancel *cancel;
    oa__batch_listener listener;
    oa_value *metadata, *where;
    uint64_t concurrency, limit;
    int64_t max_failures;
    double budget_limit;
    bool has_store, retries_failed, allows_changes, is_dry_run;

    oa_store *store;
    oa__lease lease; /* on the batch, which may have outputs on several machines */
    oa_pipeline *pipeline;
    oa_budget *budget; /* keeps `spend` alive; NULL with neither a limit nor waves */
    oa__spend *spend;  /* NULL if there is no limit */
    oa__waves *waves;  /* NULL unless calls go, or have gone, through vendors' batches */
    oa__batch_input table;
    oa__row_index index;
    oa__batch_record saved;
    oa__output_file output;
    oa__output_layout layout;
    oa__table_writer *writer; /* while the output is being written */
    oa_value *pending;        /* the result that every row which is yet to start has in cells */
    oa__batch_counts before;  /* as this execution found it */
    double spent_before;
    double spent_here; /* by the rows that this process has run */
    oa_value *change;  /* what has changed in the pipeline since the last execution, in words */
    oa_value *pins;    /* the prompts that the batch keeps */

    struct {
        char *name;     /* of the node, as it was given; NULL if this is no rerun */
        oa_value *node; /* its whole path */
        oa_value *mark; /* when the rerun began */
        bool repeats;   /* that was in an earlier execution */
        int64_t planned, unreached;
    } rerun;

    uint8_t *completed;       /* a bit for each row known to have completed earlier; or NULL */
    int64_t position;         /* the row that was read last */
    uint64_t jobs;            /* how many have been handed out */
    int64_t last_job_row;     /* a new row after this one has no run yet */
    bool takes_only_answered; /* the rows that were due at first have had their turn */
    bool is_unchanged;        /* it has finished, and its counts and its output still hold */
    bool has_started;         /* it is run only once */
    bool is_ending;           /* so that a cancellation no longer stops it */
    oa__pause pause;
    struct {
        uint64_t due_ns;
        int64_t done; /* how many rows had ended by the last one */
        bool has_warned;
    } refresh; /* of the output */
    struct {
        oa_summary_fn visit;
        void *data;
    } listing; /* for a visitor of the rows */
};

typedef struct oa__batch_row {
    oa__input_row content; /* its metadata includes the batch's */
    int64_t number;        /* 0 after the last */
    char run_id[OA__BATCH_KEY_SIZE];
    oa__row_entry entry;
    oa_value *record;
    double erased_cost; /* of its run, if that was erased */
    oa__row_status status;
    bool is_unchecked; /* then it has only its cells and its number, and is pending */
    bool is_unread;    /* its problem is newer than the row index */
} oa__batch_row;

#define OA__BATCH_ROW(name) __attribute__((cleanup(oa__batch_row_clear))) oa__batch_row name = {0}
void oa__batch_row_clear(oa__batch_row *row);
void oa__batch_counts_clear(oa__batch_counts *counts);
/* Adds failed rows to their category's group, which keeps the first one's facts. */
OA_CHECKED oa_status oa__batch_count_failure(oa__batch_counts *counts, const char *category,
                                             int64_t count, int64_t row, const char *run_id,
                                             const char *message, oa_error **err);

/* rows.c */

/* Reads every row with its run, counts it, and shows it to `visit`, if any. */
typedef oa_status (*oa__batch_row_fn)(oa_batch *batch, const oa__batch_row *row, oa_error **err);
OA_CHECKED oa_status oa__batch_count_rows(oa_batch *batch, oa__batch_row_fn visit,
                                          oa__batch_counts *counts, oa_error **err);

/* Gives the same counts but for `due_bytes` and unchecked rows, just after the row index was built.
 * It reads from the table and the store only the rows that it cannot count from the index and the
 * runs' summaries. */
OA_CHECKED oa_status oa__batch_count_from_index(oa_batch *batch, oa__batch_counts *counts,
                                                oa_error **err);

/* Counts failed rows from a list of {row, count}, in the table's order: the first of each category,
 * and how many that has. */
OA_CHECKED oa_status oa__batch_count_failures(oa_batch *batch, const oa_value *groups,
                                              oa__batch_counts *counts, oa_error **err);

/* After the rows were counted, gives a job (runner.h) for each row that is due, and then NULL. */
OA_CHECKED oa_status oa__batch_next_job(oa_batch *batch, oa_value **job, oa_error **err);

/* Once every job has been done: counts the rows again, and makes due those that a vendor's batch
 * has answered. */
OA_CHECKED oa_status oa__batch_add_answered_rows(oa_batch *batch, oa__batch_counts *counts,
                                                 oa_error **err);

/* Whether a row with this metadata is one that `where` asks for. */
OA_CHECKED oa_status oa__batch_selects(const oa_batch *batch, const oa_value *metadata,
                                       bool *selects, oa_error **err);
/* For a row that has no run: whether that, or the one that it is to be a fork of, was erased. */
OA_CHECKED oa_status oa__batch_row_is_erased(const oa_batch *batch, const oa__row_entry *entry,
                                             bool *is_erased, oa_error **err);

/* rerun.c */

/* Changes the row index, and nothing in the store. It does nothing unless this is a rerun. */
OA_CHECKED oa_status oa__rerun_plan(oa_batch *batch, oa_error **err);
/* Adds to the changes that are to be made to the batch's entry, before the row index is saved. */
OA_CHECKED oa_status oa__rerun_describe(const oa_batch *batch, oa_value **changes, oa_error **err);
/* The node from which a row with an origin is forked. */
const oa_value *oa__rerun_node_of(const oa_batch *batch, const oa__row_entry *entry);

/* finished.c */

/* Gives a value that changes whenever one of the batch's runs does, or NULL if a repeat of this
 * batch must read them anyway. Take it before the runs are read. */
OA_CHECKED oa_status oa__finished_digest_runs(const oa_batch *batch, oa_value **out,
                                              oa_error **err);
/* Call it once the output is in place, with no row pending or suspended. */
OA_CHECKED oa_status oa__finished_save(oa_batch *batch, const oa_value *runs,
                                       const oa__batch_counts *counts, oa_error **err);
/* Sets `is_unchanged`. */
OA_CHECKED oa_status oa__finished_check(oa_batch *batch, oa_error **err);
/* The counts of a batch that is unchanged, but for `completed_cost`. */
OA_CHECKED oa_status oa__finished_counts(oa_batch *batch, oa__batch_counts *counts, oa_error **err);

/* open.c */

/* Opens a batch that has no files, for an evaluation. `rows` is as `given` in input.h, and
 * `loading` has a store, in which the batch has an entry under `id`. */
OA_CHECKED oa_status oa__batch_open_given(const char *pipeline_path, const oa_value *rows,
                                          const char *id, const oa_batch_options *options,
                                          oa_pipeline_options loading, oa_batch **out,
                                          oa_error **err);
/* Takes the batch's lease, which opening does too. */
OA_CHECKED oa_status oa__batch_lock(oa_batch *batch, oa_error **err);
/* Lets other commands have the batch. */
void oa__batch_unlock(oa_batch *batch);

/* execute.c */

/* Runs the rows that are due, of which there may be none, and sets the batch's `pause`. */
typedef oa_status (*oa__run_rows_fn)(oa_batch *batch, void *data, oa_error **err);
/* oa_batch_run(), with a choice of where the rows run. */
OA_CHECKED oa_status oa__batch_execute(oa_batch *batch, oa__run_rows_fn run_rows, void *data,
                                       oa_value **summary, oa_error **err);

/* output.c */

/* Counts the rows and replaces the output, unless it is a finished batch's and is up to date. */
OA_CHECKED oa_status oa__batch_write_output(oa_batch *batch, oa__batch_counts *counts,
                                            oa_error **err);
/* After the last writing: warns of what did not fit, and prints it if it is for standard output. */
OA_CHECKED oa_status oa__batch_end_output(oa_batch *batch, const oa__batch_counts *counts,
                                          oa_error **err);
/* Whether to refresh the output, now that `done` rows have ended in this execution. */
bool oa__batch_refresh_is_due(const oa_batch *batch, int64_t done);
/* Replaces the output while rows run, during which no job may be taken. It fails only for the
 * store or the table, and leaves other trouble to the last writing. */
OA_CHECKED oa_status oa__batch_refresh_output(oa_batch *batch, int64_t done, oa_error **err);
/* Puts the next refresh off for long enough, after a reading that began at this time and took in
 * this share of the table. */
void oa__batch_plan_refresh(oa_batch *batch, uint64_t began_ns, double share);

/* summary.c: gives the summary of oa_batch_run(). */
OA_CHECKED oa_status oa__batch_summarize(const oa_batch *batch, const oa__batch_counts *counts,
                                         oa_value **out, oa_error **err);

#endif
