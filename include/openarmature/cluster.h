/** @file
 *  Batches whose rows run on other machines (docs/clusters.md). Workers get the rows through NATS
 *  JetStream, and share the batch's store.
 *
 *      OA_TRY(oa_cluster_open("nats://queue:4222", NULL, &cluster, err));
 *      OA_TRY(oa_cluster_run_batch(cluster, batch, &summary, err));
 *
 *  And on each worker:
 *
 *      oa_worker_options options = {.pipeline = &(oa_pipeline_options){.store = store}};
 *      OA_TRY(oa_cluster_serve(cluster, "tickets.yaml", &options, err));
 *
 *  libnats has one state for the whole process, which freeing the last cluster shuts down.
 *
 *  Threads: a cluster is synchronised.
 */
#ifndef OPENARMATURE_CLUSTER_H
#define OPENARMATURE_CLUSTER_H

#include <openarmature/batch.h>

OA_BEGIN_DECLS

#define OA_CLUSTER_MAX_LEASE_MS 86400000

/** A connection to a NATS server. */
typedef struct oa_cluster oa_cluster;

typedef struct oa_cluster_options {
    /** How long a silent worker keeps the rows of a batch that is run from here. 0: 30,000.
     *  Below 1,000 is refused. */
    uint64_t lease_ms;
} oa_cluster_options;

OA_API OA_CHECKED oa_status oa_cluster_open_sized(const char *url,
                                                  const oa_cluster_options *options, size_t size,
                                                  oa_cluster **out, oa_error **err);
/** Connects, and from then on reconnects for as long as the server accepts its credentials.
 *  @param url `nats://` or `tls://`. Credentials are in it, or in NATS_USER and NATS_PASSWORD.
 *  @return OA_ERR_UNSUPPORTED in a build without libnats. */
static inline OA_CHECKED oa_status oa_cluster_open(const char *url,
                                                   const oa_cluster_options *options,
                                                   oa_cluster **out, oa_error **err) {
    return oa_cluster_open_sized(url, options, sizeof *options, out, err);
}
OA_API void oa_cluster_free(oa_cluster *cluster);
OA_DEFINE_AUTO(oa_cluster);

/** Like oa_batch_run(), but publishes the rows and waits for workers to run them. The batch needs
 *  a store, and its `concurrency` does not count. */
OA_API OA_CHECKED oa_status oa_cluster_run_batch(oa_cluster *cluster, oa_batch *batch,
                                                 oa_value **summary, oa_error **err);

typedef struct oa_worker_options {
    /** How to load the file. It needs the batches' `store`. A batch's budget replaces `budget`. */
    const oa_pipeline_options *pipeline;
    const oa_cancel *cancel;    /**< Stops the worker, which passes its rows on. */
    oa_batch_event_fn on_event; /**< Receives OA_BATCH_FAILURE and OA_BATCH_NOTICE. */
    void *data;                 /**< For `on_event`. */
    uint64_t concurrency;       /**< How many rows run at once. 0: 8. */
} oa_worker_options;

/** @param pipeline_size That of `*options->pipeline`. */
OA_API OA_CHECKED oa_status oa_cluster_serve_sized(oa_cluster *cluster, const char *pipeline_path,
                                                   const oa_worker_options *options, size_t size,
                                                   size_t pipeline_size, oa_error **err);
/** Runs the rows of one batch after another, blocking the calling thread. It reads the file again
 *  for each batch, and refuses a batch of any other pipeline.
 *  @return OA_OK once it is cancelled. It fails if the server closes the connection for good. */
static inline OA_CHECKED oa_status oa_cluster_serve(oa_cluster *cluster, const char *pipeline_path,
                                                    const oa_worker_options *options,
                                                    oa_error **err) {
    return oa_cluster_serve_sized(cluster, pipeline_path, options, sizeof *options,
                                  sizeof(oa_pipeline_options), err);
}

OA_END_DECLS

#endif
