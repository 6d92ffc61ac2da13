/** @file
 *  Your own source of prompts (prompt-management §5).
 *
 *      static oa_status fetch(const char *name, const oa_prompt_fetch_options *options, void *data,
 *                             oa_value **record, oa_error **err) {
 *          *record = oa_value_ref(oa_value_get(data, name));
 *          return OA_OK;
 *      }
 *      OA_TRY(oa_prompt_backend_new(fetch, &(oa_prompt_backend_options){.data = map}, &own, err));
 */
#ifndef OPENARMATURE_SYS_PROMPT_BACKEND_H
#define OPENARMATURE_SYS_PROMPT_BACKEND_H

#include <openarmature/prompt.h>

OA_BEGIN_DECLS

/** Reads one prompt. OA_ERR_NOT_FOUND becomes `prompt_not_found`; OA_ERR_IO, OA_ERR_TIMEOUT and
 *  OA_ERR_FAILED become `prompt_store_unavailable`. Your error is kept as the cause.
 *  `err` is never NULL.
 *  @param options      Its label is never NULL, and `has_cache_ttl` is on if there is a bound.
 *  @param[out] record  As for oa_prompt_new(), but the name and label are filled in for you.
 *                      Leaving it NULL also means that there is no such prompt.
 *  Threads: the fetching one, and calls overlap. */
typedef oa_status (*oa_prompt_fetch_fn)(const char *name, const oa_prompt_fetch_options *options,
                                        void *data, oa_value **record, oa_error **err);

typedef struct oa_prompt_backend_options {
    const char *name; /**< For errors and warnings. NULL: "custom". */
    void *data;
    oa_free_fn free_data; /**< Releases `data` with the backend, or at once on failure. */
    /** If not 0, the library caches for you, this long unless a fetch gives its own bound. Callers
     *  who want the same prompt at once then share one read. */
    uint64_t cache_ttl_s;
    /** What the cache tells age by. NULL: the monotonic clock. */
    uint64_t (*clock_ms)(void *data);
} oa_prompt_backend_options;

OA_API OA_CHECKED oa_status oa_prompt_backend_new_sized(oa_prompt_fetch_fn fetch,
                                                        const oa_prompt_backend_options *options,
                                                        size_t size, oa_prompt_backend **out,
                                                        oa_error **err);
static inline OA_CHECKED oa_status oa_prompt_backend_new(oa_prompt_fetch_fn fetch,
                                                         const oa_prompt_backend_options *options,
                                                         oa_prompt_backend **out, oa_error **err) {
    return oa_prompt_backend_new_sized(fetch, options, sizeof *options, out, err);
}

OA_END_DECLS

#endif
