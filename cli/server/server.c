/* Starts the server, runs its loop on the calling thread, and stops it in order. `oa serve` calls
 * it, with settings that it has checked. */
#include "server.h"

#include "call.h"
#include "clock.h"
#include "failure.h"
#include "live_run.h"
#include "reload.h"
#include "takeover.h"
#include "terminal/terminal.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    TRIM_MS = 2000,
    LAST_REPLIES_MS = 2000
};

const serve_pipeline *serve_find_pipeline(const serve_server *server, const char *name) {
    for (size_t i = 0; name && i < server->pipeline_count; i++)
        if (!strcmp(server->pipelines[i].name, name))
            return &server->pipelines[i];
    return NULL;
}

bool serve_has_status(const oa_value *run, const char *wanted) {
    const char *status = cli_text_at(run, "status");
    return status && !strcmp(status, wanted);
}

static void clear(serve_server *server) {
    http_server_free(server->http);
    serve_tokens_free(server->tokens);
    for (size_t i = 0; i < server->pipeline_count; i++) {
        serve_pipeline *served = &server->pipelines[i];
        oa_harness_free(served->stateless);
        oa_harness_free(served->sessioned);
        oa_telemetry_finish(served->telemetry, NULL);
        oa_telemetry_free(served->telemetry);
    }
    free(server->pipelines);
}

static oa_status add_pipeline(serve_server *server, const oa_pipeline *pipeline, oa_error **err) {
    serve_pipeline *served = &server->pipelines[server->pipeline_count++];
    served->pipeline = pipeline;
    served->name = cli_text_at(oa_pipeline_describe(pipeline), "name");
    served->graph = oa_pipeline_graph(pipeline);
    OA_TRY(oa_harness_new(served->graph, &(oa_harness_options){.stateless = OA_ON},
                          &served->stateless, err));
    return server->store ? oa_harness_new(served->graph, NULL, &served->sessioned, err) : OA_OK;
}

static oa_status listen_on_port(serve_server *server, oa_error **err) {
    const serve_settings *settings = &server->settings;
    bool asks_for_token = settings->token || settings->tokens_path;
    http_options options = {.host = settings->host,
                            .port = settings->port,
                            .tables = settings->tables,
                            .local_only = asks_for_token && !settings->serves_page
                                              ? NULL
                                              : "set OA_SERVE_TOKEN, or give --tokens",
                            .own_origin_only = settings->serves_page,
                            .is_quiet = settings->serves_page,
                            .origins = settings->origins,
                            .max_body_bytes = settings->max_body_bytes,
                            .max_connections = settings->max_runs + SERVE_SPARE_CONNECTIONS,
                            .header_timeout_s = settings->header_timeout_s,
                            .data = server,
                            .admit = serve_admit,
                            .handle = serve_handle,
                            .refuse = serve_refuse};
    return http_server_listen(&options, &server->http, err);
}

static bool has_runs(const serve_server *server) {
    return server->run_count > 0;
}

static bool has_replies(const serve_server *server) {
    return http_server_is_busy(server->http);
}

static void loop_while(serve_server *server, bool (*busy)(const serve_server *),
                       uint64_t timeout_ms) {
    for (uint64_t began_ms = cli_now_ms(); busy(server) && cli_now_ms() - began_ms < timeout_ms;)
        http_server_step(server->http);
}

static void stop_serving(serve_server *server) {
    server->stopping = true;
    http_server_stop_listening(server->http);
    if (has_runs(server))
        cli_say("oa: stopping; the runs in flight have %d s to finish",
                (int)server->settings.shutdown_timeout_s);
    loop_while(server, has_runs, server->settings.shutdown_timeout_s * 1000);
    serve_cut_off_runs(server);
    loop_while(server, has_runs, OA_UNLIMITED);
    loop_while(server, has_replies, LAST_REPLIES_MS);
}

/* A browser keeps what follows the # to itself, so the token is in no request's path. */
static void announce(const serve_server *server) {
    const char *url = http_server_url(server->http);
    if (server->settings.serves_page) {
        printf("%s/#token=%s\n", url, server->settings.token);
        (void)fflush(stdout);
        cli_say("oa: open that address in a browser; Ctrl-C stops the server");
        return;
    }
    for (size_t i = 0; i < server->pipeline_count; i++)
        cli_say("oa: serving %s on %s", server->pipelines[i].name, url);
}

static oa_status run(serve_server *server, const oa_cancel *stop, oa_error **err) {
    OA_AUTO(serve_reloader) reloader = NULL;
    OA_AUTO(serve_takeover) takeover = NULL;
    OA_TRY(serve_reloader_start(server, &reloader, err));
    if (!server->settings.serves_page)
        OA_TRY(serve_takeover_start(server, &takeover, err));
    announce(server);
    for (uint64_t trimmed_ms = cli_now_ms(); oa_cancel_check(stop, NULL) == OA_OK;) {
        http_server_step(server->http);
        /* Threads take turns at glibc's arenas, and each would keep the most that it ever held. */
        if (cli_now_ms() - trimmed_ms >= TRIM_MS) {
            malloc_trim(0);
            trimmed_ms = cli_now_ms();
        }
    }
    stop_serving(server);
    return OA_OK;
}

oa_status serve_pipelines(const oa_pipeline *const *pipelines, size_t count, oa_store *store,
                          const serve_settings *settings, const oa_cancel *stop, oa_error **err) {
    __attribute__((cleanup(clear)))
    serve_server server = {.settings = *settings,
                           .store = store,
                           .pipelines = calloc(count + 1, sizeof(serve_pipeline)),
                           .started_at = time(NULL),
                           .runs = TAILQ_HEAD_INITIALIZER(server.runs)};
    OA_TRY(cli_made(server.pipelines, err));
    for (size_t i = 0; i < count; i++)
        OA_TRY(add_pipeline(&server, pipelines[i], err));
    OA_TRY(serve_tokens_load(&server, &server.tokens, err));
    /* The port comes first, so that a second server started by mistake takes over no runs. */
    OA_TRY(listen_on_port(&server, err));
    oa_telemetry_options options = {.max_waiting_events = SERVE_MAX_EVENT_BACKLOG};
    for (size_t i = 0; i < count; i++)
        OA_TRY(oa_telemetry_start(pipelines[i], &options, &server.pipelines[i].telemetry, err));
    if (settings->notifier)
        OA_TRY(serve_notifier_start(settings->notifier, store, server.pipelines[0].name, err));
    return run(&server, stop, err);
}
