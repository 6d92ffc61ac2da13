/* Finds what stands out among an evaluation's results: the worst, the unsteady and the changed
 * cases, which classes are taken for which, and each slice's scores. It is worked out whenever an
 * evaluation is run or loaded, and never stored, so an erased run leaves no trace in it. */
#include "base/memory.h"
#include "base/value/builders.h"
#include "eval/results.h"
#include "eval/statistics.h"
#include "table/cells.h"
#include "table/table.h"

#include <stdlib.h>

enum {
    MAX_WORST = 20,
    MAX_CLASSES = 20,
    MAX_CLASS_BYTES = 80
};

typedef struct ranked {
    double lost;
    size_t index;
} ranked;

static int most_lost_first(const void *left, const void *right) {
    const ranked *a = left;
    const ranked *b = right;
    if (a->lost != b->lost)
        return a->lost > b->lost ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

/* A run that did not complete comes before one that is only wrong. */
static double points_lost(const oa_value *result) {
    const oa_value *checks = oa_value_get(result, "checks");
    double lost = !oa__field_is(result, "status", "completed");
    for (size_t i = 0; i < oa_value_count(checks); i++)
        lost += 1 - oa_value_float(oa_value_get(oa_value_at(checks, i), "score"));
    return lost;
}

static const oa_value *worst_run(const oa_value *runs) {
    const oa_value *worst = oa_value_at(runs, 0);
    for (size_t i = 1; i < oa_value_count(runs); i++)
        if (points_lost(oa_value_at(runs, i)) > points_lost(worst))
            worst = oa_value_at(runs, i);
    return worst;
}

static oa_value *list_worst(const oa_value *cases) {
    size_t count = oa_value_count(cases);
    OA__AUTO(ranked) order = oa__calloc(count, sizeof *order);
    if (!order)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        const oa_value *runs = oa_value_at(cases, i);
        order[i].index = i;
        for (size_t j = 0; j < oa_value_count(runs); j++)
            order[i].lost += points_lost(oa_value_at(runs, j));
    }
    qsort(order, count, sizeof *order, most_lost_first);
    oa_value *worst = oa_value_new_list();
    for (size_t i = 0; i < count && i < MAX_WORST && order[i].lost > 0; i++)
        oa__list_push(&worst, oa_value_ref(worst_run(oa_value_at(cases, order[i].index))));
    return worst;
}

static oa_value *list_unsteady(const oa_value *cases, const oa_value *check) {
    oa_value *ids = oa_value_new_list();
    for (size_t i = 0; i < oa_value_count(cases); i++) {
        oa__case_score score = oa__case_score_of(oa_value_at(cases, i), check, SIZE_MAX);
        if (!score.errors && score.highest - score.lowest > OA__SAME_SCORE)
            oa__list_push(&ids, oa_value_ref(oa__case_id(oa_value_at(cases, i))));
    }
    return ids;
}

/* Gives null unless some case was made from a run. */
static oa_value *list_changed(const oa_value *cases) {
    OA_AUTO(oa_value) ids = oa_value_new_list();
    bool has_recorded = false;
    for (size_t i = 0; i < oa_value_count(cases); i++) {
        const oa_value *runs = oa_value_at(cases, i);
        bool has_changed = false;
        for (size_t j = 0; j < oa_value_count(runs); j++) {
            const oa_value *changed = oa_value_get(oa_value_at(runs, j), "changed");
            has_recorded |= changed != NULL;
            has_changed |= oa_value_bool(changed);
        }
        if (has_changed)
            oa__list_push(&ids, oa_value_ref(oa__case_id(runs)));
    }
    return has_recorded ? OA_MOVE(ids) : oa_value_new_null();
}

static bool is_class(const oa_value *value) {
    oa_kind kind = oa_value_kind(value);
    return kind == OA_KIND_STRING ? oa_value_count(value) <= MAX_CLASS_BYTES : kind <= OA_KIND_INT;
}

static oa_status count_pair(oa_value **table, const oa_value *entry, oa_error **err) {
    OA_AUTO(oa_value) expected = NULL;
    OA_AUTO(oa_value) actual = NULL;
    OA_TRY(oa__cell_as_text(oa_value_get(entry, "expected"), &expected, err));
    OA_TRY(oa__cell_as_text(oa_value_get(entry, "actual"), &actual, err));
    OA_AUTO(oa_value) row = oa_value_ref(oa_value_find(*table, expected));
    OA_AUTO(oa_value) count = oa_value_new_int(oa_value_int(oa_value_find(row, actual)) + 1);
    OA_TRY(oa_value_put(&row, actual, count, err));
    return oa_value_put(table, expected, row, err);
}

/* Gives {EXPECTED: {ACTUAL: runs}}, or NULL unless the check compares a few short values. */
static oa_status count_confusions(const oa_value *results, const oa_value *check, oa_value **out,
                                  oa_error **err) {
    OA_AUTO(oa_value) table = NULL;
    for (size_t i = 0; i < oa_value_count(results); i++) {
        const oa_value *entry = oa__result_check(oa_value_at(results, i), check);
        if (!oa_value_get(entry, "expected"))
            continue;
        if (!is_class(oa_value_get(entry, "expected")) || !is_class(oa_value_get(entry, "actual")))
            return OA_OK;
        OA_TRY(count_pair(&table, entry, err));
        if (oa_value_count(table) > MAX_CLASSES)
            return OA_OK;
    }
    *out = OA_MOVE(table);
    return OA_OK;
}

static const oa_value *cell_named(const oa_value *columns, const char *name) {
    const oa_value *found = oa_value_get(columns, name);
    for (size_t i = 0; !found && i < oa_value_count(columns); i++)
        if (oa__table_same_name(oa_value_string(oa_value_key_at(columns, i)), name))
            found = oa_value_at(columns, i);
    return found;
}

static oa_status group_by_column(const oa_value *cases, const char *by, oa_value **groups,
                                 oa_error **err) {
    for (size_t i = 0; i < oa_value_count(cases); i++) {
        const oa_value *runs = oa_value_at(cases, i);
        const oa_value *cell = cell_named(oa_value_get(oa_value_at(runs, 0), "case"), by);
        OA_AUTO(oa_value) key = NULL;
        OA_TRY(oa__cell_as_text(cell ? cell : oa_value_new_null(), &key, err));
        OA_AUTO(oa_value) group = oa_value_ref(oa_value_find(*groups, key));
        OA_TRY(oa_value_append(&group, runs, err));
        OA_TRY(oa_value_put(groups, key, group, err));
    }
    return OA_OK;
}

static oa_status slice(const oa_value *definitions, const oa_value *cases, const char *by,
                       oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) groups = NULL;
    OA_TRY(group_by_column(cases, by, &groups, err));
    for (size_t i = 0; i < oa_value_count(groups); i++) {
        const oa_value *group = oa_value_at(groups, i);
        OA_AUTO(oa_value) checks = NULL;
        OA_TRY(oa__summarize_checks(definitions, group, &checks, err));
        OA_AUTO(oa_value) figures =
            oa_value_pack("{s:I, s:v}", "cases", (int64_t)oa_value_count(group), "checks", checks);
        OA_TRY(oa_value_put(out, oa_value_key_at(groups, i), figures, err));
    }
    return OA_OK;
}

oa_status oa__add_findings(oa_value **evaluation, const oa_value *results, const char *by,
                           oa_error **err) {
    const oa_value *definitions = oa_value_get(*evaluation, "definitions");
    OA_AUTO(oa_value) cases = NULL;
    OA_AUTO(oa_value) slices = NULL;
    OA_AUTO(oa_value) unsteady = oa_value_new_map();
    OA_AUTO(oa_value) confusion = oa_value_new_map();
    OA_TRY(oa__results_by_case(results, &cases, err));
    for (size_t i = 0; i < oa_value_count(definitions); i++) {
        const oa_value *check = oa_value_key_at(definitions, i);
        OA_AUTO(oa_value) ids = list_unsteady(cases, check);
        OA_AUTO(oa_value) table = NULL;
        if (!ids || oa_value_count(ids) > 0)
            OA_TRY(oa_value_put(&unsteady, check, ids, err));
        OA_TRY(count_confusions(results, check, &table, err));
        if (table)
            OA_TRY(oa_value_put(&confusion, check, table, err));
    }
    if (by)
        OA_TRY(slice(definitions, cases, by, &slices, err));
    OA_AUTO(oa_value) findings = oa_value_pack(
        "{s:v, s:v, s:v?, s:t, s:t, s:v}", "confusion", confusion, "unsteady", unsteady, "slices",
        slices, "changed", list_changed(cases), "worst", list_worst(cases), "results", results);
    OA_TRY(oa__made(findings, err));
    return oa_value_extend(evaluation, findings, err);
}
