/* A batch's budget, kept in the store, so that it holds across restarts and workers.
 *
 * One counter has what calls have cost. Another, which the limit applies to, adds the estimates of
 * the calls in flight. Each sitting has its own, so an estimate never outlives its process. */
#ifndef CLI_BATCH_SPEND_H
#define CLI_BATCH_SPEND_H

#include "ledger.h"

#define SPEND_MAX_BUDGET 1e9

typedef struct batch_spend batch_spend;

/* A pipeline needs its budget in order to load, so the store comes later. `*spend` lasts as long as
 * the budget. */
OA_CHECKED oa_status spend_new(double limit, batch_spend **spend, oa_budget **budget,
                               oa_error **err);
/* Call it before any model does. The store must outlive the calls. */
void spend_attach(batch_spend *spend, const batch_ledger *ledger, const oa_cancel *cancel);

/* What the batch has spent, and at least `recorded`, the cost in its runs. A call that an earlier
 * sitting left in flight may have been billed, and counts as what such calls usually cost. */
OA_CHECKED oa_status spend_so_far(const batch_ledger *ledger, double recorded, double *out,
                                  oa_error **err);
/* Starts this sitting's counters from that. */
OA_CHECKED oa_status spend_carry_over(const batch_ledger *ledger, double spent, oa_error **err);
/* Counts what a sitting spent without a budget, so that it outlasts runs that are replaced. */
OA_CHECKED oa_status spend_add(const batch_ledger *ledger, double cost, oa_error **err);
/* Leaves no budget to the processes of an earlier sitting. */
OA_CHECKED oa_status spend_close(const batch_ledger *ledger, int64_t sitting, oa_error **err);

#endif
