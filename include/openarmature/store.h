/** @file
 *  A store keeps checkpoints, runs and sessions, each as a record: a map value.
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
 *  | `step` | the number of the next step |
 *  | `metadata`, `labels`, `session_id`, `usage`, `started_at` | as given or counted |
 *  | `trace_id`, `span_id` | the invocation's span |
 *  | `error` | `{category, message, node}` once failed or cancelled, with the safe summary |
 *  | `suspension` | `{signal_id, metadata, node_name, namespace, schema, merge_signal}` while
 * paused | | `signal` | a signal that was accepted and that its node has yet to finish with |
 *
 *  Inside a subgraph or an instance, `state` is the innermost state and `parent_states[0]` the
 *  outermost. A session record is `{session_id, schema_version, state, updated_at}`.
 *
 *  Threads: synchronised.
 */
#ifndef OPENARMATURE_STORE_H
#define OPENARMATURE_STORE_H

#include <openarmature/value.h>

OA_BEGIN_DECLS

typedef struct oa_store oa_store;

/** Why a checkpoint record is saved. */
typedef enum oa_save_reason {
    /** Takes the run. OA_ERR_CONFLICT unless the record's epoch is one more than the run's, which
     *  is 0 for a run that the store does not have. Every other save needs the two to be equal. */
    OA_SAVE_CLAIM = 0,
    OA_SAVE_STEP = 1,
    /** A step inside a fan-out, which a store may be set to batch (pipeline-utilities §10.11.4). */
    OA_SAVE_INSTANCE_STEP = 2,
    OA_SAVE_SUSPEND = 3,
    OA_SAVE_END = 4 /**< The invocation has completed, failed or been cancelled. */
} oa_save_reason;

OA_API oa_store *oa_store_ref(oa_store *store);
OA_API void oa_store_free(oa_store *store);
OA_DEFINE_AUTO(oa_store);

/** Stores the record as the latest of its invocation and of its run, all or nothing. */
OA_API OA_CHECKED oa_status oa_store_save(oa_store *store, const oa_value *record,
                                          oa_save_reason reason, oa_error **err);
/** @param[out] out The invocation's latest record. NULL, with OA_OK, if there is none. */
OA_API OA_CHECKED oa_status oa_store_load(oa_store *store, const char *invocation_id,
                                          oa_value **out, oa_error **err);
/** @param id       That of a run, or of any of its invocations.
 *  @param[out] out The run's latest record. NULL, with OA_OK, if there is none. */
OA_API OA_CHECKED oa_status oa_store_load_run(oa_store *store, const char *id, oa_value **out,
                                              oa_error **err);

/** Replaces the session that the record names. */
OA_API OA_CHECKED oa_status oa_store_save_session(oa_store *store, const oa_value *record,
                                                  oa_error **err);
/** @param[out] out NULL, with OA_OK, if there is no such session. */
OA_API OA_CHECKED oa_status oa_store_load_session(oa_store *store, const char *session_id,
                                                  oa_value **out, oa_error **err);

OA_END_DECLS

#endif
