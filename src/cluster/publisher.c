/* The batch's side of a cluster, behind oa_cluster_run_batch(). It announces the batch, publishes
 * the rows that are due and watches the queue empty, all on the host's thread. It runs no row
 * itself. */
#include "cluster/cluster.h"

#include "base/error.h"
#include "base/log.h"
#include "base/memory.h"
#include "batch/batch.h"
#include "cluster/announcement.h"
#include "cluster/sigpipe.h"
#include "graph/build/definition.h"
#include "pipeline/pipeline.h"

#include <inttypes.h>
#include <string.h>

enum {
    LOOK_MS = 200,
    /* How long the server may stay away before the batch gives up. */
    MAX_OUTAGE_MS = 120000,
    NO_WORKER_MS = 5000
};

typedef struct publisher {
    oa__queue queue;
    uint64_t lease_ms;
    oa_batch *batch;
    natsSubscription *notices;
    oa_value *topics; /* the keys of a map: those of the notices that have been shown */
    oa_value *halt;
    oa__batch_progress progress;
    int64_t published;
    oa__queue_depth depth;
    uint64_t started_ms, looked_ms, answered_ms;
    bool has_asked_for_workers;
    bool was_cleared; /* by a worker, while this command was silent and had lost its lease */
} publisher;

static void publisher_clear(publisher *self) {
    oa_value_free(self->topics);
    oa_value_free(self->halt);
    natsSubscription_Destroy(self->notices);
}

static bool is_stopped(const publisher *self) {
    return self->halt || self->was_cleared || oa_cancel_check(self->batch->cancel, NULL) != OA_OK;
}

/* Passes over a failure of the server's, unless it has lasted too long. */
static oa_status tolerate_outage(publisher *self, oa_status status, oa_error **err) {
    if (status == OA_OK)
        self->answered_ms = oa__cluster_now_ms();
    OA_TRY(oa__queue_check(self->queue.server, err));
    return status == OA_ERR_IO && oa__cluster_now_ms() - self->answered_ms < MAX_OUTAGE_MS ? OA_OK
                                                                                           : status;
}

static void take_notice(publisher *self, const oa_value *notice) {
    self->progress.failed += oa_value_bool(oa_value_get(notice, "failed"));
    self->progress.spent += oa_value_float(oa_value_get(notice, "cost"));
    const char *topic = oa_value_string(oa_value_get(notice, "topic"));
    const char *text = oa_value_string(oa_value_get(notice, "text"));
    if (!topic || !text || oa_value_get(self->topics, topic) ||
        oa_value_set(&self->topics, topic, oa_value_new_null(), NULL) != OA_OK)
        return;
    oa__send_failure(&self->batch->listener,
                     strcmp(topic, OA__QUEUE_REFUSAL) ? "on a worker" : "a worker refuses", text);
}

static void read_notices(publisher *self) {
    natsMsg *message = NULL;
    while (natsSubscription_NextMsg(&message, self->notices, 0) == NATS_OK) {
        OA_AUTO(oa_value) notice = NULL;
        if (oa__queue_read_message(message, &notice, NULL) == OA_OK)
            take_notice(self, notice);
        natsMsg_Destroy(message);
    }
}

static void ask_for_workers(publisher *self) {
    if (self->has_asked_for_workers || self->progress.done > 0 || self->depth.held > 0 ||
        oa__cluster_now_ms() - self->started_ms < NO_WORKER_MS)
        return;
    self->has_asked_for_workers = true;
    oa__send_notice(&self->batch->listener,
                    "Waiting for an `oa worker` with the same pipeline file, queue and store.");
}

static oa_status look(publisher *self, oa_error **err) {
    oa_status status = oa__queue_measure(&self->queue, &self->depth, err);
    if (status == OA_ERR_NOT_FOUND && oa__announcement_is_withdrawn(&self->batch->saved)) {
        self->was_cleared = true;
        self->depth = (oa__queue_depth){0};
        return OA_OK;
    }
    if (status == OA_OK && self->published - self->depth.left > self->progress.done)
        self->progress.done = self->published - self->depth.left;
    read_notices(self);
    if (!self->halt) /* after measuring, since a worker writes it before it acknowledges */
        OA_TRY(oa__halt_read(&self->batch->saved, &self->halt, err));
    ask_for_workers(self);
    oa__send_progress(&self->batch->listener, self->progress, false);
    if (oa__batch_refresh_is_due(self->batch, self->progress.done))
        OA_TRY(oa__batch_refresh_output(self->batch, self->progress.done, err));
    self->looked_ms = oa__cluster_now_ms();
    return tolerate_outage(self, status, err);
}

static oa_status rest_and_look(publisher *self, oa_error **err) {
    return oa_cancel_sleep(self->batch->cancel, LOOK_MS, NULL) == OA_OK ? look(self, err) : OA_OK;
}

static oa_status try_to_publish(publisher *self, const oa_value *job, oa_error **err) {
    oa_status status = oa__queue_publish(&self->queue, job, err);
    if (status != OA_ERR_LIMIT)
        return status;
    OA_AUTO(oa_value) reference = NULL;
    OA_TRY(oa__large_job_save(&self->batch->saved, job, &reference, err));
    return oa__queue_publish(&self->queue, reference, err);
}

static oa_status publish(publisher *self, const oa_value *job, oa_error **err) {
    uint64_t started_ms = oa__cluster_now_ms();
    while (!is_stopped(self)) {
        oa_status status = try_to_publish(self, job, err);
        if (status == OA_OK) {
            self->published++;
            break;
        }
        if (status != OA_ERR_IO || oa__cluster_now_ms() - started_ms >= MAX_OUTAGE_MS)
            return oa_error_wrap(err, status, "cannot publish row %" PRId64,
                                 oa_value_int(oa_value_get(job, "row")));
        OA_TRY(rest_and_look(self, err));
    }
    return OA_OK;
}

static oa_status publish_and_wait(publisher *self, oa_error **err) {
    while (!is_stopped(self)) {
        OA_AUTO(oa_value) job = NULL;
        OA_TRY(oa__batch_next_job(self->batch, &job, err));
        if (!job)
            break;
        OA_TRY(publish(self, job, err));
        if (oa__cluster_now_ms() - self->looked_ms >= LOOK_MS)
            OA_TRY(look(self, err));
    }
    for (self->depth.left = self->published; self->depth.left > 0 && !is_stopped(self);)
        OA_TRY(rest_and_look(self, err));
    return OA_OK;
}

/* Rows that were running at a halt get one lease in which to reach the output. */
static oa_status wind_down(publisher *self, oa_error **err) {
    uint64_t deadline_ms = oa__cluster_now_ms() + self->lease_ms;
    do
        OA_TRY(rest_and_look(self, err));
    while (self->depth.held > 0 && oa__cluster_now_ms() < deadline_ms &&
           oa_cancel_check(self->batch->cancel, NULL) == OA_OK);
    int64_t pause = oa_value_int(oa_value_get(self->halt, "pause"));
    if (pause <= OA__PAUSE_NONE || pause >= OA__PAUSES)
        return oa_fail(err, OA_ERR_FAILED, "a worker stopped the batch: %s",
                       oa_value_string(oa_value_get(self->halt, "message")));
    self->batch->pause = (oa__pause)pause;
    return OA_OK;
}

static oa_status announce(publisher *self, oa_error **err) {
    const oa_batch *batch = self->batch;
    const oa__batch_record *saved = &batch->saved;
    const oa_value *pipeline = oa_pipeline_describe(batch->pipeline);
    OA_AUTO(oa_value) announcement = oa_value_pack(
        "{s:I, s:v, s:v, s:v, s:v, s:I, s:I}", OA__EXECUTION_KEY, saved->execution, "pipeline",
        oa_value_get(pipeline, "name"), "sources", oa_value_get(pipeline, "sources"), "prompts",
        oa_value_get(saved->entry, "prompts"), "budget", oa_value_get(saved->entry, "budget"),
        "max_failures", batch->max_failures, "lease_ms", (int64_t)self->lease_ms);
    OA_TRY(oa__made(announcement, err));
    const oa_value *overrides = oa__pipeline_overrides(batch->pipeline);
    if (overrides)
        OA_TRY(oa_value_set(&announcement, "overrides", overrides, err));
    /* An evaluation decides this for its workers. For any other batch, each does for itself. */
    bool caches = oa_pipeline_graph(batch->pipeline)->calls.cache == OA_ON;
    if (batch->table.given)
        OA_TRY(oa_value_set(&announcement, "cache", oa_value_new_bool(caches), err));
    OA_TRY(oa__queue_create(&self->queue, self->lease_ms, err));
    OA_TRY(oa__queue_listen(&self->queue, &self->notices, err));
    return oa__document_put(saved->store, OA__BATCH_ANNOUNCEMENTS, saved->id, announcement, err);
}

static oa_status hand_out(publisher *self, oa_error **err) {
    self->progress = (oa__batch_progress){.total = self->batch->before.due,
                                          .spent = self->batch->spent_before,
                                          .started_ns = oa__monotonic_ns()};
    self->started_ms = self->answered_ms = oa__cluster_now_ms();
    OA_TRY(announce(self, err));
    OA_TRY(publish_and_wait(self, err));
    return self->halt ? wind_down(self, err) : OA_OK;
}

static oa_status clear(const publisher *self, oa_error **err) {
    OA_TRY(oa__announcement_withdraw(&self->batch->saved, err));
    return oa__queue_delete(&self->queue, err);
}

static oa_status run_on_workers(oa_batch *batch, void *data, oa_error **err) {
    const oa_cluster *cluster = data;
    __attribute__((cleanup(publisher_clear)))
    publisher self = {.queue = oa__queue_of(&cluster->server, &batch->saved),
                      .lease_ms = cluster->lease_ms,
                      .batch = batch};
    /* What an earlier execution published may be stale, and whatever is due is published anew. */
    OA_TRY(clear(&self, err));
    if (batch->before.due == 0)
        return OA_OK;
    OA_AUTO(oa_error) trouble = NULL;
    oa_status status = hand_out(&self, &trouble);
    oa__send_progress(&batch->listener, self.progress, true);
    OA_AUTO(oa_error) problem = NULL;
    /* Without the store, it is the end of the stream that stops the workers. */
    if ((status != OA_OK && oa__is_store_outage(trouble) ? oa__queue_delete(&self.queue, &problem)
                                                         : clear(&self, &problem)) != OA_OK)
        oa__log(OA_LOG_WARNING, "the stream %s stays until this command is repeated: %s",
                self.queue.stream, oa_error_summary(problem));
    return status == OA_OK ? OA_OK : oa__fail_again(err, trouble);
}

oa_status oa_cluster_run_batch(oa_cluster *cluster, oa_batch *batch, oa_value **summary,
                               oa_error **err) {
    *summary = NULL;
    if (!batch->has_store)
        return oa_fail(err, OA_ERR_INVALID,
                       "a batch on a cluster needs a store that the workers share");
    if (batch->waves)
        return oa_fail(err, OA_ERR_INVALID,
                       "a batch that uses or has used vendors' batch APIs runs on one machine");
    OA_TRY(oa__check_shared_overrides(oa__pipeline_overrides(batch->pipeline), err));
    OA__WITHOUT_SIGPIPE();
    return oa__batch_execute(batch, run_on_workers, cluster, summary, err);
}
