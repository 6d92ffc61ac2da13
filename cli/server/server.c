/* Starts the server, runs its event loop on the calling thread, and stops it in order. `oa serve`
 * calls it, with settings that it has checked. */
#include "server.h"

#include "access.h"
#include "clock.h"
#include "connection.h"
#include "options/stores.h"
#include "reject.h"
#include "routes.h"
#include "runs.h"
#include "takeover.h"
#include "terminal/terminal.h"

#include <errno.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <malloc.h>
#include <netdb.h>
#include <string.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

enum {
    TICK_MS = 50,
    TRIM_S = 2,
    LAST_REPLIES_MS = 2000
};

static void clear(serve_server *server) {
    if (server->http)
        evhttp_free(server->http);
    if (server->base) {
        serve_deliver(server);
        serve_stop_lingering(server);
        event_base_free(server->base);
    }
    if (server->wake_fd >= 0)
        close(server->wake_fd);
    free((void *)server->connections);
    oa_harness_free(server->stateless);
    oa_harness_free(server->sessioned);
    oa_value_free(server->labels);
    oa_value_free(server->own_labels);
    oa_telemetry_finish(server->telemetry, NULL);
    oa_telemetry_free(server->telemetry);
}

static oa_status open_harnesses(serve_server *server, oa_error **err) {
    server->graph = oa_pipeline_graph(server->pipeline);
    server->store = oa_graph_checkpointer(server->graph);
    server->labels = oa_value_ref(oa_value_get(oa_pipeline_describe(server->pipeline), "labels"));
    server->own_labels = oa_value_ref(server->labels);
    OA_TRY(
        oa_value_set_take(&server->own_labels, SERVE_LABEL, OA_TEMP(oa_value_new_bool(true)), err));
    OA_TRY(oa_harness_new(server->graph, &(oa_harness_options){.stateless = OA_ON},
                          &server->stateless, err));
    return server->store ? oa_harness_new(server->graph, NULL, &server->sessioned, err) : OA_OK;
}

/* With no descriptor to spare, accepting would fail in a tight loop. The next tick tries again. */
static void delay_accepting(struct evconnlistener *listener, void *data) {
    (void)data;
    evconnlistener_disable(listener);
}

static oa_status bind_address(serve_server *server, const struct addrinfo *address,
                              oa_error **err) {
    const serve_settings *settings = &server->settings;
    if (!settings->token && !serve_is_loopback(address->ai_addr))
        return oa_fail(err, OA_ERR_INVALID,
                       "%.200s is not a loopback address, so anyone who can reach it could start, "
                       "read and approve runs; set OA_SERVE_TOKEN",
                       settings->host);
    struct evconnlistener *listener = evconnlistener_new_bind(
        server->base, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE,
        SOMAXCONN, address->ai_addr, (int)address->ai_addrlen);
    if (!listener)
        return oa_fail(err, OA_ERR_IO, "cannot listen on %.200s, port %s: %s", settings->host,
                       settings->port, strerror(errno));
    evconnlistener_set_error_cb(listener, delay_accepting);
    server->listener = evhttp_bind_listener(server->http, listener);
    if (!server->listener)
        evconnlistener_free(listener);
    return cli_made(server->listener, err);
}

static oa_status listen_on_host(serve_server *server, oa_error **err) {
    const serve_settings *settings = &server->settings;
    struct addrinfo *found = NULL;
    int problem = getaddrinfo(settings->host, settings->port,
                              &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (problem)
        return oa_fail(err, OA_ERR_INVALID, "--host %.200s: %s", settings->host,
                       gai_strerror(problem));
    oa_status status = bind_address(server, found, err);
    freeaddrinfo(found);
    return status;
}

static oa_status open_loop(serve_server *server, oa_error **err) {
    server->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (server->wake_fd < 0)
        return oa_fail(err, OA_ERR_IO, "cannot make an eventfd: %s", strerror(errno));
    OA_TRY(cli_made(server->base = event_base_new(), err));
    OA_TRY(cli_made(server->http = evhttp_new(server->base), err));
    serve_watch_connections(server);
    evhttp_set_gencb(server->http, serve_route, server);
    return listen_on_host(server, err);
}

static void announce(const serve_server *server) {
    struct sockaddr_storage address = {0};
    socklen_t length = sizeof address;
    char host[NI_MAXHOST] = "";
    char port[NI_MAXSERV] = "";
    getsockname(evhttp_bound_socket_get_fd(server->listener), (struct sockaddr *)&address, &length);
    getnameinfo((struct sockaddr *)&address, length, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    bool bracketed = address.ss_family == AF_INET6;
    cli_say("oa: serving %s on http://%s%s%s:%s", serve_model_name(server), bracketed ? "[" : "",
            host, bracketed ? "]" : "", port);
}

static void on_wake(evutil_socket_t fd, short what, void *server) {
    (void)what;
    eventfd_t count = 0;
    eventfd_read(fd, &count);
    serve_deliver(server);
}

static void on_tick(evutil_socket_t fd, short what, void *data) {
    (void)fd, (void)what;
    const serve_server *server = data;
    if (server->listener)
        evconnlistener_enable(evhttp_bound_socket_get_listener(server->listener));
}

/* Threads take turns at glibc's many arenas, and each would keep the most that it ever held. */
static void trim_memory(evutil_socket_t fd, short what, void *data) {
    (void)fd, (void)what, (void)data;
    malloc_trim(0);
}

static bool has_workers(serve_server *server) {
    pthread_mutex_lock(&server->mutex);
    bool busy = !TAILQ_EMPTY(&server->working);
    pthread_mutex_unlock(&server->mutex);
    return busy;
}

static bool has_replies(serve_server *server) {
    return server->unfinished_replies > 0;
}

static void loop_while(serve_server *server, bool (*busy)(serve_server *), uint64_t timeout_ms) {
    for (uint64_t began_ms = cli_now_ms(); busy(server) && cli_now_ms() - began_ms < timeout_ms;)
        event_base_loop(server->base, EVLOOP_ONCE);
}

static void stop_serving(serve_server *server) {
    evhttp_del_accept_socket(server->http, OA_MOVE(server->listener));
    if (has_workers(server))
        cli_say("oa: stopping; the runs in flight have %d s to finish",
                (int)server->settings.shutdown_timeout_s);
    loop_while(server, has_workers, server->settings.shutdown_timeout_s * 1000);
    serve_cut_off_runs(server);
    loop_while(server, has_workers, OA_UNLIMITED);
    loop_while(server, has_replies, LAST_REPLIES_MS);
}

typedef struct event loop_event;
#define loop_event_free event_free
OA_DEFINE_AUTO(loop_event);

static oa_status run(serve_server *server, const oa_cancel *stop, oa_error **err) {
    OA_AUTO(loop_event) wake =
        event_new(server->base, server->wake_fd, EV_READ | EV_PERSIST, on_wake, server);
    /* A token has no descriptor to wait on, so the loop comes back to look at it. */
    OA_AUTO(loop_event) tick = event_new(server->base, -1, EV_PERSIST, on_tick, server);
    OA_AUTO(loop_event) trim = event_new(server->base, -1, EV_PERSIST, trim_memory, NULL);
    OA_TRY(cli_made(wake, err));
    OA_TRY(cli_made(tick, err));
    OA_TRY(cli_made(trim, err));
    event_add(wake, NULL);
    event_add(tick, &(struct timeval){.tv_usec = TICK_MS * 1000L});
    event_add(trim, &(struct timeval){.tv_sec = TRIM_S});
    serve_takeover *takeover = NULL;
    OA_TRY(serve_takeover_start(server, &takeover, err));
    announce(server);
    while (oa_cancel_check(stop, NULL) == OA_OK)
        event_base_loop(server->base, EVLOOP_ONCE);
    serve_takeover_free(takeover);
    stop_serving(server);
    return OA_OK;
}

oa_status serve_pipeline(const oa_pipeline *pipeline, const serve_settings *settings,
                         const oa_cancel *stop, oa_error **err) {
    __attribute__((cleanup(clear)))
    serve_server server = {.settings = *settings,
                           .pipeline = pipeline,
                           .wake_fd = -1,
                           .started_at = time(NULL),
                           .mutex = PTHREAD_MUTEX_INITIALIZER,
                           .worker_ended = PTHREAD_COND_INITIALIZER,
                           .working = TAILQ_HEAD_INITIALIZER(server.working),
                           .ready = TAILQ_HEAD_INITIALIZER(server.ready),
                           .lingerers = TAILQ_HEAD_INITIALIZER(server.lingerers)};
    OA_TRY(open_harnesses(&server, err));
    /* The port comes first, so that a second server started by mistake takes over no runs. */
    OA_TRY(open_loop(&server, err));
    oa_telemetry_options options = {.max_waiting_events = SERVE_MAX_EVENT_BACKLOG};
    OA_TRY(oa_telemetry_start(pipeline, &options, &server.telemetry, err));
    return run(&server, stop, err);
}
