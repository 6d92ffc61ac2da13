/* Collects the pieces of a streamed answer until it is whole. Each vendor's stream reader keeps one
 * assembler on its stack, so it needs no lock. */
#include "llm/wires/stream_assembler.h"

#include "base/error.h"
#include "base/memory.h"

void oa__stream_assembler_clear(oa__stream_assembler *assembler) {
    for (size_t i = 0; i < assembler->count; i++) {
        oa_value_free(assembler->pieces[i].record);
        oa__buffer_free(&assembler->pieces[i].text);
    }
    oa__free(assembler->pieces);
    if (assembler->call->unfinished)
        oa__value_assign(assembler->call->unfinished, assembler->outer);
    oa_value_free(assembler->outer);
    oa_value_free(assembler->choice);
}

oa_status oa__stream_assembler_add(oa__stream_assembler *assembler, int64_t index,
                                   const oa_value *record, oa__piece **out, oa_error **err) {
    if (assembler->count == OA__LLM_MAX_STREAM_PIECES)
        return oa__fail_as(err, "provider_invalid_response", NULL,
                           "the model server's answer has more than %d blocks or tool calls",
                           OA__LLM_MAX_STREAM_PIECES);
    if (oa_value_kind(record) != OA_KIND_MAP)
        return oa__wire_malformed("has a block that is not an object", err);
    OA_TRY(OA__RESERVE(assembler->pieces, assembler->capacity, assembler->count + 1, err));
    *out = &assembler->pieces[assembler->count++];
    **out = (oa__piece){.record = oa_value_ref(record), .index = index};
    return OA_OK;
}

oa__piece *oa__stream_assembler_last(const oa__stream_assembler *assembler) {
    return assembler->count ? &assembler->pieces[assembler->count - 1] : NULL;
}

oa__piece *oa__stream_assembler_find(const oa__stream_assembler *assembler, int64_t index) {
    for (size_t i = assembler->count; i-- > 0;)
        if (assembler->pieces[i].index == index)
            return &assembler->pieces[i];
    return NULL;
}

oa_value *oa__stream_assembler_pieces(const oa__stream_assembler *assembler,
                                      oa_value *(*finish)(const oa__piece *piece)) {
    oa_value *list = oa_value_new_list();
    for (size_t i = 0; i < assembler->count; i++)
        oa__list_push(&list, assembler->pieces[i].record ? finish(&assembler->pieces[i]) : NULL);
    return list;
}

void oa__stream_assembler_merge(oa_value **map, const oa_value *more, const char *except) {
    for (size_t i = 0; oa_value_key_at(more, i); i++) {
        const oa_value *key = oa_value_key_at(more, i);
        const oa_value *value = oa_value_at(more, i);
        if (!oa__value_is(value, "") && !(except && oa__value_is(key, except)))
            oa__map_put_ref(map, oa_value_string(key), value);
    }
}
