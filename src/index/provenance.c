/* Keeps note of what built an index: which model, whatever its name, and which pipeline file.
 * index.c and update.c call it. Both notes are documents in the store, and hold no user's text. */
#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "base/value/builders.h"
#include "index/handle.h"
#include "index/vectors.h"
#include "provider/layer.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SAMPLES "oa.index_samples"
#define BUILDERS "oa.index_builders"

/* A model is known by its vector for this text, which therefore never changes. */
#define SAMPLE_TEXT "Is this still the same model?"
/* This allows for the noise of a server's arithmetic. */
#define SAME_MODEL_SIMILARITY 0.95
#define TRUSTED_FOR_MS 60000

static oa_status put(const oa_index *index, const char *collection, const char *key,
                     const oa_value *document, oa_error **err) {
    OA_AUTO(oa_value) documents = NULL;
    OA_TRY(oa__made(document, err));
    OA_TRY(oa_value_set(&documents, key, document, err));
    return oa_store_put(index->store, collection, documents, NULL, err);
}

static oa_status key_sample(const oa_index *index, char key[OA__ISOLATION_KEY_SIZE],
                            oa_error **err) {
    OA_AUTO(oa_value) both = oa_value_pack("[v, s]", index->name, index->model);
    OA_TRY(oa__made(both, err));
    return oa__isolation_key(both, key, err);
}

static oa_status compare_sample(const oa_index *index, const oa_value *vector, oa_error **err) {
    char key[OA__ISOLATION_KEY_SIZE];
    OA_AUTO(oa_value) stored = NULL;
    OA_TRY(key_sample(index, key, err));
    OA_TRY(oa_store_get(index->store, SAMPLES, key, &stored, err));
    OA__BUFFER(bytes);
    if (!oa_value_string(stored) ||
        !oa__base64_decode(&bytes, oa_value_string(stored), oa_value_count(stored))) {
        oa__buffer_truncate(&bytes, 0);
        oa__base64_append(&bytes, oa_value_string(vector), oa_value_count(vector));
        OA_AUTO(oa_value) encoded = oa__buffer_value(&bytes);
        return put(index, SAMPLES, key, encoded, err);
    }
    OA_TRY(oa__buffer_check(&bytes, err));
    OA_AUTO(oa_value) earlier = oa__value_new_bytes(bytes.bytes, bytes.length);
    OA_TRY(oa__made(earlier, err));
    if (oa_value_equal(earlier, vector) ||
        oa__vector_similarity(earlier, vector) >= SAME_MODEL_SIMILARITY)
        return OA_OK;
    return oa_fail_with(err, OA_ERR_CONFLICT, &(oa_error_options){.type = OA__INDEX_NOT_BUILT},
                        "the index \"%s\" was built with another model of the same name: put that "
                        "back on the server, or run `oa index` with --rebuild",
                        oa_value_string(index->name));
}

oa_status oa__index_check_model(oa__embedding *embedding, oa_error **err) {
    oa_index *index = embedding->index;
    if (index->is_read_only || oa__model_layer_provider(OA__LAYER(index->embedder))->is_canned ||
        oa__monotonic_ns() < index->model_trusted_until_ns)
        return OA_OK;
    OA_AUTO(oa_value) texts = oa_value_pack("[s]", SAMPLE_TEXT);
    OA_AUTO(oa_value) vectors = NULL;
    OA_TRY(oa__made(texts, err));
    OA_TRY(oa__embed_unchecked(embedding, texts, "document", &vectors, err));
    OA_TRY(compare_sample(index, oa_value_at(vectors, 0), err));
    index->model_trusted_until_ns = oa__deadline_after(TRUSTED_FOR_MS);
    return OA_OK;
}

oa_status oa__index_forget_model(oa_index *index, oa_error **err) {
    char key[OA__ISOLATION_KEY_SIZE];
    index->model_trusted_until_ns = 0;
    OA_TRY(key_sample(index, key, err));
    return put(index, SAMPLES, key, oa_value_new_null(), err);
}

/* A file of the same name that is no longer there has only moved. */
static bool is_other_file(const char *earlier, const char *path) {
    return earlier && strcmp(earlier, path) != 0 &&
           (access(earlier, F_OK) == 0 || strcmp(basename(earlier), basename(path)) != 0);
}

oa_status oa__index_note_builder(const oa_index *index, bool takes_over, oa_error **err) {
    const char *name = oa_value_string(index->name);
    char path[PATH_MAX];
    if (!index->pipeline || !realpath(index->pipeline, path))
        return OA_OK;
    OA_AUTO(oa_value) earlier = NULL;
    OA_TRY(oa_store_get(index->store, BUILDERS, name, &earlier, err));
    OA_AUTO(oa_value) now = oa_value_pack("{s:s, s:[s, s, s]}", "pipeline", path, "settings",
                                          index->model, index->chunking, index->folder);
    OA_TRY(oa__made(now, err));
    const char *other = oa_value_string(oa_value_get(earlier, "pipeline"));
    if (takes_over || !is_other_file(other, oa_value_string(oa_value_get(now, "pipeline"))) ||
        oa_value_equal(oa_value_get(earlier, "settings"), oa_value_get(now, "settings")))
        return put(index, BUILDERS, name, now, err);
    return oa_fail(err, OA_ERR_CONFLICT,
                   "the index \"%s\" in this store was built by %s, with another model, chunk or "
                   "folder: give this one another name, or replace that with --rebuild",
                   name, other);
}
