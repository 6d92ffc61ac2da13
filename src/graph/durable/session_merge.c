/* Works out what a turn added to a session, and adds it after the turns that came in between.
 * session.c calls it. It assumes nothing of the values, some of which come from the store. */
#include "graph/durable/session_merge.h"

#include "base/memory.h"
#include "base/value/value.h"

static bool are_both(oa_kind kind, const oa_value *left, const oa_value *right) {
    return oa_value_kind(left) == kind && oa_value_kind(right) == kind;
}

oa_status oa__session_fields(const oa_value *names, const oa_value *state, oa_value **out,
                             oa_error **err) {
    *out = names ? oa_value_new_map() : oa_value_ref(state);
    for (size_t i = 0; i < oa_value_count(names); i++) {
        const oa_value *value = oa_value_find(state, oa_value_at(names, i));
        if (value)
            OA_TRY(oa_value_put(out, oa_value_at(names, i), value, err));
    }
    return OA_OK;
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

/* Instances and branches add in the order in which they run, and hand back in another. So each
 * item that was added stands for one equal item, wherever that is. But a tool's result goes with
 * the call before it, since some models give every call the same id. */
static oa_status items_not_added(const oa_value *added, const oa_value *all, oa_value **out,
                                 oa_error **err) {
    size_t start = common_length(added, all);
    OA__AUTO(bool) matched = oa__calloc(oa_value_count(added) + 1, sizeof *matched);
    OA_TRY(oa__made(matched, err));
    bool call_is_new = false;
    for (size_t i = start; i < oa_value_count(all); i++) {
        bool is_result = oa_value_get(oa_value_at(all, i), "tool_call_id") != NULL;
        size_t j = is_result && call_is_new ? oa_value_count(added) : start;
        while (j < oa_value_count(added) &&
               (matched[j] || !oa_value_equal(oa_value_at(added, j), oa_value_at(all, i))))
            j++;
        matched[j] = true;
        if (!is_result)
            call_is_new = j == oa_value_count(added);
        if (j == oa_value_count(added))
            OA_TRY(oa_value_append(out, oa_value_at(all, i), err));
    }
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

typedef oa_status (*list_gain_fn)(const oa_value *base, const oa_value *now, oa_value **out,
                                  oa_error **err);

static oa_status compare(const oa_value *base, const oa_value *now, list_gain_fn list_gain,
                         oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) change = oa_value_new_map();
    for (size_t i = 0; i < oa_value_count(now); i++) {
        const oa_value *name = oa_value_key_at(now, i);
        const oa_value *before = oa_value_find(base, name);
        const oa_value *after = oa_value_at(now, i);
        OA_AUTO(oa_value) gain = NULL;
        if (are_both(OA_KIND_LIST, before, after))
            OA_TRY(list_gain(before, after, &gain, err));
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

oa_status oa__session_change(const oa_value *base, const oa_value *now, oa_value **out,
                             oa_error **err) {
    return compare(base, now, gained_items, out, err);
}

oa_status oa__session_rest(const oa_value *added, const oa_value *change, oa_value **out,
                           oa_error **err) {
    return compare(added, change, items_not_added, out, err);
}

static oa_status extend_or_replace(oa_value **value, const oa_value *gain, oa_error **err) {
    if (are_both(OA_KIND_LIST, *value, gain) || are_both(OA_KIND_MAP, *value, gain))
        return oa_value_extend(value, gain, err);
    oa__value_assign(value, gain);
    return OA_OK;
}

oa_status oa__session_extend(oa_value **added, const oa_value *rest, oa_error **err) {
    if (oa_value_kind(*added) != OA_KIND_MAP)
        oa__value_assign(added, oa_value_new_map());
    for (size_t i = 0; i < oa_value_count(rest); i++) {
        OA_AUTO(oa_value) value = oa_value_ref(oa_value_find(*added, oa_value_key_at(rest, i)));
        OA_TRY(extend_or_replace(&value, oa_value_at(rest, i), err));
        OA_TRY(oa_value_put(added, oa_value_key_at(rest, i), value, err));
    }
    return OA_OK;
}

static oa_status add_gain(const oa__reduction *how, oa_value **value, const oa_value *gain,
                          oa_error **err) {
    if (are_both(OA_KIND_LIST, *value, gain) && how->reducer->value_kind == OA_KIND_LIST)
        return oa__reduction_combine(how, value, gain, err);
    return extend_or_replace(value, gain, err);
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
