/* An open index, and what the files of this folder share. `err` is never NULL here. */
#ifndef OA_INDEX_HANDLE_H
#define OA_INDEX_HANDLE_H

#include "base/memory.h"
#include "graph/run/isolation.h"
#include "store/passages/passages.h"

#include <openarmature/index.h>

#include <pthread.h>

/* The type of the errors that `oa index` would put right. */
#define OA__INDEX_NOT_BUILT "index_not_built"

#define OA__MAX_TOP_K 1000
#define OA__MAX_CHUNK_SIZE 100000
#define OA__DEFAULT_CHUNK_SIZE 1200
/* The overlap that goes with a size when none is given. */
#define OA__DEFAULT_OVERLAP(size) ((size) / 8)
/* How many texts go to the model, and then to the store, at a time. */
#define OA__EMBED_BATCH 128
/* How many such requests an update has in flight. */
#define OA__EMBED_REQUESTS 4
/* For how many owners the codes stay in memory. */
#define OA__CACHED_SHARDS 64

/* What has been loaded of a shard. */
typedef struct oa__cached_shard {
    char owner[OA__ISOLATION_KEY_SIZE];
    int64_t number, added, removed;
    uint64_t used_at;
    oa_value *rows; /* as oa__codes_load() gives them */
} oa__cached_shard;

struct oa_index {
    oa__refs refs;
    oa_value *name;
    oa_store *store;
    oa_embedder *embedder;
    oa_reranker *reranker;
    oa_value *embed_config, *rerank_config;
    oa_retry_options embed_retry, rerank_retry;
    bool retries_embedding, retries_reranking;
    oa_value *isolate_by;
    char *folder; /* absolute, with no link in it and a slash at its end */
    size_t chunk_size, chunk_overlap;
    char *model;    /* all that decides its vectors, as shards store it: a name, " #", a digest */
    char *chunking; /* likewise for its passages */
    /* A pipeline's loader may set these three. */
    bool allows_empty;
    bool is_read_only; /* a memory is embedded, and not stored */
    char *pipeline;    /* the path of its file, as that was given */

    _Atomic uint64_t model_trusted_until_ns; /* for provenance.c */

    pthread_mutex_t mutex; /* for the rest */
    uint64_t searches;
    oa__cached_shard cache[OA__CACHED_SHARDS];
};

/* index.c */

OA_CHECKED oa_status oa__passages_of(const oa_index *index, oa__passage_store **out,
                                     oa_error **err);
/* Writes the owner of the memories of a step, which may be NULL, with this metadata. */
OA_CHECKED oa_status oa__memory_owner(const oa_index *index, const oa_step *step,
                                      const oa_value *metadata, char owner[OA__ISOLATION_KEY_SIZE],
                                      oa_error **err);
static inline oa__shard_key oa__shard_key_of(const oa_index *index, const char *owner) {
    return (oa__shard_key){oa_value_string(index->name), owner, index->model};
}

/* Embedding for one call of the index, with the totals of what that used. */
typedef struct oa__embedding {
    oa_index *index;
    oa_step *step;
    const oa_cancel *cancel;
    int64_t dimensions; /* that every vector must have, or 0 until the first */
    int64_t texts, input_tokens;
    double cost;
    bool has_cost;
} oa__embedding;

/* Notes that there are vectors of this size, unless it is 0, and fails if others had another. */
OA_CHECKED oa_status oa__embedding_expect(oa__embedding *embedding, int64_t dimensions,
                                          oa_error **err);
/* Gives a list with the bytes of each text's vector (vectors.h). */
OA_CHECKED oa_status oa__embed_unchecked(oa__embedding *embedding, const oa_value *texts,
                                         const char *input_type, oa_value **out, oa_error **err);
/* The same, with oa__index_check_model(). */
OA_CHECKED oa_status oa__embed_texts(oa__embedding *embedding, const oa_value *texts,
                                     const char *input_type, oa_value **out, oa_error **err);
/* Puts `input_tokens` and `cost`, as a builder of base/value/builders.h does. */
void oa__embedding_put_usage(const oa__embedding *embedding, oa_value **map);

/* provenance.c */

/* Fails if the model no longer gives the vectors that the index was built from. */
OA_CHECKED oa_status oa__index_check_model(oa__embedding *embedding, oa_error **err);
/* Makes that accept whatever the model is now. */
OA_CHECKED oa_status oa__index_forget_model(oa_index *index, oa_error **err);
/* Notes which pipeline file is building the index. Unless it `takes_over`, it is refused if that
 * would undo another's work. */
OA_CHECKED oa_status oa__index_note_builder(const oa_index *index, bool takes_over, oa_error **err);

/* requests.c: embeds a list or map of [key, text], and saves the vectors under their keys. */
OA_CHECKED oa_status oa__embed_and_save(oa__embedding *embedding, oa__passage_store *store,
                                        const oa__shard_key *shard, const oa_value *wanted,
                                        oa_error **err);

/* source.c: makes the sources that oa__shard_write() takes. */

/* Cuts a text into a list of `{text, source, page}`. */
OA_CHECKED oa_status oa__cut_text(const oa_index *index, const oa_value *text,
                                  const oa_value *source, oa_value **out, oa_error **err);
/* Makes a source of such results whose `codes` are still empty. */
OA_CHECKED oa_status oa__source_new(const oa__shard_key *shard, const oa_value *name,
                                    const oa_value *digest, const oa_value *results, oa_value **out,
                                    oa_error **err);
/* How many passages it has, the text of one, and the key of its vector. */
size_t oa__source_count(const oa_value *source);
const oa_value *oa__source_text(const oa_value *source, size_t passage);
const oa_value *oa__source_vector_key(const oa_value *source, size_t passage);
/* Sets its `codes` from vectors that the store has. */
OA_CHECKED oa_status oa__source_set_codes(oa__passage_store *store, oa_value **source,
                                          oa_error **err);
/* Embeds each source of a list, and sets its `codes` and its `vectors`. */
OA_CHECKED oa_status oa__sources_embed(oa__embedding *embedding, oa_value **sources,
                                       oa_error **err);

/* remember.c: embeds the memories of a shard of another model, and moves them to this one's. */
OA_CHECKED oa_status oa__memories_move(oa__embedding *embedding, oa__passage_store *store,
                                       const oa_value *shard, oa_error **err);

/* files.c */

/* Gives a map from the name of each file in `paths` to its path, or to `{problem}`. */
OA_CHECKED oa_status oa__index_find_files(const oa_index *index, const oa_value *paths,
                                          const oa_cancel *cancel, oa_value **out, oa_error **err);
/* Gives the path of the file that has this name, or NULL if that is gone. */
OA_CHECKED oa_status oa__index_locate_file(const oa_index *index, const oa_value *name,
                                           oa_value **out, oa_error **err);

#endif
