/* The public functions that make and free an oa_llm, for users and for pipeline files. A model is a
 * chain of layers (provider/layer.h), and this file supplies the provider at its end. */
#include "base/error.h"
#include "base/options.h"
#include "llm/scripted.h"
#include "llm/wires/wire.h"
#include "provider/fallback.h"
#include "provider/limiter.h"
#include "provider/site.h"

#include <string.h>

oa_status oa_llm_new_sized(const oa_llm_provider *provider, size_t size, oa_llm **out,
                           oa_error **err) {
    *out = NULL;
    oa_llm_provider known;
    oa_status status = OA__READ_OPTIONS(known, provider, size, err);
    oa__model_layer fields = {.data = known.data,
                              .free_data = known.free_data,
                              .chat = known.complete,
                              .ready = known.ready,
                              .streams = oa__switch_is_on(known.streams, false),
                              .lenient = oa__switch_is_on(known.lenient, false)};
    OA_AUTO(oa__model_layer) layer = NULL;
    OA_TRY(oa__provider_new(&fields, known.system, known.model, &layer, err));
    OA_TRY(status);
    if (!known.system || !known.model || !known.complete)
        return oa_fail(err, OA_ERR_INVALID, "a provider needs `system`, `model` and `complete`");
    *out = (oa_llm *)OA_MOVE(layer);
    return OA_OK;
}

static oa_status open_api(const oa_provider_options *options, oa_llm **out, oa_error **err) {
    static const oa__wire *const wires[] = {&oa__openai_wire, &oa__responses_wire,
                                            &oa__anthropic_wire, &oa__gemini_wire};
    if (strcmp(options->api, "scripted") == 0)
        return oa__scripted_open(options, out, err);
    for (size_t i = 0; i < OA__COUNT(wires); i++)
        if (strcmp(options->api, wires[i]->api) == 0)
            return oa__wire_open(wires[i], options, out, err);
    return oa_fail(
        err, OA_ERR_INVALID,
        "a chat model's api is openai, openai-responses, anthropic, gemini or scripted, not \"%s\"",
        options->api);
}

oa_status oa_llm_open_sized(const oa_provider_options *options, size_t size, oa_llm **out,
                            oa_error **err) {
    *out = NULL;
    oa_provider_options known;
    OA_TRY(OA__READ_OPTIONS(known, options, size, err));
    if (!known.api)
        known.api = oa__openai_wire.api;
    if (!known.system)
        known.system = oa__site_system(&known);
    OA_AUTO(oa_llm) llm = NULL;
    OA_TRY(open_api(&known, &llm, err));
    OA_TRY(oa__provider_set_origin(OA__LAYER(llm), &known, err));
    *out = OA_MOVE(llm);
    return OA_OK;
}

oa_status oa_llm_ready(oa_llm *llm, const oa_cancel *cancel, oa_error **err) {
    return oa__model_layer_ready(OA__LAYER(llm), cancel, err);
}

OA__DEFINE_MODEL(oa_llm, false);
