/* Looks for runs that a server was working on when it died or stopped, or whose wait has expired,
 * and starts each again. server.c starts and stops it. It assumes nothing of what it finds: the
 * engine decides, under the run's lease, whether the run is still there to be taken over. */
#include "takeover.h"

#include "live_run.h"
#include "terminal/terminal.h"

#include <stdlib.h>

enum {
    INTERVAL_S = 1,
    /* A run that could not be continued, such as one of a changed pipeline, is seldom tried again.
     */
    ROUNDS_UNTIL_RETRY = 600
};

struct serve_takeover {
    serve_server *server;
    struct event *timer;
    http_job job;
    bool is_looking; /* a worker has the rest */
    uint64_t round;
    oa_value *tried; /* run id -> the epoch that it had when it was started */
    oa_value *found; /* the summaries of this round */
    oa_error *error;
    bool was_failing;
};

static bool is_for_a_server(const oa_value *summary) {
    const oa_value *label = oa_value_get(oa_value_get(summary, "labels"), SERVE_LABEL);
    if (oa_value_kind(label) != OA_KIND_BOOL)
        return label != NULL;
    return oa_value_bool(label) || oa_value_get(oa_value_get(summary, "suspension"), "expires_at");
}

static oa_status consider(const oa_value *summary, void *data, oa_error **err) {
    serve_takeover *self = data;
    const char *run_id = cli_text_at(summary, "run_id");
    if (!serve_find_pipeline(self->server, cli_text_at(summary, "graph")) ||
        !is_for_a_server(summary) ||
        oa_value_equal(oa_value_get(self->tried, run_id), oa_value_get(summary, "epoch")))
        return OA_OK;
    bool live = false;
    OA_TRY(oa_store_run_is_live(self->server->store, run_id, &live, err));
    return live ? OA_OK : oa_value_append(&self->found, summary, err);
}

/* By the label, so that the store's index passes over the expired rows of a batch. */
static oa_status find_expired(serve_takeover *self, const char *label, oa_error **err) {
    OA_AUTO(oa_value) labels = oa_value_pack("{s:s}", SERVE_LABEL, label);
    OA_TRY(cli_made(labels, err));
    oa_run_filter filter = {.labels = labels, .flags = OA_LIST_EXPIRED};
    return oa_store_list(self->server->store, &filter, consider, self, err);
}

static oa_status find_all(serve_takeover *self, oa_error **err) {
    OA_TRY(oa_store_list(self->server->store, &(oa_run_filter){.status = "running"}, consider, self,
                         err));
    OA_TRY(find_expired(self, "true", err));
    return find_expired(self, "false", err);
}

static void look(void *data) {
    serve_takeover *self = data;
    oa_status kept = find_all(self, &self->error);
    (void)kept;
}

static oa_status start(serve_takeover *self, const oa_value *summary, size_t *started,
                       oa_error **err) {
    serve_server *server = self->server;
    OA_AUTO(serve_run) run = NULL;
    OA_TRY(serve_run_new(server, serve_find_pipeline(server, cli_text_at(summary, "graph")),
                         server->tokens, summary, &run, err));
    if (server->stopping || serve_why_no_room(run))
        return OA_OK;
    run->options.take_over = OA_ON;
    OA_TRY(oa_value_set(&self->tried, run->options.resume, oa_value_get(summary, "epoch"), err));
    OA_TRY(serve_run_start(OA_MOVE(run), err));
    *started += !oa_value_get(oa_value_get(summary, "suspension"), "expires_at");
    return OA_OK;
}

static void start_all(void *data) {
    serve_takeover *self = data;
    OA_AUTO(oa_value) found = OA_MOVE(self->found);
    OA_AUTO(oa_error) error = OA_MOVE(self->error);
    size_t started = 0;
    for (size_t i = 0; i < oa_value_count(found); i++)
        if (start(self, oa_value_at(found, i), &started, &error) != OA_OK)
            break;
    if (started > 0)
        cli_say("oa: continuing %zu run%s that had been cut off", started, started == 1 ? "" : "s");
    if (error && !self->was_failing)
        cli_say("oa: warning: cannot look for runs to continue: %s", oa_error_summary(error));
    self->was_failing = error != NULL;
    if (error || ++self->round % ROUNDS_UNTIL_RETRY == 0)
        oa_value_free(OA_MOVE(self->tried));
    self->is_looking = false;
}

static void on_timer(evutil_socket_t fd, short what, void *data) {
    (void)fd, (void)what;
    serve_takeover *self = data;
    if (self->is_looking || self->server->stopping)
        return;
    self->is_looking = true;
    http_server_work(self->server->http, &self->job);
}

oa_status serve_takeover_start(serve_server *server, serve_takeover **out, oa_error **err) {
    if (!server->store)
        return OA_OK;
    OA_AUTO(serve_takeover) self = malloc(sizeof *self);
    OA_TRY(cli_made(self, err));
    *self = (serve_takeover){server, .job = {look, start_all, self}};
    self->timer = event_new(http_server_loop(server->http), -1, EV_PERSIST, on_timer, self);
    OA_TRY(cli_made(self->timer, err));
    event_add(self->timer, &(struct timeval){.tv_sec = INTERVAL_S});
    look(self);
    start_all(self);
    *out = OA_MOVE(self);
    return OA_OK;
}

void serve_takeover_free(serve_takeover *takeover) {
    if (!takeover)
        return;
    if (takeover->timer)
        event_free(takeover->timer);
    while (takeover->is_looking)
        http_server_step(takeover->server->http);
    oa_value_free(takeover->tried);
    free(takeover);
}
