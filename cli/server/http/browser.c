/* Decides what a web page may do. Pages of the listed origins get the headers of CORS. A server
 * that is for this machine only also refuses whatever another site's page could send without
 * asking. request.c calls it before the host's hooks. */
#include "parts.h"

#include <arpa/inet.h>
#include <fnmatch.h>
#include <string.h>
#include <strings.h>

#define PREFLIGHT_LIFE_S "600"

bool http_is_loopback(const struct sockaddr *address) {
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
    int size = sizeof address;
    return evutil_parse_sockaddr_port(host, (struct sockaddr *)&address, &size) == 0 &&
           http_is_loopback((struct sockaddr *)&address);
}

/* A page cannot send this type to another site without a preflight. */
static bool is_json(const char *type) {
    size_t length = strlen("application/json");
    return type && !strncasecmp(type, "application/json", length) && strchr("; \t", type[length]);
}

oa_status http_check_origin(const char *origin, oa_error **err) {
    if (!strcmp(origin, "*") ||
        (fnmatch("?*://?*", origin, FNM_PATHNAME) == 0 && !strpbrk(origin, "*?#@, ") &&
         fnmatch("http://*:80", origin, 0) != 0 && fnmatch("https://*:443", origin, 0) != 0))
        return OA_OK;
    return oa_fail(err, OA_ERR_INVALID,
                   "\"%.200s\" is not an origin as a browser sends it, such as "
                   "https://app.example.com: it has no path, last slash, wildcard or default port",
                   origin);
}

bool http_is_from_listed_origin(const http_request *request) {
    const oa_value *origins = request->server->options.origins;
    const char *origin = http_header(request, "Origin");
    for (size_t i = 0; origin && i < oa_value_count(origins); i++) {
        const char *listed = oa_value_string(oa_value_at(origins, i));
        if (!strcmp(listed, "*") || !strcasecmp(listed, origin))
            return true;
    }
    return false;
}

static bool is_own(const char *origin, const char *host) {
    size_t length = strlen("http://");
    return host && !strncmp(origin, "http://", length) && !strcasecmp(origin + length, host);
}

/* Any header may be sent, since the vendors' clients add many of their own. */
static void answer_preflight(http_request *request) {
    char methods[64];
    const char *headers = http_header(request, "Access-Control-Request-Headers");
    http_list_methods(request, methods, sizeof methods);
    http_set_header(request, "Access-Control-Allow-Methods", methods);
    if (headers)
        http_set_header(request, "Access-Control-Allow-Headers", headers);
    http_set_header(request, "Access-Control-Max-Age", PREFLIGHT_LIFE_S);
    http_reply_bytes(request, HTTP_NO_CONTENT, NULL, "", 0);
}

void http_check_browser(http_request *request) {
    const http_options *options = &request->server->options;
    const char *origin = http_header(request, "Origin");
    bool listed = http_is_from_listed_origin(request);
    if (oa_value_count(options->origins) > 0)
        http_set_header(request, "Vary", "Origin");
    if (listed) {
        http_set_header(request, "Access-Control-Allow-Origin", origin);
        http_set_header(request, "Access-Control-Expose-Headers", "*");
    }
    if (options->local_only && !names_loopback(http_header(request, "Host")))
        options->refuse(request, HTTP_FORBIDDEN,
                        "this server is for its own machine, so the Host header must be localhost "
                        "or a loopback address");
    else if (options->own_origin_only && origin && !is_own(origin, http_header(request, "Host")))
        options->refuse(request, HTTP_FORBIDDEN, "this server answers only its own page");
    else if (listed && request->pattern && !strcmp(request->method, "OPTIONS"))
        answer_preflight(request);
    else if (options->local_only && !strcmp(request->method, "POST") &&
             !is_json(http_header(request, "Content-Type")))
        options->refuse(request, HTTP_UNSUPPORTED_MEDIA_TYPE,
                        "send the header Content-Type: application/json");
}
