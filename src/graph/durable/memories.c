/* Lists and removes the memories of a store's indexes, for erase.c and oa_store_prune_memories().
 * It assumes that a memory may move to another id meanwhile, as when its model changes. */
#include "graph/durable/memories.h"

#include "graph/durable/store_handle.h"

#include <openarmature/index.h>

static oa_status find_passages(oa_store *store, struct oa__sql_store **out, oa_error **err) {
    return store->passages ? store->passages->open(store->backend.data, false, out, err) : OA_OK;
}

oa_status oa__memories_list(oa_store *store, oa_summary_fn visit, void *data, oa_error **err) {
    struct oa__sql_store *passages = NULL;
    OA_TRY(find_passages(store, &passages, err));
    return passages ? store->passages->list_memories(passages, visit, data, err) : OA_OK;
}

typedef struct selection {
    oa__memory_test_fn test;
    const void *data;
    oa_value **ids;
} selection;

static oa_status select_memory(const oa_value *origin, void *data, oa_error **err) {
    const selection *self = data;
    bool chosen = false;
    OA_TRY(self->test(origin, self->data, &chosen, err));
    return chosen ? oa_value_append(self->ids, oa_value_get(origin, "id"), err) : OA_OK;
}

oa_status oa__memories_remove(oa_store *store, oa__memory_test_fn test, const void *data,
                              uint64_t *count, oa_error **err) {
    for (;;) {
        OA_AUTO(oa_value) ids = NULL;
        OA_TRY(oa__memories_list(store, select_memory, &(selection){test, data, &ids}, err));
        if (!ids)
            return OA_OK;
        struct oa__sql_store *passages = NULL;
        OA_TRY(find_passages(store, &passages, err));
        OA_TRY(store->passages->remove(passages, ids, err));
        *count += oa_value_count(ids);
    }
}

static oa_status is_older(const oa_value *origin, const void *cutoff, bool *chosen,
                          oa_error **err) {
    (void)err;
    *chosen = oa_value_float(oa_value_get(origin, "saved_at")) < *(const double *)cutoff;
    return OA_OK;
}

oa_status oa_store_prune_memories(oa_store *store, double saved_before, uint64_t *removed,
                                  oa_error **err) {
    uint64_t count = 0;
    oa_status status = store ? oa__memories_remove(store, is_older, &saved_before, &count, err)
                             : oa_fail(err, OA_ERR_INVALID, "the store is NULL");
    if (removed)
        *removed = count;
    return status || count == 0 ? status : oa__store_rewrite(store, err);
}
