/* `oa worker`: watches the store for offers, and takes up those of its own pipeline. */
#include "cluster.h"

#include "batch/spend.h"
#include "signals.h"
#include "stint.h"
#include "stores.h"
#include "terminal.h"

enum {
    WATCH_MS = 250,
    AFTER_TROUBLE_MS = 5000
};

typedef struct worker {
    const cli_arguments *arguments;
    const oa_cancel *cancel;
    uint64_t concurrency;
    oa_store *store;
    row_queue queue;
    oa_value *declined; /* the keys of a map: the streams to leave alone */
} worker;

static void worker_clear(worker *self) {
    queue_close(&self->queue);
    oa_store_free(self->store);
    oa_value_free(self->declined);
}

/* The file is read again for each batch, whose budget and prompts are its own. */
static oa_status load(const worker *self, const batch_ledger *ledger, const oa_value *offer,
                      oa_pipeline **out, oa_error **err) {
    const oa_value *limit = oa_value_get(offer, "budget");
    const char *path = cli_operand(self->arguments, 0);
    OA_AUTO(oa_budget) budget = NULL;
    if (oa_value_kind(limit) != OA_KIND_NULL) {
        batch_spend *spend = NULL;
        OA_TRY(spend_new(oa_value_float(limit), &spend, &budget, err));
        spend_attach(spend, ledger, self->cancel);
    }
    OA_TRY(oa_pipeline_load(path, &(oa_pipeline_options){.store = self->store, .budget = budget},
                            out, err));
    if (!oa_value_equal(oa_value_get(oa_pipeline_describe(*out), "fingerprint"),
                        oa_value_get(offer, "fingerprint")))
        return oa_fail(err, OA_ERR_CONFLICT, "its pipeline \"%s\" is different from %s",
                       cli_text_at(offer, "pipeline"), path);
    OA_AUTO(oa_value) pins = NULL;
    return oa_pipeline_pin_prompts(*out, oa_value_get(offer, "prompts"), self->cancel, &pins, err);
}

static oa_status decline(worker *self, const oa_value *offer, oa_error **err) {
    return oa_value_put(&self->declined, oa_value_get(offer, "stream"), oa_value_new_null(), err);
}

static oa_status consider(const char *id, const oa_value *offer, void *data, oa_error **err) {
    worker *self = data;
    const char *stream = cli_text_at(offer, "stream");
    queue_depth depth = {0};
    if (!stream || oa_value_get(self->declined, stream) || oa_cancel_check(self->cancel, NULL) ||
        queue_measure(&self->queue, stream, &depth, NULL) || depth.left == 0)
        return OA_OK;
    batch_ledger ledger = {self->store, .sitting = oa_value_int(oa_value_get(offer, "sitting"))};
    (void)snprintf(ledger.id, sizeof ledger.id, "%s", id);
    OA_AUTO(oa_pipeline) pipeline = NULL;
    if (load(self, &ledger, offer, &pipeline, err) != OA_OK) {
        cli_say("oa: refusing batch %s: %s", id, oa_error_summary(*err));
        return decline(self, offer, err);
    }
    __attribute__((cleanup(runner_close))) row_runner runner = {0};
    OA_TRY(runner_open(&runner, pipeline, id, self->cancel, err));
    bool paused = false;
    OA_TRY(stint_serve(&(stint_terms){&self->queue, &ledger, offer, &runner, self->concurrency},
                       &paused, err));
    return paused ? decline(self, offer, err) : OA_OK;
}

static oa_status open_store(worker *self, oa_error **err) {
    if (cli_wants_no_store(self->arguments))
        return oa_fail(err, OA_ERR_INVALID, "a worker needs the store of its batches");
    OA_AUTO(oa_pipeline) pipeline = NULL;
    OA_TRY(cli_load_pipeline(self->arguments, (oa_pipeline_options){0}, &pipeline, err));
    self->store = oa_store_ref(oa_graph_checkpointer(oa_pipeline_graph(pipeline)));
    return OA_OK;
}

oa_status cluster_serve(const cli_arguments *arguments, int *exit_status, oa_error **err) {
    __attribute__((cleanup(worker_clear))) worker self = {.arguments = arguments};
    OA_TRY(runner_read_concurrency(arguments, &self.concurrency, err));
    OA_TRY(queue_connect(&self.queue, cli_value(arguments, "queue"), err));
    OA_TRY(open_store(&self, err));
    OA_TRY(cli_catch_signals(&self.cancel, err));
    cli_say("Waiting for batches of %s in %s.", cli_operand(arguments, 0),
            cli_store_name(arguments));
    for (uint64_t wait_ms = 0; oa_cancel_sleep(self.cancel, wait_ms, NULL) == OA_OK;) {
        OA_AUTO(oa_error) problem = NULL;
        oa_status status = ledger_visit(self.store, LEDGER_OFFERS, NULL, consider, &self, &problem);
        cli_show_warnings(); /* closing the telemetry silences them */
        if (status != OA_OK)
            cli_say("oa: warning: %s", oa_error_summary(problem));
        wait_ms = status == OA_OK ? WATCH_MS : AFTER_TROUBLE_MS;
    }
    *exit_status = cli_signal_exit_status();
    return OA_OK;
}
