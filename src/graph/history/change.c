/* Compares a state with the one before it. The journal calls it for steps whose states are not
 * saved, and walk.c for those whose states are. A field that only grew is told by what it gained,
 * so that N steps which add to a history take N and not N². */
#include "graph/history/change.h"

#include "base/memory.h"
#include "base/value/value.h"

#include <string.h>

/* A shorter text that begins another does so by chance, as "no" does "none". */
#define MIN_GROWN_TEXT_BYTES 64

size_t oa__common_items(const oa_value *left, const oa_value *right) {
    if (oa_value_kind(left) != OA_KIND_LIST || oa_value_kind(right) != OA_KIND_LIST)
        return 0;
    size_t i = oa__value_next_difference(left, right, 0);
    while (oa_value_at(left, i) && oa_value_equal(oa_value_at(left, i), oa_value_at(right, i)))
        i = oa__value_next_difference(left, right, i + 1);
    return i;
}

static oa_status gained_entries(const oa_value *old, const oa_value *value, oa_value **out,
                                oa_error **err) {
    OA_AUTO(oa_value) gained = NULL;
    size_t kept = oa_value_count(old);
    for (size_t i = 0; (i = oa__value_next_difference(old, value, i)) < kept; i++) {
        if (!oa_value_equal(oa_value_key_at(old, i), oa_value_key_at(value, i)))
            return OA_OK;
        if (!oa_value_equal(oa_value_at(old, i), oa_value_at(value, i)))
            OA_TRY(oa_value_put(&gained, oa_value_key_at(value, i), oa_value_at(value, i), err));
    }
    if (2 * oa_value_count(gained) > kept)
        return OA_OK;
    for (size_t i = kept; i < oa_value_count(value); i++)
        OA_TRY(oa_value_put(&gained, oa_value_key_at(value, i), oa_value_at(value, i), err));
    *out = OA_MOVE(gained);
    return OA_OK;
}

/* Gives what `value` adds to `old`, or NULL if it is better told whole. */
static oa_status gained(const oa_value *old, const oa_value *value, oa_value **out,
                        oa_error **err) {
    size_t kept = oa_value_count(old);
    size_t count = oa_value_count(value);
    if (kept == 0 || kept > count || oa_value_kind(old) != oa_value_kind(value))
        return OA_OK;
    if (oa_value_kind(value) == OA_KIND_MAP)
        return gained_entries(old, value, out, err);
    const char *text = oa_value_string(value);
    if (text && kept >= MIN_GROWN_TEXT_BYTES && memcmp(text, oa_value_string(old), kept) == 0)
        return oa__made(*out = oa_value_new_text(text + kept, count - kept), err);
    if (oa__common_items(old, value) < kept)
        return OA_OK;
    for (size_t i = kept; i < count; i++)
        OA_TRY(oa_value_append(out, oa_value_at(value, i), err));
    return OA_OK;
}

oa_status oa__change_describe(oa_value **step, const oa_value *before, const oa_value *after,
                              oa_error **err) {
    OA_AUTO(oa_value) writes = NULL;
    OA_AUTO(oa_value) additions = NULL;
    for (size_t i = 0; oa_value_key_at(after, i); i++) {
        const oa_value *field = oa_value_key_at(after, i);
        const oa_value *value = oa_value_at(after, i);
        const oa_value *old = oa_value_find(before, field);
        if (old == value || oa_value_equal(old, value))
            continue;
        OA_AUTO(oa_value) added = NULL;
        OA_TRY(gained(old, value, &added, err));
        OA_TRY(oa_value_put(added ? &additions : &writes, field, added ? added : value, err));
    }
    if (writes)
        OA_TRY(oa_value_set(step, "writes", writes, err));
    return additions ? oa_value_set(step, "additions", additions, err) : OA_OK;
}
