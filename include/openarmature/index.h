/** @file
 *  An index keeps passages in a store, and finds them by keywords and by meaning. It holds files,
 *  which every run finds, and memories, which only runs of the same tenant find
 *  (docs/retrieval.md).
 *
 *      OA_AUTO(oa_index) index = NULL;
 *      oa_index_options options = {.name = "handbook", .store = store, .embedder = embedder};
 *      OA_TRY(oa_index_open(&options, &index, err));
 *      OA_AUTO(oa_value) paths = oa_value_pack("[s]", "docs");
 *      OA_TRY(oa_index_update(index, &(oa_index_update_request){.paths = paths}, &report, err));
 *      OA_TRY(oa_index_search(index, &(oa_search_request){.query = question}, &results, err));
 *
 *  Threads: synchronised, and other processes may use the index meanwhile.
 */
#ifndef OPENARMATURE_INDEX_H
#define OPENARMATURE_INDEX_H

#include <openarmature/retrieval.h>
#include <openarmature/store.h>

OA_BEGIN_DECLS

typedef struct oa_index oa_index;

/** Everything is copied or referenced. */
typedef struct oa_index_options {
    const char *name;      /**< Required. Whoever opens this name on this store shares the index. */
    oa_store *store;       /**< From oa_store_open(). If NULL, only a replay can search. */
    oa_embedder *embedder; /**< NULL: keywords only. */
    const oa_value *embed_config;        /**< For each call, which also gets an `input_type`. */
    const oa_retry_options *embed_retry; /**< Its callbacks' data must outlive the index. */
    oa_reranker *reranker;               /**< If there is one, it orders the best passages. */
    const oa_value *rerank_config;
    const oa_retry_options *rerank_retry;
    /** Outside a run, the list of the metadata keys that tell tenants apart. NULL: `tenant` and
     *  `tenantId`. In a run, the graph's keys count. */
    const oa_value *isolate_by;
    /** A file below this folder is known by its path from there, so both can move. NULL: the
     *  current one. */
    const char *directory;
    uint32_t chunk_size;    /**< The most characters in a passage. 0: 1,200, with 150 of overlap. */
    uint32_t chunk_overlap; /**< How many of them may repeat the passage before. */
    /** OA_ON: while nothing has been stored, a search finds nothing and does not fail. */
    oa_switch allow_empty;
    uint32_t reserved;
} oa_index_options;

OA_API OA_CHECKED oa_status oa_index_open_sized(const oa_index_options *options, size_t size,
                                                size_t retry_size, oa_index **out, oa_error **err);
/** It reads and writes nothing yet. Keep it open: the first search loads what later ones scan. */
static inline OA_CHECKED oa_status oa_index_open(const oa_index_options *options, oa_index **out,
                                                 oa_error **err) {
    return oa_index_open_sized(options, sizeof *options, sizeof(oa_retry_options), out, err);
}
OA_API void oa_index_free(oa_index *index);
OA_DEFINE_AUTO(oa_index);

typedef struct oa_index_update_request {
    const oa_value *paths; /**< A list of files and folders to add. May be NULL. */
    oa_switch only;        /**< OA_ON: drop the files that `paths` do not cover. */
    oa_switch rebuild;     /**< OA_ON: embed everything again, as after a change of model. */
    const oa_cancel *cancel;
    /** Optional. Is told `{source, status, problem?}` for each file, on the caller's thread.
     *  `status` is one of the first six keys of the report. */
    oa_summary_fn visit;
    void *data;
} oa_index_update_request;

OA_API OA_CHECKED oa_status oa_index_update_sized(oa_index *index,
                                                  const oa_index_update_request *request,
                                                  size_t size, oa_value **report, oa_error **err);
/** Brings the index into line with the files of `paths` and those that it has already. It embeds
 *  only passages that are new, and saves as it goes, so a repeat continues one that was cut short.
 *  A file that cannot be read counts as `failed`, keeps what it had, and does not fail the call.
 *  @param[out] report `{added, changed, unchanged, removed, skipped, failed}` count files. It also
 *      has `passages`, `embedded`, `input_tokens` and `cost`?. It is set even after a failure, once
 *      work has begun.
 *  @return OA_ERR_CONFLICT while another is updating the index. */
static inline OA_CHECKED oa_status oa_index_update(oa_index *index,
                                                   const oa_index_update_request *request,
                                                   oa_value **report, oa_error **err) {
    return oa_index_update_sized(index, request, sizeof *request, report, err);
}

typedef struct oa_search_request {
    const oa_value *query;    /**< Required: a string. No character in it is special. */
    int64_t top_k;            /**< The most results to give, up to 1,000. 0: 5. */
    oa_step *step;            /**< NULL: oa_step_current(), if any. */
    const oa_cancel *cancel;  /**< NULL: the step's. */
    const oa_value *metadata; /**< Says whose memories to search. NULL: the step's. */
} oa_search_request;

OA_API OA_CHECKED oa_status oa_index_search_sized(oa_index *index, const oa_search_request *request,
                                                  size_t size, oa_value **out, oa_error **err);
/** @param[out] out A list of `{text, source, page, score}`, best first. `page` may be null.
 *  @return An error of the type `index_not_built` if the index was never built, or was built with
 *          another model or chunking. */
static inline OA_CHECKED oa_status oa_index_search(oa_index *index,
                                                   const oa_search_request *request, oa_value **out,
                                                   oa_error **err) {
    return oa_index_search_sized(index, request, sizeof *request, out, err);
}

typedef struct oa_remember_request {
    const oa_value *text; /**< Required: a string. */
    const char *source;   /**< What results give as their `source`. NULL: "memory". */
    /** A memory replaces the tenant's earlier one with the same key. NULL: one made of the step
     *  and the text, so that a step which repeats remembers once. */
    const char *key;
    oa_step *step;            /**< NULL: oa_step_current(), if any. */
    const oa_cancel *cancel;  /**< NULL: the step's. */
    const oa_value *metadata; /**< Says whose it is, also to oa_store_erase(). NULL: the step's. */
} oa_remember_request;

OA_API OA_CHECKED oa_status oa_index_remember_sized(oa_index *index,
                                                    const oa_remember_request *request, size_t size,
                                                    oa_error **err);
/** Adds a memory. Does nothing for a blank text, in an evaluation's run or in a replay. */
static inline OA_CHECKED oa_status oa_index_remember(oa_index *index,
                                                     const oa_remember_request *request,
                                                     oa_error **err) {
    return oa_index_remember_sized(index, request, sizeof *request, err);
}

/** Removes the memories, of every index, that were written before a time in seconds since the Unix
 *  epoch.
 *  @param[out] removed How many went. May be NULL. */
OA_API OA_CHECKED oa_status oa_store_prune_memories(oa_store *store, double saved_before,
                                                    uint64_t *removed, oa_error **err);

OA_END_DECLS

#endif
