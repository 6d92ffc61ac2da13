/* Prompts by name and label, for a backend's cache and a manager's pins. Zero is an empty cache.
 * Threads: the owner's lock. */
#ifndef OA_PROMPT_CACHE_H
#define OA_PROMPT_CACHE_H

#include <openarmature/prompt.h>

typedef struct oa__cached_prompt {
    oa_prompt *prompt; /* may be NULL */
    uint64_t read_at_ms;
} oa__cached_prompt;

typedef struct oa__prompt_cache {
    oa_value *indices; /* {label: {name: index}} */
    oa__cached_prompt *items;
    size_t count;
    size_t capacity;
} oa__prompt_cache;

/* NULL if there is none. It lasts until the next put. */
oa__cached_prompt *oa__prompt_cache_find(const oa__prompt_cache *cache, const char *name,
                                         const char *label);
/* Adds a reference to the prompt, in place of any of the same name and label. */
OA_CHECKED oa_status oa__prompt_cache_put(oa__prompt_cache *cache, const oa_prompt *prompt,
                                          uint64_t read_at_ms, oa_error **err);
void oa__prompt_cache_free(oa__prompt_cache *cache);

#endif
