/* The end of a model's chain when a row's calls go through a vendor's batch API. A request is put
 * in the store, and its step suspends. Once the answer is there too, the step runs again from its
 * start, and each request that it makes finds its answer.
 *
 * A call is known by its step and attempt, its model and body, and how often the step has sent
 * those. The signal that resumes the step names the call that it waited for. So that answer alone
 * is new, and any other was counted and reported in an earlier run of the step.
 *
 * Each call is a document of its run, under "RUN_ID/CALL_ID": `{model, route, body, estimate}`,
 * with `cache_key` if an equal call's reply would do, `behind` once it waits for that call,
 * `lost` and `lost_in` once a vendor has failed to answer it, and at last `{reply}` or `{error}`.
 * That gains `counted` if the run stopped or failed after reading it.
 *
 * Threads: synchronised. `err` is never NULL. */
#ifndef OA_PROVIDER_BATCHES_VENDOR_QUEUE_H
#define OA_PROVIDER_BATCHES_VENDOR_QUEUE_H

#include "graph/calls/call_store.h"
#include "graph/calls/vendor_calls.h"
#include "provider/batches/batch_api.h"
#include "provider/layer.h"

/* A model whose calls can be batched. */
typedef struct oa__vendor_route {
    const char *name;                        /* in the pipeline */
    const oa__model_layer *model, *provider; /* the two ends of its chain */
    const oa__batch_api *api;
    const oa__endpoint *endpoint;
    oa__buffer path;
    char id[OA__CALL_KEY_SIZE]; /* a digest of its server, path and model */
} oa__vendor_route;

/* For the layers. */

/* NULL unless the step's calls to this provider go through a queue. The step may be NULL. */
const oa__vendor_route *oa__vendor_route_of(const oa_step *step, const oa__model_layer *provider);
/* Whether the step has been resumed with an answer that is paid for. */
bool oa__vendor_has_answered(const oa_step *step);
/* Gives the answer to a call that has a `route`, fails as the vendor did, or suspends the step. If
 * the call is to be made directly, it fails and sets `route` to NULL. */
OA_CHECKED oa_status oa__vendor_queue_ask(oa__model_call *call, const oa__exchange *exchange,
                                          oa_value **out, oa_error **err);
/* A run that fails forgets the answers that it read, so as to ask anew. If `failure` cannot be the
 * fault of the replies that the step has read, this spares them. The step may be NULL. */
void oa__vendor_queue_note_failure(const oa_step *step, const oa_error *failure);

/* For the batch. */

bool oa__vendor_call_has_ended(const oa_value *call);
/* The document of a call that failed, which nothing is to retry. NULL if memory ran out. */
oa_value *oa__vendor_call_failed(const oa_error *error);

#endif
