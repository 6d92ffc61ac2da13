/* The HTTP client, for models, MCP, prompts and exporters. A call blocks its caller while loop.c's
 * thread runs one transfer for it, or several in turn. It knows nothing of what a request is
 * for. */
#include "base/clock.h"
#include "base/options.h"
#include "net/transfer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    DEFAULT_CONNECT_TIMEOUT_MS = 30 * 1000,
    DEFAULT_IDLE_TIMEOUT_MS = 5 * 60 * 1000
};

_Static_assert(sizeof(oa_http_options) == 4 * sizeof(char *) + 24, "no implicit padding");

static oa_status keep_text(const char *text, char **out, oa_error **err) {
    return text ? oa__made(*out = oa__strdup(text), err) : OA_OK;
}

static oa_status keep_path(const char *path, const char *role, char **out, oa_error **err) {
    if (path && access(path, R_OK) != 0)
        return oa_fail(err, errno == ENOENT ? OA_ERR_NOT_FOUND : OA_ERR_IO,
                       "cannot read the %s %s: %s", role, path, strerror(errno));
    return keep_text(path, out, err);
}

oa_status oa_http_new_sized(const oa_http_options *given, size_t size, oa_http **out,
                            oa_error **err) {
    *out = NULL;
    oa_http_options options;
    OA_TRY(OA__READ_OPTIONS(options, given, size, err));
    if (options.key_file && !options.certificate_file)
        return oa_fail(err, OA_ERR_INVALID, "a client key needs a client certificate");
    OA_AUTO(oa_http) http = OA__NEW(oa_http);
    OA_TRY(oa__made(http, err));
    atomic_init(&http->refs, 1);
    pthread_mutex_init(&http->mutex, NULL);
    http->connect_timeout_ms =
        options.connect_timeout_ms ? options.connect_timeout_ms : DEFAULT_CONNECT_TIMEOUT_MS;
    http->idle_timeout_ms =
        options.idle_timeout_ms ? options.idle_timeout_ms : DEFAULT_IDLE_TIMEOUT_MS;
    http->http2 = oa__switch_is_on(options.http2, false);
    OA_TRY(keep_path(options.ca_file, "CA file", &http->ca_file, err));
    const char *system_ca = getenv("SSL_CERT_FILE");
    if (!options.ca_file && system_ca && *system_ca)
        OA_TRY(keep_text(system_ca, &http->ca_file, err));
    OA_TRY(keep_path(options.certificate_file, "client certificate", &http->certificate_file, err));
    OA_TRY(keep_path(options.key_file, "client key", &http->key_file, err));
    OA_TRY(keep_text(options.proxy, &http->proxy, err));
    *out = OA_MOVE(http);
    return OA_OK;
}

oa_http *oa_http_ref(oa_http *http) {
    if (http)
        oa__retain(&http->refs);
    return http;
}

void oa_http_free(oa_http *http) {
    if (!http || !oa__release(&http->refs))
        return;
    if (http->loop)
        oa__loop_release(http->loop);
    oa__free(http->ca_file);
    oa__free(http->certificate_file);
    oa__free(http->key_file);
    oa__free_secret(http->proxy);
    oa__free_secret(http->last_url_text);
    curl_url_cleanup(http->last_url);
    pthread_mutex_destroy(&http->mutex);
    oa__free(http);
}

oa_status oa__http_or_default(oa_http *given, oa_http **out, oa_error **err) {
    *out = oa_http_ref(given);
    return given ? OA_OK : oa_http_new(NULL, out, err);
}

static oa_status join_loop(oa_http *http, oa_error **err) {
    OA__LOCKED(&http->mutex);
    return http->loop ? OA_OK : oa__loop_acquire(&http->loop, err);
}

/* Requests mostly repeat one URL. Parsing it would take 5 kB more of each caller's stack than
 * anything else in a call, and a thread keeps the pages that it has touched. */
static oa_status parse_url(oa_http *http, const char *text, CURLU **out, oa_error **err) {
    OA__LOCKED(&http->mutex);
    if (!text || !http->last_url_text || strcmp(text, http->last_url_text) != 0) {
        oa__free_secret(OA_MOVE(http->last_url_text));
        curl_url_cleanup(OA_MOVE(http->last_url));
        OA_TRY(oa__url_parse(text, &http->last_url, err));
        OA_TRY(keep_text(text, &http->last_url_text, err));
    }
    return oa__made(*out = curl_url_dup(http->last_url), err);
}

/* Where to send the same request again, or NULL if this is the answer. */
static CURLU *redirect_of(const oa__http_request *request, const oa__http_response *response) {
    int status = response->status;
    bool is_get = request->method ? strcmp(request->method, "GET") == 0 : !request->body;
    if (status != 307 && status != 308 && !(is_get && status >= 301 && status <= 303))
        return NULL;
    const char *location = oa__http_header_get(response, "Location");
    return location ? oa__url_follow(response->url, location) : NULL;
}

static oa_status call(oa_http *http, oa__http_request request, oa__http_goal goal,
                      oa__http_response **out, oa_error **err) {
    *out = NULL;
    if (request.timeout_ms == 0)
        request.timeout_ms = OA__HTTP_DEFAULT_TIMEOUT_MS;
    if (request.max_response_bytes == 0)
        request.max_response_bytes = OA__HTTP_DEFAULT_MAX_RESPONSE_BYTES;
    uint64_t deadline_ns = oa__deadline_after(request.timeout_ms);
    OA_AUTO(CURLU) url = NULL;
    OA_TRY(parse_url(http, request.url, &url, err));
    OA_TRY(oa_cancel_check(request.cancel, err));
    OA_TRY(join_loop(http, err));
    for (int redirects = 0;; redirects++) {
        OA_AUTO(oa__http_response) response = NULL;
        OA_TRY(oa__transfer_start(http, &request, &url, deadline_ns, &response, err));
        OA_TRY(oa__transfer_wait(response, goal, err));
        url = redirect_of(&request, response);
        if (!url) {
            *out = OA_MOVE(response);
            return OA_OK;
        }
        if (redirects == OA__HTTP_MAX_REDIRECTS)
            return oa__transfer_fail(response, OA_ERR_LIMIT, "TooManyRedirects", err,
                                     "more than %d redirects", OA__HTTP_MAX_REDIRECTS);
    }
}

oa_status oa__http_send(oa_http *http, const oa__http_request *request, oa__http_response **out,
                        oa_error **err) {
    return call(http, *request, OA__HTTP_END, out, err);
}

oa_status oa__http_open(oa_http *http, const oa__http_request *request, oa__http_response **out,
                        oa_error **err) {
    return call(http, *request, OA__HTTP_HEAD, out, err);
}

oa_status oa__http_read(oa__http_response *response, oa_error **err) {
    /* A server that is always ahead of the reader would otherwise hide a cancellation. */
    OA_TRY(oa_cancel_check(response->cancel, err));
    return oa__transfer_wait(response, OA__HTTP_MORE, err);
}

oa_status oa__http_read_all(oa__http_response *response, oa_error **err) {
    return oa__transfer_wait(response, OA__HTTP_END, err);
}

int oa__http_status(const oa__http_response *response) {
    return response->status;
}

const oa__buffer *oa__http_body(const oa__http_response *response) {
    return &response->body;
}
