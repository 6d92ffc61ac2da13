/* Looks for runs that a server was working on when it died or stopped, and hands each to a worker.
 * server.c starts and stops it. It assumes nothing of what it finds: the engine decides, under the
 * run's lease, whether the run is still there to be taken over. */
#include "takeover.h"

#include "exchange.h"
#include "runs.h"
#include "terminal/terminal.h"

#include <stdlib.h>
#include <string.h>

enum {
    INTERVAL_MS = 1000,
    /* A run that could not be continued, such as one of a changed pipeline, is seldom tried again.
     */
    ROUNDS_UNTIL_RETRY = 600
};

struct serve_takeover {
    serve_server *server;
    oa_cancel *stop;
    pthread_t thread;
    bool has_thread;
    oa_value *tried; /* run id -> the epoch that it had when it was handed to a worker */
    size_t started;  /* in this round */
};

static bool has_room(serve_server *server) {
    pthread_mutex_lock(&server->mutex);
    bool room = server->runs < server->settings.max_runs;
    pthread_mutex_unlock(&server->mutex);
    return room;
}

static oa_status start_worker(serve_server *server, const char *run_id, oa_error **err) {
    OA_AUTO(serve_exchange) exchange = serve_exchange_new(server);
    OA_TRY(cli_made(exchange, err));
    OA_TRY(cli_made(exchange->run_id = strdup(run_id), err));
    exchange->handler = serve_continue_run;
    exchange->is_run = true;
    serve_handle_later(exchange);
    return OA_OK;
}

static oa_status consider(const oa_value *summary, void *data, oa_error **err) {
    serve_takeover *self = data;
    const char *run_id = cli_text_at(summary, "run_id");
    const oa_value *epoch = oa_value_get(summary, "epoch");
    if (!oa_value_get(oa_value_get(summary, "labels"), SERVE_LABEL) ||
        oa_value_equal(oa_value_get(self->tried, run_id), epoch) || !has_room(self->server))
        return OA_OK;
    bool live = false;
    OA_TRY(oa_store_run_is_live(self->server->store, run_id, &live, err));
    if (live)
        return OA_OK;
    OA_TRY(oa_value_set(&self->tried, run_id, epoch, err));
    self->started++;
    return start_worker(self->server, run_id, err);
}

static oa_status look(serve_takeover *self, oa_error **err) {
    const serve_server *server = self->server;
    oa_run_filter running = {.status = "running",
                             .graph = cli_text_at(oa_graph_describe(server->graph), "name")};
    self->started = 0;
    oa_status status = oa_store_list(server->store, &running, consider, self, err);
    if (self->started > 0)
        cli_say("oa: continuing %zu run%s that had been cut off", self->started,
                self->started == 1 ? "" : "s");
    return status;
}

static void *keep_looking(void *data) {
    serve_takeover *self = data;
    bool failing = false;
    for (uint64_t round = 1; oa_cancel_sleep(self->stop, INTERVAL_MS, NULL) == OA_OK; round++) {
        if (failing || round % ROUNDS_UNTIL_RETRY == 0)
            oa_value_free(OA_MOVE(self->tried));
        OA_AUTO(oa_error) error = NULL;
        if (look(self, &error) != OA_OK && !failing)
            cli_say("oa: warning: cannot look for runs to continue: %s", oa_error_summary(error));
        failing = error != NULL;
    }
    return NULL;
}

oa_status serve_takeover_start(serve_server *server, serve_takeover **out, oa_error **err) {
    if (!server->store)
        return OA_OK;
    OA_AUTO(serve_takeover) self = calloc(1, sizeof *self);
    OA_TRY(cli_made(self, err));
    self->server = server;
    OA_TRY(cli_made(self->stop = oa_cancel_new(NULL, OA_UNLIMITED), err));
    OA_TRY(look(self, err));
    self->has_thread = pthread_create(&self->thread, NULL, keep_looking, self) == 0;
    if (!self->has_thread)
        return oa_fail(err, OA_ERR_NOMEM, "there is no thread to look for runs with");
    *out = OA_MOVE(self);
    return OA_OK;
}

void serve_takeover_free(serve_takeover *takeover) {
    if (!takeover)
        return;
    if (takeover->has_thread) {
        oa_cancel_request(takeover->stop);
        pthread_join(takeover->thread, NULL);
    }
    oa_cancel_free(takeover->stop);
    oa_value_free(takeover->tried);
    free(takeover);
}
