/* The run record: its fields, which store.h lists, and every change that is made to them. Other
 * code may read a record, but only this module builds or patches one.
 *
 *                start                  suspend
 *     (nothing) -------> running ----------------------> suspended
 *                        |  ^  ^        signal               |
 *       complete, fail,  |  |  +-----------------------------+
 *       cancel           v  | resume, release                | fail, cancel
 *               completed, failed, cancelled <---------------+
 *
 * A completed run never changes again. Starting, resuming and signalling are all a claim, which
 * raises the epoch, so that the store refuses the saves of any earlier owner. */
#ifndef OA_GRAPH_DURABLE_RECORD_H
#define OA_GRAPH_DURABLE_RECORD_H

#include <openarmature/store.h>

typedef enum oa__run_status {
    OA__RUN_UNKNOWN, /* no record, or another implementation's, which has no status */
    OA__RUN_RUNNING,
    OA__RUN_SUSPENDED,
    OA__RUN_COMPLETED,
    OA__RUN_FAILED,
    OA__RUN_CANCELLED
} oa__run_status;

/* Reading. These accept NULL, and a summary for the fields that it has. */

oa__run_status oa__record_status(const oa_value *record);
int64_t oa__record_epoch(const oa_value *record);
/* Of a running run: how many owners in a row have taken it where it stands, without finishing a
 * step or letting it go. If it has no owner now, that is how often it has crashed there. */
int64_t oa__record_tries(const oa_value *record);
const oa_value *oa__record_outermost_state(const oa_value *record);
/* A list of `{backend, trace_id}`: the traces of the run that were handed to an exporter. For a run
 * that began before this was noted, `backend` is null. NULL if memory ran out. */
oa_value *oa__record_sent(const oa_value *record);
/* Whether resuming it without a signal only gives its outcome again. */
bool oa__record_has_outcome(const oa_value *record);
/* Checks the kinds of the fields, since a record may come from any store. */
OA_CHECKED oa_status oa__record_check(const oa_value *record, oa_error **err);
/* A failure as a record's `error`, or null for NULL. NULL if memory ran out. */
oa_value *oa__record_error(const oa_error *error);
/* A `suspension` as users see it: `{signal_id, metadata, expires_at?}`. NULL if memory ran out. */
oa_value *oa__record_awaited_signal(const oa_value *suspension);

/* Changes that the owner of a run makes to its copy of the record, and then saves (journal.h). One
 * that fails may be half made. */

/* The record of a run that stands before its first node, and is yet to be claimed. */
OA_CHECKED oa_status oa__record_new(const oa_value *run_id, const oa_value *entry_node,
                                    const oa_value *state, double started_at, oa_value **out,
                                    oa_error **err);
/* Notes which fields of a new run's state are not their defaults: the keys of `given`, or none. */
OA_CHECKED oa_status oa__record_name_given(oa_value **record, const oa_value *given,
                                           oa_error **err);

/* Sets where the run's files are (run_files.h). NULL changes nothing. */
OA_CHECKED oa_status oa__record_set_files(oa_value **record, const oa_value *files, oa_error **err);

/* What a fork of the run that saved `save` goes on from, in place of a stored record. It stands
 * before the nodes of `path`, and has a state for each. `own` has its `metadata`, `labels` and
 * `usage`. */
OA_CHECKED oa_status oa__record_fork_origin(const oa_value *save, const oa_value *path,
                                            const oa_value *states, const oa_value *own,
                                            oa_value **out, oa_error **err);
/* Links a new record to the run that such an origin is from. */
OA_CHECKED oa_status oa__record_link_fork(oa_value **record, const oa_value *origin,
                                          oa_error **err);

/* The invocation that takes a run. */
typedef struct oa__record_owner {
    const oa_value *invocation_id;
    const oa_value *correlation_id;
    const oa_value *session_id;
    const oa_value *session_owner; /* these two are NULL without a stored session */
    const oa_value *session_base;
    const oa_value *sent; /* a list of {backend, trace_id}, added to the run's; may be NULL */
    const oa_value *graph;
    const oa_value *fingerprint;
    const oa_value *schema_version;
    const oa_value *metadata;
    const oa_value *labels; /* added to the run's */
    const char *trace_id;
    const char *span_id;
    const oa_value *first_span_id;
    const oa_value *recorded_as; /* the run's name in a recording, or NULL */
} oa__record_owner;

/* Makes the run `running`, in the next epoch. */
OA_CHECKED oa_status oa__record_claim(oa_value **record, const oa__record_owner *owner,
                                      oa_error **err);

/* An item of `frames`. NULL if memory ran out. */
oa_value *oa__record_frame(const oa_value *node, bool after, uint64_t steps);
/* Sets where the run goes on. Both lists have an item for each open graph, outermost first. */
OA_CHECKED oa_status oa__record_set_place(oa_value **record, const oa_value *frames,
                                          const oa_value *states, oa_error **err);
/* Keeps a signal, or none, until its node has finished with it. */
OA_CHECKED oa_status oa__record_set_signal(oa_value **record, const oa_value *signal,
                                           oa_error **err);
/* Notes, for the run's history, the waits that a claim ends: the values of `answers`, or none. */
OA_CHECKED oa_status oa__record_set_answers(oa_value **record, const oa_value *answers,
                                            oa_error **err);
OA_CHECKED oa_status oa__record_set_metadata(oa_value **record, const oa_value *metadata,
                                             oa_error **err);
/* Sets `fan_out_progress` to the list that progress.c keeps, or to none. */
OA_CHECKED oa_status oa__record_set_fan_outs(oa_value **record, const oa_value *entries,
                                             oa_error **err);
/* Drops what belonged to the node that the run leaves. `position` is NULL unless that node took a
 * step and completed. */
OA_CHECKED oa_status oa__record_leave_node(oa_value **record, const oa_value *position,
                                           oa_error **err);
/* For history/step_log.h. `states` may be NULL. */
OA_CHECKED oa_status oa__record_set_prior_states(oa_value **record, const oa_value *states,
                                                 oa_error **err);
OA_CHECKED oa_status oa__record_add_recent_step(oa_value **record, const oa_value *step,
                                                oa_error **err);
OA_CHECKED oa_status oa__record_clear_recent_steps(oa_value **record, oa_error **err);
/* Notes that the run has finished work which a resume would not repeat. */
OA_CHECKED oa_status oa__record_advance(oa_value **record, oa_error **err);
/* Sets what every save brings up to date. */
OA_CHECKED oa_status oa__record_stamp(oa_value **record, double saved_at, int64_t next_step,
                                      const oa_value *usage, oa_error **err);

OA_CHECKED oa_status oa__record_suspend(oa_value **record, const oa_value *suspension,
                                        oa_error **err);
/* Completes the run or, with an error, fails it. OA_ERR_CANCELLED cancels it. */
OA_CHECKED oa_status oa__record_end(oa_value **record, const oa_error *error, oa_error **err);
/* Makes a cancelled run one that was interrupted, though by no crash. */
OA_CHECKED oa_status oa__record_hand_over(oa_value **record, oa_error **err);

/* Changes to a stored run from outside its invocation. Each takes the record as it was loaded, and
 * saves. It is OA_ERR_CONFLICT if the run has been claimed since. */

/* Takes a running or suspended run from its owner, and fails or cancels it, as oa__record_end()
 * would. A pause that nobody answered is asked again if the run is resumed. */
OA_CHECKED oa_status oa__stored_run_abort(oa_store *store, const oa_value *record,
                                          const oa_error *reason, oa_error **err);
/* Turns a failure that was not the run's own fault, such as a spent budget, into a cancellation. */
OA_CHECKED oa_status oa__stored_run_mark_cancelled(oa_store *store, const oa_value *record,
                                                   oa_error **err);

#endif
