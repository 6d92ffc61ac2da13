/* Makes and frees the layers of a model, and passes a call from one to the next. The public model
 * types of src/llm and src/retrieval and every layer call it. It assumes that a chain is only given
 * calls of the kind that its provider answers. */
#include "provider/layer.h"

#include "base/error.h"
#include "provider/model_call.h"

#include <string.h>

static oa_status allocate(const oa__model_layer *fields, oa__model_layer **out, oa_error **err) {
    *out = OA__NEW(oa__model_layer);
    if (!*out && fields->free_data)
        fields->free_data(fields->data);
    OA_TRY(oa__made(*out, err));
    **out = *fields;
    atomic_init(&(*out)->refs, 1);
    return OA_OK;
}

oa_status oa__provider_new(const oa__model_layer *fields, const char *system, const char *model,
                           oa__model_layer **out, oa_error **err) {
    OA_AUTO(oa__model_layer) layer = NULL;
    OA_TRY(allocate(fields, &layer, err));
    layer->answer = oa__ask_provider;
    layer->identity = oa_value_pack("{s:s, s:s}", "provider", system, "model", model);
    OA_TRY(oa__made(layer->identity, err));
    *out = OA_MOVE(layer);
    return OA_OK;
}

oa_status oa__provider_set_origin(oa__model_layer *provider, const oa_provider_options *options,
                                  oa_error **err) {
    provider->is_canned = strcmp(options->api, "scripted") == 0;
    provider->origin = oa_value_pack(
        "[ss ssss ssv i]", options->api, options->base_url, options->cloud, options->region,
        options->project, options->api_version, options->query_prefix, options->document_prefix,
        options->prompt_names, (int)options->native_structured_output);
    return oa__made(provider->origin, err);
}

oa_value *oa__provider_prefixes(const oa__model_layer *provider) {
    return oa_value_pack("[v, v, v]", oa_value_at(provider->origin, 6),
                         oa_value_at(provider->origin, 7), oa_value_at(provider->origin, 8));
}

oa_status oa__model_layer_wrap(oa__model_layer *next, oa__answer_fn answer, void *data,
                               oa_free_fn free_data, oa__model_layer **out, oa_error **err) {
    OA_TRY(allocate(&(oa__model_layer){.answer = answer, .data = data, .free_data = free_data}, out,
                    err));
    (*out)->next = oa__model_layer_ref(next);
    (*out)->chunk_size = next->chunk_size;
    (*out)->chunk_tokens = next->chunk_tokens;
    return OA_OK;
}

oa__model_layer *oa__model_layer_ref(oa__model_layer *layer) {
    if (layer)
        oa__retain(&layer->refs);
    return layer;
}

void oa__model_layer_free(oa__model_layer *layer) {
    if (!layer || !oa__release(&layer->refs))
        return;
    if (layer->free_data)
        layer->free_data(layer->data);
    oa_value_free(layer->identity);
    oa_value_free(layer->origin);
    oa__model_layer_free(layer->next);
    oa__free(layer);
}

const oa__model_layer *oa__model_layer_provider(const oa__model_layer *layer) {
    while (layer->next)
        layer = layer->next;
    return layer;
}

oa_status oa__model_layer_ready(const oa__model_layer *layer, const oa_cancel *cancel,
                                oa_error **err) {
    const oa__model_layer *provider = oa__model_layer_provider(layer);
    OA_AUTO(oa_error) failure = NULL;
    if (provider->ready &&
        oa__error_settle(&failure, provider->ready(cancel, provider->data, &failure)))
        return oa__fail_again(err, failure);
    return OA_OK;
}

oa_status oa__model_layer_ask(const oa__model_layer *layer, oa__model_call *call, oa_error **err) {
    oa__usage earlier = call->used;
    call->used = OA__NO_USAGE;
    oa_status status = layer->answer(layer, call, err);
    oa__usage_add(&call->used, &earlier);
    return status;
}

oa_status oa__model_layer_try(const oa__model_layer *layer, oa__model_call *call, oa_error **err) {
    oa_status status = oa__model_layer_ask(layer, call, err);
    while (call->falling_back) {
        call->falling_back = false;
        oa_error_free(OA_MOVE(*err));
        status = oa__model_layer_ask(layer, call, err);
    }
    return status;
}
