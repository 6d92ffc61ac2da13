/* Blocking HTTP calls, from any thread.
 *
 *     oa__http_header headers[] = {{"Content-Type", "application/json"}, {"X-Api-Key", key}};
 *     oa__http_request request = {.url = url, .headers = headers, .header_count = 2,
 *                                 .body = json, .body_length = length, .cancel = cancel};
 *     OA_AUTO(oa__http_response) response = NULL;
 *     OA_TRY(oa__http_send(http, &request, &response, err));
 *     if (oa__http_status(response) == 200) ...
 *
 * Any answer is OA_OK, whatever its status. A call fails with:
 *   OA_ERR_IO         no connection, a failed TLS check, a cut-off or malformed answer
 *   OA_ERR_TIMEOUT    connecting, silence, the whole call or the token: oa_cancel_check() tells
 *   OA_ERR_CANCELLED  the token
 *   OA_ERR_LIMIT      too large a response, or too many redirects
 *   OA_ERR_INVALID    a URL or header that cannot be sent, or a certificate file that is unusable
 * Errors have no category, are transient if trying again may help, and have a type such as
 * "ConnectError". They name the server by its scheme, host and port alone.
 *
 * Redirects that keep the method (307, 308, and any of a GET) are followed within the request's
 * origin, or from http to https on its host. Any other comes back as the answer, so neither
 * headers nor a body ever reach a server that the caller did not name. */
#ifndef OA_NET_HTTP_H
#define OA_NET_HTTP_H

#include "base/buffer.h"

#include <openarmature/cancel.h>
#include <openarmature/http.h>

#define OA__HTTP_DEFAULT_TIMEOUT_MS UINT64_C(600000)
#define OA__HTTP_DEFAULT_MAX_RESPONSE_BYTES ((size_t)256 << 20)
#define OA__HTTP_MAX_REDIRECTS 5
/* The type of an error for an answer that came too slowly, unlike a connection that did. */
#define OA__HTTP_READ_TIMEOUT "ReadTimeout"

typedef struct oa__http_header {
    const char *name;
    const char *value; /* NULL leaves the header out */
} oa__http_header;

typedef struct oa__http_request {
    const char *method; /* NULL: POST if there is a body, or else GET */
    const char *url;
    const oa__http_header *headers;
    size_t header_count;
    const oa_value *extra_headers; /* a map of strings, which replace `headers` of the same name */
    const char *body;              /* not copied: it must outlive a response that is being read */
    size_t body_length;
    uint64_t timeout_ms;       /* for the whole call; 0: the default; or OA_UNLIMITED */
    size_t max_response_bytes; /* after decompression; 0: the default */
    const oa_cancel *cancel;   /* may be NULL; must outlive a response that is being read */
} oa__http_request;

/* Threads: one at a time. */
typedef struct oa__http_response oa__http_response;

/* Another reference to `given`, or a client with the defaults if that is NULL. */
OA_CHECKED oa_status oa__http_or_default(oa_http *given, oa_http **out, oa_error **err);

/* Returns once the whole response has arrived. */
OA_CHECKED oa_status oa__http_send(oa_http *http, const oa__http_request *request,
                                   oa__http_response **out, oa_error **err);
/* Returns once the status and headers have arrived. Go on with _read or _read_all. */
OA_CHECKED oa_status oa__http_open(oa_http *http, const oa__http_request *request,
                                   oa__http_response **out, oa_error **err);
/* Waits for more of the body, which then replaces oa__http_body(). That is empty only at the end.
 * What arrived before a failure is handed over first. */
OA_CHECKED oa_status oa__http_read(oa__http_response *response, oa_error **err);
/* Like oa__http_read(), for all that is left. */
OA_CHECKED oa_status oa__http_read_all(oa__http_response *response, oa_error **err);
/* Abandons whatever has not arrived. */
void oa__http_response_free(oa__http_response *response);
OA_DEFINE_AUTO(oa__http_response);

int oa__http_status(const oa__http_response *response);
const oa__buffer *oa__http_body(const oa__http_response *response);
/* The first header of that name in any case, trimmed, or NULL. */
const char *oa__http_header_get(const oa__http_response *response, const char *name);
/* Whether Content-Type, less its parameters, is this. */
bool oa__http_has_type(const oa__http_response *response, const char *media_type);
/* How long Retry-After asks to wait, as seconds or as a date. False if it is absent or neither. */
bool oa__http_retry_after_ms(const oa__http_response *response, uint64_t *out);

/* Every request makes these checks. Call them to refuse a bad setting early. They fail with
 * OA_ERR_INVALID, and quote neither the URL nor the value. */
OA_CHECKED oa_status oa__http_check_url(const char *url, oa_error **err);
OA_CHECKED oa_status oa__http_check_header(const char *name, const char *value, oa_error **err);
/* `headers` is a map of strings, or NULL. */
OA_CHECKED oa_status oa__http_check_headers(const oa_value *headers, oa_error **err);

/* Appends `base` with `path` after its own path, one slash between them, and before its query. */
void oa__url_join(oa__buffer *out, const char *base, const char *path);
/* Appends the text percent-encoded, as one path segment or query value. */
void oa__url_escape(oa__buffer *out, const char *text);
/* The same for a path segment alone, where ":" and "@" stand for themselves. */
void oa__url_escape_segment(oa__buffer *out, const char *text);
/* Appends the URL without its user, password, query and fragment. */
void oa__url_describe(oa__buffer *out, const char *url);
/* Appends only its scheme, host and port. */
void oa__url_origin(oa__buffer *out, const char *url);

#endif
