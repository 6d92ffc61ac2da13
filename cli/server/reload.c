/* Hears SIGHUP on the loop, reads the tokens on a worker, and puts them in the place of the old
 * ones only if the whole file is sound. server.c starts it. A request or a run that has begun keeps
 * the set that it began with. */
#include "reload.h"

#include "terminal/terminal.h"
#include "tokens.h"

#include <signal.h>
#include <stdlib.h>

struct serve_reloader {
    serve_server *server;
    struct event *hangup;
    http_job job;
    bool is_reading;
    bool is_outdated; /* another signal came while it was reading */
    serve_tokens *tokens;
    oa_error *error;
};

static void read_file(void *data) {
    serve_reloader *self = data;
    oa_status ignored = serve_tokens_load(self->server, &self->tokens, &self->error);
    (void)ignored;
}

static void on_hangup(evutil_socket_t number, short what, void *data) {
    (void)number, (void)what;
    serve_reloader *self = data;
    self->is_outdated = self->is_reading;
    if (!self->is_reading)
        http_server_work(self->server->http, &self->job);
    self->is_reading = true;
}

static void replace_tokens(void *data) {
    serve_reloader *self = data;
    serve_server *server = self->server;
    if (self->tokens) {
        serve_tokens_free(server->tokens);
        server->tokens = OA_MOVE(self->tokens);
        size_t count = serve_tokens_count(server->tokens);
        cli_say("oa: read %zu token%s from %s", count, count == 1 ? "" : "s",
                server->settings.tokens_path);
    } else {
        cli_say("oa: warning: the tokens stay as they were: %s", oa_error_summary(self->error));
    }
    oa_error_free(OA_MOVE(self->error));
    self->is_reading = false;
    if (self->is_outdated)
        on_hangup(SIGHUP, EV_SIGNAL, self);
}

oa_status serve_reloader_start(serve_server *server, serve_reloader **out, oa_error **err) {
    if (!server->settings.tokens_path)
        return OA_OK;
    OA_AUTO(serve_reloader) self = malloc(sizeof *self);
    OA_TRY(cli_made(self, err));
    *self = (serve_reloader){server, .job = {read_file, replace_tokens, self}};
    self->hangup = evsignal_new(http_server_loop(server->http), SIGHUP, on_hangup, self);
    OA_TRY(cli_made(self->hangup, err));
    event_add(self->hangup, NULL);
    *out = OA_MOVE(self);
    return OA_OK;
}

void serve_reloader_free(serve_reloader *reloader) {
    if (!reloader)
        return;
    if (reloader->hangup)
        event_free(reloader->hangup);
    while (reloader->is_reading)
        http_server_step(reloader->server->http);
    free(reloader);
}
