/* Takes one batch's rows from the queue, and runs them until none is left. */
#ifndef OA_CLUSTER_CONSUMER_H
#define OA_CLUSTER_CONSUMER_H

#include "batch/events.h"
#include "batch/runner.h"
#include "cluster/jetstream.h"

typedef struct oa__consumer_options {
    const oa__queue *queue;
    const oa__batch_record *saved; /* with no entry */
    oa__runner *runner;
    const oa__batch_listener *listener;
    oa_cancel *cancel; /* the runner's, which is cancelled when the announcement is withdrawn */
    uint64_t lease_ms;
} oa__consumer_options;

/* Runs rows until the announcement is withdrawn, its queue stays empty, the batch halts or `cancel`
 * is cancelled. A store or a server that is away is waited for. */
OA_CHECKED oa_status oa__consumer_run(const oa__consumer_options *options, oa_error **err);

#endif
