/** @file
 *  A step is one call of a node or of a middleware: the state that it reads, the update that it
 *  writes, and the run that it belongs to.
 *
 *      static oa_status count(oa_step *step, oa_error **err) {
 *          int64_t next = oa_value_int(oa_step_get(step, "n")) + 1;
 *          return oa_step_write_take(step, "n", OA_TEMP(oa_value_new_int(next)), err);
 *      }
 *
 *  Threads: one at a time, and only until the function that received the step returns. Helper
 *  threads of a node may share it to read, to log and to call providers and tools.
 */
#ifndef OPENARMATURE_STEP_H
#define OPENARMATURE_STEP_H

#include <openarmature/cancel.h>
#include <openarmature/log.h>
#include <openarmature/value.h>

OA_BEGIN_DECLS

typedef struct oa_step oa_step;

/** A node or a middleware. It may block. `err` is never NULL.
 *  Threads: the caller of oa_graph_invoke(), or that of a fan-out instance or a branch. Calls
 *  overlap when instances, branches or invocations do. */
typedef oa_status (*oa_step_fn)(oa_step *step, oa_error **err);

/** The step that this thread is running, for code that was not handed one. NULL outside a run. */
OA_API oa_step *oa_step_current(void);

/** The user data that the node or middleware was registered with. */
OA_API void *oa_step_data(const oa_step *step);
/** The state, a map with every declared field. Writes do not show in it. */
OA_API const oa_value *oa_step_state(const oa_step *step);
/** One field of the state. NULL if there is no such field. */
OA_API const oa_value *oa_step_get(const oa_step *step, const char *field);
OA_API const char *oa_step_node_name(const oa_step *step);
/** The innermost retry's count, from 0. */
OA_API uint32_t oa_step_attempt_index(const oa_step *step);

/* Writing. When the node has returned, each write goes through its field's reducer, in order. An
 * undeclared field or a wrong type then fails the run with `state_validation_error`. */

OA_API OA_CHECKED oa_status oa_step_write(oa_step *step, const char *field, const oa_value *value,
                                          oa_error **err);
OA_API OA_CHECKED oa_status oa_step_write_take(oa_step *step, const char *field, oa_value **value,
                                               oa_error **err);
OA_API OA_CHECKED oa_status oa_step_write_json(oa_step *step, const char *field, const char *json,
                                               oa_error **err);
/** Writes every entry of a map. */
OA_API OA_CHECKED oa_status oa_step_write_all(oa_step *step, const oa_value *update,
                                              oa_error **err);

/* The run. These accept NULL, as oa_step_current() gives outside a run, and then return NULL or do
 * nothing. */

/** The id of the run's first invocation, which stays the same however often it is resumed. */
OA_API const char *oa_step_run_id(const oa_step *step);
OA_API const char *oa_step_invocation_id(const oa_step *step);
OA_API const char *oa_step_correlation_id(const oa_step *step);
/** NULL unless the run has a session. */
OA_API const char *oa_step_session_id(const oa_step *step);
/** The token that ends this step: the caller's, a timeout or a sibling's failure. */
OA_API const oa_cancel *oa_step_cancel(const oa_step *step);

/** The size of a UUID as text, with its NUL. */
#define OA_ID_SIZE 37
/** Writes a key for idempotent side effects. It is the same when a retry or a crash makes this
 *  step repeat, and differs for every other step, instance and run. It names a place: a subgraph
 *  or an instance that starts over has the same keys in the same order, whatever it now does.
 *  Empty for a NULL step. */
OA_API void oa_step_idempotency_key(const oa_step *step, char key[OA_ID_SIZE]);

/** The size of a W3C `traceparent`, with its NUL. */
#define OA_TRACEPARENT_SIZE 56
/** Writes the `traceparent` that makes a request a child of this step. Empty for a NULL step. */
OA_API void oa_step_traceparent(const oa_step *step, char traceparent[OA_TRACEPARENT_SIZE]);

/** The caller's metadata as this step sees it: a map, empty outside a run. It lasts until the next
 *  oa_step_add_metadata() or oa_step_next(). */
OA_API const oa_value *oa_step_metadata(const oa_step *step);
/** Adds entries for the rest of this run, instance or branch, and for the spans that enclose the
 *  step (observability §3.4). They are discarded if the attempt fails and the run goes on.
 *  @return OA_ERR_INVALID, with nothing added, for what oa_metadata_check() refuses. */
OA_API OA_CHECKED oa_status oa_step_add_metadata(oa_step *step, const oa_value *entries,
                                                 oa_error **err);
/** Checks a map of caller metadata, and names the first key at fault. A value is a string, an
 *  integer, a float, a boolean or a list of one of those. docs/privacy.md has the reserved keys. */
OA_API OA_CHECKED oa_status oa_metadata_check(const oa_value *entries, oa_error **err);

/** Sends observers a log record with the run's ids and metadata. No privacy flag withholds it.
 *  @param attributes A map, or NULL. */
OA_API void oa_step_log(oa_step *step, oa_log_level level, const char *text,
                        const oa_value *attributes);

typedef struct oa_suspend_options {
    const oa_value *metadata; /**< What is awaited, for the caller. It is exported. */
    /** A JSON Schema that the signal must fit. A signal that does not leaves the run paused. */
    const oa_value *schema;
    /** OA_DEFAULT: on, and the run goes on along this node's edge. Off, this node runs again. */
    oa_switch mark_node_completed;
    /** OA_DEFAULT: on, and the signal's entries replace the state's. Off, the state is left alone,
     *  and a node that runs again reads oa_step_signal(). */
    oa_switch merge_signal;
    /** The wait ends after this many seconds. A signal is then refused, and the next resume goes on
     *  with `expired_signal` in its place. 0: never. */
    double expires_s;
    /** A map, which `schema` does not judge. NULL: an empty one. */
    const oa_value *expired_signal;
} oa_suspend_options;

OA_API OA_CHECKED oa_status oa_step_suspend_sized(oa_step *step, const char *signal_id,
                                                  const oa_suspend_options *options, size_t size,
                                                  oa_error **err);
/** Pauses the run when the node returns. Return the result, OA_ERR_SUSPENDED, at once: the node's
 *  writes are ignored, and no middleware can undo the pause. The graph needs a checkpointer.
 *  Fails with `suspension_in_unsupported_context` in middleware, outside a run, and, without
 *  OA_RESUME_TREE, under the `collect` error policy. */
static inline OA_CHECKED oa_status oa_step_suspend(oa_step *step, const char *signal_id,
                                                   const oa_suspend_options *options,
                                                   oa_error **err) {
    return oa_step_suspend_sized(step, signal_id, options, sizeof *options, err);
}
/** The signal, if this node suspended and now runs again to receive it. Otherwise NULL. */
OA_API const oa_value *oa_step_signal(const oa_step *step);

/** Saves the session now, from the outermost graph's state and, in one of that graph's own nodes,
 *  this step's writes so far (sessions §6.2). Does nothing in a run without a session. */
OA_API OA_CHECKED oa_status oa_step_save_session(oa_step *step, oa_error **err);

OA_END_DECLS

#endif
