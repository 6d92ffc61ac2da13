/* Keeps track of the providers that are running, by thread and by step, for model_call.c. It
 * assumes that a call from another thread cannot be told from the node's own next call until it has
 * ended, and its `usage` has come back in a provider's reply. */
#include "provider/nesting.h"

#include "base/thread.h"
#include "base/value/builders.h"

/* A prime, so that aligned addresses spread over all of them. */
#define BUCKETS 1021

static _Thread_local oa__running_provider *innermost;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* for `by_step` and each `counted` */
static LIST_HEAD(bucket, oa__running_provider) by_step[BUCKETS];

static struct bucket *bucket_of(const oa_step *step) {
    return &by_step[(uintptr_t)step % BUCKETS];
}

void oa__nesting_enter(oa__running_provider *running, oa__model_call *call) {
    *running = (oa__running_provider){.call = call, .enclosing = innermost};
    innermost = running;
    if (!call->step)
        return;
    OA__LOCKED(&mutex);
    LIST_INSERT_HEAD(bucket_of(call->step), running, link);
}

bool oa__nesting_leave(oa__running_provider *running, const oa_value *usage, double *cost) {
    innermost = running->enclosing;
    if (running->call->step) {
        OA__LOCKED(&mutex);
        LIST_REMOVE(running, link);
    }
    OA_AUTO(oa_value) counted = OA_MOVE(running->counted);
    for (size_t i = 0; i < oa_value_count(counted); i++) {
        const oa_value *entry = oa_value_at(counted, i);
        if (oa_value_at(entry, 0) == usage) {
            *cost = oa_value_float(oa_value_at(entry, 1));
            return true;
        }
    }
    return false;
}

oa__model_call *oa__nesting_outer(const oa__model_call *call) {
    oa__model_call *outer = innermost ? innermost->call : NULL;
    bool joins = outer && outer->kind->scope == call->kind->scope && outer->step == call->step;
    return joins ? outer : NULL;
}

/* If memory runs out, the tokens may count twice, which errs on the safe side. */
void oa__nesting_announce(const oa__model_call *call, const oa_value *usage) {
    if (!call->step || !oa__present(usage))
        return;
    OA__LOCKED(&mutex);
    for (oa__running_provider *running = LIST_FIRST(bucket_of(call->step)); running;
         running = LIST_NEXT(running, link)) {
        if (running->call->step != call->step)
            continue;
        if (!running->counted)
            running->counted = oa_value_new_list();
        oa__list_push(&running->counted, oa_value_pack("[v, f]", usage, call->cost));
    }
}
