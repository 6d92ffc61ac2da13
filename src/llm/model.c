#include "llm/model.h"

#include "base/error.h"
#include "base/options.h"
#include "llm/scripted.h"
#include "llm/wires/wire.h"

#include <string.h>

static oa_llm *allocate(const oa_llm_provider *provider) {
    oa_llm *llm = OA__NEW(oa_llm);
    if (llm) {
        atomic_init(&llm->refs, 1);
        llm->provider = *provider;
        llm->provider.system = llm->provider.model =
            NULL; /* the caller's, and kept in `identity` */
    }
    return llm;
}

oa_status oa_llm_new_sized(const oa_llm_provider *provider, size_t size, oa_llm **out,
                           oa_error **err) {
    *out = NULL;
    oa_llm_provider known;
    oa_status status = OA__READ_OPTIONS(known, provider, size, err);
    OA_AUTO(oa_llm) llm = allocate(&known);
    if (!llm && known.free_data)
        known.free_data(known.data);
    OA_TRY(oa__made(llm, err));
    OA_TRY(status);
    if (!known.system || !known.model || !known.complete)
        return oa_fail(err, OA_ERR_INVALID, "a provider needs `system`, `model` and `complete`");
    llm->identity = oa_value_pack("{s:s, s:s}", "provider", known.system, "model", known.model);
    OA_TRY(oa__made(llm->identity, err));
    *out = OA_MOVE(llm);
    return OA_OK;
}

oa_status oa_llm_open_sized(const oa_provider_options *options, size_t size, oa_llm **out,
                            oa_error **err) {
    static const oa__wire *const wires[] = {&oa__openai_wire, &oa__anthropic_wire,
                                            &oa__gemini_wire};
    *out = NULL;
    oa_provider_options known;
    OA_TRY(OA__READ_OPTIONS(known, options, size, err));
    if (!known.api)
        known.api = oa__openai_wire.api;
    if (!known.system)
        known.system = known.api;
    if (strcmp(known.api, "scripted") == 0)
        return oa__scripted_open(&known, out, err);
    for (size_t i = 0; i < OA__COUNT(wires); i++)
        if (strcmp(known.api, wires[i]->api) == 0)
            return oa__wire_open(wires[i], &known, out, err);
    return oa_fail(err, OA_ERR_INVALID,
                   "a chat model's api is openai, anthropic, gemini or scripted, not \"%s\"",
                   known.api);
}

oa_status oa_llm_limit_sized(oa_llm *inner, const oa_limit_options *options, size_t size,
                             oa_llm **out, oa_error **err) {
    *out = NULL;
    oa_limit_options known;
    OA_TRY(OA__READ_OPTIONS(known, options, size, err));
    OA_AUTO(oa_llm) llm = allocate(&inner->provider);
    OA_TRY(oa__made(llm, err));
    llm->provider.free_data = NULL;
    llm->identity = oa_value_ref(inner->identity);
    llm->inner = oa_llm_ref(inner);
    OA_TRY(oa__limiter_new(&known, OA__LIMITER_WINDOW_MS, &llm->limiter, err));
    *out = OA_MOVE(llm);
    return OA_OK;
}

oa_llm *oa_llm_ref(oa_llm *llm) {
    if (llm)
        oa__retain(&llm->refs);
    return llm;
}

void oa_llm_free(oa_llm *llm) {
    if (!llm || !oa__release(&llm->refs))
        return;
    if (llm->provider.free_data)
        llm->provider.free_data(llm->provider.data);
    oa_value_free(llm->identity);
    oa__limiter_free(llm->limiter);
    oa_llm_free(llm->inner);
    oa__free(llm);
}

oa_status oa_llm_ready(oa_llm *llm, const oa_cancel *cancel, oa_error **err) {
    OA_AUTO(oa_error) failure = NULL;
    const oa_llm_provider *provider = &llm->provider;
    if (provider->ready &&
        oa__error_settle(&failure, provider->ready(cancel, provider->data, &failure)))
        return oa__fail_again(err, failure);
    return OA_OK;
}
