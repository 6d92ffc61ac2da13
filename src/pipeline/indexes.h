/* The entries of `indexes`, which live in the arena. */
#ifndef OA_PIPELINE_INDEXES_H
#define OA_PIPELINE_INDEXES_H

#include "pipeline/keys.h"

#include <openarmature/index.h>

typedef struct oa__index_list {
    const oa_value *names; /* the keys of a map, or NULL */
    oa_index **items;
} oa__index_list;

extern const oa__key_map oa__index_map;

/* Sets the loader's `indexes`. The models must have been loaded. */
OA_CHECKED oa_status oa__load_indexes(oa__loader *loader, oa_error **err);
OA_CHECKED oa_status oa__find_index(const oa__loader *loader, oa__item *name, oa_index **out,
                                    oa_error **err);
/* For oa_pipeline_index(). Gives a new reference. */
OA_CHECKED oa_status oa__index_list_get(const oa__index_list *list, const char *name,
                                        oa_index **out, oa_error **err);
/* Refuses a `top_k`, which may be NULL, that no search accepts. */
OA_CHECKED oa_status oa__check_search_top_k(const oa_value *top_k, oa_error **err);

#endif
