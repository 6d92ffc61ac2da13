/* oa_index_update(), for hosts and `oa index`: brings an index into line with its files.
 *
 * Vectors are saved as they arrive, and a file replaces its earlier passages in one transaction
 * once it has all of them. So a search never sees half a file, and a kill loses only the
 * requests in flight. What is gone is dropped last, so a file that has only moved finds its
 * vectors. */
#include "base/error.h"
#include "base/options.h"
#include "base/text.h"
#include "base/value/builders.h"
#include "document/files.h"
#include "graph/durable/lease.h"
#include "index/handle.h"

#include <string.h>

typedef struct updating {
    oa_index *index;
    oa_index_update_request request;
    oa__passage_store *store;
    oa__shard_key shard;
    oa__embedding embedding;
    oa_value *files;   /* as oa__index_find_files() gives them */
    oa_value *stored;  /* from a file's name to its row of oa__sources_list(), under this model */
    oa_value *known;   /* the same under any model */
    oa_value *pending; /* sources that wait for enough passages to fill the requests */
    size_t pending_passages;
    oa_value *gone; /* the ids of the sources to drop */
    oa_value *report;
} updating;

static void updating_clear(updating *self) {
    oa_value_free(self->files);
    oa_value_free(self->stored);
    oa_value_free(self->known);
    oa_value_free(self->pending);
    oa_value_free(self->gone);
    oa_value_free(self->report);
}

static oa_status count(updating *self, const char *key, int64_t more, oa_error **err) {
    oa_value *total = oa_value_new_int(oa_value_int(oa_value_get(self->report, key)) + more);
    return oa_value_set_take(&self->report, key, &total, err);
}

static oa_status tell(updating *self, const oa_value *name, const char *status, const char *problem,
                      oa_error **err) {
    OA_TRY(count(self, status, 1, err));
    if (!self->request.visit)
        return OA_OK;
    OA_AUTO(oa_value) news =
        oa_value_pack("{s:v, s:s, s:s?}", "source", name, "status", status, "problem", problem);
    OA_TRY(oa__made(news, err));
    return oa__error_settle(err, self->request.visit(news, self->request.data, err));
}

static oa_status drop(updating *self, const oa_value *name, oa_error **err) {
    const oa_value *id = oa_value_at(oa_value_find(self->stored, name), 0);
    return id ? oa_value_append(&self->gone, id, err) : OA_OK;
}

/* Embedding and saving. */

/* `wanted` maps the decimal of a vector's key to [key, text]. */
static oa_status want_vectors(updating *self, const oa_value *source, oa_value **wanted,
                              oa_error **err) {
    for (size_t i = 0; i < oa__source_count(source); i++) {
        int64_t key = oa_value_int(oa__source_vector_key(source, i));
        OA_AUTO(oa_value) vector = NULL;
        OA_TRY(oa__vector_load(self->store, key, &vector, err));
        if (vector)
            continue;
        oa_value *entry = oa_value_pack("[I, v]", key, oa__source_text(source, i));
        OA_TRY(oa_value_set_take(wanted, oa__decimal_of(key).text, &entry, err));
    }
    return OA_OK;
}

static oa_status add_codes(updating *self, oa_value **sources, oa_error **err) {
    OA_AUTO(oa_value) wanted = NULL;
    for (size_t i = 0; i < oa_value_count(*sources); i++)
        OA_TRY(want_vectors(self, oa_value_at(*sources, i), &wanted, err));
    OA_TRY(oa__embed_and_save(&self->embedding, self->store, &self->shard, wanted, err));
    for (size_t i = 0; i < oa_value_count(*sources); i++) {
        OA_AUTO(oa_value) source = oa_value_ref(oa_value_at(*sources, i));
        OA_TRY(oa__source_set_codes(self->store, &source, err));
        OA_TRY(oa_value_set_at(sources, i, source, err));
    }
    return OA_OK;
}

static oa_status save(updating *self, const oa_value *sources, oa_error **err);

/* The model refused a request, as it does a text that is too long. Halving finds whose that is. */
static oa_status save_apart(updating *self, const oa_value *sources, const oa_error *refusal,
                            oa_error **err) {
    size_t half = oa_value_count(sources) / 2;
    if (half == 0) {
        size_t length = 0;
        const char *text = oa__error_text(refusal, &length);
        OA__AUTO(char) problem = oa__format("the model refused it: %.300s", text);
        OA_TRY(oa__made(problem, err));
        return tell(self, oa_value_get(oa_value_at(sources, 0), "name"), "failed", problem, err);
    }
    OA_AUTO(oa_value) first = oa_value_ref(sources);
    OA_AUTO(oa_value) second = oa_value_ref(sources);
    OA_TRY(oa_value_slice(&first, 0, half, err));
    OA_TRY(oa_value_slice(&second, half, SIZE_MAX, err));
    OA_TRY(save(self, first, err));
    return save(self, second, err);
}

static oa_status save(updating *self, const oa_value *sources, oa_error **err) {
    OA_AUTO(oa_value) coded = oa_value_ref(sources);
    OA_AUTO(oa_error) failure = NULL;
    if (self->index->embedder && add_codes(self, &coded, &failure) != OA_OK) {
        const char *category = oa_error_category(failure);
        if (!category || strcmp(category, "provider_invalid_request") != 0)
            return oa__fail_again(err, failure);
        /* A model that refuses even the sample would refuse every file. */
        OA_TRY(oa__index_check_model(&self->embedding, err));
        return save_apart(self, sources, failure, err);
    }
    OA_TRY(oa__shard_write(self->store, &(oa__shard_change){self->shard, .sources = coded}, err));
    for (size_t i = 0; i < oa_value_count(sources); i++) {
        const oa_value *name = oa_value_get(oa_value_at(sources, i), "name");
        OA_TRY(tell(self, name, oa_value_find(self->known, name) ? "changed" : "added",
                    oa_value_string(oa_value_get(oa_value_at(sources, i), "omission")), err));
    }
    return OA_OK;
}

static oa_status save_pending(updating *self, oa_error **err) {
    OA_AUTO(oa_value) sources = OA_MOVE(self->pending);
    self->pending_passages = 0;
    return sources ? save(self, sources, err) : OA_OK;
}

/* Reading. */

/* Gives NULL if the file is stored as it now is. */
static oa_status read_source(const updating *self, const oa_value *name, const char *path,
                             oa_value **out, oa_error **err) {
    OA__BUFFER(bytes);
    OA_TRY(oa__document_read(path, &bytes, err));
    OA_AUTO(oa_value) hash = oa__file_hash(&bytes);
    OA_TRY(oa__made(hash, err));
    OA__AUTO(char) whole = oa__format("%s %s", oa_value_string(hash), self->index->chunking);
    OA_TRY(oa__made(whole, err));
    if (oa__value_is(oa_value_at(oa_value_find(self->stored, name), 3), whole))
        return OA_OK;
    OA_AUTO(oa_value) digest = oa_value_new_string(whole);
    OA_AUTO(oa_value) text = NULL;
    OA_AUTO(oa_value) omission = NULL;
    OA_AUTO(oa_value) results = NULL;
    OA_TRY(oa__made(digest, err));
    OA_TRY(oa__document_text(oa__buffer_text(&bytes), bytes.length, path, self->request.cancel,
                             &text, &omission, err));
    OA_TRY(oa__cut_text(self->index, text, name, &results, err));
    if (oa_value_count(results) == 0)
        return oa_fail_with(err, OA_ERR_INVALID, &(oa_error_options){.type = OA__DOCUMENT_NO_TEXT},
                            "it has no text");
    OA_TRY(oa__source_new(&self->shard, name, digest, results, out, err));
    return omission ? oa_value_set(out, "omission", omission, err) : OA_OK;
}

static oa_status pass_over(updating *self, const oa_value *name, const oa_error *failure,
                           oa_error **err) {
    OA_TRY(oa_cancel_check(self->request.cancel, err));
    if (oa_error_status(failure) == OA_ERR_NOMEM)
        return oa__nomem(err);
    const char *type = oa_error_type(failure);
    bool has_no_text = type && (strcmp(type, OA__DOCUMENT_NO_TEXT) == 0 ||
                                strcmp(type, OA__DOCUMENT_UNSUPPORTED) == 0);
    if (has_no_text)
        OA_TRY(drop(self, name, err));
    return tell(self, name, has_no_text ? "skipped" : "failed", oa_error_summary(failure), err);
}

static oa_status update_file(updating *self, const oa_value *name, const oa_value *path,
                             oa_error **err) {
    OA_TRY(oa_cancel_check(self->request.cancel, err));
    if (!oa_value_string(path))
        return tell(self, name, "failed", oa_value_string(oa_value_get(path, "problem")), err);
    OA_AUTO(oa_value) source = NULL;
    OA_AUTO(oa_error) failure = NULL;
    if (read_source(self, name, oa_value_string(path), &source, &failure) != OA_OK)
        return pass_over(self, name, failure, err);
    if (!source)
        return tell(self, name, "unchanged", NULL, err);
    if (self->pending_passages + oa__source_count(source) >
        (size_t)OA__EMBED_REQUESTS * OA__EMBED_BATCH)
        OA_TRY(save_pending(self, err));
    self->pending_passages += oa__source_count(source);
    return oa_value_append(&self->pending, source, err);
}

/* The whole update. */

static oa_status list_known(updating *self, const oa_value *shard, oa_error **err) {
    bool is_current = oa__field_is(shard, "model", self->shard.model);
    OA_AUTO(oa_value) rows = NULL;
    OA_TRY(oa__sources_list(self->store, oa_value_int(oa_value_get(shard, "number")), &rows, err));
    for (size_t i = 0; i < oa_value_count(rows); i++) {
        const oa_value *row = oa_value_at(rows, i);
        OA_TRY(oa_value_put(&self->known, oa_value_at(row, 1), row, err));
        OA_TRY(is_current ? oa_value_put(&self->stored, oa_value_at(row, 1), row, err)
                          : oa_value_append(&self->gone, oa_value_at(row, 0), err));
    }
    return OA_OK;
}

static oa_status update_files(updating *self, oa_error **err) {
    for (size_t i = 0; i < oa_value_count(self->files); i++)
        OA_TRY(
            update_file(self, oa_value_key_at(self->files, i), oa_value_at(self->files, i), err));
    for (size_t i = 0; i < oa_value_count(self->known); i++) {
        const oa_value *name = oa_value_key_at(self->known, i);
        OA_AUTO(oa_value) path = NULL;
        if (oa_value_find(self->files, name))
            continue;
        if (self->request.only != OA_ON)
            OA_TRY(oa__index_locate_file(self->index, name, &path, err));
        if (!path)
            OA_TRY(drop(self, name, err));
        OA_TRY(path ? update_file(self, name, path, err) : tell(self, name, "removed", NULL, err));
    }
    OA_TRY(save_pending(self, err));
    OA_TRY(oa__shard_write(
        self->store, &(oa__shard_change){self->shard, .chunking = self->index->chunking}, err));
    return oa__sources_remove(self->store, self->gone, err);
}

static oa_status count_passages(updating *self, oa_error **err) {
    OA_AUTO(oa_value) shards = NULL;
    OA_TRY(oa__shards_list(self->store, self->shard.name, NULL, &shards, err));
    for (size_t i = 0; i < oa_value_count(shards); i++)
        OA_TRY(count(self, "passages",
                     oa_value_int(oa_value_get(oa_value_at(shards, i), "added")) -
                         oa_value_int(oa_value_get(oa_value_at(shards, i), "removed")),
                     err));
    return OA_OK;
}

static oa_status update(updating *self, oa_error **err) {
    if (self->request.rebuild == OA_ON) {
        OA_TRY(oa__shards_outdate(self->store, self->shard.name, err));
        OA_TRY(oa__index_forget_model(self->index, err));
    }
    OA_AUTO(oa_value) shards = NULL;
    OA_TRY(oa__shards_list(self->store, self->shard.name, NULL, &shards, err));
    bool has_files = oa_value_count(self->request.paths) > 0;
    for (size_t i = 0; i < oa_value_count(shards); i++) {
        const oa_value *shard = oa_value_at(shards, i);
        if (oa__field_is(shard, "owner", OA__FILES_OWNER)) {
            has_files = true;
            OA_TRY(list_known(self, shard, err));
        }
    }
    if (has_files)
        OA_TRY(update_files(self, err));
    for (size_t i = 0; i < oa_value_count(shards); i++) {
        const oa_value *shard = oa_value_at(shards, i);
        if (!oa__field_is(shard, "owner", OA__FILES_OWNER) &&
            !oa__field_is(shard, "model", self->shard.model))
            OA_TRY(oa__memories_move(&self->embedding, self->store, shard, err));
    }
    return count_passages(self, err);
}

static oa_status begin(updating *self, oa__lease *lease, oa_error **err) {
    oa_index *index = self->index;
    self->shard = oa__shard_key_of(index, OA__FILES_OWNER);
    self->embedding = (oa__embedding){index, .cancel = self->request.cancel};
    OA_TRY(oa__passages_of(index, &self->store, err));
    bool is_known = index->allows_empty || oa_value_count(self->request.paths) > 0;
    if (!is_known)
        OA_TRY(oa__shards_exist(self->store, self->shard.name, &is_known, err));
    if (!is_known)
        return oa_fail(err, OA_ERR_INVALID, "the index \"%s\" is new: name its files or folders",
                       self->shard.name);
    OA_TRY(
        oa__index_find_files(index, self->request.paths, self->request.cancel, &self->files, err));
    oa_status status = oa__lease_take(lease, index->store, "index", index->name, 0, NULL, err);
    if (status == OA_ERR_CONFLICT)
        return oa_fail(err, status, "the index \"%s\" is being updated already", self->shard.name);
    OA_TRY(status);
    OA_TRY(oa__index_note_builder(index, self->request.rebuild == OA_ON, err));
    self->report =
        oa_value_pack("{s:i, s:i, s:i, s:i, s:i, s:i, s:i}", "added", 0, "changed", 0, "unchanged",
                      0, "removed", 0, "skipped", 0, "failed", 0, "passages", 0);
    return oa__made(self->report, err);
}

oa_status oa_index_update_sized(oa_index *index, const oa_index_update_request *request,
                                size_t size, oa_value **report, oa_error **err) {
    *report = NULL;
    __attribute__((cleanup(updating_clear))) updating self = {index};
    OA_TRY(OA__READ_OPTIONS(self.request, request, size, err));
    if (!index)
        return oa_fail(err, OA_ERR_INVALID, "the index is NULL");
    OA__LEASE(lease);
    OA_TRY(begin(&self, &lease, err));
    OA_AUTO(oa_error) failure = NULL;
    oa_status status = update(&self, &failure);
    oa__map_put(&self.report, "embedded", oa_value_new_int(self.embedding.texts));
    oa__embedding_put_usage(&self.embedding, &self.report);
    *report = OA_MOVE(self.report);
    return status ? oa__fail_again(err, failure) : oa__made(*report, err);
}
