/* The side of `oa batch --queue`: it publishes rows and watches, and runs none. */
#include "cluster.h"

#include "clock.h"
#include "jetstream.h"
#include "stores.h"
#include "terminal.h"

#include <stdlib.h>

enum {
    LOOK_MS = 200,
    /* How long the server may stay away before the batch gives up. */
    PATIENCE_MS = 120000,
    NO_WORKER_MS = 5000
};

struct batch_cluster {
    row_queue queue;
    uint64_t lease_ms;
    batch_state *batch;
    char stream[LEDGER_KEY_SIZE];
    natsSubscription *notices;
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
    if (!cluster)
        return cli_made(NULL, err);
    cluster->lease_ms = lease_s * 1000;
    OA_TRY(queue_connect(&cluster->queue, cli_value(arguments, "queue"), err));
    *out = OA_MOVE(cluster);
    return OA_OK;
}

void batch_cluster_free(batch_cluster *cluster) {
    if (!cluster)
        return;
    natsSubscription_Destroy(cluster->notices);
    queue_close(&cluster->queue);
    free(cluster);
}

static bool is_stopped(const batch_cluster *self) {
    return self->batch->stop_reason || oa_cancel_check(self->batch->cancel, NULL) != OA_OK;
}

/* Passes over a failure of the server's, unless it has lasted too long. */
static oa_status bear(batch_cluster *self, oa_status status) {
    if (status == OA_OK)
        self->answered_ms = cli_now_ms();
    return status == OA_ERR_IO && cli_now_ms() - self->answered_ms < PATIENCE_MS ? OA_OK : status;
}

static void read_notices(batch_cluster *self) {
    natsMsg *message = NULL;
    while (natsSubscription_NextMsg(&message, self->notices, 0) == NATS_OK) {
        OA_AUTO(oa_value) notice = NULL;
        if (queue_read_message(message, &notice, NULL) == OA_OK) {
            self->progress.failed += oa_value_bool(oa_value_get(notice, "failed"));
            self->progress.spent += oa_value_float(oa_value_get(notice, "cost"));
        }
        natsMsg_Destroy(message);
    }
}

/* If the store is away, the workers wait for it, and so can this. */
static void read_pause(batch_cluster *self) {
    batch_state *batch = self->batch;
    char key[LEDGER_KEY_SIZE];
    (void)snprintf(key, sizeof key, QUEUE_PAUSE, batch->ledger.id, batch->ledger.sitting);
    OA_AUTO(oa_value) pause = NULL;
    if (batch->stop_reason || oa_store_get(batch->ledger.store, LEDGER_PARTS, key, &pause, NULL))
        return;
    int64_t reason = oa_value_int(oa_value_get(pause, "reason"));
    if (reason <= OA_STOP_NONE || reason > OA_STOP_BUDGET)
        return;
    batch->stop_reason = (oa_stop_reason)reason;
    progress_erase(&self->progress);
    cli_say("oa: a worker stopped: %s", cli_text_at(pause, "message"));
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
    oa_status status = queue_measure(&self->queue, self->stream, &self->depth, err);
    if (status == OA_OK && self->published >= self->depth.left)
        self->progress.done = self->published - self->depth.left;
    read_notices(self);
    read_pause(self); /* after measuring, since a worker writes it before it acknowledges */
    ask_for_workers(self);
    progress_show(&self->progress);
    self->looked_ms = cli_now_ms();
    return bear(self, status);
}

static void rest(const batch_cluster *self) {
    oa_status ignored = oa_cancel_sleep(self->batch->cancel, LOOK_MS, NULL);
    (void)ignored;
}

static oa_status publish(batch_cluster *self, const oa_value *job, oa_error **err) {
    while (!is_stopped(self)) {
        oa_status status = queue_publish(&self->queue, self->stream, job, err);
        if (bear(self, status) != OA_OK)
            return oa_error_wrap(err, status, "cannot publish row %" PRId64,
                                 oa_value_int(oa_value_get(job, "row")));
        if (status == OA_OK) {
            self->published++;
            break;
        }
        rest(self);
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
    for (self->depth.left = self->published; self->depth.left > 0 && !is_stopped(self);) {
        rest(self);
        OA_TRY(look(self, err));
    }
    return OA_OK;
}

/* Rows that were running at a pause belong in the output. A dead worker's get one lease. */
static oa_status wind_down(batch_cluster *self, oa_error **err) {
    uint64_t deadline_ms = cli_now_ms() + self->lease_ms;
    while (self->depth.left > 0 && cli_now_ms() < deadline_ms &&
           oa_cancel_sleep(self->batch->cancel, LOOK_MS, NULL) == OA_OK) {
        OA_TRY(look(self, err));
        if (self->depth.held == 0)
            break;
    }
    return OA_OK;
}

static void delete_stream(const batch_cluster *self, const char *stream) {
    OA_AUTO(oa_error) problem = NULL;
    if (queue_delete(&self->queue, stream, &problem) == OA_ERR_IO)
        cli_say("oa: warning: the stream %s was not deleted: %s", stream,
                oa_error_summary(problem));
}

static oa_status withdraw(const batch_ledger *ledger, oa_error **err) {
    return ledger_put(ledger->store, LEDGER_OFFERS, ledger->id, NULL, err);
}

/* What an earlier sitting published may be stale, and whatever is still due is published anew. */
static oa_status clear_leftovers(const batch_cluster *self, oa_error **err) {
    const batch_ledger *ledger = &self->batch->ledger;
    OA_AUTO(oa_value) offer = NULL;
    OA_TRY(oa_store_get(ledger->store, LEDGER_OFFERS, ledger->id, &offer, err));
    if (cli_text_at(offer, "stream"))
        delete_stream(self, cli_text_at(offer, "stream"));
    char parts[LEDGER_KEY_SIZE];
    (void)snprintf(parts, sizeof parts, QUEUE_PARTS, ledger->id);
    OA_TRY(withdraw(ledger, err));
    return ledger_remove_parts(ledger->store, parts, NULL, err);
}

static oa_status make_offer(batch_cluster *self, oa_error **err) {
    const batch_state *batch = self->batch;
    const batch_ledger *ledger = &batch->ledger;
    const oa_value *pipeline = oa_pipeline_describe(batch->pipeline);
    (void)snprintf(self->stream, sizeof self->stream, "oa-%s-%" PRId64, ledger->id,
                   ledger->sitting);
    OA_AUTO(oa_value) budget =
        batch->budget < 0 ? oa_value_new_null() : oa_value_new_float(batch->budget);
    OA_AUTO(oa_value) offer = oa_value_pack(
        "{s:s, s:I, s:v, s:v, s:v, s:t, s:I}", "stream", self->stream, "sitting", ledger->sitting,
        "pipeline", oa_value_get(pipeline, "name"), "fingerprint",
        oa_value_get(pipeline, "fingerprint"), "prompts", oa_value_get(ledger->entry, "prompts"),
        "budget", OA_MOVE(budget), "lease_ms", (int64_t)self->lease_ms);
    OA_TRY(cli_made(offer, err));
    OA_TRY(ledger_put(ledger->store, LEDGER_OFFERS, ledger->id, offer, err));
    OA_TRY(queue_create(&self->queue, self->stream, self->lease_ms, err));
    return queue_listen(&self->queue, self->stream, &self->notices, err);
}

oa_status cluster_run(batch_cluster *cluster, batch_state *batch, oa_error **err) {
    cluster->batch = batch;
    OA_TRY(clear_leftovers(cluster, err));
    if (batch->before.due == 0)
        return OA_OK;
    OA_TRY(make_offer(cluster, err));
    cluster->progress = progress_start(batch->before.due, batch->spent_before);
    cluster->answered_ms = cli_now_ms();
    oa_status status = publish_and_wait(cluster, err);
    OA_TRY(withdraw(&batch->ledger, err));
    if (status == OA_OK)
        status = wind_down(cluster, err);
    progress_erase(&cluster->progress);
    delete_stream(cluster, cluster->stream);
    return status;
}
