/* What a task carries from step to step: the caller's metadata, and a suspension on its way out. */
#ifndef OA_GRAPH_RUN_TASK_H
#define OA_GRAPH_RUN_TASK_H

#include "graph/run/invocation.h"

oa__metadata oa__metadata_copy(const oa__metadata *metadata);
void oa__metadata_clear(oa__metadata *metadata);
/* Sets again each entry of `earlier`. What cannot be allocated is left out of the spans. */
void oa__metadata_restore(oa__metadata *metadata, const oa__metadata *earlier);

/* Takes in what observers have added for the steps in `scope`. */
OA_CHECKED oa_status oa__task_take_pending_metadata(oa__task *task, oa_scope *scope,
                                                    oa_error **err);
/* The metadata for the span of a subgraph, an instance or a branch: yours to free. */
oa_value *oa__task_span_metadata(const oa__task *task);

/* If the task is suspending, sets `descriptor` in an event's fields and returns true. */
bool oa__task_add_descriptor(const oa__task *task, oa_value **fields);
/* The error that unwinds a suspending task. */
oa_status oa__task_suspended(const oa__task *task, oa_error **err);
/* Whether the suspending node counts as completed. */
bool oa__task_suspends_after(const oa__task *task);

#endif
