/* A model is a chain of layers, and is held by its first. Each layer hands the call to the next,
 * and the last is a provider: a vendor's wire, a script or the user's own. Chat, embedding and
 * rerank models use the same layers.
 *
 *     static oa_status answer(const oa__model_layer *self, oa__model_call *call, oa_error **err) {
 *         ... call->request is what to ask ...
 *         OA_TRY(oa__model_layer_ask(self->next, call, err));
 *         ... call->reply is the answer, and call->used is what it took ...
 *     }
 *     OA_TRY(oa__model_layer_wrap(next, answer, data, free_data, &layer, err));
 *
 * A layer reports nothing to observers. model_call.h lists what it may read and set.
 *
 * Threads: a layer is immutable, and calls through it overlap. `err` is never NULL in a chain. */
#ifndef OA_PROVIDER_LAYER_H
#define OA_PROVIDER_LAYER_H

#include "base/memory.h"

#include <openarmature/sys/llm_provider.h>

typedef struct oa__model_layer oa__model_layer;
typedef struct oa__model_call oa__model_call;

typedef oa_status (*oa__answer_fn)(const oa__model_layer *self, oa__model_call *call,
                                   oa_error **err);

struct oa__model_layer {
    oa__refs refs;
    oa__answer_fn answer;
    void *data;
    oa_free_fn free_data;
    oa__model_layer *next; /* NULL in a provider */
    /* The most texts, and estimated tokens, that one request may hold from here on. 0: any. */
    uint64_t chunk_size, chunk_tokens;

    /* The rest is set only in a provider. */
    oa_value *identity; /* {provider, model} */
    oa_value *origin;   /* what else decides its replies, or NULL. It may hold a credential. */
    oa_status (*chat)(oa_llm_attempt *attempt, void *data, oa_value **out, oa_error **err);
    oa_status (*retrieve)(const oa_value *request, const oa_cancel *cancel, void *data,
                          oa_value **out, oa_error **err);
    oa_status (*ready)(const oa_cancel *cancel, void *data, oa_error **err);
    bool streams, lenient;
    bool is_canned;   /* a script answers for it */
    bool is_scripted; /* a pipeline file's canned replies, which mark the run */
};

/* Both constructors release `data` with the layer, or at once on failure. */

/* Makes the end of a chain from `fields`, whose `refs`, `answer` and `identity` it fills in. */
OA_CHECKED oa_status oa__provider_new(const oa__model_layer *fields, const char *system,
                                      const char *model, oa__model_layer **out, oa_error **err);
/* Notes what a provider was opened with, for the cache. */
OA_CHECKED oa_status oa__provider_set_origin(oa__model_layer *provider,
                                             const oa_provider_options *options, oa_error **err);
/* The part of that which changes the text that an embedder is given. NULL if memory ran out. */
oa_value *oa__provider_prefixes(const oa__model_layer *provider);
/* Puts a layer before `next`, which it references. */
OA_CHECKED oa_status oa__model_layer_wrap(oa__model_layer *next, oa__answer_fn answer, void *data,
                                          oa_free_fn free_data, oa__model_layer **out,
                                          oa_error **err);
oa__model_layer *oa__model_layer_ref(oa__model_layer *layer);
void oa__model_layer_free(oa__model_layer *layer);
OA_DEFINE_AUTO(oa__model_layer);

/* The provider at the end of the chain. */
const oa__model_layer *oa__model_layer_provider(const oa__model_layer *layer);
/* Asks the provider's `ready`, if it has one. `err` may be NULL. */
OA_CHECKED oa_status oa__model_layer_ready(const oa__model_layer *layer, const oa_cancel *cancel,
                                           oa_error **err);

/* Hands the call to a layer, and adds what that used to `call->used`. */
OA_CHECKED oa_status oa__model_layer_ask(const oa__model_layer *layer, oa__model_call *call,
                                         oa_error **err);
/* The same for a layer that acts on failures. It asks again if a wire sets `call->falling_back`, so
 * that the caller never sees that refusal, while the limits count each request. */
OA_CHECKED oa_status oa__model_layer_try(const oa__model_layer *layer, oa__model_call *call,
                                         oa_error **err);

/* oa_llm, oa_embedder and oa_reranker are never defined. Each is a layer under a name of its own,
 * so that the compiler tells the kinds apart for users. */
#define OA__LAYER(model) ((oa__model_layer *)(model))

/* Defines the public functions that are alike for the three. Needs provider/limiter.h and
 * provider/fallback.h, where `same_model` is explained. */
#define OA__DEFINE_MODEL(type, same_model)                                                         \
    oa_status type##_limit_sized(struct type *inner, const oa_limit_options *options, size_t size, \
                                 struct type **out, oa_error **err) {                              \
        oa__model_layer *layer = NULL;                                                             \
        oa_status status = oa__limit(OA__LAYER(inner), options, size, &layer, err);                \
        *out = (struct type *)layer;                                                               \
        return status;                                                                             \
    }                                                                                              \
    oa_status type##_fallback(struct type *const *models, size_t count, struct type **out,         \
                              oa_error **err) {                                                    \
        oa__model_layer *layer = NULL;                                                             \
        oa_status status = oa__fallback((oa__model_layer *const *)models, count, same_model,       \
                                        OA__FALLBACK_REST_MS, &layer, err);                        \
        *out = (struct type *)layer;                                                               \
        return status;                                                                             \
    }                                                                                              \
    struct type *type##_ref(struct type *model) {                                                  \
        return (struct type *)oa__model_layer_ref(OA__LAYER(model));                               \
    }                                                                                              \
    void type##_free(struct type *model) {                                                         \
        oa__model_layer_free(OA__LAYER(model));                                                    \
    }                                                                                              \
    struct oa_semicolon

#endif
