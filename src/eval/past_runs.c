/* oa_eval_case_from_run(): turns a stored run into a case, from the state with which it began.
 * Hosts and `oa runs --cases` call it. A field that the run took from its default is left out, so
 * that an edit of the default is tested too. */
#include "base/error.h"
#include "base/memory.h"
#include "base/value/builders.h"
#include "eval/results.h"
#include "graph/calls/labels.h"
#include "graph/durable/record.h"
#include "graph/durable/run_files.h"
#include "graph/history/walk.h"

#include <openarmature/eval.h>

static oa_status keep_start(const oa__past_step *step, void *data, oa_error **err) {
    (void)err;
    if (oa__field_is(step->shown, "kind", "start") &&
        oa_value_count(oa_value_get(step->save, "completed_positions")) == 0)
        oa__value_assign((oa_value **)data, step->save);
    return OA_OK;
}

/* NULL if memory ran out. Release 1.0.0 did not store which fields were given. */
static oa_value *inputs_of(const oa_value *start) {
    const oa_value *state = oa_value_get(start, "state");
    const oa_value *names = oa_value_get(start, "given");
    if (!names)
        return oa_value_ref(state);
    oa_value *inputs = oa_value_new_map();
    for (size_t i = 0; oa_value_string(oa_value_at(names, i)); i++)
        oa__map_put_ref(&inputs, oa_value_string(oa_value_at(names, i)),
                        oa_value_find(state, oa_value_at(names, i)));
    return inputs;
}

static oa_status describe(oa_store *store, const oa_value *start, const oa_value *last,
                          oa_value **out, oa_error **err) {
    const oa_value *run_id = oa_value_get(last, "run_id");
    OA_AUTO(oa_value) shown = NULL;
    OA_TRY(oa_pipeline_stored_result(NULL, last, &shown, err));
    OA_AUTO(oa_value) inputs = inputs_of(start);
    OA_AUTO(oa_value) made = oa_value_pack(
        "{s:v?}", "id", oa_value_get(oa_value_get(start, "state"), "id") ? NULL : run_id);
    OA_AUTO(oa_value) recorded = oa_value_pack(
        "{s:v, s:v, s:v, s:v}", "run_id", run_id, "metadata", oa_value_get(start, "metadata"),
        "status", oa_value_get(shown, "status"), "output", oa_value_get(shown, "state"));
    OA_TRY(oa__made(inputs ? made : NULL, err));
    OA__FILES(files);
    OA_TRY(oa__run_files_load(&files, store, start, err));
    OA_TRY(oa__files_as_given(&files, &inputs, err));
    OA_TRY(oa_value_extend(&made, inputs, err));
    OA_TRY(oa_value_set(&made, OA__RECORDED, recorded, err));
    *out = OA_MOVE(made);
    return OA_OK;
}

oa_status oa_eval_case_from_run(oa_store *store, const char *run_id, oa_value **out,
                                oa_error **err) {
    *out = NULL;
    OA_AUTO(oa_value) start = NULL;
    OA_AUTO(oa_value) last = NULL;
    OA_AUTO(oa_error) failure = NULL;
    if (oa__history_walk(store, run_id, keep_start, (void *)&start, &last, &failure) ==
        OA_ERR_NOT_FOUND)
        return OA_OK;
    OA_TRY(oa__fail_again(err, failure));
    const oa_value *labels = oa_value_get(last, "labels");
    if (!start || oa__record_status(last) == OA__RUN_RUNNING || oa__is_evaluation_run(last) ||
        oa_value_get(labels, "forked_from"))
        return OA_OK;
    return describe(store, start, last, out, err);
}
