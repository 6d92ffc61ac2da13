/* Answers and closes a connection whose request libevent has not handed over. connection.c calls
 * it, on the loop's thread.
 *
 * Closing a socket that has unread bytes resets it, and its client would never see the reply. So
 * the socket lingers, and what still comes is dropped, until the client hangs up or its time is
 * over. */
#include "reject.h"

#include "clock.h"
#include "failure.h"

#include <event2/bufferevent.h>
#include <event2/event.h>
#include <fcntl.h>
#include <stdarg.h>
#include <unistd.h>

enum {
    CONNECTIONS_PER_LINGERER = 4,
    DROPPED_BYTES = 65536
};

struct serve_lingerer {
    TAILQ_ENTRY(serve_lingerer) link;
    serve_server *server;
    struct event *readable;
    uint64_t until_ms;
};

static void let_go(serve_lingerer *lingerer) {
    int fd = event_get_fd(lingerer->readable);
    TAILQ_REMOVE(&lingerer->server->lingerers, lingerer, link);
    lingerer->server->lingerer_count--;
    event_free(lingerer->readable);
    close(fd);
    free(lingerer);
}

static void drop_input(evutil_socket_t fd, short what, void *data) {
    serve_lingerer *lingerer = data;
    char dropped[DROPPED_BYTES];
    bool gone = (what & EV_READ) && recv(fd, dropped, sizeof dropped, MSG_DONTWAIT) <= 0;
    if (gone || cli_now_ms() >= lingerer->until_ms)
        let_go(lingerer);
}

/* If anything is lacking, the socket just closes. */
static void linger(serve_server *server, int socket) {
    bool has_room = server->lingerer_count <= server->max_connections / CONNECTIONS_PER_LINGERER;
    int fd = has_room ? fcntl(socket, F_DUPFD_CLOEXEC, 0) : -1;
    if (fd < 0)
        return;
    serve_lingerer *lingerer = malloc(sizeof *lingerer);
    struct event *readable =
        lingerer ? event_new(server->base, fd, EV_READ | EV_PERSIST, drop_input, lingerer) : NULL;
    if (!readable) {
        free(lingerer);
        close(fd);
        return;
    }
    *lingerer =
        (serve_lingerer){.server = server,
                         .readable = readable,
                         .until_ms = cli_now_ms() + server->settings.header_timeout_s * 1000};
    TAILQ_INSERT_TAIL(&server->lingerers, lingerer, link);
    server->lingerer_count++;
    event_add(readable, &(struct timeval){.tv_sec = 1});
}

void serve_reject_connection(serve_server *server, struct evhttp_connection *http, int status,
                             const char *format, ...) {
    char message[160];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    char body[256];
    char reply[512];
    int length =
        snprintf(body, sizeof body, "{\"error\":{\"category\":\"%s\",\"message\":\"%s\"}}\n",
                 serve_default_category(status), message);
    length = snprintf(reply, sizeof reply,
                      "HTTP/1.1 %d %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n"
                      "%sConnection: close\r\n\r\n%s",
                      status, serve_reason_phrase(status), length,
                      serve_invites_retry(status) ? "Retry-After: 1\r\n" : "", body);
    struct bufferevent *socket = evhttp_connection_get_bufferevent(http);
    send(bufferevent_getfd(socket), reply, (size_t)length, MSG_NOSIGNAL | MSG_DONTWAIT);
    /* epoll would go on reporting a closed descriptor for as long as its copy is open. */
    bufferevent_disable(socket, EV_READ | EV_WRITE);
    linger(server, bufferevent_getfd(socket));
    evhttp_connection_free(http);
}

void serve_stop_lingering(serve_server *server) {
    for (serve_lingerer *next = TAILQ_FIRST(&server->lingerers); next;) {
        serve_lingerer *lingerer = next;
        next = TAILQ_NEXT(lingerer, link);
        let_go(lingerer);
    }
}
