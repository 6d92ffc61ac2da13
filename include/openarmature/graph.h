/** @file
 *  A compiled graph, and running it.
 *
 *      OA_AUTO(oa_outcome) outcome = NULL;
 *      oa_status status = oa_graph_invoke(graph, input, NULL, &outcome, &err);
 *      if (status == OA_ERR_SUSPENDED)
 *          remember(oa_outcome_run_id(outcome));
 *      ...
 *      status = oa_graph_invoke(graph, NULL, &(oa_invoke_options){.resume = id, .signal = answer},
 *                               &resumed, &err);
 *
 *  Threads: a graph is immutable apart from its observers, which are synchronised, and may be
 *  invoked from many threads at once. An outcome is immutable.
 */
#ifndef OPENARMATURE_GRAPH_H
#define OPENARMATURE_GRAPH_H

#include <openarmature/builder.h>
#include <openarmature/observer.h>

OA_BEGIN_DECLS

typedef struct oa_outcome oa_outcome;

OA_API oa_graph *oa_graph_ref(oa_graph *graph);
/** Events that are still queued are delivered all the same. To wait for them, drain first. */
OA_API void oa_graph_free(oa_graph *graph);
OA_DEFINE_AUTO(oa_graph);

/** The graph's shape, for diagrams and tools:
 *
 *      {name, entry, schema_version, fingerprint,
 *       fields: {NAME: {type, reducer, default?}},
 *       nodes: {NAME: {kind: "node" | "subgraph" | "fan_out" | "branches",
 *                      conditional, next: [{to: NAME | null, label?}],
 *                      graph?: SHAPE, branches?: {NAME: SHAPE | null}}},
 *       warnings: [{category, node, field, message}]} */
OA_API const oa_value *oa_graph_describe(const oa_graph *graph);
/** Gives a string: that shape as a Mermaid flowchart, with a box for each inner graph. A
 *  conditional edge has an arrow for each target that it declared. */
OA_API OA_CHECKED oa_status oa_graph_to_mermaid(const oa_graph *graph, oa_value **out,
                                                oa_error **err);

typedef struct oa_invoke_options {
    const oa_value *metadata;  /**< The caller's: see oa_metadata_check(). On resume it is added. */
    const char *invocation_id; /**< URL-safe, and new to the store. NULL: a UUID. Not on resume. */
    const char *correlation_id; /**< URL-safe. NULL: a UUID. A resumed run keeps its own. */
    const char *session_id;     /**< A resumed run keeps its own. */
    const char *traceparent;    /**< The span to run under. One that is malformed is ignored. */
    const char *tracestate;     /**< Travels with `traceparent`. */
    const char *trace_name;     /**< Names the Langfuse trace. NULL: the entry node's name. */
    /** The id of a saved run, or of any of its invocations, to continue in place of a new run. One
     *  that has completed, or that waits for a signal and gets none, gives its outcome again,
     *  unless a wait has expired. One that a live invocation holds, in any process, is refused with
     *  OA_ERR_CONFLICT, but an answer to an open wait of an instance or a branch waits its turn. */
    const char *resume;
    const oa_value *signal; /**< With `resume`: the map that a suspended run waits for. */
    /** With `signal`: the wait that it answers, which must be open. A run with several waits needs
     *  this, or else `signal_id` in the signal. */
    const char *signal_id;
    const oa_cancel *cancel;
    /** The most steps in any one graph's loop, after which the run fails with
     *  `step_limit_exceeded`. 0: 10,000. May be OA_UNLIMITED. */
    uint64_t max_steps;
    oa_observer *const *observers; /**< For this invocation alone, after the graph's own. */
    size_t observer_count;
    /** A map that is stored with the run as `labels` and never exported, such as a batch's row.
     *  On resume it is added. */
    const oa_value *labels;
    /** Called on this thread once the run is accepted and, with a checkpointer, stored. */
    void (*on_accepted)(const char *run_id, const char *invocation_id, void *data);
    void *data; /**< For `on_accepted`. */
    /** With `resume`, for a host that continues runs unasked. OA_ON: a run is OA_ERR_CONFLICT
     *  unless it was interrupted, which leaves it `running` with no owner, or has a wait that has
     *  expired. One that was interrupted five times in a row at the same step fails with
     *  `run_crashed`. */
    oa_switch take_over;
    /** OA_ON: a string that the input or the signal gives for a `file` may be a path, as well as a
     *  `data:` URL. Set it only if whoever wrote them may read every file that this process can. */
    oa_switch allow_file_paths;
    /** The id of a saved run, which is left as it is. A new run begins with the state and the
     *  metadata that this one had just before it last ran `fork_from`, and the input then sets
     *  fields in every open graph that has them. It has no session unless `session_id` names a new
     *  one. See docs/developing.md. */
    const char *fork;
    /** With `fork`: a node's name, or a path such as "review/check". For one inside a fan-out, a
     *  branch or an agent, all of that runs again. A run that never came to the node is
     *  OA_ERR_NOT_FOUND, with the category `node_not_reached`. */
    const char *fork_from;
    /** Each call of a model that has a price draws on this (provider.h), as well as on any budget
     *  of the model's own. It must outlive the invocation. */
    struct oa_budget *budget;
    /** With `resume`, in place of `signal`: a map from the ids of waits to their answers. If one is
     *  stale or does not fit, all are refused. */
    const oa_value *signals;
    const char *answered_by; /**< Who gives the signals. The run's history keeps it. */
    /** With `resume`: the `epoch` of the record that the caller went by. If the run has been
     *  continued since, this is OA_ERR_CONFLICT, unless it only answers waits that were open then
     *  and still are. 0: the record as it is now. */
    int64_t seen_epoch;
} oa_invoke_options;

OA_API OA_CHECKED oa_status oa_graph_invoke_sized(oa_graph *graph, const oa_value *input,
                                                  const oa_invoke_options *options, size_t size,
                                                  oa_outcome **out, oa_error **err);
/** Runs the graph until it ends, fails or suspends, blocking the calling thread.
 *  @param input     A map of fields that replace the defaults. May be NULL. Ignored on resume.
 *  @param[out] out  Yours to oa_outcome_free(), whatever the ending. NULL only if the run was
 *                   refused before it began.
 *  @return OA_OK if the run completed, OA_ERR_SUSPENDED if it paused, or else its failure. */
static inline OA_CHECKED oa_status oa_graph_invoke(oa_graph *graph, const oa_value *input,
                                                   const oa_invoke_options *options,
                                                   oa_outcome **out, oa_error **err) {
    return oa_graph_invoke_sized(graph, input, options, sizeof *options, out, err);
}

/** Fails as oa_graph_invoke() would for this input, and runs nothing. It looks at no file. */
OA_API OA_CHECKED oa_status oa_graph_check_input(const oa_graph *graph, const oa_value *input,
                                                 oa_error **err);
/** Fails as resuming would if this graph cannot continue a stored record, and runs no node. */
OA_API OA_CHECKED oa_status oa_graph_check_record(const oa_graph *graph, const oa_value *record,
                                                  oa_error **err);
/** The store given to oa_builder_set_checkpointer(), or NULL. */
OA_API oa_store *oa_graph_checkpointer(const oa_graph *graph);
/** The store given to oa_builder_set_session_store(), or NULL. */
OA_API oa_store *oa_graph_session_store(const oa_graph *graph);

/* Outcomes. */

typedef enum oa_ending {
    OA_COMPLETED = 1,
    OA_FAILED = 2, /**< A cancelled run too: its error has the status OA_ERR_CANCELLED. */
    OA_SUSPENDED = 3
} oa_ending;

OA_API void oa_outcome_free(oa_outcome *outcome);
OA_DEFINE_AUTO(oa_outcome);

/* The accessors accept the NULL of a refused run, and then give OA_FAILED or NULL. */

OA_API oa_ending oa_outcome_ending(const oa_outcome *outcome);
/** The outermost graph's state: final, recoverable after a failure, or as it was paused. */
OA_API const oa_value *oa_outcome_state(const oa_outcome *outcome);
/** The id to resume with: that of the run's first invocation. */
OA_API const char *oa_outcome_run_id(const oa_outcome *outcome);
OA_API const char *oa_outcome_invocation_id(const oa_outcome *outcome);
OA_API const char *oa_outcome_correlation_id(const oa_outcome *outcome);
/** The OpenTelemetry trace id, as 32 hexadecimal digits. */
OA_API const char *oa_outcome_trace_id(const oa_outcome *outcome);
/** The caller's metadata, with what the run added outside its instances and branches. */
OA_API const oa_value *oa_outcome_metadata(const oa_outcome *outcome);
/** `{input_tokens, output_tokens, cost}` over the whole run, earlier invocations included. A figure
 *  that no call reported is null. `cached_input_tokens`, `cache_write_tokens` and
 *  `reasoning_tokens` are parts of those counts, and are present if above 0. A pipeline file's
 *  canned reply adds `scripted: true`. */
OA_API const oa_value *oa_outcome_usage(const oa_outcome *outcome);
/** NULL unless the run failed. */
OA_API const oa_error *oa_outcome_error(const oa_outcome *outcome);
/** `{signal_id, metadata, node_name, namespace}` of the first wait. NULL unless the run is
 *  suspended. */
OA_API const oa_value *oa_outcome_suspension(const oa_outcome *outcome);
/** All that the run waits for, in the order of its instances and branches: a list of `{signal_id,
 *  metadata, expires_at?}`. A wait inside one of those also has `node` and `place`, as in
 *  history.h. No two have the same id. NULL unless the run is suspended. */
OA_API const oa_value *oa_outcome_signals(const oa_outcome *outcome);

/* Observers. */

/** The observer hears every later invocation, and every run of this graph inside another. */
OA_API OA_CHECKED oa_status oa_graph_add_observer(oa_graph *graph, oa_observer *observer,
                                                  oa_error **err);
/** Invocations that have begun keep the observer. One that was never added is no error. */
OA_API OA_CHECKED oa_status oa_graph_remove_observer(oa_graph *graph, oa_observer *observer,
                                                     oa_error **err);

/** Waits until the events so far of this graph's invocations are delivered. Call it before the
 *  process exits, with a timeout unless you trust every observer to return. When time runs out,
 *  the rest of those invocations' events are dropped, and an observer may still be running.
 *  @param timeout_ms        May be OA_UNLIMITED.
 *  @param[out] undelivered  How many events were left. May be NULL.
 *  @return OA_ERR_TIMEOUT if any were. */
OA_API OA_CHECKED oa_status oa_graph_drain(oa_graph *graph, uint64_t timeout_ms,
                                           size_t *undelivered, oa_error **err);
/** Like oa_graph_drain() for one invocation, but a timeout drops nothing. A node may call it. */
OA_API OA_CHECKED oa_status oa_graph_drain_events_for(oa_graph *graph, const char *invocation_id,
                                                      uint64_t timeout_ms, size_t *undelivered,
                                                      oa_error **err);
/** How many events wait for delivery. The queue never drops an event or blocks a run, so a host
 *  that starts many runs should hold back while this is high. */
OA_API size_t oa_graph_backlog(const oa_graph *graph);

OA_END_DECLS

#endif
