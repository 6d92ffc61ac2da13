/* The memory store's calls, each with the record that it was saved with. memory_store.c and the
 * store handle call it, from any thread. Records share their parts, so keeping them costs little.
 */
#include "store/memory_store.h"

#include "base/memory.h"
#include "base/thread.h"
#include "base/value/value.h"
#include "store/rules.h"

#include <inttypes.h>
#include <string.h>

/* An item of either index is [record, call, serial]. Its key is a run's id or a call's key, then
 * a separator and the serial number. */
enum {
    PLACE_SIZE = OA_STORE_MAX_KEY_BYTES + 18
};

static const char *place_of(char place[PLACE_SIZE], const char *name, int64_t serial) {
    (void)snprintf(place, PLACE_SIZE, "%s\x01%016" PRIx64, name, (uint64_t)serial);
    return place;
}

static const char *run_of(const oa_value *item) {
    return oa__record_text(oa_value_at(item, 0), "run_id");
}

static const char *key_of(const oa_value *item) {
    return oa__record_text(oa_value_at(item, 1), "key");
}

static int64_t serial_of(const oa_value *item) {
    return oa_value_int(oa_value_at(item, 2));
}

static oa_status add(oa__memory_store *store, const oa_value *record, const oa_value *call,
                     oa_error **err) {
    char place[PLACE_SIZE];
    int64_t serial = ++store->calls_saved;
    OA_AUTO(oa_value) item = oa_value_pack("[v, v, I]", record, call, serial);
    OA_TRY(oa__made(item, err));
    oa__index_entry *by_run = oa__index_slot(&store->calls, place_of(place, run_of(item), serial));
    OA_TRY(oa__made(by_run, err));
    if (key_of(item)) {
        oa__index_entry *by_key =
            oa__index_slot(&store->replies, place_of(place, key_of(item), serial));
        OA_TRY(oa__made(by_key, err));
        by_key->item = item;
    }
    by_run->item = OA_MOVE(item);
    return OA_OK;
}

static oa_status save_one(oa__memory_store *store, oa__save save, oa_save_reason reason,
                          oa_error **err) {
    OA_TRY(oa__memory_save_locked(store, save.record, reason, err));
    if (!oa__memory_keeps_calls_of(store, oa__record_text(save.record, "run_id")))
        return OA_OK;
    for (size_t i = 0; i < oa_value_count(save.calls); i++)
        OA_TRY(add(store, save.record, oa_value_at(save.calls, i), err));
    return OA_OK;
}

static oa_status save(void *data, const oa__save *saves, size_t count, oa_save_reason reason,
                      oa_error **err) {
    oa__memory_store *store = data;
    OA__LOCKED(&store->mutex);
    for (size_t i = 0; i < count; i++)
        OA_TRY(save_one(store, saves[i], i + 1 < count ? OA_SAVE_STEP : reason, err));
    return OA_OK;
}

/* The run's first call after this serial number, or NULL. */
static oa_value *next_of_run(oa__memory_store *store, const char *run_id, int64_t after) {
    char place[PLACE_SIZE];
    const oa__index_entry *entry =
        oa__index_from(&store->calls, place_of(place, run_id, after + 1));
    return entry && strcmp(run_of(entry->item), run_id) == 0 ? entry->item : NULL;
}

void oa__memory_remove_calls_of(oa__memory_store *store, const char *run_id,
                                const char *invocation_id) {
    char place[PLACE_SIZE];
    int64_t serial = 0;
    for (const oa_value *item; (item = next_of_run(store, run_id, serial));) {
        serial = serial_of(item);
        if (invocation_id &&
            !oa__value_is(oa_value_get(oa_value_at(item, 0), "invocation_id"), invocation_id))
            continue;
        if (key_of(item))
            oa__index_take(&store->replies, place_of(place, key_of(item), serial));
        oa_value_free(oa__index_take(&store->calls, place_of(place, run_id, serial)));
    }
}

static oa_value *take_next(oa__memory_store *store, const char *run_id, int64_t after) {
    OA__LOCKED(&store->mutex);
    return oa_value_ref(next_of_run(store, run_id, after));
}

static oa_status list(void *data, const char *run_id, oa__stored_call_fn visit, void *visit_data,
                      oa_error **err) {
    for (int64_t serial = 0;;) {
        OA_AUTO(oa_value) item = take_next(data, run_id, serial);
        if (!item)
            return OA_OK;
        serial = serial_of(item);
        OA_TRY(visit(oa_value_at(item, 0), oa_value_at(item, 1), visit_data, err));
    }
}

static oa_status find(void *data, const char *key, oa_value **out, oa_error **err) {
    (void)err;
    oa__memory_store *store = data;
    char place[PLACE_SIZE];
    OA__LOCKED(&store->mutex);
    store->keeps_all_calls = true;
    const oa__index_entry *entry =
        oa__index_before(&store->replies, place_of(place, key, INT64_MAX));
    if (entry && strcmp(key_of(entry->item), key) == 0)
        *out = oa_value_ref(oa_value_at(entry->item, 1));
    return OA_OK;
}

static oa_status forget(void *data, double saved_before, uint64_t *count, oa_error **err) {
    (void)err;
    oa__memory_store *store = data;
    OA__LOCKED(&store->mutex);
    for (oa__index_entry *entry = oa__index_from(&store->replies, ""), *next; entry; entry = next) {
        next = oa__index_next(entry);
        if (oa__record_saved_at(oa_value_at(entry->item, 0)) >= saved_before)
            continue;
        oa__index_take(&store->replies, entry->key);
        ++*count;
    }
    return OA_OK;
}

const oa__call_backend oa__memory_call_backend = {save, list, find, forget};
