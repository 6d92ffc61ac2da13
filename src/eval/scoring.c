/* Scores the stored runs of an evaluation on a pool of threads, saves each one's result, and sends
 * the scores to Langfuse. evaluate.c calls it once no row of the batch is pending. A run that is
 * not in the store has been erased, and has no result. */
#include "base/clock.h"
#include "base/error.h"
#include "base/value/builders.h"
#include "batch/worker_pool.h"
#include "eval/evaluation.h"
#include "eval/results.h"
#include "eval/stored.h"
#include "graph/durable/run_files.h"
#include "pipeline/eval/send_scores.h"

enum {
    QUIET_MS = 500, /* scoring that ends sooner shows no progress */
    /* Where no check reaches outside, the time goes in saving, and threads share their commits. */
    THREADS_FOR_EXPRESSIONS = 64
};

typedef struct scoring {
    const oa__evaluation *evaluation;
    size_t count;
    oa_value **results; /* a place for each row */
    oa_value **traces;  /* likewise: what send_scores.h needs of its run, or NULL */
    atomic_size_t next, done;
    _Atomic(oa_error *) trouble; /* the first */
    uint64_t started_ns;
    bool shows_progress;
} scoring;

static void scoring_clear(scoring *self) {
    for (size_t i = 0; self->results && self->traces && i < self->count; i++) {
        oa_value_free(self->results[i]);
        oa_value_free(self->traces[i]);
    }
    oa__free((void *)self->results);
    oa__free((void *)self->traces);
    oa_error_free(self->trouble);
}

/* A field that only one of the two versions shows is no change. */
static bool has_changed(const oa_value *recorded, const oa_value *shown) {
    const oa_value *before = oa_value_get(recorded, "output");
    const oa_value *status = oa__field(recorded, "status");
    if (status && !oa_value_equal(status, oa_value_get(shown, "status")))
        return true;
    for (size_t i = 0; oa_value_key_at(before, i); i++) {
        const oa_value *now =
            oa_value_find(oa_value_get(shown, "state"), oa_value_key_at(before, i));
        if (now && !oa_value_equal(now, oa_value_at(before, i)))
            return true;
    }
    return false;
}

/* NULL if memory ran out. `shown` is the run's result as `oa run` prints it. */
static oa_value *describe_result(const oa_value *known_case, const oa_value *shown,
                                 const oa__graded_run *run, const oa_value *checks) {
    const oa_value *facts = oa_value_get(run->subject, OA__RUN_NAME);
    const oa_value *recorded = oa_value_get(oa_value_get(known_case, "case"), OA__RECORDED);
    bool is_scripted = run->is_scripted || oa_value_get(shown, "scripted");
    /* clang-format off */
    return oa_value_pack("{s:v, s:v, s:v, s:v?, s:v?, s:v, s:v, s:v?, s:v, s:v, s:v, s:v, s:v?, s:v?}",
        "id", oa_value_get(known_case, "id"),
        "run_id", oa_value_get(shown, "run_id"),
        "status", oa_value_get(shown, "status"),
        "error", oa_value_get(shown, "error"),
        "signal", oa_value_get(shown, "signal"),
        "case", oa_value_get(known_case, "case"),
        "output", oa_value_get(shown, "state"),
        "changed", oa__field(recorded, "run_id") ? oa_value_new_bool(has_changed(recorded, shown)) : NULL,
        "checks", checks,
        "seconds", oa_value_get(facts, "seconds"),
        "usage", oa_value_get(shown, "usage"),
        "uncached_usage", oa_value_get(facts, "usage"),
        "judges_usage", run->judges_usage,
        "scripted", is_scripted ? oa_value_new_bool(true) : NULL);
    /* clang-format on */
}

static void graded_run_clear(oa__graded_run *run) {
    oa_value_free(run->judges_usage);
}

static oa_status score_run(const oa__evaluation *self, size_t index, const oa_value *record,
                           oa_value **out, oa_error **err) {
    const oa_value *known_case = oa_value_at(self->cases, index / self->options.repeat);
    OA_AUTO(oa_value) sample = oa_value_pack("[v, I]", oa_value_get(known_case, "id"),
                                             (int64_t)(index % self->options.repeat));
    OA_AUTO(oa_value) subject = NULL;
    OA_AUTO(oa_value) checks = NULL;
    OA_AUTO(oa_value) shown = NULL;
    OA_TRY(oa__made(sample, err));
    OA_TRY(oa_pipeline_stored_result(self->pipeline, record, &shown, err));
    OA_TRY(
        oa__subject_describe(self, oa_value_get(known_case, "case"), record, shown, &subject, err));
    __attribute__((cleanup(graded_run_clear))) oa__graded_run run = {subject, sample};
    OA__FILES(files);
    OA_TRY(oa__run_files_load(&files, self->batch->store, record, err));
    OA__USING_FILES(&files, self->batch->cancel);
    OA_TRY(oa__checks_score(self, &run, &checks, err));
    return oa__made(*out = describe_result(known_case, shown, &run, checks), err);
}

static oa_status score_row(scoring *self, size_t index, oa_error **err) {
    const oa__evaluation *evaluation = self->evaluation;
    const oa_batch *batch = evaluation->batch;
    oa__row_entry entry;
    char run_id[OA__BATCH_KEY_SIZE];
    OA_AUTO(oa_value) record = NULL;
    OA_TRY(oa_cancel_check(batch->cancel, err));
    OA_TRY(oa__row_index_get(&batch->index, (int64_t)index + 1, &entry, err));
    oa__row_run_id(run_id, &batch->saved, &entry);
    OA_TRY(oa_store_load_run(batch->store, run_id, &record, err));
    if (!record)
        return OA_OK;
    oa_value **result = &self->results[index];
    OA_TRY(score_run(evaluation, index, record, result, err));
    OA_TRY(oa__result_save(batch->store, evaluation->id, index + 1, *result, err));
    return oa__scored_trace(record, oa_value_get(*result, "checks"), &self->traces[index], err);
}

static bool work(void *data) {
    scoring *self = data;
    size_t index = self->next++;
    if (index >= self->count || self->trouble)
        return false;
    OA_AUTO(oa_error) failure = NULL;
    oa_error *none = NULL;
    if (score_row(self, index, &failure) != OA_OK &&
        atomic_compare_exchange_strong(&self->trouble, &none, failure))
        failure = NULL;
    self->done++;
    return true;
}

static void send_progress(const scoring *self, bool ended) {
    oa__batch_progress progress = {
        .total = (int64_t)self->count, .done = (int64_t)self->done, .started_ns = self->started_ns};
    oa__send_progress(&self->evaluation->batch->listener, progress, ended);
}

static void tick(void *data) {
    scoring *self = data;
    if (oa__monotonic_ns() - self->started_ns < QUIET_MS * OA__NS_PER_MS)
        return;
    if (!self->shows_progress)
        oa__send_notice(&self->evaluation->batch->listener, "Scoring the runs.");
    self->shows_progress = true;
    send_progress(self, false);
}

static oa_value *list_present(oa_value *const *items, size_t count) {
    oa_value *list = oa_value_new_list();
    for (size_t i = 0; i < count; i++)
        if (items[i])
            oa__list_push(&list, oa_value_ref(items[i]));
    return list;
}

static size_t count_threads(const oa__evaluation *self, size_t runs) {
    bool is_local = self->options.check_count == 0;
    for (size_t i = 0; i < self->checks->count; i++)
        is_local &= self->checks->items[i].expression != NULL;
    size_t wanted = is_local && !self->batch_options.concurrency ? THREADS_FOR_EXPRESSIONS
                                                                 : self->batch->concurrency;
    return runs < wanted ? runs : wanted;
}

oa_status oa__score_runs(const oa__evaluation *self, oa_value **out, oa_error **err) {
    size_t count = oa_value_count(self->rows);
    __attribute__((cleanup(scoring_clear))) scoring all = {self, count};
    all.started_ns = oa__monotonic_ns();
    all.results = (oa_value **)oa__calloc(count, sizeof *all.results);
    all.traces = (oa_value **)oa__calloc(count, sizeof *all.traces);
    if (!all.results || !all.traces)
        return oa__nomem(err);
    atomic_size_t threads = count_threads(self, count);
    OA_TRY(oa__worker_pool_run(&threads, work, tick, &all, err));
    if (all.shows_progress)
        send_progress(&all, true);
    OA_TRY(oa__fail_again(err, all.trouble));
    OA_AUTO(oa_value) traces = list_present(all.traces, count);
    OA_TRY(oa__made(traces, err));
    OA_TRY(oa__send_scores(self->pipeline, traces, self->batch->cancel, err));
    return oa__made(*out = list_present(all.results, count), err);
}
