/* Works out what a turn added to a session, and adds it after the turns that came in between.
 * session.c calls it. It assumes nothing of the values, some of which come from the store. */
#include "graph/durable/session_merge.h"

#include "base/memory.h"
#include "base/value/value.h"

static bool are_both(oa_kind kind, const oa_value *left, const oa_value *right) {
    return oa_value_kind(left) == kind && oa_value_kind(right) == kind;
}

static size_t common_length(const oa_value *left, const oa_value *right) {
    size_t i = oa__value_next_difference(left, right, 0);
    while (i < oa_value_count(left) && oa_value_equal(oa_value_at(left, i), oa_value_at(right, i)))
        i = oa__value_next_difference(left, right, i + 1);
    return i;
}

/* How many items `now` begins with that `base` ends with. A bounded list loses its first ones. */
static size_t overlap(const oa_value *base, const oa_value *now) {
    size_t count = oa_value_count(base);
    if (common_length(base, now) == count)
        return count;
    for (size_t dropped = 1; dropped < count; dropped++) {
        size_t kept = 0;
        while (dropped + kept < count &&
               oa_value_equal(oa_value_at(base, dropped + kept), oa_value_at(now, kept)))
            kept++;
        if (dropped + kept == count)
            return kept;
    }
    return 0;
}

static oa_status gained_items(const oa_value *base, const oa_value *now, oa_value **out,
                              oa_error **err) {
    size_t kept = overlap(base, now);
    for (size_t i = kept; i < oa_value_count(now); i++)
        if (kept || !oa_value_equal(oa_value_at(now, i), oa_value_at(base, i)))
            OA_TRY(oa_value_append(out, oa_value_at(now, i), err));
    return OA_OK;
}

static oa_status changed_entries(const oa_value *base, const oa_value *now, oa_value **out,
                                 oa_error **err) {
    for (size_t i = 0; i < oa_value_count(now); i++) {
        const oa_value *key = oa_value_key_at(now, i);
        if (!oa_value_equal(oa_value_at(now, i), oa_value_find(base, key)))
            OA_TRY(oa_value_put(out, key, oa_value_at(now, i), err));
    }
    return OA_OK;
}

oa_status oa__session_change(const oa_value *base, const oa_value *now, oa_value **out,
                             oa_error **err) {
    OA_AUTO(oa_value) change = oa_value_new_map();
    for (size_t i = 0; i < oa_value_count(now); i++) {
        const oa_value *name = oa_value_key_at(now, i);
        const oa_value *before = oa_value_find(base, name);
        const oa_value *after = oa_value_at(now, i);
        OA_AUTO(oa_value) gain = NULL;
        if (are_both(OA_KIND_LIST, before, after))
            OA_TRY(gained_items(before, after, &gain, err));
        else if (are_both(OA_KIND_MAP, before, after))
            OA_TRY(changed_entries(before, after, &gain, err));
        else if (!oa_value_equal(before, after))
            gain = oa_value_ref(after);
        if (gain)
            OA_TRY(oa_value_put(&change, name, gain, err));
    }
    *out = OA_MOVE(change);
    return OA_OK;
}

static oa_status add_gain(const oa__reduction *how, oa_value **value, const oa_value *gain,
                          oa_error **err) {
    bool lists = are_both(OA_KIND_LIST, *value, gain);
    if (lists && how->reducer->value_kind == OA_KIND_LIST)
        return oa__reduction_combine(how, value, gain, err);
    if (lists || are_both(OA_KIND_MAP, *value, gain))
        return oa_value_extend(value, gain, err);
    oa__value_assign(value, gain);
    return OA_OK;
}

oa_status oa__session_apply(const oa__fields *fields, oa_value **state, const oa_value *change,
                            oa_error **err) {
    for (size_t i = 0; i < oa_value_count(change); i++) {
        const oa_value *name = oa_value_key_at(change, i);
        size_t field = oa__fields_find(fields, name);
        const oa_value *stored = oa_value_find(*state, name);
        OA_AUTO(oa_value) value =
            oa_value_ref(stored ? stored : oa_value_at(fields->defaults, field));
        OA_TRY(add_gain(&fields->items[field].reduction, &value, oa_value_at(change, i), err));
        OA_TRY(oa_value_put(state, name, value, err));
    }
    return OA_OK;
}

oa_status oa__session_common(const oa_value *run, const oa_value *session, oa_value **out,
                             oa_error **err) {
    OA_AUTO(oa_value) common = oa_value_new_map();
    for (size_t i = 0; i < oa_value_count(run); i++) {
        const oa_value *name = oa_value_key_at(run, i);
        const oa_value *theirs = oa_value_find(session, name);
        OA_AUTO(oa_value) value = oa_value_ref(oa_value_at(run, i));
        if (are_both(OA_KIND_LIST, value, theirs))
            OA_TRY(oa_value_slice(&value, 0, common_length(value, theirs), err));
        else if (!oa_value_equal(value, theirs))
            continue;
        OA_TRY(oa_value_put(&common, name, value, err));
    }
    *out = OA_MOVE(common);
    return OA_OK;
}
