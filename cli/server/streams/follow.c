/* Handles GET /runs/ID/events. It reads the run's record on a worker, sends the events that the
 * client has not had, and reads again until the run has ended or waits. So it does not matter which
 * process has the run. If this server has it, its events are also heard as they happen, with the
 * tokens, and the client's position keeps each from being sent twice. */
#include "stream.h"

#include "clock.h"
#include "server/failure.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* The pause between reads grows from the first to the second while nothing happens. */
    MIN_PAUSE_MS = 100,
    MAX_PAUSE_MS = 2000,
    /* It is also this many times what the last read took, so a long run or a busy store is asked
     * less often. */
    PAUSE_FACTOR = 10,
    /* A long history goes out in parts, each once the client has taken the one before. */
    PART_BYTES = 65536,
    PART_PAUSE_MS = 2
};

typedef struct follower {
    serve_call *call; /* NULL if the client went while a worker was reading */
    serve_server *server;
    const serve_pipeline *pipeline;
    oa_value *id;
    struct event *timer;
    http_job job;
    bool is_reading; /* a worker has `read` */
    bool is_due;     /* another read is to follow this one at once */
    uint64_t began_ms, pause_ms;

    struct {
        oa_value *version; /* of the record that the last events were made from */
        oa_value *owner;   /* as much of the record as says who may see it */
        oa_value *events;  /* NULL if nothing has changed */
        oa_value *result;  /* NULL while it runs */
        int64_t epoch;
        oa_error *error;
    } read;
    size_t sent; /* of `read.events` */

    /* What happened before the first event that was heard is in a record that is read after it.
     * Until that is sent, events are held, so that they come in order. */
    bool is_behind;
    oa_value *held;
} follower;

static void follower_free(void *data) {
    follower *self = data;
    self->call = NULL;
    if (self->timer)
        event_free(OA_MOVE(self->timer));
    if (self->is_reading)
        return;
    oa_value_free(self->id);
    oa_value_free(self->read.version);
    oa_value_free(self->read.owner);
    oa_value_free(self->read.events);
    oa_value_free(self->read.result);
    oa_error_free(self->read.error);
    oa_value_free(self->held);
    free(self);
}

/* Reading, on a worker. */

/* Of a record or a history. NULL if memory ran out. */
static oa_value *version_of(const oa_value *run) {
    return oa_value_pack("[v, v]", oa_value_get(run, "last_saved_at"), oa_value_get(run, "status"));
}

static oa_status read_events(follower *self, const oa_value *record, oa_error **err) {
    OA_AUTO(oa_value) version = version_of(record);
    OA_TRY(cli_made(version, err));
    if (!oa_value_equal(version, self->read.version)) {
        OA_AUTO(oa_value) history = NULL;
        OA_TRY(oa_history_load(self->server->store, oa_value_string(self->id), &history, err));
        OA_TRY(serve_stored_events(self->server, history, &self->read.events, err));
        oa_value_free(self->read.version);
        oa_value_free(self->read.owner);
        self->read.version = version_of(history);
        self->read.owner = oa_value_pack("{s:v, s:v}", "graph", oa_value_get(history, "graph"),
                                         "metadata", oa_value_get(history, "metadata"));
        OA_TRY(cli_made(self->read.version ? self->read.owner : NULL, err));
    }
    /* It may have been continued between the two reads. */
    const char *status = cli_text_at(record, "status");
    if (!oa_value_equal(version, self->read.version) || (status && !strcmp(status, "running")))
        return OA_OK;
    self->read.epoch = cli_int_at(record, "epoch");
    return oa_pipeline_stored_result(self->pipeline->pipeline, record, &self->read.result, err);
}

static oa_status refuse_as_gone(const follower *self, oa_error **err) {
    return oa_fail(err, OA_ERR_NOT_FOUND, "there is no run \"%.200s\" any more",
                   oa_value_string(self->id));
}

static oa_status read_run(follower *self, oa_error **err) {
    OA_AUTO(oa_value) record = NULL;
    OA_TRY(oa_store_load_run(self->server->store, oa_value_string(self->id), &record, err));
    return record ? read_events(self, record, err) : refuse_as_gone(self, err);
}

static void work(void *data) {
    follower *self = data;
    oa_status kept = read_run(self, &self->read.error);
    (void)kept;
}

/* Sending, on the loop. */

static void wake_in(follower *self, uint64_t ms) {
    event_add(self->timer, &(struct timeval){(time_t)(ms / 1000), (long)(ms % 1000) * 1000});
}

static void finish(follower *self, const oa_error *error) {
    if (error)
        serve_report_error(self->call->request, error);
    event_del(self->timer);
    serve_run_leave(&self->call->listener);
    http_end(self->call->request);
    self->call = NULL;
}

static bool is_named(const oa_value *event, const char *name) {
    return !strcmp(cli_text_at(event, "name"), name);
}

static oa_status send_if_new(serve_call *call, const oa_value *event, oa_error **err) {
    if (is_named(event, "accepted") || !serve_position_has(&call->position, event))
        return serve_stream_send(call, event, err);
    bool closes = oa_value_bool(oa_value_get(event, "closes"));
    int64_t step = cli_int_at(oa_value_get(event, "data"), "step");
    return closes ? serve_position_close(&call->position, step, step + 1, err) : OA_OK;
}

/* Its step may have begun, and called tools, before anyone listened. So only the record closes it.
 */
static oa_status send_heard(serve_call *call, const oa_value *heard, oa_error **err) {
    OA_AUTO(oa_value) start = serve_start_of(heard);
    OA_AUTO(oa_value) event = oa_value_ref(heard);
    OA_TRY(cli_made(start, err));
    OA_TRY(oa_value_remove(&event, "closes", err));
    OA_TRY(send_if_new(call, start, err));
    if (is_named(event, "tool_completed")) {
        OA_AUTO(oa_value) data = oa_value_ref(oa_value_get(event, "data"));
        OA_TRY(oa_value_remove(&data, "error", err));
        OA_AUTO(oa_value) began = oa_value_pack("{s:s, s:v}", "name", "tool_started", "data", data);
        OA_TRY(cli_made(began, err));
        OA_TRY(send_if_new(call, began, err));
    }
    return send_if_new(call, event, err);
}

/* Finds the first event after the `accepted` of the invocation that the client has come to. */
static oa_status seek(follower *self, oa_error **err) {
    const serve_position *position = &self->call->position;
    self->sent = 0;
    if (!position->invocation || !self->read.events)
        return OA_OK;
    while (self->sent < oa_value_count(self->read.events)) {
        const oa_value *data = oa_value_get(oa_value_at(self->read.events, self->sent++), "data");
        if (cli_text_at(data, "invocation_id") &&
            serve_position_is_in(position, cli_text_at(data, "invocation_id")))
            return OA_OK;
    }
    return oa_fail(err, OA_ERR_INVALID, "Last-Event-ID is not that of an event of this run");
}

/* A browser asks again whenever a stream ends, until it gets 204. */
static void send_result(follower *self) {
    serve_call *call = self->call;
    if (call->position.ended == self->read.epoch) {
        http_reply_bytes(call->request, HTTP_NO_CONTENT, NULL, "", 0);
    } else {
        call->position.ended = self->read.epoch;
        serve_position_send_id(&call->position, call->request);
        http_send_event(call->request, "result", self->read.result);
    }
    finish(self, NULL);
}

static void start_reading(follower *self) {
    self->is_due = self->is_reading || self->read.events;
    if (self->is_due)
        return;
    event_del(self->timer);
    self->is_reading = true;
    self->began_ms = cli_now_ms();
    http_server_work(self->server->http, &self->job);
}

static void await_more(follower *self) {
    serve_listener *listener = &self->call->listener;
    serve_run *run = serve_find_run(self->server, oa_value_string(self->id));
    if (run && !listener->run) {
        serve_run_listen(run, listener);
        self->is_behind = true;
    }
    if (self->is_due)
        start_reading(self);
    else if (!listener->run && self->server->stopping)
        finish(self, NULL);
    else if (!listener->run)
        wake_in(self, self->pause_ms);
}

static oa_status send_part(follower *self, oa_error **err) {
    serve_call *call = self->call;
    while (self->sent < oa_value_count(self->read.events)) {
        if (http_unsent_bytes(call->request) > PART_BYTES) {
            wake_in(self, PART_PAUSE_MS);
            return OA_OK;
        }
        OA_TRY(send_if_new(call, oa_value_at(self->read.events, self->sent++), err));
    }
    oa_value_free(OA_MOVE(self->read.events));
    if (self->read.result) {
        send_result(self);
        return OA_OK;
    }
    if (self->held && !self->is_due) {
        OA_AUTO(oa_value) held = OA_MOVE(self->held);
        self->is_behind = false;
        for (size_t i = 0; i < oa_value_count(held); i++)
            OA_TRY(send_heard(call, oa_value_at(held, i), err));
    }
    http_send_text(call->request, ""); /* a client that has had everything still gets its 200 */
    await_more(self);
    return OA_OK;
}

static oa_status send_read(follower *self, oa_error **err) {
    /* The run may have been erased, and its id taken by another. */
    if (!serve_may_see(self->call, self->read.owner))
        return refuse_as_gone(self, err);
    OA_TRY(seek(self, err));
    return send_part(self, err);
}

static void on_read(void *data) {
    follower *self = data;
    self->is_reading = false;
    if (!self->timer)
        follower_free(self);
    else if (self->call) {
        uint64_t pause_ms = self->read.events ? MIN_PAUSE_MS : self->pause_ms * 5 / 4;
        uint64_t least_ms = PAUSE_FACTOR * (cli_now_ms() - self->began_ms);
        pause_ms = pause_ms < MAX_PAUSE_MS ? pause_ms : MAX_PAUSE_MS;
        self->pause_ms = pause_ms > least_ms ? pause_ms : least_ms;
        if (self->read.error || send_read(self, &self->read.error) != OA_OK)
            finish(self, self->read.error);
    }
}

static void on_timer(evutil_socket_t fd, short what, void *data) {
    (void)fd, (void)what;
    follower *self = data;
    OA_AUTO(oa_error) error = NULL;
    if (self->is_reading)
        return;
    if (!self->read.events)
        start_reading(self);
    else if (send_part(self, &error) != OA_OK)
        finish(self, error);
}

/* Listening, if this server has the run. */

static oa_status hear(follower *self, const serve_run *run, const oa_event *heard, oa_error **err) {
    OA_AUTO(oa_value) event = NULL;
    if (oa_event_get_kind(heard) != OA_EVENT_RUN_ACCEPTED)
        OA_TRY(serve_live_event(run->server, heard, &event, err));
    if (!event)
        return OA_OK;
    if (self->is_behind) {
        if (!self->held)
            start_reading(self);
        return oa_value_append(&self->held, event, err);
    }
    if (is_named(event, "node_completed") && !evtimer_pending(self->timer, NULL))
        wake_in(self, self->pause_ms);
    return send_heard(self->call, event, err);
}

static void on_event(void *data, const serve_run *run, const oa_event *event) {
    follower *self = ((serve_call *)data)->data;
    OA_AUTO(oa_error) error = NULL;
    if (hear(self, run, event, &error) != OA_OK)
        finish(self, error);
}

/* The record now has all that was held, and the next to run it may be another invocation. */
static void on_end(void *data, const serve_run *run) {
    (void)run;
    follower *self = ((serve_call *)data)->data;
    oa_value_free(OA_MOVE(self->held));
    start_reading(self);
}

static void begin(http_request *request) {
    follower *self = serve_call_of(request)->data;
    self->timer = evtimer_new(http_server_loop(self->server->http), on_timer, self);
    if (!self->timer) {
        http_end(request);
        return;
    }
    http_watch_client(request);
    self->began_ms = cli_now_ms();
    on_read(self);
}

oa_status serve_get_events(http_request *request, oa_error **err) {
    serve_call *call = serve_call_of(request);
    OA_AUTO(oa_value) record = OA_MOVE(call->record);
    const char *last = http_header(request, "Last-Event-ID");
    if (last && *last)
        OA_TRY(serve_position_read(last, &call->position, err));
    follower *self = malloc(sizeof *self);
    OA_TRY(cli_made(self, err));
    *self = (follower){call, call->server, call->pipeline,
                       oa_value_ref(oa_value_get(record, "run_id")), .job = {work, on_read, self}};
    call->data = self;
    call->free_data = follower_free;
    call->listener.on_event = on_event;
    call->listener.on_end = on_end;
    call->listener.events = SERVE_STREAMED_EVENTS;
    OA_TRY(read_events(self, record, err));
    http_defer(request, begin);
    return OA_OK;
}
