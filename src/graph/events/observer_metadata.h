/* Metadata that observers add (observability §3.4). The run is usually ahead of its observers, so
 * an addition is laid over the events that are delivered after it, and also waits for the run's
 * next step. */
#ifndef OA_GRAPH_EVENTS_OBSERVER_METADATA_H
#define OA_GRAPH_EVENTS_OBSERVER_METADATA_H

#include "graph/events/event.h"

/* The event's metadata with what observers have added for it. NULL if they added nothing. */
oa_value *oa__observer_metadata_apply(const oa_event *event);
/* What they have added for the steps in `scope` since the last call, or NULL. Any thread may ask.
 */
oa_value *oa__observer_metadata_take(oa_scope *scope);

#endif
