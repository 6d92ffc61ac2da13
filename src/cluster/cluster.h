/* What an oa_cluster holds, for the side that publishes rows and the side that runs them. */
#ifndef OA_CLUSTER_CLUSTER_H
#define OA_CLUSTER_CLUSTER_H

#include "base/clock.h"
#include "cluster/jetstream.h"

#include <openarmature/cluster.h>

struct oa_cluster {
    oa__queue_server server;
    uint64_t lease_ms;
};

static inline uint64_t oa__cluster_now_ms(void) {
    return oa__monotonic_ns() / OA__NS_PER_MS;
}

#endif
