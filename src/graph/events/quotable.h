/* What the error of a scope may quote: the calls that failed in it, and its last call that did not.
 * A scope that fails hands these to its parent, so they follow an error however it is wrapped or
 * reworded. The payload gate masks the error's text against them. */
#ifndef OA_GRAPH_EVENTS_QUOTABLE_H
#define OA_GRAPH_EVENTS_QUOTABLE_H

#include <openarmature/event.h>

/* A call's fields and any error, or else a state. */
typedef struct oa__quotable {
    oa_value *fields;
    oa_error *error;
    oa_value *state;
} oa__quotable;

typedef struct oa__quotable_list {
    oa__quotable *items;
    size_t count;
    size_t capacity;
    oa_value *last_success; /* that call's fields; it joins the items if the scope fails */
} oa__quotable_list;

void oa__quotable_list_clear(oa__quotable_list *list);
/* Call it before any observer sees an event. */
void oa__quotable_gather(const oa_event *event);
/* For the event that closes a failed scope. NULL if some of it was lost for want of memory. */
const oa__quotable_list *oa__event_quotable(const oa_event *event);

#endif
