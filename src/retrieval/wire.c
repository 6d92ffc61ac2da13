/* The embedding and rerank provider for every vendor: it encodes a chunk with the vendor's table,
 * sends it and decodes the answer. model.c makes it. It leaves chunking and checks to call.c, and
 * retries and limits to the layers. */
#include "retrieval/wire.h"

#include "base/options.h"

#include <string.h>

typedef struct connection {
    const oa__route *route;
    oa__endpoint *endpoint;
    oa_value *settings;
    bool lenient;
} connection;

static void connection_free(void *data) {
    connection *self = data;
    oa__endpoint_free(self->endpoint);
    oa_value_free(self->settings);
    oa__free(self);
}
OA_DEFINE_AUTO(connection);

static oa_status answer(const oa_value *request, const oa_cancel *cancel, void *data,
                        oa_value **out, oa_error **err) {
    const connection *self = data;
    OA_AUTO(oa_value) body = NULL;
    OA_AUTO(oa_value) raw = NULL;
    OA_TRY(self->route->encode(self->settings, request, &body, err));
    oa__exchange exchange = {self->route->path, body, oa_value_get(request, "headers"), cancel};
    OA_TRY(oa__endpoint_call(self->endpoint, &exchange, &raw, err));
    if (oa__value_depth(raw) >= OA__MESSAGE_MAX_DEPTH)
        return OA__BAD_ANSWER(err, "nests too deeply");
    OA_TRY(self->route->decode(raw, out, err));
    size_t count = oa_value_count(oa_value_get(*out, "results"));
    int64_t asked = oa_value_int(oa_value_get(body, "top_n"));
    if (!self->lenient && asked > 0 && count > (uint64_t)asked)
        return OA__BAD_ANSWER(err, "has %zu results, more than top_k", count);
    return oa_value_set(out, "raw", raw, err);
}

static oa_status find_wire(oa__retrieval_kind kind, const char *api, const oa__retrieval_wire **out,
                           oa_error **err) {
    static const oa__retrieval_wire *const wires[] = {&oa__openai_retrieval, &oa__tei_retrieval,
                                                      &oa__jina_retrieval, &oa__cohere_retrieval};
    static const char *const choices[] = {
        [OA__EMBEDDER] = "an embedding model's api is openai, tei, jina, cohere or scripted",
        [OA__RERANKER] = "a rerank model's api is tei, jina (also for llama-server), cohere or "
                         "scripted"};
    for (size_t i = 0; i < OA__COUNT(wires); i++) {
        *out = wires[i];
        if (strcmp(api, wires[i]->api) == 0 && wires[i]->routes[kind].path)
            return OA_OK;
    }
    return oa_fail(err, OA_ERR_INVALID, "%s, not \"%s\"", choices[kind], api);
}

static oa_status check_options(const oa__route *route, const oa_provider_options *options,
                               oa_error **err) {
    const oa_value *names = oa__present(options->prompt_names);
    if (!options->model || !*options->model)
        return oa_fail(err, OA_ERR_INVALID, "the api \"%s\" needs the name of a model",
                       options->api);
    if ((options->query_prefix || options->document_prefix) && !route->takes_prefixes)
        return oa_fail(err, OA_ERR_INVALID,
                       "query_prefix and document_prefix are for embedding with openai or tei");
    if (names && !route->takes_prompt_names)
        return oa_fail(err, OA_ERR_INVALID, "prompt_names is for embedding with tei");
    bool sound = !names || oa_value_kind(names) == OA_KIND_MAP;
    for (size_t i = 0; sound && i < oa_value_count(names); i++)
        sound = oa_value_string(oa_value_at(names, i));
    if (!sound)
        return oa_fail(err, OA_ERR_INVALID, "prompt_names must be a map of strings");
    if (route->chunk_size && !route->chunk_size_may_rise && options->chunk_size > route->chunk_size)
        return oa_fail(err, OA_ERR_INVALID, "the api \"%s\" allows a chunk_size of at most %zu",
                       options->api, (size_t)route->chunk_size);
    return OA_OK;
}

oa_status oa__retrieval_connect(oa__retrieval_kind kind, const oa_provider_options *options,
                                oa_retrieval_provider *provider, uint64_t *chunk_tokens,
                                oa_error **err) {
    const oa__retrieval_wire *wire = NULL;
    OA_TRY(find_wire(kind, options->api, &wire, err));
    OA_TRY(check_options(&wire->routes[kind], options, err));
    OA_AUTO(connection) self = OA__NEW(connection);
    OA_TRY(oa__made(self, err));
    self->route = &wire->routes[kind];
    self->lenient = oa__switch_is_on(options->lenient, false);
    self->settings = oa_value_pack("{s:s, s:{s:s?, s:s?}, s:v?}", "model", options->model,
                                   "prefixes", "query", options->query_prefix, "document",
                                   options->document_prefix, "prompt_names", options->prompt_names);
    OA_TRY(oa__made(self->settings, err));
    OA_TRY(oa__endpoint_new(&wire->vendor, options, &self->endpoint, err));
    if (!provider->chunk_size)
        provider->chunk_size = self->route->chunk_size;
    *chunk_tokens = self->route->chunk_tokens;
    provider->answer = answer;
    provider->data = OA_MOVE(self);
    provider->free_data = connection_free;
    return OA_OK;
}

const oa_value *oa__route_setting(const oa_value *request, const char *name) {
    return oa_value_get(oa_value_get(request, "config"), name);
}

static oa_value *add_prefix(const oa_value *text, const void *prefix) {
    OA__BUFFER(joined);
    oa__buffer_append_text(&joined, prefix);
    oa__buffer_append_text(&joined, text);
    return oa__buffer_value(&joined);
}

oa_value *oa__route_prefixed_input(const oa_value *settings, const oa_value *request) {
    const oa_value *input = oa_value_get(request, "input");
    const oa_value *prefix =
        oa_value_find(oa_value_get(settings, "prefixes"), oa__route_setting(request, "input_type"));
    return prefix ? oa__list_convert(input, add_prefix, prefix) : oa_value_ref(input);
}

oa_status oa__route_input_type(const oa_value *request, const char *const *words, const char **out,
                               oa_error **err) {
    const oa_value *type = oa__route_setting(request, "input_type");
    *out = NULL;
    for (const char *const *pair = words; *pair; pair += 2)
        if (oa__value_is(type, pair[0]))
            *out = pair[1];
    if (*out || !type)
        return OA_OK;
    OA__BUFFER(known);
    for (const char *const *pair = words; *pair; pair += 2)
        oa__buffer_format(&known, "%s%s", pair == words ? "" : pair[2] ? ", " : " or ", pair[0]);
    OA_TRY(oa__buffer_check(&known, err));
    return OA__BAD_REQUEST(err, "config: for this api, input_type is %s", known.bytes);
}

oa_status oa__route_add_extras(oa_value **body, const oa_value *request, const char *merged,
                               oa_error **err) {
    const oa_value *extras = oa_value_get(request, "extras");
    OA_TRY(oa__made(*body, err));
    for (size_t i = 0; i < oa_value_count(extras); i++) {
        const oa_value *key = oa_value_key_at(extras, i);
        OA_TRY(merged && oa__value_is(key, merged)
                   ? oa__config_merge_extra(body, key, oa_value_at(extras, i), err)
                   : oa__config_add_extra(body, key, oa_value_at(extras, i), err));
    }
    return OA_OK;
}
