/* Middleware, and chains of it. */
#ifndef OA_GRAPH_RUN_MIDDLEWARE_H
#define OA_GRAPH_RUN_MIDDLEWARE_H

#include <openarmature/middleware.h>

#include "base/memory.h"

struct oa_middleware {
    oa__refs refs;
    oa_step_fn function;
    void *data; /* what oa_step_data() gives */
    oa_free_fn free_data;
    bool built_in;
    oa_error *mistake; /* in the options, for the builder to report */
    union {
        oa_retry_options retry;
        oa_timing_options timing;
        oa_isolation_options isolation; /* its pointers are replaced by the three values below */
        uint64_t timeout_ms;
    } options;
    oa_value *event_name;
    oa_value *degraded_update;
    oa_value *categories;
};

/* NULL if memory ran out. */
oa_middleware *oa__middleware_new_built_in(oa_step_fn function);

/* Outermost first. */
typedef struct oa__chain {
    oa_middleware **items;
    size_t count;
    size_t capacity;
} oa__chain;

/* Adds a reference to each, or fails with its mistake. */
OA_CHECKED oa_status oa__chain_extend(oa__chain *chain, const oa_middleware *const *items,
                                      size_t count, oa_error **err);
void oa__chain_clear(oa__chain *chain);

#endif
