/** @file
 *  A store keeps checkpoints, runs and sessions, each as a record: a map value. Beside them it
 *  keeps documents and counters for the host program.
 *
 *      OA_AUTO(oa_store) store = NULL;
 *      OA_TRY(oa_store_open("runs.db", NULL, &store, err));
 *      oa_builder_set_checkpointer(builder, store);
 *
 *  A checkpoint record has the fields of pipeline-utilities §10.2 (`invocation_id`,
 *  `correlation_id`, `state`, `parent_states`, `completed_positions`, `fan_out_progress`,
 *  `last_saved_at` in seconds, `schema_version`), and these:
 *
 *  | field | meaning |
 *  |---|---|
 *  | `run_id` | the id of the run's first invocation |
 *  | `epoch` | 1 for a new run, and one more for each resume |
 *  | `status` | `running`, `suspended`, `completed`, `failed` or `cancelled` |
 *  | `graph`, `fingerprint` | the graph's name, and a hash of its shape |
 *  | `frames` | where to resume: `{node, at: before or after, steps}` for each open serial graph |
 *  | `given` | the fields that its input or its session set at the start |
 *  | `files` | by hash, the `path` of each file that it was given, or the `run` that has it |
 *  | `step` | the number of the next step |
 *  | `tries` | how many owners in a row took it at this step and did not let go; absent: 1 |
 *  | `metadata`, `labels`, `session_id`, `usage`, `started_at` | as given or counted |
 *  | `session_owner`, `session_base` | whose its session is, and what that held at first |
 *  | `trace_id`, `span_id` | the invocation's span |
 *  | `first_span_id` | after a signal, the span with which the invocation began |
 *  | `sent` | `{backend, trace_id}` for each trace that was handed to an exporter |
 *  | `error` | `{category, message, node}` once failed or cancelled, with the safe summary |
 *  | `suspension` | `{signal_id, metadata, node_name, namespace, schema, merge_signal}`, and any |
 *  | | `expires_at`. Of several waits: the first, their number as `waits`, and the first expiry |
 *  | `answers` | `{signal_id, answer, by, expired}` for each wait that the latest claim ended |
 *  | `signal` | a signal that was accepted and that its node has yet to finish with |
 *  | `recent_steps`, `prior_states` | for history.h: what the saves alone would not tell |
 *
 *  Inside a subgraph or an instance, `state` is the innermost state and `parent_states[0]` the
 *  outermost. A session record is `{session_id, schema_version, state, updated_at}`, and the
 *  engine adds the fields in docs/sessions.md. Its `session_id` is the key that it is stored under.
 *
 *  Ids, keys and the names of collections are UTF-8 without NUL, of at most OA_STORE_MAX_KEY_BYTES.
 *  A store that is full, read-only, unreachable or damaged fails with OA_ERR_IO, and one that stays
 *  locked with OA_ERR_TIMEOUT. What it held before is then unchanged.
 *
 *  Threads: synchronised.
 */
#ifndef OPENARMATURE_STORE_H
#define OPENARMATURE_STORE_H

#include <openarmature/cancel.h>
#include <openarmature/value.h>

OA_BEGIN_DECLS

/** As a location: a store that lasts only until it is freed. It is not durable, and keeps the
 *  history of its latest runs only (docs/limits.md). */
#define OA_STORE_MEMORY ":memory:"
#define OA_STORE_MAX_KEY_BYTES 1024

typedef struct oa_store oa_store;

typedef struct oa_store_options {
    /** How long one call waits for a lock, or for a server to come back. 0: 30,000. */
    uint64_t timeout_ms;
    /** Writes only every Nth save from inside a fan-out (pipeline-utilities §10.11.4), so a crash
     *  may repeat the instances that finished since. 0: writes them all. */
    uint32_t fan_out_flush_every;
    /** OA_DEFAULT: on. With OA_OFF, a store that does not exist yet is OA_ERR_NOT_FOUND. */
    oa_switch create;
    /** Once this is cancelled, calls still go through, so that runs can save how they ended, but
     *  wait for 2 seconds at most. It must outlive the store. */
    const oa_cancel *cancel;
    /** OA_DEFAULT: on. With OA_OFF, a store that opening would upgrade is OA_ERR_CONFLICT, and is
     *  left untouched. */
    oa_switch upgrade;
    uint32_t reserved;
} oa_store_options;

OA_API OA_CHECKED oa_status oa_store_open_sized(const char *location,
                                                const oa_store_options *options, size_t size,
                                                oa_store **out, oa_error **err);
/** @param location OA_STORE_MEMORY, a `postgresql://` URL, or the path of a SQLite file, which is
 *                  made with its folders, for its owner alone. Many processes may open one store.
 *                  One that an earlier version wrote is upgraded, all or nothing.
 *  @return OA_ERR_UNSUPPORTED for a store that a later version wrote, which is left untouched. */
static inline OA_CHECKED oa_status oa_store_open(const char *location,
                                                 const oa_store_options *options, oa_store **out,
                                                 oa_error **err) {
    return oa_store_open_sized(location, options, sizeof *options, out, err);
}

OA_API oa_store *oa_store_ref(oa_store *store);
OA_API void oa_store_free(oa_store *store);
OA_DEFINE_AUTO(oa_store);

/* Checkpoints and runs. */

/** Why a checkpoint record is saved. */
typedef enum oa_save_reason {
    /** Takes the run. OA_ERR_CONFLICT unless the record's epoch is one more than the run's, which
     *  is 0 for a run that the store does not have. Every other save needs the two to be equal.
     *  A claim is refused too if the run has completed, or has more `completed_positions` by now.
     */
    OA_SAVE_CLAIM = 0,
    OA_SAVE_STEP = 1,
    /** A step inside a fan-out, which a store may be set to batch (pipeline-utilities §10.11.4). */
    OA_SAVE_INSTANCE_STEP = 2,
    OA_SAVE_SUSPEND = 3,
    OA_SAVE_END = 4 /**< The invocation has completed, failed or been cancelled. */
} oa_save_reason;

/** Stores the record as the latest of its invocation and of its run, all or nothing. It needs
 *  `invocation_id`, `run_id` and `epoch`. An invocation id of another run is OA_ERR_CONFLICT. */
OA_API OA_CHECKED oa_status oa_store_save(oa_store *store, const oa_value *record,
                                          oa_save_reason reason, oa_error **err);
/** @param[out] out The invocation's latest record. NULL, with OA_OK, if there is none. */
OA_API OA_CHECKED oa_status oa_store_load(oa_store *store, const char *invocation_id,
                                          oa_value **out, oa_error **err);
/** @param id       That of a run, or of any of its invocations.
 *  @param[out] out The run's latest record. NULL, with OA_OK, if there is none. */
OA_API OA_CHECKED oa_status oa_store_load_run(oa_store *store, const char *id, oa_value **out,
                                              oa_error **err);
/** Removes an invocation's record. With a run's latest invocation goes the whole run: its earlier
 *  invocations and its documents. An unknown id is no error. */
OA_API OA_CHECKED oa_status oa_store_delete(oa_store *store, const char *invocation_id,
                                            oa_error **err);

/** Says whether an invocation, in any process, is working on the run now. One that is `running` and
 *  not live was interrupted. */
OA_API OA_CHECKED oa_status oa_store_run_is_live(oa_store *store, const char *run_id, bool *live,
                                                 oa_error **err);
/** Once the invocation is cancelled, its run is left as after a crash: `running`, with no owner. A
 *  host that is shutting down hands its runs on this way, to whoever continues interrupted runs.
 *  @return OA_ERR_CONFLICT unless it has been accepted and is still live through this handle. */
OA_API OA_CHECKED oa_status oa_store_release_run(oa_store *store, const char *invocation_id,
                                                 oa_error **err);

/** Whether a record or a summary is that of a suspended run which waits for no person, but only for
 *  a vendor's batch (docs/provider-batches.md). */
OA_API bool oa_record_waits_for_vendor(const oa_value *record);

/** Hears one summary of a listing, on the calling thread, and may use the store. A failure ends
 *  the listing and becomes its result. */
typedef oa_status (*oa_summary_fn)(const oa_value *summary, void *data, oa_error **err);

/** Flags for oa_run_filter. */
enum {
    OA_LIST_NEWEST_FIRST = 1, /**< By default, runs come in the order in which they began. */
    OA_LIST_INVOCATIONS = 2,  /**< Every invocation, and not only each run's latest. */
    /** Only suspended runs with a wait that has expired. Resuming one continues it. */
    OA_LIST_EXPIRED = 4
};

/** A run must meet every condition that is set. */
typedef struct oa_run_filter {
    const char *status;
    const char *graph;
    const char *correlation_id;
    const char *session_id;
    /** Entries that the run must have. A string also matches a number or a boolean that is written
     *  that way, so "40" finds 40. */
    const oa_value *metadata;
    const oa_value *labels; /**< Matched as `metadata` is. */
    /** A condition of your own, asked last, on the calling thread. It may use the store. */
    bool (*accept)(const oa_value *summary, void *data);
    void *data;          /**< For `accept`. */
    double saved_after;  /**< Of `last_saved_at`, in seconds since the Unix epoch. */
    double saved_before; /**< Likewise. */
    uint64_t limit;      /**< The most runs to give. 0: all. */
    uint64_t flags;
    /** The id of the last run of the page before, whatever has become of it since. If it is no
     *  longer in the store, the call is OA_ERR_NOT_FOUND. Not with OA_LIST_INVOCATIONS. */
    const char *after;
} oa_run_filter;

OA_API OA_CHECKED oa_status oa_store_list_sized(oa_store *store, const oa_run_filter *filter,
                                                size_t size, oa_summary_fn visit, void *data,
                                                oa_error **err);
/** Streams a summary of each run, and reads no state. A summary has `last_saved_at`,
 *  `completed_node_count`, and whichever of these the record has: `run_id`, `invocation_id`,
 *  `correlation_id`, `session_id`, `trace_id`, `epoch`, `status`, `graph`, `fingerprint`,
 *  `schema_version`, `metadata`, `labels`, `usage`, `started_at`, `error` and `suspension`. */
static inline OA_CHECKED oa_status oa_store_list(oa_store *store, const oa_run_filter *filter,
                                                 oa_summary_fn visit, void *data, oa_error **err) {
    return oa_store_list_sized(store, filter, sizeof *filter, visit, data, err);
}

OA_API OA_CHECKED oa_status oa_store_prune_sized(oa_store *store, const oa_run_filter *filter,
                                                 size_t size, uint64_t *removed, oa_error **err);
/** Removes the runs that the filter selects, with their documents. It spares a run that is live
 *  or has changed since it was selected, the rows of a batch that is still in the store, and
 *  suspended runs unless the filter's `status` asks for them.
 *  @param[out] removed How many went, even if the call then failed. May be NULL. */
static inline OA_CHECKED oa_status oa_store_prune(oa_store *store, const oa_run_filter *filter,
                                                  uint64_t *removed, oa_error **err) {
    return oa_store_prune_sized(store, filter, sizeof *filter, removed, err);
}

/* Sessions. */

/** Replaces the session that the record names. The last write wins, unless the record has a
 *  `version`: then the save fails with `session_write_conflict` if the stored version is another
 *  (sessions §8.2). That of a session that does not exist is 0. */
OA_API OA_CHECKED oa_status oa_store_save_session(oa_store *store, const oa_value *record,
                                                  oa_error **err);
/** @param[out] out The record, with `created_at` (its first `updated_at`) and `version` (how often
 *                  it was saved). NULL, with OA_OK, if there is no such session. */
OA_API OA_CHECKED oa_status oa_store_load_session(oa_store *store, const char *session_id,
                                                  oa_value **out, oa_error **err);
/** An unknown id is no error. */
OA_API OA_CHECKED oa_status oa_store_delete_session(oa_store *store, const char *session_id,
                                                    oa_error **err);

/** A session must meet every condition that is set. Times are in seconds since the Unix epoch. */
typedef struct oa_session_filter {
    double updated_after;
    double updated_before;
    double created_after;
    const char *schema_version;
} oa_session_filter;

OA_API OA_CHECKED oa_status oa_store_list_sessions_sized(oa_store *store,
                                                         const oa_session_filter *filter,
                                                         size_t size, oa_summary_fn visit,
                                                         void *data, oa_error **err);
/** Streams `{session_id, schema_version, created_at, updated_at, version, owner, metadata}`, in
 *  order of key. */
static inline OA_CHECKED oa_status oa_store_list_sessions(oa_store *store,
                                                          const oa_session_filter *filter,
                                                          oa_summary_fn visit, void *data,
                                                          oa_error **err) {
    return oa_store_list_sessions_sized(store, filter, sizeof *filter, visit, data, err);
}

/* Documents: any values but null, each under a key in a named collection. Names that begin with
 * "oa." belong to the library and the `oa` command. */

/** Writes documents, all or none.
 *  @param documents A map from keys to documents. Null removes the key's document.
 *  @param run_id    The run with which these documents are removed. NULL: they stay. */
OA_API OA_CHECKED oa_status oa_store_put(oa_store *store, const char *collection,
                                         const oa_value *documents, const char *run_id,
                                         oa_error **err);
/** @param[out] out NULL, with OA_OK, if there is no such document. */
OA_API OA_CHECKED oa_status oa_store_get(oa_store *store, const char *collection, const char *key,
                                         oa_value **out, oa_error **err);
/** Reads one page of documents, in the byte order of their keys.
 *  @param prefix   What the keys begin with. NULL: anything.
 *  @param after    The last key of the page before. NULL for the first page.
 *  @param[out] out A map of `limit` documents, or of fewer on the last page. */
OA_API OA_CHECKED oa_status oa_store_scan(oa_store *store, const char *collection,
                                          const char *prefix, const char *after, size_t limit,
                                          oa_value **out, oa_error **err);
/** Adds to a counter atomically, across processes. A counter is a document that is an integer, and
 *  an absent one counts as 0.
 *  @param ceiling    A positive `amount` that would take the counter above this is OA_ERR_LIMIT,
 *                    and changes nothing. INT64_MAX for none.
 *  @param[out] total The new value, on success. May be NULL. */
OA_API OA_CHECKED oa_status oa_store_add(oa_store *store, const char *collection, const char *key,
                                         int64_t amount, int64_t ceiling, int64_t *total,
                                         oa_error **err);

OA_END_DECLS

#endif
