/* The providers that are running, so that a call which one of them makes is not counted twice.
 *
 * The rule: a reply's `usage` counts, unless its token counts are those that a call of the
 * provider's gave, or the sum of all its calls. A call on another thread is taken to be the
 * provider's if it is of the same kind and step, and begins and ends while the provider runs. If
 * the same provider answered it, it is a sibling. */
#ifndef OA_PROVIDER_NESTING_H
#define OA_PROVIDER_NESTING_H

#include "provider/model_call.h"

#include <sys/queue.h>

/* It lives on the stack of the thread that runs the provider. */
typedef struct oa__running_provider {
    const oa__model_layer *provider;
    oa__model_call *call;
    struct oa__running_provider *enclosing; /* on the same thread */
    LIST_ENTRY(oa__running_provider) link;
    uint64_t entered_ns;
    struct oa__ended_call *others; /* its calls on other threads */
} oa__running_provider;

void oa__nesting_enter(oa__running_provider *running, const oa__model_layer *provider,
                       oa__model_call *call);
/* Whether `usage` repeats calls on other threads, alone or added to the list `inner_usage`. If so,
 * it adds to `*counted` what those have put in the run's totals. Both values may be NULL. */
bool oa__nesting_leave(oa__running_provider *running, const oa_value *usage,
                       const oa_value *inner_usage, oa__usage *counted);

/* The current step or, on a host's own thread, that of the provider which is running there. */
oa_step *oa__nesting_step(void);
/* The call that `call` joins: the one whose provider this thread is running, if it is of the same
 * kind and step. */
oa__model_call *oa__nesting_outer(const oa__model_call *call);
/* Tells the providers that may have made this call that the run has counted it. */
void oa__nesting_announce(const oa__model_call *call, const oa_value *usage);

#endif
