/** @file
 *  Finding and pruning the sessions in a store, and erasing a person, a session or a run.
 *
 *      OA_AUTO(oa_value) ada = oa_value_pack("{s:s}", "user", "ada");
 *      OA_AUTO(oa_value) receipt = NULL;
 *      OA_TRY(oa_store_erase(store, &(oa_erase_options){.metadata = ada}, &receipt, err));
 *
 *  Threads: synchronised, and other processes may use the store meanwhile.
 */
#ifndef OPENARMATURE_SESSIONS_H
#define OPENARMATURE_SESSIONS_H

#include <openarmature/store.h>

OA_BEGIN_DECLS

/** What to erase: `metadata`, `session_id`, both of those, or `run_id`. */
typedef struct oa_erase_options {
    /** The runs and sessions that have these entries, matched as in oa_run_filter, and every
     *  session in which such a run was a turn. With `session_id`, it only chooses among the
     *  sessions that have that id. */
    const oa_value *metadata;
    /** The sessions with this id, or the one with this `key` (see oa_store_find_sessions()). If
     *  they are of several tenants, the call is OA_ERR_INVALID and erases nothing. */
    const char *session_id;
    /** One run, with its session if it was the only turn. If it added to a session that has other
     *  turns, the call is OA_ERR_INVALID and erases nothing. */
    const char *run_id;
} oa_erase_options;

OA_API OA_CHECKED oa_status oa_store_erase_sized(oa_store *store, const oa_erase_options *options,
                                                 size_t size, oa_value **receipt, oa_error **err);
/** Removes the runs, whatever their status, with their spans and memories. A session goes
 *  with all its turns. A SQLite file is then rewritten, so that it and its log hold no copy.
 *
 *  @param[out] receipt Also set if the call fails after it has begun to remove:
 *
 *  | key | value |
 *  |---|---|
 *  | `runs` | the ids of the runs that went |
 *  | `sessions` | `{session_id, name, isolation}` for each session that went |
 *  | `spans` | how many stored spans went |
 *  | `memories` | how many memories (index.h) went |
 *  | `batches` | `{output, rows}` for each batch that lost rows. Its files are left alone |
 *  | `traces` | `{run_id, backend, trace_id}` for each trace that was handed to an exporter |
 *  | `live` | `{run_id}` or `{session_id}` for each that was spared, since it is in use |
 *
 *  `backend` is `otel` or `langfuse`, or null for a run of 1.0.0, which kept no such note.
 *  @return OA_ERR_CONFLICT if anything was live. All else has then been erased. */
static inline OA_CHECKED oa_status oa_store_erase(oa_store *store, const oa_erase_options *options,
                                                  oa_value **receipt, oa_error **err) {
    return oa_store_erase_sized(store, options, sizeof *options, receipt, err);
}

/** Streams a description of each session, whoever owns it:
 *  `{session_id, name, isolation, key, metadata, schema_version, version, created_at, updated_at,
 *  stored_as}`. `isolation` has its `isolate_by` values, and `metadata` that of its turns. `key`
 *  names it alone, and oa_store_load_session() takes `stored_as`. `name` and `isolation` are null
 *  until it has an owner.
 *  @param session_id An id or a `key`. NULL: any.
 *  @param metadata   Entries that it must have, matched as in oa_run_filter. May be NULL. */
OA_API OA_CHECKED oa_status oa_store_find_sessions(oa_store *store, const char *session_id,
                                                   const oa_value *metadata, oa_summary_fn visit,
                                                   void *data, oa_error **err);

/** Removes the sessions that were last saved before a time, in seconds since the Unix epoch. It
 *  spares one that a turn is using. Their turns stay.
 *  @param[out] removed How many went, even if the call fails. May be NULL. */
OA_API OA_CHECKED oa_status oa_store_prune_sessions(oa_store *store, double saved_before,
                                                    uint64_t *removed, oa_error **err);

OA_END_DECLS

#endif
