/* A worker's time on one batch. */
#ifndef CLI_QUEUE_STINT_H
#define CLI_QUEUE_STINT_H

#include "batch/runner.h"
#include "jetstream.h"

/* From this delivery on, a row runs alone in its worker, so that a crash can be blamed on it. */
#define STINT_SUSPECT_DELIVERY 3
/* How many such crashes make it a failed row. */
#define STINT_MAX_STRIKES 2

typedef struct stint_terms {
    const row_queue *queue;
    const batch_ledger *ledger; /* with no entry */
    const oa_value *offer;
    const row_runner *runner;
    size_t concurrency;
} stint_terms;

/* Runs rows until the offer ends, its queue stays empty, the batch pauses or a signal arrives. A
 * store or a server that is away is waited for. */
OA_CHECKED oa_status stint_serve(const stint_terms *terms, bool *paused, oa_error **err);

#endif
