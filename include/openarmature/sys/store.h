/** @file
 *  Writing a store of your own. The built-in stores fill in this same table.
 *
 *      oa_store_backend redis = {.data = connection, .save_session = put, .load_session = get};
 *      OA_TRY(oa_store_new(&redis, NULL, &store, err));
 *
 *  Each function keeps the promise of its namesake in store.h, with `data` in place of the store.
 *  It is given ids, keys and records that were checked, outputs that are already NULL, and an `err`
 *  that is not NULL. Leave out what you do not need: calling it is then OA_ERR_UNSUPPORTED. A
 *  checkpointer needs `save`, `load` and `load_run`, and a session store `save_session` and
 *  `load_session`.
 *
 *  Threads: the functions are called from any thread, and calls overlap. The engine has at most one
 *  save of an invocation in flight. Its last is OA_SAVE_SUSPEND, OA_SAVE_END or one that fails, so
 *  a backend may remember things about an invocation until then.
 */
#ifndef OPENARMATURE_SYS_STORE_H
#define OPENARMATURE_SYS_STORE_H

#include <openarmature/store.h>

OA_BEGIN_DECLS

typedef struct oa_store_backend {
    void *data;           /**< Passed to every function. */
    oa_free_fn free_data; /**< Releases `data` with the store, or at once on failure. */

    /** Checks the epoch and writes, as one atomic step. */
    oa_status (*save)(void *data, const oa_value *record, oa_save_reason reason, oa_error **err);
    oa_status (*load)(void *data, const char *invocation_id, oa_value **out, oa_error **err);
    oa_status (*load_run)(void *data, const char *id, oa_value **out, oa_error **err);
    /** Does oa_store_delete() for each string of a list. */
    oa_status (*remove)(void *data, const oa_value *invocation_ids, oa_error **err);
    /** Visits summaries as the filter's `flags` and `after` ask, holding no lock, until `visit`
     *  fails, and returns what it returned. The library applies the rest of the filter, which is
     *  only a hint here. */
    oa_status (*list)(void *data, const oa_run_filter *filter, oa_summary_fn visit,
                      void *visit_data, oa_error **err);

    oa_status (*save_session)(void *data, const oa_value *record, oa_error **err);
    oa_status (*load_session)(void *data, const char *session_id, oa_value **out, oa_error **err);
    oa_status (*remove_session)(void *data, const char *session_id, oa_error **err);
    /** Visits summaries as `list` does. The library applies the filter. */
    oa_status (*list_sessions)(void *data, const oa_session_filter *filter, oa_summary_fn visit,
                               void *visit_data, oa_error **err);

    oa_status (*put)(void *data, const char *collection, const oa_value *documents,
                     const char *run_id, oa_error **err);
    oa_status (*get)(void *data, const char *collection, const char *key, oa_value **out,
                     oa_error **err);
    /** Gives a map of the first `limit` documents whose keys are `from` or later in byte order, and
     *  stops at the first key that does not begin with `prefix`. Neither string is NULL. */
    oa_status (*scan)(void *data, const char *collection, const char *prefix, const char *from,
                      size_t limit, oa_value **out, oa_error **err);
    /** `total` is not NULL. */
    oa_status (*add)(void *data, const char *collection, const char *key, int64_t amount,
                     int64_t ceiling, int64_t *total, oa_error **err);

    /** Takes the lease on the thing that `kind` (such as "run") and `id` name, unless another store
     *  holds it, without waiting. It must end by itself if this process dies. A store is never
     *  asked for a lease that it holds. Without these two, leases hold within one store only, and
     *  the epoch alone keeps processes from overwriting one another. */
    oa_status (*take_lease)(void *data, const char *kind, const char *id, bool *taken,
                            oa_error **err);
    void (*end_lease)(void *data, const char *kind, const char *id);

    /** Rewrites the store's files, so that they keep no trace of what was removed. Pruning and
     *  erasing end with it. */
    oa_status (*rewrite)(void *data, oa_error **err);

    /** Visits every record that was saved for a run, oldest first, as `list` does summaries.
     *  Without it, a run's history has only the names of its steps, and cannot be forked. */
    oa_status (*history)(void *data, const char *run_id, oa_summary_fn visit, void *visit_data,
                         oa_error **err);
} oa_store_backend;

OA_API OA_CHECKED oa_status oa_store_new_sized(const oa_store_backend *backend, size_t backend_size,
                                               const oa_store_options *options, size_t options_size,
                                               oa_store **out, oa_error **err);
/** Makes a store over a copy of the table. Of the options, only `fan_out_flush_every` applies. */
static inline OA_CHECKED oa_status oa_store_new(const oa_store_backend *backend,
                                                const oa_store_options *options, oa_store **out,
                                                oa_error **err) {
    return oa_store_new_sized(backend, sizeof *backend, options, sizeof *options, out, err);
}

OA_END_DECLS

#endif
