/* A queue of threads that wait, in order of arrival, for something that runs short. Only the first
 * looks at whether it may pass, so ten thousand waiters cost no more wake-ups than one. */
#ifndef OA_NET_TURNSTILE_H
#define OA_NET_TURNSTILE_H

#include <openarmature/cancel.h>

#include <pthread.h>
#include <sys/queue.h>

typedef struct oa__turnstile {
    pthread_mutex_t mutex;
    TAILQ_HEAD(, oa__waiter) waiters;
} oa__turnstile;

void oa__turnstile_init(oa__turnstile *turnstile);
void oa__turnstile_destroy(oa__turnstile *turnstile);

/* Leaves `*again_ns` at 0 to let the caller pass, or sets when to be asked again, which may be
 * OA__NO_DEADLINE. Calls for one turnstile never overlap, and no lock is held. */
typedef oa_status (*oa__admit_fn)(void *data, uint64_t *again_ns, oa_error **err);

OA_CHECKED oa_status oa__turnstile_pass(oa__turnstile *turnstile, oa__admit_fn admit, void *data,
                                        const oa_cancel *cancel, oa_error **err);
/* Has the first waiter ask again now. */
void oa__turnstile_nudge(oa__turnstile *turnstile);

#endif
