/* Tells the rows that canned replies answered, so that they never pass for a model's. Whatever in
 * batch/ counts, writes or restarts rows calls it. A run that 1.0.0 stored has no such mark, but
 * its spans name the provider of each call. */
#include "batch/scripted_rows.h"

#include "base/memory.h"
#include "base/value/value.h"
#include "telemetry/span_log.h"

#define SCRIPTED "scripted"

bool oa__has_scripted_model(const oa_pipeline *pipeline) {
    const oa_value *models = oa_value_get(oa_pipeline_describe(pipeline), "models");
    for (size_t i = 0; i < oa_value_count(models); i++)
        if (oa__value_is(oa_value_get(oa_value_at(models, i), "api"), SCRIPTED))
            return true;
    return false;
}

bool oa__batch_has_unmarked_runs(const oa__batch_record *saved) {
    return oa_value_bool(oa_value_get(saved->entry, "has_unmarked_runs"));
}

bool oa__row_is_scripted(const oa_value *record) {
    return oa_value_bool(oa_value_get(oa_value_get(record, "usage"), SCRIPTED));
}

static bool has_scripted_call(const oa_value *spans) {
    for (size_t i = 0; i < oa_value_count(spans); i++) {
        const oa_value *attributes = oa_value_get(oa_value_at(spans, i), "attributes");
        if (oa__value_is(oa_value_get(attributes, "gen_ai.system"), SCRIPTED))
            return true;
    }
    return false;
}

oa_status oa__row_load_run(const oa__batch_record *saved, const char *run_id, oa_value **record,
                           oa_error **err) {
    OA_TRY(oa_store_load_run(saved->store, run_id, record, err));
    if (!*record || oa__row_is_scripted(*record) || !oa__batch_has_unmarked_runs(saved))
        return OA_OK;
    OA_AUTO(oa_value) spans = NULL;
    OA_TRY(oa__span_log_read(saved->store, run_id, &spans, err));
    if (!has_scripted_call(spans))
        return OA_OK;
    OA_AUTO(oa_value) usage = oa_value_ref(oa_value_get(*record, "usage"));
    OA_TRY(oa_value_set(&usage, SCRIPTED, oa_value_new_bool(true), err));
    return oa_value_set(record, "usage", usage, err);
}
