/* Opens the listening socket, and drives libmicrohttpd from a libevent loop, which the host shares.
 * The host calls it, and the thread that steps the server is the loop's. */
#include "parts.h"

#include <errno.h>
#include <event2/listener.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

enum {
    TICK_MS = 50
};

static void run_daemon(evutil_socket_t fd, short what, void *data) {
    (void)fd, (void)what;
    http_server *server = data;
    MHD_run(server->daemon);
    MHD_UNSIGNED_LONG_LONG wait_ms = 0;
    if (MHD_get_timeout(server->daemon, &wait_ms) == MHD_YES && wait_ms == 0)
        event_add(server->tick, &(struct timeval){0});
}

/* With no descriptor to spare, accepting would fail in a tight loop. The next tick tries again. */
static void delay_accepting(struct evconnlistener *listener, void *data) {
    (void)data;
    evconnlistener_disable(listener);
}

static void on_tick(evutil_socket_t fd, short what, void *data) {
    http_server *server = data;
    if (server->listener)
        evconnlistener_enable(server->listener);
    event_add(server->tick, &(struct timeval){.tv_usec = TICK_MS * 1000L});
    run_daemon(fd, what, server);
}

/* We accept the connections, since libmicrohttpd would leave one past its limit unanswered. */
static oa_status start_daemon(http_server *server, oa_error **err) {
    struct rlimit files = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &files);
    server->options.max_connections = MIN(server->options.max_connections, files.rlim_cur / 2);
    // clang-format off
    server->daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL,
        http_on_request, server,
        MHD_OPTION_NOTIFY_CONNECTION, http_on_connection, server,
        MHD_OPTION_URI_LOG_CALLBACK, http_on_request_line, server,
        MHD_OPTION_NOTIFY_COMPLETED, http_on_request_over, server,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)server->options.max_connections,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)HTTP_MAX_HEADER_BYTES,
        MHD_OPTION_END);
    // clang-format on
    if (!server->daemon)
        return oa_fail(err, OA_ERR_IO, "cannot start the HTTP server: %s", strerror(errno));
    int fd = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    server->daemon_ready = event_new(server->base, fd, EV_READ | EV_PERSIST, run_daemon, server);
    OA_TRY(cli_made(server->daemon_ready, err));
    OA_TRY(cli_made(server->tick = evtimer_new(server->base, on_tick, server), err));
    event_add(server->daemon_ready, NULL);
    event_add(server->tick, &(struct timeval){0});
    return OA_OK;
}

static void find_url(http_server *server) {
    struct sockaddr_storage address = {0};
    socklen_t length = sizeof address;
    char host[NI_MAXHOST] = "";
    char port[NI_MAXSERV] = "";
    getsockname(evconnlistener_get_fd(server->listener), (struct sockaddr *)&address, &length);
    getnameinfo((struct sockaddr *)&address, length, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    bool bracketed = address.ss_family == AF_INET6;
    (void)snprintf(server->url, sizeof server->url, "http://%s%s%s:%s", bracketed ? "[" : "", host,
                   bracketed ? "]" : "", port);
}

static oa_status bind_address(http_server *server, const struct addrinfo *address, oa_error **err) {
    const http_options *options = &server->options;
    if (options->local_only && !http_is_loopback(address->ai_addr))
        return oa_fail(err, OA_ERR_INVALID,
                       "%.200s is not a loopback address, so anyone who can reach it could use "
                       "this server; %s",
                       options->host, options->local_only);
    server->listener =
        evconnlistener_new_bind(server->base, http_accept, server,
                                LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE,
                                SOMAXCONN, address->ai_addr, (int)address->ai_addrlen);
    if (!server->listener)
        return oa_fail(err, OA_ERR_IO, "cannot listen on %.200s, port %s: %s", options->host,
                       options->port, strerror(errno));
    evconnlistener_set_error_cb(server->listener, delay_accepting);
    find_url(server);
    return OA_OK;
}

static oa_status listen_on_host(http_server *server, oa_error **err) {
    const http_options *options = &server->options;
    struct addrinfo *found = NULL;
    int problem = getaddrinfo(options->host, options->port,
                              &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (problem)
        return oa_fail(err, OA_ERR_INVALID, "--host %.200s: %s", options->host,
                       gai_strerror(problem));
    oa_status status = bind_address(server, found, err);
    freeaddrinfo(found);
    return status;
}

OA_DEFINE_AUTO(http_server);

oa_status http_server_listen(const http_options *options, http_server **out, oa_error **err) {
    OA_AUTO(http_server) server = calloc(1, sizeof *server);
    OA_TRY(cli_made(server, err));
    server->options = *options;
    TAILQ_INIT(&server->requests);
    TAILQ_INIT(&server->lingerers);
    OA_TRY(cli_made(server->base = event_base_new(), err));
    OA_TRY(listen_on_host(server, err));
    OA_TRY(start_daemon(server, err));
    OA_TRY(http_workers_start(server, err));
    *out = OA_MOVE(server);
    return OA_OK;
}

void http_server_free(http_server *server) {
    if (!server)
        return;
    http_server_stop_listening(server);
    http_workers_stop(server);
    /* libmicrohttpd will not stop while a connection is suspended. */
    for (http_request *at = TAILQ_FIRST(&server->requests); at; at = TAILQ_NEXT(at, link))
        http_drop(at);
    if (server->daemon_ready)
        event_free(server->daemon_ready);
    if (server->tick)
        event_free(server->tick);
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    http_stop_lingering(server);
    http_free_tallies(server);
    if (server->base)
        event_base_free(server->base);
    free(server);
}

const char *http_server_url(const http_server *server) {
    return server->url;
}

struct event_base *http_server_loop(const http_server *server) {
    return server->base;
}

void http_server_step(http_server *server) {
    event_base_loop(server->base, EVLOOP_ONCE);
}

void http_server_stop_listening(http_server *server) {
    if (server->listener)
        evconnlistener_free(OA_MOVE(server->listener));
}

bool http_server_is_busy(const http_server *server) {
    return !TAILQ_EMPTY(&server->requests);
}
