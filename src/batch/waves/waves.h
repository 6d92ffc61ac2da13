/* Sends a batch's model calls through vendors' batch APIs. Rows run until each waits for a call
 * (provider/batches/vendor_queue.h). Those calls are then submitted, and the rows go on when their
 * answers have been collected. A *wave* is one batch at a vendor. docs/durability.md has what is
 * stored of it.
 *
 * Threads: the host's, while no row runs, unless a function says otherwise. `err` is never NULL. */
#ifndef OA_BATCH_WAVES_WAVES_H
#define OA_BATCH_WAVES_WAVES_H

#include "provider/batches/vendor_queue.h"

#include <openarmature/batch.h>

/* In a batch's entry: true once it has been run with `provider_batch`. */
#define OA__HAS_WAVES_KEY "has_waves"

typedef struct oa__waves {
    oa_batch *batch;
    oa__vendor_route *routes;
    size_t route_count;
    bool submits; /* otherwise it only collects what earlier executions submitted */
    bool waits;

    /* What is with the vendors, as oa__waves_tally() found it. */
    int64_t open, open_calls;
    double open_estimate;
    double collected; /* the cost of the waves that this execution has closed */

    int64_t
        turned_away; /* the size of the largest wave that found no room, since one was answered */
    bool has_offered_jobs;
    uint64_t jobs_at_offer; /* how many the batch had handed out by the last such time */
    bool has_polled;
    uint32_t failed_submissions; /* in a row */
} oa__waves;

/* waves.c */

/* Whether the options ask for waves, or the batch has had some. */
bool oa__waves_are_used(const oa_batch *batch, const oa_batch_options *options);
/* Gives NULL unless they are used. Refuses a model that has no batch API. */
OA_CHECKED oa_status oa__waves_open(oa_batch *batch, const oa_batch_options *options,
                                    const oa_pipeline_options *loading, oa__waves **out,
                                    oa_error **err);
void oa__waves_free(oa__waves *waves);
/* After the rows that were due have run: submits, waits and collects until more are due, and adds
 * those to the batch's jobs. `*has_jobs` stays false if the execution is to end.
 * @param done How many rows have ended, for the output. */
OA_CHECKED oa_status oa__waves_advance(oa__waves *waves, int64_t done, bool *has_jobs,
                                       oa_error **err);

/* waiting_rows.c. Threads: any. */

/* Gives the signals for those of a run's calls that need wait no longer, or NULL for none. `waves`
 * and `record` may be NULL. */
OA_CHECKED oa_status oa__waves_signals(const oa__waves *waves, const oa_value *record,
                                       oa_value **out, oa_error **err);
/* The queue for one invocation of a row. */
oa__vendor_queue oa__waves_queue(const oa__waves *waves);

/* submit.c */

/* Submits the calls that rows wait for, as far as the budget goes.
 * @param spent        What the batch has cost so far.
 * @param[out] refused Set if a vendor refused some at once, which then have their answer. */
OA_CHECKED oa_status oa__waves_submit(oa__waves *waves, double spent, bool *refused,
                                      oa_error **err);

/* collect.c */

/* Asks once how each wave stands. Sets `*has_news` if one has ended. */
OA_CHECKED oa_status oa__waves_collect(oa__waves *waves, bool *has_news, oa_error **err);

#endif
