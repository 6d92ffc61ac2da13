/* The SQL store's leases: a lock of the driver's for each name, and a thread that renews the locks
 * if the driver needs that. graph/durable/lease.c calls it, and never for a lease that this store
 * holds. A lease costs no row and no commit. */
#include "store/sql.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/thread.h"

#include <string.h>

static uint64_t hash(const char *text) {
    uint8_t digest[OA__SHA256_BYTES];
    oa__sha256(text, strlen(text), digest);
    uint64_t number = 0;
    for (size_t i = 0; i < sizeof number; i++)
        number = number << 8 | digest[i];
    return number;
}

/* 62 bits. Two names that collided would only take turns. */
static int64_t key_of(const char *kind, const char *id) {
    return (int64_t)((hash(kind) >> 3) + (hash(id) >> 3));
}

static void renew_once(oa__sql_store *store) {
    oa__sql_connection *reader = oa__sql_reader(store);
    OA__LOCKED(&reader->mutex);
    store->driver->renew_locks(reader->handle);
}

/* False once the store is closing, after which this thread must not touch it. */
static bool wait_to_renew(oa__sql_store *store) {
    uint64_t deadline_ns = oa__deadline_after(OA__SQL_RENEW_MS);
    OA__LOCKED(&store->mutex);
    while (!store->closing)
        if (!oa__cond_wait(&store->renewal_changed, &store->mutex, deadline_ns))
            return true;
    store->renewing = false;
    pthread_cond_broadcast(&store->renewal_changed);
    return false;
}

static void renew(void *store) {
    while (wait_to_renew(store))
        renew_once(store);
}

static oa_status start_renewing(oa__sql_store *store, oa_error **err) {
    OA__LOCKED(&store->mutex);
    if (!store->renewing)
        OA_TRY(oa__thread_run(renew, store, err));
    store->renewing = true;
    return OA_OK;
}

void oa__sql_stop_renewing(oa__sql_store *store) {
    OA__LOCKED(&store->mutex);
    store->closing = true;
    pthread_cond_broadcast(&store->renewal_changed);
    while (store->renewing)
        pthread_cond_wait(&store->renewal_changed, &store->mutex);
}

typedef struct lock_request {
    int64_t key;
    bool taken;
} lock_request;

static oa_status try_lock(oa__sql_store *store, void *data, oa_error **err) {
    lock_request *request = data;
    return store->driver->try_lock(oa__sql_reader(store)->handle, request->key, &request->taken,
                                   err);
}

oa_status oa__sql_take_lease(void *data, const char *kind, const char *id, bool *taken,
                             oa_error **err) {
    oa__sql_store *store = data;
    if (store->driver->renew_locks)
        OA_TRY(start_renewing(store, err));
    lock_request request = {key_of(kind, id)};
    OA_TRY(oa__sql_perform(store, oa__sql_reader(store), try_lock, &request, err));
    *taken = request.taken;
    return OA_OK;
}

void oa__sql_end_lease(void *data, const char *kind, const char *id) {
    oa__sql_store *store = data;
    oa__sql_connection *reader = oa__sql_reader(store);
    int64_t key = key_of(kind, id);
    OA__LOCKED(&reader->mutex);
    store->driver->unlock(reader->handle, key);
}
