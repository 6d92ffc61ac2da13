/* Collects the writes of a step, and merges them into a state through the reducers. Steps add to
 * their own list, on one thread, and the frame merges it. */
#include "graph/state/writes.h"

#include "base/memory.h"

const oa__write *oa__writes_at(const oa__writes *writes, size_t index) {
    size_t local = OA__COUNT(writes->first);
    return index < local ? &writes->first[index] : &writes->spilled[index - local];
}

static void put(oa__writes *writes, size_t index, oa__write write) {
    *(oa__write *)oa__writes_at(writes, index) = write;
}

void oa__writes_clear(oa__writes *writes) {
    for (size_t i = 0; i < writes->count; i++)
        oa_value_free(oa__writes_at(writes, i)->value);
    if (writes->spilled)
        oa__free(writes->spilled);
    if (writes->undeclared)
        oa_value_free(writes->undeclared);
    *writes = (oa__writes){0};
}

oa_status oa__writes_add(oa__writes *writes, size_t field, oa_value *value, oa_error **err) {
    OA_AUTO(oa_value) taken = value;
    OA_TRY(oa__made(taken, err));
    size_t local = OA__COUNT(writes->first);
    if (writes->count >= local)
        OA_TRY(OA__RESERVE(writes->spilled, writes->capacity, writes->count - local + 1, err));
    put(writes, writes->count++, (oa__write){field, OA_MOVE(taken)});
    return OA_OK;
}

oa_status oa__writes_extend(oa__writes *writes, const oa__writes *more, oa_error **err) {
    if (!writes->undeclared)
        writes->undeclared = oa_value_ref(more->undeclared);
    for (size_t i = 0; i < more->count; i++) {
        const oa__write *write = oa__writes_at(more, i);
        OA_TRY(oa__writes_add(writes, write->field, oa_value_ref(write->value), err));
    }
    return OA_OK;
}

void oa__writes_discard(oa__writes *writes, size_t field) {
    size_t kept = 0;
    for (size_t i = 0; i < writes->count; i++) {
        oa__write write = *oa__writes_at(writes, i);
        if (write.field == field)
            oa_value_free(write.value);
        else
            put(writes, kept++, write);
    }
    writes->count = kept;
}

const oa_value *oa__writes_last(const oa__writes *writes, size_t field) {
    for (size_t i = writes->count; i-- > 0;)
        if (oa__writes_at(writes, i)->field == field)
            return oa__writes_at(writes, i)->value;
    return NULL;
}

oa_status oa__writes_to_map(const oa__writes *writes, const oa__fields *fields, oa_value **out,
                            oa_error **err) {
    OA_AUTO(oa_value) map = oa_value_new_map();
    for (size_t i = 0; i < writes->count; i++) {
        const oa__write *write = oa__writes_at(writes, i);
        OA_TRY(oa_value_put(&map, oa__fields_name(fields, write->field), write->value, err));
    }
    *out = OA_MOVE(map);
    return OA_OK;
}

oa_status oa__writes_merge(const oa__writes *writes, const oa__fields *fields, oa_value **state,
                           oa_error **err) {
    if (writes->undeclared)
        return oa__state_undeclared(writes->undeclared, err);
    for (size_t i = 0; i < writes->count; i++) {
        const oa__write *write = oa__writes_at(writes, i);
        OA_TRY(oa__state_reduce(fields, state, write->field, write->value, err));
    }
    return OA_OK;
}
