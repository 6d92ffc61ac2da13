/* Batches whose rows run on workers, which get them through NATS JetStream. A build without libnats
 * has these functions too, and they say so. */
#ifndef CLI_QUEUE_CLUSTER_H
#define CLI_QUEUE_CLUSTER_H

#include "batch/batch.h"

#define CLUSTER_DEFAULT_LEASE_S 30
#define CLUSTER_MAX_LEASE_S 86400

typedef struct batch_cluster batch_cluster;

/* Connects to --queue. */
OA_CHECKED oa_status cluster_open(const cli_arguments *arguments, batch_cluster **out,
                                  oa_error **err);
void batch_cluster_free(batch_cluster *cluster);
OA_DEFINE_AUTO(batch_cluster);

/* Publishes the rows that are due, and waits until they are done or the batch stops. */
OA_CHECKED oa_status cluster_run(batch_cluster *cluster, batch_state *batch, oa_error **err);

/* The other side, `oa worker`: runs the rows of one batch after another, until a signal. */
OA_CHECKED oa_status cluster_serve(const cli_arguments *arguments, int *exit_status,
                                   oa_error **err);

#endif
