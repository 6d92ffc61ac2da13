/* Stands for the rest of this folder in a build without libnats. */
#include "cluster.h"

static oa_status refuse(oa_error **err) {
    return oa_fail(err, OA_ERR_UNSUPPORTED,
                   "--queue: this build has no NATS support; configure it with -DOA_WITH_NATS=ON");
}

oa_status cluster_open(const cli_arguments *arguments, batch_cluster **out, oa_error **err) {
    (void)arguments, (void)out;
    return refuse(err);
}

void batch_cluster_free(batch_cluster *cluster) {
    (void)cluster;
}

oa_status cluster_run(batch_cluster *cluster, batch_state *batch, oa_error **err) {
    (void)cluster, (void)batch;
    return refuse(err);
}

oa_status cluster_serve(const cli_arguments *arguments, int *exit_status, oa_error **err) {
    (void)arguments, (void)exit_status;
    return refuse(err);
}
