#include "prompt/cache.h"

#include "base/memory.h"

oa__shelved *oa__shelf_find(const oa__shelf *shelf, const char *name, const char *label) {
    const oa_value *index = oa_value_get(oa_value_get(shelf->indices, label), name);
    return index ? &shelf->items[oa_value_int(index)] : NULL;
}

static oa_status add(oa__shelf *shelf, const char *name, const char *label, oa__shelved **out,
                     oa_error **err) {
    OA_TRY(OA__RESERVE(shelf->items, shelf->capacity, shelf->count + 1, err));
    OA_AUTO(oa_value) names = oa_value_ref(oa_value_get(shelf->indices, label));
    OA_TRY(oa_value_set_take(&names, name, OA_TEMP(oa_value_new_int((int64_t)shelf->count)), err));
    OA_TRY(oa_value_set(&shelf->indices, label, names, err));
    *out = &shelf->items[shelf->count++];
    **out = (oa__shelved){0};
    return OA_OK;
}

oa_status oa__shelf_put(oa__shelf *shelf, const oa_prompt *prompt, uint64_t read_at_ms,
                        oa_error **err) {
    const char *name = oa_value_string(oa_value_get(oa_prompt_record(prompt), "name"));
    const char *label = oa_value_string(oa_value_get(oa_prompt_record(prompt), "label"));
    oa__shelved *item = oa__shelf_find(shelf, name, label);
    if (!item)
        OA_TRY(add(shelf, name, label, &item, err));
    oa_prompt_free(item->prompt);
    *item = (oa__shelved){oa_prompt_ref(prompt), read_at_ms};
    return OA_OK;
}

void oa__shelf_free(oa__shelf *shelf) {
    for (size_t i = 0; i < shelf->count; i++)
        oa_prompt_free(shelf->items[i].prompt);
    oa__free(shelf->items);
    oa_value_free(shelf->indices);
}
