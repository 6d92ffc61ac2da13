/* Finds the models whose calls can be batched, and takes a batch from one pass over its rows to the
 * next: submit, wait, collect. open.c and local.c call it, on the host's thread. A failure here
 * ends the execution and leaves every wave for the next to collect. */
#include "batch/waves/wave_record.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/random.h"
#include "batch/batch.h"
#include "graph/calls/replaying.h"
#include "llm/wires/wire.h"
#include "pipeline/pipeline.h"
#include "provider/failure.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    MIN_POLL_MS = 50,
    MAX_POLL_MS = 60000,
    POLLS_PER_DOUBLING = 4,
    BACKOFF_MS = 500,
    MAX_FAILED_POLLS = 16, /* in a row, which outlasts an outage of some minutes */
    MAX_FAILED_POLLS_WITHOUT_WAITING = 3,
    MAX_FAILED_SUBMISSIONS = 5
};

void oa__waves_free(oa__waves *waves) {
    if (!waves)
        return;
    for (size_t i = 0; i < waves->route_count; i++)
        oa__buffer_free(&waves->routes[i].path);
    oa__free(waves->routes);
    oa__free(waves);
}
OA_DEFINE_AUTO(oa__waves);

/* Canned replies cost nothing and are the same each time, so they answer at once. */
static oa_status add_route(oa__waves *waves, const char *name, const oa__model_layer *model,
                           oa_error **err) {
    if (!model || oa__model_layer_provider(model)->is_canned)
        return OA_OK;
    oa__vendor_route *route = &waves->routes[waves->route_count++];
    route->name = name;
    OA_AUTO(oa_error) refusal = NULL;
    if (oa__wire_find_route(model, route, &refusal) != OA_ERR_UNSUPPORTED)
        return oa__fail_again(err, refusal);
    waves->route_count--;
    if (!waves->submits)
        return OA_OK;
    return oa_fail(err, OA_ERR_INVALID,
                   "the model \"%s\" has no batch API, since %s: leave out --provider-batch, or "
                   "use a model at OpenAI, Anthropic or Gemini",
                   name, oa_error_summary(refusal));
}

static oa_status check_options(const oa_batch *batch, const oa_pipeline_options *loading,
                               oa_error **err) {
    if (!batch->is_dry_run && (!batch->has_store || !batch->output_path))
        return oa_fail(
            err, OA_ERR_INVALID,
            "--provider-batch needs a store and an output, by which its calls are found again");
    if (loading->budget != batch->budget)
        return oa_fail(
            err, OA_ERR_INVALID,
            "with --provider-batch, give the budget to the batch and not to its pipeline");
    if (oa__recording_replays(loading->recording))
        return oa_fail(
            err, OA_ERR_INVALID,
            "a replay reaches no vendor, so it cannot serve a batch that uses --provider-batch");
    return OA_OK;
}

bool oa__waves_are_used(const oa_batch *batch, const oa_batch_options *options) {
    return oa__switch_is_on(options->provider_batch, false) ||
           oa_value_bool(oa_value_get(batch->saved.entry, OA__HAS_WAVES_KEY));
}

oa_status oa__waves_open(oa_batch *batch, const oa_batch_options *options,
                         const oa_pipeline_options *loading, oa__waves **out, oa_error **err) {
    bool submits = oa__switch_is_on(options->provider_batch, false);
    bool waits = !oa__switch_is_on(options->no_wait, false);
    if (!oa__waves_are_used(batch, options))
        return waits ? OA_OK : oa_fail(err, OA_ERR_INVALID, "--no-wait needs --provider-batch");
    OA_TRY(check_options(batch, loading, err));
    OA_AUTO(oa__waves) waves = OA__NEW(oa__waves);
    OA_TRY(oa__made(waves, err));
    const oa_value *names = oa__pipeline_model_names(batch->pipeline);
    *waves = (oa__waves){batch, oa__calloc(oa_value_count(names) + 1, sizeof(oa__vendor_route)),
                         .submits = submits, .waits = waits};
    OA_TRY(oa__made(waves->routes, err));
    for (size_t i = 0; i < oa_value_count(names); i++)
        OA_TRY(add_route(waves, oa_value_string(oa_value_key_at(names, i)),
                         oa__pipeline_chat_model(batch->pipeline, i), err));
    OA_TRY(oa__waves_tally(waves, err));
    *out = OA_MOVE(waves);
    return OA_OK;
}

/* Rests after a failure that may pass, and else fails with it. */
static oa_status rest(const oa__waves *waves, const oa_error *failure, uint32_t failures,
                      uint32_t most, oa_error **err) {
    if (!oa__is_vendors_failure(failure) || !oa_error_is_transient(failure) || failures >= most)
        return oa__fail_again(err, failure);
    if (failures == 1)
        oa__send_failure(&waves->batch->listener, "the vendor's batch API will be tried again",
                         oa_error_summary(failure));
    uint64_t own_ms = oa__backoff_ms(failures - 1, BACKOFF_MS, MAX_POLL_MS);
    return oa_cancel_sleep(waves->batch->cancel, MAX(own_ms, oa__error_retry_after_ms(failure)),
                           err);
}

static oa_status collect(oa__waves *waves, bool *has_news, oa_error **err) {
    uint32_t most = waves->waits ? MAX_FAILED_POLLS : MAX_FAILED_POLLS_WITHOUT_WAITING;
    for (uint32_t failures = 1;; failures++) {
        OA_AUTO(oa_error) failure = NULL;
        if (oa__waves_collect(waves, has_news, &failure) == OA_OK)
            return OA_OK;
        OA_TRY(rest(waves, failure, failures, most, err));
    }
}

/* Asks ever more rarely, so that a short wait is noticed soon and a long one costs few requests. */
static oa_status await_news(oa__waves *waves, int64_t done, oa_error **err) {
    oa_batch *batch = waves->batch;
    batch->refresh.due_ns = 0;
    if (oa__batch_refresh_is_due(batch, done))
        OA_TRY(oa__batch_refresh_output(batch, done, err));
    oa__send_notice(&batch->listener,
                    "Waiting for %" PRId64 " call%s, which may take a day. If this is stopped, "
                    "running the batch again collects them.",
                    waves->open_calls, waves->open_calls == 1 ? "" : "s");
    uint64_t began_ns = oa__monotonic_ns();
    for (bool has_news = false; !has_news;) {
        uint64_t wait_ms = (oa__monotonic_ns() - began_ns) / OA__NS_PER_MS / POLLS_PER_DOUBLING;
        OA_TRY(oa_cancel_sleep(batch->cancel, MIN(MAX(wait_ms, MIN_POLL_MS), MAX_POLL_MS), err));
        OA_TRY(collect(waves, &has_news, err));
    }
    return OA_OK;
}

/* Sets `*again` if the rows are to be looked at before any wait. */
static oa_status submit(oa__waves *waves, double recorded, bool *again, oa_error **err) {
    double spent = 0;
    OA_TRY(oa__spend_by_now(&waves->batch->saved, recorded, &spent, err));
    OA_AUTO(oa_error) failure = NULL;
    if (oa__waves_submit(waves, spent, again, &failure) != OA_OK) {
        OA_TRY(rest(waves, failure, ++waves->failed_submissions, MAX_FAILED_SUBMISSIONS, err));
        *again = true;
    }
    return oa__waves_tally(waves, err);
}

static oa_status advance(oa__waves *waves, int64_t done, bool *has_jobs, oa_error **err) {
    oa_batch *batch = waves->batch;
    bool has_news = false;
    if (!waves->has_polled)
        OA_TRY(collect(waves, &has_news, err));
    for (;;) {
        __attribute__((cleanup(oa__batch_counts_clear))) oa__batch_counts counts = {0};
        OA_TRY(oa__batch_add_answered_rows(batch, &counts, err));
        /* A row whose file has gone is due and gets no job, and must not hold up the others. */
        bool are_stuck = waves->has_offered_jobs && waves->jobs_at_offer == batch->jobs;
        *has_jobs = waves->has_offered_jobs = counts.due > 0 && !are_stuck;
        waves->jobs_at_offer = batch->jobs;
        if (*has_jobs)
            return OA_OK;
        bool again = false;
        if (waves->submits)
            OA_TRY(submit(waves, counts.cost, &again, err));
        if (again)
            continue;
        if (waves->open == 0 || !waves->waits)
            return OA_OK;
        OA_TRY(await_news(waves, done, err));
    }
}

oa_status oa__waves_advance(oa__waves *waves, int64_t done, bool *has_jobs, oa_error **err) {
    oa_batch *batch = waves->batch;
    OA_AUTO(oa_error) failure = NULL;
    oa_status status = advance(waves, done, has_jobs, &failure);
    if (status == OA_ERR_NOMEM ||
        (!oa__is_vendors_failure(failure) && oa__is_store_outage(failure)))
        return oa__fail_again(err, failure);
    OA_TRY(oa__waves_tally(waves, err));
    if (status == OA_OK || oa_cancel_check(batch->cancel, NULL) != OA_OK)
        return OA_OK;
    batch->pause = oa__pause_for(failure);
    if (!batch->pause && !oa__is_vendors_failure(failure))
        return oa__fail_again(err, failure);
    if (!batch->pause)
        batch->pause = OA__PAUSE_VENDOR;
    oa__send_event(&batch->listener, OA_BATCH_FAILURE, NULL, failure);
    return OA_OK;
}
