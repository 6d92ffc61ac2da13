/* What a run keeps in the store while its model calls go through a vendor's batch API, and the
 * queue by which an invocation reaches that. provider/batches/vendor_queue.h has the calls' side.
 *
 * Threads: synchronised. `err` is never NULL. */
#ifndef OA_GRAPH_CALLS_VENDOR_CALLS_H
#define OA_GRAPH_CALLS_VENDOR_CALLS_H

#include <openarmature/graph.h>
#include <openarmature/store.h>

#include <pthread.h>

#define OA__VENDOR_CALLS "oa.vendor_calls"
#define OA__VENDOR_CALL_KEY_SIZE 256

/* It serves one invocation. */
typedef struct oa__vendor_queue {
    oa_store *store;
    const struct oa__vendor_route *routes; /* NULL if the run is resumed outside its batch */
    size_t route_count;
    bool takes_more; /* otherwise it only has earlier answers, and new calls are made directly */

    pthread_mutex_t mutex; /* for the rest */
    oa_value *read;        /* for the key of each answer read: may it be the cause of a failure? */
} oa__vendor_queue;

void oa__vendor_queue_clear(oa__vendor_queue *queue);
/* Gives the queue a store if a run that is resumed outside its batch has calls there. */
OA_CHECKED oa_status oa__vendor_queue_reopen(oa__vendor_queue *queue, oa_store *store,
                                             const oa_value *record, oa_error **err);
/* Removes the answers that the run cannot need again. `outcome` is how its invocation ended. */
OA_CHECKED oa_status oa__vendor_queue_forget(const oa__vendor_queue *queue,
                                             const oa_outcome *outcome, oa_error **err);
/* Removes none. Both note, in the answers that stay, that a failed run's usage has them. */
OA_CHECKED oa_status oa__vendor_queue_keep(const oa__vendor_queue *queue, const oa_outcome *outcome,
                                           oa_error **err);

void oa__vendor_call_key(char key[OA__VENDOR_CALL_KEY_SIZE], const char *run_id,
                         const char *call_id);
/* Saves a call's document. */
OA_CHECKED oa_status oa__vendor_call_save(oa_store *store, const char *run_id, const char *call_id,
                                          const oa_value *call, oa_error **err);
/* The store's failure is not the model's, so this lets no retry or `on_failure` catch it. */
OA_CHECKED oa_status oa__vendor_check_store(const oa_step *step, oa_status status, oa_error **err);

/* Each wave resumes the run, so retry middleware keeps its count in the store. The count only
 * rises, and is part of the id of each call below it, so no attempt finds another's answer. Without
 * a queue it starts at 0 and is not kept. `step` is the middleware's. */
OA_CHECKED oa_status oa__vendor_attempts_load(const oa_step *step, uint32_t max_attempts,
                                              uint32_t *out, oa_error **err);
OA_CHECKED oa_status oa__vendor_attempts_save(const oa_step *step, uint32_t count, oa_error **err);

#endif
