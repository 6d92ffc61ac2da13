/* The built-in reducers, and the call of a field's reducer, through which every write reaches a
 * state. A reducer changes no value that anybody else holds. */
#include "graph/state/reducer.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/value/value.h"

#include <string.h>

static oa_status replace(const oa__reduction *how, oa_value **value, const oa_value *update,
                         oa_error **err) {
    (void)how, (void)err;
    oa__value_assign(value, update);
    return OA_OK;
}

static oa_status extend(const oa__reduction *how, oa_value **value, const oa_value *update,
                        oa_error **err) {
    if (oa_value_count(*value) + oa_value_count(update) > OA__REDUCER_MAX_ITEMS)
        return oa_fail(err, OA_ERR_LIMIT,
                       "the field would have more than %d items; write only the new ones, since "
                       "%s keeps the old",
                       OA__REDUCER_MAX_ITEMS, how->reducer->name);
    return oa_value_extend(value, update, err);
}

static oa_status extend_with_each(const oa__reduction *how, oa_value **value,
                                  const oa_value *update, oa_error **err) {
    oa_kind wanted = how->reducer->value_kind;
    for (size_t i = 0; i < oa_value_count(update); i++) {
        const oa_value *part = oa_value_at(update, i);
        if (oa_value_kind(part) != wanted)
            return oa_fail(err, OA_ERR_INVALID, "item %zu of the write: expected %s, got %s", i,
                           oa_kind_name(wanted), oa_kind_name(oa_value_kind(part)));
        OA_TRY(extend(how, value, part, err));
    }
    return OA_OK;
}

static oa_status extend_within_bound(const oa__reduction *how, oa_value **value,
                                     const oa_value *update, oa_error **err) {
    if (oa_value_count(update) == 0)
        return OA_OK;
    OA_TRY(oa_value_extend(value, update, err));
    size_t count = oa_value_count(*value);
    size_t bound = (size_t)how->max_len;
    return count > bound ? oa_value_slice(value, count - bound, count, err) : OA_OK;
}

static oa_status call_custom(const oa__reduction *how, oa_value **value, const oa_value *update,
                             oa_error **err) {
    OA_TRY(oa__error_settle(err, how->reduce_fn(value, update, how->data, err)));
    return oa__made(*value, err);
}

static const oa_reducer last_write_wins = {"last_write_wins", replace};
static const oa_reducer append = {"append", extend, OA_KIND_LIST, OA_KIND_LIST, true};
static const oa_reducer merge = {"merge", extend, OA_KIND_MAP, OA_KIND_MAP};
static const oa_reducer concat_flatten = {
    "concat_flatten", extend_with_each, OA_KIND_LIST, OA_KIND_LIST, true, &append};
static const oa_reducer merge_all = {"merge_all", extend_with_each, OA_KIND_MAP, OA_KIND_LIST, true,
                                     &merge};
static const oa_reducer bounded_append = {"bounded_append", extend_within_bound, OA_KIND_LIST,
                                          OA_KIND_LIST, true};
static const oa_reducer dedupe_append = {"dedupe_append", oa__reduce_dedupe_append, OA_KIND_LIST,
                                         OA_KIND_LIST};
static const oa_reducer merge_by_key = {"merge_by_key", oa__reduce_merge_by_key, OA_KIND_LIST,
                                        OA_KIND_LIST};
static const oa_reducer custom = {"custom", call_custom};

const oa_reducer *oa_reducer_last_write_wins(void) {
    return &last_write_wins;
}

const oa_reducer *oa_reducer_append(void) {
    return &append;
}

const oa_reducer *oa_reducer_merge(void) {
    return &merge;
}

const oa_reducer *oa_reducer_concat_flatten(void) {
    return &concat_flatten;
}

const oa_reducer *oa_reducer_merge_all(void) {
    return &merge_all;
}

const oa_reducer *oa_reducer_bounded_append(void) {
    return &bounded_append;
}

const oa_reducer *oa_reducer_dedupe_append(void) {
    return &dedupe_append;
}

const oa_reducer *oa_reducer_merge_by_key(void) {
    return &merge_by_key;
}

const oa_reducer *oa__reducer_custom(void) {
    return &custom;
}

const oa_reducer *oa_reducer_find(const char *name) {
    static const oa_reducer *const all[] = {&last_write_wins, &append,       &merge,
                                            &concat_flatten,  &merge_all,    &bounded_append,
                                            &dedupe_append,   &merge_by_key, NULL};
    const oa_reducer *const *found = all;
    while (*found && !(name && strcmp(name, (*found)->name) == 0))
        found++;
    return *found;
}

static const char *misconfiguration(const oa__reduction *how) {
    bool keyed = how->key || how->key_fn;
    if (how->reducer == &bounded_append && how->max_len < 1)
        return "needs a max_len of at least 1";
    if (how->reducer != &bounded_append && how->max_len != 0)
        return "takes no max_len";
    if (how->reducer == &merge_by_key && !keyed)
        return "needs a key";
    if (how->reducer != &merge_by_key && how->reducer != &dedupe_append && keyed)
        return "takes no key";
    return how->key && how->key_fn ? "takes a key or a key function, not both" : NULL;
}

oa_status oa__reduction_check(const oa__reduction *how, oa_error **err) {
    const char *fault = misconfiguration(how);
    if (!fault)
        return OA_OK;
    return oa__fail_as(err, "reducer_configuration_invalid", NULL, "the reducer %s %s",
                       how->reducer->name, fault);
}

static oa_status expect_kind(const char *what, oa_kind wanted, const oa_value *value,
                             oa_error **err) {
    if (wanted == OA_KIND_NULL || wanted == oa_value_kind(value))
        return OA_OK;
    return oa_fail(err, OA_ERR_INVALID, "%s: expected %s, got %s", what, oa_kind_name(wanted),
                   oa_kind_name(oa_value_kind(value)));
}

oa_status oa__reduction_apply(const oa__reduction *how, oa_value **value, const oa_value *update,
                              oa_error **err) {
    OA_TRY(expect_kind("the field", how->reducer->value_kind, *value, err));
    OA_TRY(expect_kind("the write", how->reducer->update_kind, update, err));
    return how->reducer->apply(how, value, update, err);
}

oa_status oa__reduction_combine(const oa__reduction *how, oa_value **value, const oa_value *more,
                                oa_error **err) {
    oa__reduction whole = *how;
    if (how->reducer->combiner)
        whole.reducer = how->reducer->combiner;
    return oa__reduction_apply(&whole, value, more, err);
}
