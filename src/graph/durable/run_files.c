/* Saves and loads the files that a run was given, for admit.c, session.c and evaluations. It trusts
 * the paths in a store, since only a host that allowed paths can have put one there. */
#include "graph/durable/run_files.h"

#include "base/memory.h"
#include "base/value/builders.h"
#include "graph/durable/store_handle.h"

#define COLLECTION "oa.files"

static char *key_of(const oa_value *run_id, const oa_value *hash) {
    return oa__format("%s %s", oa_value_string(run_id), oa_value_string(hash));
}

static oa_status load_bytes(oa_store *store, const oa_value *hash, oa_value **source,
                            oa_error **err) {
    const oa_value *run_id = oa__field_text(*source, "run");
    if (!run_id || !store->backend.get)
        return OA_OK;
    OA__AUTO(char) key = key_of(run_id, hash);
    OA_TRY(oa__made(key, err));
    OA_AUTO(oa_value) data = NULL;
    OA_TRY(oa_store_get(store, COLLECTION, key, &data, err));
    return data ? oa_value_set(source, "data", data, err) : OA_OK;
}

static oa_status load(oa__files *files, oa_store *store, const oa_value *record, bool copies,
                      oa_error **err) {
    const oa_value *listed = oa_value_get(record, "files");
    for (size_t i = 0; oa_value_key_at(listed, i); i++) {
        OA_AUTO(oa_value) source = oa_value_ref(oa_value_at(listed, i));
        OA_TRY(load_bytes(store, oa_value_key_at(listed, i), &source, err));
        if (copies && oa_value_get(source, "data"))
            OA_TRY(oa_value_remove(&source, "run", err));
        OA_TRY(oa_value_put(&files->sources, oa_value_key_at(listed, i), source, err));
    }
    return OA_OK;
}

oa_status oa__run_files_load(oa__files *files, oa_store *store, const oa_value *record,
                             oa_error **err) {
    return load(files, store, record, false, err);
}

oa_status oa__run_files_load_copies(oa__files *files, oa_store *store, const char *id,
                                    oa_error **err) {
    OA_AUTO(oa_value) original = NULL;
    OA_TRY(oa_store_load_run(store, id, &original, err));
    return load(files, store, original, true, err);
}

oa_status oa__run_files_load_session(oa__files *files, const oa_value *session, oa_error **err) {
    const oa_value *kept = oa_value_get(session, "files");
    for (size_t i = 0; oa_value_key_at(kept, i); i++) {
        const oa_value *own = oa_value_find(files->sources, oa_value_key_at(kept, i));
        if (!oa_value_get(own, "path") && !oa_value_get(own, "data"))
            OA_TRY(
                oa_value_put(&files->sources, oa_value_key_at(kept, i), oa_value_at(kept, i), err));
    }
    return OA_OK;
}

static bool is_unsaved(const oa_value *source) {
    return oa_value_get(source, "data") && !oa_value_get(source, "run");
}

oa_status oa__run_files_list(const oa__files *files, const oa_value *run_id, oa_value **out,
                             oa_error **err) {
    for (size_t i = 0; i < oa_value_count(files->sources); i++) {
        const oa_value *source = oa_value_at(files->sources, i);
        OA_AUTO(oa_value) entry =
            oa_value_pack("{s:v?, s:v?}", "path", oa_value_get(source, "path"), "run",
                          is_unsaved(source) ? run_id : oa_value_get(source, "run"));
        OA_TRY(oa_value_put(out, oa_value_key_at(files->sources, i), entry, err));
    }
    return OA_OK;
}

static oa_status list_unsaved(const oa__files *files, const oa_value *run_id, oa_value **documents,
                              oa_error **err) {
    for (size_t i = 0; i < oa_value_count(files->sources); i++) {
        const oa_value *source = oa_value_at(files->sources, i);
        if (!is_unsaved(source))
            continue;
        OA__AUTO(char) key = key_of(run_id, oa_value_key_at(files->sources, i));
        OA_TRY(oa__made(key, err));
        OA_TRY(oa_value_set(documents, key, oa_value_get(source, "data"), err));
    }
    return OA_OK;
}

oa_status oa__run_files_claim(const oa__files *files, oa_store *store, const oa_value *record,
                              oa_error **err) {
    OA_AUTO(oa_value) documents = NULL;
    if (store->claim_with)
        OA_TRY(list_unsaved(files, oa_value_get(record, "run_id"), &documents, err));
    if (!documents)
        return oa_store_save(store, record, OA_SAVE_CLAIM, err);
    OA_TRY(oa__store_check_record(record, err));
    return store->claim_with(store->backend.data, record, COLLECTION, documents, err);
}

oa_status oa__run_files_save(const oa__files *files, oa_store *store, const oa_value *run_id,
                             oa_error **err) {
    OA_AUTO(oa_value) documents = NULL;
    if (!store->claim_with && store->backend.put)
        OA_TRY(list_unsaved(files, run_id, &documents, err));
    return documents ? oa_store_put(store, COLLECTION, documents, oa_value_string(run_id), err)
                     : OA_OK;
}

typedef struct gathering {
    const oa__files *files;
    const oa_value *run_id;
    const oa_value
        *earlier; /* the session's files until now, which other turns may have added to */
    oa_value *found;
} gathering;

static oa_status gather(gathering *self, const oa_value *value, oa_error **err) {
    if (!oa__is_file(value)) {
        for (size_t i = 0; oa_value_at(value, i); i++)
            OA_TRY(gather(self, oa_value_at(value, i), err));
        return OA_OK;
    }
    const oa_value *hash = oa_value_get(value, "sha256");
    const oa_value *earlier = oa_value_find(self->earlier, hash);
    const oa_value *own = oa_value_find(self->files->sources, hash);
    OA_AUTO(oa_value) source = oa_value_ref(own && !oa_value_get(earlier, "data") ? own : earlier);
    if (is_unsaved(source))
        OA_TRY(oa_value_set(&source, "run", self->run_id, err));
    return source ? oa_value_put(&self->found, hash, source, err) : OA_OK;
}

oa_status oa__run_files_save_session(const oa__files *files, const oa_value *run_id,
                                     oa_value **session, oa_error **err) {
    gathering self = {files, run_id, oa_value_get(*session, "files"), oa_value_new_map()};
    if (!files->sources && !self.earlier)
        return OA_OK;
    oa_status status = gather(&self, oa_value_get(*session, "state"), err);
    OA_AUTO(oa_value) found = self.found;
    OA_TRY(status);
    return oa_value_equal(found, self.earlier) ? OA_OK : oa_value_set(session, "files", found, err);
}
