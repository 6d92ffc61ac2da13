#include "queue/cluster.h"
#include "stores.h"

static const cli_option options[] = {
    {"queue", "URL", "The nats:// server that `oa batch --queue` publishes to", CLI_REQUIRED},
    RUNNER_CONCURRENCY_OPTION,
    CLI_STORE_OPTION,
    {0},
};

const cli_command cli_worker_command = {
    .name = "worker",
    .operands = "FILE",
    .summary = "Run the rows of batches that other machines publish",
    .example = "oa worker tickets.yaml --queue nats://queue:4222 --store postgresql://oa@db/oa",
    .options = options,
    .run = cluster_serve,
};
