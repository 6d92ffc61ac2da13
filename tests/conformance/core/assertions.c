/* Finds and applies the assertion or the invariant that a key names. */
#include "core.h"

static size_t checked, restated;

static void apply(const assertion *found, const fx *entry) {
    if (found->check)
        found->check(entry);
    else
        expect_with(entry, found->observe(entry), found->flags, found->rules);
    if (fx_count(entry) == 0 && fx_kind(entry) >= OA_KIND_LIST)
        fx_value(entry);
}

void check_assertion(const fx *entry) {
    const assertion *found = FIND(assertion, fx_key(entry));
    if (found)
        apply(found, entry);
    else if (fx_value(entry))
        complain(entry, "no assertion has this name");
}

void check_assertions(const fx *block) {
    FX_EACH (entry, block)
        check_assertion(entry);
}

/* Whether a place outside the invariants has this key, or this path as the end of its own. */
static bool is_asserted(const fx *place, const char *path) {
    if (same(fx_key(place), "invariants"))
        return false;
    const char *own = text_of("/%s", fx_path(place));
    if (strlen(own) > strlen(path) &&
        same(own + strlen(own) - strlen(path) - 1, text_of("/%s", path)))
        return true;
    FX_EACH (child, place)
        if (is_asserted(child, path))
            return true;
    return false;
}

/* `listing` is an assertion's key, a list of keys that must all be there, or {restates, value}. */
static void check_restatement(const fx *entry, const oa_value *listing) {
    const oa_value *value = oa_value_get(listing, "value");
    const oa_value *keys = value ? oa_value_get(listing, "restates") : listing;
    EACH (key, oa_value_kind(keys) == OA_KIND_LIST ? keys : PACK("[v]", keys))
        if (!oa_value_string(key) || !is_asserted(fx_case(), oa_value_string(key)))
            complain(entry, "is listed as restating %s, which the case lacks", json_of(key));
    expect_exactly(entry, value ? value : boolean(true));
}

static const oa_value *restatements(void) {
    static const oa_value *listed;
    if (!listed)
        listed = load_yaml(text_of("%s/invariants/%s.yaml", CONFORMANCE_DIR, case_capability()));
    return listed;
}

void check_invariant(const fx *entry) {
    const invariant *found = FIND(invariant, fx_key(entry));
    const oa_value *listing = oa_value_get(restatements(), fx_key(entry));
    if (listing) {
        check_restatement(entry, listing);
        restated++;
    } else if (found) {
        apply(found, entry);
        checked++;
    } else if (fx_value(entry)) {
        complain(entry, "this invariant is neither checked nor listed as a restatement");
    }
}

void check_invariants(const fx *block) {
    FX_EACH (entry, block)
        check_invariant(entry);
}

void check_remaining_invariants(const fx *place) {
    FX_EACH (child, place) {
        if (!same(fx_key(child), "invariants"))
            check_remaining_invariants(child);
        else if (!fx_was_read(child))
            check_invariants(fx_get(place, "invariants"));
    }
}

void count_invariants(verdict *result) {
    result->checked = checked;
    result->restated = restated;
}

REGISTER(assertion, NULL, {"invariants", .check = check_invariants});
