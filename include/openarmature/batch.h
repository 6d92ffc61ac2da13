/** @file
 *  Batches: a pipeline file run once for each row of a table (docs/tables.md), as `oa batch` does
 *  (docs/batches.md). Each row is a run in the store, with the telemetry that the file and the
 *  environment ask for. Running the batch again continues it, also after a crash.
 *
 *      oa_batch_options options = {.pipeline = &(oa_pipeline_options){.store = store}};
 *      OA_TRY(oa_batch_open("tickets.yaml", "tickets.csv", "sorted.csv", &options, &batch, err));
 *      OA_TRY(oa_batch_run(batch, &summary, err));
 *
 *  examples/batch.c is a whole program. Messages name an option by its flag in `oa batch`, such as
 *  `--allow-changes` for `allow_changes`, and `--column` for `columns`.
 *
 *  Threads: one at a time.
 */
#ifndef OPENARMATURE_BATCH_H
#define OPENARMATURE_BATCH_H

#include <openarmature/pipeline.h>

OA_BEGIN_DECLS

#define OA_BATCH_MAX_CONCURRENCY 4096
#define OA_BATCH_MAX_BUDGET 1e9

typedef struct oa_batch oa_batch;

/** What a batch or a worker tells its host while it runs. Later versions may add kinds. Warnings
 *  go to log.h. */
typedef enum oa_batch_event {
    /** Once, before any row runs: `{header_line, fields: {FIELD: COLUMN}, metadata: {KEY: COLUMN},
     *  ignored: [COLUMN]}`. `header_line` is 0 for JSON and for a folder. A workbook adds `sheet`,
     *  and `other_sheets` if it has more and none was named. */
    OA_BATCH_COLUMNS = 1,
    /** In a dry run, for each row that cannot run: `{row}`, and an error that says why. */
    OA_BATCH_INVALID_ROW = 2,
    /** Several times a second: `{total, done, failed, spent, elapsed_ms, ended}`. The counts are
     *  of the rows that run this time, and `spent` is the whole batch's. The last has `ended`. */
    OA_BATCH_PROGRESS = 3,
    /** The first failure of each category, as soon as it happens. It has only an error. */
    OA_BATCH_FAILURE = 4,
    /** `{text}`: a line for a person, such as that the batch is waiting for workers. */
    OA_BATCH_NOTICE = 5
} oa_batch_event;

/** @param facts, error NULL where the event has none.
 *  Threads: the one that runs the batch or the worker, so calls never overlap. Rows go on
 *  meanwhile. */
typedef void (*oa_batch_event_fn)(oa_batch_event event, const oa_value *facts,
                                  const oa_error *error, void *data);

/** Gives the next row. `err` is never NULL.
 *  @param[out] out A map from columns to cells, which we take. Leave it NULL after the last row. A
 *                  cell of `{"$error": REASON}` fails only a row that needs it.
 *  Threads: the one that opens the batch. */
typedef oa_status (*oa_batch_row_fn)(void *data, oa_value **out, oa_error **err);

/** Everything is copied or referenced, except that `cancel` and `data` must outlive the batch. */
typedef struct oa_batch_options {
    /** How to load the file. Without a `store`, the results stay in memory until they are written,
     *  and the batch cannot be continued. */
    const oa_pipeline_options *pipeline;
    const char *encoding; /**< That of the rows, as iconv names it. NULL: UTF-8. */
    /** `{FIELD: COLUMN}`. Any other field is filled from the column of its own name. */
    const oa_value *columns;
    const oa_value *metadata_columns; /**< `{KEY: COLUMN}`: each row's own metadata. */
    const oa_value *metadata;         /**< For every row: see oa_metadata_check(). */
    const oa_value *where;            /**< `{KEY: TEXT}`: runs only the rows with this metadata. */
    const oa_cancel *cancel;          /**< Stops the rows, which stay pending. */
    oa_batch_event_fn on_event;
    void *data;           /**< For `on_event` and `next_row`. */
    uint64_t concurrency; /**< How many rows run at once. 0: 8. */
    uint64_t limit;       /**< The most rows to run. The rest stay pending. 0: all. */
    /** Pauses once this many rows have failed. 0: pauses when 20 in a row have, and leaves those
     *  pending, since the fault is then unlikely to be theirs. */
    uint64_t max_failures;
    /** Pauses before the whole batch, with its earlier executions, has cost more than this. It
     *  cannot be combined with a budget in `pipeline`. */
    double budget;
    /** OA_DEFAULT: if `budget` is 0, the batch keeps the one that it has. OA_OFF lifts that. */
    oa_switch has_budget;
    oa_switch retry_failed;  /**< OA_ON: also continues the failed rows. */
    oa_switch allow_changes; /**< OA_ON: continues although the pipeline or the rows changed. */
    oa_switch dry_run;       /**< OA_ON: calls nothing, writes nothing, and gives an estimate. */
    oa_switch no_bom;        /**< OA_ON: CSV or TSV output does not start with a byte order mark. */
    oa_switch flatten; /**< OA_ON: each key of a map in the results gets a column, as `a.b`. */
    /** Runs the rows again from this node, as forks of their runs, even if the pipeline changed.
     *  A row that never came to it stays as it is. See `fork_from` in oa_invoke_options. */
    const char *rerun_from;
    /** Gives the rows where their path is NULL. They are read as a file of JSON Lines would be,
     *  except that there may be none. */
    oa_batch_row_fn next_row;
    const char *sheet; /**< Of a workbook. NULL: the first that is visible. */
    /** `[COLUMN]`: copied into each JSON line's `columns`. A table then has only these of the
     *  input's columns. */
    const oa_value *keep;
    /** An output field that is a list, or a list in one, as `invoice.lines`: each of its items
     *  gets a line of the output. */
    const char *explode;
    /** OA_ON: chat calls go through their vendors' batch APIs, at a lower price, and the run waits
     *  for them (docs/provider-batches.md). It needs a store and an output. Without it, what an
     *  earlier execution submitted is still collected. */
    oa_switch provider_batch;
    /** OA_ON: collects what is ready, submits what comes next, and leaves those rows pending. */
    oa_switch no_wait;
} oa_batch_options;

/** @param pipeline_size That of `*options->pipeline`. */
OA_API OA_CHECKED oa_status oa_batch_open_sized(const char *pipeline_path, const char *rows_path,
                                                const char *output_path,
                                                const oa_batch_options *options, size_t size,
                                                size_t pipeline_size, oa_batch **out,
                                                oa_error **err);
/** Locks the batch until it has run or is freed, loads the pipeline, takes a private copy of the
 *  rows, and matches columns to fields. OA_ERR_CONFLICT if the output is in use or is another's.
 *  @param rows_path   CSV, TSV, JSON Lines or a JSON list, any of those under gzip, an `.xlsx`
 *                     workbook, or a folder. "-" reads standard input.
 *  @param output_path JSON Lines, unless it ends in `.xlsx`, `.csv`, `.tsv` or `.json`. Text may
 *                     add `.gz`. The store knows a batch by its output. So with NULL, which writes
 *                     nothing, it is always a new batch. "-" prints JSON Lines once the rows have
 *                     stopped, and the batch is then known by its pipeline and its rows. */
static inline OA_CHECKED oa_status oa_batch_open(const char *pipeline_path, const char *rows_path,
                                                 const char *output_path,
                                                 const oa_batch_options *options, oa_batch **out,
                                                 oa_error **err) {
    return oa_batch_open_sized(pipeline_path, rows_path, output_path, options, sizeof *options,
                               sizeof(oa_pipeline_options), out, err);
}
OA_API void oa_batch_free(oa_batch *batch);
OA_DEFINE_AUTO(oa_batch);

/** Runs the rows that are due, flushes their telemetry and replaces the output, blocking the
 *  calling thread. Call it once: to continue a batch, open it again.
 *
 *  | key of the summary | meaning |
 *  |---|---|
 *  | `id` | the batch's, which its runs have as the label `batch` |
 *  | `written` | whether the output was replaced. If that failed, only `paused` follows |
 *  | `rows`, `completed`, `failed`, `suspended`, `pending` | counts, of the whole batch |
 *  | `invalid` | how many of the failed rows cannot run at all |
 *  | `failures` | `{CATEGORY: {count, row, run_id, message}}`, with the first row of each |
 *  | `first_suspended` | a run id, or null |
 *  | `scripted` | how many rows used a canned reply |
 *  | `outdated`, `change` | how many completed before the pipeline last changed, and what did |
 *  | `paused` | null, or why: "credentials", "quota", "budget", "store" or "resources" |
 *  | | or "failing" for 20 failures in a row, "max_failures", or "vendor" for its batch API |
 *  | `submitted` | `{calls, estimate}`, while some are with a vendor and not yet in `spent` |
 *  | `spent`, `budget` | what the whole batch has cost, and its budget or null |
 *
 *  A dry run adds `estimate`, for the rows that would run. It is `{rows, cost}` once completed rows
 *  have a cost. Until then it is a guess, `{rows, prompt_tokens, reply_tokens, models: {NAME:
 *  {input_tokens, output_tokens, cost}}}`, where `cost` is null for a model with no price.
 *
 *  @param[out] summary Yours even on failure. NULL if the batch was refused before it began.
 *  @return OA_OK even if rows failed or were cancelled, which the summary shows. OA_ERR_CONFLICT
 *          for a change without `allow_changes`. */
OA_API OA_CHECKED oa_status oa_batch_run(oa_batch *batch, oa_value **summary, oa_error **err);

/** After a run that wrote its results, streams each row's in the order of the table: `row`, and the
 *  keys of oa_pipeline_result(). The `status` of a row that is still to run is "pending". */
OA_API OA_CHECKED oa_status oa_batch_list_results(oa_batch *batch, oa_summary_fn visit, void *data,
                                                  oa_error **err);

/** Streams `{id, output, rows, budget, saved_at, finished}` for each batch in a store, in no order.
 *  It reads no run, and leaves out evaluations. */
OA_API OA_CHECKED oa_status oa_batch_list(oa_store *store, oa_summary_fn visit, void *data,
                                          oa_error **err);
/** Says how a stored batch stands now, even while another process runs it. It gives those keys,
 *  `pipeline`, `live`, and the counts, `failures` and `spent` of oa_batch_run(). It has no table to
 *  read, so a row that cannot run is `pending` until the batch has finished, and then `invalid`.
 *  @param visit Hears the summary (store.h) of each row's run, with `row`, in the order in which
 *               they began. May be NULL.
 *  @return OA_ERR_NOT_FOUND if the store has no such batch. */
OA_API OA_CHECKED oa_status oa_batch_load(oa_store *store, const char *id, oa_summary_fn visit,
                                          void *data, oa_value **out, oa_error **err);

/** Gives the budget of the batch that a run is a row of, for the pipeline that continues the run
 *  by itself, as `oa resume` does. The store and `cancel`, if any, must outlive its calls. A
 *  batch that has used `provider_batch` always has one, which only counts if it was given no limit.
 *  @param[out] out Yours. NULL if there is no such run, batch or budget. */
OA_API OA_CHECKED oa_status oa_batch_find_budget(oa_store *store, const char *run_id,
                                                 const oa_cancel *cancel, oa_budget **out,
                                                 oa_error **err);

/** Forgets the batches that were last saved before this time, in seconds since the Unix epoch.
 *  Their runs stay, for oa_store_prune().
 *  @param include_unfinished OA_ON: also those with pending or suspended rows. */
OA_API OA_CHECKED oa_status oa_batch_prune(oa_store *store, double saved_before,
                                           oa_switch include_unfinished, oa_error **err);

OA_END_DECLS

#endif
