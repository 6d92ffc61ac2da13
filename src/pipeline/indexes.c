/* Loads the entries of `indexes`, and finds one by name. pipeline.c loads them after the models,
 * and before the tools and nodes that search them. All are opened, since `oa index` may ask for one
 * that no node names. */
#include "pipeline/indexes.h"

#include "index/handle.h"
#include "pipeline/dry_run.h"
#include "pipeline/models.h"

#include <string.h>
#include <sys/param.h>

OA__DEFINE_RELEASE(oa_index);

static const oa__key_rule chunk_rules[] = {
    {"size", OA__COUNTING, .help = "The most characters in a passage: 1200 by default."},
    {"overlap", OA__AMOUNT,
     .help = "How many of them may repeat the passage before: an eighth by default."},
    {0},
};

static const oa__key_rule rules[] = {
    {"model", OA__TEXT, .help = "The entry of `models` that embeds. Without it, keywords only."},
    {"rerank", OA__TEXT, .help = "An entry of `models` that orders the best passages."},
    {"chunk", OA__MAP, .help = "How texts are cut into passages.",
     .map = OA__KEYS("chunk", chunk_rules)},
    {0},
};
const oa__key_map oa__index_map = {"index", rules};

static oa_status read_chunking(oa__loader *loader, oa__item *chunk, oa_index_options *options,
                               oa_error **err) {
    const oa_value *settings = NULL;
    OA_TRY(oa__read_keys(&loader->main, chunk, chunk_rules, &settings, err));
    const oa_value *overlap = oa_value_get(settings, "overlap");
    if (overlap && oa_value_kind(overlap) != OA_KIND_INT)
        return oa__refuse(loader, oa__given(chunk, "overlap"), err,
                          "\"overlap\" must be a whole number of characters");
    uint64_t size = oa__setting_count(settings, "size");
    options->chunk_size = (uint32_t)MIN(size ? size : OA__DEFAULT_CHUNK_SIZE, UINT32_MAX);
    options->chunk_overlap = overlap ? (uint32_t)MIN(oa_value_int(overlap), UINT32_MAX)
                                     : OA__DEFAULT_OVERLAP(options->chunk_size);
    return OA_OK;
}

static oa_status find_models(oa__loader *loader, oa__item *entry, oa_index_options *options,
                             oa_error **err) {
    const oa__model *model = NULL;
    if (oa__given(entry, "model")) {
        OA_TRY(oa__find_embedder(loader, oa__given(entry, "model"), &model, err));
        options->embedder = model->embedder;
        options->embed_config = model->config;
        options->embed_retry = &model->retry;
    }
    if (oa__given(entry, "rerank")) {
        OA_TRY(oa__find_reranker(loader, oa__given(entry, "rerank"), &model, err));
        options->reranker = model->reranker;
        options->rerank_config = model->config;
        options->rerank_retry = &model->retry;
    }
    return OA_OK;
}

static oa_status load_index(oa__loader *loader, oa__yaml_entry entry, const oa_value *isolate_by,
                            oa_index **out, oa_error **err) {
    oa_index_options options = {.name = oa__text_of(entry.key),
                                .store = loader->dry_run ? oa__dry_run_store(loader->dry_run)
                                                         : loader->options.store,
                                .isolate_by = isolate_by,
                                .directory = loader->directory};
    OA_TRY(oa__read_keys(&loader->main, entry.node, rules, NULL, err));
    OA_TRY(read_chunking(loader, oa__given(entry.node, "chunk"), &options, err));
    OA_TRY(find_models(loader, entry.node, &options, err));
    OA_TRY(oa__locate_error(loader, entry.key, oa_index_open(&options, out, err), err));
    OA_TRY(oa__arena_keep(loader->arena, *out, release_oa_index, err));
    (*out)->is_read_only = loader->dry_run != NULL;
    return oa__made((*out)->pipeline = oa__strdup(loader->path), err);
}

oa_status oa__load_indexes(oa__loader *loader, oa_error **err) {
    oa__item *entries = oa__given(loader->root, "indexes");
    oa__index_list *list = OA__ARENA_NEW(loader->arena, oa__index_list);
    OA_TRY(oa__made(list, err));
    loader->indexes = list;
    if (!entries)
        return OA_OK;
    list->names = entries->value;
    OA_TRY(oa__arena_keep_value(loader->arena, oa_value_ref(list->names), err));
    list->items = (oa_index **)oa__arena_calloc(loader->arena, entries->count, sizeof(oa_index *));
    OA_TRY(oa__made((void *)list->items, err));
    OA_AUTO(oa_value) isolate_by = NULL;
    OA_TRY(oa__read_isolate_by(loader, &isolate_by, err));
    for (size_t i = 0; i < entries->count; i++)
        OA_TRY(load_index(loader, entries->entries[i], isolate_by, &list->items[i], err));
    return OA_OK;
}

oa_status oa__find_index(const oa__loader *loader, oa__item *name, oa_index **out, oa_error **err) {
    size_t position = 0;
    OA_TRY(oa__look_up(loader, name, "index", loader->indexes->names, &position, err));
    *out = loader->indexes->items[position];
    return OA_OK;
}

oa_status oa__index_list_get(const oa__index_list *list, const char *name, oa_index **out,
                             oa_error **err) {
    size_t position = oa__value_index_of(list->names, name, strlen(name));
    if (position == OA__NOT_FOUND)
        return oa__fail_unknown("index", name, list->names, err);
    *out = list->items[position];
    oa__retain(&(*out)->refs);
    return OA_OK;
}

oa_status oa__check_search_top_k(const oa_value *top_k, oa_error **err) {
    if (top_k && (oa_value_int(top_k) < 1 || oa_value_int(top_k) > OA__MAX_TOP_K))
        return oa_fail(err, OA_ERR_INVALID, "top_k must be from 1 to %d", OA__MAX_TOP_K);
    return OA_OK;
}
