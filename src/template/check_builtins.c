/* The filters that an evaluation's checks need and Jinja lacks: regular expressions, closeness of
 * numbers, overlap of sets and edit distance. builtin.c calls them, with their subject and
 * arguments prepared. An expected value is often a table's cell, so each also takes it as text. */
#include "template/builtin.h"

#include "base/memory.h"
#include "base/pattern.h"
#include "base/text.h"
#include "base/value/builders.h"

#include <math.h>
#include <string.h>

enum {
    CELLS_PER_STEP = 64,
    AS_SIMILARITY = 1
};

/* Absorbs the error of binary fractions, by which 1.1 is further than 0.1 from 1.0. */
#define ROUNDING 1e-12

OA_DEFINE_AUTO(oa__pattern);

static oa_status matches(const oa__builtin_call *call, const oa_value *subject, oa_value **out) {
    oa__rendering *r = call->r;
    OA_AUTO(oa__pattern) pattern = NULL;
    OA_AUTO(oa_error) failure = NULL;
    bool found = false;
    OA_TRY(oa__jinja_spend(r, oa_value_count(call->arguments[0])));
    oa_status status = oa__pattern_compile(call->arguments[0], &pattern, &failure);
    if (status == OA_OK)
        status = oa__pattern_search(pattern, subject, &r->steps_left, &found, &failure);
    if (status == OA_ERR_NOMEM)
        return oa__nomem(r->err);
    if (status != OA_OK)
        return oa__jinja_fail(r, "the pattern of `matches` %s",
                              pattern ? "needs too much work" : "is not a regular expression");
    return oa__jinja_give(r, oa_value_new_bool(found), out);
}

static oa_status read_number(oa__rendering *r, const oa_value *value, double *out) {
    OA_AUTO(oa_value) number = NULL;
    OA_TRY(oa__jinja_read_cell(r, value, &number));
    *out = oa_value_float(number);
    return oa__is_number(number)
               ? OA_OK
               : oa__jinja_fail(r, "`close_to` needs numbers, not %s", oa__jinja_type(number));
}

static oa_status close_to(const oa__builtin_call *call, const oa_value *subject, oa_value **out) {
    double actual = 0;
    double wanted[3] = {0}; /* the target, and the absolute and the relative tolerance */
    OA_TRY(read_number(call->r, subject, &actual));
    for (size_t i = 0; i < OA__COUNT(wanted); i++)
        if (i == 0 || oa__builtin_argument(call, i))
            OA_TRY(read_number(call->r, call->arguments[i], &wanted[i]));
    double allowed = fmax(wanted[1], wanted[2] * fabs(wanted[0]));
    allowed += ROUNDING * fmax(fabs(actual), fabs(wanted[0]));
    return oa__jinja_give(call->r, oa_value_new_bool(fabs(actual - wanted[0]) <= allowed), out);
}

static oa_status split_at_commas(oa__rendering *r, oa__substring text, oa_value **items) {
    for (size_t start = 0; start < text.length;) {
        const char *comma = memchr(text.bytes + start, ',', text.length - start);
        size_t end = comma ? (size_t)(comma - text.bytes) : text.length;
        oa__substring item = oa__substring_strip((oa__substring){text.bytes + start, end - start},
                                                 OA__STRIP_BOTH, NULL);
        if (item.length > 0)
            OA_TRY(oa__jinja_append_text(r, items, item));
        start = end + 1;
    }
    return OA_OK;
}

/* Gives a map whose keys are the members, each as its text. */
static oa_status read_set(oa__rendering *r, const oa_value *value, oa_value **set) {
    OA_AUTO(oa_value) read = NULL;
    OA_AUTO(oa_value) parts = NULL;
    OA_TRY(oa__jinja_read_cell(r, value, &read));
    bool is_list = oa_value_kind(read) == OA_KIND_LIST;
    if (!is_list && !oa_value_string(value))
        return oa__jinja_fail(r, "`overlap` needs lists, not %s", oa__jinja_type(value));
    OA_TRY(is_list ? oa__jinja_spend_on(r, read)
                   : split_at_commas(r, oa__substring_of(value), &parts));
    const oa_value *items = is_list ? read : parts;
    for (size_t i = 0; i < oa_value_count(items); i++) {
        const oa_value *item = oa_value_at(items, i);
        OA_AUTO(oa_value) key =
            oa_value_string(item) ? oa_value_ref(item) : oa__json_text(item, OA_JSON_SORTED);
        OA_TRY(oa__made(key, r->err));
        OA_TRY(oa_value_put(set, key, oa_value_new_null(), r->err));
    }
    return OA_OK;
}

static oa_status overlap(const oa__builtin_call *call, const oa_value *subject, oa_value **out) {
    OA_AUTO(oa_value) left = NULL;
    OA_AUTO(oa_value) right = NULL;
    OA_TRY(read_set(call->r, subject, &left));
    OA_TRY(read_set(call->r, call->arguments[0], &right));
    size_t shared = 0;
    for (size_t i = 0; i < oa_value_count(left); i++)
        shared += oa_value_find(right, oa_value_key_at(left, i)) != NULL;
    size_t all = oa_value_count(left) + oa_value_count(right) - shared;
    return oa__jinja_give_float(call->r, all ? (double)shared / (double)all : 1, out);
}

/* Levenshtein's, over code points. `row` has a place for each of `right`, and one more. */
static size_t count_edits(oa__substring left, oa__substring right, size_t *row, size_t width) {
    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (size_t at = 0; at < left.length;) {
        uint32_t character = oa__utf8_next(left.bytes, &at);
        size_t diagonal = row[0]++;
        for (size_t j = 1, other = 0; j <= width; j++) {
            size_t replaced = diagonal + (oa__utf8_next(right.bytes, &other) != character);
            size_t moved = 1 + (row[j] < row[j - 1] ? row[j] : row[j - 1]);
            diagonal = row[j];
            row[j] = replaced < moved ? replaced : moved;
        }
    }
    return row[width];
}

static oa_status edit_distance(const oa__builtin_call *call, const oa_value *subject,
                               oa_value **out) {
    oa__substring left = oa__substring_of(subject);
    oa__substring right = oa__substring_of(call->arguments[0]);
    size_t height = oa__utf8_count(left.bytes, left.length);
    size_t width = oa__utf8_count(right.bytes, right.length);
    OA_TRY(oa__jinja_spend(call->r, (height + 1) * (width + 1) / CELLS_PER_STEP));
    OA__AUTO(size_t) row = oa__calloc(width + 1, sizeof *row);
    OA_TRY(oa__made(row, call->r->err));
    size_t edits = count_edits(left, right, row, width);
    if (call->builtin->variant != AS_SIMILARITY)
        return oa__jinja_give(call->r, oa_value_new_int((int64_t)edits), out);
    size_t longest = height > width ? height : width;
    return oa__jinja_give_float(call->r, edits ? 1 - (double)edits / (double)longest : 1, out);
}

const oa__builtin oa__jinja_check_builtins[] = {
    {"matches", OA__BUILTIN_FILTER_AND_TEST, OA__SUBJECT_TEXT, matches, "S", {"pattern"}},
    {"close_to",
     OA__BUILTIN_FILTER_AND_TEST,
     OA__SUBJECT_ANY,
     close_to,
     "Aaa",
     {"target", "within", "relative"}},
    {"overlap", OA__BUILTIN_FILTER, OA__SUBJECT_ANY, overlap, "A", {"other"}},
    {"edit_distance", OA__BUILTIN_FILTER, OA__SUBJECT_TEXT, edit_distance, "S", {"other"}},
    {"similarity",
     OA__BUILTIN_FILTER,
     OA__SUBJECT_TEXT,
     edit_distance,
     "S",
     {"other"},
     AS_SIMILARITY},
    {0},
};
