/* Keeps a repeat waiting until the run of the first request has ended or paused, and then has its
 * route answer. That run may be any server's, so a timer has a worker ask the store. A repeat thus
 * holds no thread, and no place among the runs. All but look() runs on the loop. */
#include "parts.h"

#include "clock.h"
#include "server/failure.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    MIN_PAUSE_MS = 10,
    MAX_PAUSE_MS = 500,
    /* By then a server would have continued the run, if any could. */
    MAX_UNOWNED_MS = 30000
};

static void repeatable_free(serve_repeatable *self) {
    oa_value_free(self->run_id);
    oa_value_free(self->record);
    oa_error_free(self->error);
    oa_error_free(self->refusal);
    free(self);
}

static bool is_running(const oa_value *record) {
    return record && !strcmp(cli_text_at(record, "status"), "running");
}

/* The lease comes first: a run that has none has saved all that it will. */
static oa_status read_store(serve_repeatable *self, oa_error **err) {
    OA_TRY(oa_store_run_is_live(self->server->store, oa_value_string(self->run_id), &self->is_live,
                                err));
    if (!self->record)
        return serve_find_first(self, &self->record, err);
    if (self->is_live)
        return OA_OK;
    oa_value_free(OA_MOVE(self->record));
    OA_TRY(
        oa_store_load_run(self->server->store, oa_value_string(self->run_id), &self->record, err));
    return self->record ? OA_OK : oa_fail(err, OA_ERR_NOT_FOUND, "the run has been removed");
}

/* Whether a claim that may be the twin's has yet to be saved. */
static oa_status is_being_claimed(const serve_repeatable *self, bool *out, oa_error **err) {
    OA_AUTO(oa_value) record = NULL;
    OA_TRY(oa_store_load_run(self->server->store, oa_value_string(self->run_id), &record, err));
    *out = !record || (self->continues && !is_running(record));
    return OA_OK;
}

static void look(void *data) {
    serve_repeatable *self = data;
    bool is_claimed_next = false;
    if (read_store(self, &self->error) || self->record || !self->is_live ||
        is_being_claimed(self, &is_claimed_next, &self->error))
        return;
    /* Otherwise it may have been saved since we looked. */
    if (!is_claimed_next && serve_find_first(self, &self->record, &self->error) == OA_OK)
        self->is_live = self->record != NULL;
}

static bool is_worth_waiting(serve_repeatable *self) {
    const serve_server *server = self->server;
    if (server->stopping && !serve_find_run(server, oa_value_string(self->run_id)))
        return false;
    if (!self->record)
        return self->is_live && cli_now_ms() - self->began_ms < MAX_UNOWNED_MS;
    if (self->is_live)
        self->owned_ms = cli_now_ms();
    bool will_go_on =
        oa_value_bool(oa_value_get(oa_value_get(self->record, "labels"), SERVE_LABEL)) &&
        cli_now_ms() - self->owned_ms < MAX_UNOWNED_MS;
    return self->replay.waits && is_running(self->record) && (self->is_live || will_go_on);
}

static void ask_store(evutil_socket_t fd, short what, void *data) {
    (void)fd, (void)what;
    serve_repeatable *self = data;
    self->is_looking = true;
    http_server_work(self->server->http, &self->job);
}

static oa_status wait_more(serve_repeatable *self, oa_error **err) {
    if (!self->timer)
        self->timer = evtimer_new(http_server_loop(self->server->http), ask_store, self);
    OA_TRY(cli_made(self->timer, err));
    uint64_t pause_ms = MIN(MIN_PAUSE_MS + (cli_now_ms() - self->began_ms) / 4, MAX_PAUSE_MS);
    struct timeval pause = {.tv_usec = (suseconds_t)pause_ms * 1000};
    return cli_made(evtimer_add(self->timer, &pause) == 0 ? self : NULL, err);
}

/* Each record is checked, since the run may have been erased and its id taken by another. */
static oa_status admit_record(serve_repeatable *self, oa_error **err) {
    http_request *request = self->call->request;
    if (!serve_may_see(self->call, self->record))
        return oa_fail(err, OA_ERR_NOT_FOUND, "the run of this request is no longer the token's");
    if (self->is_named)
        return OA_OK;
    oa_value_free(self->run_id);
    self->run_id = oa_value_ref(oa_value_get(self->record, "run_id"));
    self->is_named = true;
    http_set_header(request, "X-Run-Id", oa_value_string(self->run_id));
    http_set_header(request, "Idempotent-Replayed", "true");
    http_note(request, "run", oa_value_string(self->run_id));
    return OA_OK;
}

/* Returns true if the request goes on waiting. Otherwise it has its reply, or an error is set. */
static bool advance(serve_repeatable *self) {
    oa_error **err = &self->error;
    if (*err || (self->record && admit_record(self, err) != OA_OK))
        return false;
    if (is_worth_waiting(self))
        return wait_more(self, err) == OA_OK;
    if (!self->record) {
        *err = OA_MOVE(self->refusal);
        return false;
    }
    oa_status is_in_err = self->replay.reply(self->call, self->record, err);
    (void)is_in_err;
    return false;
}

static void on_looked(void *data) {
    serve_repeatable *self = data;
    self->is_looking = false;
    if (!self->call) {
        repeatable_free(self);
        return;
    }
    if (advance(self))
        return;
    if (self->error)
        serve_report_error(self->call->request, self->error);
    http_end(self->call->request);
}

static void begin(serve_repeatable *self) {
    self->job = (http_job){look, on_looked, self};
    self->began_ms = self->owned_ms = cli_now_ms();
}

static void follow(http_request *request) {
    serve_repeatable *self = serve_call_of(request)->repeatable;
    if (self->replay.streams)
        http_watch_client(request);
    else
        http_notice_leaving(request);
    begin(self);
    self->is_live = true; /* until the store says otherwise */
    on_looked(self);
}

void serve_follow_first(serve_repeatable *self) {
    http_defer(self->call->request, follow);
}

bool serve_follow_twin(serve_call *call, const serve_run *run) {
    serve_repeatable *self = call->repeatable;
    if (!self || !self->has_key || run->error || oa_turn_outcome(run->turn) ||
        oa_turn_bucket(run->turn) != OA_BUCKET_USER_CORRECTABLE)
        return false;
    if (!self->continues) {
        oa_value *id = oa_value_new_string(run->options.invocation_id);
        if (!id)
            return false;
        oa_value_free(self->run_id);
        self->run_id = id;
    }
    self->refusal = oa_error_ref(oa_turn_error(run->turn));
    begin(self);
    ask_store(-1, 0, self);
    return true;
}

/* Requests that have a run of their own. */

void serve_watch_repeatable(const serve_call *call) {
    if (call->repeatable && !call->repeatable->has_key)
        http_notice_leaving(call->request);
}

/* A run that waits for its session is in no store yet, so its client's retry could not find it.
 * It is given up, and no node begins once it has been. */
static void abandon_unless_stored(serve_run *run) {
    if (run && !serve_run_id(run))
        serve_run_abandon(run);
}

void serve_end_repeatable(serve_call *call) {
    serve_repeatable *self = call->repeatable;
    if (!self)
        return;
    if (!self->has_key)
        abandon_unless_stored(call->listener.run);
    if (self->timer)
        event_free(self->timer);
    self->call = NULL;
    if (!self->is_looking)
        repeatable_free(self);
}
