/* The filters of lists. builtin.c calls them, with their subject and arguments prepared. Where
 * Jinja gives a generator, these give a list. */
#include "template/builtin.h"

#include "base/format/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/value/value.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Runs another built-in that needs no arguments. */
static oa_status apply(oa__rendering *r, const char *filter, const oa_value *subject,
                       oa_value **out) {
    oa_value *const none[OA__JINJA_MAX_ARGUMENTS] = {0};
    oa__builtin_call call = {r, oa__builtin_find(OA__BUILTIN_FILTER, filter), none};
    return oa__builtin_run(&call, subject, out);
}

/* Follows an index, or a path such as "user.emails.0". With no path, gives the item itself. */
static oa_status follow(oa__rendering *r, const oa_value *item, const oa_value *path,
                        oa_value **out) {
    if (path && !oa_value_string(path))
        return oa__jinja_member(r, item, path, out);
    const oa_value *found = item;
    for (const char *at = oa_value_string(path); at && found;) {
        size_t length = strcspn(at, ".");
        int64_t index = -1;
        if (oa_value_kind(found) == OA_KIND_MAP)
            found = oa_value_at(found, oa__value_index_of(found, at, length));
        else
            found =
                oa__text_parse_int(at, length, &index) ? oa_value_at(found, (size_t)index) : NULL;
        at = at[length] ? at + length + 1 : NULL;
    }
    *out = oa_value_ref(found);
    return OA_OK;
}

static oa_status attribute(oa__rendering *r, const oa_value *item, const oa_value *path,
                           oa_value **out) {
    OA_TRY(follow(r, item, path, out));
    return *out ? OA_OK : oa__jinja_fail(r, "an item lacks the attribute");
}

/* What each item is compared by. */
static oa_status make_keys(oa__rendering *r, const oa_value *items, const oa_value *path,
                           bool case_sensitive, oa_value **out) {
    for (size_t i = 0; i < oa_value_count(items); i++) {
        OA_AUTO(oa_value) key = NULL;
        OA_AUTO(oa_value) lower = NULL;
        OA_TRY(attribute(r, oa_value_at(items, i), path, &key));
        if (!case_sensitive && oa_value_string(key))
            OA_TRY(apply(r, "lower", key, &lower));
        OA_TRY(oa_value_append(out, lower ? lower : key, r->err));
    }
    return OA_OK;
}

static oa_status list(const oa__builtin_call *call, const oa_value *subject, oa_value **out) {
    return oa__jinja_items(call->r, subject, out);
}

static oa_status first_or_last(const oa__builtin_call *call, const oa_value *subject,
                               oa_value **out) {
    OA_AUTO(oa_value) items = NULL;
    if (oa_value_kind(subject) != OA_KIND_LIST && oa_value_kind(subject) != OA_KIND_STRING)
        OA_TRY(oa__jinja_items(call->r, subject, &items));
    OA_AUTO(oa_value) index = NULL;
    OA_TRY(oa__jinja_give(call->r, oa_value_new_int(call->builtin->variant ? -1 : 0), &index));
    return oa__jinja_member(call->r, items ? items : subject, index, out);
}

static oa_status reverse(const oa__builtin_call *call, const oa_value *subject, oa_value **out) {
    OA_AUTO(oa_value) items = NULL;
    if (!oa_value_string(subject))
        OA_TRY(oa__jinja_items(call->r, subject, &items));
    OA_AUTO(oa_value) step = NULL;
    OA_TRY(oa__jinja_give(call->r, oa_value_new_int(-1), &step));
    return oa__jinja_slice(call->r, items ? items : subject, (oa_value *[]){NULL, NULL, step}, out);
}

static oa_status join_items(oa__rendering *r, const oa_value *items, const oa_value *separator,
                            const oa_value *path, oa_value **out) {
    OA__BUFFER(text);
    for (size_t i = 0; i < oa_value_count(items); i++) {
        OA_AUTO(oa_value) part = NULL;
        OA_TRY(attribute(r, oa_value_at(items, i), path, &part));
        if (i > 0 && separator)
            OA_TRY(oa__jinja_print(r, &text, separator));
        OA_TRY(oa__jinja_print(r, &text, part));
    }
    return oa__buffer_to_value(&text, out, r->err);
}

static oa_status join(const oa__builtin_call *call, const oa_value *subject, oa_value **out) {
    return join_items(call->r, subject, call->arguments[0], oa__builtin_argument(call, 1), out);
}

static oa_status join_method(const oa__builtin_call *call, const oa_value *subject,
                             oa_value **out) {
    OA_AUTO(oa_value) items = NULL;
    OA_TRY(oa__jinja_items(call->r, call->arguments[0], &items));
    return join_items(call->r, items, subject, NULL, out);
}

static oa_status sum(const oa__builtin_call *call, const oa_value *subject, oa_value **out) {
    const oa_value *start = call->arguments[1];
    OA_TRY(oa__jinja_give(call->r, start ? oa_value_ref(start) : oa_value_new_int(0), out));
    for (size_t i = 0; i < oa_value_count(subject); i++) {
        OA_AUTO(oa_value) term = NULL;
        OA_AUTO(oa_value) so_far = OA_MOVE(*out);
        OA_TRY(attribute(call->r, oa_value_at(subject, i), oa__builtin_argument(call, 0), &term));
        OA_TRY(oa__jinja_calculate(call->r, OA__OP_ADD, so_far, term, out));
    }
    return OA_OK;
}

static oa_status extreme(const oa__builtin_call *call, const oa_value *subject, oa_value **out) {
    OA_AUTO(oa_value) keys = NULL;
    OA_TRY(make_keys(call->r, subject, oa__builtin_argument(call, 1), oa__builtin_flag(call, 0),
                     &keys));
    size_t best = 0;
    for (size_t i = 1; i < oa_value_count(keys); i++) {
        bool better = false;
        OA_TRY(oa__jinja_compare(call->r, (oa__operator)call->builtin->variant,
                                 oa_value_at(keys, i), oa_value_at(keys, best), &better));
        best = better ? i : best;
    }
    *out = oa_value_ref(oa_value_at(subject, best));
    return OA_OK;
}

typedef struct sorting {
    oa__rendering *r;
    const oa_value *keys;
    bool descending;
    oa_status status;
} sorting;

/* Equal keys keep their order, whichever the direction. */
static int by_key(const void *left, const void *right, void *data) {
    sorting *how = data;
    size_t a = *(const size_t *)left;
    size_t b = *(const size_t *)right;
    const oa_value *first = oa_value_at(how->keys, how->descending ? b : a);
    const oa_value *second = oa_value_at(how->keys, how->descending ? a : b);
    int order = 0;
    if (how->status == OA_OK && !oa_value_equal(first, second))
        how->status = oa__jinja_order(how->r, first, second, &order);
    return order ? order : (a > b) - (a < b);
}

static oa_status sort_items(oa__rendering *r, const oa_value *items, const oa_value *path,
                            bool case_sensitive, bool descending, oa_value **out) {
    OA_AUTO(oa_value) keys = NULL;
    OA_TRY(make_keys(r, items, path, case_sensitive, &keys));
    size_t count = oa_value_count(items);
    OA__AUTO(size_t) order = oa__calloc(count, sizeof *order);
    OA_TRY(oa__made(order, r->err));
    for (size_t i = 0; i < count; i++)
        order[i] = i;
    sorting how = {r, keys, descending, OA_OK};
    qsort_r(order, count, sizeof *order, by_key, &how);
    OA_TRY(how.status);
    *out = oa_value_new_list();
    for (size_t i = 0; i < count; i++)
        OA_TRY(oa_value_append(out, oa_value_at(items, order[i]), r->err));
    return OA_OK;
}

static oa_status sort(const oa__builtin_call *call, const oa_value *subject, oa_value **out) {
    return sort_items(call->r, subject, oa__builtin_argument(call, 2), oa__builtin_flag(call, 1),
                      oa__builtin_flag(call, 0), out);
}

static oa_status sort_map(const oa__builtin_call *call, const oa_value *subject, oa_value **out) {
    const oa_value *by = oa__builtin_argument(call, 1);
    if (by && !oa__value_is(by, "key") && !oa__value_is(by, "value"))
        return oa__jinja_fail(call->r, "`dictsort` sorts by key or by value");
    OA_AUTO(oa_value) pairs = NULL;
    OA_TRY(apply(call->r, "items", subject, &pairs));
    const oa_value *index = oa_value_new_bool(oa__value_is(by, "value"));
    return sort_items(call->r, pairs, index, oa__builtin_flag(call, 0), oa__builtin_flag(call, 2),
                      out);
}

/* Writes a key so that those which are equal, as 1 and 1.0 are, read the same. */
static void write_identity(oa__buffer *out, const oa_value *key) {
    double number = oa__jinja_float(key);
    if (oa__jinja_is_number(key) && oa_value_kind(key) != OA_KIND_INT && number == trunc(number) &&
        fabs(number) < 0x1p63)
        oa__text_append_int(out, (int64_t)number);
    else
        oa__json_write(out, key, OA_JSON_SORTED);
}

static oa_status unique(const oa__builtin_call *call, const oa_value *subject, oa_value **out) {
    oa__rendering *r = call->r;
    OA_AUTO(oa_value) keys = NULL;
    OA_AUTO(oa_value) seen = NULL;
    OA_TRY(make_keys(r, subject, oa__builtin_argument(call, 1), oa__builtin_flag(call, 0), &keys));
    OA_TRY(oa__jinja_spend_on(r, keys));
    *out = oa_value_new_list();
    for (size_t i = 0; i < oa_value_count(keys); i++) {
        OA__BUFFER(identity);
        write_identity(&identity, oa_value_at(keys, i));
        OA_TRY(oa__buffer_check(&identity, r->err));
        if (oa_value_get(seen, identity.bytes))
            continue;
        OA_TRY(oa_value_set(&seen, identity.bytes, oa_value_new_null(), r->err));
        OA_TRY(oa_value_append(out, oa_value_at(subject, i), r->err));
    }
    return OA_OK;
}

static oa_status map(const oa__builtin_call *call, const oa_value *subject, oa_value **out) {
    *out = oa_value_new_list();
    for (size_t i = 0; i < oa_value_count(subject); i++) {
        OA_AUTO(oa_value) mapped = NULL;
        const oa_value *item = oa_value_at(subject, i);
        OA_TRY(call->inner ? oa__builtin_run(call->inner, item, &mapped)
                           : follow(call->r, item, call->arguments[0], &mapped));
        const oa_value *result = mapped ? mapped : oa__builtin_argument(call, 1);
        if (!result)
            return oa__jinja_fail(call->r, "`map` found nothing in item %zu", i);
        OA_TRY(oa__jinja_spend_on(call->r, call->inner || !mapped ? result : NULL));
        OA_TRY(oa_value_append(out, result, call->r->err));
    }
    return OA_OK;
}

static oa_status filter(const oa__builtin_call *call, const oa_value *subject, oa_value **out) {
    *out = oa_value_new_list();
    for (size_t i = 0; i < oa_value_count(subject); i++) {
        OA_AUTO(oa_value) tested = NULL;
        OA_AUTO(oa_value) verdict = NULL;
        const oa_value *item = oa_value_at(subject, i);
        OA_TRY((call->inner ? follow : attribute)(call->r, item, call->arguments[0], &tested));
        if (call->inner)
            OA_TRY(oa__builtin_run(call->inner, tested, &verdict));
        if (oa__jinja_is_true(verdict ? verdict : tested) == call->builtin->variant)
            OA_TRY(oa_value_append(out, item, call->r->err));
    }
    return OA_OK;
}

static oa_status batch(const oa__builtin_call *call, const oa_value *subject, oa_value **out) {
    if (oa__builtin_int(call, 0, 0) < 1)
        return oa__jinja_fail(call->r, "`batch` takes a size of 1 or more");
    size_t size = (size_t)oa__builtin_int(call, 0, 0);
    const oa_value *filler = oa__builtin_argument(call, 1);
    *out = oa_value_new_list();
    for (size_t start = 0; start < oa_value_count(subject); start += size) {
        OA_AUTO(oa_value) row = oa_value_ref(subject);
        OA_TRY(oa_value_slice(&row, start, start + size, call->r->err));
        while (filler && oa_value_count(row) < size) {
            OA_TRY(oa__jinja_spend_on(call->r, filler));
            OA_TRY(oa_value_append(&row, filler, call->r->err));
        }
        OA_TRY(oa_value_append(out, row, call->r->err));
    }
    return OA_OK;
}

#define ON_ANY OA__BUILTIN_FILTER, OA__SUBJECT_ANY
#define ON_ITEMS OA__BUILTIN_FILTER, OA__SUBJECT_ITEMS
#define ON_MAP OA__BUILTIN_FILTER, OA__SUBJECT_MAP

const oa__builtin oa__jinja_list_builtins[] = {
    {"list", ON_ANY, list, ""},
    {"first", ON_ANY, first_or_last, "", {0}, false},
    {"last", ON_ANY, first_or_last, "", {0}, true},
    {"reverse", ON_ANY, reverse, ""},
    {"join", ON_ITEMS, join, "aa", {"d", "attribute"}},
    {"join", OA__BUILTIN_METHOD, OA__SUBJECT_TEXT, join_method, "A", {"iterable"}},
    {"sum", ON_ITEMS, sum, "aa", {"attribute", "start"}},
    {"min", ON_ITEMS, extreme, "aa", {"case_sensitive", "attribute"}, OA__OP_LESS},
    {"max", ON_ITEMS, extreme, "aa", {"case_sensitive", "attribute"}, OA__OP_GREATER},
    {"sort", ON_ITEMS, sort, "aaa", {"reverse", "case_sensitive", "attribute"}},
    {"dictsort", ON_MAP, sort_map, "asa", {"case_sensitive", "by", "reverse"}},
    {"unique", ON_ITEMS, unique, "aa", {"case_sensitive", "attribute"}},
    {"map", ON_ITEMS, map, "aa", {"attribute", "default"}, 0, OA__BUILTIN_FILTER},
    {"select", ON_ITEMS, filter, "", {0}, true, OA__BUILTIN_TEST},
    {"reject", ON_ITEMS, filter, "", {0}, false, OA__BUILTIN_TEST},
    {"selectattr", ON_ITEMS, filter, "A", {"attribute"}, true, OA__BUILTIN_TEST},
    {"rejectattr", ON_ITEMS, filter, "A", {"attribute"}, false, OA__BUILTIN_TEST},
    {"batch", ON_ITEMS, batch, "Ia", {"linecount", "fill_with"}},
    {0},
};
