/* Keeps prompts by name and label. backend.c uses one as its cache, and manager.c one for its pins.
 * The owner holds its own lock around every call. */
#include "prompt/cache.h"

#include "base/memory.h"

oa__cached_prompt *oa__prompt_cache_find(const oa__prompt_cache *cache, const char *name,
                                         const char *label) {
    const oa_value *index = oa_value_get(oa_value_get(cache->indices, label), name);
    return index ? &cache->items[oa_value_int(index)] : NULL;
}

static oa_status add(oa__prompt_cache *cache, const char *name, const char *label,
                     oa__cached_prompt **out, oa_error **err) {
    OA_TRY(OA__RESERVE(cache->items, cache->capacity, cache->count + 1, err));
    OA_AUTO(oa_value) names = oa_value_ref(oa_value_get(cache->indices, label));
    OA_TRY(oa_value_set_take(&names, name, OA_TEMP(oa_value_new_int((int64_t)cache->count)), err));
    OA_TRY(oa_value_set(&cache->indices, label, names, err));
    *out = &cache->items[cache->count++];
    **out = (oa__cached_prompt){0};
    return OA_OK;
}

oa_status oa__prompt_cache_put(oa__prompt_cache *cache, const oa_prompt *prompt,
                               uint64_t read_at_ms, oa_error **err) {
    const char *name = oa_value_string(oa_value_get(oa_prompt_record(prompt), "name"));
    const char *label = oa_value_string(oa_value_get(oa_prompt_record(prompt), "label"));
    oa__cached_prompt *item = oa__prompt_cache_find(cache, name, label);
    if (!item)
        OA_TRY(add(cache, name, label, &item, err));
    oa_prompt_free(item->prompt);
    *item = (oa__cached_prompt){oa_prompt_ref(prompt), read_at_ms};
    return OA_OK;
}

void oa__prompt_cache_free(oa__prompt_cache *cache) {
    for (size_t i = 0; i < cache->count; i++)
        oa_prompt_free(cache->items[i].prompt);
    oa__free(cache->items);
    oa_value_free(cache->indices);
}
