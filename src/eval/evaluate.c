/* oa_eval_run(): reads the cases, runs them as a batch, scores the runs and applies the gate. Hosts
 * and `oa eval` call it. Whatever can be refused is refused before anything is stored or paid for.
 * Resuming, the budget, progress and workers are the batch's. */
#include "base/error.h"
#include "base/options.h"
#include "base/value/builders.h"
#include "eval/evaluation.h"
#include "eval/results.h"
#include "eval/stored.h"
#include "graph/build/definition.h"
#include "pipeline/pipeline.h"
#include "store/memory_store.h"

static void evaluation_clear(oa__evaluation *self) {
    oa_graph_free(self->judging);
    oa_pipeline_free(self->pipeline);
    oa_batch_free(self->batch);
    oa_value_free(self->definitions);
    oa_value_free(self->cases);
    oa_value_free(self->rows);
    oa_store_free(self->loading.store);
}

static oa_status check_options(const oa__evaluation *self, oa_error **err) {
    const oa_batch_options *batch = &self->batch_options;
    if (batch->where || batch->rerun_from || batch->dry_run == OA_ON ||
        batch->allow_changes == OA_ON)
        return oa_fail(
            err, OA_ERR_INVALID,
            "an evaluation takes none of `where`, `rerun_from`, `dry_run` and `allow_changes`");
    if (self->options.cluster && !self->loading.store)
        return oa_fail(err, OA_ERR_INVALID, "--queue needs a store that the workers share");
    if (self->options.cluster)
        OA_TRY(oa__check_shared_overrides(self->loading.overrides, err));
    const oa_value *tools = self->options.approved_tools;
    bool is_list = !tools || oa_value_kind(tools) == OA_KIND_LIST;
    for (size_t i = 0; is_list && i < oa_value_count(tools); i++)
        is_list = oa_value_string(oa_value_at(tools, i)) != NULL;
    return is_list ? OA_OK
                   : oa_fail(err, OA_ERR_INVALID, "`approved_tools` must be a list of strings");
}

/* `budget` is the batch's, or NULL. */
static oa_status load_pipeline(oa__evaluation *self, const char *path, oa_budget *budget,
                               oa_error **err) {
    oa_pipeline_options loading = self->loading;
    loading.budget = budget ? budget : loading.budget;
    oa_pipeline_free(OA_MOVE(self->pipeline));
    OA_TRY(oa__pipeline_load_with_judges(path, &loading, &self->pipeline, err));
    self->checks = oa__pipeline_checks(self->pipeline);
    return OA_OK;
}

static oa_status define_checks(oa__evaluation *self, oa_error **err) {
    oa__value_assign(&self->definitions, oa_value_new_map());
    for (size_t i = 0; i < self->checks->count; i++)
        OA_TRY(oa_value_put(&self->definitions, self->checks->items[i].name,
                            self->checks->items[i].definition, err));
    for (size_t i = 0; i < self->options.check_count; i++) {
        const oa_eval_check *own = &self->options.checks[i];
        if (!own->name || !own->function || oa_value_get(self->definitions, own->name))
            return oa_fail(err, OA_ERR_INVALID,
                           "each check of the host's needs a function, and a name of its own");
        OA_TRY(oa_value_set(&self->definitions, own->name, oa_value_new_null(), err));
    }
    return OA_OK;
}

/* Changes nothing in the store. A budget stands in for the batch's, so that a model without a price
 * is refused now. */
static oa_status prepare(oa__evaluation *self, const char *pipeline_path, const char *cases_path,
                         oa_error **err) {
    oa_batch_options *batch = &self->batch_options;
    OA_AUTO(oa_budget) budget = NULL;
    OA_TRY(check_options(self, err));
    if (!self->loading.store)
        OA_TRY(oa_store_open(OA_STORE_MEMORY, NULL, &self->loading.store, err));
    oa__store_keep_all_calls(self->loading.store); /* the checks read them once all have run */
    if (oa__switch_is_on(batch->has_budget, batch->budget != 0))
        OA_TRY(oa_budget_new(NULL, &budget, err));
    OA_TRY(load_pipeline(self, pipeline_path, budget, err));
    if (self->loading.cache == OA_DEFAULT)
        self->loading.cache =
            oa_pipeline_graph(self->pipeline)->calls.record == OA_OFF ? OA_OFF : OA_ON;
    /* A failed run is a result like any other. */
    batch->max_failures = batch->max_failures ? batch->max_failures : OA_UNLIMITED;
    self->options.repeat = self->options.repeat ? self->options.repeat : 1;
    OA_TRY(define_checks(self, err));
    OA_TRY(oa__gate_check_options(self, err));
    OA_TRY(oa__cases_read(self, cases_path, err));
    oa_status status =
        oa__check_tool_names(self->pipeline, self->options.approved_tools, batch->cancel, err);
    return status ? oa_error_wrap(err, status, "--approve") : OA_OK;
}

/* The judges draw on the batch's budget, which a pipeline is given as it loads. */
static oa_status open_batch(oa__evaluation *self, const char *pipeline_path, oa_error **err) {
    OA_TRY(oa__evaluation_choose(self, err));
    OA_TRY(oa__batch_open_given(pipeline_path, self->rows, self->id, &self->batch_options,
                                self->loading, &self->batch, err));
    if (self->batch->budget) {
        OA_TRY(load_pipeline(self, pipeline_path, self->batch->budget, err));
        OA_TRY(define_checks(self, err));
    }
    return oa__judging_open(self, err);
}

static oa_status conclude(const oa__evaluation *self, const oa_value *results, oa_value **out,
                          oa_error **err) {
    oa__batch_record *saved = &self->batch->saved;
    OA_AUTO(oa_value) evaluation = oa_value_ref(oa_value_get(saved->entry, OA__EVALUATION));
    OA_TRY(oa_value_set(&evaluation, "definitions", self->definitions, err));
    OA_TRY(oa__summarize(&evaluation, results, err));
    OA_TRY(oa__batch_record_update(
        saved, oa_value_pack("{s:v, s:b}", OA__EVALUATION, evaluation, "finished", true), err));
    OA_TRY(oa__add_findings(&evaluation, results, self->options.by, err));
    OA_TRY(oa__gate_apply(&self->options, &evaluation, err));
    *out = OA_MOVE(evaluation);
    return OA_OK;
}

/* Leaves `*out` NULL if a judge paused or it was cancelled, and then says so in the summary. */
static oa_status score(const oa__evaluation *self, oa_value **summary, oa_value **out,
                       oa_error **err) {
    OA_AUTO(oa_value) results = NULL;
    OA_AUTO(oa_error) failure = NULL;
    OA_TRY(oa__batch_lock(self->batch, err));
    if (oa__score_runs(self, &results, &failure) == OA_OK)
        return conclude(self, results, out, err);
    oa__pause pause = oa__pause_for(failure);
    if (!pause && oa_cancel_check(self->batch->cancel, NULL) == OA_OK)
        return oa__fail_again(err, failure);
    if (pause && pause != OA__PAUSE_BUDGET)
        oa__send_event(&self->batch->listener, OA_BATCH_FAILURE, NULL, failure);
    return oa_value_set_take(summary, "paused", OA_TEMP(oa_value_new_string(oa__pause_name(pause))),
                             err);
}

static oa_status evaluate(oa__evaluation *self, const char *pipeline_path, const char *cases_path,
                          oa_value **out, oa_error **err) {
    if (!pipeline_path)
        return oa_fail(err, OA_ERR_INVALID, "an evaluation needs the path of a pipeline");
    OA_AUTO(oa_value) summary = NULL;
    OA_TRY(prepare(self, pipeline_path, cases_path, err));
    OA_TRY(open_batch(self, pipeline_path, err));
    oa_cluster *cluster = self->options.cluster;
    OA_TRY(cluster ? oa_cluster_run_batch(cluster, self->batch, &summary, err)
                   : oa_batch_run(self->batch, &summary, err));
    if (oa_value_int(oa_value_get(summary, "pending")) == 0)
        OA_TRY(score(self, &summary, out, err));
    if (!*out)
        *out = oa_value_pack("{s:v, s:v}", "name", oa__evaluation_name(self->batch->saved.entry),
                             "unfinished", summary);
    return oa__made(*out, err);
}

oa_status oa_eval_run_sized(const char *pipeline_path, const char *cases_path,
                            const oa_eval_options *options, size_t size, size_t batch_size,
                            size_t pipeline_size, oa_value **out, oa_error **err) {
    *out = NULL;
    oa_pipeline_options loading;
    __attribute__((cleanup(evaluation_clear))) oa__evaluation self = {0};
    OA_TRY(OA__READ_OPTIONS(self.options, options, size, err));
    OA_TRY(OA__READ_OPTIONS(self.batch_options, self.options.batch, batch_size, err));
    OA_TRY(OA__READ_OPTIONS(loading, self.batch_options.pipeline, pipeline_size, err));
    self.loading = loading;
    self.loading.store = oa_store_ref(loading.store);
    OA_AUTO(oa_error) failure = NULL;
    if (evaluate(&self, pipeline_path, cases_path, out, &failure) == OA_OK)
        return OA_OK;
    return oa__fail_again(err, failure);
}
