/* Finds the stored session of an owner, and chooses the key of a new one. session.c and the harness
 * call it. It assumes little of the store: a backend may keep only the specification's four fields
 * of a record, and may ignore its `version`. */
#include "graph/durable/session_owner.h"

#include "base/buffer.h"
#include "base/error.h"
#include "base/value/value.h"
#include "graph/build/definition.h"
#include "graph/durable/lease.h"
#include "graph/durable/store_handle.h"
#include "graph/run/isolation.h"

#include <string.h>

/* Held on a plain id, and only while it is decided whose key that is. */
#define LEASE_ID "session id"
#define MAX_ID_WAIT_MS 60000

oa_status oa__session_owner(const oa_graph *graph, const oa_value *session_id, const oa_value *run,
                            const oa_value *metadata, oa_value **out, oa_error **err) {
    const oa_value *stored = oa_value_get(run, "session_owner");
    if (oa_value_string(oa_value_get(stored, "id"))) {
        *out = oa_value_ref(stored);
        return OA_OK;
    }
    OA_AUTO(oa_value) values = NULL;
    OA_TRY(
        oa__isolation_values(graph, run ? oa_value_get(run, "metadata") : metadata, &values, err));
    const oa_value *name = graph->session.name ? graph->session.name : graph->name;
    *out = oa_value_pack("{s:v, s:v, s:v}", "name", name, "id", session_id, "metadata", values);
    return oa__made(*out, err);
}

oa_status oa__session_own_key(const oa_value *owner, oa_value **out, oa_error **err) {
    char digest[OA__ISOLATION_KEY_SIZE];
    OA_TRY(oa__isolation_key(owner, digest, err));
    OA__BUFFER(key);
    oa__buffer_format(&key, "%s~%s", oa_value_string(oa_value_get(owner, "id")), digest);
    return oa__buffer_to_value(&key, out, err);
}

/* Such an id could be another owner's own key, so it is never used as a key itself. */
static bool looks_like_own_key(const oa_value *id) {
    const char *tilde = strrchr(oa_value_string(id), '~');
    return tilde && strlen(tilde) == OA__ISOLATION_KEY_SIZE &&
           strspn(tilde + 1, "0123456789abcdef") == OA__ISOLATION_KEY_SIZE - 1;
}

static bool has_tenant(const oa_value *owner) {
    return oa_value_count(oa_value_get(owner, "metadata")) > 0;
}

static oa_status load(oa_store *store, const oa_value *key, oa_value **out, oa_error **err) {
    oa_value_free(OA_MOVE(*out));
    OA_TRY(oa_store_load_session(store, oa_value_string(key), out, err));
    return *out ? oa_value_set(out, "session_id", key, err) : OA_OK;
}

oa_status oa__session_write(oa_store *store, oa_value **record, oa_error **err) {
    const oa_value *version = oa_value_get(*record, "version");
    OA_AUTO(oa_value) saved = oa_value_ref(*record);
    if (version)
        OA_TRY(oa_value_set_take(&saved, "version",
                                 OA_TEMP(oa_value_new_int(oa_value_int(version) + 1)), err));
    OA_TRY(oa_store_save_session(store, *record, err));
    oa__value_assign(record, saved);
    return OA_OK;
}

static oa_status create_under_own_key(oa_store *store, oa_value **record, oa_error **err) {
    OA_AUTO(oa_value) key = NULL;
    OA_TRY(oa__session_own_key(oa_value_get(*record, "owner"), &key, err));
    OA_TRY(oa_value_set(record, "session_id", key, err));
    OA_TRY(oa_value_set_take(record, "version", OA_TEMP(oa_value_new_int(0)), err));
    return oa__session_write(store, record, err);
}

/* Saves a record under its plain id. If the backend forgets its owner, the next tenant would take
 * it for unowned, so a tenant's session then moves to its own key. */
static oa_status take_id(oa_store *store, oa_value **record, oa_error **err) {
    OA_AUTO(oa_value) owner = oa_value_ref(oa_value_get(*record, "owner"));
    const oa_value *id = oa_value_get(owner, "id");
    OA_TRY(oa_value_set(record, "session_id", id, err));
    OA_TRY(oa__session_write(store, record, err));
    if (!has_tenant(owner))
        return OA_OK;
    OA_AUTO(oa_value) kept = NULL;
    OA_TRY(load(store, id, &kept, err));
    if (!kept || oa_value_get(kept, "owner"))
        return OA_OK;
    OA_TRY(create_under_own_key(store, record, err));
    OA_TRY(oa_value_set(&kept, "state", oa_value_new_map(), err));
    OA_AUTO(oa_error) failure = NULL;
    if (oa_store_delete_session(store, oa_value_string(id), &failure) == OA_ERR_UNSUPPORTED)
        return oa_store_save_session(store, kept, err);
    return oa__fail_again(err, failure);
}

static oa_status adopt(oa_store *store, const oa_value *owner, oa_value **record, oa_error **err) {
    const oa_value *id = oa_value_get(owner, "id");
    OA__LEASE(lease);
    OA_TRY(oa__lease_take(&lease, store, LEASE_ID, id, MAX_ID_WAIT_MS, NULL, err));
    OA_TRY(load(store, id, record, err));
    if (!*record || oa_value_get(*record, "owner"))
        return OA_OK;
    OA_TRY(oa_value_set(record, "owner", owner, err));
    return take_id(store, record, err);
}

static bool is_owned_by(const oa_value *record, const oa_value *owner) {
    return oa_value_equal(oa_value_get(record, "owner"), owner);
}

static oa_status load_by_own_key(oa_store *store, const oa_value *owner, oa_value **out,
                                 oa_error **err) {
    OA_AUTO(oa_value) key = NULL;
    OA_TRY(oa__session_own_key(owner, &key, err));
    return load(store, key, out, err);
}

oa_status oa__session_find(oa_store *store, const oa_value *owner, oa_value **out, bool *id_is_free,
                           oa_error **err) {
    const oa_value *id = oa_value_get(owner, "id");
    OA_AUTO(oa_value) record = NULL;
    *id_is_free = false;
    if (looks_like_own_key(id))
        return load_by_own_key(store, owner, out, err);
    OA_TRY(load(store, id, &record, err));
    *id_is_free = !record;
    /* An owner got its own key if another had the id, perhaps since removed, or by take_id(). */
    bool may_have_own_key =
        oa_value_get(record, "owner") || store->backend.remove_session || has_tenant(owner);
    if (may_have_own_key && !is_owned_by(record, owner))
        OA_TRY(load_by_own_key(store, owner, out, err));
    if (*out)
        return OA_OK;
    /* A tenant takes it at once, so that no other sees it. Any other run does so by saving it. */
    if (record && !oa_value_get(record, "owner") && has_tenant(owner))
        OA_TRY(adopt(store, owner, &record, err));
    if (!oa_value_get(record, "owner") || is_owned_by(record, owner))
        *out = OA_MOVE(record);
    return OA_OK;
}

oa_status oa__session_create(oa_store *store, bool id_is_free, oa_value **record, oa_error **err) {
    OA_AUTO(oa_value) owner = oa_value_ref(oa_value_get(*record, "owner"));
    const oa_value *id = oa_value_get(owner, "id");
    if (!id_is_free)
        return create_under_own_key(store, record, err);
    OA__LEASE(lease);
    OA_AUTO(oa_value) other = NULL;
    /* The version keeps two owners from taking one id. Tenants do not rely on a backend for that.
     */
    if (has_tenant(owner)) {
        OA_TRY(oa__lease_take(&lease, store, LEASE_ID, id, MAX_ID_WAIT_MS, NULL, err));
        OA_TRY(load(store, id, &other, err));
    }
    if (other)
        return oa__fail_as(err, "session_write_conflict", NULL,
                           "session \"%.200s\" was begun by someone else meanwhile",
                           oa_value_string(id));
    OA_TRY(oa_value_set_take(record, "version", OA_TEMP(oa_value_new_int(0)), err));
    return take_id(store, record, err);
}
