#include "retrieval/model.h"

#include "base/options.h"
#include "retrieval/scripted.h"
#include "retrieval/wire.h"

#include <string.h>

static oa__retriever *allocate(const oa_retrieval_provider *provider) {
    oa__retriever *model = OA__NEW(oa__retriever);
    if (model) {
        atomic_init(&model->refs, 1);
        model->provider = *provider;
        /* These are the caller's, and `identity` has copies. */
        model->provider.system = model->provider.model = NULL;
    }
    return model;
}

static void *share(void *any) {
    oa__retriever *model = any;
    if (model)
        oa__retain(&model->refs);
    return model;
}

static void oa__retriever_free(void *any) {
    oa__retriever *model = any;
    if (!model || !oa__release(&model->refs))
        return;
    if (model->provider.free_data)
        model->provider.free_data(model->provider.data);
    oa_value_free(model->identity);
    oa__limiter_free(model->limiter);
    oa__retriever_free(model->inner);
    oa__free(model);
}
OA_DEFINE_AUTO(oa__retriever);

static oa_status make(const oa_retrieval_provider *provider, size_t size, void **out,
                      oa_error **err) {
    oa_retrieval_provider known;
    oa_status status = OA__READ_OPTIONS(known, provider, size, err);
    OA_AUTO(oa__retriever) model = allocate(&known);
    if (!model && known.free_data)
        known.free_data(known.data);
    OA_TRY(oa__made(model, err));
    OA_TRY(status);
    if (!known.system || !known.model || !known.answer)
        return oa_fail(err, OA_ERR_INVALID, "a provider needs `system`, `model` and `answer`");
    model->identity = oa_value_pack("{s:s, s:s}", "provider", known.system, "model", known.model);
    OA_TRY(oa__made(model->identity, err));
    *out = OA_MOVE(model);
    return OA_OK;
}

static oa_status open_named(oa__retrieval_kind kind, const oa_provider_options *options,
                            size_t size, void **out, oa_error **err) {
    oa_provider_options known;
    OA_TRY(OA__READ_OPTIONS(known, options, size, err));
    if (!known.api)
        known.api = "openai";
    oa_retrieval_provider provider = {.system = known.system ? known.system : known.api,
                                      .model = known.model,
                                      .chunk_size = known.chunk_size};
    if (strcmp(known.api, "scripted") == 0)
        oa__retrieval_script(kind, &provider);
    else
        OA_TRY(oa__retrieval_connect(kind, &known, &provider, err));
    return make(&provider, sizeof provider, out, err);
}

static oa_status limit(oa__retriever *inner, const oa_limit_options *options, size_t size,
                       void **out, oa_error **err) {
    oa_limit_options known;
    OA_TRY(OA__READ_OPTIONS(known, options, size, err));
    OA_AUTO(oa__retriever) model = allocate(&inner->provider);
    OA_TRY(oa__made(model, err));
    model->provider.free_data = NULL;
    model->identity = oa_value_ref(inner->identity);
    model->inner = share(inner);
    OA_TRY(oa__limiter_new(&known, OA__LIMITER_WINDOW_MS, &model->limiter, err));
    *out = OA_MOVE(model);
    return OA_OK;
}

/* The public functions of one kind of model. */
#define DEFINE_MODEL(type, kind)                                                                   \
    oa_status type##_new_sized(const oa_retrieval_provider *provider, size_t size,                 \
                               struct type **out, oa_error **err) {                                \
        void *model = NULL;                                                                        \
        oa_status status = make(provider, size, &model, err);                                      \
        *out = model;                                                                              \
        return status;                                                                             \
    }                                                                                              \
    oa_status type##_open_sized(const oa_provider_options *options, size_t size,                   \
                                struct type **out, oa_error **err) {                               \
        void *model = NULL;                                                                        \
        oa_status status = open_named(kind, options, size, &model, err);                           \
        *out = model;                                                                              \
        return status;                                                                             \
    }                                                                                              \
    oa_status type##_limit_sized(struct type *inner, const oa_limit_options *options, size_t size, \
                                 struct type **out, oa_error **err) {                              \
        void *model = NULL;                                                                        \
        oa_status status = limit(&inner->model, options, size, &model, err);                       \
        *out = model;                                                                              \
        return status;                                                                             \
    }                                                                                              \
    struct type *type##_ref(struct type *model) {                                                  \
        return share(model);                                                                       \
    }                                                                                              \
    void type##_free(struct type *model) {                                                         \
        oa__retriever_free(model);                                                                 \
    }                                                                                              \
    struct oa_semicolon

DEFINE_MODEL(oa_embedder, OA__EMBEDDER);
DEFINE_MODEL(oa_reranker, OA__RERANKER);
