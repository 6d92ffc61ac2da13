/** @file
 *  Events, and the scopes that they happen in.
 *
 *  A scope is one span of a run's tree: the invocation, a node's attempt, a provider call and so
 *  on. The engine gives each its parent and its ids, so an observer need not rebuild the tree.
 *
 *      if (oa_event_get_kind(event) == OA_EVENT_SCOPE_CLOSED) {
 *          const oa_scope *scope = oa_event_scope(event);
 *          uint64_t took_ns = oa_event_time_ns(event) - oa_scope_start_time_ns(scope);
 *      }
 *
 *  Threads: immutable. An event and its scopes last until the observer returns. Use
 *  oa_value_ref() or oa_event_describe() to keep anything.
 */
#ifndef OPENARMATURE_EVENT_H
#define OPENARMATURE_EVENT_H

#include <openarmature/value.h>

OA_BEGIN_DECLS

typedef struct oa_event oa_event;
typedef struct oa_scope oa_scope;

/** Later versions may add kinds. The braces show oa_event_fields(). Those of provider and tool
 *  events are the ones that graph-engine §6 names, apart from the identity of the run and node. */
typedef enum oa_event_kind {
    /** {fan_out_config} or {parallel_branches_config} for those nodes. A subgraph node has a scope
     *  but no node events. */
    OA_EVENT_NODE_STARTED = 0,
    OA_EVENT_NODE_COMPLETED = 1, /**< The same, with a post-state or an error. */
    OA_EVENT_NODE_SUSPENDED = 2, /**< {descriptor: {signal_id, metadata}} */
    OA_EVENT_SCOPE_OPENED = 3,   /**< See oa_scope_kind for the fields. */
    /** Has the scope's error or post-state, and all the metadata that belongs on its span. A scope
     *  that a suspension closed has {descriptor}, and one that was cancelled has that error. */
    OA_EVENT_SCOPE_CLOSED = 4,
    OA_EVENT_METADATA_ADDED = 5, /**< {entries} */
    /** {event_name, caught_exception: {category, message, chain}}. The post-state is the degraded
     *  update. */
    OA_EVENT_FAILURE_ISOLATED = 6,
    OA_EVENT_CHECKPOINT_SAVED = 7,    /**< {last_saved_at} */
    OA_EVENT_CHECKPOINT_MIGRATED = 8, /**< {from_version, to_version, chain_length} */
    OA_EVENT_LOG = 9,                 /**< {level, text, attributes?, event_name?} */
    OA_EVENT_LLM_COMPLETION = 10,
    OA_EVENT_LLM_FAILED = 11,
    OA_EVENT_LLM_TOKEN = 12,
    OA_EVENT_EMBEDDING = 13,
    OA_EVENT_EMBEDDING_FAILED = 14,
    OA_EVENT_RERANK = 15,
    OA_EVENT_RERANK_FAILED = 16,
    OA_EVENT_TOOL_CALL = 17,
    OA_EVENT_TOOL_CALL_FAILED = 18,
    /* Only oa_async_next() gives these two. */
    OA_EVENT_RUN_ACCEPTED = 19, /**< {run_id}, as `on_accepted` in oa_invoke_options. */
    /** {request, tool_name, arguments, call_id, tool_call_id}, for oa_async_answer(). */
    OA_EVENT_TOOL_REQUESTED = 20
} oa_event_kind;

/** Later versions may add kinds. The braces show the fields of the scope's two events. */
typedef enum oa_scope_kind {
    /** {entry_node, run_id, trace_name?, tracestate?, resumed_from?: {trace_id, span_id},
     *  first_span_id?}, and on closing {final_node?}. A signal continues an invocation in a new
     *  scope, whose `first_span_id` is that of the scope with which it began. A detached subgraph
     *  or instance has its own, in a new trace. */
    OA_SCOPE_INVOCATION = 0,
    OA_SCOPE_NODE = 1, /**< One attempt. */
    /** A detached one has two: one in the parent's trace, and one under its own invocation. */
    OA_SCOPE_SUBGRAPH = 2,
    OA_SCOPE_FAN_OUT = 3,  /**< {fan_out_config} */
    OA_SCOPE_INSTANCE = 4, /**< With every attempt that its middleware makes. */
    OA_SCOPE_BRANCHES = 5, /**< {parallel_branches_config} */
    OA_SCOPE_BRANCH = 6,   /**< An inline branch has node events, but no node scope. */
    /** One request to a model. On closing, this and the next three have the fields of their typed
     *  event. */
    OA_SCOPE_LLM = 7,
    OA_SCOPE_EMBEDDING = 8,
    OA_SCOPE_RERANK = 9,
    OA_SCOPE_TOOL = 10
} oa_scope_kind;

OA_API oa_event_kind oa_event_get_kind(const oa_event *event);
/** Since the Unix epoch. It never goes back within an invocation. */
OA_API uint64_t oa_event_time_ns(const oa_event *event);
/** The scope that opens or closes, or else the innermost open one. Never NULL. */
OA_API const oa_scope *oa_event_scope(const oa_event *event);
/** The caller's metadata at that time and place: a map. */
OA_API const oa_value *oa_event_metadata(const oa_event *event);
/** What is particular to the kind: a map, or NULL. */
OA_API const oa_value *oa_event_fields(const oa_event *event);
/** The failure that the event reports, or NULL. */
OA_API const oa_error *oa_event_error(const oa_event *event);
/** The state that the node or graph received, or NULL. */
OA_API const oa_value *oa_event_pre_state(const oa_event *event);
/** The state after the merge, or NULL. A closing invocation has one even if it did not complete. */
OA_API const oa_value *oa_event_post_state(const oa_event *event);

OA_API const char *oa_event_invocation_id(const oa_event *event);
OA_API const char *oa_event_correlation_id(const oa_event *event);
/** NULL unless the run has a session. */
OA_API const char *oa_event_session_id(const oa_event *event);

/** NULL for an event of the invocation as a whole. */
OA_API const char *oa_event_node_name(const oa_event *event);
/** How many names the namespace has. The last is the node's. */
OA_API size_t oa_event_namespace_count(const oa_event *event);
/** Outermost first. NULL past the end. */
OA_API const char *oa_event_namespace_at(const oa_event *event, size_t index);
/** The node's number in the run, from 0. For a subgraph, that of its first node. */
OA_API int64_t oa_event_step(const oa_event *event);
OA_API uint32_t oa_event_attempt_index(const oa_event *event);
/** The innermost instance, or -1 outside any. */
OA_API int64_t oa_event_fan_out_index(const oa_event *event);
/** The innermost branch, or NULL outside any. */
OA_API const char *oa_event_branch_name(const oa_event *event);

/** The whole event as a map under the specification's names: `kind` (such as "node_started"),
 *  `phase`, the ids, `node_name`, `namespace`, `step`, `attempt_index`, `fan_out_index`,
 *  `branch_name`, both chains, `parent_states`, `pre_state`, `post_state`, `error` (its category),
 *  `caller_invocation_metadata` (if the observer asked for it) and every field. What the event
 *  lacks is null. */
OA_API OA_CHECKED oa_status oa_event_describe(const oa_event *event, oa_value **out,
                                              oa_error **err);

/** Adds metadata as oa_step_add_metadata() does. Call it from the observer's function.
 *
 *  Every later event of the event's run, instance or branch has the entries, and so do the spans
 *  that are still open around it, apart from a parent that it shares with siblings. Delivery is
 *  asynchronous, so steps and the store see them only from the next step that has yet to start. */
OA_API OA_CHECKED oa_status oa_event_add_metadata(const oa_event *event, const oa_value *entries,
                                                  oa_error **err);

#define OA_TRACE_ID_BYTES 16
#define OA_SPAN_ID_BYTES 8

OA_API oa_scope_kind oa_scope_get_kind(const oa_scope *scope);
/** NULL for the outermost invocation. That of a detached one is in another trace. */
OA_API const oa_scope *oa_scope_parent(const oa_scope *scope);
/** The name of the node, branch or tool. An instance bears its fan-out's, a provider call its
 *  model's, and an invocation its graph's. Never NULL. */
OA_API const char *oa_scope_name(const oa_scope *scope);
/** The name of the graph that an invocation, subgraph, instance or branch runs. NULL for others. */
OA_API const char *oa_scope_graph_name(const oa_scope *scope);
OA_API uint64_t oa_scope_start_time_ns(const oa_scope *scope);
/** OA_TRACE_ID_BYTES long. */
OA_API const uint8_t *oa_scope_trace_id(const oa_scope *scope);
/** OA_SPAN_ID_BYTES long. */
OA_API const uint8_t *oa_scope_span_id(const oa_scope *scope);
/** The parent's span in the same trace, which for the outermost invocation is the `traceparent`'s.
 *  NULL for the root of a trace. */
OA_API const uint8_t *oa_scope_parent_span_id(const oa_scope *scope);
/** The W3C flags of the invocation's `traceparent`, or "sampled" if it had none. */
OA_API uint8_t oa_scope_trace_flags(const oa_scope *scope);

OA_END_DECLS

#endif
