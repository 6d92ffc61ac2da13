/* The store handle of store.h: checks ids, keys and records, and passes each call to the backend. A
 * backend may therefore assume that its arguments are valid. */
#include "graph/durable/store_handle.h"

#include "base/error.h"
#include "base/options.h"
#include "base/text.h"

#include <string.h>

oa_status oa_store_new_sized(const oa_store_backend *backend, size_t backend_size,
                             const oa_store_options *options, size_t options_size, oa_store **out,
                             oa_error **err) {
    *out = NULL;
    oa_store_backend table;
    oa_status status = OA__READ_OPTIONS(table, backend, backend_size, err);
    OA_AUTO(oa_store) store = OA__NEW_OWNER(oa_store, table.data, table.free_data);
    OA_TRY(oa__made(store, err));
    *store = (oa_store){1, table, .mutex = PTHREAD_MUTEX_INITIALIZER};
    OA_TRY(status);
    oa_store_options known;
    OA_TRY(OA__READ_OPTIONS(known, options, options_size, err));
    store->fan_out_flush_every = known.fan_out_flush_every;
    *out = OA_MOVE(store);
    return OA_OK;
}

oa_store *oa_store_ref(oa_store *store) {
    if (store)
        oa__retain(&store->refs);
    return store;
}

void oa_store_free(oa_store *store) {
    if (!store || !oa__release(&store->refs))
        return;
    if (store->backend.free_data)
        store->backend.free_data(store->backend.data);
    oa_value_free(store->unflushed);
    oa__free(store->file);
    pthread_mutex_destroy(&store->mutex);
    oa__free(store);
}

oa_status oa__store_lacks(const oa_store *store, const char *function, oa_error **err) {
    if (!store)
        return oa_fail(err, OA_ERR_INVALID, "the store is NULL");
    return oa_fail(err, OA_ERR_UNSUPPORTED, "the store's backend has no %s function", function);
}

oa_status oa__store_settle(oa_status status, oa_error **raised, oa_error **err) {
    return oa__error_settle(raised, status) == OA_OK ? OA_OK : oa__fail_again(err, *raised);
}

static oa_status check_key(const char *key, const char *what, oa_error **err) {
    if (!key)
        return oa_fail(err, OA_ERR_INVALID, "the %s is missing or is not a string", what);
    size_t length = strlen(key);
    if (length > OA_STORE_MAX_KEY_BYTES)
        return oa_fail(err, OA_ERR_INVALID, "the %s is %zu bytes long, and the limit is %d", what,
                       length, OA_STORE_MAX_KEY_BYTES);
    if (oa__utf8_valid_length(key, length) != length)
        return oa_fail(err, OA_ERR_INVALID, "the %s is not UTF-8", what);
    return OA_OK;
}

static oa_status check_key_value(const oa_value *key, const char *what, oa_error **err) {
    const char *text = oa_value_string(key);
    if (text && strlen(text) != oa_value_count(key))
        return oa_fail(err, OA_ERR_INVALID, "the %s holds a NUL character", what);
    return check_key(text, what, err);
}

/* Checkpoints. */

oa_status oa__store_check_record(const oa_value *record, oa_error **err) {
    OA_TRY(check_key_value(oa_value_get(record, "invocation_id"), "record's invocation_id", err));
    OA_TRY(check_key_value(oa_value_get(record, "run_id"), "record's run_id", err));
    if (oa_value_int(oa_value_get(record, "epoch")) < 1)
        return oa_fail(err, OA_ERR_INVALID, "the record's epoch must be an integer from 1 up");
    return OA_OK;
}

/* Each record is whole, so one that is held back needs no buffer: the next supersedes it. If memory
 * runs out while counting, records are only written sooner. */
static bool hold_back(oa_store *store, const oa_value *record, oa_save_reason reason) {
    const char *id = oa_value_string(oa_value_get(record, "invocation_id"));
    OA__LOCKED(&store->mutex);
    int64_t count = oa_value_int(oa_value_get(store->unflushed, id)) + 1;
    bool held = reason == OA_SAVE_INSTANCE_STEP && count < store->fan_out_flush_every;
    oa_status counted =
        held ? oa_value_set_take(&store->unflushed, id, OA_TEMP(oa_value_new_int(count)), NULL)
             : oa_value_remove(&store->unflushed, id, NULL);
    return held && counted == OA_OK;
}

void oa__store_note_flush(oa_store *store, const oa_value *record) {
    if (store->fan_out_flush_every > 1)
        hold_back(store, record, OA_SAVE_STEP);
}

oa_status oa_store_save(oa_store *store, const oa_value *record, oa_save_reason reason,
                        oa_error **err) {
    OA_TRY(OA__STORE_HAS(store, save, err));
    OA_TRY(oa__store_check_record(record, err));
    if (store->fan_out_flush_every > 1 && hold_back(store, record, reason))
        return OA_OK;
    return OA__STORE_CALL(store, save, err, record, reason);
}

oa_status oa_store_load(oa_store *store, const char *invocation_id, oa_value **out,
                        oa_error **err) {
    *out = NULL;
    OA_TRY(OA__STORE_HAS(store, load, err));
    OA_TRY(check_key(invocation_id, "invocation id", err));
    return OA__STORE_CALL(store, load, err, invocation_id, out);
}

oa_status oa_store_load_run(oa_store *store, const char *id, oa_value **out, oa_error **err) {
    *out = NULL;
    OA_TRY(OA__STORE_HAS(store, load_run, err));
    OA_TRY(check_key(id, "run id", err));
    return OA__STORE_CALL(store, load_run, err, id, out);
}

oa_status oa_store_delete(oa_store *store, const char *invocation_id, oa_error **err) {
    OA_TRY(OA__STORE_HAS(store, remove, err));
    OA_TRY(check_key(invocation_id, "invocation id", err));
    OA_AUTO(oa_value) ids = oa_value_pack("[s]", invocation_id);
    OA_TRY(oa__made(ids, err));
    return OA__STORE_CALL(store, remove, err, ids);
}

oa_status oa__store_rewrite(oa_store *store, oa_error **err) {
    if (!store->backend.rewrite)
        return OA_OK;
    OA_AUTO(oa_error) raised = NULL;
    return oa__store_settle(store->backend.rewrite(store->backend.data, &raised), &raised, err);
}

/* Sessions. */

oa_status oa_store_save_session(oa_store *store, const oa_value *record, oa_error **err) {
    OA_TRY(OA__STORE_HAS(store, save_session, err));
    OA_TRY(check_key_value(oa_value_get(record, "session_id"), "record's session_id", err));
    const oa_value *version = oa_value_get(record, "version");
    if (version && oa_value_kind(version) != OA_KIND_INT)
        return oa_fail(err, OA_ERR_INVALID, "the record's version must be an integer");
    return OA__STORE_CALL(store, save_session, err, record);
}

oa_status oa_store_load_session(oa_store *store, const char *session_id, oa_value **out,
                                oa_error **err) {
    *out = NULL;
    OA_TRY(OA__STORE_HAS(store, load_session, err));
    OA_TRY(check_key(session_id, "session id", err));
    return OA__STORE_CALL(store, load_session, err, session_id, out);
}

oa_status oa_store_delete_session(oa_store *store, const char *session_id, oa_error **err) {
    OA_TRY(OA__STORE_HAS(store, remove_session, err));
    OA_TRY(check_key(session_id, "session id", err));
    return OA__STORE_CALL(store, remove_session, err, session_id);
}

/* Documents. */

static oa_status check_place(const char *collection, const char *key, oa_error **err) {
    OA_TRY(check_key(collection, "collection's name", err));
    return check_key(key, "document's key", err);
}

oa_status oa_store_put(oa_store *store, const char *collection, const oa_value *documents,
                       const char *run_id, oa_error **err) {
    OA_TRY(OA__STORE_HAS(store, put, err));
    OA_TRY(check_key(collection, "collection's name", err));
    if (run_id)
        OA_TRY(check_key(run_id, "run id", err));
    OA_TRY(oa__made(documents, err));
    if (oa_value_kind(documents) != OA_KIND_MAP)
        return oa_fail(err, OA_ERR_INVALID, "the documents must be a map from keys to values");
    for (size_t i = 0; i < oa_value_count(documents); i++)
        OA_TRY(check_key_value(oa_value_key_at(documents, i), "document's key", err));
    return OA__STORE_CALL(store, put, err, collection, documents, run_id);
}

oa_status oa__store_put_json(oa_store *store, const char *collection, const oa_value *puts,
                             oa_error **err) {
    if (store->put_json)
        return store->put_json(store->backend.data, collection, puts, err);
    for (size_t i = 0; i < oa_value_count(puts); i++) {
        const oa_value *put = oa_value_at(puts, i);
        const oa_value *json = oa_value_at(put, 1);
        OA_AUTO(oa_value) document = NULL;
        OA_AUTO(oa_value) documents = NULL;
        OA_TRY(oa_value_parse_json(oa_value_string(json), oa_value_count(json), &document, err));
        OA_TRY(oa_value_put(&documents, oa_value_at(put, 0), document, err));
        OA_TRY(
            oa_store_put(store, collection, documents, oa_value_string(oa_value_at(put, 2)), err));
    }
    return OA_OK;
}

oa_status oa_store_get(oa_store *store, const char *collection, const char *key, oa_value **out,
                       oa_error **err) {
    *out = NULL;
    OA_TRY(OA__STORE_HAS(store, get, err));
    OA_TRY(check_place(collection, key, err));
    return OA__STORE_CALL(store, get, err, collection, key, out);
}

oa_status oa_store_scan(oa_store *store, const char *collection, const char *prefix,
                        const char *after, size_t limit, oa_value **out, oa_error **err) {
    *out = NULL;
    prefix = prefix ? prefix : "";
    OA_TRY(OA__STORE_HAS(store, scan, err));
    OA_TRY(check_place(collection, prefix, err));
    if (limit == 0)
        return oa_fail(err, OA_ERR_INVALID, "a page must hold at least one document");
    if (after)
        OA_TRY(check_key(after, "document's key", err));
    /* Keys hold no NUL, so none lies between `after` and `after` with a 1 appended. */
    OA__AUTO(char)
    from = after && strcmp(after, prefix) >= 0 ? oa__format("%s\x01", after) : oa__strdup(prefix);
    OA_TRY(oa__made(from, err));
    return OA__STORE_CALL(store, scan, err, collection, prefix, from, limit, out);
}

oa_status oa_store_add(oa_store *store, const char *collection, const char *key, int64_t amount,
                       int64_t ceiling, int64_t *total, oa_error **err) {
    OA_TRY(OA__STORE_HAS(store, add, err));
    OA_TRY(check_place(collection, key, err));
    int64_t sum = 0;
    OA_TRY(OA__STORE_CALL(store, add, err, collection, key, amount, ceiling, &sum));
    if (total)
        *total = sum;
    return OA_OK;
}
