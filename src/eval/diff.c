/* oa_eval_diff(): pairs the cases of two evaluations by id, and tests each check that both have.
 * Hosts, `oa diff` and the gate call it. Either evaluation may have come from a file. */
#include "base/memory.h"
#include "base/value/builders.h"
#include "eval/results.h"
#include "eval/statistics.h"

#include <openarmature/eval.h>

#include <math.h>

enum {
    BEFORE,
    AFTER,
    SIDES
};

typedef struct comparison {
    oa_value *cases[SIDES];
    const oa_value *definitions[SIDES];
    oa_value *outputs; /* {ID: {before, after}}, for each case that the result names */
} comparison;

static void comparison_clear(comparison *self) {
    oa_value_free(self->cases[BEFORE]);
    oa_value_free(self->cases[AFTER]);
    oa_value_free(self->outputs);
}

/* One case in both evaluations. */
typedef struct pair {
    const oa_value *key;
    const oa_value *runs[SIDES];
    /* How many runs of each are compared. A mean of three and a single score are not alike even
     * where nothing has changed, and the test assumes that the two sides are. */
    size_t count;
} pair;

static pair pair_at(const comparison *self, size_t index) {
    const oa_value *key = oa_value_key_at(self->cases[AFTER], index);
    const oa_value *before = oa_value_find(self->cases[BEFORE], key);
    const oa_value *after = oa_value_at(self->cases[AFTER], index);
    size_t count = oa_value_count(before);
    return (pair){
        key, {before, after}, count < oa_value_count(after) ? count : oa_value_count(after)};
}

/* Names the case in a list, and keeps these two of its runs to be shown. */
static oa_status name_case(comparison *self, const pair *both, size_t run, oa_value **ids,
                           oa_error **err) {
    OA_TRY(oa_value_append(ids, oa__case_id(both->runs[AFTER]), err));
    if (oa_value_find(self->outputs, both->key))
        return OA_OK;
    OA_AUTO(oa_value) shown =
        oa_value_pack("{s:v, s:v}", "before", oa_value_at(both->runs[BEFORE], run), "after",
                      oa_value_at(both->runs[AFTER], run));
    return oa_value_put(&self->outputs, both->key, shown, err);
}

/* The repeat that moved furthest in this direction. */
static size_t most_telling_run(const pair *both, const oa_value *check, double direction) {
    size_t best = 0;
    double furthest = 0;
    for (size_t i = 0; i < both->count; i++) {
        double scores[SIDES];
        for (size_t side = 0; side < SIDES; side++)
            scores[side] = oa_value_float(
                oa_value_get(oa__result_check(oa_value_at(both->runs[side], i), check), "score"));
        double moved = (scores[AFTER] - scores[BEFORE]) * direction;
        best = moved > furthest ? i : best;
        furthest = fmax(furthest, moved);
    }
    return best;
}

/* A check's error says nothing of the pipeline, so such a case is left out. */
static oa_status compare_check(comparison *self, const oa_value *check, oa_value **out,
                               oa_error **err) {
    OA__AUTO(double) differences = oa__calloc(oa_value_count(self->cases[AFTER]), sizeof(double));
    OA_TRY(oa__made(differences, err));
    OA_AUTO(oa_value) better = oa_value_new_list();
    OA_AUTO(oa_value) worse = oa_value_new_list();
    double sums[SIDES] = {0};
    size_t pairs = 0;
    size_t changes = 0;
    for (size_t i = 0; i < oa_value_count(self->cases[AFTER]); i++) {
        pair both = pair_at(self, i);
        oa__case_score before = oa__case_score_of(both.runs[BEFORE], check, both.count);
        oa__case_score after = oa__case_score_of(both.runs[AFTER], check, both.count);
        if (!both.count || before.errors || after.errors)
            continue;
        pairs++;
        sums[BEFORE] += before.mean;
        sums[AFTER] += after.mean;
        double difference = after.mean - before.mean;
        if (fabs(difference) < OA__SAME_SCORE)
            continue;
        differences[changes++] = difference;
        OA_TRY(name_case(self, &both, most_telling_run(&both, check, difference),
                         difference > 0 ? &better : &worse, err));
    }
    /* With no pairs the means are not numbers, and become null. */
    double divisor = pairs ? (double)pairs : NAN;
    *out = oa_value_pack("{s:f, s:f, s:v, s:v, s:f, s:I}", "before", sums[BEFORE] / divisor,
                         "after", sums[AFTER] / divisor, "better", better, "worse", worse, "p",
                         oa__paired_p(differences, changes), "cases", (int64_t)pairs);
    return oa__made(*out, err);
}

static size_t count_changes(const oa_value *figures) {
    return oa_value_count(oa_value_get(figures, "better")) +
           oa_value_count(oa_value_get(figures, "worse"));
}

static const char *verdict_of(const oa_value *figures, double adjusted_p) {
    double gain = oa_value_float(oa_value_get(figures, "after")) -
                  oa_value_float(oa_value_get(figures, "before"));
    if (adjusted_p < OA__SIGNIFICANCE)
        return gain > 0 ? "better" : "worse";
    if (count_changes(figures) >= OA__FEWEST_TELLING_CHANGES)
        return "unclear";
    bool has_enough = oa_value_int(oa_value_get(figures, "cases")) >= OA__FEWEST_TELLING_CHANGES;
    return has_enough && count_changes(figures) == 0 ? "same" : "too_few";
}

/* A check with too few changes can raise no alarm, so it costs the others nothing (Tarone). */
static oa_status add_verdicts(oa_value **checks, oa_error **err) {
    size_t test_count = 0;
    for (size_t i = 0; i < oa_value_count(*checks); i++)
        test_count += count_changes(oa_value_at(*checks, i)) >= OA__FEWEST_TELLING_CHANGES;
    for (size_t i = 0; i < oa_value_count(*checks); i++) {
        OA_AUTO(oa_value) figures = oa_value_ref(oa_value_at(*checks, i));
        double p = oa__adjust_p(oa_value_float(oa_value_get(figures, "p")), test_count);
        const char *verdict = verdict_of(figures, p);
        oa__map_put(&figures, "adjusted_p", oa_value_new_float(p));
        oa__map_put(&figures, "verdict", oa_value_new_string(verdict));
        OA_TRY(oa_value_set_at(checks, i, figures, err));
    }
    return OA_OK;
}

static oa_status compare_checks(comparison *self, oa_value **checks, oa_value **edited,
                                oa_error **err) {
    for (size_t i = 0; i < oa_value_count(self->definitions[AFTER]); i++) {
        const oa_value *name = oa_value_key_at(self->definitions[AFTER], i);
        const oa_value *earlier = oa_value_find(self->definitions[BEFORE], name);
        if (!earlier)
            continue;
        if (!oa_value_equal(earlier, oa_value_at(self->definitions[AFTER], i)))
            OA_TRY(oa_value_append(edited, name, err));
        OA_AUTO(oa_value) figures = NULL;
        OA_TRY(compare_check(self, name, &figures, err));
        OA_TRY(oa_value_put(checks, name, figures, err));
    }
    return add_verdicts(checks, err);
}

static bool differ_in(const pair *both, const char *key) {
    return !oa_value_equal(oa_value_get(oa_value_at(both->runs[BEFORE], 0), key),
                           oa_value_get(oa_value_at(both->runs[AFTER], 0), key));
}

static oa_status compare_cases(comparison *self, oa_value **changed, oa_value **edited,
                               int64_t *count, oa_error **err) {
    for (size_t i = 0; i < oa_value_count(self->cases[AFTER]); i++) {
        pair both = pair_at(self, i);
        if (!both.count)
            continue;
        ++*count;
        if (differ_in(&both, "output") || differ_in(&both, "status"))
            OA_TRY(name_case(self, &both, 0, changed, err));
        if (differ_in(&both, "case"))
            OA_TRY(oa_value_append(edited, oa__case_id(both.runs[AFTER]), err));
    }
    return OA_OK;
}

/* The names of the checks, or the ids of the cases, that `others` lacks. */
static oa_value *only_in(const oa_value *map, const oa_value *others) {
    oa_value *names = oa_value_new_list();
    for (size_t i = 0; i < oa_value_count(map); i++) {
        const oa_value *id = oa__case_id(oa_value_at(map, i));
        if (!oa_value_find(others, oa_value_key_at(map, i)))
            oa__list_push(&names, oa_value_ref(id ? id : oa_value_key_at(map, i)));
    }
    return names;
}

static oa_value *describe_mismatch(const oa_value *before, const oa_value *after,
                                   const oa_value *edited) {
    return oa_value_pack("{s:t, s:t, s:v}", "only_before", only_in(before, after), "only_after",
                         only_in(after, before), "edited", edited);
}

oa_status oa_eval_diff(const oa_value *before, const oa_value *after, oa_value **out,
                       oa_error **err) {
    *out = NULL;
    const oa_value *sides[SIDES] = {before, after};
    __attribute__((cleanup(comparison_clear))) comparison self = {.outputs = oa_value_new_map()};
    for (size_t side = 0; side < SIDES; side++) {
        OA_TRY(oa__evaluation_check(sides[side], err));
        OA_TRY(oa__results_by_case(oa_value_get(sides[side], "results"), &self.cases[side], err));
        self.definitions[side] = oa_value_get(sides[side], "definitions");
    }
    OA_AUTO(oa_value) checks = oa_value_new_map();
    OA_AUTO(oa_value) edited_checks = oa_value_new_list();
    OA_AUTO(oa_value) edited_cases = oa_value_new_list();
    OA_AUTO(oa_value) changed = oa_value_new_list();
    int64_t count = 0;
    OA_TRY(compare_checks(&self, &checks, &edited_checks, err));
    OA_TRY(compare_cases(&self, &changed, &edited_cases, &count, err));
    /* clang-format off */
    *out = oa_value_pack("{s:v, s:v, s:I, s:v, s:v, s:{s:t, s:t}, s:v}",
        "before", oa_value_get(before, "name"),
        "after", oa_value_get(after, "name"),
        "cases", count,
        "checks", checks,
        "changed", changed,
        "mismatch",
            "cases", describe_mismatch(self.cases[BEFORE], self.cases[AFTER], edited_cases),
            "checks", describe_mismatch(self.definitions[BEFORE], self.definitions[AFTER], edited_checks),
        "outputs", self.outputs);
    /* clang-format on */
    return oa__made(*out, err);
}
