/* Reads a file's `models`, lays the host's own over them, and builds each model's chain: the file's
 * limits, price and budget before a provider, and its fallback before those. The loader calls it,
 * and so does each node that names a model. It runs only while the file loads, on one thread. */
#include "pipeline/models.h"

#include "base/value/builders.h"
#include "graph/calls/replaying.h"
#include "pipeline/checks/checks.h"
#include "pipeline/dry_run.h"
#include "pipeline/nodes/node.h"
#include "provider/budget.h"
#include "provider/fallback.h"
#include "provider/limiter.h"
#include "provider/site.h"
#include "provider/spare.h"

#include <string.h>

static const char *const apis[] = {"openai", "scripted", "openai-responses", "anthropic", "gemini",
                                   "tei",    "jina",     "cohere",           NULL};

/* The keys that say which provider answers. */
static const oa__key_rule provider_rules[] = {
    {"api", OA__TEXT, OA__EXPANDED, .help = "The vendor's wire: `openai` by default.",
     .choices = apis},
    {"base_url", OA__TEXT, OA__EXPANDED,
     .help = "The server. By default the vendor's public service."},
    {"model", OA__TEXT, OA__EXPANDED, .help = "The model's name at the vendor."},
    {"api_key_env", OA__TEXT, OA__EXPANDED,
     .help = "The name of the variable that holds the key, never the key itself."},
    {"api_key_command", OA__TEXT_LIST, OA__EXPANDED,
     .help = "A program and its arguments, which prints the key. It runs again when the key "
             "expires or is refused."},
    {"cloud", OA__TEXT, OA__EXPANDED,
     .help = "The cloud that serves the model, in place of the vendor's own API.",
     .choices = oa__cloud_names},
    {"region", OA__TEXT, OA__EXPANDED,
     .help = "For Bedrock (by default AWS_REGION) and Vertex (by default `global`)."},
    {"project", OA__TEXT, OA__EXPANDED, .help = "For Vertex: the Google Cloud project."},
    {"api_version", OA__TEXT, OA__EXPANDED,
     .help = "For Azure: use the dated routes of this version."},
    {"profile", OA__TEXT, OA__EXPANDED, .help = "For Bedrock: the profile in AWS's shared files."},
    {"credentials_file", OA__TEXT, OA__EXPANDED,
     .help = "AWS's shared credentials, or a Google service account's key file."},
    {"headers", OA__TEXT_MAP, OA__EXPANDED, .help = "More HTTP headers."},
    {"timeout_s", OA__POSITIVE, OA__EXPANDED, .help = "Seconds for one request: 600 by default."},
    {"replies", OA__ANY, OA__EXPANDED,
     .help = "For `scripted`: a file or a list of canned replies.",
     .keywords = "{type: [string, array]}"},
    {"lenient", OA__BOOL, OA__EXPANDED,
     .help = "Put up with servers that bend the protocol. On by default."},
    {"native_structured_output", OA__BOOL, OA__EXPANDED,
     .help = "`true` always sends a schema in the wire's own field, and `false` never does."},
    {"chunk_size", OA__COUNTING, OA__EXPANDED,
     .help = "For embedding and reranking: the most texts in one request."},
    {"query_prefix", OA__TEXT, OA__EXPANDED, .help = "For embedding: put before each query."},
    {"document_prefix", OA__TEXT, OA__EXPANDED, .help = "For embedding: put before each document."},
    {"prompt_names", OA__TEXT_MAP, OA__EXPANDED,
     .help = "For `tei`: the server's prompt for each `input_type`."},
    {0},
};

static const oa__key_rule limit_rules[] = {
    {"requests_per_minute", OA__COUNTING, OA__EXPANDED, .help = "The most requests in a minute."},
    {"tokens_per_minute", OA__COUNTING, OA__EXPANDED, .help = "The most tokens in a minute."},
    {0},
};

static const oa__key_rule price_rules[] = {
    {"input", OA__AMOUNT, OA__EXPANDED, .help = "For a million input tokens."},
    {"output", OA__AMOUNT, OA__EXPANDED,
     .help = "For a million output tokens, reasoning included."},
    {"cached_input", OA__AMOUNT, OA__EXPANDED,
     .help = "For a million input tokens read from the vendor's cache: `input` by default."},
    {"cache_write", OA__AMOUNT, OA__EXPANDED,
     .help = "For a million input tokens written to that cache: `input` by default."},
    {"batch", OA__POSITIVE, OA__EXPANDED,
     .help = "What these are multiplied by under `--provider-batch`: 0.5 by default."},
    {0},
};

/* The keys that say how it is used, which hold for a host's model too. */
static const oa__key_rule use_rules[] = {
    {"config", OA__MAP, OA__EXPANDED, .help = "Settings for every call, such as `max_tokens`."},
    {"retry", OA__MAP, .help = "Retries of a call. `max_attempts: 1` switches them off.",
     .map = &oa__retry_map},
    {"limits", OA__MAP, .help = "Rate limits for this process.",
     .map = OA__KEYS("limits", limit_rules)},
    {"price", OA__MAP, .help = "What a million tokens cost.",
     .map = OA__KEYS("price", price_rules)},
    {"fallback", OA__ANY,
     .help = "The models to ask, in order, once this one's retries or quota are spent.",
     .keywords = "{type: [string, array], items: {type: [string, number, boolean]}}"},
    {0},
};

const oa__key_map oa__model_map = {"model", provider_rules, use_rules};

/* `given` may be NULL. */
static oa_status load_path(const oa__loader *loader, oa__item *item, const char *given,
                           const char **out, oa_error **err) {
    if (!given)
        return OA_OK;
    char *path = oa__resolve_path(item, given);
    *out = path;
    return oa__arena_keep(loader->arena, path, oa__free, err);
}

/* Without `api`, a model that has canned replies uses them until it is given a server or a cloud.
 */
static oa_status load_api(const oa__part *part, const oa_value *settings, oa__model *model,
                          oa_error **err) {
    const oa_value *replies = oa_value_get(settings, "replies");
    size_t api = replies && !model->provider.base_url && !model->provider.cloud ? 1 : 0;
    OA_TRY(oa__read_choice(part, model->item, settings, "api", apis, &api, err));
    model->provider.api = apis[api];
    model->is_scripted = strcmp(apis[api], "scripted") == 0;
    if (!model->is_scripted)
        return OA_OK;
    if (!oa_value_string(replies)) {
        model->provider.replies = replies;
        return OA_OK;
    }
    return load_path(part->loader, oa__given(model->item, "replies"), oa_value_string(replies),
                     &model->provider.replies_file, err);
}

/* The message does not repeat the setting, which may be a key that was pasted there. */
static oa_status load_key(const oa__loader *loader, const char *variable, oa__model *model,
                          oa_error **err) {
    if (variable && strpbrk(variable, "-$= "))
        return oa__refuse(loader, oa__given(model->item, "api_key_env"), err,
                          "\"api_key_env\" must be the name of a variable, such as OPENAI_API_KEY, "
                          "and not the key itself");
    model->provider.api_key_env = variable;
    return OA_OK;
}

static oa_status load_limits(const oa__part *part, oa__model *model, oa_error **err) {
    const oa_value *limits = NULL;
    const oa_value *price = NULL;
    OA_TRY(oa__read_keys(part, oa__given(model->item, "limits"), limit_rules, &limits, err));
    OA_TRY(oa__read_keys(part, oa__given(model->item, "price"), price_rules, &price, err));
    model->limits = (oa_limit_options){
        .requests_per_minute = oa__setting_count(limits, "requests_per_minute"),
        .tokens_per_minute = oa__setting_count(limits, "tokens_per_minute"),
        .input_price = oa_value_float(oa_value_get(price, "input")),
        .output_price = oa_value_float(oa_value_get(price, "output")),
        .batch_price_factor = oa_value_float(oa_value_get(price, "batch")),
        .has_price =
            oa_value_count(price) > (oa_value_get(price, "batch") != NULL) ? OA_ON : OA_DEFAULT,
        .cached_input_price = oa_value_float(oa_value_get(price, "cached_input")),
        .cache_write_price = oa_value_float(oa_value_get(price, "cache_write")),
        .has_cached_input_price = oa_value_get(price, "cached_input") ? OA_ON : OA_OFF,
        .has_cache_write_price = oa_value_get(price, "cache_write") ? OA_ON : OA_OFF,
        .budget = part->loader->options.budget};
    return OA_OK;
}

/* A replay asks no server, so it needs neither the address of one nor credentials. */
static void disconnect(oa_provider_options *provider) {
    provider->base_url = "http://" OA__NO_HOST;
    provider->api_key_command = provider->headers = NULL;
    provider->cloud = provider->region = provider->project = provider->api_version = NULL;
    provider->profile = provider->credentials_file = NULL;
}

static oa_status load_provider(const oa__part *part, const oa_value *settings, oa__model *model,
                               oa_error **err) {
    model->provider = (oa_provider_options){
        .model = oa__setting_text(settings, "model"),
        .base_url = oa__setting_text(settings, "base_url"),
        .api_key_command = oa_value_get(settings, "api_key_command"),
        .directory = oa__directory_of(model->item, "api_key_command"),
        .cloud = oa__setting_text(settings, "cloud"),
        .region = oa__setting_text(settings, "region"),
        .project = oa__setting_text(settings, "project"),
        .api_version = oa__setting_text(settings, "api_version"),
        .profile = oa__setting_text(settings, "profile"),
        .headers = oa_value_get(settings, "headers"),
        .http = part->loader->options.http,
        .timeout_ms = oa__setting_ms(settings, "timeout_s"),
        .lenient = oa__setting_switch(settings, "lenient") == OA_OFF ? OA_OFF : OA_ON,
        .chunk_size = oa__setting_count(settings, "chunk_size"),
        .query_prefix = oa__setting_text(settings, "query_prefix"),
        .document_prefix = oa__setting_text(settings, "document_prefix"),
        .prompt_names = oa_value_get(settings, "prompt_names"),
        .native_structured_output = oa__setting_switch(settings, "native_structured_output")};
    OA_TRY(load_path(part->loader, oa__given(model->item, "credentials_file"),
                     oa__setting_text(settings, "credentials_file"),
                     &model->provider.credentials_file, err));
    OA_TRY(load_api(part, settings, model, err));
    if (oa__recording_replays(part->loader->options.recording)) {
        disconnect(&model->provider);
        return OA_OK;
    }
    return load_key(part->loader, oa__setting_text(settings, "api_key_env"), model, err);
}

static oa_status load_model(const oa__part *part, oa__model *model, oa_error **err) {
    /* The keys of a provider that the host replaces are not expanded, so need no variables. */
    oa__key_rule unread[OA__COUNT(provider_rules)];
    for (size_t i = 0; i < OA__COUNT(unread); i++)
        unread[i] = (oa__key_rule){provider_rules[i].name, OA__ANY};
    oa__item *pasted = oa__yaml_key(model->item, "api_key");
    if (pasted)
        return oa__refuse(part->loader, pasted, err,
                          "a key does not belong in the file; name its variable with "
                          "\"api_key_env\", or a program that prints it with \"api_key_command\"");
    const oa_value *settings = NULL;
    OA_TRY(oa__read_more_keys(part, model->item, model->host ? unread : provider_rules, use_rules,
                              &settings, err));
    if (!model->host)
        OA_TRY(load_provider(part, settings, model, err));
    OA_TRY(oa__check_config_overrides(part->loader, oa__given(model->item, "config"), err));
    model->config = oa_value_get(settings, "config");
    OA_TRY(load_limits(part, model, err));
    return oa__load_retry(part, oa__given(model->item, "retry"), OA__EXPANDED, &model->retry, err);
}

/* Gives the place of the model with this name, which is a new one if there is none yet. */
static oa_status place_model(oa__loader *loader, oa_value **names, const char *name,
                             oa__model **out, oa_error **err) {
    const oa_value *known = oa_value_get(*names, name);
    int64_t index = known ? oa_value_int(known) : (int64_t)oa_value_count(*names);
    *out = &loader->models[index];
    return oa_value_set_take(names, name, OA_TEMP(oa_value_new_int(index)), err);
}

static oa_status add_host_model(oa__loader *loader, oa_value **names,
                                const oa_pipeline_model *given, oa_error **err) {
    if (!given->name || !(given->llm || given->embedder || given->reranker))
        return oa_fail(err, OA_ERR_INVALID,
                       "each of the host's models needs a name, and an llm, embedder or reranker");
    oa__model *model = NULL;
    OA_TRY(place_model(loader, names, given->name, &model, err));
    if (model->host)
        return oa_fail(err, OA_ERR_INVALID, "the host gives the model \"%s\" twice", given->name);
    model->host = given;
    return OA_OK;
}

OA__DEFINE_RELEASE(oa_value);

oa_status oa__load_models(oa__loader *loader, oa_error **err) {
    oa__item *entries = oa__given(loader->root, "models");
    size_t most = oa__count_of(entries) + loader->options.model_count;
    loader->models = oa__arena_calloc(loader->arena, most, sizeof(oa__model));
    OA_TRY(oa__made(loader->models, err));
    OA_AUTO(oa_value) names = oa_value_new_map();
    OA_TRY(oa__made(names, err));
    for (size_t i = 0; i < oa__count_of(entries); i++) {
        oa__model *model = NULL;
        OA_TRY(place_model(loader, &names, oa__text_of(entries->entries[i].key), &model, err));
        model->key = entries->entries[i].key;
        model->item = entries->entries[i].node;
    }
    for (size_t i = 0; i < loader->options.model_count; i++)
        OA_TRY(add_host_model(loader, &names, &loader->options.models[i], err));
    for (size_t i = 0; i < oa_value_count(names); i++)
        OA_TRY(load_model(&loader->main, &loader->models[i], err));
    loader->model_names = names;
    return oa__arena_keep(loader->arena, OA_MOVE(names), release_oa_value, err);
}

static oa_value *describe(const oa__model *model, const oa__model_layer *chain) {
    const oa_limit_options *limits = &model->limits;
    oa_value *price = limits->has_price == OA_ON
                          ? oa_value_pack("{s:f, s:f}", "input", limits->input_price, "output",
                                          limits->output_price)
                          : oa_value_new_null();
    if (limits->has_price == OA_ON && limits->batch_price_factor > 0)
        oa__map_put(&price, "batch", oa_value_new_float(limits->batch_price_factor));
    const char *name =
        model->host
            ? oa_value_string(oa_value_get(oa__model_layer_provider(chain)->identity, "model"))
            : model->provider.model;
    return oa_value_pack("{s:s, s:s, s:t}", "api", model->provider.api, "model", name, "price",
                         price);
}

/* Canned replies cost nothing, so they use up no budget either. */
static oa_limit_options limits_in_force(const oa__model *model) {
    if (!model->is_scripted)
        return model->limits;
    return (oa_limit_options){.requests_per_minute = model->limits.requests_per_minute,
                              .tokens_per_minute = model->limits.tokens_per_minute};
}

static oa_status find_model(oa__loader *loader, oa__item *name, oa__model **out, oa_error **err) {
    size_t index = 0;
    OA_TRY(oa__look_up(loader, name, "model", loader->model_names, &index, err));
    oa__model *model = &loader->models[index];
    *out = model;
    if (oa__budget_needs_prices(model->limits.budget) && model->limits.has_price != OA_ON)
        return oa__refuse(loader, model->key ? model->key : name, err,
                          "the model \"%s\" has no price, and a budget needs one: add "
                          "price: {input: ..., output: ...}, for a million tokens",
                          oa__text_of(name));
    return OA_OK;
}

typedef enum model_kind {
    CHAT,
    EMBEDDER,
    RERANKER
} model_kind;

OA__DEFINE_RELEASE(oa__model_layer);

const oa__model_layer *oa__model_chat_chain(const oa__model *model) {
    return model->alone[CHAT];
}

static oa_status open_provider(const oa__model *model, model_kind kind, oa__model_layer **out,
                               oa_error **err) {
    oa_llm *llm = NULL;
    oa_embedder *embedder = NULL;
    oa_reranker *reranker = NULL;
    const oa_pipeline_model *host = model->host;
    if (host) {
        llm = host->llm;
        embedder = host->embedder;
        reranker = host->reranker;
    } else {
        OA_TRY(kind == CHAT       ? oa_llm_open(&model->provider, &llm, err)
               : kind == EMBEDDER ? oa_embedder_open(&model->provider, &embedder, err)
                                  : oa_reranker_open(&model->provider, &reranker, err));
    }
    oa__model_layer *opened[] = {OA__LAYER(llm), OA__LAYER(embedder), OA__LAYER(reranker)};
    *out = host ? oa__model_layer_ref(opened[kind]) : opened[kind];
    return OA_OK;
}

/* Opens the model that `name` names under its own limits, unless it is open already. */
static oa_status open_alone(oa__loader *loader, oa__item *name, model_kind kind, oa__model **out,
                            oa_error **err) {
    static const char *const kind_names[] = {"llm", "embedder", "reranker"};
    OA_TRY(find_model(loader, name, out, err));
    oa__model *model = *out;
    if (model->alone[kind])
        return OA_OK;
    OA_AUTO(oa__model_layer) bare = NULL;
    oa_status status = open_provider(model, kind, &bare, err);
    if (status == OA_OK && !bare)
        return oa__refuse(loader, name, err, "the host's model \"%s\" has no %s", oa__text_of(name),
                          kind_names[kind]);
    if (bare && model->is_scripted)
        bare->is_scripted = true;
    if (status == OA_OK && loader->dry_run)
        status = oa__dry_run_wrap_model(loader, name->text, !model->host && !model->is_scripted,
                                        &bare, err);
    oa_limit_options limits = limits_in_force(model);
    if (status == OA_OK)
        status = oa__limit(bare, &limits, sizeof limits, &model->alone[kind], err);
    OA_TRY(oa__locate_error(loader, model->item ? model->item : name, status, err));
    OA_TRY(oa__arena_keep(loader->arena, model->alone[kind], release_oa__model_layer, err));
    return oa_value_set_take(&loader->models_in_use, oa__text_of(name),
                             OA_TEMP(describe(model, bare)), err);
}

/* A spare is asked with its own `config` and `retry`, and without its own `fallback`. */
static oa_status open_spare(oa__loader *loader, const oa__model *first, oa__item *name,
                            model_kind kind, oa__model_layer **out, oa_error **err) {
    oa__model *spare = NULL;
    OA_TRY(open_alone(loader, name, kind, &spare, err));
    if (spare == first)
        return oa__refuse(loader, name, err, "a model cannot be its own fallback");
    if (kind == CHAT)
        OA_TRY(oa__check_chat_config(loader, name, (oa_llm *)spare->alone[CHAT], spare->config,
                                     false, err));
    bool same_api = first->provider.api && spare->provider.api &&
                    strcmp(first->provider.api, spare->provider.api) == 0;
    OA_TRY(oa__spare_wrap(spare->alone[kind],
                          &(oa__spare){first->config, spare->config, &spare->retry, same_api}, out,
                          err));
    return oa__arena_keep(loader->arena, *out, release_oa__model_layer, err);
}

static oa_status add_fallback(oa__loader *loader, const oa__model *model, model_kind kind,
                              oa__model_layer **out, oa_error **err) {
    oa__item *names = oa__given(model->item, "fallback");
    *out = model->alone[kind];
    if (!names)
        return OA_OK;
    bool is_list = oa__is(names, OA_KIND_LIST);
    size_t count = is_list ? names->count : 1;
    OA__AUTO(oa__model_layer *) chains = (oa__model_layer **)oa__calloc(count + 1, sizeof *chains);
    OA_TRY(oa__made((void *)chains, err));
    chains[0] = *out;
    for (size_t i = 0; i < count; i++)
        OA_TRY(open_spare(loader, model, is_list ? names->entries[i].node : names, kind,
                          &chains[i + 1], err));
    oa_status status =
        oa__fallback(chains, count + 1, kind == EMBEDDER, OA__FALLBACK_REST_MS, out, err);
    OA_TRY(oa__locate_error(loader, names, status, err));
    return oa__arena_keep(loader->arena, *out, release_oa__model_layer, err);
}

static oa_status open_model(oa__loader *loader, oa__item *name, model_kind kind,
                            const oa__model **out, oa_error **err) {
    oa__model *model = NULL;
    OA_TRY(open_alone(loader, name, kind, &model, err));
    *out = model;
    oa__model_layer *chains[] = {OA__LAYER(model->llm), OA__LAYER(model->embedder),
                                 OA__LAYER(model->reranker)};
    if (!chains[kind])
        OA_TRY(add_fallback(loader, model, kind, &chains[kind], err));
    model->llm = (oa_llm *)chains[CHAT];
    model->embedder = (oa_embedder *)chains[EMBEDDER];
    model->reranker = (oa_reranker *)chains[RERANKER];
    return OA_OK;
}

oa_status oa__find_chat_model(oa__loader *loader, oa__item *name, const oa__model **out,
                              oa_error **err) {
    return open_model(loader, name, CHAT, out, err);
}

oa_status oa__find_embedder(oa__loader *loader, oa__item *name, const oa__model **out,
                            oa_error **err) {
    return open_model(loader, name, EMBEDDER, out, err);
}

oa_status oa__find_reranker(oa__loader *loader, oa__item *name, const oa__model **out,
                            oa_error **err) {
    return open_model(loader, name, RERANKER, out, err);
}
