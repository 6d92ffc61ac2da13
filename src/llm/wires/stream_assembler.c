#include "llm/wires/stream_assembler.h"

#include "base/error.h"
#include "base/memory.h"

void oa__draft_clear(oa__draft *draft) {
    for (size_t i = 0; i < draft->count; i++) {
        oa_value_free(draft->pieces[i].record);
        oa__buffer_free(&draft->pieces[i].text);
    }
    oa__free(draft->pieces);
    oa_value_free(draft->outer);
    oa_value_free(draft->choice);
}

oa_status oa__draft_add(oa__draft *draft, int64_t index, const oa_value *record, oa__piece **out,
                        oa_error **err) {
    if (draft->count == OA__LLM_MAX_STREAM_PIECES)
        return oa__fail_as(err, "provider_invalid_response", NULL,
                           "the model server's answer has more than %d blocks or tool calls",
                           OA__LLM_MAX_STREAM_PIECES);
    if (oa_value_kind(record) != OA_KIND_MAP)
        return oa__wire_malformed("has a block that is not an object", err);
    OA_TRY(OA__RESERVE(draft->pieces, draft->capacity, draft->count + 1, err));
    *out = &draft->pieces[draft->count++];
    **out = (oa__piece){.record = oa_value_ref(record), .index = index};
    return OA_OK;
}

oa__piece *oa__draft_last(const oa__draft *draft) {
    return draft->count ? &draft->pieces[draft->count - 1] : NULL;
}

oa__piece *oa__draft_find(const oa__draft *draft, int64_t index) {
    for (size_t i = draft->count; i-- > 0;)
        if (draft->pieces[i].index == index)
            return &draft->pieces[i];
    return NULL;
}

oa_value *oa__draft_pieces(const oa__draft *draft, oa_value *(*finish)(const oa__piece *piece)) {
    oa_value *list = oa_value_new_list();
    for (size_t i = 0; i < draft->count; i++)
        oa__record_push(&list, draft->pieces[i].record ? finish(&draft->pieces[i]) : NULL);
    return list;
}

void oa__draft_merge(oa_value **map, const oa_value *more, const char *except) {
    for (size_t i = 0; oa_value_key_at(more, i); i++) {
        const oa_value *key = oa_value_key_at(more, i);
        const oa_value *value = oa_value_at(more, i);
        if (!oa__value_is(value, "") && !(except && oa__value_is(key, except)))
            oa__record_copy(map, oa_value_string(key), value);
    }
}
