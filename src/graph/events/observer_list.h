/* The observers of one invocation, fixed when it begins, and the order in which they hear an event:
 * those of each graph that encloses it, outermost first, and then the invocation's own. */
#ifndef OA_GRAPH_EVENTS_OBSERVER_LIST_H
#define OA_GRAPH_EVENTS_OBSERVER_LIST_H

#include "graph/build/definition.h"
#include "graph/events/event.h"

typedef struct oa__listener {
    oa_observer *observer;
    const void *graph; /* NULL for one of the invocation */
} oa__listener;

typedef struct oa__observer_list {
    oa__listener *listeners;
    size_t count;
    size_t capacity;
    uint64_t wanted;  /* the kinds of event that any of them wants */
    bool has_nested;  /* some belong to a graph inside the outermost */
    bool is_urgent;   /* some cannot wait for their events */
    oa__inbox *inbox; /* that of one of them, or NULL */
} oa__observer_list;

OA_CHECKED oa_status oa__observer_list_gather(oa__observer_list *list, oa_graph *graph,
                                              const oa_invoke_options *options, oa_error **err);
void oa__observer_list_clear(oa__observer_list *list);
void oa__observer_list_deliver(const oa__observer_list *list, const oa_event *event);

#endif
