/* Loads the `prompts` key: opens its backends in the order in which to try them, under one manager.
 * pipeline.c calls it before any node is loaded. No prompt is fetched yet. */
#include "graph/calls/replaying.h"
#include "pipeline/dry_run.h"
#include "pipeline/keys.h"

#include <openarmature/sys/prompt_backend.h>

OA__DEFINE_RELEASE(oa_prompt_backend);
OA__DEFINE_RELEASE(oa_prompt_manager);

static oa_status fetch_dry(const char *name, const oa_prompt_fetch_options *options, void *dry_run,
                           oa_value **record, oa_error **err) {
    (void)record;
    return oa__dry_run_stop(
        dry_run, oa_value_pack("{s:s, s:s}", "prompt", name, "label", options->label), err);
}

static const oa__key_rule langfuse_rules[] = {
    {"base_url", OA__TEXT, OA__EXPANDED, .help = "By default LANGFUSE_BASE_URL."},
    {"timeout_s", OA__POSITIVE, OA__EXPANDED, .help = "Seconds for one request."},
    {0},
};
static const oa__key_map langfuse_map = {"langfuse_prompts", langfuse_rules,
                                         .keywords = "{type: [object, 'null']}"};

static oa_status open_langfuse(const oa__part *part, oa__item *item, oa_prompt_backend **out,
                               oa_error **err) {
    const oa_value *settings = NULL;
    OA_TRY(oa__read_keys(part, item, langfuse_rules, &settings, err));
    if (part->loader->dry_run)
        return oa_prompt_backend_new(
            fetch_dry,
            &(oa_prompt_backend_options){.name = "langfuse", .data = part->loader->dry_run}, out,
            err);
    oa_langfuse_prompts_options options = {.base_url = oa__setting_text(settings, "base_url"),
                                           .timeout_ms = oa__setting_ms(settings, "timeout_s")};
    return oa__locate_error(part->loader, item, oa_prompt_backend_open_langfuse(&options, out, err),
                            err);
}

static const oa__key_rule backend_rules[] = {
    {"dir", OA__TEXT, OA__EXPANDED, .help = "A folder of prompts."},
    {"langfuse", OA__MAP, .help = "The prompts of the Langfuse project that the environment names.",
     .map = &langfuse_map},
    {0},
};
const oa__key_map oa__prompt_backend_map = {"prompt_backend", backend_rules,
                                            .keywords = "{minProperties: 1}"};

static oa_status open_backend(const oa__part *part, oa__item *item, oa_prompt_backend **out,
                              oa_error **err) {
    const oa_value *settings = NULL;
    OA_TRY(oa__read_keys(part, item, backend_rules, &settings, err));
    const char *directory = oa__setting_text(settings, "dir");
    oa__item *langfuse = oa__yaml_get(item, "langfuse");
    if (!directory == !langfuse)
        return oa__refuse(part->loader, item, err, "a backend is {dir: PATH} or {langfuse: {}}");
    if (langfuse)
        return open_langfuse(part, langfuse, out, err);
    char *path = oa__resolve_path(item, directory);
    OA_TRY(oa__arena_keep(part->loader->arena, path, oa__free, err));
    if (!part->loader->prompt_folder)
        part->loader->prompt_folder = path;
    return oa__locate_error(part->loader, item, oa_prompt_backend_open_dir(path, out, err), err);
}

oa_status oa__load_prompts(oa__loader *loader, oa_error **err) {
    oa__item *list = oa__given(loader->root, "prompts");
    if (!oa__count_of(list))
        return OA_OK;
    oa_prompt_backend **backends = (oa_prompt_backend **)oa__arena_calloc(
        loader->arena, list->count, sizeof(oa_prompt_backend *));
    OA_TRY(oa__made((void *)backends, err));
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++) {
        oa__item *item = list->entries[i].node;
        if (oa__yaml_get(item, "langfuse") && oa__recording_replays(loader->options.recording))
            continue;
        OA_TRY(open_backend(&loader->main, item, &backends[count], err));
        OA_TRY(oa__arena_keep(loader->arena, backends[count++], release_oa_prompt_backend, err));
    }
    if (count == 0)
        return oa__refuse(loader, list, err,
                          "a replay reaches no server, so it needs the prompts in a folder too: "
                          "add {dir: PATH} after Langfuse");
    OA_TRY(oa_prompt_manager_new(backends, count, NULL, &loader->prompts, err));
    return oa__arena_keep(loader->arena, loader->prompts, release_oa_prompt_manager, err);
}
