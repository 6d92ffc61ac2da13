/* Saves, lists and finds calls through the store handle. The journal, the cache and users call it,
 * from any thread. Only the listing and oa__store_keeps_calls() accept a store that keeps none. */
#include "graph/calls/call_store.h"

#include "base/value/builders.h"
#include "graph/calls/shared_parts.h"
#include "graph/durable/store_handle.h"

#include <openarmature/calls.h>

bool oa__store_keeps_calls(const oa_store *store) {
    return store && store->calls;
}

/* A save with calls is never held back, since no later one would hold them. */
oa_status oa__store_save_with_calls(oa_store *store, const oa__save *saves, size_t count,
                                    oa_save_reason reason, oa_error **err) {
    if (count == 1 && !saves->calls)
        return oa_store_save(store, saves->record, reason, err);
    OA_TRY(oa__store_check_record(saves->record, err));
    oa__store_note_flush(store, saves->record);
    return store->calls->save(store->backend.data, saves, count, reason, err);
}

oa_status oa__store_find_call(oa_store *store, const char *key, oa_value **out, oa_error **err) {
    *out = NULL;
    return store->calls->find(store->backend.data, key, out, err);
}

typedef struct listing {
    oa_summary_fn visit;
    void *data;
    oa_value *requests; /* of the calls so far, which later ones refer to */
} listing;

static oa_status visit_call(const oa_value *record, const oa_value *stored, void *data,
                            oa_error **err) {
    listing *self = data;
    OA_AUTO(oa_value) call = oa_value_ref(stored);
    OA_TRY(oa__call_restore_parts(&call, record, self->requests, err));
    OA_TRY(oa_value_append(&self->requests, oa_value_get(call, "request"), err));
    oa__map_drop(&call, "key");
    oa__map_put_ref(&call, "invocation_id", oa_value_get(record, "invocation_id"));
    OA_TRY(oa__made(call, err));
    return self->visit(call, self->data, err);
}

oa_status oa__store_list_run_calls(oa_store *store, const char *run_id, oa_summary_fn visit,
                                   void *data, oa_error **err) {
    if (!run_id || !store->calls)
        return OA_OK;
    listing self = {visit, data, NULL};
    OA_AUTO(oa_error) raised = NULL;
    oa_status status = store->calls->list(store->backend.data, run_id, visit_call, &self, &raised);
    oa_value_free(self.requests);
    return oa__store_settle(status, &raised, err);
}

oa_status oa_store_prune_cache(oa_store *store, double saved_before, uint64_t *removed,
                               oa_error **err) {
    uint64_t count = 0;
    if (oa__store_keeps_calls(store))
        OA_TRY(store->calls->forget(store->backend.data, saved_before, &count, err));
    if (removed)
        *removed = count;
    return OA_OK;
}

oa_status oa_store_list_calls(oa_store *store, const char *id, oa_summary_fn visit, void *data,
                              oa_error **err) {
    OA_AUTO(oa_value) record = NULL;
    OA_TRY(oa_store_load_run(store, id, &record, err));
    return oa__store_list_run_calls(store, oa_value_string(oa_value_get(record, "run_id")), visit,
                                    data, err);
}
