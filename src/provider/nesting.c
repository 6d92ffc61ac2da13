/* Keeps track of the providers that are running, by thread and by step, for model_call.c. It
 * assumes that a call from another thread cannot be told from the node's own next call until it has
 * ended, and its `usage` has come back in a provider's reply. */
#include "provider/nesting.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"
#include "base/value/builders.h"

/* A prime, so that aligned addresses spread over all of them. */
#define BUCKETS 1021

typedef struct oa__ended_call {
    struct oa__ended_call *next;
    oa_value *usage; /* as its caller was told */
    oa__usage total; /* as the run has counted it */
} ended_call;

static _Thread_local oa__running_provider *innermost;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* for `by_step` and each `others` */
static LIST_HEAD(bucket, oa__running_provider) by_step[BUCKETS];

static struct bucket *bucket_of(const oa_step *step) {
    return &by_step[(uintptr_t)step % BUCKETS];
}

/* The library's own providers have an origin, and ask no other model. */
static bool may_call_others(const oa__running_provider *running) {
    return running->call->step && !running->provider->origin;
}

void oa__nesting_enter(oa__running_provider *running, const oa__model_layer *provider,
                       oa__model_call *call) {
    *running = (oa__running_provider){provider, call, innermost};
    innermost = running;
    if (!may_call_others(running))
        return;
    running->entered_ns = oa__monotonic_ns();
    OA__LOCKED(&mutex);
    LIST_INSERT_HEAD(bucket_of(call->step), running, link);
}

static void drop(ended_call **link) {
    ended_call *dropped = *link;
    *link = dropped->next;
    oa_value_free(dropped->usage);
    oa__free(dropped);
}

/* The providers further out on this thread get its tokens through this one, so they forget it. */
static void claim(const oa__running_provider *running, const ended_call *other,
                  oa__usage *counted) {
    oa__usage_add(counted, &other->total);
    OA__LOCKED(&mutex);
    for (oa__running_provider *outer = running->enclosing; outer; outer = outer->enclosing) {
        ended_call **link = &outer->others;
        while (*link && (*link)->usage != other->usage)
            link = &(*link)->next;
        if (*link)
            drop(link);
    }
}

/* If memory runs out here or below, tokens may count twice, which errs on the safe side. */
static bool claim_repeated(const oa__running_provider *running, const oa_value *usage,
                           const oa_value *inner_usage, oa__usage *counted) {
    OA_AUTO(oa_value) all = inner_usage ? oa_value_ref(inner_usage) : oa_value_new_list();
    for (const ended_call *other = running->others; other; other = other->next) {
        OA_AUTO(oa_value) alone = oa_value_pack("[v]", other->usage);
        if (oa__usage_repeats(usage, alone)) {
            claim(running, other, counted);
            return true;
        }
        oa__list_push(&all, oa_value_ref(other->usage));
    }
    if (!oa__usage_repeats(usage, all))
        return false;
    for (const ended_call *other = running->others; other; other = other->next)
        claim(running, other, counted);
    return true;
}

bool oa__nesting_leave(oa__running_provider *running, const oa_value *usage,
                       const oa_value *inner_usage, oa__usage *counted) {
    innermost = running->enclosing;
    if (may_call_others(running)) {
        OA__LOCKED(&mutex);
        LIST_REMOVE(running, link);
    }
    bool repeats = running->others && oa__present(usage) &&
                   claim_repeated(running, usage, inner_usage, counted);
    while (running->others)
        drop(&running->others);
    return repeats;
}

oa_step *oa__nesting_step(void) {
    oa_step *current = oa_step_current();
    return current || !innermost ? current : innermost->call->step;
}

static bool is_alike(const oa__model_call *outer, const oa__model_call *call) {
    return outer->kind->scope == call->kind->scope && outer->step == call->step;
}

oa__model_call *oa__nesting_outer(const oa__model_call *call) {
    return innermost && is_alike(innermost->call, call) ? innermost->call : NULL;
}

void oa__nesting_announce(const oa__model_call *call, const oa_value *usage) {
    /* A call that only repeats others adds nothing to what they have announced. */
    if (!call->step || !oa__present(usage) || (call->repeats_others && !call->source))
        return;
    OA__LOCKED(&mutex);
    for (oa__running_provider *running = LIST_FIRST(bucket_of(call->step)); running;
         running = LIST_NEXT(running, link)) {
        if (!is_alike(running->call, call) || running->provider == call->source ||
            call->started_ns < running->entered_ns)
            continue;
        ended_call *ended = OA__NEW(ended_call);
        if (ended) {
            *ended = (ended_call){running->others, oa_value_ref(usage), call->total};
            running->others = ended;
        }
    }
}
