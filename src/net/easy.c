/* Sets up a libcurl handle for a request, and turns libcurl's failures into errors. Only src/net
 * calls it. It assumes that the request outlives the handle. */
#include "net/transfer.h"

#include "base/shortage.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>

/* Keeps the first failure, so that a run of settings needs one check. */
#define SET(option, value) (code = code ? code : curl_easy_setopt(easy, option, value))

/* libcurl's own sockets would be inherited by the commands that tools run. */
static curl_socket_t open_socket(void *data, curlsocktype purpose, struct curl_sockaddr *address) {
    (void)purpose;
    int fd = socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
    ((oa__http_response *)data)->socket_errno = fd < 0 ? errno : 0;
    oa__shortage_note(fd < 0 ? errno : 0);
    return fd;
}

static CURLcode configure_connection(CURL *easy, oa__http_response *response) {
    const oa_http *http = response->http;
    CURLcode code = CURLE_OK;
    SET(CURLOPT_NOSIGNAL, 1L);
    SET(CURLOPT_QUICK_EXIT, 1L); /* or else abandoning a call waits for the name server */
    SET(CURLOPT_OPENSOCKETFUNCTION, open_socket);
    SET(CURLOPT_OPENSOCKETDATA, response);
    SET(CURLOPT_TCP_KEEPALIVE, 1L);
    SET(CURLOPT_CONNECTTIMEOUT_MS,
        (long)(http->connect_timeout_ms < INT_MAX ? http->connect_timeout_ms : INT_MAX));
    SET(CURLOPT_PROXY, http->proxy);
    SET(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    /* Over plain HTTP, waiting to share a connection would mean waiting for its first answer. */
    bool http2 = http->http2 && oa__url_is_secure(response->url);
    SET(CURLOPT_HTTP_VERSION, (long)(http2 ? CURL_HTTP_VERSION_2TLS : CURL_HTTP_VERSION_1_1));
    SET(CURLOPT_PIPEWAIT, (long)http2);
    return code;
}

static CURLcode configure_tls(CURL *easy, const oa_http *http) {
    CURLcode code = CURLE_OK;
    SET(CURLOPT_CAPATH, NULL); /* with a folder, libcurl parses the bundle for each connection */
    if (http->ca_file)
        SET(CURLOPT_CAINFO, http->ca_file);
    SET(CURLOPT_SSLCERT, http->certificate_file);
    SET(CURLOPT_SSLKEY, http->key_file);
    return code;
}

static CURLcode configure_request(CURL *easy, const oa__http_request *request) {
    CURLcode code = CURLE_OK;
    SET(CURLOPT_USERAGENT, "openarmature-c/" OA_VERSION);
    SET(CURLOPT_ACCEPT_ENCODING, "gzip");
    SET(CURLOPT_CUSTOMREQUEST, request->method);
    if (request->body) {
        SET(CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body_length);
        SET(CURLOPT_POSTFIELDS, request->body);
    } else if (request->method && strcmp(request->method, "HEAD") == 0) {
        SET(CURLOPT_NOBODY, 1L);
    }
    return code;
}

oa_status oa__easy_configure(oa__http_response *response, const oa__http_request *request,
                             oa_error **err) {
    OA_TRY(oa__headers_build(request, &response->request_headers, err));
    CURL *easy = response->job.easy;
    CURLcode code = configure_connection(easy, response);
    code = code ? code : configure_tls(easy, response->http);
    code = code ? code : configure_request(easy, request);
    SET(CURLOPT_CURLU, response->url);
    SET(CURLOPT_HTTPHEADER, response->request_headers);
    SET(CURLOPT_ERRORBUFFER, response->detail);
    if (code == CURLE_OUT_OF_MEMORY)
        return oa__nomem(err);
    if (code != CURLE_OK)
        return oa_fail(err, OA_ERR_UNSUPPORTED, "this libcurl lacks a feature: %s",
                       curl_easy_strerror(code));
    return OA_OK;
}

oa_status oa__transfer_fail(const oa__http_response *response, oa_status status, const char *type,
                            oa_error **err, const char *format, ...) {
    char what[2 * CURL_ERROR_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    if (strstr(response->detail, "thread failed to start")) /* libcurl's, to look up a name */
        oa__shortage_note(EAGAIN);
    OA__BUFFER(origin);
    oa__url_append_origin(&origin, response->url);
    OA_TRY(oa__buffer_check(&origin, err));
    bool passing =
        (status == OA_ERR_IO || status == OA_ERR_TIMEOUT) && strcmp(type, "TLSError") != 0;
    oa_error_options options = {.type = type, .transient = passing ? OA_ON : OA_OFF};
    return oa_fail_with(err, status, &options, "%s: %s", oa__buffer_text(&origin), what);
}

/* libcurl's own detail can quote the proxy's URL or the server's bytes, so it is shown only for
 * TLS, where it does neither and the cause is hard to find without it. */
static const struct failure {
    CURLcode code;
    oa_status status;
    const char *type;
    const char *what;
    bool with_detail;
} failures[] = {
    {CURLE_COULDNT_RESOLVE_HOST, OA_ERR_IO, "ConnectError", "cannot find the host"},
    {CURLE_COULDNT_RESOLVE_PROXY, OA_ERR_IO, "ProxyError", "cannot find the proxy"},
    {CURLE_COULDNT_CONNECT, OA_ERR_IO, "ConnectError", "cannot connect"},
    {CURLE_OPERATION_TIMEDOUT, OA_ERR_TIMEOUT, "ConnectTimeout", "timed out while connecting"},
    {CURLE_SSL_CONNECT_ERROR, OA_ERR_IO, "ConnectError", "TLS handshake failed", true},
    {CURLE_PEER_FAILED_VERIFICATION, OA_ERR_IO, "TLSError", "untrusted certificate", true},
    {CURLE_SSL_CACERT_BADFILE, OA_ERR_INVALID, "TLSError", "unusable CA file", true},
    {CURLE_SSL_CERTPROBLEM, OA_ERR_INVALID, "TLSError", "unusable client certificate", true},
    {CURLE_GOT_NOTHING, OA_ERR_IO, "ReadError", "the connection closed without an answer"},
    {CURLE_PARTIAL_FILE, OA_ERR_IO, "ReadError", "the answer was cut off"},
    {CURLE_RECV_ERROR, OA_ERR_IO, "ReadError", "the connection broke"},
    {CURLE_SEND_ERROR, OA_ERR_IO, "WriteError", "the connection broke while sending"},
    {CURLE_UNSUPPORTED_PROTOCOL, OA_ERR_IO, "ProtocolError", "the answer is not HTTP"},
};

static const char *system_cause(const oa__http_response *response) {
    long number = response->socket_errno;
    if (number == 0)
        curl_easy_getinfo(response->job.easy, CURLINFO_OS_ERRNO, &number);
    return number ? strerror((int)number) : NULL;
}

oa_status oa__easy_failure(const oa__http_response *response, oa_error **err) {
    if (response->header_bytes > OA__HTTP_MAX_HEADER_BYTES)
        return oa__transfer_fail(response, OA_ERR_LIMIT, "ResponseTooLarge", err,
                                 "the answer's headers exceed %zu bytes",
                                 OA__HTTP_MAX_HEADER_BYTES);
    if (response->body_bytes > response->max_bytes)
        return oa__transfer_fail(response, OA_ERR_LIMIT, "ResponseTooLarge", err,
                                 "the answer exceeds %zu bytes", response->max_bytes);
    if (response->result == CURLE_OUT_OF_MEMORY || response->out_of_memory)
        return oa__nomem(err);
    long tunnel = 0;
    curl_easy_getinfo(response->job.easy, CURLINFO_HTTP_CONNECTCODE, &tunnel);
    if (tunnel >= 300)
        return oa__transfer_fail(response, OA_ERR_IO, "ProxyError", err,
                                 "the proxy answered HTTP %ld", tunnel);
    struct failure found = {response->result, OA_ERR_IO, "ProtocolError",
                            curl_easy_strerror(response->result)};
    for (size_t i = 0; i < OA__COUNT(failures); i++)
        if (failures[i].code == response->result)
            found = failures[i];
    const char *cause = found.with_detail ? response->detail : system_cause(response);
    return oa__transfer_fail(response, found.status, found.type, err, "%s%s%s", found.what,
                             cause ? ": " : "", cause ? cause : "");
}
