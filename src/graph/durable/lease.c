/* Takes and ends leases, for the engine and for pruning, on any thread. The store's handle keeps
 * this process's threads apart, and the backend, if it has the functions, keeps processes apart. */
#include "graph/durable/lease.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/random.h"
#include "base/value/value.h"
#include "graph/durable/store_handle.h"

#include <string.h>

#define MAX_PAUSE_MS 50

static oa__lease **bucket_of(oa_store *store, const oa_value *id) {
    return &store->leases[oa__value_hash(id) % OA__COUNT(store->leases)];
}

static bool add_to_handle(oa__lease *lease, oa_store *store, const char *kind, const oa_value *id) {
    oa__lease **bucket = bucket_of(store, id);
    OA__LOCKED(&store->mutex);
    for (const oa__lease *held = *bucket; held; held = held->next)
        if (oa_value_equal(held->id, id) && strcmp(held->kind, kind) == 0)
            return false;
    *lease = (oa__lease){store, kind, oa_value_ref(id), *bucket};
    *bucket = lease;
    return true;
}

static void remove_from_handle(oa__lease *lease) {
    oa__lease **link = bucket_of(lease->store, lease->id);
    OA__LOCKED(&lease->store->mutex);
    while (*link != lease)
        link = &(*link)->next;
    *link = lease->next;
    oa_value_free(lease->id);
    oa_value_free(lease->invocation_id);
    *lease = (oa__lease){0};
}

static bool has_backend_leases(const oa_store *store) {
    return store->backend.take_lease && store->backend.end_lease;
}

static oa_status try_to_take(oa__lease *lease, oa_store *store, const char *kind,
                             const oa_value *id, oa_error **err) {
    if (!add_to_handle(lease, store, kind, id) || !has_backend_leases(store))
        return OA_OK;
    bool taken = false;
    oa_status status = OA__STORE_CALL(store, take_lease, err, kind, oa_value_string(id), &taken);
    if (status || !taken)
        remove_from_handle(lease);
    return status;
}

oa_status oa__lease_take(oa__lease *lease, oa_store *store, const char *kind, const oa_value *id,
                         uint64_t wait_ms, const oa_cancel *cancel, oa_error **err) {
    uint64_t deadline_ns = oa__deadline_after(wait_ms);
    for (uint32_t tries = 0;; tries++) {
        OA_TRY(try_to_take(lease, store, kind, id, err));
        if (lease->store)
            return OA_OK;
        if (oa__monotonic_ns() >= deadline_ns)
            return oa_fail(err, OA_ERR_CONFLICT, "%s \"%.200s\" is in use by someone else", kind,
                           oa_value_string(id));
        OA_TRY(oa_cancel_sleep(cancel, 1 + oa__backoff_ms(tries, 1, MAX_PAUSE_MS), err));
    }
}

void oa__lease_end(oa__lease *lease) {
    const oa_store *store = lease->store;
    if (!store)
        return;
    if (has_backend_leases(store))
        store->backend.end_lease(store->backend.data, lease->kind, oa_value_string(lease->id));
    remove_from_handle(lease);
}

void oa__lease_name_holder(oa__lease *lease, const oa_value *invocation_id) {
    if (!lease->store)
        return;
    OA__LOCKED(&lease->store->mutex);
    oa__value_assign(&lease->invocation_id, invocation_id);
}

bool oa__lease_is_released(const oa__lease *lease) {
    if (!lease->store)
        return false;
    OA__LOCKED(&lease->store->mutex);
    return lease->is_released;
}

oa_status oa_store_release_run(oa_store *store, const char *invocation_id, oa_error **err) {
    OA_TRY(OA__STORE_HAS(store, save, err));
    if (!invocation_id)
        return oa_fail(err, OA_ERR_INVALID, "the invocation id is NULL");
    OA__LOCKED(&store->mutex);
    for (size_t i = 0; i < OA__COUNT(store->leases); i++)
        for (oa__lease *held = store->leases[i]; held; held = held->next)
            if (oa__value_is(held->invocation_id, invocation_id)) {
                held->is_released = true;
                return OA_OK;
            }
    return oa_fail(err, OA_ERR_CONFLICT, "invocation \"%.200s\" is not live here", invocation_id);
}

oa_status oa_store_run_is_live(oa_store *store, const char *run_id, bool *live, oa_error **err) {
    *live = false;
    OA_TRY(OA__STORE_HAS(store, save, err));
    if (!run_id)
        return oa_fail(err, OA_ERR_INVALID, "the run id is NULL");
    OA_AUTO(oa_value) id = oa_value_new_string(run_id);
    OA_TRY(oa__made(id, err));
    OA__LEASE(lease);
    OA_TRY(try_to_take(&lease, store, OA__LEASE_RUN, id, err));
    *live = !lease.store;
    return OA_OK;
}
