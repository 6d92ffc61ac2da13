/* What the zeroes of an oa_retry_options mean, for a node's retries and for a model call's. */
#ifndef OA_BASE_RETRY_H
#define OA_BASE_RETRY_H

#include "base/random.h"

#define OA__DEFAULT_ATTEMPTS 3
#define OA__DEFAULT_BACKOFF_BASE_MS 1000
#define OA__DEFAULT_BACKOFF_CAP_MS 30000

/* Whether another attempt may follow attempt `index`, which counts from 0. */
static inline bool oa__attempts_remain(uint64_t max_attempts, uint32_t index) {
    return (uint64_t)index + 1 < (max_attempts ? max_attempts : OA__DEFAULT_ATTEMPTS);
}

static inline uint64_t oa__default_backoff_ms(uint32_t index) {
    return oa__backoff_ms(index, OA__DEFAULT_BACKOFF_BASE_MS, OA__DEFAULT_BACKOFF_CAP_MS);
}

#endif
