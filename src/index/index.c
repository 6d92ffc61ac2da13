/* Opens an index, and embeds texts for the rest of this folder. Hosts and the pipeline loader call
 * it. It reads nothing from the store, so a file loads whether or not its indexes are built. */
#include "base/error.h"
#include "base/options.h"
#include "base/text.h"
#include "base/value/builders.h"
#include "graph/run/invocation.h"
#include "index/handle.h"
#include "index/vectors.h"
#include "retrieval/call.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* The server is left out, so that a model can move to another. */
static oa_status name_model(oa_index *index, oa_error **err) {
    if (!index->embedder)
        return oa__made(index->model = oa__strdup("no model #"), err);
    const oa__model_layer *provider = oa__model_layer_provider(OA__LAYER(index->embedder));
    const oa_value *name = oa__field_text(provider->identity, "model");
    OA_AUTO(oa_value) all = oa_value_pack("[v, v, t, b]", name, index->embed_config,
                                          oa__provider_prefixes(provider), provider->is_canned);
    char digest[OA__ISOLATION_KEY_SIZE];
    OA_TRY(oa__made(all, err));
    OA_TRY(oa__isolation_key(all, digest, err));
    index->model =
        oa__format("%s \"%s\" #%s", provider->is_canned ? "a scripted model" : "the model",
                   name ? oa_value_string(name) : "", digest);
    return oa__made(index->model, err);
}

static oa_status set_chunking(oa_index *index, const oa_index_options *options, oa_error **err) {
    index->chunk_size = options->chunk_size ? options->chunk_size : OA__DEFAULT_CHUNK_SIZE;
    index->chunk_overlap = options->chunk_size || options->chunk_overlap
                               ? options->chunk_overlap
                               : OA__DEFAULT_OVERLAP(index->chunk_size);
    if (index->chunk_size > OA__MAX_CHUNK_SIZE || index->chunk_overlap >= index->chunk_size)
        return oa_fail(err, OA_ERR_INVALID,
                       "a chunk's size must be at most %d, and above its overlap",
                       OA__MAX_CHUNK_SIZE);
    index->chunking =
        oa__format("size %zu and overlap %zu", index->chunk_size, index->chunk_overlap);
    return oa__made(index->chunking, err);
}

static oa_status set_folder(oa_index *index, const char *folder, oa_error **err) {
    char absolute[PATH_MAX];
    if (!realpath(folder ? folder : ".", absolute))
        return oa__fail_errno(err, OA_ERR_IO, errno, "the folder of the index");
    index->folder = oa__format("%s%s", absolute, absolute[1] ? "/" : "");
    return oa__made(index->folder, err);
}

oa_status oa_index_open_sized(const oa_index_options *options, size_t size, size_t retry_size,
                              oa_index **out, oa_error **err) {
    *out = NULL;
    oa_index_options known;
    OA_TRY(OA__READ_OPTIONS(known, options, size, err));
    if (!known.name || !*known.name || strlen(known.name) > OA_STORE_MAX_KEY_BYTES)
        return oa_fail(err, OA_ERR_INVALID, "an index needs a name, of at most %d bytes",
                       OA_STORE_MAX_KEY_BYTES);
    OA_AUTO(oa_index) index = OA__NEW(oa_index);
    OA_TRY(oa__made(index, err));
    *index = (oa_index){.refs = 1,
                        .name = oa_value_new_string(known.name),
                        .store = oa_store_ref(known.store),
                        .embedder = oa_embedder_ref(known.embedder),
                        .reranker = oa_reranker_ref(known.reranker),
                        .embed_config = oa__present(known.embed_config)
                                            ? oa_value_ref(known.embed_config)
                                            : oa_value_new_map(),
                        .rerank_config = oa_value_ref(known.rerank_config),
                        .retries_embedding = known.embed_retry != NULL,
                        .retries_reranking = known.rerank_retry != NULL,
                        .isolate_by = oa_value_ref(known.isolate_by),
                        .allows_empty = known.allow_empty == OA_ON,
                        .mutex = PTHREAD_MUTEX_INITIALIZER};
    OA_TRY(oa__made(index->name, err));
    OA_TRY(OA__READ_OPTIONS(index->embed_retry, known.embed_retry, retry_size, err));
    OA_TRY(OA__READ_OPTIONS(index->rerank_retry, known.rerank_retry, retry_size, err));
    OA_TRY(set_chunking(index, &known, err));
    OA_TRY(set_folder(index, known.directory, err));
    OA_TRY(name_model(index, err));
    *out = OA_MOVE(index);
    return OA_OK;
}

void oa_index_free(oa_index *index) {
    if (!index || !oa__release(&index->refs))
        return;
    for (size_t i = 0; i < OA__CACHED_SHARDS; i++)
        oa_value_free(index->cache[i].rows);
    oa_value_free(index->name);
    oa_store_free(index->store);
    oa_embedder_free(index->embedder);
    oa_reranker_free(index->reranker);
    oa_value_free(index->embed_config);
    oa_value_free(index->rerank_config);
    oa_value_free(index->isolate_by);
    oa__free(index->folder);
    oa__free(index->model);
    oa__free(index->chunking);
    oa__free(index->pipeline);
    pthread_mutex_destroy(&index->mutex);
    oa__free(index);
}

oa_status oa__passages_of(const oa_index *index, oa__passage_store **out, oa_error **err) {
    if (!index->store)
        return oa_fail_with(err, OA_ERR_NOT_FOUND, &(oa_error_options){.type = OA__INDEX_NOT_BUILT},
                            "the index \"%s\" is kept in a store, and there is none",
                            oa_value_string(index->name));
    return oa__passage_store_of(index->store, out, err);
}

oa_status oa__memory_owner(const oa_index *index, const oa_step *step, const oa_value *metadata,
                           char owner[OA__ISOLATION_KEY_SIZE], oa_error **err) {
    OA_AUTO(oa_value) values = NULL;
    if (step && step->dispatch)
        OA_TRY(
            oa__isolation_values(step->dispatch->frame->invocation->graph, metadata, &values, err));
    else
        OA_TRY(oa__isolation_values_by(index->isolate_by, metadata, &values, err));
    return oa__isolation_key(values, owner, err);
}

static oa_value *to_vector(const oa_value *numbers, const void *unused) {
    (void)unused;
    return oa__vector_from_list(numbers);
}

oa_status oa__embedding_expect(oa__embedding *embedding, int64_t dimensions, oa_error **err) {
    if (!embedding->dimensions)
        embedding->dimensions = dimensions;
    if (!dimensions || dimensions == embedding->dimensions)
        return OA_OK;
    return oa_fail_with(err, OA_ERR_CONFLICT, &(oa_error_options){.type = OA__INDEX_NOT_BUILT},
                        OA__OTHER_DIMENSIONS, oa_value_string(embedding->index->name),
                        embedding->dimensions, dimensions);
}

oa_status oa__embed_unchecked(oa__embedding *embedding, const oa_value *texts,
                              const char *input_type, oa_value **out, oa_error **err) {
    const oa_index *index = embedding->index;
    OA_AUTO(oa_value) config = oa_value_ref(index->embed_config);
    OA_TRY(oa_value_set_take(&config, "input_type", OA_TEMP(oa_value_new_string(input_type)), err));
    oa_embed_request request = {texts, config,
                                index->retries_embedding ? &index->embed_retry : NULL,
                                embedding->step, embedding->cancel};
    OA_AUTO(oa_value) response = NULL;
    OA_TRY(oa__embed_off_record(index->embedder, &request, &response, err));
    embedding->input_tokens +=
        oa_value_int(oa_value_get(oa_value_get(response, "usage"), "input_tokens"));
    embedding->cost += oa_value_float(oa_value_get(response, "cost"));
    embedding->has_cost |= oa_value_get(response, "cost") != NULL;
    int64_t dimensions = oa_value_int(oa_value_get(response, "dimensions"));
    if (dimensions > OA__MAX_DIMENSIONS)
        return oa_fail(err, OA_ERR_LIMIT, "an index takes vectors of at most %d dimensions",
                       OA__MAX_DIMENSIONS);
    OA_TRY(oa__embedding_expect(embedding, dimensions, err));
    *out = oa__list_convert(oa_value_get(response, "vectors"), to_vector, NULL);
    return oa__made(*out, err);
}

/* The check comes second, so that what is wrong with the model shows in the request that matters.
 */
oa_status oa__embed_texts(oa__embedding *embedding, const oa_value *texts, const char *input_type,
                          oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) vectors = NULL;
    OA_TRY(oa__embed_unchecked(embedding, texts, input_type, &vectors, err));
    embedding->texts += (int64_t)oa_value_count(texts);
    OA_TRY(oa__index_check_model(embedding, err));
    *out = OA_MOVE(vectors);
    return OA_OK;
}

void oa__embedding_put_usage(const oa__embedding *embedding, oa_value **map) {
    oa__map_put(map, "input_tokens", oa_value_new_int(embedding->input_tokens));
    if (embedding->has_cost)
        oa__map_put(map, "cost", oa_value_new_float(embedding->cost));
}
