/* How the built-in stores keep indexes. src/index/ is the one user.
 *
 *     shard    what one owner has in one index under one embedding model
 *     source   a file or a memory of a shard, which is replaced or removed whole
 *     passage  a chunk of a source. Ids only rise within a shard, and are never used again
 *     vector   an embedding, under a hash of its shard and its text, so that a source which
 *              changes or moves can use it again
 *
 * A source's id is that of its first passage, and its `codes` are the quantised vectors of all.
 * Functions that give rows give a list of lists, or NULL if there are none.
 * Threads: synchronised. */
#ifndef OA_STORE_PASSAGES_PASSAGES_H
#define OA_STORE_PASSAGES_PASSAGES_H

#include "graph/durable/memories.h"

#include <inttypes.h>

/* A shard owns this many ids, from its number times as many. */
#define OA__SHARD_IDS 68719476736
/* The owner of files. That of memories is a digest of their tenant. */
#define OA__FILES_OWNER ""

typedef struct oa__sql_store oa__passage_store;

typedef struct oa__shard_key {
    const char *name, *owner, *model;
} oa__shard_key;

/* Gives what holds a store's indexes, which lasts as long as the store. */
OA_CHECKED oa_status oa__passage_store_of(oa_store *store, oa__passage_store **out, oa_error **err);
extern const oa__passage_backend oa__sql_passage_backend, oa__memory_passage_backend;

/* Reading (read.c). */

/* Gives a list of `{number, owner, model, chunking, dimensions, added, removed}`, or NULL. The last
 * two count passages, and `chunking` is null until the shard has been finished once.
 * @param owner Those of the files and of this owner. NULL: all. */
OA_CHECKED oa_status oa__shards_list(oa__passage_store *store, const char *name, const char *owner,
                                     oa_value **out, oa_error **err);
/* Whether the index has a shard of any owner. */
OA_CHECKED oa_status oa__shards_exist(oa__passage_store *store, const char *name, bool *out,
                                      oa_error **err);
/* Gives {id, name, passages, digest, origin} for each source of a shard, by id. */
OA_CHECKED oa_status oa__sources_list(oa__passage_store *store, int64_t shard, oa_value **out,
                                      oa_error **err);
/* Gives the digest of the source with this name, or NULL. */
OA_CHECKED oa_status oa__source_digest(oa__passage_store *store, const oa__shard_key *shard,
                                       const oa_value *name, oa_value **out, oa_error **err);
/* Appends {id, codes} for each source whose id is from `first` and below `end`, by id. */
OA_CHECKED oa_status oa__codes_load(oa__passage_store *store, int64_t first, int64_t end,
                                    oa_value **rows, oa_error **err);
/* These give NULL for what has been removed. */
OA_CHECKED oa_status oa__passage_load(oa__passage_store *store, int64_t id, oa_value **out,
                                      oa_error **err);
OA_CHECKED oa_status oa__passage_load_vector(oa__passage_store *store, int64_t id, oa_value **out,
                                             oa_error **err);
OA_CHECKED oa_status oa__vector_load(oa__passage_store *store, int64_t key, oa_value **out,
                                     oa_error **err);

/* Keywords (words.c). Both look for the passages that have all of `words`, up to `limit`. */

OA_CHECKED oa_status oa__words_count(oa__passage_store *store, int64_t shard, const oa_value *words,
                                     int64_t limit, int64_t *out, oa_error **err);
/* Gives {id, weight}. A weight is positive, and compares only with the others of the call. */
OA_CHECKED oa_status oa__words_match(oa__passage_store *store, int64_t shard, const oa_value *words,
                                     int64_t limit, oa_value **out, oa_error **err);

/* Writing (write.c). */

typedef struct oa__shard_change {
    oa__shard_key shard;     /* which is made if need be */
    int64_t dimensions;      /* of the vectors; 0 if there are none */
    const oa_value *vectors; /* a list of [key, bytes] */
    /* A list of `{name, digest, origin?, codes, passages, vectors?, moves?}`, where a passage is
     * `{result, words, vector}`. Each replaces the source of its name. One that `moves` the source
     * with that id out of another shard is dropped if that is gone, or if its name is taken. */
    const oa_value *sources;
    /* Marks the shard as finished with this chunking, and outdates the owner's other shards. */
    const char *chunking;
} oa__shard_change;

#define OA__OTHER_DIMENSIONS                                                                   \
    "the index \"%s\" has vectors of %" PRId64 " dimensions, and its model now gives %" PRId64 \
    ": index its files again with `rebuild` (`oa index --rebuild`)"

/* One transaction. It is OA_ERR_CONFLICT if the shard has vectors of another size. */
OA_CHECKED oa_status oa__shard_write(oa__passage_store *store, const oa__shard_change *change,
                                     oa_error **err);
/* Removes the sources with these ids, and the vectors that only they used, a few in each
 * transaction. */
OA_CHECKED oa_status oa__sources_remove(oa__passage_store *store, const oa_value *ids,
                                        oa_error **err);
/* Drops the index's vectors, and gives its shards a model that nobody has. Their text stays. */
OA_CHECKED oa_status oa__shards_outdate(oa__passage_store *store, const char *name, oa_error **err);

#endif
