/* Lists what a pipeline's results depend on: each file that the loader read, and each model's name,
 * server and settings. The loader calls it, and a batch compares the list with the one it stored.
 * Whatever could hold a credential is left out or, like a URL's path, kept only as a hash. */
#include "base/format/json.h"
#include "base/text.h"
#include "graph/calls/replaying.h"
#include "pipeline/models.h"

#include <string.h>

oa_value *oa__content_hash(const oa_value *content) {
    OA__BUFFER(json);
    oa__json_write(&json, content, 0);
    uint8_t hash[OA__SHA256_BYTES];
    char digits[2 * OA__SHA256_BYTES + 1];
    oa__sha256(oa__buffer_text(&json), json.length, hash);
    oa__hex_encode(hash, sizeof hash, digits);
    return json.failed ? NULL : oa_value_new_string(digits);
}

/* Takes `source`. */
static oa_status add(oa__loader *loader, const char *what, const char *name, oa_value *source,
                     oa_error **err) {
    OA_AUTO(oa_value) taken = source;
    OA__AUTO(char) key = name ? oa__format("%s \"%s\"", what, name) : oa__strdup(what);
    OA_TRY(oa__made(key, err));
    return oa_value_set_take(&loader->sources, key, &taken, err);
}

static oa_status add_hashed(oa__loader *loader, const char *what, const char *name,
                            const oa_value *content, oa_error **err) {
    return add(loader, what, name, oa_value_pack("{s:t}", "hash", oa__content_hash(content)), err);
}

oa_status oa__add_file_source(oa__loader *loader, const char *name, const oa_value *content,
                              oa_error **err) {
    OA_AUTO(oa_value) counted = oa_value_ref(content);
    if (oa_value_get(content, "checks")) /* which change no run's result */
        OA_TRY(oa_value_remove(&counted, "checks", err));
    return add_hashed(loader, name ? "the file" : "the pipeline file", name, counted, err);
}

/* A URL without its user, its password, its query and any slash at its end. */
static oa_value *server_of(const char *url) {
    const char *start = strstr(url, "://") ? strstr(url, "://") + strlen("://") : url;
    const char *at = memrchr(start, '@', strcspn(start, "/?#"));
    start = at ? at + 1 : start;
    size_t length = strcspn(start, "?#");
    while (length > 0 && start[length - 1] == '/')
        length--;
    return oa_value_new_text(start, length);
}

/* NULL if memory ran out. */
static oa_value *server_source(const oa__loader *loader, const oa__model *model) {
    if (oa__recording_replays(loader->options.recording))
        return oa_value_pack("{s:b}", "replayed", true);
    const oa_provider_options *provider = &model->provider;
    OA_AUTO(oa_value) server =
        oa_value_pack("[t, s, s, s]", server_of(provider->base_url ? provider->base_url : ""),
                      provider->cloud, provider->region, provider->project);
    return server ? oa_value_pack("{s:t}", "hash", oa__content_hash(server)) : NULL;
}

static oa_status add_model(oa__loader *loader, const char *name, const oa_value *description,
                           oa_error **err) {
    const oa__model *model = &loader->models[oa_value_int(oa_value_get(loader->model_names, name))];
    const char *api = oa_value_string(oa_value_get(description, "api"));
    const char *called = oa_value_string(oa_value_get(description, "model"));
    OA__AUTO(char) text = model->is_scripted
                              ? oa__strdup("canned replies")
                              : oa__format("%s%s%s", called ? called : "the server's default",
                                           api ? " over " : "", api ? api : "");
    OA_TRY(oa__made(text, err));
    OA_TRY(add(loader, "the model", name, oa_value_pack("{s:s}", "text", text), err));
    if (model->is_scripted)
        return OA_OK;
    OA_TRY(add(loader, "the server of the model", name, server_source(loader, model), err));
    return add_hashed(loader, "the config of the model", name, model->config, err);
}

oa_status oa__finish_sources(oa__loader *loader, oa_error **err) {
    const oa_value *overrides = loader->options.overrides;
    OA_TRY(add_hashed(loader, "the overrides", NULL, overrides ? overrides : oa_value_new_list(),
                      err));
    const oa_value *files = loader->template_files.found;
    for (size_t i = 0; i < oa_value_count(files); i++)
        OA_TRY(add_hashed(loader, "the template", oa_value_string(oa_value_key_at(files, i)),
                          oa_value_at(files, i), err));
    for (size_t i = 0; i < oa_value_count(loader->models_in_use); i++)
        OA_TRY(add_model(loader, oa_value_string(oa_value_key_at(loader->models_in_use, i)),
                         oa_value_at(loader->models_in_use, i), err));
    return OA_OK;
}
