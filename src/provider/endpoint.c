/* Sends JSON to a model server, with its address, key and headers, and reads the answer whole or as
 * a stream. Every vendor's wire calls it. It leaves retries to the layers, except that a request
 * which is refused for its credential goes again at once if there is a new one. */
#include "provider/endpoint.h"

#include "base/cancel.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/format/json.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/secrets.h"
#include "base/text.h"
#include "base/value/value.h"
#include "net/sse.h"
#include "provider/clouds/bedrock_stream.h"
#include "provider/credentials/credentials.h"
#include "provider/failure.h"
#include "provider/preview.h"

#include <string.h>

/* Less than a whole answer may have, since a stream is held as bytes and as text at once. */
#define MAX_STREAM_BYTES ((size_t)128 << 20)
/* How long a response may take to end once its stream has said that it is done. */
#define LINGER_MS 250
#define PLAIN_HEADERS 5
#define BLANKS " \t\r\n"

struct oa__endpoint {
    oa__site site;
    oa_http *http;
    oa__credentials *credentials;
    oa_value *secrets; /* those of the URL and the headers */
    uint64_t timeout_ms;
    bool lenient;
};

/* One request and its answer. */
typedef struct transaction {
    const oa__endpoint *endpoint;
    const oa__exchange *exchange;
    bool streaming;
    bool reads_lines;
    oa__buffer url, body;
    oa_value *credential;
    oa__http_response *response;
} transaction;

static void transaction_clear(transaction *self) {
    oa__http_response_free(self->response);
    oa__buffer_free(&self->url);
    oa__buffer_free(&self->body);
    oa_value_free(self->credential);
}
#define TRANSACTION(name) __attribute__((cleanup(transaction_clear))) transaction name

static oa_status add_secret(oa_value **secrets, const char *text, size_t length, oa_error **err) {
    if (length < OA__MIN_SECRET_LENGTH)
        return OA_OK;
    return oa_value_append_take(secrets, OA_TEMP(oa_value_new_text(text, length)), err);
}

static bool names_credential(const char *header) {
    return strcasestr(header, "auth") || strcasestr(header, "key") || strcasestr(header, "token") ||
           strcasestr(header, "secret") || strcasestr(header, "pass") ||
           strcasestr(header, "cookie");
}

/* A URL may hold a password, and gateways take keys in the query under any name. */
static oa_status add_url_secrets(oa__endpoint *endpoint, oa_error **err) {
    const char *host = strstr(endpoint->site.url.bytes, "://") + strlen("://");
    const char *at = memrchr(host, '@', strcspn(host, "/?#"));
    if (at) {
        const char *colon = memchr(host, ':', (size_t)(at - host));
        const char *secret = colon ? colon + 1 : host;
        OA_TRY(add_secret(&endpoint->secrets, secret, (size_t)(at - secret), err));
    }
    for (const char *next = strchr(host, '?'); next && (next = strchr(next, '='));) {
        size_t length = strcspn(++next, "&#");
        OA_TRY(add_secret(&endpoint->secrets, next, length, err));
        next += length;
    }
    return OA_OK;
}

static oa_status add_header_secrets(oa__endpoint *endpoint, const oa_value *headers,
                                    oa_error **err) {
    for (size_t i = 0; i < oa_value_count(headers); i++) {
        if (!names_credential(oa_value_string(oa_value_key_at(headers, i))))
            continue;
        const char *value = oa_value_string(oa_value_at(headers, i));
        const char *space = strrchr(value, ' ');
        const char *secret = space ? space + 1 : value;
        OA_TRY(add_secret(&endpoint->secrets, secret, strlen(secret), err));
    }
    return OA_OK;
}

oa_status oa__endpoint_new(const oa__vendor *vendor, const oa_provider_options *options,
                           oa__endpoint **out, oa_error **err) {
    *out = NULL;
    OA_AUTO(oa__endpoint) endpoint = OA__NEW(oa__endpoint);
    OA_TRY(oa__made(endpoint, err));
    endpoint->timeout_ms = options->timeout_ms;
    endpoint->lenient = oa__switch_is_on(options->lenient, false);
    OA_TRY(oa__site_open(vendor, options, &endpoint->site, err));
    OA_TRY(add_url_secrets(endpoint, err));
    OA_TRY(add_header_secrets(endpoint, options->headers, err));
    OA_TRY(oa__http_or_default(options->http, &endpoint->http, err));
    OA_TRY(
        oa__credentials_new(options, &endpoint->site, endpoint->http, &endpoint->credentials, err));
    *out = OA_MOVE(endpoint);
    return OA_OK;
}

void oa__endpoint_free(oa__endpoint *endpoint) {
    if (!endpoint)
        return;
    oa__credentials_free(endpoint->credentials);
    oa_http_free(endpoint->http);
    oa__site_clear(&endpoint->site);
    oa_value_free(endpoint->secrets);
    oa__free(endpoint);
}

const char *oa__endpoint_url(const oa__endpoint *endpoint) {
    return endpoint->site.url.bytes;
}

uint64_t oa__endpoint_timeout_ms(const oa__endpoint *endpoint) {
    return endpoint->timeout_ms ? endpoint->timeout_ms : OA__HTTP_DEFAULT_TIMEOUT_MS;
}

bool oa__endpoint_is_cloud(const oa__endpoint *endpoint) {
    return endpoint->site.is_cloud;
}

oa_status oa__endpoint_check_credentials(const oa__endpoint *endpoint, const oa_cancel *cancel,
                                         oa_error **err) {
    OA_AUTO(oa_value) credential = NULL;
    return oa__credentials_get(endpoint->credentials, NULL, cancel, &credential, err);
}

static oa_status write_request(transaction *self, oa_error **err) {
    const oa__site *site = &self->endpoint->site;
    OA_AUTO(oa_value) body = oa_value_ref(self->exchange->body);
    OA__BUFFER(path);
    if (body && site->route) {
        site->route(site, self->exchange->path, self->streaming, &body, &path);
        OA_TRY(oa__made(body, err));
        OA_TRY(oa__buffer_check(&path, err));
    }
    oa__url_join(&self->url, site->url.bytes, path.bytes ? path.bytes : self->exchange->path);
    OA_TRY(oa__buffer_check(&self->url, err));
    if (body)
        oa__json_write(&self->body, body, OA_JSON_SORTED | self->exchange->json_flags);
    return oa__buffer_check(&self->body, err);
}

static oa_status send_once(transaction *self, oa_error **err) {
    const oa__endpoint *endpoint = self->endpoint;
    const oa__exchange *exchange = self->exchange;
    const oa__buffer *body = exchange->bytes ? exchange->bytes : &self->body;
    bool is_hurried = exchange->is_bulk && endpoint->timeout_ms < OA__HTTP_DEFAULT_TIMEOUT_MS;
    size_t max_bytes = self->streaming ? MAX_STREAM_BYTES : 0;
    oa__http_request request = {.method = exchange->method,
                                .url = self->url.bytes,
                                .extra_headers = endpoint->site.headers,
                                .body = body->bytes,
                                .body_length = body->length,
                                .timeout_ms = is_hurried ? 0 : endpoint->timeout_ms,
                                .max_response_bytes = self->reads_lines ? SIZE_MAX : max_bytes,
                                .cancel = exchange->cancel};
    OA_AUTO(oa_value) proof = NULL;
    OA_TRY(oa__credentials_present(endpoint->credentials, self->credential, &request, &proof, err));
    oa__http_header headers[PLAIN_HEADERS + OA__MAX_CREDENTIAL_HEADERS] = {
        {"Content-Type", exchange->body ? "application/json" : exchange->content_type},
        {"Accept", self->streaming ? "text/event-stream, application/json" : "application/json"},
        {"traceparent", oa_value_string(oa_value_get(exchange->trace, "traceparent"))},
        {"tracestate", oa_value_string(oa_value_get(exchange->trace, "tracestate"))},
        endpoint->site.header};
    for (size_t i = 0; i < oa_value_count(proof); i++)
        headers[PLAIN_HEADERS + i] = (oa__http_header){oa_value_string(oa_value_key_at(proof, i)),
                                                       oa_value_string(oa_value_at(proof, i))};
    request.headers = headers;
    request.header_count = OA__COUNT(headers);
    oa_status status = self->streaming || self->reads_lines
                           ? oa__http_open(endpoint->http, &request, &self->response, err)
                           : oa__http_send(endpoint->http, &request, &self->response, err);
    return status ? oa__fail_transport(status, exchange->cancel, err) : OA_OK;
}

static oa_status send_request(transaction *self, oa_error **err) {
    oa__credentials *credentials = self->endpoint->credentials;
    const oa_cancel *cancel = self->exchange->cancel;
    OA_TRY(write_request(self, err));
    OA_TRY(oa__preview_hold_back(self->url.bytes, self->body.bytes, err));
    OA_TRY(oa__credentials_get(credentials, NULL, cancel, &self->credential, err));
    OA_TRY(send_once(self, err));
    int status = oa__http_status(self->response);
    if (!self->credential || (status != 401 && status != 403))
        return OA_OK;
    OA_AUTO(oa_value) renewed = NULL;
    OA_TRY(oa__credentials_get(credentials, self->credential, cancel, &renewed, err));
    if (oa_value_equal(renewed, self->credential))
        return OA_OK;
    oa__value_assign(&self->credential, renewed);
    oa__http_response_free(OA_MOVE(self->response));
    return send_once(self, err);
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

static oa_status list_secrets(const oa__endpoint *endpoint, const oa_value *credential,
                              oa_value **secrets, oa_error **err) {
    *secrets = oa_value_ref(endpoint->secrets);
    for (size_t i = 0; i < oa_value_count(credential); i++) {
        const oa_value *part = oa_value_at(credential, i);
        OA_TRY(add_secret(secrets, oa_value_string(part), oa_value_count(part), err));
    }
    return OA_OK;
}

oa_status oa__endpoint_refuse(const oa__endpoint *endpoint, int status, const oa_value *body,
                              const oa_cancel *cancel, oa_error **err) {
    OA_AUTO(oa_value) credential = NULL;
    OA_AUTO(oa_value) secrets = NULL;
    OA_TRY(oa__credentials_get(endpoint->credentials, NULL, cancel, &credential, err));
    OA_TRY(list_secrets(endpoint, credential, &secrets, err));
    return oa__fail_refused(
        &(oa__refusal){
            .status = status, .body = body, .secrets = secrets, .lenient = endpoint->lenient},
        err);
}

static oa_status refuse(const transaction *self, const oa_value *body, oa_error **err) {
    const oa__http_response *response = self->response;
    if (self->exchange->refusal)
        oa__value_assign(self->exchange->refusal, body);
    OA_AUTO(oa_value) secrets = NULL;
    OA_TRY(list_secrets(self->endpoint, self->credential, &secrets, err));
    return oa__fail_refused(
        &(oa__refusal){.status = succeeded(response) ? 0 : oa__http_status(response),
                       .body = body,
                       .retry_after_ms = retry_after_ms(response),
                       .secrets = secrets,
                       .lenient = self->endpoint->lenient,
                       .should_retry = should_retry(response),
                       .aws_type = oa__http_header_get(response, "x-amzn-ErrorType"),
                       .key_advice = oa__credentials_advice(self->endpoint->credentials)},
        err);
}

static oa_status read_answer(const transaction *self, oa_value **out, oa_error **err) {
    const oa__http_response *response = self->response;
    const oa__buffer *bytes = oa__http_body(response);
    OA_AUTO(oa_value) body = NULL;
    OA_TRY(oa__json_read_answer(oa__buffer_text(bytes), bytes->length, &body, err));
    /* A gateway sends blank lines to keep the connection open, and then gives up. */
    bool blank = bytes->length == strspn(oa__buffer_text(bytes), " \t\r\n");
    if (blank && succeeded(response) && self->endpoint->lenient)
        return oa__fail_as(err, "provider_unavailable", NULL, "the model server's answer is blank");
    if (!body && succeeded(response))
        return oa__fail_as(err, "provider_invalid_response", NULL,
                           "the model server's answer of %zu bytes is not JSON; check the base URL",
                           bytes->length);
    if (!body) {
        body = oa_value_new_text(oa__buffer_text(bytes), bytes->length);
        OA_TRY(oa__made(body, err));
    }
    bool heeds_error = self->endpoint->lenient && !self->exchange->allows_error_field;
    if (!succeeded(response) || (heeds_error && oa__reports_error(body)))
        return refuse(self, body, err);
    *out = OA_MOVE(body);
    return OA_OK;
}

oa_status oa__endpoint_call(const oa__endpoint *endpoint, const oa__exchange *exchange,
                            oa_value **out, oa_error **err) {
    *out = NULL;
    TRANSACTION(sent) = {endpoint, exchange};
    OA_TRY(send_request(&sent, err));
    return read_answer(&sent, out, err);
}

static oa_status take_line(oa__buffer *line, const oa__stream_reader *reader, bool *finished,
                           oa_error **err) {
    OA_TRY(oa__buffer_check(line, err));
    OA_AUTO(oa_value) json = NULL;
    bool is_blank = line->length == strspn(oa__buffer_text(line), BLANKS);
    if (!is_blank)
        OA_TRY(oa__json_read_answer(line->bytes, line->length, &json, err));
    oa__buffer_truncate(line, 0);
    if (!is_blank && !json)
        return oa__fail_as(err, "provider_unavailable", NULL,
                           "a line of the model server's answer is not JSON");
    return json ? reader->take(reader->data, json, finished, err) : OA_OK;
}

static oa_status read_lines(const transaction *self, const oa__stream_reader *reader,
                            oa_error **err) {
    OA__BUFFER(line);
    line.max_bytes = MAX_STREAM_BYTES;
    for (bool finished = false; !finished;) {
        oa_status status = oa__http_read(self->response, err);
        if (status)
            return oa__fail_transport(status, self->exchange->cancel, err);
        const oa__buffer *piece = oa__http_body(self->response);
        if (piece->length == 0)
            return take_line(&line, reader, &finished, err);
        for (size_t at = 0; !finished && at < piece->length;) {
            const char *end = memchr(piece->bytes + at, '\n', piece->length - at);
            size_t length = end ? (size_t)(end - piece->bytes) - at : piece->length - at;
            oa__buffer_append(&line, piece->bytes + at, length);
            at += length + 1;
            OA_TRY(end ? take_line(&line, reader, &finished, err) : oa__buffer_check(&line, err));
        }
    }
    return OA_OK;
}

oa_status oa__endpoint_read_lines(const oa__endpoint *endpoint, const oa__exchange *exchange,
                                  const oa__stream_reader *reader, oa_error **err) {
    TRANSACTION(sent) = {endpoint, exchange, .reads_lines = reader != NULL};
    OA_TRY(send_request(&sent, err));
    if (succeeded(sent.response))
        return reader ? read_lines(&sent, reader, err) : OA_OK;
    oa_status status = reader ? oa__http_read_all(sent.response, err) : OA_OK;
    if (status)
        return oa__fail_transport(status, exchange->cancel, err);
    OA_AUTO(oa_value) unused = NULL;
    return read_answer(&sent, &unused, err);
}

/* A stream comes as server-sent events, or in Bedrock's frames. */
typedef struct event_source {
    oa__http_response *response;
    bool is_framed;
    oa__sse sse;
    oa__bedrock_stream frames;
} event_source;

static void event_source_clear(event_source *source) {
    oa__sse_free(&source->sse);
    oa__bedrock_stream_free(&source->frames);
}

/* Once the reply is whole, all that a broken connection can lose is the usage. */
static oa_status next_event(event_source *source, const oa_cancel *cancel, bool finished,
                            const oa__sse_event **out, oa_error **err) {
    OA_AUTO(oa_error) failure = NULL;
    oa_status status =
        source->is_framed
            ? oa__bedrock_stream_read(&source->frames, source->response, out, &failure)
            : oa__sse_read(&source->sse, source->response, out, &failure);
    if (status == OA_OK)
        return OA_OK;
    *out = NULL;
    if (finished && status != OA_ERR_NOMEM)
        return oa_cancel_check(cancel, err);
    return oa__fail_transport(oa__fail_again(err, failure), cancel, err);
}

static oa_status read_events(const transaction *self, const oa__stream_reader *reader,
                             oa_error **err) {
    __attribute__((cleanup(event_source_clear)))
    event_source source = {self->response, oa__http_has_type(self->response, OA__AWS_FRAMES_TYPE)};
    bool finished = false;
    bool garbled = false; /* which, in the last event, only means that the stream was cut off */
    for (const oa__sse_event *event = NULL;;) {
        OA_TRY(next_event(&source, self->exchange->cancel, finished, &event, err));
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
            return refuse(self, json, err);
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
    TRANSACTION(sent) = {endpoint, &own, .streaming = true};
    OA_TRY(send_request(&sent, err));
    oa__http_response *response = sent.response;
    if (succeeded(response) && !oa__http_has_type(response, "application/json")) {
        OA_TRY(read_events(&sent, reader, err));
        return linger(response, &token, err);
    }
    oa_status status = oa__http_read_all(response, err);
    if (status)
        return oa__fail_transport(status, &token, err);
    return read_answer(&sent, whole, err);
}
