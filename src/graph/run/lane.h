/* What a lane carries from step to step: the caller's metadata, and a suspension on its way out. */
#ifndef OA_GRAPH_RUN_LANE_H
#define OA_GRAPH_RUN_LANE_H

#include "graph/run/run.h"

oa__metadata oa__metadata_copy(const oa__metadata *metadata);
void oa__metadata_clear(oa__metadata *metadata);
/* Sets again each entry of `earlier`. What cannot be allocated is left out of the spans. */
void oa__metadata_restore(oa__metadata *metadata, const oa__metadata *earlier);

/* Takes in what observers have added. */
void oa__lane_read_mailbox(oa__lane *lane);
/* The metadata for the span of a subgraph, an instance or a branch: yours to free. */
oa_value *oa__lane_span_metadata(const oa__lane *lane);

/* If the lane is suspending, sets `descriptor` in an event's fields and returns true. */
bool oa__lane_add_descriptor(const oa__lane *lane, oa_value **fields);
/* The error that unwinds a suspending lane. */
oa_status oa__lane_suspended(const oa__lane *lane, oa_error **err);
/* Whether the suspending node counts as completed. */
bool oa__lane_suspends_after(const oa__lane *lane);

#endif
