/* Matches a request's method and path against the tables of routes. request.c calls it once the
 * headers have come. The path is matched as it was sent, so an escaped slash separates nothing. */
#include "parts.h"

#include <string.h>

#define ID "{id}"

/* Where the pattern has {id}, `*id` is set to that segment of the path. */
static bool matches(const char *pattern, const char *path, const char **id) {
    const char *hole = strstr(pattern, ID);
    *id = NULL;
    if (!hole)
        return !strcmp(pattern, path);
    size_t before = (size_t)(hole - pattern);
    if (strncmp(pattern, path, before) != 0)
        return false;
    *id = path + before;
    size_t length = strcspn(*id, "/");
    return length > 0 && !strcmp(hole + strlen(ID), *id + length);
}

/* NULL if it is not printable ASCII, or memory ran out. */
static char *decode(const char *segment) {
    char *id = strndup(segment, strcspn(segment, "/"));
    size_t length = id ? MHD_http_unescape(id) : 0;
    for (size_t i = 0; i < length; i++) {
        if (id[i] <= ' ' || id[i] > '~') {
            free(id);
            return NULL;
        }
    }
    return id;
}

/* What a client sends as a method goes no further, unless it is one of these. */
static const char *known_method(const char *given) {
    static const char *const methods[] = {"GET",   "HEAD",   "POST",   "PUT",
                                          "PATCH", "DELETE", "OPTIONS"};
    for (size_t i = 0; i < CLI_COUNT(methods); i++)
        if (!strcmp(given, methods[i]))
            return methods[i];
    return "-";
}

void http_find_route(http_request *request, const char *method) {
    request->method = known_method(method);
    if (!strcmp(method, "HEAD"))
        method = "GET";
    for (const http_route *const *table = request->server->options.tables; *table; table++) {
        for (const http_route *route = *table; route->path; route++) {
            const char *id = NULL;
            if (!matches(route->path, request->path, &id))
                continue;
            if (id && !request->id)
                request->id = decode(id);
            if (id && !request->id)
                continue;
            request->pattern = route->path;
            if (!strcmp(route->method, method)) {
                request->route = route;
                return;
            }
        }
    }
}

void http_list_methods(const http_request *request, char *out, size_t size) {
    *out = '\0';
    for (const http_route *const *table = request->server->options.tables; *table; table++)
        for (const http_route *route = *table; route->path; route++)
            if (!strcmp(route->path, request->pattern))
                (void)snprintf(out + strlen(out), size - strlen(out), "%s%s", *out ? ", " : "",
                               route->method);
}
