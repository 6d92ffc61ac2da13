/* Makes one export request, and decides from the answer whether to go on, retry, split or give up.
 * send.c calls it, and waits. The backend's own text may quote what was sent, so it is
 * never logged. */
#include "base/format/json.h"
#include "base/text.h"
#include "net/http.h"
#include "telemetry/export/exporter.h"

#include <inttypes.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#define PROTOBUF "application/x-protobuf"
#define JSON "application/json"

static void replace(oa__buffer *buffer, oa__buffer *with) {
    oa__buffer old = *buffer;
    *buffer = *with;
    *with = old;
}

void oa__export_encode(oa__buffer *out, const oa__route *route, oa__pb_view items) {
    oa__otlp_request(out, oa__pb_view_of(&route->resource), items);
    if (!route->json || out->failed)
        return;
    OA__BUFFER(json);
    oa__otlp_to_json(&json, route->signal, oa__pb_view_of(out));
    replace(out, &json);
}

void oa__export_compress(oa__buffer *body) {
    enum {
        GZIP_WINDOW = MAX_WBITS + 16,
        MEMORY_LEVEL = 8
    };
    z_stream stream = {.next_in = (const Bytef *)body->bytes, .avail_in = (uInt)body->length};
    if (body->failed || body->length > INT32_MAX ||
        deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK) {
        body->failed = true;
        return;
    }
    OA__BUFFER(packed);
    stream.avail_out = (uInt)deflateBound(&stream, body->length);
    stream.next_out = (Bytef *)oa__buffer_extend(&packed, stream.avail_out);
    packed.failed = packed.failed || deflate(&stream, Z_FINISH) != Z_STREAM_END;
    oa__buffer_truncate(&packed, stream.total_out);
    deflateEnd(&stream);
    replace(body, &packed);
}

static void keep_message(oa__answer *answer, oa__pb_view text) {
    size_t length = text.length < sizeof answer->message ? text.length : sizeof answer->message - 1;
    if (length > 0)
        memcpy(answer->message, text.bytes, length);
}

static oa__pb_view text_of(const oa_value *string) {
    const char *text = oa_value_string(string);
    return (oa__pb_view){text, text ? oa_value_count(string) : 0};
}

static void read_json(oa__answer *answer, const oa__route *route, oa__pb_view body) {
    OA_AUTO(oa_value) json = NULL;
    if (oa__json_read_answer(body.bytes, body.length, &json, NULL) != OA_OK || !json)
        return;
    if (answer->verdict != OA__ACCEPTED) {
        oa__pb_view message = text_of(oa_value_get(json, "message"));
        keep_message(answer, message.length > 0 ? message : body);
        return;
    }
    if (route->lists_errors) {
        answer->rejected = oa_value_count(oa_value_get(json, "errors"));
        return;
    }
    const oa_value *partial = oa_value_get(json, "partialSuccess");
    const oa_value *count = oa_value_get(partial, oa__signals[route->signal].rejected);
    int64_t rejected = oa_value_int(count);
    if (oa_value_kind(count) == OA_KIND_STRING)
        oa__text_parse_int(oa_value_string(count), oa_value_count(count), &rejected);
    answer->rejected = rejected > 0 ? (uint64_t)rejected : 0;
    keep_message(answer, text_of(oa_value_get(partial, "errorMessage")));
}

/* A partial success and a google.rpc.Status both have their message in field 2. */
static void read_protobuf(oa__answer *answer, oa__pb_view body) {
    if (answer->verdict == OA__ACCEPTED) {
        body = oa__pb_find(body, 1).contents;
        int64_t rejected = (int64_t)oa__pb_find(body, 1).value;
        answer->rejected = rejected > 0 ? (uint64_t)rejected : 0;
    }
    keep_message(answer, oa__pb_find(body, 2).contents);
}

/* The status has already settled the batch, so a body that breaks off changes nothing. */
static void read_body(oa__answer *answer, const oa__route *route, oa__http_response *response) {
    if (oa__http_read_all(response, NULL) != OA_OK ||
        (answer->verdict == OA__ACCEPTED && route->status_is_all))
        return;
    oa__pb_view body = oa__pb_view_of(oa__http_body(response));
    if (oa__http_has_type(response, JSON))
        read_json(answer, route, body);
    else if (oa__http_has_type(response, PROTOBUF))
        read_protobuf(answer, body);
    else if (answer->verdict != OA__ACCEPTED)
        keep_message(answer, body);
}

static oa__verdict judge(int status) {
    if (status >= 200 && status < 300)
        return OA__ACCEPTED;
    if (status == 429 || (status >= 502 && status <= 504))
        return OA__TRY_AGAIN;
    return status == 413 ? OA__TOO_LARGE : OA__GIVE_UP;
}

static const char *hint(int status) {
    switch (status) {
    case 401:
    case 403: return ", so check the credentials";
    case 404:
    case 405: return ", so check the endpoint";
    case 413: return ", too large";
    case 415: return ", so check the protocol and the compression";
    default: return status >= 300 && status < 400 ? ", a redirect that is not followed" : "";
    }
}

static void read_answer(oa__answer *answer, const oa__route *route, oa__http_response *response) {
    int status = answer->status = oa__http_status(response);
    answer->verdict = judge(status);
    if (answer->verdict == OA__TRY_AGAIN)
        answer->down = !oa__http_retry_after_ms(response, &answer->retry_after_ms) && status != 429;
    read_body(answer, route, response);
    if (answer->rejected > 0)
        (void)snprintf(answer->summary, sizeof answer->summary,
                       "HTTP %d, with %" PRIu64 " rejected", status, answer->rejected);
    else
        (void)snprintf(answer->summary, sizeof answer->summary, "HTTP %d%s", status, hint(status));
}

void oa__export_post(const oa__route *route, const oa__buffer *body, const oa_cancel *cancel,
                     oa__answer *out) {
    oa__http_header headers[] = {
        {"Content-Type", route->json ? JSON : PROTOBUF},
        {"Content-Encoding", route->gzip ? "gzip" : NULL},
        {"User-Agent", "openarmature-c/" OA_VERSION " OTel-OTLP-Exporter-C"}};
    oa__http_request request = {.url = route->url,
                                .headers = headers,
                                .header_count = sizeof headers / sizeof *headers,
                                .extra_headers = route->headers,
                                .body = body->bytes,
                                .body_length = body->length,
                                .timeout_ms = route->request_timeout_ms,
                                .max_response_bytes = OA__EXPORT_MAX_ANSWER_BYTES,
                                .cancel = cancel};
    *out = (oa__answer){0};
    OA_AUTO(oa_error) error = NULL;
    OA_AUTO(oa__http_response) response = NULL;
    oa_status status = oa__buffer_check(body, &error);
    if (status == OA_OK)
        status = oa__http_open(route->http, &request, &response, &error);
    if (status == OA_OK) {
        read_answer(out, route, response);
        return;
    }
    /* A request that timed out may still be taken, and a backend would count its spans twice. */
    bool again = status == OA_ERR_IO && oa_error_is_transient(error);
    out->verdict = again ? OA__TRY_AGAIN : OA__GIVE_UP;
    out->down = true;
    (void)snprintf(out->summary, sizeof out->summary, "%s", oa_error_summary(error));
}
