/* The worker's side of a cluster, behind oa_cluster_serve(). It watches the store for
 * announcements, loads the pipeline for each, and has consumer.c run the rows of those whose
 * files, models and servers are the same. */
#include "cluster/cluster.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/options.h"
#include "batch/changes.h"
#include "batch/spend.h"
#include "cluster/abandoned.h"
#include "cluster/announcement.h"
#include "cluster/consumer.h"
#include "cluster/sigpipe.h"
#include "pipeline/pipeline.h"

enum {
    WATCH_MS = 250,
    AFTER_TROUBLE_MS = 5000
};

typedef struct worker {
    const oa__queue_server *server;
    const char *pipeline_path;
    oa_pipeline_options loading;
    oa__batch_listener listener;
    const oa_cancel *cancel;
    uint64_t concurrency;
    oa_value *refusals; /* {BATCH: {execution, reason, until_ms}} */
    oa_value *seen;     /* {BATCH: execution}, for as long as its stream may exist */
} worker;

static void worker_clear(worker *self) {
    oa_value_free(self->refusals);
    oa_value_free(self->seen);
}

static oa__batch_record record_of(const worker *self, const char *id, const oa_value *execution) {
    oa__batch_record saved = {self->loading.store, .execution = oa_value_int(execution)};
    (void)snprintf(saved.id, sizeof saved.id, "%s", id);
    return saved;
}

/* The file is read again for each batch, whose budget and prompts are its own. */
static oa_status load(const worker *self, const oa__consumer_options *options,
                      const oa_value *announcement, oa_pipeline **out, oa_error **err) {
    const oa_value *limit = oa_value_get(announcement, "budget");
    const char *path = self->pipeline_path;
    oa_pipeline_options loading = self->loading;
    OA_AUTO(oa_budget) budget = NULL;
    if (oa_value_kind(limit) != OA_KIND_NULL) {
        oa__spend *spend = NULL;
        OA_TRY(oa__spend_new(oa_value_float(limit), &spend, &budget, err));
        oa__spend_attach(spend, options->saved, options->cancel);
        loading.budget = budget;
    }
    const oa_value *overrides = oa_value_get(announcement, "overrides");
    OA_TRY(oa__check_shared_overrides(overrides, err));
    /* Nothing in the store takes away the worker's own. If they differ, so do the sources. */
    if (oa_value_count(loading.overrides) == 0)
        loading.overrides = overrides;
    if (oa_value_get(announcement, "cache"))
        loading.cache = oa_value_bool(oa_value_get(announcement, "cache")) ? OA_ON : OA_OFF;
    OA_TRY(oa_pipeline_load(path, &loading, out, err));
    OA_AUTO(oa_value) difference = NULL;
    OA_TRY(oa__changed_sources(oa_value_get(announcement, "sources"), *out, &difference, err));
    if (difference)
        return oa_fail(err, OA_ERR_CONFLICT,
                       "the batch's pipeline \"%s\" is different from the worker's %s, in %s",
                       oa_value_string(oa_value_get(announcement, "pipeline")), path,
                       oa_value_string(difference));
    OA_AUTO(oa_value) pins = NULL;
    return oa_pipeline_pin_prompts(*out, oa_value_get(announcement, "prompts"), options->cancel,
                                   &pins, err);
}

static oa_status join_batch(const worker *self, const oa__queue *queue,
                            const oa__batch_record *saved, const oa_value *announcement,
                            oa_error **err) {
    oa__queue_depth depth = {0};
    oa_status status = oa__queue_measure(queue, &depth, err);
    if (status == OA_ERR_NOT_FOUND)
        return oa_error_wrap(err, status, "is this queue the batch's?");
    OA_AUTO(oa_value) halt = NULL;
    if (depth.left > 0)
        OA_TRY(oa__halt_read(saved, &halt, err));
    if (depth.left == 0 || halt)
        return status == OA_ERR_IO ? OA_OK : status;
    OA_AUTO(oa_cancel) cancel = oa_cancel_new(self->cancel, OA_UNLIMITED);
    OA_TRY(oa__made(cancel, err));
    OA_AUTO(oa_pipeline) pipeline = NULL;
    __attribute__((cleanup(oa__runner_close))) oa__runner runner = {0};
    oa__consumer_options options = {
        .queue = queue,
        .saved = saved,
        .runner = &runner,
        .listener = &self->listener,
        .cancel = cancel,
        .lease_ms = (uint64_t)oa_value_int(oa_value_get(announcement, "lease_ms"))};
    OA_TRY(load(self, &options, announcement, &pipeline, err));
    oa__runner_options running = {.pipeline = pipeline,
                                  .saved = saved,
                                  .cancel = cancel,
                                  .concurrency = self->concurrency,
                                  .max_failures =
                                      oa_value_int(oa_value_get(announcement, "max_failures")),
                                  .pins = oa_value_count(oa_value_get(announcement, "prompts"))};
    OA_TRY(oa__runner_open(&runner, running, err));
    return oa__consumer_run(&options, err);
}

/* The file may be put right, or a backend may come back, so no refusal is final. */
static oa_status refuse(worker *self, const oa__queue *queue, const oa__batch_record *saved,
                        const oa_value *earlier, const char *reason, oa_error **err) {
    OA_AUTO(oa_value) refusal =
        oa_value_pack("{s:I, s:s, s:I}", "execution", saved->execution, "reason", reason,
                      "until_ms", (int64_t)oa__cluster_now_ms() + AFTER_TROUBLE_MS);
    OA_TRY(oa__made(refusal, err));
    char context[OA__BATCH_KEY_SIZE];
    (void)snprintf(context, sizeof context, "refusing batch %s", saved->id);
    if (!oa_value_equal(oa_value_get(earlier, "reason"), oa_value_get(refusal, "reason")))
        oa__send_failure(&self->listener, context, reason);
    oa__queue_notify(queue,
                     oa_value_pack("{s:s, s:s}", "topic", OA__QUEUE_REFUSAL, "text", reason));
    return oa_value_set(&self->refusals, saved->id, refusal, err);
}

static oa_status consider(const char *id, const oa_value *announcement, void *data,
                          oa_error **err) {
    worker *self = data;
    const oa_value *execution = oa_value_get(announcement, OA__EXECUTION_KEY);
    oa__batch_record saved = record_of(self, id, execution);
    if (execution)
        OA_TRY(oa_value_set(&self->seen, id, execution, err));
    const oa_value *refusal = oa_value_get(self->refusals, saved.id);
    if (oa_value_int(oa_value_get(refusal, "execution")) != saved.execution)
        refusal = NULL;
    if (oa_value_int(oa_value_get(refusal, "until_ms")) > (int64_t)oa__cluster_now_ms() ||
        oa_cancel_check(self->cancel, NULL) != OA_OK)
        return OA_OK;
    oa__queue queue = oa__queue_of(self->server, &saved);
    OA_AUTO(oa_error) problem = NULL;
    oa_status status = join_batch(self, &queue, &saved, announcement, &problem);
    if (status == OA_OK || status == OA_ERR_CANCELLED || oa__announcement_is_withdrawn(&saved))
        return OA_OK;
    return refuse(self, &queue, &saved, refusal, oa_error_summary(problem), err);
}

static oa_status clear_abandoned(worker *self, oa_error **err) {
    OA_AUTO(oa_value) seen = oa_value_ref(self->seen);
    for (size_t i = 0; i < oa_value_count(seen); i++) {
        const char *id = oa_value_string(oa_value_key_at(seen, i));
        oa__batch_record saved = record_of(self, id, oa_value_at(seen, i));
        if (oa_cancel_check(self->cancel, NULL) == OA_OK &&
            oa__abandoned_queue_clear(self->server, &saved))
            OA_TRY(oa_value_remove(&self->seen, id, err));
    }
    return OA_OK;
}

static oa_status watch(worker *self, oa_error **err) {
    for (uint64_t wait_ms = 0; oa_cancel_sleep(self->cancel, wait_ms, NULL) == OA_OK;) {
        OA_TRY(oa__queue_check(self->server, err));
        OA_AUTO(oa_error) problem = NULL;
        oa_status status = oa__documents_visit(self->loading.store, OA__BATCH_ANNOUNCEMENTS, NULL,
                                               consider, self, &problem);
        if (status == OA_OK)
            status = clear_abandoned(self, &problem);
        if (status != OA_OK)
            oa__log(OA_LOG_WARNING, "%s", oa_error_summary(problem));
        wait_ms = status == OA_OK ? WATCH_MS : AFTER_TROUBLE_MS;
    }
    return OA_OK;
}

oa_status oa_cluster_serve_sized(oa_cluster *cluster, const char *pipeline_path,
                                 const oa_worker_options *options, size_t size,
                                 size_t pipeline_size, oa_error **err) {
    oa_worker_options known;
    OA_TRY(OA__READ_OPTIONS(known, options, size, err));
    __attribute__((cleanup(worker_clear))) worker self = {.server = &cluster->server,
                                                          .pipeline_path = pipeline_path,
                                                          .listener = {known.on_event, known.data},
                                                          .cancel = known.cancel};
    OA_TRY(OA__READ_OPTIONS(self.loading, known.pipeline, pipeline_size, err));
    OA_TRY(oa__runner_concurrency(known.concurrency, &self.concurrency, err));
    if (!pipeline_path || !self.loading.store)
        return oa_fail(err, OA_ERR_INVALID,
                       "a worker needs the pipeline file and the store of its batches");
    OA__WITHOUT_SIGPIPE();
    return watch(&self, err);
}
