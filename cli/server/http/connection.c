/* Accepts and closes connections, and gives each request a deadline to arrive by: libmicrohttpd
 * times only silence, so a byte a second would keep a request alive. The loop calls it.
 *
 * Closing a socket that has unread bytes resets it, and its client might never see why it was
 * refused. So such a socket lingers, and what still comes is dropped, until the client hangs up or
 * its time is over. */
#include "parts.h"

#include "clock.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum {
    CONNECTIONS_PER_LINGERER = 4,
    DROPPED_BYTES = 65536
};

struct http_lingerer {
    TAILQ_ENTRY(http_lingerer) link;
    http_server *server;
    struct event *readable;
    uint64_t until_ms;
};

static void let_go(http_lingerer *lingerer) {
    int fd = event_get_fd(lingerer->readable);
    TAILQ_REMOVE(&lingerer->server->lingerers, lingerer, link);
    lingerer->server->lingerer_count--;
    event_free(lingerer->readable);
    close(fd);
    free(lingerer);
}

static void drop_input(evutil_socket_t fd, short what, void *data) {
    http_lingerer *lingerer = data;
    char dropped[DROPPED_BYTES];
    bool gone = (what & EV_READ) && recv(fd, dropped, sizeof dropped, MSG_DONTWAIT) <= 0;
    if (gone || cli_now_ms() >= lingerer->until_ms)
        let_go(lingerer);
}

/* Keeps a copy of the socket open, unless anything is lacking for that. */
static void linger(http_server *server, int socket) {
    bool has_room =
        server->lingerer_count <= server->options.max_connections / CONNECTIONS_PER_LINGERER;
    int fd = has_room ? fcntl(socket, F_DUPFD_CLOEXEC, 0) : -1;
    if (fd < 0)
        return;
    http_lingerer *lingerer = malloc(sizeof *lingerer);
    struct event *readable =
        lingerer ? event_new(server->base, fd, EV_READ | EV_PERSIST, drop_input, lingerer) : NULL;
    if (!readable) {
        free(lingerer);
        close(fd);
        return;
    }
    *lingerer = (http_lingerer){.server = server,
                                .readable = readable,
                                .until_ms = cli_now_ms() + server->options.header_timeout_s * 1000};
    TAILQ_INSERT_TAIL(&server->lingerers, lingerer, link);
    server->lingerer_count++;
    event_add(readable, &(struct timeval){.tv_sec = 1});
}

void http_stop_lingering(http_server *server) {
    for (http_lingerer *next = TAILQ_FIRST(&server->lingerers); next;) {
        http_lingerer *lingerer = next;
        next = TAILQ_NEXT(lingerer, link);
        let_go(lingerer);
    }
}

/* libmicrohttpd takes no reply while a request is arriving. The message needs no escaping. */
static void send_refusal(int fd, int status, const char *message) {
    char body[256];
    char reply[512];
    int length =
        snprintf(body, sizeof body, "{\"error\":{\"category\":\"%s\",\"message\":\"%s\"}}\n",
                 http_category(status), message);
    length = snprintf(reply, sizeof reply,
                      "HTTP/1.1 %d %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n"
                      "%sConnection: close\r\n\r\n%s",
                      status, MHD_get_reason_phrase_for((unsigned)status), length,
                      http_invites_retry(status) ? "Retry-After: 1\r\n" : "", body);
    send(fd, reply, (size_t)length, MSG_NOSIGNAL | MSG_DONTWAIT);
}

void http_reject(http_request *request, int status, const char *message) {
    request->status = status;
    request->dropped = true;
    send_refusal(request->connection->fd, status, message);
}

static void on_deadline(evutil_socket_t fd, short what, void *data) {
    (void)fd, (void)what;
    const http_connection *connection = data;
    if (connection->request)
        http_reject(connection->request, HTTP_REQUEST_TIMEOUT, "the request came too slowly");
    shutdown(connection->fd, SHUT_RDWR);
}

void http_set_deadline(http_connection *connection, uint64_t in_ms) {
    event_add(connection->deadline, &(struct timeval){.tv_sec = (time_t)(in_ms / 1000),
                                                      .tv_usec = (long)(in_ms % 1000) * 1000});
}

static void name_client(const struct sockaddr *address, char out[INET6_ADDRSTRLEN]) {
    getnameinfo(address, sizeof(struct sockaddr_in6), out, INET6_ADDRSTRLEN, NULL, 0,
                NI_NUMERICHOST);
}

void http_accept(struct evconnlistener *listener, int fd, struct sockaddr *address, int length,
                 void *data) {
    (void)listener;
    http_server *server = data;
    if (server->connection_count < server->options.max_connections) {
        MHD_add_connection(server->daemon, fd, address, (socklen_t)length);
        return;
    }
    char client[INET6_ADDRSTRLEN] = "-";
    name_client(address, client);
    http_record(server, client, NULL, HTTP_TOO_MANY_REQUESTS);
    send_refusal(fd, HTTP_TOO_MANY_REQUESTS, "the server has too many connections");
    linger(server, fd);
    close(fd);
}

/* NULL if memory ran out, and the connection is then closed at its first request. */
static http_connection *open_connection(http_server *server, struct MHD_Connection *handle) {
    http_connection *connection = malloc(sizeof *connection);
    struct event *deadline = connection ? evtimer_new(server->base, on_deadline, connection) : NULL;
    if (!deadline) {
        free(connection);
        return NULL;
    }
    int fd = MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    *connection = (http_connection){server, handle, fd, "-", deadline};
    name_client(MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr,
                connection->client);
    http_set_deadline(connection, server->options.header_timeout_s * 1000);
    return connection;
}

void http_on_connection(void *data, struct MHD_Connection *handle, void **context,
                        enum MHD_ConnectionNotificationCode what) {
    http_server *server = data;
    if (what == MHD_CONNECTION_NOTIFY_STARTED) {
        server->connection_count++;
        *context = open_connection(server, handle);
        return;
    }
    server->connection_count--;
    http_connection *connection = *context;
    if (!connection)
        return;
    if (connection->has_unread)
        linger(server, connection->fd);
    event_free(connection->deadline);
    free(connection);
}
