/* Opens and frees an oa_cluster, and shuts libnats down with the last one, so that none of its
 * threads is still running when the process exits. */
#include "cluster/cluster.h"

#include "base/memory.h"
#include "base/options.h"
#include "base/thread.h"
#include "cluster/sigpipe.h"

#include <signal.h>

enum {
    MIN_LEASE_MS = 1000,
    DEFAULT_LEASE_MS = 30000,
    SHUTDOWN_MS = 5000
};

/* libnats must not be used while it shuts down, so this is held meanwhile. */
static pthread_mutex_t count_mutex = PTHREAD_MUTEX_INITIALIZER;
static size_t cluster_count;

static void count_in(void) {
    OA__LOCKED(&count_mutex);
    if (cluster_count++ > 0)
        return;
    struct sigaction hosts;
    sigaction(SIGPIPE, NULL, &hosts);
    nats_Open(-1); /* if this fails, so does connecting */
    sigaction(SIGPIPE, &hosts, NULL);
}

static void count_out(void) {
    OA__LOCKED(&count_mutex);
    if (--cluster_count == 0)
        nats_CloseAndWait(SHUTDOWN_MS);
}

oa_status oa_cluster_open_sized(const char *url, const oa_cluster_options *options, size_t size,
                                oa_cluster **out, oa_error **err) {
    *out = NULL;
    oa_cluster_options known;
    OA_TRY(OA__READ_OPTIONS(known, options, size, err));
    uint64_t lease_ms = known.lease_ms ? known.lease_ms : DEFAULT_LEASE_MS;
    if (lease_ms < MIN_LEASE_MS || lease_ms > OA_CLUSTER_MAX_LEASE_MS)
        return oa_fail(err, OA_ERR_LIMIT, "a lease must be from %d to %d ms", MIN_LEASE_MS,
                       OA_CLUSTER_MAX_LEASE_MS);
    OA_AUTO(oa_cluster) cluster = OA__NEW(oa_cluster);
    OA_TRY(oa__made(cluster, err));
    OA__WITHOUT_SIGPIPE();
    count_in();
    cluster->lease_ms = lease_ms;
    OA_TRY(oa__queue_connect(&cluster->server, url ? url : "", err));
    *out = OA_MOVE(cluster);
    return OA_OK;
}

void oa_cluster_free(oa_cluster *cluster) {
    if (!cluster)
        return;
    OA__WITHOUT_SIGPIPE();
    oa__queue_disconnect(&cluster->server);
    oa__free(cluster);
    count_out();
}
