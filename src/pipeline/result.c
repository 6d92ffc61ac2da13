/* Builds the one object that describes a run, whether it has just ended or comes from a store.
 * Hosts, batches and `oa` call it. Of the state it shows only the `output` fields, and of an error
 * only the safe summary. */
#include "base/memory.h"
#include "base/value/value.h"
#include "graph/durable/record.h"
#include "graph/durable/waits.h"
#include "graph/run/outcome.h"

#include <openarmature/pipeline.h>

/* `names` is a list, or anything else for every field. NULL if memory ran out. */
static oa_value *select_fields(const oa_value *state, const oa_value *names) {
    if (oa_value_kind(names) != OA_KIND_LIST)
        return state ? oa_value_ref(state) : oa_value_new_map();
    OA_AUTO(oa_value) shown = oa_value_new_map();
    for (size_t i = 0; i < oa_value_count(names); i++) {
        const oa_value *name = oa_value_at(names, i);
        const oa_value *value = oa_value_find(state, name);
        if (value && oa_value_put(&shown, name, value, NULL) != OA_OK)
            return NULL;
    }
    return OA_MOVE(shown);
}

/* NULL if memory ran out. */
static oa_value *figures_of(const oa_value *usage) {
    OA_AUTO(oa_value) figures = oa_value_pack("v", usage);
    if (oa_value_get(usage, "scripted") && oa_value_remove(&figures, "scripted", NULL) != OA_OK)
        return NULL;
    return OA_MOVE(figures);
}

static oa_status build(const oa_pipeline *pipeline, const oa_value *record, const oa_value *signals,
                       oa_value **out, oa_error **err) {
    static const char *const copied[] = {"run_id", "invocation_id", "correlation_id", "trace_id",
                                         "metadata"};
    const oa_value *status = oa_value_get(record, "status");
    if (!oa_value_string(status))
        return oa_fail(err, OA_ERR_INVALID, "the record has no status");
    bool failed = oa__value_is(status, "failed") || oa__value_is(status, "cancelled");
    OA_AUTO(oa_value) result =
        oa_value_pack("{s:s}", "status", failed ? "failed" : oa_value_string(status));
    OA_TRY(oa__made(result, err));
    for (size_t i = 0; i < OA__COUNT(copied); i++)
        OA_TRY(oa_value_set_take(
            &result, copied[i], OA_TEMP(oa_value_pack("v", oa_value_get(record, copied[i]))), err));
    const oa_value *owner =
        pipeline ? oa_pipeline_describe(pipeline) : oa_value_get(record, "labels");
    oa_value *state =
        select_fields(oa__record_outermost_state(record), oa_value_get(owner, "output"));
    const oa_value *usage = oa_value_get(record, "usage");
    OA_AUTO(oa_value) rest = oa_value_pack(
        "{s:t, s:t, s:v?, s:v?, s:v?}", "state", state, "usage", figures_of(usage), "forked_from",
        oa_value_get(oa_value_get(record, "labels"), "forked_from"), "scripted",
        oa_value_get(usage, "scripted"), "error", failed ? oa_value_get(record, "error") : NULL);
    OA_TRY(oa__made(rest, err));
    OA_TRY(oa_value_extend(&result, rest, err));
    if (oa_value_count(signals) > 0) {
        OA_TRY(oa_value_set(&result, "signal", oa_value_at(signals, 0), err));
        OA_TRY(oa_value_set(&result, "signals", signals, err));
    }
    *out = OA_MOVE(result);
    return OA_OK;
}

oa_status oa_pipeline_stored_result(const oa_pipeline *pipeline, const oa_value *record,
                                    oa_value **out, oa_error **err) {
    *out = NULL;
    OA_AUTO(oa_value) signals = NULL;
    OA_TRY(oa__waits_list(record, &signals, err));
    return build(pipeline, record, signals, out, err);
}

oa_status oa_pipeline_result(const oa_pipeline *pipeline, const oa_outcome *outcome, oa_value **out,
                             oa_error **err) {
    static const char *const statuses[] = {
        [OA_COMPLETED] = "completed", [OA_FAILED] = "failed", [OA_SUSPENDED] = "suspended"};
    *out = NULL;
    if (!outcome)
        return oa_fail(err, OA_ERR_INVALID, "a run that was refused has no result");
    OA_AUTO(oa_value) record = oa_value_pack(
        "{s:s, s:s, s:s, s:s, s:s, s:v, s:v, s:v, s:t, s:v}", "status",
        statuses[oa_outcome_ending(outcome)], "run_id", oa_outcome_run_id(outcome), "invocation_id",
        oa_outcome_invocation_id(outcome), "correlation_id", oa_outcome_correlation_id(outcome),
        "trace_id", oa_outcome_trace_id(outcome), "metadata", oa_outcome_metadata(outcome), "state",
        oa_outcome_state(outcome), "usage", oa_outcome_usage(outcome), "error",
        oa__record_error(oa_outcome_error(outcome)), "labels", outcome->labels);
    OA_TRY(oa__made(record, err));
    return build(pipeline, record, outcome->signals, out, err);
}
