/* The observers of one invocation, fixed when it begins, and the order in which they hear an event:
 * those of each graph that encloses it, outermost first, and then the invocation's own. */
#ifndef OA_GRAPH_AUDIENCE_H
#define OA_GRAPH_AUDIENCE_H

#include "graph/event.h"
#include "graph/model.h"

typedef struct oa__listener {
    oa_observer *observer;
    const void *graph; /* NULL for one of the invocation */
} oa__listener;

typedef struct oa__audience {
    oa__listener *listeners;
    size_t count;
    size_t capacity;
    uint64_t wanted; /* the kinds of event that any of them wants */
    bool has_nested; /* some belong to a graph inside the outermost */
} oa__audience;

OA_CHECKED oa_status oa__audience_gather(oa__audience *audience, oa_graph *graph,
                                         const oa_invoke_options *options, oa_error **err);
void oa__audience_clear(oa__audience *audience);
void oa__audience_deliver(const oa__audience *audience, const oa_event *event);

#endif
