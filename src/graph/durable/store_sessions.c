/* oa_store_find_sessions(), over any backend: lists sessions by their ids and owners, where the
 * backend knows only their keys. Hosts, `oa sessions` and erasing call it. It assumes that a
 * backend whose summaries lack the owner may still have it in the record. */
#include "graph/durable/store_sessions.h"

#include "base/value/builders.h"
#include "base/value/value.h"
#include "graph/durable/session_owner.h"
#include "graph/durable/store_handle.h"

#include <string.h>

oa_status oa__session_describe(const oa_value *session_id, const oa_value *owner, oa_value **out,
                               oa_error **err) {
    bool is_owned = oa_value_string(oa_value_get(owner, "id")) != NULL;
    OA_AUTO(oa_value) key = is_owned ? NULL : oa_value_ref(session_id);
    if (is_owned)
        OA_TRY(oa__session_own_key(owner, &key, err));
    *out = oa_value_pack("{s:v, s:v, s:v, s:v}", "session_id",
                         is_owned ? oa_value_get(owner, "id") : session_id, "name",
                         oa_value_get(owner, "name"), "isolation", oa_value_get(owner, "metadata"),
                         "key", key);
    return oa__made(*out, err);
}

typedef struct search {
    oa_store *store;
    const char *session_id;
    const oa_value *metadata;
    oa_summary_fn visit;
    void *data;
} search;

static oa_status describe(const oa_value *session, oa_value **out, oa_error **err) {
    static const char *const copied[] = {"schema_version", "version", "created_at", "updated_at",
                                         NULL};
    const oa_value *owner = oa__field(session, "owner");
    const oa_value *stored_as = oa_value_get(session, "session_id");
    OA_TRY(oa__session_describe(stored_as, owner, out, err));
    OA_AUTO(oa_value) metadata = oa_value_new_map();
    OA_AUTO(oa_value) facts = oa__map_pick(session, copied);
    OA_TRY(oa__made(facts, err));
    OA_TRY(oa_value_extend(&metadata, oa__field(session, "metadata"), err));
    OA_TRY(oa_value_extend(&metadata, oa__field(owner, "metadata"), err));
    OA_TRY(oa_value_set(out, "metadata", metadata, err));
    OA_TRY(oa_value_extend(out, facts, err));
    return oa_value_set(out, "stored_as", stored_as, err);
}

static oa_status consider(const oa_value *summary, void *data, oa_error **err) {
    const search *wanted = data;
    const char *stored_as = oa_value_string(oa_value_get(summary, "session_id"));
    OA_AUTO(oa_value) record = NULL;
    /* A session that is damaged can still be listed, and so erased. */
    if (stored_as && !oa_value_get(summary, "owner") &&
        oa_store_load_session(wanted->store, stored_as, &record, NULL) == OA_ERR_NOMEM)
        return oa__nomem(err);
    OA_AUTO(oa_value) session = NULL;
    OA_TRY(describe(record ? record : summary, &session, err));
    if (wanted->session_id && !oa__field_is(session, "session_id", wanted->session_id) &&
        !oa__field_is(session, "key", wanted->session_id))
        return OA_OK;
    bool matches = false;
    OA_TRY(oa__store_has_metadata(session, wanted->metadata, &matches, err));
    return matches ? wanted->visit(session, wanted->data, err) : OA_OK;
}

oa_status oa_store_find_sessions(oa_store *store, const char *session_id, const oa_value *metadata,
                                 oa_summary_fn visit, void *data, oa_error **err) {
    if (oa__present(metadata) && oa_value_kind(metadata) != OA_KIND_MAP)
        return oa_fail(err, OA_ERR_INVALID, "the metadata to look for must be a map");
    search wanted = {store, session_id, metadata, visit, data};
    return oa_store_list_sessions(store, NULL, consider, &wanted, err);
}
