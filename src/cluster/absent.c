/* Takes the place of the rest of this folder in a build without libnats, so that every build
 * exports the same functions. No cluster can be opened. */

#include <openarmature/cluster.h>

static oa_status refuse(oa_error **err) {
    return oa_fail(err, OA_ERR_UNSUPPORTED,
                   "--queue: this build has no NATS support; configure it with -DOA_WITH_NATS=ON");
}

oa_status oa_cluster_open_sized(const char *url, const oa_cluster_options *options, size_t size,
                                oa_cluster **out, oa_error **err) {
    (void)url, (void)options, (void)size;
    *out = NULL;
    return refuse(err);
}

void oa_cluster_free(oa_cluster *cluster) {
    (void)cluster;
}

oa_status oa_cluster_run_batch(oa_cluster *cluster, oa_batch *batch, oa_value **summary,
                               oa_error **err) {
    (void)cluster, (void)batch;
    *summary = NULL;
    return refuse(err);
}

oa_status oa_cluster_serve_sized(oa_cluster *cluster, const char *pipeline_path,
                                 const oa_worker_options *options, size_t size,
                                 size_t pipeline_size, oa_error **err) {
    (void)cluster, (void)pipeline_path, (void)options, (void)size, (void)pipeline_size;
    return refuse(err);
}
