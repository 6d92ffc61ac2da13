/* `oa worker`: watches the store for offers, and takes up those of its own pipeline. */
#include "cluster.h"

#include "batch/spend.h"
#include "clock.h"
#include "offer.h"
#include "signals.h"
#include "stint.h"
#include "stores.h"
#include "terminal/terminal.h"

enum {
    WATCH_MS = 250,
    AFTER_TROUBLE_MS = 5000
};

typedef struct worker {
    const cli_arguments *arguments;
    const oa_cancel *cancel;
    uint64_t concurrency;
    oa_store *store;
    queue_server server;
    oa_value *refusals; /* {BATCH: {sitting, reason, until_ms}} */
} worker;

static void worker_clear(worker *self) {
    queue_disconnect(&self->server);
    oa_store_free(self->store);
    oa_value_free(self->refusals);
}

/* The file is read again for each batch, whose budget and prompts are its own. */
static oa_status load(const worker *self, const stint_terms *terms, const oa_value *offer,
                      oa_pipeline **out, oa_error **err) {
    const oa_value *limit = oa_value_get(offer, "budget");
    const char *path = cli_operand(self->arguments, 0);
    OA_AUTO(oa_budget) budget = NULL;
    if (oa_value_kind(limit) != OA_KIND_NULL) {
        batch_spend *spend = NULL;
        OA_TRY(spend_new(oa_value_float(limit), &spend, &budget, err));
        spend_attach(spend, terms->ledger, terms->cancel);
    }
    OA_TRY(oa_pipeline_load(path, &(oa_pipeline_options){.store = self->store, .budget = budget},
                            out, err));
    if (!oa_value_equal(oa_value_get(oa_pipeline_describe(*out), "fingerprint"),
                        oa_value_get(offer, "fingerprint")))
        return oa_fail(err, OA_ERR_CONFLICT,
                       "the batch's pipeline \"%s\" is different from the worker's %s",
                       cli_text_at(offer, "pipeline"), path);
    OA_AUTO(oa_value) pins = NULL;
    return oa_pipeline_pin_prompts(*out, oa_value_get(offer, "prompts"), terms->cancel, &pins, err);
}

static oa_status take_up(const worker *self, const row_queue *queue, const batch_ledger *ledger,
                         const oa_value *offer, oa_error **err) {
    queue_depth depth = {0};
    oa_status status = queue_measure(queue, &depth, err);
    if (status == OA_ERR_NOT_FOUND)
        return oa_error_wrap(err, status, "is --queue the batch's?");
    OA_AUTO(oa_value) halt = depth.left > 0 ? offer_read_halt(ledger) : NULL;
    if (depth.left == 0 || halt)
        return status == OA_ERR_IO ? OA_OK : status;
    OA_AUTO(oa_cancel) cancel = oa_cancel_new(self->cancel, OA_UNLIMITED);
    OA_TRY(cli_made(cancel, err));
    OA_AUTO(oa_pipeline) pipeline = NULL;
    __attribute__((cleanup(runner_close))) row_runner runner = {0};
    stint_terms terms = {.queue = queue,
                         .ledger = ledger,
                         .runner = &runner,
                         .cancel = cancel,
                         .lease_ms = (uint64_t)oa_value_int(oa_value_get(offer, "lease_ms")),
                         .concurrency = self->concurrency};
    OA_TRY(load(self, &terms, offer, &pipeline, err));
    OA_TRY(runner_open(&runner, pipeline, ledger->id, cancel, err));
    return stint_serve(&terms, err);
}

/* The file may be put right, or a backend may come back, so no refusal is final. */
static oa_status refuse(worker *self, const row_queue *queue, const batch_ledger *ledger,
                        const oa_value *earlier, const char *reason, oa_error **err) {
    OA_AUTO(oa_value) refusal =
        oa_value_pack("{s:I, s:s, s:I}", "sitting", ledger->sitting, "reason", reason, "until_ms",
                      (int64_t)cli_now_ms() + AFTER_TROUBLE_MS);
    OA_TRY(cli_made(refusal, err));
    if (!oa_value_equal(oa_value_get(earlier, "reason"), oa_value_get(refusal, "reason")))
        cli_say("oa: refusing batch %s: %s", ledger->id, reason);
    queue_notify(queue, oa_value_pack("{s:s, s:s}", "topic", QUEUE_REFUSAL, "text", reason));
    return oa_value_set(&self->refusals, ledger->id, refusal, err);
}

static oa_status consider(const char *id, const oa_value *offer, void *data, oa_error **err) {
    worker *self = data;
    batch_ledger ledger = {self->store, .sitting = oa_value_int(oa_value_get(offer, "sitting"))};
    (void)snprintf(ledger.id, sizeof ledger.id, "%s", id);
    const oa_value *refusal = oa_value_get(self->refusals, ledger.id);
    if (oa_value_int(oa_value_get(refusal, "sitting")) != ledger.sitting)
        refusal = NULL;
    if (oa_value_int(oa_value_get(refusal, "until_ms")) > (int64_t)cli_now_ms() ||
        oa_cancel_check(self->cancel, NULL) != OA_OK)
        return OA_OK;
    row_queue queue = queue_of(&self->server, &ledger);
    OA_AUTO(oa_error) problem = NULL;
    oa_status status = take_up(self, &queue, &ledger, offer, &problem);
    if (status == OA_OK || status == OA_ERR_CANCELLED || offer_is_withdrawn(&ledger))
        return OA_OK;
    return refuse(self, &queue, &ledger, refusal, oa_error_summary(problem), err);
}

static oa_status open_store(worker *self, oa_error **err) {
    OA_AUTO(oa_pipeline) pipeline = NULL;
    OA_TRY(cli_load_pipeline(self->arguments, (oa_pipeline_options){0}, &pipeline, err));
    self->store = oa_store_ref(oa_graph_checkpointer(oa_pipeline_graph(pipeline)));
    return OA_OK;
}

oa_status cluster_serve(const cli_arguments *arguments, int *exit_status, oa_error **err) {
    __attribute__((cleanup(worker_clear))) worker self = {.arguments = arguments};
    OA_TRY(runner_read_concurrency(arguments, &self.concurrency, err));
    if (cli_wants_no_store(arguments))
        return oa_fail(err, OA_ERR_INVALID, "a worker needs the store of its batches");
    OA_TRY(queue_connect(&self.server, cli_value(arguments, "queue"), err));
    OA_TRY(open_store(&self, err));
    OA_TRY(cli_catch_signals(&self.cancel, err));
    cli_say("Waiting for batches of %s in %s.", cli_operand(arguments, 0),
            cli_store_name(arguments));
    *exit_status = CLI_EXIT_FAILED;
    for (uint64_t wait_ms = 0; oa_cancel_sleep(self.cancel, wait_ms, NULL) == OA_OK;) {
        OA_TRY(queue_check(&self.server, err));
        OA_AUTO(oa_error) problem = NULL;
        oa_status status = ledger_visit(self.store, LEDGER_OFFERS, NULL, consider, &self, &problem);
        if (status != OA_OK)
            cli_say("oa: warning: %s", oa_error_summary(problem));
        wait_ms = status == OA_OK ? WATCH_MS : AFTER_TROUBLE_MS;
    }
    *exit_status = cli_signal_exit_status();
    return OA_OK;
}
