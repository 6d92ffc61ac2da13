/* Scopes: the tree of an invocation. Events hold them, so they may outlive it and its graph. */
#ifndef OA_GRAPH_EVENTS_SCOPE_H
#define OA_GRAPH_EVENTS_SCOPE_H

#include <openarmature/event.h>
#include <openarmature/step.h>

#include "base/memory.h"
#include "graph/events/quotable.h"

/* What every scope of an invocation shares. The outermost scope owns it. */
typedef struct oa__identity {
    oa_value *run_id;
    oa_value *invocation_id;
    oa_value *correlation_id;
    oa_value *session_id;
    oa_value *tracestate;
    oa_value *trace_name;     /* the caller's, or else the entry node's; NULL if nobody observes */
    uint64_t clock_offset_ns; /* from the monotonic clock to the wall clock */
    uint8_t remote_parent[OA_SPAN_ID_BYTES];
    bool has_remote_parent;
    uint8_t trace_flags;
    bool has_observer_metadata; /* the event queue's own */
    atomic_bool incomplete;     /* memory ran out for an event, or for what an error may quote */
} oa__identity;

/* Whoever makes a scope fills it in before any event shows it. Then only `final_node` and
 * what follows it change. */
struct oa_scope {
    oa__refs refs;
    oa_scope *parent;
    oa__identity *identity;
    oa_scope_kind kind;
    uint32_t attempt;
    int64_t step;
    uint64_t start_ns;
    uint8_t trace_id[OA_TRACE_ID_BYTES];
    uint8_t span_id[OA_SPAN_ID_BYTES];

    oa_value *node; /* NULL in a call: its place in the graph is its parent's */
    oa_value *name; /* where it is not the node's */
    /* No span: it shares its parent's, and only gives events a place in the graph. */
    bool silent;

    /* Of a scope that runs a graph. */
    oa_value *graph_name;
    bool runs_agent;
    const void *graph;      /* compared with an observer's owner, and never followed */
    oa_value *parent_state; /* set where the graph's nodes lie one level down in the namespace */
    int64_t fan_out_index;  /* or a branch's place in the declaration */
    const oa_value *final_node; /* of a detached one, for the thread that closes it */

    /* What observers added, until the next step takes it. */
    _Atomic(oa_value *) pending_metadata;

    /* The event queue's own. */
    oa_value *metadata_changes; /* by observers, for all that this scope holds */
    oa_value
        *metadata_changes_below; /* by those of its instances or branches, for its span alone */
    oa__quotable_list quotable;
};

/* Each gives NULL if memory ran out. A root joins the trace of a valid `traceparent`. */
oa_scope *oa__scope_new_root(const char *traceparent);
oa_scope *oa__scope_new(oa_scope *parent, oa_scope_kind kind, const oa_value *node);
oa_scope *oa__scope_new_silent(oa_scope *parent, const oa_value *node);
oa_scope *oa__scope_ref(oa_scope *scope);
void oa_scope_free(oa_scope *scope);
OA_DEFINE_AUTO(oa_scope);

/* The scope, or its nearest ancestor that is not silent. */
const oa_scope *oa__scope_visible(const oa_scope *scope);
bool oa__scope_is_call(const oa_scope *scope);
uint64_t oa__scope_now_ns(const oa_scope *scope);
void oa__scope_traceparent(const oa_scope *scope, char out[OA_TRACEPARENT_SIZE]);

#endif
