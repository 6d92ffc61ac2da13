/* Shows that a passing case can fail: alters one expected value at a time, and runs it again.
 * self_test.yaml says which values are expectations. */
#include "core.h"

#include <fnmatch.h>

typedef struct alteration {
    size_t target; /* which expected value to alter, in the order of the file */
    size_t seen;
    const char *path;
} alteration;

static const oa_value *rules;

static bool is_listed(const char *list, const char *key) {
    const oa_value *globs = oa_value_get(rules, list);
    EACH (entry, globs) {
        const oa_value *glob = oa_value_key_at(globs, entry_index);
        if (fnmatch(oa_value_string(glob ? glob : entry), key, 0) == 0)
            return true;
    }
    return false;
}

static const oa_value *different(const oa_value *value) {
    switch (oa_value_kind(value)) {
    case OA_KIND_BOOL: return boolean(!oa_value_bool(value));
    case OA_KIND_INT: return integer(oa_value_int(value) + 1000);
    case OA_KIND_FLOAT: return PACK("f", oa_value_float(value) + 1000);
    case OA_KIND_STRING: return string(text_of("%s~altered", oa_value_string(value)));
    case OA_KIND_LIST: return PACK("[s]", "altered");
    case OA_KIND_MAP: return PACK("{s:b}", "altered", true);
    default: return string("altered");
    }
}

static const oa_value *altered(const oa_value *value, const char *path, bool expected,
                               alteration *change) {
    if (!oa_value_at(value, 0)) {
        if (!expected || change->seen++ != change->target)
            return value;
        change->path = path;
        return different(value);
    }
    const oa_value *result = value;
    EACH (item, value) {
        const char *key = oa_value_string(oa_value_key_at(value, item_index));
        key = key ? key : text_of("%zu", item_index);
        if (is_listed("unalterable", key))
            continue;
        const oa_value *other = altered(item, text_of("%s/%s", path, key),
                                        expected || is_listed("expectations", key), change);
        if (other == item)
            continue;
        oa_value *copy = oa_value_ref(value);
        MUST(oa_value_set_at(&copy, item_index, other, WHY));
        result = keep(copy);
    }
    return result;
}

size_t self_test(const corpus_case *item, const settings *options, size_t limit, size_t *tried) {
    if (!rules)
        rules = load_yaml(CONFORMANCE_DIR "/self_test.yaml");
    const oa_value *spec = item->spec;
    alteration census = {.target = SIZE_MAX};
    altered(spec, "", false, &census);
    if (census.seen == 0) {
        printf("SURVIVED %s: it has no expected value to alter\n", item->id);
        return 1;
    }
    size_t count = census.seen < limit ? census.seen : limit;
    size_t survivors = 0;
    keep_mark();
    for (size_t i = 0; i < count; i++, ++*tried) {
        alteration change = {.target = (2 * i + 1) * census.seen / (2 * count)};
        if (run_isolated(item, altered(spec, "", false, &change), options).passed) {
            printf("SURVIVED %s: %s\n", item->id, change.path + 1);
            survivors++;
        }
        keep_release();
    }
    return survivors;
}
