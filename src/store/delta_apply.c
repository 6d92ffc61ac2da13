/* Applies a stored delta to a record, when a record is loaded. What it keeps stays shared with the
 * old record, so it costs what it changes. It does not assume that the delta fits. */
#include "store/delta.h"

#include "base/memory.h"
#include "base/value/value.h"

static oa_status misfit(oa_error **err) {
    return oa_fail(err, OA_ERR_INVALID, "a delta does not fit the record before it");
}

/* A position from 0 to `most`, or else OA__NOT_FOUND. */
static size_t position(const oa_value *number, size_t most) {
    int64_t integer = oa_value_int(number);
    bool fits = oa_value_kind(number) == OA_KIND_INT && integer >= 0 && (uint64_t)integer <= most;
    return fits ? (size_t)integer : OA__NOT_FOUND;
}

static oa_value *find_base(const oa_value *old, const oa_value *in_place, const oa_value *name) {
    if (oa_value_kind(name) == OA_KIND_NULL)
        return oa_value_ref(in_place);
    if (oa__value_is(name, oa_kind_name(OA_KIND_LIST)))
        return oa_value_new_list();
    if (oa__value_is(name, oa_kind_name(OA_KIND_MAP)))
        return oa_value_new_map();
    const oa_value *base = oa_value_kind(name) == OA_KIND_LIST ? old : NULL;
    for (size_t i = 0; base && i < oa_value_count(name); i++)
        base = oa_value_at(base, position(oa_value_at(name, i), oa_value_count(base)));
    return oa_value_ref(base);
}

static oa_status derive_string(const oa_value *base, size_t kept, const oa_value *suffix,
                               oa_value **out, oa_error **err) {
    if (kept != oa_value_count(base) || (suffix && oa_value_kind(suffix) != OA_KIND_STRING))
        return misfit(err);
    if (!suffix) {
        *out = oa_value_ref(base);
        return OA_OK;
    }
    OA__BUFFER(text);
    oa__buffer_append(&text, oa_value_string(base), kept);
    oa__buffer_append(&text, oa_value_string(suffix), oa_value_count(suffix));
    return oa__buffer_to_value(&text, out, err);
}

static oa_status keep_last(const oa_value *base, int64_t negated, oa_value **out, oa_error **err) {
    int64_t count = (int64_t)oa_value_count(base);
    if (oa_value_kind(base) != OA_KIND_LIST || negated < -count)
        return misfit(err);
    *out = oa_value_ref(base);
    return oa_value_slice(out, (size_t)(count + negated), (size_t)count, err);
}

static oa_status keep_first(const oa_value *base, size_t kept, oa_value **out, oa_error **err) {
    if (kept == OA__NOT_FOUND)
        return misfit(err);
    bool whole = kept == oa_value_count(base);
    if (whole || oa_value_kind(base) == OA_KIND_LIST) {
        *out = oa_value_ref(base);
        return whole ? OA_OK : oa_value_slice(out, 0, kept, err);
    }
    *out = oa_value_new_map();
    for (size_t i = 0; i < kept; i++)
        OA_TRY(oa_value_put(out, oa_value_key_at(base, i), oa_value_at(base, i), err));
    return OA_OK;
}

static oa_status evaluate(const oa_value *old, const oa_value *in_place, const oa_value *edit,
                          oa_value **out, oa_error **err);

static oa_status change_item(const oa_value *old, const oa_value *base, const oa_value *key,
                             const oa_value *edit, oa_value **value, oa_error **err) {
    OA_AUTO(oa_value) item = NULL;
    if (oa_value_kind(base) == OA_KIND_MAP && oa_value_kind(key) == OA_KIND_STRING) {
        OA_TRY(evaluate(old, oa_value_find(base, key), edit, &item, err));
        return oa_value_put(value, key, item, err);
    }
    size_t index = position(key, oa_value_count(*value));
    if (oa_value_kind(base) != OA_KIND_LIST || index == OA__NOT_FOUND)
        return misfit(err);
    OA_TRY(evaluate(old, oa_value_at(base, index), edit, &item, err));
    return index == oa_value_count(*value) ? oa_value_append(value, item, err)
                                           : oa_value_set_at(value, index, item, err);
}

/* `["join", items, edit]`: those items, and then the list that the edit gives. */
static oa_status join(const oa_value *old, const oa_value *edit, oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) list = oa_value_ref(oa_value_at(edit, 1));
    OA_AUTO(oa_value) rest = NULL;
    OA_TRY(evaluate(old, NULL, oa_value_at(edit, 2), &rest, err));
    if (oa_value_kind(list) != OA_KIND_LIST || oa_value_kind(rest) != OA_KIND_LIST)
        return misfit(err);
    OA_TRY(oa_value_extend(&list, rest, err));
    *out = OA_MOVE(list);
    return OA_OK;
}

static oa_status evaluate(const oa_value *old, const oa_value *in_place, const oa_value *edit,
                          oa_value **out, oa_error **err) {
    size_t count = oa_value_count(edit);
    if (oa_value_kind(edit) != OA_KIND_LIST || count == 1) {
        *out = oa_value_ref(oa_value_kind(edit) == OA_KIND_LIST ? oa_value_at(edit, 0) : edit);
        return OA_OK;
    }
    if (oa__value_is(oa_value_at(edit, 0), "join"))
        return join(old, edit, out, err);
    OA_AUTO(oa_value) base = find_base(old, in_place, oa_value_at(edit, 0));
    size_t kept = position(oa_value_at(edit, 1), oa_value_count(base));
    oa_kind kind = oa_value_kind(base);
    if (kind == OA_KIND_STRING)
        return derive_string(base, kept, oa_value_at(edit, 2), out, err);
    if ((kind != OA_KIND_LIST && kind != OA_KIND_MAP) || count % 2)
        return misfit(err);
    OA_AUTO(oa_value) value = NULL;
    int64_t keep = oa_value_int(oa_value_at(edit, 1));
    OA_TRY(keep < 0 ? keep_last(base, keep, &value, err) : keep_first(base, kept, &value, err));
    for (size_t i = 2; i < count; i += 2)
        OA_TRY(change_item(old, base, oa_value_at(edit, i), oa_value_at(edit, i + 1), &value, err));
    *out = OA_MOVE(value);
    return OA_OK;
}

oa_status oa__delta_apply(oa_value **record, const oa_value *edit, oa_error **err) {
    OA_AUTO(oa_value) next = NULL;
    OA_TRY(evaluate(*record, *record, edit, &next, err));
    oa__value_assign(record, next);
    return OA_OK;
}
