/* Decides whether a request may be served: by its bearer token or, if the server has none, by its
 * Host and Content-Type. routes.c asks before any handler runs. Without a token, it assumes that
 * server.c listens on loopback only. */
#include "access.h"

#include "failure.h"

#include <arpa/inet.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <string.h>
#include <strings.h>

bool serve_is_loopback(const struct sockaddr *address) {
    if (address->sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
    return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

/* A page can point a name of its own at 127.0.0.1, but its requests then bear that name. */
static bool names_loopback(const char *host) {
    if (!host)
        return false;
    size_t length = strlen("localhost");
    if (!strncasecmp(host, "localhost", length))
        return !host[length] ||
               (host[length] == ':' && !host[length + 1 + strspn(host + length + 1, "0123456789")]);
    struct sockaddr_storage address;
    return evutil_parse_sockaddr_port(host, (struct sockaddr *)&address, &(int){sizeof address}) ==
               0 &&
           serve_is_loopback((struct sockaddr *)&address);
}

/* A page cannot send this type to another site without asking first, and we never agree. */
static bool is_json(const char *type) {
    size_t length = strlen("application/json");
    return type && !strncasecmp(type, "application/json", length) && strchr("; \t", type[length]);
}

/* Digests are compared, so the time taken shows neither the token's bytes nor its length. */
static bool bears_token(const char *authorization, const char *token) {
    size_t length = strlen("Bearer ");
    if (!authorization || strncasecmp(authorization, "Bearer ", length) != 0)
        return false;
    const char *given = authorization + length + strspn(authorization + length, " ");
    unsigned char digests[2][SHA256_DIGEST_LENGTH];
    return SHA256((const unsigned char *)given, strlen(given), digests[0]) &&
           SHA256((const unsigned char *)token, strlen(token), digests[1]) &&
           CRYPTO_memcmp(digests[0], digests[1], SHA256_DIGEST_LENGTH) == 0;
}

static const char *header(struct evhttp_request *request, const char *name) {
    return evhttp_find_header(evhttp_request_get_input_headers(request), name);
}

bool serve_may_ask(serve_exchange *exchange, struct evhttp_request *request, bool open_route) {
    const char *token = exchange->server->settings.token;
    if (token) {
        if (open_route || bears_token(header(request, "Authorization"), token))
            return true;
        serve_set_header(exchange, "WWW-Authenticate", "Bearer");
        serve_refuse(exchange, SERVE_UNAUTHORIZED,
                     "send the server's OA_SERVE_TOKEN in the header Authorization: Bearer TOKEN");
        return false;
    }
    if (!names_loopback(header(request, "Host"))) {
        serve_refuse(
            exchange, SERVE_FORBIDDEN,
            "without OA_SERVE_TOKEN, the Host header must be localhost or a loopback address");
        return false;
    }
    if (evhttp_request_get_command(request) == EVHTTP_REQ_POST &&
        !is_json(header(request, "Content-Type"))) {
        serve_refuse(exchange, SERVE_UNSUPPORTED_MEDIA_TYPE,
                     "send the header Content-Type: application/json");
        return false;
    }
    return true;
}
