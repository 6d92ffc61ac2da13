/* A sum of money that models share. The limits layer reserves each request's estimate here, and
 * then replaces it with the cost. It assumes that every reservation is settled, since callers that
 * do not fit wait for that. */
#include "provider/budget.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/text.h"
#include "base/thread.h"
#include "base/wait_queue.h"

#include <math.h>

/* Sums of decimal prices are inexact, and a call that fits exactly should not be refused. */
#define ROUNDING 1e-9

struct oa_budget {
    oa__refs refs;
    oa_budget_options options;
    oa__wait_queue wait_queue;
    pthread_mutex_t mutex; /* for the rest */
    double spent;
    double held; /* by the calls in flight */
    size_t in_flight;
};

static oa_status check_options(const oa_budget_options *options, oa_error **err) {
    if (!isfinite(options->limit) || options->limit < 0)
        return oa_fail(err, OA_ERR_INVALID, "a budget must be a number, 0 or more");
    if (!options->reserve != !options->settle)
        return oa_fail(err, OA_ERR_INVALID, "a budget needs both reserve and settle, or neither");
    return OA_OK;
}

static oa_status make(const oa_budget_options *options, oa_budget **out, oa_error **err) {
    OA_TRY(check_options(options, err));
    oa_budget *budget = OA__NEW(oa_budget);
    OA_TRY(oa__made(budget, err));
    atomic_init(&budget->refs, 1);
    budget->options = *options;
    oa__wait_queue_init(&budget->wait_queue);
    pthread_mutex_init(&budget->mutex, NULL);
    *out = budget;
    return OA_OK;
}

oa_status oa_budget_new_sized(const oa_budget_options *options, size_t size, oa_budget **out,
                              oa_error **err) {
    *out = NULL;
    oa_budget_options known;
    oa_status status = OA__READ_OPTIONS(known, options, size, err);
    if (status == OA_OK)
        status = make(&known, out, err);
    if (status && known.free_data)
        known.free_data(known.data);
    return status;
}

oa_budget *oa_budget_ref(oa_budget *budget) {
    if (budget)
        oa__retain(&budget->refs);
    return budget;
}

void oa_budget_free(oa_budget *budget) {
    if (!budget || !oa__release(&budget->refs))
        return;
    if (budget->options.free_data)
        budget->options.free_data(budget->options.data);
    oa__wait_queue_destroy(&budget->wait_queue);
    pthread_mutex_destroy(&budget->mutex);
    oa__free(budget);
}

double oa_budget_spent(oa_budget *budget) {
    OA__LOCKED(&budget->mutex);
    return budget->spent;
}

bool oa__budget_needs_prices(const oa_budget *budget) {
    return budget && budget->options.limit < OA__NO_BUDGET_LIMIT;
}

typedef struct reservation {
    oa_budget *budget;
    const oa__cost_estimate *cost;
    double amount;
} reservation;

static bool is_idle(oa_budget *budget) {
    OA__LOCKED(&budget->mutex);
    return budget->in_flight == 0;
}

static oa_status try_reserve(oa_budget *budget, double amount, bool *granted, oa_error **err) {
    const oa_budget_options *options = &budget->options;
    double limit = options->limit * (1 + ROUNDING);
    if (options->reserve)
        OA_TRY(oa__error_settle(err, options->reserve(amount, limit, granted, options->data, err)));
    OA__LOCKED(&budget->mutex);
    if (!options->reserve)
        *granted = budget->spent + budget->held + amount <= limit;
    if (*granted) {
        budget->held += amount;
        budget->in_flight++;
    }
    return OA_OK;
}

static oa_status admit(void *data, uint64_t *again_ns, oa_error **err) {
    reservation *call = data;
    bool alone = is_idle(call->budget);
    bool granted = false;
    const oa__cost_estimate *cost = call->cost;
    call->amount = cost->estimate(cost->data, alone && !cost->is_first_guess);
    OA_TRY(try_reserve(call->budget, call->amount, &granted, err));
    if (!granted && alone && cost->is_first_guess) {
        call->amount = cost->estimate(cost->data, true);
        OA_TRY(try_reserve(call->budget, call->amount, &granted, err));
    }
    if (granted)
        return OA_OK;
    if (!alone) {
        *again_ns = OA__NO_DEADLINE;
        return OA_OK;
    }
    OA__BUFFER(limit);
    oa__text_append_float(&limit, call->budget->options.limit);
    OA_TRY(oa__buffer_check(&limit, err));
    return oa__fail_as(err, "budget_exceeded", NULL,
                       "what is left of the budget of %s would not pay for this call", limit.bytes);
}

oa_status oa__budget_reserve(oa_budget *budget, const oa__cost_estimate *cost,
                             const oa_cancel *cancel, double *reserved, oa_error **err) {
    reservation call = {budget, cost};
    OA_TRY(oa__wait_queue_pass(&budget->wait_queue, admit, &call, cancel, err));
    *reserved = call.amount;
    return OA_OK;
}

static void record(oa_budget *budget, double reserved, double cost) {
    OA__LOCKED(&budget->mutex);
    budget->spent += cost;
    budget->held = --budget->in_flight > 0 ? budget->held - reserved : 0;
}

void oa__budget_settle(oa_budget *budget, double reserved, double cost) {
    const oa_budget_options *options = &budget->options;
    OA_AUTO(oa_error) error = NULL;
    if (options->settle &&
        oa__error_settle(&error, options->settle(reserved, cost, options->data, &error)))
        oa__log(OA_LOG_WARNING, "a call's cost could not be recorded, so its estimate stands: %s",
                oa_error_summary(error));
    record(budget, reserved, cost);
    oa__wait_queue_nudge(&budget->wait_queue);
}
