/* Posts score events to Langfuse's ingestion API, which takes them where OTLP has no place for
 * them. pipeline/eval/send_scores.c calls it, and waits. Once a request is given up, so are the
 * rest: scoring again sends them all again. The backend's own text is never logged. */
#include "base/format/json.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/value/builders.h"
#include "net/http.h"
#include "telemetry/export/exporter.h"

enum {
    EVENTS_PER_REQUEST = 100,
    MAX_ATTEMPTS = 3,
    FIRST_WAIT_MS = 250,
    MAX_WAIT_MS = 60000,
    HTTP_REDIRECT = 300,
    HTTP_TOO_MANY_REQUESTS = 429,
    HTTP_SERVER_ERROR = 500
};

/* A score whose trace was not sampled has nothing to belong to. */
static bool has_trace(const oa__export_settings *settings, const oa_value *body) {
    uint8_t id[OA_TRACE_ID_BYTES];
    const oa_value *hex = oa_value_get(body, "traceId");
    return oa_value_count(hex) == 2 * sizeof id &&
           oa__hex_decode(oa_value_string(hex), sizeof id, id) &&
           oa__trace_is_sampled(settings, id);
}

/* Null for an event to leave out. */
static oa_value *prepare(const oa_value *event, const void *context) {
    const oa__export_settings *settings = context;
    if (!has_trace(settings, oa_value_get(event, "body")))
        return oa_value_new_null();
    oa_value *body = oa_value_ref(oa_value_get(event, "body"));
    oa_value *placed = oa_value_ref(event);
    oa__map_put_ref(&body, "environment", oa_value_get(settings->resource, "langfuse.environment"));
    oa__map_put(&placed, "body", body);
    return placed;
}

/* A 207 lists the events that were refused. `*wait_ms` becomes 0 unless it is worth another try. */
static oa_status post(const oa__export_settings *settings, const oa__buffer *body,
                      const oa_cancel *cancel, size_t *refused, uint64_t *wait_ms, oa_error **err) {
    const oa__route *route = &settings->routes[OA__TRACES];
    oa__http_request request = {.url = settings->scores_url,
                                .headers = &(oa__http_header){"Content-Type", "application/json"},
                                .header_count = 1,
                                .extra_headers = route->headers,
                                .body = body->bytes,
                                .body_length = body->length,
                                .timeout_ms = route->request_timeout_ms,
                                .max_response_bytes = OA__EXPORT_MAX_ANSWER_BYTES,
                                .cancel = cancel};
    OA_AUTO(oa__http_response) response = NULL;
    uint64_t planned_ms = *wait_ms;
    *wait_ms = 0;
    OA_TRY(oa__http_send(route->http, &request, &response, err));
    int status = oa__http_status(response);
    if ((status == HTTP_TOO_MANY_REQUESTS || status >= HTTP_SERVER_ERROR) &&
        (!oa__http_retry_after_ms(response, wait_ms) || *wait_ms == 0))
        *wait_ms = planned_ms;
    if (status >= HTTP_REDIRECT)
        return oa_fail(err, OA_ERR_IO, "HTTP %d", status);
    const oa__buffer *text = oa__http_body(response);
    OA_AUTO(oa_value) answer = oa__json_or_null(oa__buffer_text(text), text->length);
    *refused += oa_value_count(oa_value_get(answer, "errors"));
    return OA_OK;
}

static oa_status post_with_retries(const oa__export_settings *settings, const oa__buffer *body,
                                   const oa_cancel *cancel, size_t *refused, oa_error **err) {
    for (int attempt = 1;; attempt++) {
        uint64_t wait_ms = (uint64_t)FIRST_WAIT_MS * (uint64_t)attempt;
        oa_status status = post(settings, body, cancel, refused, &wait_ms, err);
        if (status == OA_OK || attempt == MAX_ATTEMPTS || wait_ms == 0 || wait_ms > MAX_WAIT_MS)
            return status;
        oa_error_free(OA_MOVE(*err));
        OA_TRY(oa_cancel_sleep(cancel, wait_ms, err));
    }
}

/* Writes one request's events, from `start`, and gives the index after the last. */
static size_t write_batch(const oa_value *events, size_t start, oa__buffer *body) {
    size_t end = start;
    oa__buffer_append_string(body, "{\"batch\":[");
    for (; end < oa_value_count(events) && end - start < EVENTS_PER_REQUEST &&
           body->length < OA__EXPORT_DEFAULT_BATCH_BYTES;
         end++) {
        oa__buffer_append_string(body, end > start ? "," : "");
        oa__json_write(body, oa_value_at(events, end), 0);
    }
    oa__buffer_append_string(body, "]}");
    return end;
}

oa_status oa__export_scores(const oa__export_settings *settings, const oa_value *events,
                            const oa_cancel *cancel, oa_error **err) {
    OA_AUTO(oa_value) due = oa__list_convert(events, prepare, settings);
    OA_AUTO(oa_error) failure = NULL;
    OA_TRY(oa__made(due, err));
    size_t lost = 0;
    for (size_t start = 0; !failure && start < oa_value_count(due);) {
        OA__BUFFER(body);
        size_t end = write_batch(due, start, &body);
        OA_TRY(oa__buffer_check(&body, err));
        if (post_with_retries(settings, &body, cancel, &lost, &failure) != OA_OK)
            lost += oa_value_count(due) - start;
        start = end;
    }
    if (lost > 0)
        oa__log(OA_LOG_WARNING, "%zu score%s lost on the way to Langfuse: %s", lost,
                lost == 1 ? "" : "s", failure ? oa_error_summary(failure) : "it refused them");
    return OA_OK;
}
