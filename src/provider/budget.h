/* How the limits layer reserves and spends from a budget. */
#ifndef OA_PROVIDER_BUDGET_H
#define OA_PROVIDER_BUDGET_H

#include <openarmature/cancel.h>
#include <openarmature/provider.h>

#include <float.h>

/* The limit of a budget that only counts. */
#define OA__NO_BUDGET_LIMIT DBL_MAX

/* Whether a model without a price is to be refused. `budget` may be NULL. */
bool oa__budget_needs_prices(const oa_budget *budget);

typedef struct oa__cost_estimate {
    /* What the call will cost. It is asked again after each wait, since a call that settles teaches
     * the limiter something. `alone` is whether no other call is in flight. */
    double (*estimate)(void *data, bool alone);
    void *data;
    /* No call has shown yet how long a reply is, so the estimate for one that is alone is too low
     * for those that join it, here or in another process. It is used only as a last resort. */
    bool is_first_guess;
} oa__cost_estimate;

/* Every success needs one oa__budget_settle(). `err` is not NULL. */
OA_CHECKED oa_status oa__budget_reserve(oa_budget *budget, const oa__cost_estimate *cost,
                                        const oa_cancel *cancel, double *reserved, oa_error **err);
void oa__budget_settle(oa_budget *budget, double reserved, double cost);

#endif
