/* Sends JSON to a model server, with its address, key and headers, and reads the answer whole or as
 * a stream. Every vendor's wire calls it. It makes one request for each call, and leaves retries to
 * the layers. */
#include "provider/endpoint.h"

#include "base/cancel.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/format/json.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/text.h"
#include "net/sse.h"
#include "provider/failure.h"

#include <ctype.h>
#include <string.h>

/* Shorter values are placeholders, such as the "none" that local servers are given. */
#define MIN_SECRET_LENGTH 8
/* Less than a whole answer may have, since a stream is held as bytes and as text at once. */
#define MAX_STREAM_BYTES ((size_t)128 << 20)
/* How long a response may take to end once its stream has said that it is done. */
#define LINGER_MS 250
#define BLANKS " \t\r\n"

struct oa__endpoint {
    const oa__vendor *vendor;
    oa_http *http;
    char *url;
    char *credential; /* the value of the key's header, or NULL */
    oa_value *headers;
    oa_value *secrets;
    uint64_t timeout_ms;
    bool lenient;
};

static bool lacks_version(const oa__vendor *vendor, const char *url) {
    const char *host = strstr(url, "://");
    host = host ? host + strlen("://") : url;
    const char *path = host + strcspn(host, "/?#");
    size_t length = strcspn(path, "?#");
    while (length > 0 && path[length - 1] == '/')
        length--;
    if (length == 0)
        return true;
    const char *last = (const char *)memrchr(path, '/', length) + 1;
    return !vendor->path_is_complete && !(last[0] == 'v' && isdigit((unsigned char)last[1]));
}

static oa_status set_url(oa__endpoint *endpoint, const char *given, oa_error **err) {
    const oa__vendor *vendor = endpoint->vendor;
    const char *base = given ? given : vendor->default_url;
    if (!base)
        return oa_fail(err, OA_ERR_INVALID, "this api needs a base_url");
    oa_status status = oa__http_check_url(base, err);
    if (status)
        return oa_error_wrap(err, status, "base_url");
    OA__BUFFER(url);
    if (vendor->version && lacks_version(vendor, base))
        oa__url_join(&url, base, vendor->version);
    else
        oa__buffer_append_string(&url, base);
    OA_TRY(oa__buffer_check(&url, err));
    endpoint->url = oa__strdup(url.bytes);
    return oa__made(endpoint->url, err);
}

static oa_status add_secret(oa__endpoint *endpoint, const char *text, size_t length,
                            oa_error **err) {
    if (length < MIN_SECRET_LENGTH)
        return OA_OK;
    return oa_value_append_take(&endpoint->secrets, OA_TEMP(oa_value_new_text(text, length)), err);
}

/* A key that was read from a file often ends in a newline. */
static oa_status set_key(oa__endpoint *endpoint, const char *key, oa_error **err) {
    key = key ? key + strspn(key, BLANKS) : "";
    size_t length = strlen(key);
    while (length > 0 && strchr(BLANKS, key[length - 1]))
        length--;
    if (length == 0)
        return OA_OK;
    const char *scheme = endpoint->vendor->key_header ? "" : "Bearer ";
    endpoint->credential = oa__format("%s%.*s", scheme, (int)length, key);
    OA_TRY(oa__made(endpoint->credential, err));
    OA_TRY(oa__http_check_header("api_key", endpoint->credential, err));
    return add_secret(endpoint, key, length, err);
}

static bool names_credential(const char *header) {
    return strcasestr(header, "auth") || strcasestr(header, "key") || strcasestr(header, "token") ||
           strcasestr(header, "secret") || strcasestr(header, "pass") ||
           strcasestr(header, "cookie");
}

/* A URL may hold a password, and gateways take keys in the query under any name. */
static oa_status add_url_secrets(oa__endpoint *endpoint, oa_error **err) {
    const char *host = strstr(endpoint->url, "://") + strlen("://");
    const char *at = memrchr(host, '@', strcspn(host, "/?#"));
    if (at) {
        const char *colon = memchr(host, ':', (size_t)(at - host));
        const char *secret = colon ? colon + 1 : host;
        OA_TRY(add_secret(endpoint, secret, (size_t)(at - secret), err));
    }
    for (const char *next = strchr(host, '?'); next && (next = strchr(next, '='));) {
        size_t length = strcspn(++next, "&#");
        OA_TRY(add_secret(endpoint, next, length, err));
        next += length;
    }
    return OA_OK;
}

static oa_status set_headers(oa__endpoint *endpoint, const oa_value *headers, oa_error **err) {
    OA_TRY(oa__http_check_headers(headers, err));
    endpoint->headers = oa_value_ref(headers);
    for (size_t i = 0; i < oa_value_count(headers); i++) {
        if (!names_credential(oa_value_string(oa_value_key_at(headers, i))))
            continue;
        const char *value = oa_value_string(oa_value_at(headers, i));
        const char *space = strrchr(value, ' ');
        const char *secret = space ? space + 1 : value;
        OA_TRY(add_secret(endpoint, secret, strlen(secret), err));
    }
    return OA_OK;
}

oa_status oa__endpoint_new(const oa__vendor *vendor, const oa_provider_options *options,
                           oa__endpoint **out, oa_error **err) {
    *out = NULL;
    OA_AUTO(oa__endpoint) endpoint = OA__NEW(oa__endpoint);
    OA_TRY(oa__made(endpoint, err));
    endpoint->vendor = vendor;
    endpoint->timeout_ms = options->timeout_ms;
    endpoint->lenient = oa__switch_is_on(options->lenient, false);
    OA_TRY(set_url(endpoint, options->base_url, err));
    OA_TRY(add_url_secrets(endpoint, err));
    OA_TRY(set_key(endpoint, options->api_key, err));
    OA_TRY(set_headers(endpoint, options->headers, err));
    OA_TRY(oa__http_or_default(options->http, &endpoint->http, err));
    *out = OA_MOVE(endpoint);
    return OA_OK;
}

void oa__endpoint_free(oa__endpoint *endpoint) {
    if (!endpoint)
        return;
    oa_http_free(endpoint->http);
    oa__free_secret(endpoint->url);
    oa__free_secret(endpoint->credential);
    oa_value_free(endpoint->headers);
    oa_value_free(endpoint->secrets);
    oa__free(endpoint);
}

const char *oa__endpoint_url(const oa__endpoint *endpoint) {
    return endpoint->url;
}

/* `body` is filled here, and must outlive the response. */
static oa_status send_request(const oa__endpoint *endpoint, const oa__exchange *exchange,
                              bool streaming, oa__buffer *body, oa__http_response **out,
                              oa_error **err) {
    OA__BUFFER(url);
    oa__url_join(&url, endpoint->url, exchange->path);
    OA_TRY(oa__buffer_check(&url, err));
    if (exchange->body)
        oa__json_write(body, exchange->body, OA_JSON_SORTED);
    OA_TRY(oa__buffer_check(body, err));

    const oa__vendor *vendor = endpoint->vendor;
    const oa__http_header headers[] = {
        {"Content-Type", exchange->body ? "application/json" : NULL},
        {"Accept", streaming ? "text/event-stream, application/json" : "application/json"},
        {vendor->key_header ? vendor->key_header : "Authorization", endpoint->credential},
        {"traceparent", oa_value_string(oa_value_get(exchange->trace, "traceparent"))},
        {"tracestate", oa_value_string(oa_value_get(exchange->trace, "tracestate"))},
        vendor->header};
    oa__http_request request = {.url = url.bytes,
                                .headers = headers,
                                .header_count = OA__COUNT(headers) - (vendor->header.name ? 0 : 1),
                                .extra_headers = endpoint->headers,
                                .body = body->bytes,
                                .body_length = body->length,
                                .timeout_ms = endpoint->timeout_ms,
                                .max_response_bytes = streaming ? MAX_STREAM_BYTES : 0,
                                .cancel = exchange->cancel};
    oa_status status = streaming ? oa__http_open(endpoint->http, &request, out, err)
                                 : oa__http_send(endpoint->http, &request, out, err);
    return status ? oa__fail_transport(status, exchange->cancel, err) : OA_OK;
}

static bool succeeded(const oa__http_response *response) {
    return oa__http_status(response) / 100 == 2;
}

static uint64_t retry_after_ms(const oa__http_response *response) {
    const char *exact = oa__http_header_get(response, "retry-after-ms"); /* OpenAI's and Azure's */
    int64_t given = 0;
    if (exact && oa__text_parse_int(exact, strlen(exact), &given) && given > 0)
        return (uint64_t)given;
    uint64_t wait = 0;
    return oa__http_retry_after_ms(response, &wait) ? wait : 0;
}

static oa_switch should_retry(const oa__http_response *response) {
    const char *said = succeeded(response) ? NULL : oa__http_header_get(response, "x-should-retry");
    if (said && strcmp(said, "true") == 0)
        return OA_ON;
    return said && strcmp(said, "false") == 0 ? OA_OFF : OA_DEFAULT;
}

static oa_status refuse(const oa__endpoint *endpoint, const oa__http_response *response,
                        const oa_value *body, oa_error **err) {
    return oa__fail_refused(
        &(oa__refusal){.status = succeeded(response) ? 0 : oa__http_status(response),
                       .body = body,
                       .retry_after_ms = retry_after_ms(response),
                       .secrets = endpoint->secrets,
                       .lenient = endpoint->lenient,
                       .should_retry = should_retry(response)},
        err);
}

static oa_status read_answer(const oa__endpoint *endpoint, const oa__http_response *response,
                             oa_value **out, oa_error **err) {
    const oa__buffer *bytes = oa__http_body(response);
    OA_AUTO(oa_value) body = NULL;
    OA_TRY(oa__json_read_answer(oa__buffer_text(bytes), bytes->length, &body, err));
    if (!body && succeeded(response))
        return oa__fail_as(err, "provider_invalid_response", NULL,
                           "the model server's answer of %zu bytes is not JSON; check the base URL",
                           bytes->length);
    if (!body) {
        body = oa_value_new_text(oa__buffer_text(bytes), bytes->length);
        OA_TRY(oa__made(body, err));
    }
    if (!succeeded(response) || (endpoint->lenient && oa__reports_error(body)))
        return refuse(endpoint, response, body, err);
    *out = OA_MOVE(body);
    return OA_OK;
}

oa_status oa__endpoint_call(const oa__endpoint *endpoint, const oa__exchange *exchange,
                            oa_value **out, oa_error **err) {
    *out = NULL;
    OA__BUFFER(body);
    OA_AUTO(oa__http_response) response = NULL;
    OA_TRY(send_request(endpoint, exchange, false, &body, &response, err));
    return read_answer(endpoint, response, out, err);
}

/* Once the reply is whole, all that a broken connection can lose is the usage. */
static oa_status next_event(oa__sse *sse, oa__http_response *response, const oa_cancel *cancel,
                            bool finished, const oa__sse_event **out, oa_error **err) {
    OA_AUTO(oa_error) failure = NULL;
    oa_status status = oa__sse_read(sse, response, out, &failure);
    if (status == OA_OK)
        return OA_OK;
    *out = NULL;
    if (finished && status != OA_ERR_NOMEM)
        return oa_cancel_check(cancel, err);
    return oa__fail_transport(oa__fail_again(err, failure), cancel, err);
}

static oa_status read_events(const oa__endpoint *endpoint, oa__http_response *response,
                             const oa_cancel *cancel, const oa__stream_reader *reader,
                             oa_error **err) {
    OA__SSE(sse);
    bool finished = false;
    bool garbled = false; /* which, in the last event, only means that the stream was cut off */
    for (const oa__sse_event *event = NULL;;) {
        OA_TRY(next_event(&sse, response, cancel, finished, &event, err));
        if (!event)
            break;
        if (garbled)
            return oa__fail_as(err, "provider_invalid_response", NULL,
                               "an event of the model server's stream is not JSON");
        const char *data = event->data + strspn(event->data, BLANKS);
        if (strncmp(data, "[DONE]", strlen("[DONE]")) == 0)
            break;
        if (!*data || strcmp(event->name, "ping") == 0)
            continue;
        OA_AUTO(oa_value) json = NULL;
        OA_TRY(oa__json_read_answer(event->data, event->length, &json, err));
        if (oa__reports_error(json) || strcmp(event->name, "error") == 0)
            return refuse(endpoint, response, json, err);
        garbled = !json;
        if (json)
            OA_TRY(reader->take(reader->data, json, &finished, err));
    }
    if (finished)
        return OA_OK;
    return oa__fail_as(err, "provider_unavailable", NULL,
                       "the model server's stream ended before the reply did");
}

/* A response that is abandoned before its last byte takes its connection with it. */
static oa_status linger(oa__http_response *response, oa_cancel *token, oa_error **err) {
    oa__cancel_init(token, token->parent, oa__deadline_after(LINGER_MS));
    return oa__http_read_all(response, NULL) == OA_ERR_NOMEM ? oa__nomem(err) : OA_OK;
}

oa_status oa__endpoint_stream(const oa__endpoint *endpoint, const oa__exchange *exchange,
                              const oa__stream_reader *reader, oa_value **whole, oa_error **err) {
    *whole = NULL;
    oa_cancel token;
    oa__cancel_init(&token, exchange->cancel, OA__NO_DEADLINE);
    oa__exchange own = *exchange;
    own.cancel = &token;
    OA__BUFFER(body);
    OA_AUTO(oa__http_response) response = NULL;
    OA_TRY(send_request(endpoint, &own, true, &body, &response, err));
    if (succeeded(response) && !oa__http_has_type(response, "application/json")) {
        OA_TRY(read_events(endpoint, response, &token, reader, err));
        return linger(response, &token, err);
    }
    oa_status status = oa__http_read_all(response, err);
    if (status)
        return oa__fail_transport(status, &token, err);
    return read_answer(endpoint, response, whole, err);
}
