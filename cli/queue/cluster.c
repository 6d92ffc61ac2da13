/* The side of `oa batch --queue`: it publishes rows and watches, and runs none. */
#include "cluster.h"

#include "clock.h"
#include "jetstream.h"
#include "offer.h"
#include "stores.h"
#include "terminal/terminal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    LOOK_MS = 200,
    /* How long the server may stay away before the batch gives up. */
    MAX_OUTAGE_MS = 120000,
    NO_WORKER_MS = 5000
};

struct batch_cluster {
    queue_server server;
    row_queue queue;
    uint64_t lease_ms;
    batch_state *batch;
    natsSubscription *notices;
    oa_value *topics; /* the keys of a map: those of the notices that have been shown */
    oa_value *halt;
    batch_progress progress;
    int64_t published;
    queue_depth depth;
    uint64_t looked_ms, answered_ms;
    bool has_asked_for_workers;
};

oa_status cluster_open(const cli_arguments *arguments, batch_cluster **out, oa_error **err) {
    uint64_t lease_s = CLUSTER_DEFAULT_LEASE_S;
    OA_TRY(cli_read_count(arguments, "lease", &lease_s, err));
    if (lease_s > CLUSTER_MAX_LEASE_S)
        return oa_fail(err, OA_ERR_LIMIT, "--lease can be at most %d", CLUSTER_MAX_LEASE_S);
    if (cli_wants_no_store(arguments))
        return oa_fail(err, OA_ERR_INVALID, "--queue needs a store that the workers share");
    OA_AUTO(batch_cluster) cluster = calloc(1, sizeof *cluster);
    OA_TRY(cli_made(cluster, err));
    cluster->lease_ms = lease_s * 1000;
    OA_TRY(queue_connect(&cluster->server, cli_value(arguments, "queue"), err));
    if (cli_value(arguments, "concurrency"))
        cli_say("oa: warning: with --queue, it is each worker's own --concurrency that counts");
    *out = OA_MOVE(cluster);
    return OA_OK;
}

void batch_cluster_free(batch_cluster *cluster) {
    if (!cluster)
        return;
    oa_value_free(cluster->topics);
    oa_value_free(cluster->halt);
    natsSubscription_Destroy(cluster->notices);
    queue_disconnect(&cluster->server);
    free(cluster);
}

static bool is_stopped(const batch_cluster *self) {
    return self->halt || oa_cancel_check(self->batch->cancel, NULL) != OA_OK;
}

/* Passes over a failure of the server's, unless it has lasted too long. */
static oa_status bear(batch_cluster *self, oa_status status, oa_error **err) {
    if (status == OA_OK)
        self->answered_ms = cli_now_ms();
    OA_TRY(queue_check(&self->server, err));
    return status == OA_ERR_IO && cli_now_ms() - self->answered_ms < MAX_OUTAGE_MS ? OA_OK : status;
}

static void take_notice(batch_cluster *self, const oa_value *notice) {
    self->progress.failed += oa_value_bool(oa_value_get(notice, "failed"));
    self->progress.spent += oa_value_float(oa_value_get(notice, "cost"));
    const char *topic = cli_text_at(notice, "topic");
    const char *text = cli_text_at(notice, "text");
    if (!topic || !text || oa_value_get(self->topics, topic) ||
        oa_value_set(&self->topics, topic, oa_value_new_null(), NULL) != OA_OK)
        return;
    progress_erase(&self->progress);
    cli_say("oa: %s: %s", strcmp(topic, QUEUE_REFUSAL) ? "on a worker" : "a worker refuses", text);
}

static void read_notices(batch_cluster *self) {
    natsMsg *message = NULL;
    while (natsSubscription_NextMsg(&message, self->notices, 0) == NATS_OK) {
        OA_AUTO(oa_value) notice = NULL;
        if (queue_read_message(message, &notice, NULL) == OA_OK)
            take_notice(self, notice);
        natsMsg_Destroy(message);
    }
}

static void ask_for_workers(batch_cluster *self) {
    if (self->has_asked_for_workers || self->progress.done > 0 || self->depth.held > 0 ||
        cli_now_ms() - self->progress.started_ms < NO_WORKER_MS)
        return;
    self->has_asked_for_workers = true;
    progress_erase(&self->progress);
    cli_say("Waiting for an `oa worker` with the same pipeline file, --queue and --store.");
}

static oa_status look(batch_cluster *self, oa_error **err) {
    oa_status status = queue_measure(&self->queue, &self->depth, err);
    if (status == OA_OK && self->published - self->depth.left > self->progress.done)
        self->progress.done = self->published - self->depth.left;
    read_notices(self);
    if (!self->halt) /* after measuring, since a worker writes it before it acknowledges */
        self->halt = offer_read_halt(&self->batch->ledger);
    ask_for_workers(self);
    progress_show(&self->progress);
    self->looked_ms = cli_now_ms();
    return bear(self, status, err);
}

static oa_status rest_and_look(batch_cluster *self, oa_error **err) {
    return oa_cancel_sleep(self->batch->cancel, LOOK_MS, NULL) == OA_OK ? look(self, err) : OA_OK;
}

static oa_status try_to_publish(batch_cluster *self, const oa_value *job, oa_error **err) {
    oa_status status = queue_publish(&self->queue, job, err);
    if (status != OA_ERR_LIMIT)
        return status;
    OA_AUTO(oa_value) ticket = NULL;
    OA_TRY(offer_deposit(&self->batch->ledger, job, &ticket, err));
    return queue_publish(&self->queue, ticket, err);
}

static oa_status publish(batch_cluster *self, const oa_value *job, oa_error **err) {
    uint64_t started_ms = cli_now_ms();
    while (!is_stopped(self)) {
        oa_status status = try_to_publish(self, job, err);
        if (status == OA_OK) {
            self->published++;
            break;
        }
        if (status != OA_ERR_IO || cli_now_ms() - started_ms >= MAX_OUTAGE_MS)
            return oa_error_wrap(err, status, "cannot publish row %" PRId64,
                                 oa_value_int(oa_value_get(job, "row")));
        OA_TRY(rest_and_look(self, err));
    }
    return OA_OK;
}

static oa_status publish_and_wait(batch_cluster *self, oa_error **err) {
    while (!is_stopped(self)) {
        OA_AUTO(oa_value) job = NULL;
        OA_TRY(batch_next_job(self->batch, &job, err));
        if (!job)
            break;
        OA_TRY(publish(self, job, err));
        if (cli_now_ms() - self->looked_ms >= LOOK_MS)
            OA_TRY(look(self, err));
    }
    for (self->depth.left = self->published; self->depth.left > 0 && !is_stopped(self);)
        OA_TRY(rest_and_look(self, err));
    return OA_OK;
}

/* Rows that were running at a halt get one lease in which to reach the output. */
static oa_status wind_down(batch_cluster *self, oa_error **err) {
    uint64_t deadline_ms = cli_now_ms() + self->lease_ms;
    do
        OA_TRY(rest_and_look(self, err));
    while (self->depth.held > 0 && cli_now_ms() < deadline_ms &&
           oa_cancel_check(self->batch->cancel, NULL) == OA_OK);
    int64_t reason = oa_value_int(oa_value_get(self->halt, "reason"));
    if (reason <= OA_STOP_NONE || reason > OA_STOP_BUDGET)
        return oa_fail(err, OA_ERR_FAILED, "a worker stopped the batch: %s",
                       cli_text_at(self->halt, "message"));
    self->batch->stop_reason = (oa_stop_reason)reason;
    return OA_OK;
}

static oa_status make_offer(batch_cluster *self, oa_error **err) {
    const batch_state *batch = self->batch;
    const batch_ledger *ledger = &batch->ledger;
    const oa_value *pipeline = oa_pipeline_describe(batch->pipeline);
    OA_AUTO(oa_value) offer = oa_value_pack(
        "{s:I, s:v, s:v, s:v, s:v, s:I}", "sitting", ledger->sitting, "pipeline",
        oa_value_get(pipeline, "name"), "fingerprint", oa_value_get(pipeline, "fingerprint"),
        "prompts", oa_value_get(ledger->entry, "prompts"), "budget",
        oa_value_get(ledger->entry, "budget"), "lease_ms", (int64_t)self->lease_ms);
    OA_TRY(cli_made(offer, err));
    OA_TRY(queue_create(&self->queue, self->lease_ms, err));
    OA_TRY(queue_listen(&self->queue, &self->notices, err));
    return ledger_put(ledger->store, LEDGER_OFFERS, ledger->id, offer, err);
}

static oa_status hand_out(batch_cluster *self, oa_error **err) {
    self->progress = progress_start(self->batch->before.due, self->batch->spent_before);
    self->answered_ms = cli_now_ms();
    OA_TRY(make_offer(self, err));
    OA_TRY(publish_and_wait(self, err));
    return self->halt ? wind_down(self, err) : OA_OK;
}

static oa_status clear(const batch_cluster *self, oa_error **err) {
    OA_TRY(offer_withdraw(&self->batch->ledger, err));
    return queue_delete(&self->queue, err);
}

oa_status cluster_run(batch_cluster *cluster, batch_state *batch, oa_error **err) {
    cluster->batch = batch;
    cluster->queue = queue_of(&cluster->server, &batch->ledger);
    /* What an earlier sitting published may be stale, and whatever is due is published anew. */
    OA_TRY(clear(cluster, err));
    if (batch->before.due == 0)
        return OA_OK;
    oa_status status = hand_out(cluster, err);
    progress_erase(&cluster->progress);
    OA_AUTO(oa_error) problem = NULL;
    if (clear(cluster, &problem) != OA_OK)
        cli_say("oa: warning: the stream %s stays until this command is repeated: %s",
                cluster->queue.stream, oa_error_summary(problem));
    return status;
}
