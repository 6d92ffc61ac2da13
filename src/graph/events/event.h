/* Events, and the observers that receive them. */
#ifndef OA_GRAPH_EVENTS_EVENT_H
#define OA_GRAPH_EVENTS_EVENT_H

#include <openarmature/observer.h>

#include "graph/events/scope.h"

/* On its way into a queue an event borrows all of this, and inside one it holds references. */
struct oa_event {
    oa_event_kind kind;
    uint64_t time_ns;
    oa_scope *scope;
    const oa_value *metadata;
    const oa_value *fields;
    const oa_value *pre_state;
    const oa_value *post_state;
    const oa_error *error;
    /* `metadata` without what observers added. Set only in the copy that they get, and borrowed. */
    const oa_value *run_metadata;
    bool describes_metadata; /* set only in the copy for an observer that asked */
    bool in_inbox;           /* set only in the copy that a host reads */
};

void oa__event_retain(const oa_event *event);
void oa__event_release(const oa_event *event);

/* The scope that says where in the graph the event is. NULL for the invocation as a whole. */
const oa_scope *oa__event_place(const oa_event *event);
/* The nearest ancestor that is one level up in the namespace, or NULL. */
const oa_scope *oa__scope_enclosing_level(const oa_scope *scope);

typedef struct oa__inbox oa__inbox;

struct oa_observer {
    oa__refs refs;
    oa_observer_fn function;
    void *data;
    oa_free_fn free_data;
    uint64_t wanted; /* OA_EVENT_BIT of each kind */
    bool includes_metadata;
    bool skips_nested_runs; /* it hears nothing while its graph runs inside another */
    bool can_wait;          /* nobody watches what it hears, so its events may gather for longer */
    oa__inbox *inbox;       /* if set, this receives the events, and there is no function */
    /* For an observer that sends spans out of the process: appends the `{backend, trace_id}` that
     * an invocation will have there, if any. Otherwise NULL. */
    oa_status (*note_trace)(void *data, const oa_scope *root, oa_value **sent, oa_error **err);
};

/* Calls the observer if it wants the event, and reports its failure. */
void oa__observer_deliver(const oa_observer *observer, const oa_event *event);

#endif
