/* The providers that are running, so that a call which one of them makes is not counted twice.
 *
 * The rule: a reply's `usage` counts, unless its token counts are those that a call on the
 * provider's own thread gave, or the sum of all such calls. A call of the same step on another
 * thread may be a sibling that asked the same, so there it must be the very value. */
#ifndef OA_PROVIDER_NESTING_H
#define OA_PROVIDER_NESTING_H

#include "provider/model_call.h"

#include <sys/queue.h>

/* It lives on the stack of the thread that runs the provider. */
typedef struct oa__running_provider {
    oa__model_call *call;
    struct oa__running_provider *enclosing; /* on the same thread */
    LIST_ENTRY(oa__running_provider) link;
    oa_value *counted; /* [usage, cost] of each call of the step that has ended meanwhile */
} oa__running_provider;

void oa__nesting_enter(oa__running_provider *running, oa__model_call *call);
/* Whether `usage` is that of a call which has counted itself in the run. If so, it sets `*cost` to
 * that call's. */
bool oa__nesting_leave(oa__running_provider *running, const oa_value *usage, double *cost);

/* The call that `call` joins: the one whose provider this thread is running, if it is of the same
 * kind and step. */
oa__model_call *oa__nesting_outer(const oa__model_call *call);
/* Tells the providers that run for the call's step that the run has counted this `usage`. */
void oa__nesting_announce(const oa__model_call *call, const oa_value *usage);

#endif
