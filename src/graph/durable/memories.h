/* What erasing and pruning need of the memories that indexes keep in a store. The built-in stores
 * fill in the table, and one over a user's backend has none. */
#ifndef OA_GRAPH_DURABLE_MEMORIES_H
#define OA_GRAPH_DURABLE_MEMORIES_H

#include <openarmature/store.h>

struct oa__sql_store;

/* A memory's origin is `{metadata, saved_at, run_id?, session_id?, session_owner?}`, with the keys
 * of a run's summary. */
typedef struct oa__passage_backend {
    /* Gives the SQL store that holds the indexes. Unless `create` is set, that may be NULL. */
    oa_status (*open)(void *data, bool create, struct oa__sql_store **out, oa_error **err);
    /* Visits the origin of each memory, with its `id` added. */
    oa_status (*list_memories)(struct oa__sql_store *store, oa_summary_fn visit, void *data,
                               oa_error **err);
    oa_status (*remove)(struct oa__sql_store *store, const oa_value *ids, oa_error **err);
} oa__passage_backend;

OA_CHECKED oa_status oa__memories_list(oa_store *store, oa_summary_fn visit, void *data,
                                       oa_error **err);

typedef oa_status (*oa__memory_test_fn)(const oa_value *origin, const void *data, bool *chosen,
                                        oa_error **err);
/* Removes those that `test` chooses, and adds their number to `*count`. */
OA_CHECKED oa_status oa__memories_remove(oa_store *store, oa__memory_test_fn test, const void *data,
                                         uint64_t *count, oa_error **err);

#endif
