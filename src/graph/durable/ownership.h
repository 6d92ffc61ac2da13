/* How an invocation comes to own its run: it takes the run's lease before it claims the record, and
 * keeps it until its last save. */
#ifndef OA_GRAPH_DURABLE_OWNERSHIP_H
#define OA_GRAPH_DURABLE_OWNERSHIP_H

#include "graph/durable/lease.h"

typedef struct oa__ownership {
    oa__lease run;
    oa__lease trial; /* held while a run that keeps crashing is tried apart from others like it */
} oa__ownership;

/* Takes the run's lease. `stored` is its record as it was loaded, or NULL for a new run. It is
 * OA_ERR_CONFLICT if the run has a live owner. */
OA_CHECKED oa_status oa__ownership_take(oa__ownership *ownership, oa_store *store,
                                        const oa_value *run_id, const oa_value *stored,
                                        const oa_cancel *cancel, oa_error **err);
/* The same for one who brings an answer, and waits for the owner to finish. */
OA_CHECKED oa_status oa__ownership_await(oa__ownership *ownership, oa_store *store,
                                         const oa_value *run_id, const oa_cancel *cancel,
                                         oa_error **err);
/* Applies the rule for crashes to an interrupted run that is being taken over. A run that has
 * crashed before may have to wait its turn.
 * @param[out] verdict The error with which the run is to fail in place of running, or NULL. */
OA_CHECKED oa_status oa__ownership_judge(oa__ownership *ownership, const oa_value *stored,
                                         const oa_cancel *cancel, oa_error **verdict,
                                         oa_error **err);
void oa__ownership_end(oa__ownership *ownership);

#endif
