/* Keeps the server's runs in flight: starts each on a handle of the library's, reads its events on
 * the loop, and tells its listeners. start.c and takeover.c make the runs. */
#include "live_run.h"

#include "clock.h"
#include "metrics.h"
#include "streams/events.h"

#include <stdlib.h>
#include <string.h>

/* The name of the token that began a run. */
#define PAYER_LABEL "token"

enum {
    /* Then the loop turns to others, and sends what these made. */
    EVENTS_AT_A_TIME = 32
};

void serve_run_free(serve_run *run) {
    if (!run)
        return;
    if (run->readable)
        event_free(run->readable);
    oa_async_free(run->async);
    oa_value_free(run->id);
    oa_value_free(run->invocation_id);
    oa_value_free(run->acceptance);
    oa_error_free(run->error);
    oa_turn_free(run->turn);
    oa_value_free(run->stored);
    oa_value_free(run->kept);
    oa_value_free(run->labels);
    oa_value_free(run->earlier_usage);
    serve_tokens_free(run->tokens);
    free(run);
}

oa_status serve_run_keep(serve_run *run, const oa_value *value, oa_error **err) {
    return value ? oa_value_append(&run->kept, value, err) : OA_OK;
}

oa_status serve_run_keep_text(serve_run *run, const char *text, const char **out, oa_error **err) {
    if (!text)
        return OA_OK;
    OA_AUTO(oa_value) copy = oa_value_new_string(text);
    OA_TRY(cli_made(copy, err));
    *out = oa_value_string(copy);
    return serve_run_keep(run, copy, err);
}

oa_status serve_run_set_payer(serve_run *run, const serve_token *token, oa_error **err) {
    if (!token->name)
        return OA_OK;
    run->payer = token;
    return oa_value_set_take(&run->labels, PAYER_LABEL, OA_TEMP(oa_value_new_string(token->name)),
                             err);
}

oa_status serve_run_new(serve_server *server, const serve_pipeline *pipeline, serve_tokens *tokens,
                        const oa_value *stored, serve_run **out, oa_error **err) {
    OA_AUTO(serve_run) run = malloc(sizeof *run);
    OA_TRY(cli_made(run, err));
    const char *payer = cli_text_at(oa_value_get(stored, "labels"), PAYER_LABEL);
    *run = (serve_run){
        .server = server,
        .pipeline = pipeline,
        .tokens = serve_tokens_ref(tokens),
        .payer = serve_token_by_name(tokens, payer),
        .options.max_steps = server->settings.max_steps,
        .labels = oa_value_ref(oa_value_get(oa_pipeline_describe(pipeline->pipeline), "labels")),
        .earlier_usage = oa_value_ref(oa_value_get(stored, "usage"))};
    OA_TRY(serve_run_keep_text(run, cli_text_at(stored, "run_id"), &run->options.resume, err));
    *out = OA_MOVE(run);
    return OA_OK;
}

/* Starting and ending. */

static uint64_t count_runs_of(const serve_server *server, const serve_token *token) {
    uint64_t count = 0;
    for (const serve_run *at = TAILQ_FIRST(&server->runs); at; at = TAILQ_NEXT(at, link))
        count += at->payer && !strcmp(at->payer->name, token->name);
    return count;
}

/* Observers and exporters never hold a run back themselves. */
const char *serve_why_no_room(const serve_run *run) {
    const serve_server *server = run->server;
    const serve_token *payer = run->payer;
    if (payer && payer->max_runs && count_runs_of(server, payer) >= payer->max_runs)
        return "as many runs are in flight as the token's max_runs allows; try again shortly";
    if (server->run_count >= server->settings.max_runs)
        return "as many runs are in flight as --max-runs allows; try again shortly";
    if (oa_telemetry_is_behind(run->pipeline->telemetry))
        return "the telemetry of earlier runs has yet to be sent; try again shortly";
    return NULL;
}

static void unlist(serve_listener *listener) {
    LIST_REMOVE(listener, link);
    listener->run = NULL;
}

/* The place is free before a client hears, so one that asks again at once is not refused. */
static void end(serve_run *run) {
    oa_status ignored = oa_async_finish(run->async, NULL, &run->error);
    (void)ignored;
    TAILQ_REMOVE(&run->server->runs, run, link);
    run->server->run_count--;
    serve_count_run(run, cli_now_ms() - run->began_ms);
    for (serve_listener *listener; (listener = LIST_FIRST(&run->listeners));) {
        unlist(listener);
        listener->on_end(listener->data, run);
    }
    serve_run_free(run);
}

static void tell(const serve_run *run, const oa_event *event) {
    for (serve_listener *next = LIST_FIRST(&run->listeners); next;) {
        serve_listener *listener = next;
        next = LIST_NEXT(listener, link);
        uint64_t wanted = (listener->events ? listener->events : run->events) |
                          OA_EVENT_BIT(OA_EVENT_RUN_ACCEPTED);
        if (listener->on_event && (wanted & OA_EVENT_BIT(oa_event_get_kind(event))))
            listener->on_event(listener->data, run, event);
    }
}

static void on_readable(evutil_socket_t fd, short what, void *data) {
    (void)fd, (void)what;
    serve_run *run = data;
    const oa_event *event = NULL;
    for (int i = 0; i < EVENTS_AT_A_TIME && (event = oa_async_next(run->async)); i++)
        tell(run, event);
    if (oa_async_ended(run->async))
        end(run);
}

oa_status serve_run_start(serve_run *run, oa_error **err) {
    OA_AUTO(serve_run) owned = run;
    serve_server *server = run->server;
    struct event_base *loop = http_server_loop(server->http);
    OA_TRY(oa_value_set_take(&run->labels, SERVE_LABEL,
                             OA_TEMP(oa_value_new_bool(serve_run_outlasts_server(run))), err));
    run->options.labels = run->labels;
    run->options.budget = run->payer ? run->payer->budget : NULL;
    run->began_ms = cli_now_ms();
    OA_TRY(cli_made(run->readable = event_new(loop, -1, 0, on_readable, run), err));
    oa_async_options options = {.events = run->events | OA_EVENT_BIT(OA_EVENT_RUN_ACCEPTED)};
    if (server->store) /* anyone may yet join its stream */
        options.events |= SERVE_STREAMED_EVENTS;
    OA_TRY(oa_async_start(serve_take_turn, run, &options, &run->async, err));
    event_assign(run->readable, loop, oa_async_fd(run->async), EV_READ | EV_PERSIST, on_readable,
                 run);
    OA_TRY(cli_made(event_add(run->readable, NULL) == 0 ? run : NULL, err));
    owned = NULL;
    TAILQ_INSERT_TAIL(&server->runs, run, link);
    server->run_count++;
    return OA_OK;
}

/* While it runs. */

const char *serve_run_id(const serve_run *run) {
    return oa_value_string(run->id);
}

serve_run *serve_find_run(const serve_server *server, const char *id) {
    for (serve_run *at = TAILQ_FIRST(&server->runs); at; at = TAILQ_NEXT(at, link))
        if (serve_run_id(at) && !strcmp(serve_run_id(at), id))
            return at;
    return NULL;
}

void serve_run_listen(serve_run *run, serve_listener *listener) {
    listener->run = run;
    LIST_INSERT_HEAD(&run->listeners, listener, link);
}

void serve_run_leave(serve_listener *listener) {
    if (!listener->run)
        return;
    if (listener->owns_run)
        serve_run_abandon(listener->run);
    unlist(listener);
}

void serve_run_abandon(serve_run *run) {
    /* One that has been released is the next server's. */
    if (!run->cut_off || !run->invocation_id)
        run->abandoned = true;
    oa_async_cancel(run->async);
}

void serve_cut_off_runs(serve_server *server) {
    for (serve_run *at = TAILQ_FIRST(&server->runs); at; at = TAILQ_NEXT(at, link)) {
        at->cut_off = true;
        serve_release_run(at);
        oa_async_cancel(at->async);
    }
}
