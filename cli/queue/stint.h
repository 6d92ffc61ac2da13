/* A worker's time on one batch. */
#ifndef CLI_QUEUE_STINT_H
#define CLI_QUEUE_STINT_H

#include "batch/runner.h"
#include "jetstream.h"

/* From this delivery on, a row runs alone in its worker, so that a crash can be blamed on it. */
#define STINT_SUSPECT_DELIVERY 3

typedef struct stint_terms {
    const row_queue *queue;
    const batch_ledger *ledger; /* with no entry */
    const row_runner *runner;
    oa_cancel *cancel; /* the runner's, which is cancelled when the offer is withdrawn */
    uint64_t lease_ms;
    size_t concurrency;
} stint_terms;

/* Runs rows until the offer ends, its queue stays empty, the batch halts or a signal arrives. A
 * store or a server that is away is waited for. */
OA_CHECKED oa_status stint_serve(const stint_terms *terms, oa_error **err);

#endif
