/* Compares what a case expects with what was observed. */
#include "runner.h"

#include <fnmatch.h>

#define ABSENT_KEYS "absent_keys"
#define LIST_FLAGS (MATCH_UNORDERED | MATCH_SOME)

/* Tokens and their values. It is persistent, so a failed attempt undoes itself by restoring it. */
static const oa_value *bindings;

/* The latest mismatch, and how many values had matched before it. */
static struct difference {
    const fx *expected;
    const oa_value *actual;
    size_t progress;
} latest;
static size_t progress;

bool mismatch(const fx *expected, const oa_value *actual) {
    latest = (struct difference){expected, actual, progress};
    return false;
}

const oa_value *bound(const char *token) {
    return oa_value_get(bindings, token);
}

static bool fits(const char *text, const char *glob) {
    return fnmatch(glob, text, 0) == 0;
}

static bool is_binding_token(const char *text) {
    return fits(text, "<trace_id_*>") || fits(text, "<span_id_*>") || fits(text, "<corr_id_*>") ||
           fits(text, "<invocation_id_*>") || fits(text, "<tool_name_*>") ||
           fits(text, "<call_id_*>") || fits(text, "<path_*>");
}

static bool same_decoded(const char *left, const char *right) {
    const oa_value *decoded = right && (*left == '{' || *left == '[') ? from_json(left) : NULL;
    return decoded && oa_value_equal(decoded, from_json(right));
}

static bool string_matches(const oa_value *expected, const oa_value *actual, unsigned flags) {
    const char *wanted = oa_value_string(expected);
    const char *text = oa_value_string(actual);
    if (same(wanted, "<uuid>"))
        return is_uuid(text);
    if (fits(wanted, "<uuid-hex*>"))
        return text && strlen(text) == 32 && strspn(text, "0123456789abcdef") == 32;
    if (same(wanted, "<any-string>"))
        return text && *text;
    if (same(wanted, "<timestamp>"))
        return oa_value_float(actual) > 0;
    if (!is_binding_token(wanted))
        return oa_value_equal(expected, actual) ||
               (!(flags & MATCH_VERBATIM) && same_decoded(wanted, text));
    if (!bound(wanted) && text && *text)
        put(&bindings, wanted, keep(oa_value_ref(actual)));
    return text && oa_value_equal(bound(wanted), actual);
}

static bool scalar_matches(const oa_value *expected, const oa_value *actual, unsigned flags) {
    if (is_null(expected))
        return is_null(actual) && (actual || !(flags & MATCH_DOCUMENT));
    if (oa_value_kind(expected) == OA_KIND_STRING)
        return string_matches(expected, actual, flags);
    return oa_value_equal(expected, actual) &&
           (!(flags & MATCH_TYPED) || oa_value_kind(expected) == oa_value_kind(actual));
}

/* Keys with a suffix. Each test is given the value under the key without it. */

static bool is_present(const fx *expected, const oa_value *value) {
    return fx_bool(expected) == !is_null(value);
}

static bool is_absent(const fx *expected, const oa_value *value) {
    if (fx_kind(expected) != OA_KIND_LIST)
        return fx_bool(expected) == is_null(value);
    FX_EACH (key, expected)
        if (oa_value_get(value, fx_string(key)))
            return false;
    return true;
}

static bool mentions(const fx *expected, const oa_value *value) {
    FX_EACH (part, expected)
        if (!mentions(part, value))
            return false;
    const char *text = oa_value_string(value);
    return text && (fx_kind(expected) == OA_KIND_LIST || strstr(text, fx_string(expected)));
}

static bool is_at_least(const fx *expected, const oa_value *value) {
    return !is_null(value) && oa_value_float(value) >= fx_float(expected);
}

static bool is_one_of(const fx *expected, const oa_value *value) {
    return contains(fx_value(expected), value);
}

static bool includes(const fx *expected, const oa_value *value) {
    return matches(expected, value, MATCH_SOME, NULL);
}

static bool has_length(const fx *expected, const oa_value *value) {
    return value && matches(expected, count_of(value), 0, NULL);
}

static const match_rule suffixes[] = {{"_present", 0, is_present}, {"_absent", 0, is_absent},
                                      {"_mentions", 0, mentions},  {"_contains", 0, mentions},
                                      {"_min", 0, is_at_least},    {"_one_of", 0, is_one_of},
                                      {"_includes", 0, includes},  {"_list_length", 0, has_length}};

static bool lacks_keys(const fx *keys, const oa_value *map, unsigned flags) {
    FX_EACH (key, keys) {
        const oa_value *value = oa_value_get(map, fx_string(key));
        if (flags & MATCH_DOCUMENT ? value != NULL : !is_null(value))
            return mismatch(keys, map);
    }
    return fx_kind(keys) == OA_KIND_LIST || mismatch(keys, map);
}

/* Sets `*key` to the key of `holder` that the entry speaks of. */
static bool entry_matches(const fx *entry, const oa_value *holder, unsigned flags,
                          const match_rule *rules, const char **key) {
    *key = fx_key(entry);
    if (same(*key, ABSENT_KEYS))
        return lacks_keys(entry, holder, flags);
    if (fits(*key, "?*_" ABSENT_KEYS)) {
        const char *name = text_of("%.*s", (int)(strlen(*key) - strlen("_" ABSENT_KEYS)), *key);
        return lacks_keys(entry, oa_value_get(holder, name), flags);
    }
    const oa_value *actual = oa_value_get(holder, *key);
    for (const match_rule *rule = flags & MATCH_CLOSED ? NULL : rules; rule && rule->key; rule++) {
        if (!fits(*key, rule->key))
            continue;
        mismatch(entry, holder);
        return rule->test ? rule->test(entry, holder) : matches(entry, actual, rule->flags, rules);
    }
    for (size_t i = 0; !actual && i < COUNT(suffixes); i++) {
        if (!fits(*key, text_of("?*%s", suffixes[i].key)))
            continue;
        *key = text_of("%.*s", (int)(strlen(*key) - strlen(suffixes[i].key)), *key);
        actual = oa_value_get(holder, *key);
        return suffixes[i].test(entry, actual) || mismatch(entry, actual);
    }
    return matches(entry, actual, flags, rules);
}

/* The shape of an entry of an `errors_field` is the implementation's, so {} stands for any. */
static bool is_any_error_record(const fx *expected) {
    const fx *field = fx_count(expected) ? NULL : fx_search(fx_case(), "errors_field");
    return same(oa_value_string(fx_peek(field)), fx_key(fx_parent(expected)));
}

static bool map_matches(const fx *expected, const oa_value *actual, unsigned flags,
                        const match_rule *rules) {
    const fx *non_empty = fx_count(expected) == 1 ? fx_get(expected, "non_empty_string") : NULL;
    if (non_empty)
        return fx_bool(non_empty) == (oa_value_string(actual) && oa_value_count(actual)) ||
               mismatch(expected, actual);
    if (is_any_error_record(expected))
        return !is_null(actual) || mismatch(expected, actual);
    if (oa_value_kind(actual) != OA_KIND_MAP)
        return mismatch(expected, actual);
    size_t named = 0;
    FX_EACH (entry, expected) {
        const char *key = NULL;
        if (!entry_matches(entry, actual, flags & ~(unsigned)LIST_FLAGS, rules, &key))
            return false;
        named += oa_value_get(actual, key) != NULL;
    }
    return !(flags & MATCH_CLOSED) || named == oa_value_count(actual) || mismatch(expected, actual);
}

/* Pairs `item` and those after it with observed items that are not yet taken, by backtracking. */
static bool pair(const fx *item, const oa_value *actual, bool *taken, unsigned flags,
                 const match_rule *rules) {
    if (!item)
        return true;
    const oa_value *bindings_before = bindings;
    size_t progress_before = progress;
    struct difference closest = {item, NULL, 0};
    EACH (candidate, actual) {
        if (taken[candidate_index])
            continue;
        taken[candidate_index] = true;
        if (matches(item, candidate, flags, rules) &&
            pair(fx_next(item), actual, taken, flags, rules))
            return true;
        taken[candidate_index] = false;
        closest = latest.progress >= closest.progress ? latest : closest;
        bindings = bindings_before;
        progress = progress_before;
    }
    latest = closest;
    return false;
}

static bool list_matches(const fx *expected, const oa_value *actual, unsigned flags,
                         const match_rule *rules) {
    size_t count = oa_value_count(actual);
    if (oa_value_kind(actual) != OA_KIND_LIST ||
        (flags & MATCH_SOME ? count < fx_count(expected) : count != fx_count(expected)))
        return mismatch(expected, actual);
    if (flags & LIST_FLAGS)
        return pair(fx_at(expected, 0), actual, scratch(count), flags & ~(unsigned)LIST_FLAGS,
                    rules);
    EACH (item, actual)
        if (!matches(fx_at(expected, item_index), item, flags, rules))
            return false;
    return true;
}

bool matches(const fx *expected, const oa_value *actual, unsigned flags, const match_rule *rules) {
    const oa_value *bindings_before = bindings;
    const oa_value *wanted = fx_value(expected);
    bool matched = false;
    switch (oa_value_kind(wanted)) {
    case OA_KIND_MAP: matched = map_matches(expected, actual, flags, rules); break;
    case OA_KIND_LIST: matched = list_matches(expected, actual, flags, rules); break;
    default: matched = scalar_matches(wanted, actual, flags) || mismatch(expected, actual);
    }
    progress += matched;
    bindings = matched ? bindings : bindings_before;
    return matched;
}

void expect_with(const fx *expected, const oa_value *actual, unsigned flags,
                 const match_rule *rules) {
    if (expected && !matches(expected, actual, flags, rules))
        complain(latest.expected, "expected %.600s, got %.1200s", json_of(fx_peek(latest.expected)),
                 json_of(latest.actual));
}

void expect(const fx *expected, const oa_value *actual) {
    expect_with(expected, actual, 0, NULL);
}

void expect_exactly(const fx *expected, const oa_value *actual) {
    expect_with(expected, actual, MATCH_EXACT, NULL);
}
