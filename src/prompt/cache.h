/* Prompts by name and label, for a backend's cache and a manager's pins. Zero is an empty shelf.
 * Threads: the owner's lock. */
#ifndef OA_PROMPT_CACHE_H
#define OA_PROMPT_CACHE_H

#include <openarmature/prompt.h>

typedef struct oa__shelved {
    oa_prompt *prompt; /* may be NULL */
    uint64_t read_at_ms;
} oa__shelved;

typedef struct oa__shelf {
    oa_value *indices; /* {label: {name: index}} */
    oa__shelved *items;
    size_t count;
    size_t capacity;
} oa__shelf;

/* NULL if there is none. It lasts until the next put. */
oa__shelved *oa__shelf_find(const oa__shelf *shelf, const char *name, const char *label);
/* Adds a reference to the prompt, in place of any of the same name and label. */
OA_CHECKED oa_status oa__shelf_put(oa__shelf *shelf, const oa_prompt *prompt, uint64_t read_at_ms,
                                   oa_error **err);
void oa__shelf_free(oa__shelf *shelf);

#endif
