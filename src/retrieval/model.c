/* The public functions that make and free an oa_embedder or an oa_reranker, for users and for
 * pipeline files. A model is a chain of layers (provider/layer.h), and this file supplies the
 * provider at its end. */
#include "base/options.h"
#include "provider/fallback.h"
#include "provider/limiter.h"
#include "provider/site.h"
#include "retrieval/scripted.h"
#include "retrieval/wire.h"

#include <string.h>

static oa_status make(const oa_retrieval_provider *provider, size_t size, uint64_t chunk_tokens,
                      void **out, oa_error **err) {
    oa_retrieval_provider known;
    oa_status status = OA__READ_OPTIONS(known, provider, size, err);
    oa__model_layer fields = {.data = known.data,
                              .free_data = known.free_data,
                              .retrieve = known.answer,
                              .ready = known.ready,
                              .chunk_size = known.chunk_size,
                              .chunk_tokens = chunk_tokens};
    OA_AUTO(oa__model_layer) layer = NULL;
    OA_TRY(oa__provider_new(&fields, known.system, known.model, &layer, err));
    OA_TRY(status);
    if (!known.system || !known.model || !known.answer)
        return oa_fail(err, OA_ERR_INVALID, "a provider needs `system`, `model` and `answer`");
    *out = OA_MOVE(layer);
    return OA_OK;
}

static oa_status open_named(oa__retrieval_kind kind, const oa_provider_options *options,
                            size_t size, void **out, oa_error **err) {
    oa_provider_options known;
    OA_TRY(OA__READ_OPTIONS(known, options, size, err));
    if (!known.api)
        known.api = "openai";
    oa_retrieval_provider provider = {.system =
                                          known.system ? known.system : oa__site_system(&known),
                                      .model = known.model,
                                      .chunk_size = known.chunk_size};
    uint64_t chunk_tokens = 0;
    if (strcmp(known.api, "scripted") == 0)
        oa__retrieval_script(kind, &provider);
    else
        OA_TRY(oa__retrieval_connect(kind, &known, &provider, &chunk_tokens, err));
    void *made = NULL;
    OA_TRY(make(&provider, sizeof provider, chunk_tokens, &made, err));
    OA_AUTO(oa__model_layer) layer = made;
    OA_TRY(oa__provider_set_origin(layer, &known, err));
    *out = OA_MOVE(layer);
    return OA_OK;
}

/* The public functions of one kind of model. */
#define DEFINE_MODEL(type, kind)                                                   \
    oa_status type##_new_sized(const oa_retrieval_provider *provider, size_t size, \
                               struct type **out, oa_error **err) {                \
        void *model = NULL;                                                        \
        oa_status status = make(provider, size, 0, &model, err);                   \
        *out = model;                                                              \
        return status;                                                             \
    }                                                                              \
    oa_status type##_open_sized(const oa_provider_options *options, size_t size,   \
                                struct type **out, oa_error **err) {               \
        void *model = NULL;                                                        \
        oa_status status = open_named(kind, options, size, &model, err);           \
        *out = model;                                                              \
        return status;                                                             \
    }                                                                              \
    OA__DEFINE_MODEL(type, (kind) == OA__EMBEDDER)

DEFINE_MODEL(oa_embedder, OA__EMBEDDER);
DEFINE_MODEL(oa_reranker, OA__RERANKER);
