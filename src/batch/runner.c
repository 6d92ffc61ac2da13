/* Runs one row as one invocation of the pipeline's graph, starting or resuming its run, and says
 * how it ended. local.c and cluster/consumer.c call it from many threads. The graph has a store,
 * which decides who owns a run. */
#include "batch/runner.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/shortage.h"
#include "batch/changes.h"
#include "batch/spend.h"
#include "batch/worker_pool.h"
#include "graph/durable/ownership.h"
#include "graph/durable/record.h"
#include "graph/durable/waits.h"
#include "graph/history/fork.h"
#include "graph/run/invoke.h"
#include "pipeline/telemetry.h"
#include "provider/failure.h"

#include <inttypes.h>
#include <string.h>

enum {
    DEFAULT_CONCURRENCY = 8,
    /* A crash takes every row of the process with it. After this many, a row runs alone, so that
     * only the one to blame reaches the engine's limit. */
    CRASHES_UNTIL_ALONE = 2,
    AFTER_SHORTAGE_MS = 2500, /* longer than a thread that has left the pool lingers */
    MAX_SHORTAGES = 3
};

oa__row_status oa__row_status_of(const oa_value *record) {
    switch (oa__record_status(record)) {
    case OA__RUN_COMPLETED: return OA__ROW_COMPLETED;
    case OA__RUN_FAILED: return OA__ROW_FAILED;
    case OA__RUN_SUSPENDED:
        return oa_record_waits_for_vendor(record) ? OA__ROW_PENDING : OA__ROW_SUSPENDED;
    default: return OA__ROW_PENDING;
    }
}

double oa__row_cost_of(const oa_value *record) {
    return oa_value_float(oa_value_get(oa_value_get(record, "usage"), "cost"));
}

void oa__row_ending_clear(oa__row_ending *ending) {
    oa_error_free(ending->error);
}

oa_status oa__runner_concurrency(uint64_t wanted, uint64_t *out, oa_error **err) {
    if (wanted > OA_BATCH_MAX_CONCURRENCY)
        return oa_fail(err, OA_ERR_LIMIT, "at most %d rows can run at once",
                       OA_BATCH_MAX_CONCURRENCY);
    *out = wanted ? wanted : DEFAULT_CONCURRENCY;
    return OA_OK;
}

oa_status oa__runner_open(oa__runner *runner, oa__runner_options options, oa_error **err) {
    *runner = (oa__runner){
        .options = options,
        .graph = oa_pipeline_graph(options.pipeline),
        .labels = oa_value_ref(oa_value_get(oa_pipeline_describe(options.pipeline), "labels")),
        .concurrency = options.concurrency,
        .running = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
        .streak = OA__FAILURE_STREAK_INIT};
    OA_TRY(oa_value_set_take(&runner->labels, "batch",
                             OA_TEMP(oa_value_new_string(options.saved->id)), err));
    oa_telemetry_options sending = {.keep_sending_until = options.cancel};
    return options.is_store_private
               ? oa__telemetry_start_exporting(options.pipeline, &sending, &runner->telemetry, err)
               : oa_telemetry_start(options.pipeline, &sending, &runner->telemetry, err);
}

void oa__runner_close(oa__runner *runner) {
    oa_telemetry_finish(runner->telemetry, NULL);
    oa_telemetry_free(OA_MOVE(runner->telemetry));
    oa_value_free(OA_MOVE(runner->labels));
    oa_value_free(OA_MOVE(runner->streak.run_ids));
}

bool oa__runner_admit(const oa__runner *runner) {
    return oa_telemetry_wait(runner->telemetry, runner->options.cancel, NULL) == OA_OK;
}

oa_status oa__runner_save_pins(oa__runner *runner, oa_error **err) {
    oa__runner_options *options = &runner->options;
    return oa__late_pins_save(options->saved, options->pipeline, &options->pins, err);
}

static oa_store *store_of(const oa__runner *runner) {
    return runner->options.saved->store;
}

static oa_status load(const oa__runner *runner, const oa_value *job, oa_value **record,
                      oa_error **err) {
    const char *run_id = oa_value_string(oa_value_get(job, "run_id"));
    if (!run_id)
        return oa_fail(err, OA_ERR_INVALID, "a job has no run_id");
    return oa_store_load_run(store_of(runner), run_id, record, err);
}

/* A failure that the job's maker had seen is one to try again. */
static bool has_ended(const oa_value *job, const oa_value *record) {
    oa__row_status status = oa__row_status_of(record);
    return status == OA__ROW_FAILED
               ? oa__record_epoch(record) > oa_value_int(oa_value_get(job, "epoch"))
               : status != OA__ROW_PENDING && !oa__waits_have_expired(record);
}

/* The count is in the store, so that it is the whole cluster's. */
static oa_status count_failure(const oa__runner *runner, oa__row_ending *ending, oa_error **err) {
    const oa__batch_record *saved = runner->options.saved;
    char key[OA__BATCH_KEY_SIZE];
    (void)snprintf(key, sizeof key, OA__FAILURE_COUNTS "%" PRId64, saved->id, saved->execution);
    int64_t total = 0;
    OA_TRY(oa_store_add(saved->store, OA__BATCH_PARTS, key, 1, INT64_MAX, &total, err));
    if (total >= runner->options.max_failures)
        ending->pause = OA__PAUSE_MAX_FAILURES;
    return OA_OK;
}

/* The store has the last word on a run that did not complete, since its saves may have failed. */
static oa_status confirm(oa__runner *runner, const oa_value *job, const oa_value *before,
                         const oa_outcome *outcome, oa__row_ending *ending, oa_error **err) {
    if (oa__error_is(ending->error, "checkpoint_save_failed") && oa__is_store_outage(ending->error))
        return oa__fail_again(err, ending->error);
    OA_AUTO(oa_value) record = NULL;
    OA_TRY(load(runner, job, &record, err));
    const char *owner = oa_value_string(oa_value_get(record, "invocation_id"));
    if (owner && strcmp(owner, oa_outcome_invocation_id(outcome)) != 0)
        return OA_OK;
    if (!owner || oa__record_status(record) == OA__RUN_RUNNING)
        return oa_fail(err, OA_ERR_IO, "run %s was not saved: %s", oa_outcome_run_id(outcome),
                       oa_error_summary(ending->error));
    /* If it is not the row that is at fault, it continues without being retried. */
    ending->pause = oa__pause_for(ending->error);
    if (ending->pause || ending->is_postponed)
        return oa__row_put_back(store_of(runner), record, err);
    ending->status = oa__row_status_of(record);
    if (ending->status != OA__ROW_FAILED)
        return OA_OK;
    return runner->options.max_failures
               ? count_failure(runner, ending, err)
               : oa__failure_streak_add(&runner->streak, before, record, err);
}

static oa_status is_incompatible(const oa__runner *runner, const oa_value *record, bool *answer,
                                 oa_error **err) {
    oa_status status = record ? oa_graph_check_record(runner->graph, record, NULL) : OA_OK;
    *answer = status != OA_OK;
    return status == OA_ERR_NOMEM ? oa__nomem(err) : OA_OK;
}

/* A checkpoint that a changed pipeline cannot continue makes way for a new start. It is
 * OA_ERR_CONFLICT if someone else is running it, or has since it was loaded. */
static oa_status drop_incompatible(const oa__runner *runner, const oa_value *job, oa_value **record,
                                   oa_error **err) {
    bool incompatible = false;
    OA_TRY(is_incompatible(runner, *record, &incompatible, err));
    if (!incompatible)
        return OA_OK;
    OA_AUTO(oa_value) dropped = OA_MOVE(*record);
    OA_AUTO(oa_value) latest = NULL;
    __attribute__((cleanup(oa__ownership_end))) oa__ownership ownership = {0};
    OA_TRY(oa__ownership_take(&ownership, store_of(runner), oa_value_get(job, "run_id"), dropped,
                              NULL, err));
    OA_TRY(load(runner, job, &latest, err));
    if (!oa_value_equal(latest, dropped))
        return oa_fail(err, OA_ERR_CONFLICT, "someone else has run the row meanwhile");
    OA_TRY(oa__spend_add_outside_runs(runner->options.saved, oa__row_cost_of(dropped), err));
    return oa_store_delete(store_of(runner),
                           oa_value_string(oa_value_get(dropped, "invocation_id")), err);
}

/* Whether an error may be the result of the system's refusing something. */
static bool may_be_shortage(const oa_error *error) {
    for (; error; error = oa_error_cause(error))
        if (oa_error_status(error) == OA_ERR_NOMEM || oa_error_status(error) == OA_ERR_IO)
            return true;
    return false;
}

static oa_status fork_if_possible(const oa__runner *runner, const oa_value *job,
                                  oa_invoke_options *options, oa_error **err) {
    oa_invoke_options fork = *options;
    fork.fork = oa_value_string(oa_value_get(job, "fork"));
    fork.fork_from = oa_value_string(oa_value_get(job, "fork_from"));
    if (!fork.fork || !fork.fork_from)
        return OA_OK;
    OA_AUTO(oa_value) origin = NULL;
    OA_AUTO(oa_error) refusal = NULL;
    oa_status status = oa__fork_origin(runner->graph, &fork, &origin, &refusal);
    if (status == OA_OK)
        status = oa__fork_check(runner->graph, origin, &refusal);
    if (status == OA_OK)
        *options = fork;
    bool is_trouble = status == OA_ERR_NOMEM || status == OA_ERR_IO || status == OA_ERR_TIMEOUT;
    return is_trouble ? oa__fail_again(err, refusal) : OA_OK;
}

/* `answered` is the signals for the calls that a vendor has answered, or NULL. */
static oa_status invoke(oa__runner *runner, const oa_value *job, const oa_value *record,
                        const oa_value *answered, oa__row_ending *ending, oa_error **err) {
    OA_AUTO(oa_value) labels = oa_value_ref(runner->labels);
    OA_TRY(oa_value_extend(&labels, oa_value_get(job, "labels"), err));
    oa_invoke_options options = {.metadata = oa_value_get(job, "metadata"),
                                 .labels = labels,
                                 .signals = record ? answered : NULL,
                                 .allow_file_paths = OA_ON,
                                 .take_over =
                                     oa__record_status(record) == OA__RUN_RUNNING ? OA_ON : OA_OFF,
                                 .cancel = runner->options.cancel};
    *(record ? &options.resume : &options.invocation_id) =
        oa_value_string(oa_value_get(job, "run_id"));
    if (!record)
        OA_TRY(fork_if_possible(runner, job, &options, err));
    const oa_value *input = options.fork ? NULL : oa_value_get(job, "input");
    OA_AUTO(oa_outcome) outcome = NULL;
    uint64_t shortages = oa__shortage_count();
    oa__waves *waves = runner->options.waves;
    __attribute__((cleanup(oa__vendor_queue_clear))) oa__vendor_queue queue =
        oa__waves_queue(waves);
    oa_status status = oa__graph_invoke(runner->graph, input, &options, waves ? &queue : NULL, NULL,
                                        &outcome, &ending->error);
    ending->is_postponed = oa__shortage_count() != shortages && may_be_shortage(ending->error);
    if (!outcome &&
        (status == OA_ERR_CONFLICT || status == OA_ERR_CANCELLED || ending->is_postponed))
        return OA_OK;
    if (!outcome)
        return oa__fail_again(err, ending->error);
    ending->cost =
        oa_value_float(oa_value_get(oa_outcome_usage(outcome), "cost")) - oa__row_cost_of(record);
    bool is_put_back = ending->is_postponed || oa__pause_for(ending->error);
    if (waves)
        OA_TRY(is_put_back ? oa__vendor_queue_keep(&queue, outcome, err)
                           : oa__vendor_queue_forget(&queue, outcome, err));
    if (status != OA_OK)
        OA_TRY(confirm(runner, job, record, outcome, ending, err));
    else
        ending->status = OA__ROW_COMPLETED;
    bool got_further = answered && oa_outcome_ending(outcome) == OA_SUSPENDED;
    if (ending->status == OA__ROW_COMPLETED || ending->status == OA__ROW_SUSPENDED || got_further)
        oa__failure_streak_end(&runner->streak);
    return OA_OK;
}

/* A failure comes back sooner than a reply, so the rows in flight have their say first. */
static oa_status pause_if_all_fail(oa__runner *runner, oa__row_ending *ending, oa_error **err) {
    oa_status status = OA_OK;
    pthread_rwlock_wrlock(&runner->running);
    if (oa__failure_streak_is_long(&runner->streak)) {
        ending->pause = OA__PAUSE_FAILING;
        status = oa__failure_streak_undo(&runner->streak, store_of(runner), err);
    }
    pthread_rwlock_unlock(&runner->running);
    return status;
}

/* Takes `running` for a row, unless the batch pauses. The streak is read under that lock, since a
 * row that began after the streak was undone would keep its failure. */
static oa_status start_or_pause(oa__runner *runner, bool is_alone, oa__row_ending *ending,
                                oa_error **err) {
    while (!ending->pause) {
        (is_alone ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&runner->running);
        if (!oa__failure_streak_is_long(&runner->streak))
            break;
        pthread_rwlock_unlock(&runner->running);
        OA_TRY(pause_if_all_fail(runner, ending, err));
    }
    return OA_OK;
}

/* `concurrency` is as it was when the row began. */
static void make_room(oa__runner *runner, size_t concurrency, oa__row_ending *ending) {
    oa__worker_pool_shrink(&runner->concurrency, concurrency);
    if (concurrency == 1 && ++runner->shortages >= MAX_SHORTAGES) {
        ending->pause = OA__PAUSE_RESOURCES;
        return;
    }
    runner->resting_until_ns = oa__deadline_after(AFTER_SHORTAGE_MS);
}

static void rest_after_shortage(const oa__runner *runner) {
    uint64_t until_ns = runner->resting_until_ns;
    uint64_t now_ns = until_ns ? oa__monotonic_ns() : 0;
    if (now_ns >= until_ns)
        return;
    oa_status ignored =
        oa_cancel_sleep(runner->options.cancel, (until_ns - now_ns) / OA__NS_PER_MS, NULL);
    (void)ignored;
}

oa_status oa__runner_run(oa__runner *runner, const oa_value *job, bool is_fresh,
                         oa__row_ending *ending, oa_error **err) {
    size_t concurrency = runner->concurrency;
    rest_after_shortage(runner);
    OA_AUTO(oa_value) record = NULL;
    if (!is_fresh || oa_value_int(oa_value_get(job, "epoch")) > 0)
        OA_TRY(load(runner, job, &record, err));
    OA_AUTO(oa_value) answered = NULL;
    OA_TRY(oa__waves_signals(runner->options.waves, record, &answered, err));
    if (!answered && has_ended(job, record)) {
        ending->status = oa__row_status_of(record);
        return OA_OK;
    }
    oa_status status = drop_incompatible(runner, job, &record, &ending->error);
    if (status)
        return status == OA_ERR_CONFLICT ? OA_OK : oa__fail_again(err, ending->error);
    bool is_suspect = oa__record_status(record) == OA__RUN_RUNNING &&
                      oa__record_tries(record) >= CRASHES_UNTIL_ALONE;
    OA_TRY(start_or_pause(runner, is_suspect, ending, err));
    if (ending->pause)
        return OA_OK;
    status = invoke(runner, job, record, answered, ending, err);
    pthread_rwlock_unlock(&runner->running);
    if (ending->is_postponed)
        make_room(runner, concurrency, ending);
    else
        runner->shortages = 0;
    return status;
}
