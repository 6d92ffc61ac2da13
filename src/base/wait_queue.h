/* A queue of threads that wait, in order of arrival, for something that runs short. Only the first
 * looks at whether it may pass, so ten thousand waiters cost no more wake-ups than one. */
#ifndef OA_BASE_WAIT_QUEUE_H
#define OA_BASE_WAIT_QUEUE_H

#include <openarmature/cancel.h>

#include <pthread.h>
#include <sys/queue.h>

typedef struct oa__wait_queue {
    pthread_mutex_t mutex;
    TAILQ_HEAD(, oa__waiter) waiters;
} oa__wait_queue;

void oa__wait_queue_init(oa__wait_queue *wait_queue);
void oa__wait_queue_destroy(oa__wait_queue *wait_queue);

/* Leaves `*again_ns` at 0 to let the caller pass, or sets when to be asked again, which may be
 * OA__NO_DEADLINE. Calls for one queue never overlap, and no lock is held. */
typedef oa_status (*oa__admit_fn)(void *data, uint64_t *again_ns, oa_error **err);

OA_CHECKED oa_status oa__wait_queue_pass(oa__wait_queue *wait_queue, oa__admit_fn admit, void *data,
                                         const oa_cancel *cancel, oa_error **err);
/* Has the first waiter ask again now. */
void oa__wait_queue_nudge(oa__wait_queue *wait_queue);

#endif
