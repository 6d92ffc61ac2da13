/* Lists and loads the evaluations of a store, and saves their results. Hosts call the first two,
 * and the rest of this folder the others. A name may have been given more than once, and then means
 * the newest. */
#include "eval/stored.h"

#include "base/memory.h"
#include "base/value/builders.h"
#include "eval/results.h"

#include <openarmature/eval.h>

#include <stdlib.h>

#define RESULTS "%s/results/"

static oa_status keep_evaluation(const char *id, const oa_value *entry, void *found,
                                 oa_error **err) {
    return oa__evaluation_name(entry) ? oa_value_set((oa_value **)found, id, entry, err) : OA_OK;
}

typedef struct dated {
    double created_at;
    size_t index;
} dated;

static int oldest_first(const void *left, const void *right) {
    double first = ((const dated *)left)->created_at;
    double second = ((const dated *)right)->created_at;
    return (first > second) - (first < second);
}

const oa_value *oa__evaluation_name(const oa_value *entry) {
    return oa__field_text(oa_value_get(entry, OA__EVALUATION), "name");
}

oa_status oa__evaluations_find(oa_store *store, oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) found = NULL;
    OA_TRY(oa__documents_visit(store, OA__BATCHES, NULL, keep_evaluation, (void *)&found, err));
    size_t count = oa_value_count(found);
    OA__AUTO(dated) order = oa__calloc(count, sizeof *order);
    OA_TRY(oa__made(order, err));
    for (size_t i = 0; i < count; i++) {
        const oa_value *evaluation = oa_value_get(oa_value_at(found, i), OA__EVALUATION);
        order[i] = (dated){oa_value_float(oa_value_get(evaluation, "created_at")), i};
    }
    qsort(order, count, sizeof *order, oldest_first);
    for (size_t i = 0; i < count; i++)
        OA_TRY(oa_value_put(out, oa_value_key_at(found, order[i].index),
                            oa_value_at(found, order[i].index), err));
    return OA_OK;
}

/* Gives a map from the name that now means each evaluation to its batch's id, newest first. */
static oa_status name_all(const oa_value *entries, oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) counts = NULL;
    for (size_t i = oa_value_count(entries); i-- > 0;) {
        const oa_value *given = oa__evaluation_name(oa_value_at(entries, i));
        int64_t newer = oa_value_int(oa_value_find(counts, given));
        OA_AUTO(oa_value) count = oa_value_new_int(newer + 1);
        OA_TRY(oa_value_put(&counts, given, count, err));
        OA__BUFFER(name);
        oa__buffer_append_text(&name, given);
        if (newer > 0)
            oa__buffer_format(&name, "%c%lld", OA__EARLIER_MARK, (long long)newer);
        OA_TRY(oa__buffer_check(&name, err));
        OA_TRY(oa_value_set(out, name.bytes, oa_value_key_at(entries, i), err));
    }
    return OA_OK;
}

/* NULL if memory ran out. */
static oa_value *figures_of(const oa_value *entry, const char *name) {
    oa_value *figures = oa_value_ref(oa_value_get(entry, OA__EVALUATION));
    oa__map_put(&figures, "name", oa_value_new_string(name));
    return figures;
}

static bool has_finished(const oa_value *entry) {
    return oa_value_bool(oa_value_get(entry, "finished"));
}

oa_status oa_eval_list(oa_store *store, oa_summary_fn visit, void *data, oa_error **err) {
    OA_AUTO(oa_value) entries = NULL;
    OA_AUTO(oa_value) names = NULL;
    OA_TRY(oa__evaluations_find(store, &entries, err));
    OA_TRY(name_all(entries, &names, err));
    for (size_t i = oa_value_count(names); i-- > 0;) {
        const oa_value *entry = oa_value_find(entries, oa_value_at(names, i));
        OA_AUTO(oa_value) figures = figures_of(entry, oa_value_string(oa_value_key_at(names, i)));
        oa__map_put(&figures, "finished", oa_value_new_bool(has_finished(entry)));
        OA_TRY(oa__made(figures, err));
        OA_TRY(visit(figures, data, err));
    }
    return OA_OK;
}

static oa_status keep_result(const char *key, const oa_value *result, void *results,
                             oa_error **err) {
    (void)key;
    return oa_value_append((oa_value **)results, result, err);
}

oa_status oa_eval_load(oa_store *store, const char *name, oa_value **out, oa_error **err) {
    *out = NULL;
    if (!name)
        return oa_fail(err, OA_ERR_INVALID, "an evaluation is found by its name");
    OA_AUTO(oa_value) entries = NULL;
    OA_AUTO(oa_value) names = NULL;
    OA_TRY(oa__evaluations_find(store, &entries, err));
    OA_TRY(name_all(entries, &names, err));
    const oa_value *id = oa_value_get(names, name);
    if (!id)
        return oa_fail(err, OA_ERR_NOT_FOUND, "the store has no evaluation \"%.200s\"", name);
    const oa_value *entry = oa_value_find(entries, id);
    if (!has_finished(entry))
        return oa_fail(err, OA_ERR_CONFLICT,
                       "the evaluation \"%s\" has not finished: repeat the command that began it",
                       name);
    char prefix[OA__BATCH_KEY_SIZE];
    (void)snprintf(prefix, sizeof prefix, RESULTS, oa_value_string(id));
    OA_AUTO(oa_value) results = oa_value_new_list();
    OA_TRY(oa__documents_visit(store, OA__BATCH_PARTS, prefix, keep_result, (void *)&results, err));
    OA_AUTO(oa_value) evaluation = figures_of(entry, name);
    OA_TRY(oa__made(evaluation, err));
    OA_TRY(oa__summarize(&evaluation, results, err));
    OA_TRY(oa__add_findings(&evaluation, results, NULL, err));
    *out = OA_MOVE(evaluation);
    return OA_OK;
}

oa_status oa__result_save(oa_store *store, const char *batch_id, size_t row, const oa_value *result,
                          oa_error **err) {
    char key[OA__BATCH_KEY_SIZE];
    (void)snprintf(key, sizeof key, RESULTS "%07zu", batch_id, row);
    OA_AUTO(oa_value) stored = NULL;
    OA_TRY(oa_store_get(store, OA__BATCH_PARTS, key, &stored, err));
    if (oa_value_equal(stored, result))
        return OA_OK;
    OA_AUTO(oa_value) documents = oa_value_pack("{s:v}", key, result);
    OA_TRY(oa__made(documents, err));
    return oa_store_put(store, OA__BATCH_PARTS, documents,
                        oa_value_string(oa_value_get(result, "run_id")), err);
}
