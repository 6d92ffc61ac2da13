/* What embedding and rerank calls share: the request's checks, its chunks, and the joining of their
 * answers (retrieval-provider §8). */
#ifndef OA_RETRIEVAL_CALL_H
#define OA_RETRIEVAL_CALL_H

#include "provider/config.h"
#include "provider/model_call.h"

#include <openarmature/sys/retrieval_provider.h>

#define OA__MAX_USAGE_FIGURES 2

typedef enum oa__retrieval_kind {
    OA__EMBEDDER,
    OA__RERANKER,
    OA__RETRIEVAL_KIND_COUNT
} oa__retrieval_kind;

/* How embedding and reranking differ. A `request` is as sys/retrieval_provider.h describes it. */
typedef struct oa__operation {
    oa_scope_kind scope;
    oa_event_kind succeeded, failed;
    const char *texts; /* the key of the list that is cut into chunks */
    const char *figures[OA__MAX_USAGE_FIGURES];
    const oa__config_field *config;

    /* Checks all but the list of texts. */
    oa_status (*check)(const oa_value *request, oa_error **err);
    oa__permit (*estimate)(const oa_value *request);
    /* Checks the reply to the `count` texts from `start`, and appends its vectors or results. */
    oa_status (*gather)(const oa_value *reply, size_t start, size_t count, oa_value **items,
                        oa_error **err);
    /* Begins the response. NULL if memory ran out. */
    oa_value *(*assemble)(const oa_value *request, const oa_value *items);
    /* Begins the fields of the event, likewise. `response` is NULL after a failure. */
    oa_value *(*describe)(const oa_value *request, const oa_value *response);
} oa__operation;

typedef struct oa__retrieval_call {
    const oa__operation *operation;
    oa__model_layer *model;
    const oa_value *arguments; /* the request without its config; NULL if memory ran out */
    const oa_value *config;
    const oa_retry_options *retry;
    size_t retry_size;
    oa_step *step;           /* NULL: the current one */
    const oa_cancel *cancel; /* NULL: the step's */
    const oa_value *prompt;
    bool off_record;
} oa__retrieval_call;

OA_CHECKED oa_status oa__retrieval_run(const oa__retrieval_call *given, oa_value **out,
                                       oa_error **err);
/* Asks the provider's `ready`, or else makes the call. */
OA_CHECKED oa_status oa__retrieval_ready(const oa__retrieval_call *probe, oa_error **err);

/* oa_embedder_embed() for an index. Observers see the call and its usage counts, but it is not kept
 * on record, cached or replayed. */
OA_CHECKED oa_status oa__embed_off_record(oa_embedder *embedder, const oa_embed_request *request,
                                          oa_value **out, oa_error **err);

/* Gives an array of `count` in which each item of a list stands at its `index`, and the rest are
 * NULL. An index that is missing, out of range or repeated is `provider_invalid_response`. */
OA_CHECKED oa_status oa__retrieval_place(const oa_value *items, size_t count, const oa_value ***out,
                                         oa_error **err);

#define OA__BAD_REQUEST(err, ...) oa__fail_as(err, "provider_invalid_request", NULL, __VA_ARGS__)
#define OA__BAD_ANSWER(err, ...) \
    oa__fail_as(err, "provider_invalid_response", NULL, "the model's answer " __VA_ARGS__)

#endif
